"""CSV as spreadsheets save it: any common separator, titles above the header, ragged rows."""

import csv
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from evenmatch.cli.files.json_records import Reject
from evenmatch.cli.files.lines import FileError, Line, Lines
from evenmatch.cli.files.output import warn
from evenmatch.schemas.text import CODE_FENCE

SEPARATORS = ",;\t|"
_WORD_BREAK = re.compile(r"[\s_-]+|(?<=[a-z])(?=[A-Z])")
# A quote that is never closed must not swallow the file.
_MAX_LINES_PER_ROW = 20
_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum"})


class Header(NamedTuple):
    separator: str
    names: list[str]


def column_name(text: str) -> str:
    """`Match ID`, `match-id` and `matchId` are all `match_id`."""
    return _WORD_BREAK.sub("_", text.strip().lstrip("#").strip()).lower()


def header_in(text: str, columns: Collection[str]) -> Header | None:
    """The line as a header, if it names two of the known columns."""
    best, most = None, 1
    for separator in SEPARATORS:
        names = [column_name(cell) for cell in _cells([text], separator) or ()]
        known = len(set(names).intersection(columns))
        if known > most:
            best, most = Header(separator, names), known
    return best


def check_header(header: Header, columns: Collection[str], where: str) -> None:
    for name in columns:
        if header.names.count(name) > 1:
            raise FileError(f"{where}: the column `{name}` appears twice; remove or rename one")


def read_rows(lines: Lines, header: Header, reject: Reject) -> Iterator[tuple[int, dict[str, str]]]:
    """Rows by column name, without their empty cells."""
    separator, names = header
    width = max(index for index, name in enumerate(names) if name) + 1
    for number, text in lines:
        if fault := lines.fault_in(text):
            lines.skip_rest_of(text)
            reject(number, fault)
            continue
        cells = _quoted_row(text, lines, separator) if '"' in text else text.split(separator)
        if cells is None:
            reject(number, "a quote is never closed")
            continue
        cells = [cell.strip() for cell in cells]
        row = {name: cell for name, cell in zip(names, cells) if name and cell}
        if not row or (len(row) == 1 and (text[0] == "#" or CODE_FENCE.fullmatch(text))):
            continue
        if cells[0].lower() in _TOTALS and _is_at_end(lines):
            warn(f"{lines.name}: line {number}: leaving out the last row, which reads as a total")
            continue
        if any(cells[width:]):
            reject(
                number,
                f"the row has {len(cells)} cells and the header {width}; "
                f"put quotes around a value that holds {separator!r}",
            )
        elif not all(column_name(cell) == name for name, cell in row.items()):
            yield number, row  # Otherwise it is the header again, from files that were joined.


def _is_at_end(lines: Lines) -> bool:
    following = next((line for line in lines if line[1].strip(SEPARATORS + " \n")), None)
    lines.put_back([following] if following else [])
    return following is None


def _quoted_row(text: str, lines: Lines, separator: str) -> list[str] | None:
    more: list[Line] = []
    while (cells := _cells([text, *(line for _, line in more)], separator)) is None:
        following = next(lines, None)
        more += [following] if following else []
        if not following or len(more) >= _MAX_LINES_PER_ROW or lines.fault_in(following[1]):
            lines.put_back(more)
            break
    return cells


def _cells(texts: list[str], separator: str) -> list[str] | None:
    """The row that these lines make, or None if a quoted cell is still open after them."""
    reader = csv.reader([*texts, "\n"], delimiter=separator, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    return cells if reader.line_num <= len(texts) else None
