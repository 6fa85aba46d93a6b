"""Whether the columns that seem to give a table's outcomes do, going by its first rows."""

import re

from evenmatch.formats.files.lines import FileError
from evenmatch.formats.notices import warn
from evenmatch.formats.result_tables import cells
from evenmatch.formats.result_tables.layouts import Layout
from evenmatch.formats.result_tables.result_file import ResultFile
from evenmatch.schemas.errors import RecordError

_WHOLE_NUMBER = re.compile(r"([-+]?\d{1,9})(?:[.,]0)?")
# A few results are overturned, and in golf all go against the score. Between these shares of the
# rows, the result is some other team's than the first side's.
_SUSPECT_DISAGREEMENT = (0.2, 0.8)


def checked(file: ResultFile, layout: Layout) -> Layout:
    """The layout without a column that is no outcome. Raises FileError if that is left open."""
    if layout.lists_winner_first:
        return layout
    _refuse_standings(file, layout)
    name = file.column(cells.RESULT)
    if name not in layout.stated:
        return layout
    if _holds_other_numbers(file, name):
        others = [each for each in layout.stated if each != name]
        if not (layout.points or others):
            raise FileError(
                f"{file.name}: `{name}` holds 0 among numbers other than 1, so 0 may be a draw or "
                "a loss. Write it as win, loss and draw, or give the scores' columns, as in "
                "--column score1=HEADER --column score2=HEADER"
            )
        warn(f"{file.name}: the column {name!r} is ignored, since it holds a margin or a code")
        return layout._replace(stated=others)
    if layout.points and name == layout.stated[0] and name not in file.chosen:
        _refuse_anothers_result(file, name, layout.points)
    return layout


def _holds_other_numbers(file: ResultFile, name: str) -> bool:
    """As a margin does, or 3, 1 and 0 points, or the pools' 1, 0 and 2."""
    found = map(_WHOLE_NUMBER.fullmatch, {row.get(name, "") for row in file.first_rows})
    numbers = {int(each[1]) for each in found if each}
    return 0 in numbers and not numbers <= {0, 1}


def _refuse_standings(file: ResultFile, layout: Layout) -> None:
    if not layout.ranks or not file.chosen.isdisjoint(layout.ranks):
        return
    pairs = ([row.get(name, "") for name in layout.ranks] for row in file.first_rows)
    no_one_first = sum(
        all(text.isdigit() and text.lstrip("0") > "1" for text in pair) for pair in pairs
    )
    if 2 * no_one_first > len(file.first_rows):
        first, second = layout.ranks
        raise FileError(
            f"{file.name}: in most rows neither `{first}` nor `{second}` is 1, so they look like "
            f"standings. Name the outcome with --column winner=HEADER, or give --column "
            f"{first}={first} if the lower number did win"
        )


def _refuse_anothers_result(file: ResultFile, name: str, points: tuple[str, str]) -> None:
    """One club's fixtures say `W` or `L` for that club, whether it played at home or away."""
    against = []
    for row in file.first_rows:
        try:
            lead = file.spelling.number(row[points[0]]) - file.spelling.number(row[points[1]])
            said = cells.SCORES[row[name].lower()] - 0.5
        except (KeyError, RecordError):
            continue
        if lead * said:
            against.append(lead * said < 0)
    least, most = _SUSPECT_DISAGREEMENT
    if sum(against) > 1 and least <= sum(against) / len(against) <= most:
        raise FileError(
            f"{file.name}: `{name}` goes against the score in {sum(against):,} of {len(against):,} "
            f"rows, if it is the first side's. Give --column {name}= to go by the score, or "
            f"--column {name}={name} to go by it"
        )
