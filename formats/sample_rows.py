"""Telemetry samples from a file: JSON, CSV with a column for each signal, or a row for each."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from evenmatch.formats.files.lines import FileError
from evenmatch.formats.files.record_file import RecordFile
from evenmatch.formats.files.tables import column_name
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import MAX_SECONDS, Sample

_PLAYER = ("player", "player_id")
_AT = ("at", "timestamp", "time")
_SPREADSHEET_DAYS = range(36_526, 73_051)  # The years 2000 to 2099.
_TOO_CLOSE_SEC = 0.0009
_YES_OR_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_signal_column = lru_cache(256)(column_name)


def sample_columns(signals: Collection[str]) -> set[str]:
    return {*_PLAYER, *_AT, "signal", "value", *map(column_name, signals)}


def read_samples(file: RecordFile, signals: Collection[str]) -> Iterator[Sample]:
    if not file.header:
        return _json_samples(file)
    table = _Table(file, file.header, signals)
    return _joined(table.samples()) if table.row_per_signal else table.samples()


def _json_samples(file: RecordFile) -> Iterator[Sample]:
    for line, found in file.typed(Sample):
        try:
            yield found if isinstance(found, Sample) else _parse_sample(found)
        except RecordError as error:
            file.reject(line, error)


def _parse_sample(fields: dict[str, Any]) -> Sample:
    if isinstance(at := fields.get("at"), int | float) and MAX_SECONDS < at < 1000 * MAX_SECONDS:
        raise RecordError(f"`at` is {at:.0f}, which looks like milliseconds; give seconds")
    sample = parse_record(fields, "sample")
    if not isinstance(sample, Sample):
        raise RecordError(f"expected a sample, not a {fields['type']}")
    return sample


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
        self._file, self._spelling = file, file.spelling
        self._first: Sample | None = None
        self._may_count_days = True
        self.row_per_signal = {"signal", "value"} <= set(header)
        self._signals = {
            prefix + column_name(name): name for name in signals for prefix in ("", "signals.")
        }
        self._player = next((name for name in _PLAYER if name in header), "")
        self._at = next((name for name in _AT if name in header), "")
        if not (self._player and self._at):
            raise FileError(f"{file.name} needs the columns `player` and `at`")
        if not (self.row_per_signal or self._signals.keys() & header):
            raise FileError(
                f"{file.name} has no column for any signal in form.signals ({', '.join(signals)}), "
                "nor the columns `signal` and `value`"
            )

    def samples(self) -> Iterator[Sample]:
        for line, row in self._file:
            try:
                sample = self._sample(row)
            except RecordError as error:
                self._file.reject(line, error)
                continue
            if self._may_count_days:
                self._refuse_day_numbers(line, sample)
            yield sample

    def _sample(self, row: dict[str, str]) -> Sample:
        cells: dict[str, Any] = {}
        fields: dict[str, Any] = {"signals": cells}
        if self._player in row:
            fields["player"] = row.pop(self._player)
        if self._at in row:
            fields["at"] = self._spelling.seconds(row.pop(self._at))
        if self.row_per_signal:
            row = {_signal_column(row.get("signal", "")): row.get("value", "")}
        for column, cell in row.items():
            if signal := self._signals.get(column):
                cells[signal] = cell
            elif column != "type":
                cells[column] = None  # It goes on without a value, so that it can be named.
        if self._spelling.mark == "point":
            # msgspec reads numbers that are spelt as in JSON while it checks the record.
            try:
                return msgspec.convert(fields, Sample, strict=False)
            except msgspec.ValidationError:
                pass
        fields["signals"] = {name: self._value(name, cell) for name, cell in cells.items()}
        return _parse_sample(fields)

    def _refuse_day_numbers(self, line: int, sample: Sample) -> None:
        """A spreadsheet's dates, saved unformatted, count days; they would pass for seconds."""
        first = self._first = self._first or sample
        self._may_count_days = int(first.at) in _SPREADSHEET_DAYS
        is_suspect = self._may_count_days and sample.player == first.player
        if is_suspect and 0 < abs(sample.at - first.at) < _TOO_CLOSE_SEC:
            raise FileError(
                f"{self._file.name}: line {line}: `at` is {sample.at}, which looks like a "
                "spreadsheet's day number; format the column as a date and time, or give seconds"
            )

    def _value(self, name: str, cell: str | None) -> float | None:
        if cell is None:
            return None
        if not cell[-1:].isdigit():
            if self._spelling.is_missing(cell):
                return None
            if cell.lower() in _YES_OR_NO:
                return _YES_OR_NO[cell.lower()]
        try:
            return self._spelling.number(cell)
        except RecordError as error:
            raise RecordError(f"{name}: {error}") from None
