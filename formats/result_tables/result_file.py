"""A file of results or ratings, with what its layouts need to remember about it."""

from collections import Counter
from collections.abc import Container, Iterator
from functools import cached_property

from evenmatch.formats.files.lines import FileError
from evenmatch.formats.files.record_file import RecordFile
from evenmatch.formats.notices import warn

Row = dict[str, str]

# A table is held in memory, to be grouped and put in date order. JSON Lines has no such limit.
MAX_ROWS = 5_000_000
MAX_NOTICES_OF_A_KIND = 5


class ResultFile(RecordFile):
    @cached_property
    def rejected_lines(self) -> list[int]:
        """A match may be incomplete without these rows."""
        return []

    @cached_property
    def first_row(self) -> Row:
        """Filled in by `rows`."""
        return {}

    @cached_property
    def _notices(self) -> Counter[str]:
        return Counter()

    def rows(self) -> Iterator[tuple[int, Row]]:
        for count, numbered in enumerate(self):
            if count == MAX_ROWS:
                raise FileError(f"{self.name} has over {MAX_ROWS:,} rows; convert it to JSON Lines")
            if not count:
                self.first_row.update(numbered[1])
            yield numbered

    def column(self, names: tuple[str, ...]) -> str:
        """The first of these names that `--column` gave, or else that the table uses, or ""."""
        used = [name for name in names if name in (self.header or ())]
        return max(used, key=self.chosen.__contains__, default="")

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

    def advice(self, columns: Container[str] = ()) -> str:
        return (
            "Expected the likes of `winner,loser`, `white,black,result`, "
            "`team1,team2,score1,score2`, `match_id,player,team,rank` or `player,rating`. "
            "Say which column is which with --column ROLE=HEADER, such as --column winner=Victor"
        )
