"""Who won the match in a row, and by what score."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from evenmatch.formats.files import pgn
from evenmatch.formats.files.spelling import Spelling
from evenmatch.formats.result_tables import cells
from evenmatch.formats.result_tables.cells import flag, value
from evenmatch.formats.result_tables.layouts import Layout, Pair
from evenmatch.formats.result_tables.result_file import ResultFile, Row
from evenmatch.schemas.errors import RecordError

_SCORE = r"(\d*½|1/2|\d+(?:[.,]\d+)?)"
# Sets or halves may follow in brackets.
_SCORE_LINE = re.compile(rf"{_SCORE}\s*[-\u2013\u2014:]\s*{_SCORE}(\s*\([\d\s:,;/\u2013-]*\))?")
_NOT_PLAYED = (
    r"w[/.]?o\.?|walk[- ]?over|forfeit(?:ed)?|ff|def(?:ault(?:ed)?|\.)?|no[- ]?show|bye|void"
    r"|unplayed|not played|no result|cancell?ed|postponed|scheduled|not started"
)
# Only a score awarded may stand beside the word: "time forfeit" ends a game that was played.
_WALKOVER = re.compile(
    rf"(?:\d+\s*[-:]\s*\d+\s*)?\(?(?:(?:w[io]n |double )?(?:by )?)(?:{_NOT_PLAYED})\)?"
    r"|[-+]\s*[-/:]\s*\+|\+\s*[-/:]\s*-|[01]f-[01]f?"
)
# What an outcome that names no winner may be besides.
_UNPLAYED = re.compile(r"\*|-\s*[-/:]\s*-|\+\s*[-/:]\s*\+|.*\b(?:ff|forfeit|bye|void)\b.*")
_REMARKS = (
    *cells.RESULT, "score", "comment", "comments", "note", "notes", "status", "termination",
)  # fmt: skip
_WALKOVER_FLAGS = ("walkover", "forfeit")
COLUMNS = {"draw", "tie", "status", "moves", *_WALKOVER_FLAGS}


class Habits(NamedTuple):
    """What a table's first rows show, and one row alone cannot."""

    winner_by_side: bool = False  # `B` or `2` is the second side, in a row where no one is so named
    winner_by_initial: bool = False  # `C`, which is no side, is the team `C1`
    winner_from_zero: bool = False  # 0 and 1, but never 2
    has_moves: bool = False


def habits_of(file: ResultFile, layout: Layout) -> Habits:
    by_side = by_initial = False
    unnamed = set()
    for column in (name for name in layout.stated if name.startswith("winner")):
        for row in file.first_rows:
            if len(row.get(column, "")) == 1:
                named, side, initial = Outcome(file, layout, Habits(), 0, row).readings(column)
                if named is None:
                    unnamed.add(row[column])
                    by_side |= bool(side)
                    by_initial |= side is None and initial is not None
    has_moves = file.is_pgn and any(row.get("moves") == pgn.SOME_MOVES for row in file.first_rows)
    return Habits(by_side, by_initial, "0" in unnamed and "2" not in unnamed, has_moves)


class Outcome:
    def __init__(
        self, file: ResultFile, layout: Layout, habits: Habits, line: int, row: Row
    ) -> None:
        self._file, self._layout, self._line, self._row = file, layout, line, row
        self._habits = habits
        self._names = [[row[name] for name in side if name in row] for side in layout.who]

    def lead(self) -> float | None:
        """Above 0 if the first side won and below if it lost; None if the match was not played."""
        row, layout = self._row, self._layout
        if flag(row, "void"):
            return None
        if name := self._walkover_column():
            self._pass_over(name)
            return None
        if self._habits.has_moves and row.get("moves") == pgn.NO_MOVES and all(self._names):
            text = "the game has no moves, so no one is rated; --column moves= rates such games too"
            self._file.notice("matches were not played", self._line, text)
            return None
        if layout.lists_winner_first:
            said = row.get(self._file.column(cells.RESULT), "").lower()
            is_draw = flag(row, "draw") or flag(row, "tie") or cells.SCORES.get(said) == 0.5
            return float(not is_draw)
        # A stated result goes first: level scores may have been settled by a tie-break.
        if stated := [name for name in layout.stated if value(row, name) or self._is_name(name)]:
            return self._stated_lead(stated)
        if points := self._numbers(layout.points):
            for name, number in zip(layout.points or (), points):
                cells.checked_score(self._file, name, number)
            return points[0] - points[1]
        if ranks := self._numbers(layout.ranks):
            first, second = map(cells.checked_rank, layout.ranks or (), ranks)
            return second - first
        raise RecordError("the row has no result")

    def scores(self, lead: float) -> Sequence[float | None]:
        """Left out where they are unreadable or go against the outcome, as in golf."""
        points = None
        with suppress(RecordError):
            points = self._numbers(self._layout.points)
        if not points and self._layout.sides[0] != "white":
            lines = (_score_line(self._row.get(name, "")) for name in ("score", "ft", "result"))
            points = next(filter(None, lines), None)
        if points and min(points) < 0 and not self._file.negative_scores:
            points = None
        return points if points and (points[0] - points[1]) * lead >= 0 else (None, None)

    def _walkover_column(self) -> str | None:
        row = self._row
        for name in self._layout.columns:
            if row.get(name, "").lower() == "bye":
                return name
        for name in _WALKOVER_FLAGS:
            if row.get(name, "").lower() in cells.YES:
                return name
        for name in (*_REMARKS, *self._layout.stated):
            if name in row and not self._is_name(name) and _WALKOVER.fullmatch(row[name].lower()):
                return name
        return None

    def _pass_over(self, name: str) -> None:
        text = f"`{name}` is {self._row[name]!r:.80}, so no one is rated"
        self._file.notice("matches were not played", self._line, text)

    def _is_name(self, name: str) -> bool:
        return any(self._row.get(name) in side for side in self._names)

    def _stated_lead(self, stated: list[str]) -> float | None:
        leads = {name: lead for name in stated if (lead := self._lead_in(name)) is not None}
        if not leads:
            name, text = stated[0], self._row[stated[0]]
            if any(_UNPLAYED.fullmatch(self._row[each].lower()) for each in stated):
                self._pass_over(name)
                return None
            expected = "a side, or draw" if "winner" in name else "the likes of 1-0, ½-½ or win"
            has_another = self._layout.points or len(self._layout.stated) > 1
            advice = f" (--column {name}= leaves it out)" if has_another else ""
            raise RecordError(f"`{name}` is {text!r:.80}; expected {expected}{advice}")
        name, lead = next(iter(leads.items()))
        if self._layout.sides[0] == "white" and _score_line(self._row[name]) == (0, 0):
            self._pass_over(name)  # a double forfeit
            return None
        if name.startswith("winner") and len(self._row[name]) == 1:
            self._refuse_a_doubtful_label(name, lead, [leads[n] for n in leads if n != name])
        for other in (other for other in leads if leads[other] * lead < 0):
            text = f"`{name}` decides, though `{other}` is {self._row[other]!r:.80}"
            self._file.notice("rows name two winners", self._line, text)
        return lead

    def readings(self, name: str) -> tuple[float | None, float | None, float | None]:
        """The lead if the cell is a whole name, if it is a side, and if it is an initial."""
        stated = self._row[name]
        fitting = [
            lead
            for names, lead in zip(self._names, (1, -1))
            if any(_is_initial(stated.lower(), each.lower()) for each in names)
        ]
        side = self._side_lead(stated.lower(), [[], []])
        return self._named_lead(stated), side, next((n for n in fitting if n != side), None)

    def _refuse_a_doubtful_label(self, name: str, lead: float, others: list[float]) -> None:
        """`B` may be the second side or the team `B1`, and `2` that side or the team `2`."""
        named, side, initial = self.readings(name)
        with suppress(RecordError):
            if points := self._numbers(self._layout.points):
                others.append(points[0] - points[1])
        if named is None:
            rival, is_usual = initial, self._habits.winner_by_initial
            if self._habits.winner_from_zero and self._row[name] == "1":
                rival, is_usual = -lead, True
        else:
            rival, is_usual = side, self._habits.winner_by_side
        if rival is None or rival == lead:
            return
        if _sign(others[0]) == _sign(rival) if others else is_usual:
            advice = (
                f"--column {name}= goes by the score" if others else "write the winner's whole name"
            )
            if self._habits.winner_from_zero and not others:
                advice = f"if 1 means that the first side won, give --column result={name}"
            raise RecordError(
                f"`{name}` is {self._row[name]!r}, which could mean either side here; {advice}"
            )

    def _named_lead(self, stated: str) -> float | None:
        for names, lead in zip(self._names, (1, -1)):
            if stated in names or set(cells.BETWEEN_ANY.split(stated)) == set(names):
                return lead
        return None

    def _lead_in(self, name: str) -> float | None:
        text = self._row[name].lower().removeprefix("'")
        if name.startswith("winner"):
            if lead := self._named_lead(self._row[name]):
                return lead
        elif scores := _score_line(text):
            return scores[0] - scores[1]
        elif text in cells.SCORES and not (text == "w" and self._layout.sides[0] == "white"):
            return cells.SCORES[text] - 0.5
        return self._side_lead(text, self._names)

    def _side_lead(self, text: str, players: list[list[str]]) -> float | None:
        sides = self._layout.sides
        word = re.sub(r"[ _](wins?|won)$", "", text)
        side_word = re.sub(r"^(team|player)[ _]?|[ _]team$", "", word)
        for side, columns, names, lead in zip(sides, self._layout.who, players, (1, -1)):
            is_initial = word == side[0] and sides[0][0] != sides[1][0]
            if side_word == side or is_initial or word in (*columns, *map(str.lower, names)):
                return lead
        return 0 if cells.SCORES.get(text) == 0.5 else None

    def _numbers(self, names: Pair | None) -> tuple[float, float] | None:
        first, second = (value(self._row, name) for name in names or ("", ""))
        if first and second:
            return _points(first, self._file.spelling), _points(second, self._file.spelling)
        return None


@lru_cache(maxsize=1024)
def _score_line(text: str) -> tuple[float, float] | None:
    if found := _SCORE_LINE.fullmatch(text.removeprefix("'")):
        first, second = (_points(part.replace(",", "."), Spelling()) for part in found.group(1, 2))
        # After a level score, a larger pair in brackets is a shoot-out: a win, or a draw?
        inside = [int(digits[:9]) for digits in re.findall(r"\d+", found[3])] if found[3] else []
        if first != second or len(inside) != 2 or max(inside) <= first:
            return first, second
    return None


def _is_initial(letter: str, name: str) -> bool:
    """As `b` is of `b1`, `bears` and `team b`."""
    return name.startswith(letter) or letter in name.split()


def _sign(lead: float) -> int:
    return (lead > 0) - (lead < 0)


def _points(text: str, spelling: Spelling) -> float:
    if text == "1/2" or text.endswith("½"):
        return 0.5 + (0 if text in ("1/2", "½") else spelling.number(text[:-1]))
    return spelling.number(text)
