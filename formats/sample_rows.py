"""Telemetry samples from a file: JSON, CSV with a column for each signal, or a row for each."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from evenmatch.formats.files.lines import FileError
from evenmatch.formats.files.record_file import RecordFile
from evenmatch.formats.files.tables import column_name
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Sample

_PLAYER = ("player", "player_id")
_AT = ("at", "timestamp", "time")
_SPREADSHEET_DAYS = range(36_526, 73_051)  # The years 2000 to 2099.
_TOO_CLOSE_SEC = 0.0009
_YES_OR_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_signal_column = lru_cache(256)(column_name)


def sample_columns(signals: Collection[str]) -> set[str]:
    return {*_PLAYER, *_AT, "signal", "value", *map(column_name, signals)}


def read_samples(file: RecordFile, signals: Collection[str]) -> Iterator[Sample]:
    table = _Table(file, file.header, signals) if file.header else None
    samples = _checked_samples(file, table)
    return _joined(samples) if table and table.row_per_signal else samples


def _checked_samples(file: RecordFile, table: "_Table | None") -> Iterator[Sample]:
    for line, fields in file.typed(Sample):
        if isinstance(fields, Sample):
            yield fields
            continue
        try:
            sample = parse_record(table.fields(fields) if table else fields, "sample")
            if not isinstance(sample, Sample):
                raise RecordError(f"expected a sample, not a {fields['type']}")
        except RecordError as error:
            file.reject(line, error)
            continue
        if table and table.may_count_days:
            table.refuse_day_numbers(line, sample)
        yield sample


def _joined(samples: Iterator[Sample]) -> Iterator[Sample]:
    """Neighbours of one player and time become one sample. A signal's first row counts."""
    held = next(samples, None)
    if held is None:
        return
    for sample in samples:
        if sample.at == held.at and sample.player == held.player:
            held = Sample(held.player, held.at, sample.signals | held.signals)
        else:
            yield held
            held = sample
    yield held


class _Table:
    def __init__(self, file: RecordFile, header: list[str], signals: Collection[str]) -> None:
        self._spelling, self._name = file.spelling, file.name
        self._first: Sample | None = None
        self.may_count_days = True
        self.row_per_signal = {"signal", "value"} <= set(header)
        self._signals = {
            prefix + column_name(name): name for name in signals for prefix in ("", "signals.")
        }
        self._player = next((name for name in _PLAYER if name in header), "")
        self._at = next((name for name in _AT if name in header), "")
        self._not_signals = set() if self.row_per_signal else {self._player, self._at, "type"}
        if not (self._player and self._at):
            raise FileError(f"{file.name} needs the columns `player` and `at`")
        if not (self.row_per_signal or self._signals.keys() & header):
            raise FileError(
                f"{file.name} has no column for any signal in form.signals ({', '.join(signals)}), "
                "nor the columns `signal` and `value`"
            )

    def fields(self, row: dict[str, str]) -> dict[str, Any]:
        cells = row
        if self.row_per_signal:
            cells = {_signal_column(row.get("signal", "")): row.get("value", "")}
        signals: dict[str, float | None] = {}
        for column, cell in cells.items():
            if column in self._not_signals:
                continue
            if signal := self._signals.get(column):
                signals[signal] = self._value(column, cell)
            else:
                signals[column] = None  # It goes on without a value, so that it can be named.
        fields: dict[str, Any] = {"signals": signals}
        if self._player in row:
            fields["player"] = row[self._player]
        if self._at in row:
            fields["at"] = self._spelling.seconds(row[self._at])
        return fields

    def refuse_day_numbers(self, line: int, sample: Sample) -> None:
        """A spreadsheet's dates, saved unformatted, count days; they would pass for seconds."""
        first = self._first = self._first or sample
        self.may_count_days = int(first.at) in _SPREADSHEET_DAYS
        is_suspect = self.may_count_days and sample.player == first.player
        if is_suspect and 0 < abs(sample.at - first.at) < _TOO_CLOSE_SEC:
            raise FileError(
                f"{self._name}: line {line}: `at` is {sample.at}, which looks like a spreadsheet's "
                "day number; format the column as a date and time, or give seconds"
            )

    def _value(self, name: str, cell: str) -> float | None:
        if not cell[-1:].isdigit():
            if self._spelling.is_missing(cell):
                return None
            if cell.lower() in _YES_OR_NO:
                return _YES_OR_NO[cell.lower()]
        try:
            return self._spelling.number(cell)
        except RecordError as error:
            raise RecordError(f"{name}: {error}") from None
