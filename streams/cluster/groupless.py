"""A consumer outside any group: it reads committed records from the partitions that it is given."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from evenmatch.schemas.kafka_settings import KafkaSettings, reveal
from evenmatch.streams.cluster.connection import (
    ForbiddenError,
    cluster_error,
    consumer_config,
    is_forbidden,
    new_client,
)
from evenmatch.streams.cluster.deadlines import GivenUpError, with_deadlines

log = logging.getLogger("evenmatch.kafka")

REQUEST_SEC = 5.0
PATIENCE_SEC = 30.0
RECORDS_PER_READ = 20_000
_WAIT_SEC = 0.1
_CONFIG = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    # An offset that retention has passed is reported, and never skipped in silence.
    "auto.offset.reset": "error",
    # A partition that is added waits for the fetch in flight to return.
    "fetch.wait.max.ms": 100,
}
_NOT_THERE_YET = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.LEADER_NOT_AVAILABLE)

Place = tuple[str, int]  # a topic and a partition


@dataclass(slots=True)
class Fetched:
    """What one read brought from one partition."""

    messages: list[Message] = field(default_factory=list)
    # The next offset to read. Transaction markers and compaction leave gaps, so only the
    # end-of-partition event shows that it has passed the last of them.
    position: int = 0
    is_at_end: bool = False
    # After an error, the partition has to be started again.
    error: KafkaError | None = None


class GrouplessConsumer:
    """Questions raise KafkaException. A read raises ClusterError if trying again cannot help."""

    def __init__(
        self,
        open_client: Callable[[dict[str, Any]], Consumer],
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self._open: Callable[[], Consumer] = lambda: open_client({**_CONFIG, **(config or {})})
        self._reading: set[Place] = set()
        # The partitions that went with a client that hung. The next read reports them.
        self._lost: dict[Place, Fetched] = {}
        self._client = self._open()

    @classmethod
    def connect(cls, kafka: KafkaSettings, config: Mapping[str, Any] | None = None) -> Self:
        def open_client(ours: dict[str, Any]) -> Consumer:
            # What the guarantees rest on cannot be among the user's properties.
            whole = consumer_config(kafka, **ours) | reveal(kafka.properties)
            return with_deadlines(new_client(Consumer, whole))

        return cls(open_client, config)

    def start(self, offsets: Mapping[Place, int]) -> None:
        self.stop(offsets)
        if offsets:
            self._client.incremental_assign([TopicPartition(*p, at) for p, at in offsets.items()])
            self._reading.update(offsets)

    def stop(self, places: Iterable[Place]) -> None:
        """Also discards what was fetched ahead."""
        for place in places:
            self._lost.pop(place, None)
            if place in self._reading:
                self._reading.remove(place)
                self._client.incremental_unassign([TopicPartition(*place)])

    def read(self, limit: int, wait_sec: float = 0.0) -> dict[Place, Fetched]:
        """Returns as soon as there is anything; `consume` alone would wait for a full batch."""
        messages = [] if self._lost else self._fetch(limit, wait_sec)
        if self._lost:
            lost, self._lost = self._lost, {}
            return lost
        fetched: defaultdict[Any, Fetched] = defaultdict(Fetched)
        for message in messages:
            into = fetched[message.topic(), message.partition()]
            if (error := message.error()) is None:
                into.messages.append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                into.position = message.offset() or 0
                into.is_at_end = True
            # This consumer joins no group, so it need not be allowed one.
            elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                _report(message.topic(), error)
                into.error = error
        for into in fetched.values():
            if into.messages and (after := (into.messages[-1].offset() or 0) + 1) > into.position:
                into.position, into.is_at_end = after, False
        return {place: into for place, into in fetched.items() if place in self._reading}

    def read_spans(
        self,
        spans: Mapping[Place, range],
        limit: int = RECORDS_PER_READ,
        patience_sec: float = PATIENCE_SEC,
    ) -> Iterator[tuple[Place, Fetched]]:
        """Reads these offsets, a slice at a time, and stops. A span may start at OFFSET_BEGINNING.

        Raises KafkaException on any error, or when nothing comes for `patience_sec`.
        """
        ends = {place: span.stop for place, span in spans.items() if span.stop > max(span.start, 0)}
        self.start({place: spans[place].start for place in ends})
        deadline = time.monotonic() + patience_sec
        while ends:
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "Kafka stopped answering"))
            for place, fetched in self.read(limit, _WAIT_SEC).items():
                if fetched.error is not None:
                    raise KafkaException(fetched.error)
                if place in ends and fetched.position >= ends[place]:
                    fetched.position = end = ends.pop(place)
                    fetched.messages = [m for m in fetched.messages if (m.offset() or 0) < end]
                    self.stop([place])
                yield place, fetched
                deadline = time.monotonic() + patience_sec

    def partition_count(self, topic: str, timeout_sec: float = REQUEST_SEC) -> int:
        """0 for a topic that does not exist yet."""
        found = self._ask(self._client.list_topics, topic, timeout_sec).topics[topic]
        if found.error and found.error.code() not in _NOT_THERE_YET:
            raise KafkaException(found.error)
        return len(found.partitions)

    def offsets_at(
        self, places: Iterable[Place], time_ms: int, timeout_sec: float = REQUEST_SEC
    ) -> dict[Place, int]:
        """The first offset from that time on, or a negative one. OFFSET_END asks for the ends.

        Once a partition is being read, every question waits behind a fetch.
        """
        asked = [TopicPartition(*place, time_ms) for place in places]
        found = self._ask(self._client.offsets_for_times, asked, timeout_sec) if asked else []
        return {(each.topic, each.partition): each.offset for each in _without_errors(found)}

    def committed(self, places: Iterable[Place]) -> list[TopicPartition]:
        """The offsets of its `group.id`. Kafka holds the answer while a transaction has some."""
        asked = [TopicPartition(*place) for place in places]
        return _without_errors(self._ask(self._client.committed, asked, REQUEST_SEC))

    def end_last_seen(self, place: Place) -> int:
        """The end offset that came with the last fetch."""
        return self._client.get_watermark_offsets(TopicPartition(*place), cached=True)[1]

    def close(self) -> None:
        self._client.close()

    def _ask(self, question: Callable[..., Any], about: object, timeout_sec: float) -> Any:
        try:
            return question(about, timeout_sec)
        except GivenUpError as hang:
            self._replace_client(hang)
            raise

    def _fetch(self, limit: int, wait_sec: float) -> list[Message]:
        try:
            first = self._client.poll(wait_sec)
            return [] if first is None else [first, *self._client.consume(limit, 0)]
        except GivenUpError as hang:
            self._replace_client(hang)
            return []

    def _replace_client(self, hang: GivenUpError) -> None:
        self._lost |= {place: Fetched(error=hang.args[0]) for place in self._reading}
        self._reading.clear()
        self._client.close()
        self._client = self._open()


def _without_errors(answers: list[TopicPartition]) -> list[TopicPartition]:
    for answer in answers:
        if answer.error is not None:
            raise KafkaException(answer.error)
    return answers


def _report(topic: str | None, error: KafkaError) -> None:
    if is_forbidden(error):
        raise ForbiddenError(f"Kafka denied access to {topic}: {error.str()} ({error.name()})")
    if error.fatal():
        raise cluster_error(f"read {topic}", error)
    log.warning("read failed", extra={"topic": topic, "cause": error.str()})
