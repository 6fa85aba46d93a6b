"""Records as bytes. The three formats are told apart by how they start:

C3 01, an 8-byte fingerprint, Avro    Avro's single-object encoding
00, a 4-byte schema id, Avro          Schema Registry's framing
{ or [                                JSON
"""

import codecs
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import RECORD_TYPES, parse_record
from evenmatch.schemas.records import Record, Sample, Value
from evenmatch.schemas.wire_schemas import WriterSchema, own_schemas

SINGLE_OBJECT = b"\xc3\x01"
SINGLE_OBJECT_BYTES = 10
REGISTRY = b"\x00"
REGISTRY_BYTES = 5

_decode_json = msgspec.json.Decoder().decode

Kind = TypeVar("Kind", bound=msgspec.Struct)


class Samples(Value, frozen=True, tag="samples"):
    """Several samples of one player in one record."""

    player: str
    samples: Sequence[Sample]


def _unknown_fingerprint(fingerprint: bytes) -> WriterSchema:
    raise RecordError(f"no schema has the fingerprint {fingerprint.hex()}")


def _no_registry(schema_id: int) -> WriterSchema:
    raise RecordError(f"it is framed for a Schema Registry (id {schema_id}), and none is set")


class Decoder:
    """Reads all three formats. The lookups are asked for schemas that are not this release's."""

    def __init__(
        self,
        by_fingerprint: Callable[[bytes], WriterSchema] = _unknown_fingerprint,
        by_id: Callable[[int], WriterSchema] | None = None,
    ) -> None:
        self._by_fingerprint = by_fingerprint
        self._by_id = by_id or _no_registry
        self._own = {SINGLE_OBJECT + s.fingerprint: s for s in own_schemas().values()}

    def decode(self, value: bytes, default_type: str | None = None) -> dict[str, Any]:
        """The record's fields and its `type`, not yet validated. Raises RecordError."""
        fields: dict[str, Any] = self.decode_as(None, value, default_type)
        return fields

    def decode_as(
        self, kind: type[Kind] | None, value: bytes, default_type: str | None = None
    ) -> Kind | dict[str, Any]:
        """As `decode`, but a flawless record of this kind may come in its type, validated.

        With `Value` for the kind, any record may.
        """
        schema: WriterSchema | None = self._own.get(value[:SINGLE_OBJECT_BYTES])
        start = SINGLE_OBJECT_BYTES
        if schema is None:
            if value.startswith(SINGLE_OBJECT) and len(value) > SINGLE_OBJECT_BYTES:
                schema = self._by_fingerprint(value[len(SINGLE_OBJECT) : SINGLE_OBJECT_BYTES])
            elif value.startswith(REGISTRY) and len(value) > REGISTRY_BYTES:
                start = REGISTRY_BYTES
                schema = self._by_id(int.from_bytes(value[len(REGISTRY) : start]))
            else:
                return _checked_json(kind, value, default_type) or _from_json(value, default_type)
        record: Kind | None = None if kind is None else schema.checked_reader(kind)(value, start)
        return schema.read(value, start) if record is None else record


def _checked_json(kind: type[Kind] | None, value: bytes, default_type: str | None) -> Kind | None:
    decode = _json_decoder(kind, default_type)
    try:
        record: Kind | None = decode and decode(value)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    return record


@cache
def _json_decoder(kind: Any, default_type: str | None) -> Any:
    """For the type that JSON has by default, unless msgspec would let a misspelt field pass."""
    usual = RECORD_TYPES.get(default_type or "")
    if kind and usual and issubclass(usual, kind) and usual.__struct_config__.forbid_unknown_fields:
        return msgspec.json.Decoder(usual).decode
    return None


def _from_json(value: bytes, default_type: str | None) -> dict[str, Any]:
    value = value.removeprefix(codecs.BOM_UTF8).lstrip()
    if not value.startswith((b"{", b"[")):
        start = f"starts with {value[:4].hex(' ')}" if value else "is empty"
        raise RecordError(f"neither Avro nor a JSON object: it {start}")
    try:
        fields = _decode_json(value)
    except RecursionError:
        raise RecordError("unreadable JSON: it is nested too deeply") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise RecordError(f"unreadable JSON: {error!s:.200}") from None
    if default_type == "sample" and isinstance(fields, list):
        return {"type": "samples", "samples": fields}
    if not isinstance(fields, dict):
        raise RecordError("a JSON record must be an object, not an array")
    if "type" not in fields:
        several = default_type == "sample" and "samples" in fields
        fields["type"] = "samples" if several else default_type
    return fields


def unpack(fields: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Each sample of a `samples` record as a record of its own; any other record as it is."""
    if fields["type"] != "samples":
        return [fields]
    samples = fields.get("samples")
    if not isinstance(samples, list) or not all(isinstance(each, dict) for each in samples):
        raise RecordError("invalid samples: `samples` must be an array of objects")
    return [{"player": fields.get("player"), **each, "type": "sample"} for each in samples]


def typed(fields: Mapping[str, Any]) -> list[Record]:
    """What `Decoder.decode` gave, validated. Raises RecordError."""
    return [parse_record(each) for each in unpack(fields)]
