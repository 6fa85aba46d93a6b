"""Reads and writes a topic directly, for a command that does one thing and leaves."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, Producer

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.connection import (
    IN_ORDER_WITH_REPEATS,
    READER_GROUP,
    ForbiddenError,
    as_cluster_error,
)
from evenmatch.streams.loop.cluster import Bound, Cluster
from evenmatch.streams.loop.reader import Reader

PATIENCE_SEC = 30


def scan(
    kafka: KafkaSettings, topic: str, partitions: Iterable[int] | None = None
) -> Iterator[Message]:
    """Committed records, in order within a partition. A topic that does not exist has none."""
    cluster, group = Cluster(kafka), kafka.prefix + READER_GROUP
    with needing("Read", topic), closing(Reader(cluster, topic, group)) as reader:
        if not (count := partition_count(cluster, topic)):
            return
        numbers = list(range(count) if partitions is None else partitions)
        ends = ends_of(cluster, topic, numbers, "stable")
        spans = {number: range(OFFSET_BEGINNING, end) for number, end in ends.items()}
        for _, fetched in reader.read_spans(spans):
            yield from fetched.messages


@contextmanager
def needing(right: str, topic: str) -> Iterator[None]:
    """Turns Kafka's errors into ours, and a refusal into the name of the missing right."""
    try:
        with as_cluster_error(f"use topic {topic}"):
            yield
    except ForbiddenError as error:
        raise ForbiddenError(f"this needs {right} on topic {topic}: {error}") from None


def partition_count(cluster: Cluster, topic: str) -> int:
    """0 for a topic that does not exist."""
    try:
        return cluster.describe(topic).partitions
    except KafkaException as error:
        if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return 0
        raise


def ends_of(cluster: Cluster, topic: str, numbers: list[int], bound: Bound) -> dict[int, int]:
    """A topic that was just created takes a moment to find its leaders."""
    deadline = cluster.monotonic() + PATIENCE_SEC
    while True:
        try:
            return cluster.offsets(topic, numbers, bound)
        except KafkaException as error:
            denied = error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
            if denied or cluster.monotonic() > deadline:
                raise
            cluster.sleep(0.05)


def write(
    kafka: KafkaSettings, topic: str, records: Iterable[tuple[int, bytes, bytes | None]]
) -> dict[int, int]:
    """Writes (partition, key, value) and waits. Returns the offset after each partition's last."""
    errors: list[KafkaError] = []
    ends: dict[int, int] = {}

    def delivered(error: KafkaError | None, message: Message) -> None:
        if error is None:
            ends[message.partition() or 0] = (message.offset() or 0) + 1
        else:
            errors.append(error)

    def flush(producer: Producer) -> None:
        if producer.flush(2 * PATIENCE_SEC):
            errors.append(KafkaError(KafkaError._TIMED_OUT))
        if errors:
            raise KafkaException(errors[0])

    with needing("Write", topic):
        producer = Cluster(kafka).producer(IN_ORDER_WITH_REPEATS)
        for partition, key, value in records:
            try:
                producer.produce(topic, value, key, partition, on_delivery=delivered)
            except BufferError:
                flush(producer)
                producer.produce(topic, value, key, partition, on_delivery=delivered)
        flush(producer)
    return ends
