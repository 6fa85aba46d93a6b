"""CSV as spreadsheets save it: any common separator, titles above the header, ragged rows."""

import csv
import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

from evenmatch.formats.files.json_records import Reject
from evenmatch.formats.files.lines import FileError, Line, Lines
from evenmatch.formats.notices import warn
from evenmatch.schemas.text import CODE_FENCE

SEPARATORS = ",;\t|"
_WORD_BREAK = re.compile(r"[\s_-]+|(?<=[a-z])(?=[A-Z])")
# A quote that is never closed must not swallow the file.
_MAX_LINES_PER_ROW = 20
_FIGURE = re.compile(r"[-+]?\d[-\d.,:/ T]*")
_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum"})


class Header(NamedTuple):
    separator: str
    names: list[str]
    spelt: list[str]  # as the file has them

    @property
    def quoted(self) -> str:
        return f"`{self.separator.join(self.spelt).rstrip(self.separator):.300}`"

    def renamed(self, roles: Mapping[str, str]) -> "Header":
        """With each of these columns under its role's name. A column with the role "" goes."""
        return self._replace(names=[roles.get(name, name) for name in self.names])


def column_name(text: str) -> str:
    """`Match ID`, `match-id` and `matchId` are all `match_id`."""
    return _WORD_BREAK.sub("_", text.strip().lstrip("#").strip()).lower()


def header_in(text: str, *columns: Container[str]) -> Header | None:
    """The line as a header, if it names two of the known columns."""
    best, most = None, 1
    for separator in SEPARATORS:
        header = _as_header(text, separator)
        known = sum(any(name in each for each in columns) for name in set(header.names))
        if known > most:
            best, most = header, known
    return best


def is_data(line: Header, above: Sequence[str], *columns: Container[str]) -> bool:
    """Whether this is a row under an unknown header, whose values only happen to be column names.

    Teams called `A1` and `B1` do that. Such a row has a number or a date, or no other known word.
    """
    known = [name for name in line.names if any(name in each for each in columns)]
    if not (all(len(name) <= 2 for name in known) or any(map(_FIGURE.fullmatch, line.spelt))):
        return False
    filled = sum(map(bool, line.names))
    return any(sum(map(bool, _as_header(text, line.separator).names)) >= filled for text in above)


def unknown_header(head: Sequence[str]) -> Header | None:
    """If these lines end as a table does, the first that is as wide as its rows."""
    rows = [_as_header(text, mark) for mark in SEPARATORS for text in head[-1:] if mark in text]
    rows = [row for row in rows if len(head) > 1 and row.separator in head[-2]]
    if not rows:
        return None
    last = max(rows, key=lambda row: len(row.names))
    above = [_as_header(text, last.separator) for text in head]
    return max(above, key=lambda row: min(sum(map(bool, row.names)), len(last.names)))


def _as_header(text: str, separator: str) -> Header:
    spelt = [cell.strip() for cell in _cells([text], separator) or ()]
    return Header(separator, list(map(column_name, spelt)), spelt)


def check_header(header: Header, columns: Container[str], where: str) -> None:
    for name, count in Counter(header.names).items():
        if count > 1 and name in columns:
            raise FileError(f"{where}: the column `{name}` appears twice; remove or rename one")


def read_rows(lines: Lines, header: Header, reject: Reject) -> Iterator[tuple[int, dict[str, str]]]:
    """Rows by column name, without their empty cells."""
    separator, names, spelt = header
    own_names = list(map(column_name, spelt))
    width, read_as = _width_of(own_names), dict(zip(own_names, names))
    # However a repeated header spells its first column, it holds this word.
    header_word = max(own_names[0].split("_"), key=len)
    headings = {each.lower() for each in (*spelt, *own_names)}
    max_bytes, strip = lines.max_bytes, str.strip
    for number, text in lines:
        if len(text) > max_bytes or not text.isascii():
            lines.check_encoding(number, text)
            if fault := lines.fault_in(text):
                lines.skip_rest_of(text)
                reject(number, fault)
                continue
        cells = _quoted_row(text, lines, separator) if '"' in text else text.split(separator)
        if cells is None:
            reject(number, "a quote is never closed")
            continue
        cells = [*map(strip, cells)]
        row = dict(zip(names, cells) if all(cells) else compress(zip(names, cells), cells))
        if "" in row:
            del row[""]
        if len(row) <= 1 and (not row or text[0] == "#" or CODE_FENCE.fullmatch(text)):
            continue
        first = cells[0].lower()
        if first in _TOTALS and _is_at_end(lines):
            warn(f"{lines.name}: line {number}: leaving out the last row, which reads as a total")
        elif first in headings and (again := _other_header(cells, own_names)):
            if sorted(filter(None, again)) != sorted(filter(None, own_names)):
                raise FileError(
                    f"{lines.name}: line {number} is a header with other columns than the first; "
                    "give the joined files the same columns"
                )
            own_names, width = again, _width_of(again)
            names = [read_as.get(name, "") for name in again]
        elif len(cells) > width and any(cells[width:]):
            reject(
                number,
                f"the row has {len(cells)} cells and the header {width}; "
                f"put quotes around a value that holds {separator!r}",
            )
        elif (first and header_word not in first) or not _is_header(cells, own_names):
            yield number, row


def _width_of(names: list[str]) -> int:
    return max(index for index, name in enumerate(names) if name) + 1


def _other_header(cells: list[str], names: list[str]) -> list[str] | None:
    """The names in a joined file's header, if it has these columns in another order, or some more
    or fewer. Read as a row, it would leave the rows below it under the wrong columns."""
    again = list(map(column_name, cells))
    theirs, ours = set(again) - {""}, set(names) - {""}
    is_header = theirs >= ours or (theirs < ours and len(theirs) == len(cells) > 1)
    return again if is_header and not _is_header(cells, names) else None


def _is_header(cells: list[str], names: list[str]) -> bool:
    """Files that were joined have it again."""
    return all(column_name(cell) == name for name, cell in zip(names, cells) if cell)


def _is_at_end(lines: Lines) -> bool:
    following = next((line for line in lines if line[1].strip(SEPARATORS + " \n")), None)
    lines.put_back([following] if following else [])
    return following is None


def _quoted_row(text: str, lines: Lines, separator: str) -> list[str] | None:
    texts = [text]
    more: list[Line] = []
    while (cells := _cells(texts, separator)) is None:
        following = lines.take()
        if following:
            lines.check_encoding(*following)
            more.append(following)
            texts.append(following[1])
        if not following or len(more) >= _MAX_LINES_PER_ROW or lines.fault_in(following[1]):
            lines.put_back(more)
            break
    return cells


def _cells(texts: list[str], separator: str) -> list[str] | None:
    """The row that these lines make, or None if a quoted cell is still open after them."""
    # Across lines, a quote with more text after it opens a later row's cell, and closes nothing.
    reader = csv.reader([*texts, "\n"], _dialect(separator, is_strict=len(texts) > 1))
    try:
        cells = next(reader)
    except csv.Error:
        return None
    return cells if reader.line_num <= len(texts) else None


@cache
def _dialect(separator: str, is_strict: bool) -> Any:
    """Making one costs more than reading a row."""
    return csv.reader((), delimiter=separator, skipinitialspace=True, strict=is_strict).dialect
