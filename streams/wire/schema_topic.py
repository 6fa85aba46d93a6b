"""The `schemas` topic: every writer schema by fingerprint, for readers with no registry."""

import time
from contextlib import suppress
from threading import Lock

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    KafkaError,
    KafkaException,
    Message,
    Producer,
)

from evenmatch.schemas.errors import EvenmatchError, RecordError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.wire_schemas import WriterSchema, own_schemas
from evenmatch.streams.cluster.connection import (
    ClusterError,
    cluster_error,
    new_client,
    producer_config,
)
from evenmatch.streams.cluster.deadlines import GivenUpError, with_deadlines
from evenmatch.streams.cluster.groupless import GrouplessConsumer, Place
from evenmatch.streams.cluster.topics import Topics

TIMEOUT_SEC = 10.0
PUBLISH_SEC = 30
MAX_SCHEMAS = 10_000
# Rereading the topic may take this share of the time, after a first second of it.
LOOKUP_SHARE = 0.05
LOOKUP_BURST_SEC = 1.0


class SchemaUnavailableError(EvenmatchError):
    """A schema's source is down or refuses us. The record may be fine: retry, or stop."""


def publish_schemas(kafka: KafkaSettings) -> None:
    """Write this release's schemas to the topic, which must exist. Compaction drops repeats."""
    topic = Topics(kafka).schemas
    outcomes: list[KafkaError | None] = []
    # Repeats do no harm here, and an idempotent producer takes half a second to start.
    config = producer_config(kafka, enable_idempotence=False, message_timeout_ms=PUBLISH_SEC * 1000)
    producer = with_deadlines(new_client(Producer, config))
    for schema in own_schemas().values():
        producer.produce(
            topic,
            schema.text.encode(),
            schema.fingerprint,
            on_delivery=lambda error, _: outcomes.append(error),
        )
    try:
        if producer.flush(PUBLISH_SEC):
            outcomes.append(KafkaError(KafkaError._MSG_TIMED_OUT))
    except GivenUpError as hang:
        outcomes.append(hang.args[0])
    if failure := next(filter(None, outcomes), None):
        raise cluster_error(f"write to topic {topic}", failure)


class SchemaTopic:
    """Finds schemas by fingerprint, reading on in the topic when it meets one that it lacks.

    A producer publishes its schema before its records, so a fingerprint still unknown at the
    topic's end is junk. A flood of junk spends the time allowed for rereading, and is then judged
    by a copy of the topic that is some milliseconds old.
    """

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._topic = Topics(kafka).schemas
        self._known: dict[bytes, WriterSchema] = {}
        self._next_offsets: dict[Place, int] = {}
        self._consumer: GrouplessConsumer | None = None
        self._lock = Lock()
        self._allowance_sec = LOOKUP_BURST_SEC
        self._counted_at = time.monotonic()

    def find(self, fingerprint: bytes) -> WriterSchema:
        if fingerprint not in self._known:
            with self._lock:
                self._catch_up_if_allowed()
        if schema := self._known.get(fingerprint):
            return schema
        raise RecordError(f"no usable schema in {self._topic} has fingerprint {fingerprint.hex()}")

    def close(self) -> None:
        with self._lock:
            self._close_consumer()

    def _close_consumer(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
            self._consumer = None

    def _catch_up_if_allowed(self) -> None:
        start = time.monotonic()
        earned = (start - self._counted_at) * LOOKUP_SHARE
        self._allowance_sec = min(self._allowance_sec + earned, LOOKUP_BURST_SEC)
        self._counted_at = start
        if self._allowance_sec <= 0:
            return
        try:
            self._catch_up()
        except (KafkaException, ClusterError) as error:
            self._close_consumer()
            cause = error.args[0].str() if isinstance(error, KafkaException) else error
            raise SchemaUnavailableError(f"cannot read topic {self._topic}: {cause}") from None
        # One slow read must not leave the copy stale for long, so the debt is bounded.
        spent = time.monotonic() - start
        self._allowance_sec = max(self._allowance_sec - spent, -LOOKUP_SHARE)

    def _catch_up(self) -> None:
        if self._consumer is None:
            self._consumer = GrouplessConsumer.connect(self._kafka, {"fetch.wait.max.ms": 10})
        consumer = self._consumer
        numbers = range(consumer.partition_count(self._topic, TIMEOUT_SEC))
        ends = consumer.offsets_at([(self._topic, n) for n in numbers], OFFSET_END, TIMEOUT_SEC)
        if any(end < 0 for end in ends.values()):  # A leader did not answer.
            raise KafkaException(KafkaError(KafkaError.OFFSET_NOT_AVAILABLE))
        spans = {
            place: range(self._next_offsets.get(place, OFFSET_BEGINNING), end)
            for place, end in ends.items()
        }
        for place, fetched in consumer.read_spans(spans, patience_sec=TIMEOUT_SEC):
            for message in fetched.messages:
                self._learn(message)
            self._next_offsets[place] = fetched.position

    def _learn(self, message: Message) -> None:
        if message.key() not in self._known and len(self._known) < MAX_SCHEMAS:
            # Filed under its true fingerprint, a schema cannot pose as another by its key.
            with suppress(RecordError):
                schema = WriterSchema(message.value() or b"")
                self._known.setdefault(schema.fingerprint, schema)
