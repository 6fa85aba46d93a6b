"""The form service's work, apart from Faust: a tracker for each partition of `telemetry`.

A player's baseline is stored in the changelog partition of the same number, so it goes wherever
the partition goes.
"""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from confluent_kafka import Message

from evenmatch.schemas.errors import RecordError, StateError
from evenmatch.schemas.records import Erase, Form, Sample
from evenmatch.schemas.settings import Settings
from evenmatch.skill.form.strangers import StrangeSignals
from evenmatch.skill.form.tracker import FormTracker
from evenmatch.streams.cluster.restore_mark import MARK_KEY, UnfinishedRestoreError
from evenmatch.streams.cluster.topics import Topics, partition_for
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.services.form.outbox import Outbox
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.dead_letters import Headers, Origin, dead_letter

log = logging.getLogger("evenmatch.form")

_RECORDS_PER_READ = 10_000


class Incoming(NamedTuple):
    """What we use of a record. aiokafka's own records have these fields too."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


@dataclass
class Stats:
    samples: int = 0
    late: int = 0
    forms: int = 0
    forwarded: int = 0
    dead_letters: int = 0
    players: int = 0
    partitions: int = 0
    last_beat: float = field(default_factory=time.monotonic)


@dataclass
class Partition:
    tracker: FormTracker
    # The offset after the last record taken, and the same as last handed over for committing.
    position: int = 0
    settled: int = 0


@dataclass(slots=True)
class _Batch:
    """The samples of one fetch, and the forms that they have brought about."""

    samples: list[Sample]
    forms: list[Form]


class Partitions:
    def __init__(self, settings: Settings, count: int, stats: Stats) -> None:
        self.held: dict[int, Partition] = {}
        self._settings, self._count, self._stats = settings, count, stats
        self._topics = topics = Topics(settings.kafka)
        self._cluster = Cluster(settings.kafka)
        self._letter_bytes = self._cluster.record_limit([topics.dead_letters])
        self._codec = Codec(settings.kafka, settings.limits)
        self._codec.prepare(topics.form)
        written = topics.telemetry, topics.form, topics.form_changelog, topics.dead_letters
        self._outbox = Outbox(self._cluster, self._cluster.record_limit(written))
        self._strangers = StrangeSignals(settings.form, log.warning)

    def load(self, numbers: Collection[int], wanted: Callable[[], bool]) -> dict[int, Partition]:
        """Read stored players, for as long as they are `wanted`. Safe in another thread."""
        loaded = {n: Partition(FormTracker(self._settings.form, journal=True)) for n in numbers}
        marks: dict[int, bytes | None] = {}
        for number, messages in self._read(self._topics.form_changelog, dict.fromkeys(numbers)):
            if not wanted():
                return loaded
            for message in messages:
                if (key := message.key() or b"") == MARK_KEY:
                    marks[number] = message.value()
                else:
                    loaded[number].tracker.restore(key.decode(errors="replace"), message.value())
        if any(marks.values()):
            raise UnfinishedRestoreError
        return loaded

    def read_from(self, starts: Mapping[int, int | None]) -> dict[int, list[Incoming]]:
        """Some of each partition's telemetry, without headers. Safe in another thread."""
        read: dict[int, list[Incoming]] = {number: [] for number in starts}
        for number, messages in self._read(self._topics.telemetry, starts, _RECORDS_PER_READ):
            read[number] += [
                Incoming(m.offset() or 0, m.timestamp()[1], m.key(), m.value(), [])
                for m in messages
            ]
        return read

    def take(self, number: int, records: Iterable[Incoming]) -> None:
        """Raises SchemaUnavailableError; the same records may then be given again."""
        partition, now = self.held[number], time.time()
        tracker, batch = partition.tracker, _Batch([], [])
        ignored = tracker.ignored
        try:
            for record in records:
                if (offset := record.offset) >= partition.position:
                    try:
                        self._take_one(number, tracker, record, now, batch)
                    except RecordError as error:
                        self._dead_letter(number, record, error)
                    partition.position = offset + 1
        finally:
            self._strangers.check(batch.samples)
            self._publish(batch.forms)
            self._store(number, tracker)
            self._stats.late += tracker.ignored - ignored
            self._stats.samples += len(batch.samples)

    def tick(self) -> None:
        now = time.time()
        for number, partition in self.held.items():
            self._publish(partition.tracker.tick(now))
            self._store(number, partition.tracker)
        self._stats.players = sum(each.tracker.live_players for each in self.held.values())

    def hand_over(self) -> None:
        """Store live players' windows too, so that the next owner goes on where we stop."""
        for number, partition in self.held.items():
            self._store(number, partition.tracker, with_windows=True)

    def flush(self, timeout_sec: float) -> bool:
        return self._outbox.flush(timeout_sec)

    def settle(self, timeout_sec: float) -> dict[int, int]:
        """Wait for outputs to be written, and return the offsets that this makes safe to commit."""
        if not self.flush(timeout_sec):
            return {}
        moved = {n: each.position for n, each in self.held.items() if each.position > each.settled}
        for number, position in moved.items():
            self.held[number].settled = position
        return moved

    def close(self) -> None:
        self._outbox.close()
        self._codec.close()

    def _read(
        self, topic: str, starts: Mapping[int, int | None], most: int | None = None
    ) -> Iterator[tuple[int, list[Message]]]:
        """From these offsets, or the first, to the present end or `most` offsets on."""
        firsts = self._cluster.offsets(topic, starts, "first")
        spans = {}
        for number, end in self._cluster.offsets(topic, starts, "stable").items():
            start = max(starts[number] or 0, firsts[number])
            spans[number] = range(start, end)[:most]
        with closing(Reader(self._cluster, topic, f"{self._settings.kafka.prefix}form")) as reader:
            for number, fetched in reader.read_spans(spans, _RECORDS_PER_READ):
                yield number, fetched.messages

    def _take_one(
        self, number: int, tracker: FormTracker, record: Incoming, now: float, batch: _Batch
    ) -> None:
        # Samples of one player, or an erasure.
        read: list[Any] = self._codec.read(self._topics.telemetry, record.value)
        if not read:
            return
        player = read[0].player
        if not tracker.is_playing(player) and self._forward(number, player, record):
            return
        if isinstance(read[0], Erase):
            tracker.erase(player)
            batch.forms = [form for form in batch.forms if form.player != player]
            self._outbox.put(self._topics.form_changelog, player.encode(), None, number)
            self._outbox.put(self._topics.form, player.encode(), None)
            return
        batch.samples += read
        while True:
            try:
                return tracker.add_many(read, now, batch.forms)
            except StateError as error:
                log.warning("a baseline starts afresh", extra={"cause": str(error)})

    def _forward(self, number: int, player: str, record: Incoming) -> bool:
        """Whether another client's partitioner put it here. Read apart, it would split a player."""
        home = partition_for(key := player.encode(), self._count)
        if home != number:
            self._outbox.put(self._topics.telemetry, key, record.value, home)
            self._stats.forwarded += 1
        return home != number

    def _publish(self, forms: list[Form]) -> None:
        for topic, key, value in self._codec.encode_all(forms):
            self._outbox.put(topic, key, value)
        self._stats.forms += len(forms)

    def _store(self, number: int, tracker: FormTracker, *, with_windows: bool = False) -> None:
        for name, packed in tracker.take_changes(with_windows=with_windows):
            self._outbox.put(self._topics.form_changelog, name.encode(), packed, number)

    def _dead_letter(self, number: int, record: Incoming, error: RecordError) -> None:
        origin = Origin(self._topics.telemetry, number, record.offset, record.timestamp)
        key, value, headers = dead_letter(
            "form", str(error), origin, record.key, record.value, record.headers, self._letter_bytes
        )
        self._outbox.put(self._topics.dead_letters, key, value, headers=headers)
        self._stats.dead_letters += 1
