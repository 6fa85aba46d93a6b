"""A file of results or ratings, with what its layouts need to remember about it."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from math import inf
from typing import Any

from evenmatch.formats.files.lines import FileError
from evenmatch.formats.files.record_file import LOOK_AHEAD_ROWS, MAX_ROWS, RecordFile, Roles
from evenmatch.formats.files.tables import column_name
from evenmatch.formats.notices import warn
from evenmatch.formats.result_tables.names import as_it_looks, looks_as_it_is
from evenmatch.schemas.limits import Limits

Row = dict[str, str]

MAX_NOTICES_OF_A_KIND = 5
_ROWS_CHECKED_AT_ONCE = 100


class ResultFile(RecordFile):
    """`mirrored` says whether each match is listed from both sides; None leaves it to the rows."""

    # The whole table is held in memory anyway, to be grouped and put in date order.
    most_chars_ahead = inf

    def __init__(
        self,
        path: str,
        limits: Limits | None = None,
        *,
        roles: Roles = (),
        negative_scores: bool = False,
        mirrored: bool | None = None,
        **options: Any,
    ) -> None:
        self.negative_scores, self.mirrored = negative_scores, mirrored
        self.rejected_lines: list[int] = []  # a match may be incomplete without these rows
        self._notices = Counter[str]()
        # A column that is part of the match's id keeps its own meaning too, as `date` must.
        in_id = [column_name(header) for role, header in roles if role == "match_id" and header]
        others = [(role, header) for role, header in roles if role != "match_id" or not header]
        super().__init__(path, limits, roles=others, also_known=in_id, **options)
        role_of = {column_name(header): role for role, header in others}
        self.id_columns = [role_of.get(name, name) for name in in_id]
        if in_id and self.header:
            for name in self.id_columns:
                if name not in self.header:
                    raise self.no_such_column(name)
            self.chosen.add("match_id")

    @cached_property
    def first_rows(self) -> list[Row]:
        """Enough rows to learn what a column holds."""
        return [row for _, row in self._ahead]

    def rows(self) -> Iterator[tuple[int, Row]]:
        return chain(self._ahead, self._unread)

    @cached_property
    def _ahead(self) -> list[tuple[int, Row]]:
        return list(islice(self._unread, LOOK_AHEAD_ROWS))

    @cached_property
    def _unread(self) -> Iterator[tuple[int, Row]]:
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[list[tuple[int, Row]]]:
        """Of rows whose cells are as they look."""
        rows = iter(self)
        allowed = islice(rows, MAX_ROWS)
        while batch := list(islice(allowed, _ROWS_CHECKED_AT_ONCE)):
            if not looks_as_it_is("".join(["".join(row.values()) for _, row in batch])):
                for _, row in batch:
                    if not looks_as_it_is("".join(row.values())):
                        row.update(zip(row, map(as_it_looks, row.values())))
            yield batch
        if next(rows, None):
            raise FileError(f"{self.name} has over {MAX_ROWS:,} rows; convert it to JSON Lines")

    def column(self, names: tuple[str, ...]) -> str:
        """The first of these names that `--column` gave, or else that the table uses, or ""."""
        return max(self.among(names), key=self.chosen.__contains__, default="")

    def among(self, names: Iterable[str]) -> list[str]:
        """Those of these columns that the table has."""
        return [name for name in names if name in (self.header or ())]

    def reject(self, line: int, cause: object) -> None:
        if self.header and len(self.rejected_lines) < MAX_ROWS:
            self.rejected_lines.append(line)
        super().reject(line, cause)

    def notice(self, kind: str, line: int, text: str) -> None:
        """Point out a row that is read, but perhaps not as its author meant."""
        self._notices[kind] += 1
        if self._notices[kind] <= MAX_NOTICES_OF_A_KIND:
            warn(f"{self.name}: line {line}: {text}")

    def sum_up_notices(self) -> None:
        for kind, count in self._notices.items():
            if count > MAX_NOTICES_OF_A_KIND:
                warn(f"{self.name}: {count:,} {kind} in all")

    def no_such_column(self, header: str) -> FileError:
        has = f"its header is {self.quoted_header}" if self.quoted_header else "it is not CSV"
        return FileError(f"{self.name} has no column {header!r:.80} for --column; {has}")

    def advice(self, columns: Container[str] = ()) -> str:
        return (
            "Expected the likes of `winner,loser`, `white,black,result`, "
            "`player,opponent,result`, `team1,team2,score1,score2`, `match_id,player,team,rank` "
            "or `player,rating`. "
            "Say which column is which with --column ROLE=HEADER for each, where ROLE is one of "
            "those names"
        )
