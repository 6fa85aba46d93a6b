"""Writer schemas: our own `.avsc` files, and those that other releases and producers publish."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from functools import cache, cached_property
from io import BytesIO
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import fastavro
import msgspec
from fastavro.schema import fingerprint, to_parsing_canonical_form

from evenmatch.kernel import load
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.wire_checks import WIRE_TYPES, checks_for

# From data and where to start in it, the fields and where they end.
Reader = Callable[[bytes, int], tuple[dict[str, Any], int]]
# From the same, the record in its type and checked, or None.
CheckedReader = Callable[[bytes, int], Any]
# From a record and a header, the header and then the record.
Writer = Callable[[Any, bytes], bytes]

# Dates in records, ISO 8601 text on the wire.
DATE_FIELDS = frozenset({"ended_at", "birth_date"})
_KEPT_TYPES = (bytes, date, datetime)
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
            canonical = to_parsing_canonical_form(json.loads(text, object_hook=_no_logical_type))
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
        self.checked_reader = cache(self._checked_reader)

    def read(self, data: bytes, start: int) -> dict[str, Any]:
        reader = self._reader
        try:
            fields, end = reader(data, start)
        except (IndexError, EOFError):
            raise self._unreadable("it is cut short or damaged") from None
        except Exception as error:  # as above, for malformed data
            raise self._unreadable(error) from None
        if end != len(data):
            raise self._unreadable("bytes are left over")
        fields["type"] = self.type
        return fields

    def _checked_reader(self, kind: type) -> CheckedReader:
        """What it gives is what msgspec would make of `read`'s fields, only sooner.

        It gives None for a record with any fault, and for every record if they are not of that
        kind, the schema is a foreign one, or there is no kernel.
        """
        compiled, own_kind = load("avro"), WIRE_TYPES.get(self.type, object)
        is_wanted = issubclass(own_kind, kind)
        if not (compiled and is_wanted and _is_start_of(self.tree, self.ours.tree)):
            return lambda data, start: None
        checks = checks_for(self.tree, own_kind)
        reader: CheckedReader = compiled.CheckedReader(self.tree, checks).read
        return reader

    def read_by_library(self, data: bytes, start: int) -> tuple[Any, int]:
        stream = BytesIO(data)
        stream.seek(start)
        return fastavro.schemaless_reader(stream, self._parsed, None), stream.tell()

    @property
    def ours(self) -> "OwnSchema":
        if self.type not in own_schemas():
            raise RecordError(f"a record named {self.name!r:.80} is none of evenmatch's")
        return own_schemas()[self.type]

    @cached_property
    def _reader(self) -> Reader:
        ours = self.ours.tree
        if _is_start_of(self.tree, ours):
            compiled = load("avro")
            plain: Reader = self.read_by_library
            return compiled.Reader(self.tree, plain).read if compiled else plain

        def read_what_we_know(data: bytes, start: int) -> tuple[Any, int]:
            fields, end = self.read_by_library(data, start)
            return _known(fields, ours), end

        return read_what_we_know

    def _unreadable(self, cause: object) -> RecordError:
        return RecordError(f"unreadable Avro {self.type}: {cause!s:.200}")


class OwnSchema(WriterSchema):
    """One of the `.avsc` files here, which can also write."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text
        self._parsed = fastavro.parse_schema(json.loads(text))  # With the fields' defaults.

    @cached_property
    def write(self) -> Writer:
        compiled = load("avro")
        plain: Writer = self.write_by_library
        return compiled.Writer(self.tree, DATE_FIELDS, plain).write if compiled else plain

    def write_by_library(self, record: Any, header: bytes) -> bytes:
        fields = msgspec.to_builtins(record, builtin_types=_KEPT_TYPES, enc_hook=_as_builtin)
        _refuse_huge_integers(fields.values())
        for name in DATE_FIELDS.intersection(fields):
            fields[name] = fields[name] and fields[name].isoformat()
        out = BytesIO()
        out.write(header)
        fastavro.schemaless_writer(out, self._parsed, fields, disable_tuple_notation=True)
        return out.getvalue()


@cache
def own_schemas() -> dict[str, OwnSchema]:
    """By record type."""
    files = sorted(Path(__file__).parent.glob("*.avsc"))
    return {file.stem: OwnSchema(file.read_text(encoding="utf-8")) for file in files}


def _as_builtin(value: object) -> object:
    """For NumPy's numbers and the like."""
    match value:
        case str():
            return str.__str__(value)
        case Integral():
            return int(value)
        case Real():
            return float(value)
        case Mapping():
            return dict(value)
        case Iterable():
            return list(value)
    raise TypeError(f"cannot hold a {type(value).__name__}")


def _refuse_huge_integers(values: Iterable[Any]) -> None:
    """In a union, fastavro would round one to a double."""
    for value in values:
        kind = type(value)
        if kind is dict or kind is list or kind is tuple:
            _refuse_huge_integers(value.values() if kind is dict else value)
        elif kind is int and not -(2**63) <= value < 2**63:
            raise ValueError("an integer does not fit in 64 bits")


def _no_logical_type(part: dict[str, Any]) -> dict[str, Any]:
    """Their conversions are not ours to trust, and Avro's specification says to pass bad ones."""
    part.pop("logicalType", None)
    return part


def _is_start_of(theirs: Any, ours: Any) -> bool:
    """Whether ours only adds to the ends of records and unions, as each release does."""
    match theirs, ours:
        case {"fields": parts}, {"fields": our_parts}:
            return _is_start_of(parts, our_parts)
        case list(), list():
            return 0 < len(theirs) <= len(ours) and all(map(_is_start_of, theirs, ours))
        case dict(), dict():
            return theirs.keys() == ours.keys() and all(
                _is_start_of(theirs[key], ours[key]) for key in ours
            )
    return bool(theirs == ours)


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
    """As Avro's schema resolution does, drop unknown fields, and take bytes for a string."""
    match ours, value:
        case _, bytes():
            return value.decode()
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
        case _, list():
            return [_known(item, None) for item in value]
        case _, dict():
            return {key: _known(item, None) for key, item in value.items()}
    return value
