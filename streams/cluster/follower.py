"""Follows every partition of some topics, also those that appear later."""

import logging
import time
from collections.abc import Iterable, Mapping

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaError, KafkaException, Message

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.connection import cluster_error
from evenmatch.streams.cluster.groupless import GrouplessConsumer, Place

log = logging.getLogger("evenmatch.follower")

TIMEOUT_SEC = 10.0
BATCH_RECORDS = 1000
MISSING_RECHECK_SEC = 0.2
GROWTH_RECHECK_SEC = 30.0


class Follower:
    """Its place is fixed before the constructor returns, so nothing written later is missed.

    `since` is a Unix time: 0 is the start, and None is now. A topic or a partition that appears
    later is read from its start. `starts` overrides `since` for some partitions.
    """

    def __init__(
        self,
        kafka: KafkaSettings,
        topics: Iterable[str],
        since: float | None = None,
        starts: Mapping[Place, int] | None = None,
    ) -> None:
        self._starts = starts or {}
        self._partitions = dict.fromkeys(topics, 0)
        self._positions: dict[Place, int] = {}
        self._behind: set[Place] = set()
        self._looked_at = time.monotonic()
        self.connection_lost = False
        config = {"auto.offset.reset": "earliest", "error_cb": self._on_error}
        self._consumer = GrouplessConsumer.connect(kafka, config)
        try:
            self._start_new(since)
        except BaseException as error:
            self._consumer.close()
            if isinstance(error, KafkaException):
                raise cluster_error(f"read {', '.join(self._partitions)}", error.args[0]) from None
            raise

    @property
    def missing(self) -> list[str]:
        return [topic for topic, partitions in self._partitions.items() if not partitions]

    @property
    def positions(self) -> dict[Place, int]:
        """The offsets that follow all that `poll` has returned."""
        return self._positions.copy()

    @property
    def caught_up(self) -> bool:
        return not self._behind and not self.missing

    def poll(self, timeout_sec: float) -> list[Message]:
        """The records that are ready, as soon as there is one."""
        pause = MISSING_RECHECK_SEC if self.missing else GROWTH_RECHECK_SEC
        if time.monotonic() - self._looked_at > pause:
            try:
                self._start_new(since=0, timeout_sec=1.0)
            except KafkaException as error:
                self._raise_if_lasting(error.args[0])
            self._looked_at = time.monotonic()
        records = []
        for place, fetched in self._consumer.read(BATCH_RECORDS, timeout_sec).items():
            records += fetched.messages
            if fetched.messages or fetched.is_at_end:
                self._positions[place] = fetched.position
            if fetched.is_at_end:
                self._behind.discard(place)
            elif fetched.messages:
                self._behind.add(place)
            if fetched.error is not None:
                self._consumer.start({place: self._positions[place]})
        self.connection_lost &= not records
        return records

    def close(self) -> None:
        self._consumer.close()

    def _start_new(self, since: float | None, timeout_sec: float = TIMEOUT_SEC) -> None:
        counts = {t: self._consumer.partition_count(t, timeout_sec) for t in self._partitions}
        places = [(t, n) for t, known in self._partitions.items() for n in range(known, counts[t])]
        starts = self._offsets_since(places, since)
        starts |= {place: self._starts[place] for place in places if place in self._starts}
        self._consumer.start(starts)
        self._positions |= starts
        self._behind.update(starts)
        self._partitions = {t: max(known, counts[t]) for t, known in self._partitions.items()}

    def _offsets_since(self, places: list[Place], since: float | None) -> dict[Place, int]:
        if since == 0:
            return dict.fromkeys(places, OFFSET_BEGINNING)
        # Left as OFFSET_END, a place would be settled only at the first fetch.
        ends = self._offsets_at(places, OFFSET_END)
        found = {} if since is None else self._offsets_at(places, int(since * 1000))
        return ends | {place: offset for place, offset in found.items() if offset >= 0}

    def _offsets_at(self, places: list[Place], time_ms: int) -> dict[Place, int]:
        deadline = time.monotonic() + TIMEOUT_SEC
        while True:
            try:
                return self._consumer.offsets_at(places, time_ms, TIMEOUT_SEC)
            except KafkaException as failure:
                # The partitions of a new topic take a moment to find their leaders.
                self._raise_if_lasting(failure.args[0])
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _raise_if_lasting(self, error: KafkaError) -> None:
        if error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise cluster_error(f"read {', '.join(self._partitions)}", error)

    def _on_error(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN and not self.connection_lost:
            self.connection_lost = True
            log.warning("lost the connection to Kafka; still trying")
