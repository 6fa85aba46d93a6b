"""Tables with a row for each match between two sides, such as `white,black,result`."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from evenmatch.cli.files import RecordFile
from evenmatch.cli.files.spelling import Spelling
from evenmatch.cli.result_tables import cells
from evenmatch.cli.result_tables.cells import Row, column, flag, value
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Result

Pair = tuple[str, str]

_SIDES = (
    ("white", "black"), ("home", "away"), ("red", "blue"), ("1", "2"), ("a", "b"),
    ("player", "opponent"), ("winner", "loser"),
)  # fmt: skip
_WHO = (
    "{}_id", "player{}_id", "player_{}_id", "{}_players", "team{}_players", "team_{}_players",
    "{}", "{}s", "player{}", "player_{}", "p{}", "{}_player", "{}_name", "{}_team", "team{}",
    "team_{}",
)  # fmt: skip
_POINTS = (
    "{}_score", "score{}", "score_{}", "player{}_score", "player_{}_score", "p{}_score",
    "team{}_score", "team_{}_score", "{}_goals", "{}_points",
)  # fmt: skip
_RANKS = ("{}_rank", "rank{}", "rank_{}")
_RESULT = (*cells.RESULT, "winner", "winner_id", "score")
_MATCH = (*cells.MATCH, "id")
COLUMNS = {
    form.format(side) for form in _WHO + _POINTS + _RANKS for pair in _SIDES for side in pair
}.union(_RESULT) - {"1", "2", "a", "b"}

_ROSTER_COLUMN = re.compile(r"team_?[12ab]|.*players|winners|losers")
_SCORE = r"(\d*½|1/2|\d+(?:[.,]\d+)?)"
_SCORE_LINE = re.compile(rf"{_SCORE}\s*[-\u2013\u2014:]\s*{_SCORE}")
_UNPLAYED = re.compile(r"\*|[-+]\s*[-/:]\s*[-+]|[01]f-[01]f?|.*\b(?:ff|forfeit|bye|void)\b.*")


class Layout(NamedTuple):
    sides: Pair
    who: Pair
    points: Pair | None
    ranks: Pair | None
    result: str

    @classmethod
    def of(cls, header: Collection[str]) -> "Layout | None":
        for sides in _SIDES:
            if who := _pair(header, _WHO, sides):
                points, ranks = _pair(header, _POINTS, sides), _pair(header, _RANKS, sides)
                if sides[0] == "player" and {"score", "opponent_score"}.issubset(header):
                    points = "score", "opponent_score"
                result = column(header, _RESULT)
                if points or ranks or result or sides[0] == "winner":
                    return cls(sides, who, points, ranks, result)
        return None


def _pair(header: Collection[str], forms: tuple[str, ...], sides: Pair) -> Pair | None:
    pairs = ((form.format(sides[0]), form.format(sides[1])) for form in forms)
    return next(((a, b) for a, b in pairs if a in header and b in header), None)


def read(file: RecordFile, layout: Layout) -> Iterator[tuple[int, Result]]:
    match_id, ended = column(file.header, _MATCH), column(file.header, cells.ENDED)
    for count, (line, row) in enumerate(cells.rows_of(file), 1):
        try:
            bye = any(row.get(name, "").lower() == "bye" for name in layout.who)
            lead = None if bye or flag(row, "void") else _lead(row, layout, file.spelling)
            teams = []
            if lead is not None:
                first, second = (_players(row, name) for name in layout.who)
                teams = [(first, 1 + (lead < 0)), (second, 1 + (lead > 0))]
            left = value(row, "left")
            result = cells.result_of(
                row,
                teams,
                match_id=row.get(match_id, f"row-{count}"),
                ended_at=cells.ended_at(row, ended, file.spelling),
                left=_split(left, row, layout) if left else [],
                void=lead is None,
            )
            yield line, result
        except RecordError as error:
            file.reject(line, error)


def _players(row: Row, name: str) -> list[str]:
    if name not in row:
        raise RecordError(f"`{name}` is empty")
    if _ROSTER_COLUMN.fullmatch(name):
        return [player for player in cells.BETWEEN_PLAYERS.split(row[name]) if player]
    return [row[name]]


def _split(left: str, row: Row, layout: Layout) -> list[str]:
    # One player's name may hold a comma.
    whole = left in map(row.get, layout.who) and not _ROSTER_COLUMN.fullmatch(layout.who[0])
    return [left] if whole else cells.BETWEEN_PLAYERS.split(left)


def _lead(row: Row, layout: Layout, spelling: Spelling) -> float | None:
    """Above 0 if the first side won and below if it lost; None if the match was not played."""
    if layout.sides[0] == "winner":
        said = row.get(column(row, cells.RESULT), "").lower()
        return float(not (flag(row, "draw") or flag(row, "tie") or cells.SCORES.get(said) == 0.5))
    # A stated result goes first: level scores may have been settled by a tie-break.
    stated = row.get(layout.result)
    if stated and (stated in map(row.get, layout.who) or not spelling.is_missing(stated)):
        return _stated_lead(stated, row, layout)
    for names, sign in ((layout.points, 1), (layout.ranks, -1)):
        if names and (first := value(row, names[0])) and (second := value(row, names[1])):
            return sign * (_points(first, spelling) - _points(second, spelling))
    raise RecordError("the row has no result")


def _stated_lead(stated: str, row: Row, layout: Layout) -> float | None:
    text, names_winner = stated.lower().removeprefix("'"), layout.result.startswith("winner")
    if names_winner:
        for name, lead in zip(layout.who, (1, -1)):
            if stated == row.get(name):
                return lead
    elif scores := _SCORE_LINE.fullmatch(text):
        first, second = (_points(part.replace(",", "."), Spelling()) for part in scores.groups())
        double_forfeit = layout.sides[0] == "white" and first == second == 0
        return None if double_forfeit else first - second
    elif text in cells.SCORES and not (text == "w" and layout.sides[0] == "white"):
        return cells.SCORES[text] - 0.5
    for side, name, lead in zip(layout.sides, layout.who, (1, -1)):
        called = (side, side[0], name, row.get(name, "").lower())
        if re.sub(r"[ _](wins?|won)$", "", text) in called:
            return lead
    if cells.SCORES.get(text) == 0.5:
        return 0
    if _UNPLAYED.fullmatch(text):
        return None
    expected = "one of the two sides, or draw" if names_winner else "the likes of 1-0, ½-½ or win"
    raise RecordError(f"`{layout.result}` is {stated!r:.80}; expected {expected}")


def _points(text: str, spelling: Spelling) -> float:
    if text == "1/2" or text.endswith("½"):
        return 0.5 + (0 if text in ("1/2", "½") else spelling.number(text[:-1]))
    return spelling.number(text)
