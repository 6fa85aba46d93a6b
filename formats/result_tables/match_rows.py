"""Tables with a row for each match between two sides, such as `white,black,result`."""

from collections.abc import Iterator

from msgspec.structs import replace

from evenmatch.formats.result_tables import cells, match_ids, mirrors, outcomes
from evenmatch.formats.result_tables.cells import Match, outcome_of, value
from evenmatch.formats.result_tables.dates import Dates
from evenmatch.formats.result_tables.layouts import Layout
from evenmatch.formats.result_tables.line_ups import MatchColumns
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
    neutral, rated = file.column(_NEUTRAL), file.column(cells.RATED)
    rosters = Rosters(file, layout.columns, file.first_rows)
    habits, repeats = outcomes.habits_of(file, layout), _Repeats(file, ids.scopes)
    line_ups = MatchColumns(file, layout)
    for count, (line, row) in enumerate(file.rows(), 1):
        try:
            if rated and cells.is_casual(row, rated):
                cells.note_casual(file, line, rated)
                continue
            outcome = outcomes.Outcome(file, layout, habits, line, row)
            teams, left = list[cells.Team](), list[str]()
            if (lead := outcome.lead()) is not None:
                players = _players(rosters, layout, line, row, line_ups.bots(row))
                ranks = 1 + (lead < 0), 1 + (lead > 0)
                has_sides = layout.sides[0] != "home" or not _may_be_neutral(row, neutral)
                sides = layout.side_names if has_sides else (None, None)
                teams = list(map(cells.Team, players, ranks, sides, outcome.scores(lead)))
                teams = line_ups.filled(teams, row)
                left = cells.named_in(value(row, "left"), teams)
            own_id = ids.of(row) if ids.columns else ""
            result = cells.result_of(
                row,
                teams,
                match_id=own_id or f"row-{count}",
                ended_at=dates.of(line, row),
                left=left,
                void=lead is None,
            )
            if new := repeats.unless_seen(line, row, result) if own_id else result:
                yield line, new
        except RecordError as error:
            file.reject(line, error)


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


def _players(
    rosters: Rosters, layout: Layout, line: int, row: Row, bots: list[int]
) -> list[list[str]]:
    """An empty seat is left out, so singles may stand among doubles. Bots may be a whole side."""
    filled = [
        [name for name in side if value(row, name)] or ([] if has_bots else list(side[:1]))
        for side, has_bots in zip(layout.who, bots)
    ]
    if layout.is_numbered and filled[1] and filled[1][0] not in row and len(filled[0]) == 2:
        filled = [[name] for name in filled[0]]
    return [
        [player for name in side for player in rosters.players(line, row, name)] for side in filled
    ]


def _may_be_neutral(row: Row, neutral: str) -> bool:
    places = (row.get(name, "").lower() for name in ("venue", "location", "site"))
    return (value(row, neutral) or "no").lower() not in cells.NO or "neutral" in places
