"""A file of records in any format that we read, and the tally of those rejected."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import Self

import typer

from evenmatch.cli.files.json_records import OPENS_RECORDS, Numbered, read_json
from evenmatch.cli.files.lines import FileError, Line, Lines
from evenmatch.cli.files.output import warn
from evenmatch.cli.files.spelling import DateOrder, DecimalMark, Spelling
from evenmatch.cli.files.tables import SEPARATORS, Header, check_header, header_in, read_rows
from evenmatch.schemas.limits import Limits

# How far down a header may stand, and how far we look ahead to learn a table's spelling.
MAX_TITLE_LINES = 50
LOOK_AHEAD_ROWS = 5000
_LOOK_AHEAD_CHARS = 4_000_000


class RecordFile:
    """Iterates as (line number, fields). Unreadable lines are rejected here and not yielded.

    CSV is read only if `columns` are given, and its header must name two of them. Then `header`
    lists the file's columns, as `column_name` spells them, and the fields are the cells that are
    not empty, as text for `spelling` to read. For JSON, `header` is None.
    """

    def __init__(
        self,
        path: str,
        limits: Limits | None = None,
        *,
        columns: Collection[str] = (),
        date_order: DateOrder | None = None,
        decimal: DecimalMark | None = None,
    ) -> None:
        self._lines = Lines(str(path), (limits or Limits()).record_bytes)
        self.name = self._lines.name
        self.size = self._lines.size
        self.spelling = Spelling(date_order, decimal)
        self.rejected = 0
        try:
            self._header = self._find_header(columns)
        except BaseException:
            self._lines.close()
            raise
        self.header = [name for name in self._header.names if name] if self._header else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.close()

    def __iter__(self) -> Iterator[Numbered]:
        yield from self._rows(self._header) if self._header else read_json(self._lines, self.reject)
        if cause := self._lines.broke_off:
            self.reject(self._lines.number, f"nothing can be read from here on: {cause}")

    def position(self) -> int:
        """Bytes read so far, out of `size`, which is None for a pipe."""
        return self._lines.position()

    def reject(self, line: int, cause: object) -> None:
        self.rejected += 1
        warn(f"{self.name}: line {line}: {cause}")

    def finish(self) -> None:
        """End the command with exit code 1 if any record was rejected."""
        if self.rejected:
            warn(f"{self.rejected:,} record{'s were' if self.rejected > 1 else ' was'} rejected")
            raise typer.Exit(1)

    def _find_header(self, columns: Collection[str]) -> Header | None:
        head: list[Line] = []
        for number, text in islice(self._lines, MAX_TITLE_LINES):
            head.append((number, text))
            if OPENS_RECORDS.match(text):
                break
            if header := header_in(text, columns):
                check_header(header, columns, f"{self.name}: line {number}")
                return header
        else:
            self._refuse_other_formats([text for _, text in head if text.strip()], columns)
        self._lines.put_back(head)
        return None

    def _refuse_other_formats(self, head: list[str], columns: Collection[str]) -> None:
        """One message serves better than the same one for every line."""
        if any("\0" in text for text in head):
            raise FileError(f"{self.name} is not a text file")
        if len(head) > 1 and any(all(mark in text for text in head[-2:]) for mark in SEPARATORS):
            if not columns:
                raise FileError(f"{self.name} looks like CSV; this command reads JSON Lines")
            raise FileError(
                f"{self.name} has no header in its first {MAX_TITLE_LINES} lines; "
                f"expected JSON Lines, or CSV with columns among: {', '.join(sorted(columns))}"
            )

    def _rows(self, header: Header) -> Iterator[Numbered]:
        rows = read_rows(self._lines, header, self.reject)
        ahead, chars = [], 0
        for number, row in islice(rows, LOOK_AHEAD_ROWS):
            ahead.append((number, row))
            for cell in row.values():
                self.spelling.observe(cell)
                chars += len(cell)
            if chars > _LOOK_AHEAD_CHARS:
                break
        return chain(ahead, rows)
