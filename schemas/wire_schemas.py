"""Writer schemas: our own `.avsc` files, and those that other releases and producers publish."""

import json
import struct
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

from evenmatch.kernel import load
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.wire_compiler import (
    DATE_FIELDS,
    Reader,
    Writer,
    compile_reader,
    compile_writer,
)

MAX_SCHEMA_BYTES = 256 * 1024
MAX_SCHEMA_PARTS = 2000
MAX_SCHEMA_DEPTH = 32
# Nulls and empty records take no bytes, so a few bytes of them could stand for endless work.
MAX_PARTS_PER_BYTE = 8


class WriterSchema:
    """Reads records written under any schema, as far as ours of the same name has their fields."""

    def __init__(self, text: str | bytes) -> None:
        if len(text) > MAX_SCHEMA_BYTES:
            raise RecordError(f"the writer's schema is longer than {MAX_SCHEMA_BYTES} bytes")
        try:
            # The canonical form drops logical types, whose conversions are not ours to trust.
            canonical = to_parsing_canonical_form(json.loads(text))
            self.tree: dict[str, Any] = json.loads(canonical)
            self._parsed = fastavro.parse_schema(self.tree)
        except Exception as error:  # fastavro raises whatever a malformed schema trips over
            raise RecordError(f"the writer's schema is not Avro: {error!s:.200}") from None
        if not isinstance(self.tree, dict) or self.tree["type"] != "record":
            raise RecordError("the writer's schema is not that of a record")
        _measure(self.tree, {}, 0)
        self.fingerprint = bytes.fromhex(fingerprint(canonical, "CRC-64-AVRO"))
        self.name: str = self.tree["name"]
        self.type = self.name.rpartition(".")[2].lower()

    def read(self, data: bytes, start: int) -> dict[str, Any]:
        ours = own_schemas().get(self.type)
        if ours is None:
            raise RecordError(f"a record named {self.name!r:.80} is none of evenmatch's")
        stream = BytesIO(data)
        stream.seek(start)
        try:
            fields = fastavro.schemaless_reader(stream, self._parsed, None)
        except Exception as error:  # as above, for malformed data
            raise self._unreadable(error) from None
        if stream.tell() != len(data):
            raise self._unreadable("bytes are left over")
        return {"type": self.type, **_known(fields, ours.tree)}

    def _unreadable(self, cause: object) -> RecordError:
        if isinstance(cause, IndexError | EOFError | struct.error):
            cause = "it is cut short or damaged"
        return RecordError(f"unreadable Avro {self.type}: {cause!s:.200}")


class OwnSchema(WriterSchema):
    """One of the `.avsc` files here, with compiled code to read and write it."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text

    @cached_property
    def write(self) -> Writer:
        write = compile_writer(self.tree)
        return (
            twins.Writer(self.tree, DATE_FIELDS, write).write if (twins := load("avro")) else write
        )

    @cached_property
    def _read(self) -> Reader:
        read = compile_reader(self.tree)
        return twins.Reader(self.tree, read).read if (twins := load("avro")) else read

    def read(self, data: bytes, start: int) -> dict[str, Any]:
        try:
            fields, end = self._read(data, start)
        except (IndexError, ValueError, OverflowError, struct.error) as error:
            raise self._unreadable(error) from None
        if end != len(data):
            raise self._unreadable("bytes are left over" if end < len(data) else EOFError())
        fields["type"] = self.type
        return fields


@cache
def own_schemas() -> dict[str, OwnSchema]:
    """By record type."""
    files = sorted(Path(__file__).parent.glob("*.avsc"))
    return {file.stem: OwnSchema(file.read_text(encoding="utf-8")) for file in files}


def _measure(schema: Any, named: dict[str, tuple[int, int]], depth: int) -> tuple[int, int]:
    """A value's parts and fewest bytes. Refuses a schema under which reading could run away."""
    if depth > MAX_SCHEMA_DEPTH:
        raise RecordError(f"the writer's schema is more than {MAX_SCHEMA_DEPTH} levels deep")
    match schema:
        case "null":
            parts, size = 1, 0
        case "boolean" | "int" | "long" | "float" | "double" | "string" | "bytes":
            parts, size = 1, 1
        case str(name) if name in named:
            parts, size = named[name]
        case list(branches):
            parts, size = max((_measure(b, named, depth + 1)[0] for b in branches), default=1), 1
        case {"type": "array", "items": item} | {"type": "map", "values": item}:
            item_parts, item_size = _measure(item, named, depth + 1)
            if item_parts > MAX_PARTS_PER_BYTE * (item_size + (schema["type"] == "map")):
                raise RecordError("the writer's schema repeats items that take almost no bytes")
            parts, size = 1, 1
        case {"type": "record", "name": name, "fields": fields}:
            each = [_measure(field["type"], named, depth + 1) for field in fields]
            parts, size = named[name] = 1 + sum(p for p, _ in each), sum(s for _, s in each)
        case {"type": "enum", "name": name}:
            parts, size = named[name] = 1, 1
        case {"type": "fixed", "name": name, "size": int(length)}:
            parts, size = named[name] = 1, int(length > 0)
        case _:
            raise RecordError("the writer's schema is recursive or malformed")
    if parts > MAX_SCHEMA_PARTS:
        raise RecordError(f"the writer's schema has more than {MAX_SCHEMA_PARTS} parts")
    return parts, size


def _known(value: Any, ours: Any) -> Any:
    """As Avro's schema resolution does, drop the fields that this release has never heard of."""
    match ours, value:
        case ["null", branch], _:
            return _known(value, branch)
        case {"type": "array", "items": items}, list():
            return [_known(item, items) for item in value]
        case {"type": "record", "fields": fields}, dict():
            kept = {}
            for field in fields:
                found = value.get(field["name"])
                if found is not None or isinstance(field["type"], list):
                    kept[field["name"]] = _known(found, field["type"])
            return kept
    return value
