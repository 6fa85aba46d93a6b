"""Tables with a row for each player in each match, such as `match_id,player,team,rank`."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

from evenmatch.formats.result_tables import cells
from evenmatch.formats.result_tables.cells import flag, value
from evenmatch.formats.result_tables.result_file import ResultFile, Row
from evenmatch.formats.result_tables.rosters import Rosters
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Result

_MATCH = (*cells.MATCH, "race_id", "match", "game", "race")
_PLAYER = (*cells.PLAYER, "players")
_TEAM = ("team_id", "team", "side", "squad")
_PLACE = ("rank", "place", "placement", "position", "finish")
_WON = (*cells.RESULT, "won", "win", "winner")
_OWN_POINTS = ("score", "points")
_POINTS = ("team_score", *_OWN_POINTS)
_LEFT = ("left", "leaver", "abandoned", "quit")
COLUMNS = {*_MATCH, *_PLAYER, *_TEAM, *_PLACE, *_WON, *_POINTS, *_LEFT}
OWN_COLUMNS = {*_PLAYER, *_TEAM, *_PLACE}

_UNPLACED = frozenset({"dnf", "dq", "dsq", "ret", "nc"})


def fits(file: ResultFile) -> bool:
    return all(map(file.column, (_MATCH, _PLAYER, _PLACE + _WON + _POINTS)))


def read(file: ResultFile) -> Iterator[tuple[int, Result]]:
    """A match's rows may stand anywhere. If one is bad, the whole match is rejected."""
    reader = _Reader(file)
    matches: dict[tuple[str | None, str], list[tuple[int, Row]]] = defaultdict(list)
    key = None
    for line, row in file.rows():
        if reader.match in row:  # a spreadsheet's merged cell is filled on its first row only
            key = row.get("ladder"), row[reader.match]
        if key:
            matches[key].append((line, row))
        else:
            file.reject(line, f"`{reader.match}` is empty")
    unreadable = sorted(file.rejected_lines)
    for (_, match_id), rows in matches.items():
        try:
            for reader.line, _ in rows if unreadable else ():
                after = bisect_left(unreadable, reader.line - 1)
                if after < len(unreadable) and unreadable[after] <= reader.line + 1:
                    raise RecordError(f"line {unreadable[after]} may be one of its players")
            yield rows[0][0], reader.result(match_id, rows)
        except RecordError as error:
            file.reject(reader.line, f"{error}; match {match_id!r:.80} is not rated")


def _totals(teams: list[list[float]]) -> list[float]:
    """Scores add up to the team's, unless every team's rows repeat one figure."""
    are_own = any(len(set(figures)) > 1 for figures in teams)
    return [sum(figures) if are_own else figures[0] for figures in teams]


class _Reader:
    def __init__(self, file: ResultFile) -> None:
        self.file, self.spelling = file, file.spelling
        self.match, self.player, self.team, self.outcome, self.left, self.ended = map(
            file.column, (_MATCH, _PLAYER, _TEAM, _PLACE + _WON + _POINTS, _LEFT, cells.ENDED)
        )
        self.points = file.column(_POINTS)
        self.rosters = Rosters(file, [self.player], ())
        self.line = 0  # of the row being read

    def result(self, match_id: str, rows: list[tuple[int, Row]]) -> Result:
        players: dict[str | int, list[str]] = defaultdict(list)
        team_rows: dict[str | int, list[Row]] = defaultdict(list)
        merits: dict[str | int, list[float]] = defaultdict(list)
        left, times, void = [], [], False
        for self.line, row in rows:
            void |= flag(row, "void")
        for self.line, row in [] if void else rows:
            if self.player not in row:
                raise RecordError(f"`{self.player}` is empty")
            names = [row[self.player]]
            if self.player == "players":
                names = self.rosters.players(self.line, row, self.player)
            team = cells.folded(row[self.team]) if self.team in row else self.line
            players[team] += names
            team_rows[team].append(row)
            merits[team].append(self._merit(row))
            if self.outcome not in _OWN_POINTS and merits[team][-1] != merits[team][0]:
                raise RecordError(f"team {team!r:.80} has two different values of `{self.outcome}`")
            left += names if flag(row, self.left) else []
            if ended := cells.ended_at(row, self.ended, self.spelling):
                times.append(ended)

        self.line, first = rows[0]
        totals = _totals(list(merits.values()))
        if self.outcome in _WON:
            self._check_agreement(totals, first)
        best_first = sorted(-total for total in totals)
        ranks = [1 + bisect_left(best_first, -total) for total in totals]
        sides = [cells.folded(each[0].get("side", "")) or None for each in team_rows.values()]
        scores = self._scores(list(team_rows.values()), ranks)
        return cells.result_of(
            first,
            list(map(cells.Team, players.values(), ranks, sides, scores)),
            match_id=match_id,
            ended_at=max(times, default=None),
            left=left,
            void=void,
        )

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

    def _scores(self, teams: list[list[Row]], ranks: list[int]) -> Sequence[float | None]:
        """Left out where they are unreadable or go against the ranks, as in golf."""
        try:
            number = self.spelling.number
            scores = _totals([[number(row[self.points]) for row in rows] for rows in teams])
        except (KeyError, RecordError):
            return [None] * len(teams)
        best_first = [-loss for _, loss in sorted(zip(ranks, (-score for score in scores)))]
        return scores if best_first == sorted(scores, reverse=True) else [None] * len(teams)

    def _merit(self, row: Row) -> float:
        """Higher is better."""
        text = value(row, self.outcome)
        if text is None:
            raise RecordError(f"`{self.outcome}` is empty")
        word = text.lower()
        if self.outcome in _PLACE:
            if word in _UNPLACED:
                return -math.inf
            place = re.fullmatch(r"[=t#]?(\d+)(?:st|nd|rd|th|\.|=)?", word)
            rank = self.spelling.number(place[1] if place else text)
            return -cells.checked_rank(self.outcome, rank)
        if self.outcome in _POINTS:
            score = self.spelling.number(text)
            cells.note_if_negative(self.file, self.line, row, self.outcome, score)
            return score
        if word in cells.SCORES:
            return cells.SCORES[word]
        if word in cells.YES or word in cells.NO:
            return word in cells.YES
        raise RecordError(f"`{self.outcome}` is {text!r:.80}; expected win, loss or draw")
