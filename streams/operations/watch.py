"""Looking on without taking part: recent records, and how far behind each service is.

Nothing here joins a group, commits an offset or creates a topic.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaException, TopicPartition

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Outcome, Record
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.connection import (
    READER_GROUP,
    ClusterError,
    as_cluster_error,
    require_broker,
)
from evenmatch.streams.cluster.follower import Follower
from evenmatch.streams.cluster.topics import SOURCES
from evenmatch.streams.loop.cluster import REQUEST_SEC, Cluster
from evenmatch.streams.services.settings_feed import SettingsFeed
from evenmatch.streams.wire.codec import Codec


class Feed:
    """The committed records of some topics, named without the prefix, from a time onward."""

    def __init__(self, settings: Settings, names: Iterable[str], since: float) -> None:
        kafka = settings.kafka
        known, topics = require_broker(kafka).topics, [kafka.prefix + name for name in names]
        if missing := [topic for topic in topics if topic not in known]:
            raise ClusterError(
                f"there is no topic {missing[0]}: no service has run with this prefix"
            )
        self._codec = Codec(kafka, settings.limits, looks_on=True)
        self._follower = Follower(kafka, topics, max(0.0, since))

    @property
    def caught_up(self) -> bool:
        return self._follower.caught_up

    def read(self, wait_sec: float) -> list[Record]:
        """Tombstones and unreadable records are passed over."""
        records: list[Record] = []
        for message in self._follower.poll(wait_sec):
            with suppress(RecordError):
                records += self._codec.read(message.topic() or "", message.value())
        return records

    def close(self) -> None:
        self._follower.close()
        self._codec.close()


class Commands(NamedTuple):
    """What became of one sort of command."""

    of: str
    done: int
    refused: dict[str, int]  # by code


class RecentOutcomes:
    def __init__(self, window_sec: float) -> None:
        self._window_sec = window_sec
        # For each second, by sort and code. One that was done has no code.
        self._seconds: defaultdict[int, Counter[tuple[str, str | None]]] = defaultdict(Counter)

    def hear(self, record: Record, now: float) -> None:
        if isinstance(record, Outcome) and now - self._window_sec <= record.at < math.inf:
            code = None if record.done else record.code or "unknown"
            self._seconds[int(record.at)][record.of, code] += 1

    def commands(self, now: float) -> list[Commands]:
        """Forgets what has left the window."""
        for old in [second for second in self._seconds if second + 1 < now - self._window_sec]:
            del self._seconds[old]
        counts = sum(self._seconds.values(), Counter[tuple[str, str | None]]())
        return [
            Commands(
                sort,
                counts[sort, None],
                {code: n for (of, code), n in counts.most_common() if of == sort and code},
            )
            for sort in sorted({of for of, _ in counts})
        ]


class Lag(NamedTuple):
    service: str
    processes: int
    unread: int  # input records past the service's committed offsets


class Lags:
    def __init__(self, settings: Settings) -> None:
        self._prefix = settings.kafka.prefix
        self._cluster = Cluster(settings.kafka)
        self._askers: dict[str, Consumer] = {}

    def measure(self) -> list[Lag]:
        """Raises ClusterError."""
        with as_cluster_error("read from Kafka"):
            return [self._measure(service) for service in SOURCES]

    def _measure(self, service: str) -> Lag:
        group, topic = self._prefix + service, self._prefix + SOURCES[service]
        numbers = range(self._cluster.describe(topic).partitions)
        committed = self._committed(group, topic, numbers)
        firsts = self._cluster.offsets(topic, numbers, "first")
        ends = self._cluster.offsets(topic, numbers, "stable")
        unread = sum(max(0, ends[n] - max(firsts[n], committed[n])) for n in numbers)
        return Lag(service, self._cluster.group_size(group), unread)

    def _committed(self, group: str, topic: str, numbers: range) -> dict[int, int]:
        """Asks as a consumer: librdkafka's admin client crashes on a coordinator that is new."""
        # Under `read_committed`, an open transaction would hold the answer up.
        config = {"group.id": group, "isolation.level": "read_uncommitted"}
        asker = self._askers.pop(group, None) or self._cluster.consumer(config)
        answers = asker.committed([TopicPartition(topic, n) for n in numbers], REQUEST_SEC)
        self._askers[group] = asker  # One that failed is let go.
        return {each.partition: each.offset for each in answers}


class Closure(NamedTuple):
    queue: str
    paused: bool
    closed_regions: list[str]

    def __str__(self) -> str:
        states = ["paused"] if self.paused else []
        states += [f"closed in {', '.join(self.closed_regions)}"] if self.closed_regions else []
        return f"queue {self.queue} is {' and '.join(states)}"


class Closures:
    """Where no lobby forms, by the live settings, or by the caller's own if there are none."""

    def __init__(self, settings: Settings) -> None:
        group = settings.kafka.prefix + READER_GROUP
        self._feed = SettingsFeed(settings, Cluster(settings.kafka), group, quiet=True)

    def look(self) -> list[Closure]:
        deadline = time.monotonic() + REQUEST_SEC
        with suppress(KafkaException):  # `Lags` tells of an outage.
            self._feed.poll([])
            while not self._feed.loaded and time.monotonic() < deadline:
                self._feed.poll([])
        return [
            Closure(name, queue.paused, sorted(queue.closed_regions))
            for name, queue in sorted(self._feed.newest.queues.items())
            if queue.paused or queue.closed_regions
        ]

    def close(self) -> None:
        self._feed.close()
