"""The form service's work, apart from Faust: a tracker for each partition of `telemetry`.

A player's baseline is stored in the changelog partition of the same number, so it goes wherever
the partition goes.
"""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from confluent_kafka import Message

from evenmatch.schemas.errors import RecordError, StateError
from evenmatch.schemas.records import Erase, Form, Sample
from evenmatch.schemas.settings import Settings
from evenmatch.skill.form.strangers import StrangeSignals
from evenmatch.skill.form.tracker import FormTracker, too_far_ahead
from evenmatch.streams.cluster.restore_mark import MARK_KEY, UnfinishedRestoreError
from evenmatch.streams.cluster.topics import Topics, partition_for
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.services.form.outbox import Outbox
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.dead_letters import Headers, Origin, dead_letter

log = logging.getLogger("evenmatch.form")

_RECORDS_PER_READ = 10_000
# Few enough that their samples are still in the CPU's cache when they are scored.
_RECORDS_AT_ONCE = 200


class Incoming(NamedTuple):
    """What we use of a record. aiokafka's own records have these fields too."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


_Decoded = tuple[Incoming, list[Sample]]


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
        loaded = {
            number: Partition(FormTracker(self._settings.form, journal=True, on_damage=_log_damage))
            for number in numbers
        }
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

    def take(self, number: int, records: Sequence[Incoming]) -> None:
        """Raises SchemaUnavailableError; the same records may then be given again."""
        for start in range(0, len(records), _RECORDS_AT_ONCE):
            self._take_some(number, records[start : start + _RECORDS_AT_ONCE])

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

    def _take_some(self, number: int, records: Sequence[Incoming]) -> None:
        partition = self.held[number]
        read, topic = self._codec.read, self._topics.telemetry
        is_playing = partition.tracker.is_playing
        unscored: list[_Decoded] = []
        try:
            for record in records:
                if (offset := record.offset) < partition.position:
                    continue
                try:
                    # Samples of one player, or an erasure.
                    found: list[Any] = read(topic, record.value)
                except RecordError as error:
                    found = []
                    self._dead_letter(number, record, error)
                player = found[0].player if found else ""
                if found and (is_playing(player) or not self._forward(number, player, record)):
                    if type(found[0]) is Erase:
                        earlier, unscored = unscored, []
                        self._score(number, earlier)
                        self._erase(number, player)
                    else:
                        unscored.append((record, found))
                partition.position = offset + 1
        finally:
            self._score(number, unscored)

    def _score(self, number: int, decoded: list[_Decoded]) -> None:
        tracker, now = self.held[number].tracker, time.time()
        samples = [sample for _, found in decoded for sample in found]
        ignored = tracker.ignored
        forms: list[Form] = []
        self._strangers.check(samples)
        if refused := tracker.add_many(samples, now, forms):
            self._dead_letter_refused(number, decoded, refused, now)
        self._publish(forms)
        self._store(number, tracker)
        self._stats.late += tracker.ignored - ignored
        self._stats.samples += len(samples)

    def _erase(self, number: int, player: str) -> None:
        self.held[number].tracker.erase(player)
        self._outbox.put(self._topics.form_changelog, player.encode(), None, number)
        self._outbox.put(self._topics.form, player.encode(), None)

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

    def _dead_letter_refused(
        self, number: int, decoded: list[_Decoded], refused: list[Sample], now: float
    ) -> None:
        """One letter for each record that held any of these samples."""
        identities = set(map(id, refused))
        for record, samples in decoded:
            if misdated := [sample for sample in samples if id(sample) in identities]:
                self._dead_letter(number, record, too_far_ahead(misdated[-1], now))

    def _dead_letter(self, number: int, record: Incoming, error: RecordError) -> None:
        origin = Origin(self._topics.telemetry, number, record.offset, record.timestamp)
        key, value, headers = dead_letter(
            "form", str(error), origin, record.key, record.value, record.headers, self._letter_bytes
        )
        self._outbox.put(self._topics.dead_letters, key, value, headers=headers)
        self._stats.dead_letters += 1


def _log_damage(error: StateError) -> None:
    log.warning("a baseline starts afresh", extra={"cause": str(error)})
