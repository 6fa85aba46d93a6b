"""Records to Kafka's topic, key and value, and back."""

import logging
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import msgspec

from evenmatch.schemas import wire
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import Erase, Rating, Record, Sample, Value
from evenmatch.schemas.wire_checks import WIRE_TYPES, PackedSamples
from evenmatch.schemas.wire_schemas import Writer, WriterSchema, own_schemas
from evenmatch.streams.cluster.topics import SOURCES, SPECS
from evenmatch.streams.wire.schema_topic import SchemaTopic

if TYPE_CHECKING:
    from evenmatch.streams.wire.registry import Registry

log = logging.getLogger("evenmatch.codec")

Encoded = tuple[str, bytes, bytes]

_UNWRITABLE = (AttributeError, TypeError, ValueError, OverflowError)
_TAGS = {kind: tag for tag, kind in WIRE_TYPES.items()}
_encode_json = msgspec.json.Encoder().encode


class ErasedRating(NamedTuple):
    """A tombstone in `ratings`. It is encoded with an empty value, which the loop sends as none."""

    ladder: str
    player: str


def parse_rating_key(key: bytes | None) -> tuple[str, str]:
    """The ladder and the player in a key of the `ratings` topic."""
    try:
        return msgspec.json.decode(key or b"", type=tuple[str, str])
    except (msgspec.DecodeError, ValueError):
        raise RecordError('the key of a rating must be ["ladder","player"]') from None


KEYS: dict[str, Callable[[Any], Any]] = {
    "tickets": attrgetter("pool"),
    "results": attrgetter("ladder"),
    "telemetry": attrgetter("player"),
    "lobbies": attrgetter("lobby_id"),
    "backfills": attrgetter("lobby_id"),
    "statuses": attrgetter("ticket_id"),
    "outcomes": lambda outcome: outcome.lobby_id or outcome.id,
    "ratings": attrgetter("ladder", "player"),
    "form": attrgetter("player"),
    "erasures": attrgetter("player"),
}
# A rating is at home in `ratings`, and in `results` only as an import.
HOME_TOPICS = {kind: name for name, spec in SPECS.items() for kind in spec.holds} | {
    "rating": "ratings"
}


class _Route(NamedTuple):
    topic: str
    key: Callable[[Any], Any]
    write_key: Callable[[Any], bytes]
    write: Callable[[Any, bytes], bytes]
    header: bytes

    @classmethod
    def to(cls, prefix: str, name: str, write: Writer, header: bytes = b"") -> Self:
        # A rating's key is a JSON array, since no separator is safe from what a name may hold.
        write_key = _encode_json if name == "ratings" else str.encode
        return cls(prefix + name, KEYS[name], write_key, write, header)


class Codec:
    """Connects to nothing until it meets a foreign schema or needs an id from the registry.

    Every method raises RecordError for a fault in the record, and SchemaUnavailableError when the
    registry or the `schemas` topic cannot be asked.
    """

    def __init__(
        self, kafka: KafkaSettings, limits: Limits | None = None, *, looks_on: bool = False
    ) -> None:
        """One that only `looks_on` loses nothing by a record that it skips, so it never waits."""
        self._kafka = kafka
        self._max_bytes = (limits or Limits()).record_bytes
        self._holds = {kafka.prefix + name: spec.holds for name, spec in SPECS.items()}
        self._routes: dict[type, _Route] = {
            ErasedRating: _Route.to(kafka.prefix, "ratings", lambda *_: b"")
        }
        self._schema_topic = SchemaTopic(kafka)
        self._registry: Registry | None = None
        if kafka.registry:
            from evenmatch.streams.wire import registry

            self._registry = registry.Registry(kafka.registry, doubts=not looks_on)
        by_id = _explaining(self._registry.find) if self._registry else None
        self._decode_as = wire.Decoder(_explaining(self._schema_topic.find), by_id).decode_as

    def encode(self, record: Record | wire.Samples | ErasedRating) -> Encoded:
        """The record as it goes to its own topic."""
        return _encode(self._route_of(type(record)), record)

    def encode_all(self, records: Iterable[Record | ErasedRating]) -> list[Encoded]:
        """As `encode` for each, but faster."""
        encoded: list[Encoded] = []
        for kind, group in groupby(records, type):
            (topic, key, write_key, write, header), run = self._route_of(kind), list(group)
            try:
                keys, values = map(write_key, map(key, run)), map(write, run, repeat(header))
                encoded += zip(repeat(topic), keys, values)
            except _UNWRITABLE as error:
                raise _cannot_write(kind, error) from None
        return encoded

    def encode_input(self, record: Record) -> Encoded:
        """As `encode`, but a rating goes to `results`, as an import."""
        if isinstance(record, Erase):
            raise RecordError("an erasure must reach every partition: use `evenmatch erase`")
        if isinstance(record, Rating):
            return _encode(self._route("rating", "results"), record)
        return self.encode(record)

    def encode_samples(self, samples: Sequence[Sample]) -> Encoded:
        """One or more samples of one player, as one record."""
        players = {sample.player for sample in samples}
        if len(players) != 1:
            raise RecordError("the samples in one record must be of exactly one player")
        return self.encode(wire.Samples(players.pop(), samples) if len(samples) > 1 else samples[0])

    def decode(self, topic: str, value: bytes | None) -> dict[str, Any]:
        """The record's fields, not yet validated, with a `type` that belongs on the topic."""
        fields: dict[str, Any] = self.decode_as(None, topic, value)
        return fields

    def decode_as(
        self, kind: type[wire.Kind] | None, topic: str, value: bytes | None
    ) -> wire.Kind | dict[str, Any]:
        """As `decode`, but a flawless record of this kind may come in its type, validated.

        That costs less than its plain fields do.
        """
        if value is None:
            raise RecordError("the record has no value")
        if len(value) > self._max_bytes:
            raise RecordError(f"the record has {len(value)} bytes; the limit is {self._max_bytes}")
        holds = self._holds.get(topic)
        found: Any = self._decode_as(kind, value, holds[0] if holds else None)
        tag = _TAGS.get(type(found)) or found["type"]
        if holds and tag not in holds and not self._is_erasure(topic, tag):
            raise RecordError(f"`type` is {tag!r:.80}; {topic} holds {', '.join(holds)}")
        return found  # type: ignore[no-any-return]

    def read(self, topic: str, value: bytes | None) -> list[Record]:
        """The validated records in a value: one, but any number of samples."""
        found: Any = self.decode_as(Value, topic, value)
        if type(found) is dict:
            return wire.typed(found)
        return [*found.unpacked()] if type(found) is PackedSamples else [found]

    def prepare(self, *topics: str) -> None:
        """Get the registry's ids for writing to these topics now, so that a refusal shows early."""
        for topic in topics:
            for kind in self._holds[topic]:
                self._route(kind, topic.removeprefix(self._kafka.prefix))

    def close(self) -> None:
        self._schema_topic.close()

    def _is_erasure(self, topic: str, tag: object) -> bool:
        name = topic.removeprefix(self._kafka.prefix)
        return tag == "erase" and name in SOURCES.values()

    def _route_of(self, kind: Any) -> _Route:
        if (route := self._routes.get(kind)) is None:
            tag = str(kind.__struct_config__.tag)
            route = self._routes[kind] = self._route(tag, HOME_TOPICS[tag])
        return route

    def _route(self, kind: str, name: str) -> _Route:
        topic, schema = self._kafka.prefix + name, own_schemas()[kind]
        if self._kafka.format == "json":
            return _Route.to(self._kafka.prefix, name, lambda record, _: _encode_json(record))
        header = wire.SINGLE_OBJECT + schema.fingerprint
        if self._registry:
            # One subject cannot hold unrelated records, so a shared topic has one for each.
            subject = f"{topic}-{schema.name if len(SPECS[name].holds) > 1 else 'value'}"
            header = wire.REGISTRY + self._registry.id_of(subject, schema).to_bytes(4)
        return _Route.to(self._kafka.prefix, name, schema.write, header)


def _explaining(find: Callable[[Any], WriterSchema]) -> Callable[[Any], WriterSchema]:
    """Logs once why records under a schema may be refused, which each refusal only hints at."""
    seen = {schema.fingerprint for schema in own_schemas().values()}

    def find_and_explain(key: object) -> WriterSchema:
        schema = find(key)
        if schema.fingerprint not in seen:
            from evenmatch.schemas.compatibility import incompatibilities

            seen.add(schema.fingerprint)
            if faults := incompatibilities(schema):
                facts = {"schema": schema.name[:200], "faults": faults[:10]}
                log.warning("a writer's schema is not compatible with ours", extra=facts)
        return schema

    return find_and_explain


def _encode(route: _Route, record: Any) -> Encoded:
    topic, key, write_key, write, header = route
    try:
        return topic, write_key(key(record)), write(record, header)
    except _UNWRITABLE as error:
        raise _cannot_write(type(record), error) from None


def _cannot_write(kind: type, error: Exception) -> RecordError:
    return RecordError(f"cannot write this {kind.__name__}: {error!s:.200}")
