"""Who won the match in a row, and by what score."""

import re
from functools import lru_cache, partial
from typing import NamedTuple

from evenmatch.formats.files import pgn
from evenmatch.formats.files.spelling import MISSING, Remembered, Spelling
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

Scores = tuple[float | None, float | None]


class Habits(NamedTuple):
    """What a table's first rows show, and one row alone cannot."""

    winner_by_side: bool  # `B` or `2` is the second side, in a row where no one is so named
    winner_by_initial: bool  # `C`, which is no side, is the team `C1`
    winner_from_zero: bool  # 0 and 1, but never 2
    has_moves: bool


class Outcomes:
    """Reads one table's rows. A lead is above 0 if the first side won, and below if it lost."""

    def __init__(self, file: ResultFile, layout: Layout) -> None:
        self._file, self._layout = file, layout
        self._lead_by_player_column = {
            name: lead for side, lead in zip(layout.who, (1, -1)) for name in side
        }
        self._is_chess = layout.sides[0] == "white"
        self._lists_winner_first = layout.lists_winner_first
        # Each row is asked only for the columns that the table has.
        self._walkover_flags = file.among(_WALKOVER_FLAGS)
        self._remarks = file.among(dict.fromkeys((*_REMARKS, *layout.stated)))
        self._draw_flags, self._result = file.among(("draw", "tie")), file.column(cells.RESULT)
        self._score_lines = [] if self._is_chess else file.among(("score", "ft", "result"))
        self._points = Remembered(partial(_points, spelling=file.spelling))
        self._habits = self._habits_in(file.first_rows)

    def lead(self, line: int, row: Row) -> float | None:
        """None if the match was not played. Raises RecordError."""
        layout = self._layout
        if "void" in row and flag(row, "void"):
            return None
        if name := self._walkover_column(row):
            self._pass_over(line, row, name)
            return None
        if self._habits.has_moves and row.get("moves") == pgn.NO_MOVES and all(self._names(row)):
            text = "the game has no moves, so no one is rated; --column moves= rates such games too"
            self._file.notice("matches were not played", line, text)
            return None
        if self._lists_winner_first:
            for name in self._draw_flags:
                if flag(row, name):
                    return 0.0
            return float(cells.SCORES.get(row.get(self._result, "").lower()) != 0.5)
        # A stated result goes first: level scores may have been settled by a tie-break.
        stated = []
        for name in layout.stated:
            if value(row, name) or self._is_name(row, name):
                stated.append(name)
        if stated:
            return self._stated_lead(line, row, stated)
        if layout.points and (points := self._numbers(row, layout.points)):
            first = cells.checked_score(self._file, layout.points[0], points[0])
            return first - cells.checked_score(self._file, layout.points[1], points[1])
        if layout.ranks and (ranks := self._numbers(row, layout.ranks)):
            first, second = map(cells.checked_rank, layout.ranks, ranks)
            return second - first
        raise RecordError("the row has no result")

    def scores(self, row: Row, lead: float) -> Scores:
        """Left out where they are unreadable or go against the outcome, as in golf."""
        points = self._readable_points(row)
        for name in self._score_lines:
            points = points or _score_line(row.get(name, ""))
        if not points:
            return None, None
        first, second = points
        is_absence = (first < 0 or second < 0) and not self._file.negative_scores
        return points if (first - second) * lead >= 0 and not is_absence else (None, None)

    def _habits_in(self, rows: list[Row]) -> Habits:
        by_side = by_initial = False
        unnamed = set()
        for column in (name for name in self._layout.stated if name.startswith("winner")):
            for row in rows:
                if len(row.get(column, "")) == 1:
                    named, side, initial = self._readings(row, column)
                    if named is None:
                        unnamed.add(row[column])
                        by_side |= bool(side)
                        by_initial |= side is None and initial is not None
        has_moves = self._file.is_pgn and any(row.get("moves") == pgn.SOME_MOVES for row in rows)
        return Habits(by_side, by_initial, "0" in unnamed and "2" not in unnamed, has_moves)

    def _walkover_column(self, row: Row) -> str | None:
        for name in self._lead_by_player_column:
            if row.get(name, "").lower() == "bye":
                return name
        for name in self._walkover_flags:
            if row.get(name, "").lower() in cells.YES:
                return name
        for name in self._remarks:
            if name in row and _says_walkover(row[name]) and not self._is_name(row, name):
                return name
        return None

    def _pass_over(self, line: int, row: Row, name: str) -> None:
        text = f"`{name}` is {row[name]!r:.80}, so no one is rated"
        self._file.notice("matches were not played", line, text)

    def _names(self, row: Row) -> list[list[str]]:
        return [[row[name] for name in side if name in row] for side in self._layout.who]

    def _is_name(self, row: Row, name: str) -> bool:
        return name in row and row[name] in map(row.get, self._lead_by_player_column)

    def _stated_lead(self, line: int, row: Row, stated: list[str]) -> float | None:
        leads = []
        for name in stated:
            if (lead := self._lead_in(row, name)) is not None:
                leads.append((name, lead))
        if not leads:
            name, text = stated[0], row[stated[0]]
            if any(_UNPLAYED.fullmatch(row[each].lower()) for each in stated):
                self._pass_over(line, row, name)
                return None
            expected = "a side, or draw" if "winner" in name else "the likes of 1-0, ½-½ or win"
            has_another = self._layout.points or len(self._layout.stated) > 1
            advice = f" (--column {name}= leaves it out)" if has_another else ""
            raise RecordError(f"`{name}` is {text!r:.80}; expected {expected}{advice}")
        name, lead = leads.pop(0)
        if self._is_chess and _score_line(row[name]) == (0, 0):
            self._pass_over(line, row, name)  # a double forfeit
            return None
        if len(row[name]) == 1 and name.startswith("winner"):
            self._refuse_a_doubtful_label(row, name, lead, [each for _, each in leads])
        for other, its_lead in leads:
            if its_lead * lead < 0:
                text = f"`{name}` decides, though `{other}` is {row[other]!r:.80}"
                self._file.notice("rows name two winners", line, text)
        return lead

    def _readings(self, row: Row, name: str) -> tuple[float | None, float | None, float | None]:
        """The lead if the cell is a whole name, if it is a side, and if it is an initial."""
        letter = row[name].lower()
        side = self._side_lead(letter, {})
        fitting = (
            lead
            for column, lead in self._lead_by_player_column.items()
            if lead != side and column in row and _is_initial(letter, row[column].lower())
        )
        return self._named_lead(row, row[name]), side, next(fitting, None)

    def _refuse_a_doubtful_label(
        self, row: Row, name: str, lead: float, others: list[float]
    ) -> None:
        """`B` may be the second side or the team `B1`, and `2` that side or the team `2`."""
        named, side, initial = self._readings(row, name)
        if points := self._readable_points(row):
            others.append(points[0] - points[1])
        if named is None:
            rival, is_usual = initial, self._habits.winner_by_initial
            if self._habits.winner_from_zero and row[name] == "1":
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
                f"`{name}` is {row[name]!r}, which could mean either side here; {advice}"
            )

    def _named_lead(self, row: Row, stated: str) -> float | None:
        """If the cell is one of a side's names, or lists them all."""
        for column, lead in self._lead_by_player_column.items():
            if row.get(column) == stated:
                return lead
        if len(listed := _names_in(stated)) > 1:
            for names, lead in zip(self._names(row), (1, -1)):
                if set(listed) == set(names):
                    return lead
        return None

    def _lead_in(self, row: Row, name: str) -> float | None:
        text = row[name].lower().removeprefix("'")
        if name.startswith("winner"):
            if lead := self._named_lead(row, row[name]):
                return lead
        elif scores := _score_line(text):
            return scores[0] - scores[1]
        elif text in cells.SCORES and not (text == "w" and self._is_chess):
            return cells.SCORES[text] - 0.5
        return self._side_lead(text, row)

    def _side_lead(self, text: str, row: Row) -> float | None:
        """If the text is a side, its initial, its column or, in any case, a name in this row."""
        sides = self._layout.sides
        word, side_word = _words_in(text)
        for side, columns, lead in zip(sides, self._layout.who, (1, -1)):
            if side_word == side or (word == side[0] and sides[0][0] != sides[1][0]):
                return lead
            for name in columns:
                if word == name or (name in row and word == row[name].lower()):
                    return lead
        return 0 if cells.SCORES.get(text) == 0.5 else None

    def _readable_points(self, row: Row) -> tuple[float, float] | None:
        try:
            return self._layout.points and self._numbers(row, self._layout.points)
        except RecordError:
            return None

    def _numbers(self, row: Row, names: Pair) -> tuple[float, float] | None:
        first, second = row.get(names[0], ""), row.get(names[1], "")
        if first.lower() in MISSING or second.lower() in MISSING:
            return None
        return self._points[first], self._points[second]


# A column of outcomes holds a few texts many times over, so what each says is remembered.
@lru_cache(maxsize=1024)
def _says_walkover(text: str) -> bool:
    return bool(_WALKOVER.fullmatch(text.lower()))


@lru_cache(maxsize=1024)
def _names_in(text: str) -> tuple[str, ...]:
    return tuple(cells.BETWEEN_ANY.split(text))


@lru_cache(maxsize=1024)
def _words_in(text: str) -> tuple[str, str]:
    """Of `team a wins`, `team a` and `a`."""
    word = re.sub(r"[ _](wins?|won)$", "", text)
    return word, re.sub(r"^(team|player)[ _]?|[ _]team$", "", word)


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
    if text == "1/2" or text[-1] == "½":
        return 0.5 + (0 if text in ("1/2", "½") else spelling.number(text[:-1]))
    return spelling.number(text)
