"""Tables with a row for each player in each match, such as `match_id,player,team,rank`."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain

from msgspec import Struct

from evenmatch.formats.files.spelling import MISSING, Remembered, Spelling
from evenmatch.formats.result_tables import cells, line_ups, match_ids, restarts
from evenmatch.formats.result_tables.cells import Match, flag, value
from evenmatch.formats.result_tables.dates import Dates
from evenmatch.formats.result_tables.names import folded
from evenmatch.formats.result_tables.restarts import Seat
from evenmatch.formats.result_tables.result_file import ResultFile, Row
from evenmatch.formats.result_tables.rosters import Rosters
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Result

_MATCH = (*cells.MATCH, "race_id", "match", "game", "race")
_PLAYER = (*cells.PLAYER, "players")
_TEAM = ("team_id", "team", "side", "squad", "teamid", "teamname")
_PLACE = ("rank", "place", "placement", "position", "finish")
_WON = (*cells.RESULT, "won", "win", "winner")
_OWN_POINTS = ("score", "points")
_POINTS = ("team_score", *_OWN_POINTS)
_LEFT = ("left", "leaver", "abandoned", "quit")
COLUMNS = {*_MATCH, *_PLAYER, *_TEAM, *_PLACE, *_WON, *_POINTS, *_LEFT}
OWN_COLUMNS = {*_PLAYER, *_TEAM, *_PLACE}

_ORDINAL = re.compile(r"[=t#]?(\d+)(?:st|nd|rd|th|\.|=)?")
_TIME_OF_DAY = re.compile(r"[T\s,]+\d\d?:.*")
_UNPLACED = frozenset({"dnf", "dq", "dsq", "ret", "nc"})


def fits(file: ResultFile) -> bool:
    has_ids = file.id_columns or file.column(_MATCH)
    return bool(has_ids and file.column(_PLAYER) and file.column(_PLACE + _WON + _POINTS))


def read(file: ResultFile, dates: Dates) -> Iterator[Match]:
    """A match's rows may stand anywhere. If one is bad, the whole match is rejected."""
    reader = _Reader(file, dates)
    ids = match_ids.MatchIds(file, _MATCH, dates)
    by_id = _by_id(file, ids, dates)
    unreadable = sorted(file.rejected_lines)
    for (_, own_id), seats in by_id.items():
        parts = restarts.divided(seats, reader.are_matches)
        if len(parts) > 1:
            parts = _distinct(file, own_id, parts, [dates.column, *ids.scopes], reader.outcome)
        for part in parts:
            line = part[0].line
            match_id = own_id if part is parts[0] else match_ids.told_apart(own_id, line)
            try:
                for seat in part if unreadable else ():
                    reader.line, after = seat.line, bisect_left(unreadable, seat.line - 1)
                    if after < len(unreadable) and unreadable[after] <= seat.line + 1:
                        raise RecordError(f"line {unreadable[after]} may be one of its players")
                if not (reader.rated and reader.is_casual(part)):
                    yield line, reader.result(match_id, part)
            except RecordError as error:
                file.reject(reader.line, f"{error}; match {match_id!r:.80} is not rated")


def _distinct(
    file: ResultFile, own_id: str, parts: list[list[Seat]], columns: list[str], outcome: str
) -> list[list[Seat]]:
    """The matches that share an id, each once, with a notice of what tells them apart."""
    by_content: dict[object, list[Seat]] = {}
    for part in parts:
        content = frozenset((seat.occasion, *seat.row.items()) for seat in part)
        if (first := by_content.setdefault(content, part)) is not part:
            text = f"the match is that of line {first[0].line}, and counts once"
            file.notice("matches are listed twice", part[0].line, text)
    parts = list(by_content.values())
    if len(parts) == 1:
        return parts
    line, text = parts[1][0].line, f"the id {own_id!r:.80} is used again"
    if name := next((n for n in columns if len({part[0].row.get(n) for part in parts}) > 1), ""):
        text += f" with another `{name}`, so for another match (--column {name}= leaves it out)"
    elif outcome in _POINTS:
        # Scores, unlike places, do not show whether some rows are a whole match.
        cause = f"if it is one match, put its rows together, and otherwise {match_ids.ADVICE}"
        file.reject(line, f"{text}, and is not rated; {cause}")
        return []
    else:
        text += ", for a match with a winner of its own"
    file.notice("ids are used again", line, text)
    return parts


def _by_id(
    file: ResultFile, ids: match_ids.MatchIds, dates: Dates
) -> dict[tuple[str, str], list[Seat]]:
    """By ladder and id. A spreadsheet's merged cell is filled on its first row only."""
    when = file.among((dates.column, "time"))
    carried, of_occasion = [*ids.columns, *when, *ids.scopes], [*ids.scopes, *when]
    of_match = [*carried, *file.among(("ladder", dates.clock))]
    player = file.column(_PLAYER)
    by_id: dict[tuple[str, str], list[Seat]] = defaultdict(list)
    above: Row = {}
    cells_above: list[str | None] = []
    key, occasion, run = ("", ""), tuple[str, ...](), 0
    seats: list[Seat] | None = None  # of the match above
    for line, row in file.rows():
        if player not in row and "team" in (row.get("position"), row.get("role")):
            continue  # a team's totals, which esports exports list after its players
        own = [*map(row.get, of_match)]
        if own != cells_above:
            cells_above = own
            for name in carried:
                if name in row:
                    above[name] = row[name]
            if ids.of(row) and key != (key := (cells.ladder_of(row), ids.of(above))):
                run, seats = run + 1, by_id[key] if key[1] else None
            day = _TIME_OF_DAY.sub("", above.get(dates.column, ""))
            occasion = day, *[above.get(name, "") for name in of_occasion]
        if seats is not None:
            seats.append(Seat(line, row, occasion, run))
        else:
            file.reject(line, f"`{ids.columns[0]}` is empty")
    return by_id


def _outcome_column(file: ResultFile) -> str:
    """A place says more than who won, unless it is something else: a role, a seat or a tier."""
    first, won = file.column(_PLACE + _WON + _POINTS), file.column(_WON)
    if first not in _PLACE or first in file.chosen or not won:
        return first
    winners, losers = [], []
    for row in file.first_rows:
        said, is_first = (
            row.get(won, "").lower(),
            _is_first(row.get(first, ""), file.spelling),
        )
        if cells.SCORES.get(said) == 1 or said in cells.YES:
            winners.append(is_first)
        elif cells.SCORES.get(said) == 0 or said in cells.NO:
            losers.append(is_first)
    # Where no one won, as in a draw, a few of those in first place are no winners.
    return first if not winners or sum(winners) > 4 * sum(losers) else won


def _place(text: str, spelling: Spelling) -> float:
    if text.lower() in _UNPLACED:
        return math.inf
    ordinal = _ORDINAL.fullmatch(text.lower())
    return spelling.number(ordinal[1] if ordinal else text)


def _is_first(text: str, spelling: Spelling) -> bool:
    try:
        return 0 <= _place(text, spelling) <= 1
    except RecordError:
        return False


def _totals(teams: list[list[float]]) -> list[float]:
    """Scores add up to the team's, unless every team's rows repeat one figure."""
    for figures in teams:
        if figures.count(figures[0]) < len(figures):
            return [*map(sum, teams)]
    return [figures[0] for figures in teams]


class _TeamRows(Struct, gc=False):
    """Each list has an item for each of one team's rows."""

    names: list[list[str]]
    rows: list[Row]
    merits: list[float]


class _Reader:
    def __init__(self, file: ResultFile, dates: Dates) -> None:
        self.file, self.spelling, self.dates = file, file.spelling, dates
        self.player, self.team, self.left, self.rated = map(
            file.column, (_PLAYER, _TEAM, _LEFT, cells.RATED)
        )
        self.outcome = _outcome_column(file)
        self.points = file.column(_POINTS)
        self.rosters = Rosters(file, [self.player], ())
        self.line_ups = line_ups.PlayerColumns(file)
        self.line = 0  # of the row being read
        self._names_are_plain = not self.line_ups.bot and self.player != "players"
        self._may_be_void = bool(file.column(("void",)))
        self._merits, self._numbers = Remembered(self._merit), Remembered(self.spelling.number)

    def are_matches(self, parts: Sequence[list[Seat]]) -> bool:
        """Whether most of these parts of one id's rows have a winner and a loser of their own."""
        teams = [len({seat.row.get(self.team, seat.line) for seat in part}) for part in parts]
        said = [{seat.row.get(self.outcome, "").lower() for seat in part} for part in parts]
        if self.outcome in _PLACE:
            whole = [any(_is_first(place, self.spelling) for place in places) for places in said]
        else:
            whole = [count > 1 for count in teams]
        if self.outcome in _WON:
            is_draw = [all(cells.SCORES.get(word) == 0.5 for word in words) for words in said]
            whole = [a and (len(words) > 1 or b) for a, words, b in zip(whole, said, is_draw)]
        return max(teams) > 1 and sum(whole) >= 2 and 2 * sum(whole) > len(parts)

    def is_casual(self, seats: list[Seat]) -> bool:
        said = set()
        for seat in seats:
            self.line = seat.line
            if value(seat.row, self.rated):
                said.add(cells.is_casual(seat.row, self.rated))
        if len(said) > 1:
            raise RecordError(
                f"`{self.rated}` differs between players (--column {self.rated}= leaves it out)"
            )
        if True in said:
            cells.note_casual(self.file, seats[0].line, self.rated)
        return True in said

    def result(self, match_id: str, seats: list[Seat]) -> Result:
        void = False
        for seat in seats if self._may_be_void else ():
            self.line = seat.line
            void |= flag(seat.row, "void")
        team_rows, left, ended_at = self._by_team([] if void else seats)
        self.line, first = seats[0].line, seats[0].row
        players = [[*chain(*team.names)] for team in team_rows]
        everyone = [*chain(*players)]
        if len(set(everyone)) < len(everyone):
            twice = max(everyone, key=Counter(everyone).__getitem__)
            raise RecordError(f"{twice!r:.80} is listed more than once ({match_ids.ADVICE})")
        totals = _totals([team.merits for team in team_rows])
        if self.outcome in _WON:
            self._check_agreement(totals, first)
        worst_first = sorted(totals)
        ranks = [1 + len(totals) - bisect_right(worst_first, total) for total in totals]
        teams = []
        for its, names, rank, score in zip(
            team_rows, players, ranks, self._scores(team_rows, ranks)
        ):
            side = folded(its.rows[0].get("side", "")) or None
            team: cells.Team = {"players": names, "rank": rank, "side": side, "score": score}
            if self.line_ups.has_any:
                self.line_ups.fill(team, its.names, its.rows)
            teams.append(team)
        return cells.result_of(first, teams, match_id, ended_at, left, void)

    def _by_team(self, seats: list[Seat]) -> tuple[list[_TeamRows], list[str], datetime | None]:
        """With those who left, and the latest of the rows' dates."""
        teams: dict[str | int, _TeamRows] = {}
        left: list[str] = []
        latest = occasion = None
        player, outcome = self.player, self.outcome
        for seat in seats:
            self.line, row = seat.line, seat.row
            names = [row[player]] if self._names_are_plain and player in row else self._names(row)
            label = folded(row[self.team]) if self.team in row else seat.line
            merit = self._merits[row.get(outcome, "")]
            if (team := teams.get(label)) is None:
                teams[label] = _TeamRows([names], [row], [merit])
            elif merit == team.merits[0] or outcome in _OWN_POINTS:
                team.names.append(names)
                team.rows.append(row)
                team.merits.append(merit)
            else:
                raise RecordError(f"team {label!r:.80} has two different values of `{outcome}`")
            if self.left in row and flag(row, self.left):
                left += names
            if seat.occasion is not occasion:
                occasion, ended = seat.occasion, self.dates.of(seat.line, row)
                latest = max(latest, ended) if latest and ended else latest or ended
        return [*teams.values()], left, latest

    def _names(self, row: Row) -> list[str]:
        """None for a bot, whatever it is called."""
        if self.line_ups.bot and flag(row, self.line_ups.bot):
            return []
        if self.player not in row:
            raise RecordError(f"`{self.player}` is empty")
        if self.player == "players":
            return self.rosters.players(self.line, row, self.player)
        return [row[self.player]]

    def _check_agreement(self, outcomes: list[float], first: Row) -> None:
        """Where the column asks "won?", no for everyone is a draw."""
        if len(outcomes) < 2:
            return
        said = first[self.outcome].lower()
        no_one_won = self.outcome not in cells.RESULT and said in cells.NO
        if len(set(outcomes)) == 1 and outcomes[0] != 0.5 and not no_one_won:
            raise RecordError(f"`{self.outcome}` is {said!r} for every team")
        if outcomes.count(0.5) == 1:
            raise RecordError(f"`{self.outcome}` is a draw for only one team")

    def _scores(self, teams: list[_TeamRows], ranks: list[int]) -> Sequence[float | None]:
        """Left out where they are unreadable or go against the ranks, as in golf."""
        if not self.points:
            return [None] * len(teams)
        try:
            numbers, name = self._numbers, self.points
            scores = _totals([[numbers[row[name]] for row in team.rows] for team in teams])
        except (KeyError, RecordError):
            return [None] * len(teams)
        if min(scores, default=0) < 0 and not self.file.negative_scores:
            return [None] * len(teams)
        best_first = [-loss for _, loss in sorted(zip(ranks, (-score for score in scores)))]
        return scores if best_first == sorted(scores, reverse=True) else [None] * len(teams)

    def _merit(self, text: str) -> float:
        """Higher is better."""
        if (word := text.lower()) in MISSING:
            raise RecordError(f"`{self.outcome}` is empty")
        if self.outcome in _PLACE:
            return -cells.checked_rank(self.outcome, _place(text, self.spelling))
        if self.outcome in _POINTS:
            return cells.checked_score(self.file, self.outcome, self.spelling.number(text))
        if word in cells.SCORES:
            return cells.SCORES[word]
        if word in cells.YES or word in cells.NO:
            return word in cells.YES
        raise RecordError(f"`{self.outcome}` is {text!r:.80}; expected win, loss or draw")
