"""Several files of recorded topics, read as one."""

from collections.abc import Iterator, Sequence

from evenmatch.formats.files.record_file import RecordFile
from evenmatch.formats.notices import warn
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.parsing import RECORD_TYPES, parse_record
from evenmatch.schemas.records import Record


class Recording:
    """Iterates as typed records. A line that is not one is rejected by its file and number."""

    def __init__(
        self, paths: Sequence[str], limits: Limits, default_type: str, encoding: str | None = None
    ) -> None:
        self._paths, self._limits, self._default_type = paths, limits, default_type
        self._encoding = encoding
        self._files: list[RecordFile] = []
        self._line = 0

    def __iter__(self) -> Iterator[Record]:
        kind = RECORD_TYPES[self._default_type]
        for path in self._paths:
            with RecordFile(path, self._limits, encoding=self._encoding) as file:
                self._files.append(file)
                for self._line, record in file.records(kind):
                    if not isinstance(record, dict):
                        yield record
                        continue
                    try:
                        yield parse_record(record, self._default_type)
                    except RecordError as error:
                        self.reject(error)

    def reject(self, cause: object) -> None:
        """Reject the record that was last yielded."""
        self._files[-1].reject(self._line, cause)

    def finish(self) -> None:
        """End the command with exit code 1 if any record was rejected."""
        if rejected := sum(file.rejected for file in self._files):
            warn(f"records rejected: {rejected:,}")
            raise SystemExit(1)
