"""What `evenmatch tail` prints for a message of each topic."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from confluent_kafka import Message
from msgspec.structs import replace

from evenmatch.schemas import wire
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.wire_schemas import WriterSchema
from evenmatch.streams.cluster.topics import SPECS
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.dead_letters import error_facts, headers_of
from evenmatch.streams.wire.stamps import made_at_ms


def shown(codec: Codec, name: str, message: Message) -> Sequence[object]:
    """`name` is the topic's, without the prefix. Raises RecordError."""
    value = message.value()
    if name == "dead-letters":
        return [_dead_letter(message)]
    if value is None and SPECS[name].compacted:
        return [{"type": "tombstone", **_as_text("key", message.key())}]
    if name == "schemas":
        fingerprint = WriterSchema(value or b"").fingerprint.hex()
        with suppress(msgspec.DecodeError):
            schema = msgspec.json.decode(value or b"")
            return [{"type": "schema", "fingerprint": fingerprint, "schema": schema}]
    if not SPECS[name].holds:
        return [{"type": name, **_as_text("key", message.key()), **_as_text("value", value)}]
    topic = message.topic() or ""
    # The time that the services go by, which `simulate --replay` and `calibrate` need.
    stamp = {"at": max(made_at_ms(message), 0) / 1000} if name in ("tickets", "results") else {}
    try:
        records = codec.read(topic, value)
    except RecordError:
        return _at_fault(codec.decode(topic, value), stamp)
    return [replace(record, **stamp) for record in records] if stamp else records


def _at_fault(fields: dict[str, Any], stamp: dict[str, float]) -> Sequence[object]:
    try:
        return wire.typed(fields | stamp)  # Its only fault may be an `at` that no service reads.
    except RecordError:
        # An invalid input is what someone looking for a fault most wants to see.
        return [fields]


def _dead_letter(message: Message) -> dict[str, object]:
    facts = error_facts(headers_of(message))
    return {
        "type": "dead_letter",
        "cause": facts.pop("message", None),
        **{
            k: int(v) if v.isascii() and v.isdigit() and len(v) < 20 else v
            for k, v in facts.items()
        },
        **_as_text("key", message.key()),
        **_as_text("value", message.value()),
    }


def _as_text(name: str, content: bytes | None) -> dict[str, str | None]:
    if content is None:
        return {name: None}
    try:
        return {name: content.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": base64.b64encode(content).decode()}
