"""Tables with a row for each player in each match, such as `match_id,player,team,rank`."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator

from evenmatch.cli.files import RecordFile
from evenmatch.cli.files.spelling import Spelling
from evenmatch.cli.result_tables import cells
from evenmatch.cli.result_tables.cells import Row, column, flag, value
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

_UNPLACED = frozenset({"dnf", "dq", "dsq", "ret", "nc"})


def fits(header: Collection[str]) -> bool:
    return all(column(header, names) for names in (_MATCH, _PLAYER, _PLACE + _WON + _POINTS))


def read(file: cells.ResultFile) -> Iterator[tuple[int, Result]]:
    """A match's rows may stand anywhere. If one is bad, the whole match is rejected."""
    reader = _Reader(file)
    matches: dict[tuple[str | None, str], list[tuple[int, Row]]] = defaultdict(list)
    key = None
    for line, row in cells.rows_of(file):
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


class _Reader:
    def __init__(self, file: RecordFile) -> None:
        self.spelling: Spelling = file.spelling
        self.match, self.player, self.team, self.outcome, self.left, self.ended = (
            column(file.header, names)
            for names in (_MATCH, _PLAYER, _TEAM, _PLACE + _WON + _POINTS, _LEFT, cells.ENDED)
        )
        self.line = 0  # of the row being read

    def result(self, match_id: str, rows: list[tuple[int, Row]]) -> Result:
        players: dict[str | int, list[str]] = defaultdict(list)
        merits: dict[str | int, list[float]] = defaultdict(list)
        left, times, void = [], [], False
        for self.line, row in rows:
            void |= flag(row, "void")
        for self.line, row in [] if void else rows:
            if self.player not in row:
                raise RecordError(f"`{self.player}` is empty")
            names = [row[self.player]]
            if self.player == "players":
                names = cells.BETWEEN_PLAYERS.split(names[0])
            team = cells.folded(row[self.team]) if self.team in row else self.line
            players[team] += names
            merits[team].append(self._merit(row))
            if self.outcome not in _OWN_POINTS and merits[team][-1] != merits[team][0]:
                raise RecordError(f"team {team!r:.80} has two different values of `{self.outcome}`")
            left += names if flag(row, self.left) else []
            if ended := cells.ended_at(row, self.ended, self.spelling):
                times.append(ended)

        self.line, first = rows[0]
        # Scores add up to the team's, unless every team's rows repeat one figure.
        own = any(len(set(figures)) > 1 for figures in merits.values())
        totals = [sum(figures) if own else figures[0] for figures in merits.values()]
        best_first = sorted(-total for total in totals)
        ranks = [1 + bisect_left(best_first, -total) for total in totals]
        return cells.result_of(
            first,
            list(zip(players.values(), ranks)),
            match_id=match_id,
            ended_at=max(times, default=None),
            left=left,
            void=void,
        )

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
            return -self.spelling.number(place[1] if place else text)
        if self.outcome in _POINTS:
            return self.spelling.number(text)
        if word in cells.SCORES:
            return cells.SCORES[word]
        if word in cells.YES or word in cells.NO:
            return word in cells.YES
        raise RecordError(f"`{self.outcome}` is {text!r:.80}; expected win, loss or draw")
