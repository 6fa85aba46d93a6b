"""A file of records in any format that we read, and the tally of those rejected."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Self, TypeVar

from evenmatch.formats.files import pgn
from evenmatch.formats.files.json_records import (
    OPENS_RECORDS,
    Fields,
    decoder_of,
    decoder_of_records,
    read_json,
)
from evenmatch.formats.files.lines import FileError, Line, Lines
from evenmatch.formats.files.spelling import DateOrder, DecimalMark, Spelling
from evenmatch.formats.files.tables import (
    Header,
    check_header,
    column_name,
    header_in,
    is_data,
    read_rows,
    unknown_header,
)
from evenmatch.formats.notices import warn
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import Record

T = TypeVar("T")
Numbered = tuple[int, Fields]

# How far down a header may stand.
MAX_TITLE_LINES = 50
# A table's spelling is learnt from this many rows, and from as many again while it is in doubt.
LOOK_AHEAD_ROWS = 5000
# The most of a table that is held in memory.
MAX_ROWS = 5_000_000

# Each is a known column's name, and the header that stands for it, or "" if none is to.
Roles = Sequence[tuple[str, str]]


class RecordFile:
    """Iterates as (line number, fields). Unreadable lines are rejected here and not yielded.

    CSV is read only if `columns` are given, and its header must name two of them. Then `header`
    lists the file's columns, as `column_name` spells them, and the fields are the cells that are
    not empty, as text for `spelling` to read. For JSON, `header` is None. PGN is a table too.
    `chosen` holds those of the `roles` whose header the file has. `also_known` are further columns
    that the user has named.
    """

    # What is read ahead is held in memory, and the rest streams.
    most_chars_ahead: float = 4_000_000

    def __init__(
        self,
        path: str,
        limits: Limits | None = None,
        *,
        columns: Container[str] = (),
        date_order: DateOrder | None = None,
        decimal: DecimalMark | None = None,
        encoding: str | None = None,
        roles: Roles = (),
        also_known: Sequence[str] = (),
    ) -> None:
        self._lines = Lines(str(path), (limits or Limits()).record_bytes, encoding)
        self.name = self._lines.name
        self.size = self._lines.size
        self.spelling = Spelling(date_order, decimal)
        self.rejected = 0
        self.chosen: set[str] = set()
        self.is_pgn = False
        # A pipe of JSON from `tail` may well have nothing to pass on.
        self._expects_records = self.size is not None or bool(columns)
        try:
            self._header = self._find_header(columns, roles, also_known)
        except BaseException:
            self._lines.close()
            raise
        self.header = [name for name in self._header.names if name] if self._header else None
        self.quoted_header = self._header.quoted if self._header else ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.close()

    def __iter__(self) -> Iterator[Numbered]:
        return self.typed(Fields)

    def typed(self, kind: type[T]) -> Iterator[tuple[int, T | Fields]]:
        """A line of JSON that is a faultless `kind` is decoded straight into one, which is quicker.

        Every other record comes as its fields, for `parse_record` to mend or to name the fault.
        """
        return self._read(decoder_of(kind))

    def records(self, usual: type[Record]) -> Iterator[tuple[int, Record | Fields]]:
        """As `typed`, for a file of several kinds. A record with no `type` is the usual one."""
        return self._read(decoder_of_records(usual))

    def _read(self, decode: Callable[[str], T]) -> Iterator[tuple[int, T | Fields]]:
        records: Iterator[tuple[int, T | Fields]]
        if not self._header:
            records = read_json(self._lines, self.reject, decode)
        elif self.is_pgn:
            names = {tag: name for tag, name in zip(self._header.spelt, self._header.names) if name}
            records = pgn.read_games(self._lines, self.reject, names)
        else:
            records = self._rows(self._header)
        if first := next(records, None):
            yield first
            yield from records
        elif self._expects_records and not (self.rejected or self._lines.broke_off):
            warn(f"{self.name} has {'a header, but no rows' if self._header else 'no records'}")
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
            raise SystemExit(1)

    def _find_header(
        self, columns: Container[str], roles: Roles, also_known: Sequence[str]
    ) -> Header | None:
        head: list[Line] = []
        asked = {column_name(header) for _, header in roles if header}.union(also_known)
        for number, text in islice(self._lines, MAX_TITLE_LINES):
            head.append((number, text))
            if OPENS_RECORDS.match(text):
                break
            if pgn.OPENS_TAG.match(text):
                if "white" not in columns:
                    raise FileError(f"{self.name} is PGN, which only `evenmatch rate` reads")
                self.is_pgn = True
                self._lines.put_back(head)
                # Games differ in their tags, so any that is asked for counts as a column.
                tags = [*pgn.COLUMNS, *sorted(asked.difference(pgn.COLUMNS))]
                return self._with_roles(Header(",", tags, tags), roles)
            header = header_in(text, columns, asked)
            if header and not is_data(header, [text for _, text in head[:-1]], columns, asked):
                self._lines.check_encoding(number, text)
                header = self._with_roles(header, roles)
                check_header(header, columns, f"{self.name}: line {number}")
                return header
        else:
            self._refuse_other_formats([line for line in head if line[1].strip()], columns)
        self._lines.put_back(head)
        return None

    def _with_roles(self, header: Header, roles: Roles) -> Header:
        """A column that has a role's name gives way to the one chosen for that role."""
        found = {column_name(name): role for role, name in roles if name}
        found = {name: role for name, role in found.items() if name in header.names}
        self.chosen = set(found.values())
        displaced = self.chosen | {role for role, name in roles if not name}
        return header.renamed(dict.fromkeys(displaced, "") | found)

    def _refuse_other_formats(self, lines: list[Line], columns: Container[str]) -> None:
        """One message serves better than the same one for every line."""
        head = [text for _, text in lines]
        if any("\0" in text for text in head):
            raise FileError(f"{self.name} is not a text file")
        if header := unknown_header(head):
            if not columns:
                raise FileError(f"{self.name} looks like CSV; this command reads JSON Lines")
            for line in lines:
                self._lines.check_encoding(*line)
            raise FileError(
                f"{self.name} has no known header in its first {MAX_TITLE_LINES} lines, only "
                f"{header.quoted}. {self.advice(columns)}"
            )

    def advice(self, columns: Container[str]) -> str:
        """What to tell someone whose table has the wrong columns."""
        listed = sorted(columns) if isinstance(columns, Iterable) else ()
        return f"Expected JSON Lines, or CSV with columns among: {', '.join(listed)}"

    def _rows(self, header: Header) -> Iterator[Numbered]:
        rows = read_rows(self._lines, header, self.reject)
        ahead: list[Numbered] = []
        chars = 0
        while True:
            cells, before = set[str](), len(ahead)
            for number, row in islice(rows, LOOK_AHEAD_ROWS):
                ahead.append((number, row))
                cells.update(row.values())
                chars += sum(map(len, row.values()))
                if chars > self.most_chars_ahead:
                    break
            for cell in cells:
                self.spelling.observe(cell)
            may_read_on = before < len(ahead) <= MAX_ROWS and chars <= self.most_chars_ahead
            if not (may_read_on and self.spelling.is_in_doubt):
                return chain(ahead, rows)
