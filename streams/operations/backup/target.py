"""The deployment that a restore fills: whether it may be filled, and the writing itself."""

import time
from collections.abc import Iterable
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.connection import ClusterError, as_cluster_error
from evenmatch.streams.cluster.restore_mark import MARK_KEY
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import REQUEST_SEC, Cluster
from evenmatch.streams.operations.direct import scan

TIMEOUT_SEC = 60.0
# Bounds the producer's memory, and stays under the 100,000 records that its queue holds.
TRANSACTION_BYTES = 8 << 20
TRANSACTION_RECORDS = 50_000
# A process that was killed stays in its group until its session runs out.
LEAVING_SEC = 10.0

Write = tuple[str, bytes, bytes | None, int]  # topic, key, value or tombstone, partition


def is_resumed(kafka: KafkaSettings, mark: bytes) -> bool:
    """True if a restore with this mark was interrupted there, and False if it is empty and idle.

    Raises ClusterError if it is neither.
    """
    topics = Topics(kafka)
    marks, has_ladders = _read_marks(kafka)
    if marks == {mark}:
        return True
    if marks:
        raise ClusterError(
            f"the restore of another backup into {kafka.prefix}* has not finished; finish that "
            "one, or choose another kafka.prefix"
        )
    if has_ladders:
        raise _not_empty(topics.ratings_changelog)
    for topic in (topics.ratings, topics.form, topics.form_changelog, topics.settings):
        if any(message.value() is not None for message in scan(kafka, topic)):
            raise _not_empty(topic)
    require_stopped(kafka)
    return False


def require_stopped(kafka: KafkaSettings) -> None:
    """A running service would never read what is restored, and would write over it."""
    cluster, deadline = Cluster(kafka), time.monotonic() + LEAVING_SEC
    for service in ("ratings", "form"):
        with as_cluster_error(f"describe group {kafka.prefix}{service}"):
            while cluster.group_size(kafka.prefix + service):
                if time.monotonic() > deadline:
                    raise ClusterError(f"the {service} service is running there; stop it first")
                time.sleep(0.5)


def _read_marks(kafka: KafkaSettings) -> tuple[set[bytes], bool]:
    """The marks that stand in `ratings-changelog`, and whether it holds any ladder."""
    marks: dict[int | None, bytes | None] = {}
    has_ladders = False
    for message in scan(kafka, Topics(kafka).ratings_changelog):
        key = message.key() or b""
        if key == MARK_KEY:
            marks[message.partition()] = message.value()
        # A service that has rated no one yet writes only keys of its own, which start with NUL.
        elif not key.startswith(b"\0"):
            has_ladders = True
            if not marks.get(message.partition()):
                return set(), True
    return {mark for mark in marks.values() if mark}, has_ladders


def _not_empty(topic: str) -> ClusterError:
    return ClusterError(
        f"topic {topic} is not empty, so nothing was restored; choose a new kafka.prefix"
    )


class Writer:
    """Writes in transactions. Opening one ends any other restore into the same deployment."""

    def __init__(self, kafka: KafkaSettings) -> None:
        config = {"transactional.id": f"{kafka.prefix}restore-backup", "linger.ms": 20}
        self._producer = Cluster(kafka).producer(config)
        with as_cluster_error("begin the restore"):
            self._producer.init_transactions(TIMEOUT_SEC)

    def write_all(self, writes: Iterable[Write]) -> None:
        batch, size = list[Write](), 0
        for write in writes:
            batch.append(write)
            size += len(write[1]) + len(write[2] or b"")
            if size >= TRANSACTION_BYTES or len(batch) >= TRANSACTION_RECORDS:
                self.write_at_once(batch)
                batch, size = [], 0
        if batch:
            self.write_at_once(batch)

    def write_at_once(self, writes: Iterable[Write]) -> None:
        producer = self._producer
        try:
            producer.begin_transaction()
            for topic, key, value, partition in writes:
                try:
                    producer.produce(topic, value, key, partition)
                except BufferError:
                    producer.flush(TIMEOUT_SEC)
                    producer.produce(topic, value, key, partition)
            producer.commit_transaction(TIMEOUT_SEC)
        except (KafkaException, BufferError) as failure:
            with suppress(KafkaException):
                producer.abort_transaction(REQUEST_SEC)
            error = failure.args[0]
            cause = error.str() if isinstance(error, KafkaError) else "Kafka stopped answering"
            raise ClusterError(f"the restore stopped; run it again: {cause}") from None

    def close(self) -> None:
        self._producer.purge(blocking=False)
        self._producer.close()
