"""Records in JSON that people and data frames wrote, whose dates and ranks are spelt any way."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from evenmatch.formats.files.record_file import RecordFile
from evenmatch.formats.files.spelling import Spelling
from evenmatch.formats.result_tables.cells import UNCERTAINTY, VOLATILITY, birth_date, moment
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import RECORD_TYPES, parse_record
from evenmatch.schemas.records import DEFAULT, UNIX_TIME, Rating, Record, Refund, Result, Season


def read_as_spelt(
    file: RecordFile, default_type: str, left_out: list[str]
) -> Iterator[tuple[int, Record]]:
    """The records of a file of JSON, by line. `left_out` is filled anew for each."""
    for line, record in file.records(RECORD_TYPES[default_type]):
        left_out.clear()
        if isinstance(record, dict):
            try:
                yield line, parse_as_spelt(record, file.spelling, default_type, left_out)
            except RecordError as error:
                file.reject(line, error)
        else:
            yield line, record


def parse_as_spelt(
    fields: dict[str, Any], spelling: Spelling, default_type: str, left_out: list[str] | None = None
) -> Record:
    """As `parse_record`. A rating may have Glicko's names for its uncertainty and volatility."""
    if fields.get("type", default_type) == "rating":
        _rename_number(fields, UNCERTAINTY, "uncertainty")
        if "uncertainty" in fields and "mu" not in fields:
            _rename_number(fields, VOLATILITY, "sigma")
    try:
        return parse_record(fields, default_type, left_out)
    except RecordError:
        return parse_record(_respelt(fields, spelling), default_type, left_out)


def on_ladder(record: Record, ladder: str | None) -> Record:
    """The record with this ladder in place of the default one, if it is of a kind that has one."""
    if ladder and isinstance(record, Result | Rating | Season | Refund):
        return replace(record, ladder=ladder) if record.ladder == DEFAULT else record
    return record


def _rename_number(fields: dict[str, Any], names: tuple[str, ...], field: str) -> None:
    for name in names:
        if field not in fields and type(fields.get(name)) in (int, float):
            fields[field] = fields.pop(name)


def _respelt(fields: dict[str, Any], spelling: Spelling) -> dict[str, Any]:
    """With dates in any spelling, and ranks as data frames write them: 1.0 or "1"."""
    teams = fields.get("teams")
    for team in teams if isinstance(teams, list) else ():
        if isinstance(team, dict) and type(team.get("rank")) in (str, float):
            with suppress(RecordError):
                team["rank"] = spelling.integer(str(team["rank"]))
    for name, read in (("ended_at", moment), ("birth_date", birth_date)):
        if type(fields.get(name)) in (str, int, float):
            try:
                fields[name] = read(str(fields[name]), spelling)
            except RecordError as error:
                raise RecordError(f"`{name}`: {error}") from None
    return fields


def with_ended_at(record: Record) -> Record:
    """Kafka gives a record a new `at`, so a recorded result would count as played now."""
    if isinstance(record, Result) and record.ended_at is None and (record.at or 0) >= UNIX_TIME:
        return replace(record, ended_at=datetime.fromtimestamp(record.at or 0, UTC))
    return record
