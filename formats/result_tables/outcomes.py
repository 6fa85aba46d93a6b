"""Who won the match in a row, and by what score."""

import re
from collections.abc import Sequence
from contextlib import suppress

from evenmatch.formats.files.spelling import Spelling
from evenmatch.formats.result_tables import cells
from evenmatch.formats.result_tables.cells import flag, value
from evenmatch.formats.result_tables.layouts import Layout, Pair
from evenmatch.formats.result_tables.result_file import ResultFile, Row
from evenmatch.schemas.errors import RecordError

_SCORE = r"(\d*½|1/2|\d+(?:[.,]\d+)?)"
_SCORE_LINE = re.compile(rf"{_SCORE}\s*[-\u2013\u2014:]\s*{_SCORE}")
_NOT_PLAYED = (
    r"w[/.]?o\.?|walk[- ]?over|forfeit(?:ed)?|ff|def(?:ault(?:ed)?|\.)?|no[- ]?show|bye|void"
    r"|unplayed|not played|no result|cancell?ed|postponed"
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
COLUMNS = {"draw", "tie", "status", *_WALKOVER_FLAGS}


class Outcome:
    def __init__(self, file: ResultFile, layout: Layout, line: int, row: Row) -> None:
        self._file, self._layout, self._line, self._row = file, layout, line, row
        self._names = [[row[name] for name in side if name in row] for side in layout.who]

    def lead(self) -> float | None:
        """Above 0 if the first side won and below if it lost; None if the match was not played."""
        row, layout = self._row, self._layout
        if flag(row, "void"):
            return None
        if name := self._walkover_column():
            self._pass_over(name)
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
                cells.note_if_negative(self._file, self._line, row, name, number)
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
            raise RecordError(
                f"`{name}` is {text!r:.80}; expected {expected} (--column {name}= leaves it out)"
            )
        name, lead = next(iter(leads.items()))
        if self._layout.sides[0] == "white" and _score_line(self._row[name]) == (0, 0):
            self._pass_over(name)  # a double forfeit
            return None
        for other in (other for other in leads if leads[other] * lead < 0):
            text = f"`{name}` decides, though `{other}` is {self._row[other]!r:.80}"
            self._file.notice("rows name two winners", self._line, text)
        return lead

    def _lead_in(self, name: str) -> float | None:
        stated, sides = self._row[name], self._layout.sides
        text = stated.lower().removeprefix("'")
        if name.startswith("winner"):
            for names, lead in zip(self._names, (1, -1)):
                if stated in names or set(cells.BETWEEN_ANY.split(stated)) == set(names):
                    return lead
        elif scores := _score_line(text):
            return scores[0] - scores[1]
        elif text in cells.SCORES and not (text == "w" and sides[0] == "white"):
            return cells.SCORES[text] - 0.5
        word = re.sub(r"[ _](wins?|won)$", "", text)
        side_word = re.sub(r"^(team|player)[ _]?|[ _]team$", "", word)
        for side, columns, names, lead in zip(sides, self._layout.who, self._names, (1, -1)):
            is_initial = word == side[0] and sides[0][0] != sides[1][0]
            if side_word == side or is_initial or word in (*columns, *map(str.lower, names)):
                return lead
        return 0 if cells.SCORES.get(text) == 0.5 else None

    def _numbers(self, names: Pair | None) -> tuple[float, float] | None:
        first, second = (value(self._row, name) for name in names or ("", ""))
        if first and second:
            return _points(first, self._file.spelling), _points(second, self._file.spelling)
        return None


def _score_line(text: str) -> tuple[float, float] | None:
    if found := _SCORE_LINE.fullmatch(text.removeprefix("'")):
        first, second = (_points(part.replace(",", "."), Spelling()) for part in found.groups())
        return first, second
    return None


def _points(text: str, spelling: Spelling) -> float:
    if text == "1/2" or text.endswith("½"):
        return 0.5 + (0 if text in ("1/2", "½") else spelling.number(text[:-1]))
    return spelling.number(text)
