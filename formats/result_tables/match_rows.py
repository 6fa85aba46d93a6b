"""Tables with a row for each match between two sides, such as `white,black,result`."""

from collections.abc import Iterator

from msgspec.structs import replace

from evenmatch.formats.result_tables import cells, match_ids, mirrors, outcomes
from evenmatch.formats.result_tables.cells import Match, outcome_of, value
from evenmatch.formats.result_tables.dates import Dates
from evenmatch.formats.result_tables.layouts import Layout
from evenmatch.formats.result_tables.line_ups import MatchColumns
from evenmatch.formats.result_tables.outcomes import Outcomes, Scores
from evenmatch.formats.result_tables.result_file import ResultFile, Row
from evenmatch.formats.result_tables.rosters import Rosters
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Result

_MATCH = (*cells.MATCH, "id")
_NEUTRAL = ("neutral", "neutral_site", "neutral_venue", "neutral_ground", "is_neutral")
COLUMNS = {*outcomes.COLUMNS, *_NEUTRAL}


def read(file: ResultFile, layout: Layout, dates: Dates) -> list[Match]:
    ids = match_ids.MatchIds(file, _MATCH, dates)
    matches = list(_matches(file, layout, dates, ids))
    # Rows with match ids of their own are matches of their own. A bare `id` may only count rows.
    if file.mirrored or ids.columns in ([], ["id"]):
        return mirrors.once_each(file, layout, matches)
    return matches


def _matches(
    file: ResultFile, layout: Layout, dates: Dates, ids: match_ids.MatchIds
) -> Iterator[Match]:
    rated = file.column(cells.RATED)
    outcome, sides = Outcomes(file, layout), _Sides(file, layout)
    repeats = _Repeats(file, ids.scopes)
    for count, (line, row) in enumerate(file.rows(), 1):
        try:
            if rated in row and cells.is_casual(row, rated):
                cells.note_casual(file, line, rated)
                continue
            lead = outcome.lead(line, row)
            teams = [] if lead is None else sides.teams(line, row, lead, outcome.scores(row, lead))
            left = cells.named_in(value(row, "left"), teams) if teams and "left" in row else ()
            own_id = ids.of(row) if ids.columns else ""
            result = cells.result_of(
                row, teams, own_id or f"row-{count}", dates.of(line, row), left, void=not teams
            )
            if new := repeats.unless_seen(line, row, result) if own_id else result:
                yield line, new
        except RecordError as error:
            file.reject(line, error)


class _Sides:
    """Who played on each side of a row, and whether one of them was at home."""

    def __init__(self, file: ResultFile, layout: Layout) -> None:
        self._layout, self._side_names = layout, layout.side_names
        self._rosters = Rosters(file, layout.columns, file.first_rows)
        self._line_ups = MatchColumns(file, layout)
        self._is_a_cell_each = len(layout.columns) == 2 and not self._line_ups.has_any
        self._neutral = file.column(_NEUTRAL)
        self._venues = file.among(("venue", "location", "site"))
        self._may_be_neutral = layout.sides[0] == "home" and bool(self._neutral or self._venues)

    def teams(self, line: int, row: Row, lead: float, scores: Scores) -> list[cells.Team]:
        players = self._rosters.players
        if self._is_a_cell_each:
            (ours,), (theirs,) = self._layout.who
            first, second = players(line, row, ours), players(line, row, theirs)
        else:
            first, second = (
                [player for name in columns for player in players(line, row, name)]
                for columns in self._filled_columns(row)
            )
        is_neutral = self._may_be_neutral and self._is_neutral(row)
        sides = (None, None) if is_neutral else self._side_names
        teams: list[cells.Team] = [
            {"players": first, "rank": 1 + (lead < 0), "side": sides[0], "score": scores[0]},
            {"players": second, "rank": 1 + (lead > 0), "side": sides[1], "score": scores[1]},
        ]
        if self._line_ups.has_any:
            self._line_ups.fill(teams, row)
        return teams

    def _filled_columns(self, row: Row) -> list[list[str]]:
        """An empty seat is left out, so singles may stand among doubles. A side may be all bots."""
        filled = [
            [name for name in side if value(row, name)] or ([] if has_bots else list(side[:1]))
            for side, has_bots in zip(self._layout.who, self._line_ups.bots(row))
        ]
        first, second = filled
        if self._layout.is_numbered and second and second[0] not in row and len(first) == 2:
            return [[name] for name in first]
        return filled

    def _is_neutral(self, row: Row) -> bool:
        for name in self._venues:
            if row.get(name, "").lower() == "neutral":
                return True
        return (value(row, self._neutral) or "no").lower() not in cells.NO


class _Repeats:
    """Rows that share an id are one match only if they share its players and its occasion too."""

    def __init__(self, file: ResultFile, scopes: list[str]) -> None:
        self._file, self._scopes = file, scopes
        self._first: dict[tuple[str, str], tuple[int, object, Result]] = {}
        self._by_occasion: dict[object, Match] = {}

    def unless_seen(self, line: int, row: Row, result: Result) -> Result | None:
        """The result under an id of its own, or None for a repeat. Raises RecordError."""
        key, scope = (result.ladder, result.match_id), tuple(map(row.get, self._scopes))
        first_line, first_scope, first = self._first.setdefault(key, (line, scope, result))
        if first is result:
            return result
        self._by_occasion.setdefault(_occasion(first, first_scope), (first_line, first))
        earlier_line, earlier = self._by_occasion.setdefault(
            _occasion(result, scope), (line, result)
        )
        if earlier is result:
            text = f"the id {result.match_id!r:.80} is line {first_line}'s too, in another match"
            self._file.notice("matches reuse an id", line, text)
            return replace(result, match_id=match_ids.told_apart(result.match_id, line))
        if set(outcome_of(earlier)) != set(outcome_of(result)):
            raise RecordError(
                f"line {earlier_line} gives match {result.match_id!r:.80} another outcome or "
                f"score, which stands. If they are two matches, {match_ids.ADVICE}"
            )
        text = f"the match is that of line {earlier_line}, and counts once"
        self._file.notice("rows repeat a match", line, text)
        return None


def _occasion(result: Result, scope: object) -> object:
    players = frozenset(player for team in result.teams for player in team.players)
    return (
        result.ladder,
        result.match_id,
        result.ended_at and result.ended_at.date(),
        players,
        scope,
    )
