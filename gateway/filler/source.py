"""The committed records that the database is filled from, and how far they have been read."""

import logging
import time
from collections import deque
from collections.abc import Mapping
from contextlib import closing, suppress
from threading import Event, Thread

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaError, KafkaException, Message

from evenmatch.gateway.filler.batch import Entry
from evenmatch.gateway.filler.retention import DAY_SEC
from evenmatch.gateway.filler.skills import Forgotten
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import MAX_NAME_CHARS, MAX_SECONDS, Outcome, Rating, Seating, Status
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.groupless import GrouplessConsumer, Place
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.wire.codec import Codec, parse_rating_key
from evenmatch.streams.wire.stamps import made_at_ms

log = logging.getLogger("evenmatch.gateway")

# Read only as far back as the database keeps what they hold.
RECENT_TOPICS = ("tickets", "results", "lobbies", "backfills", "statuses", "outcomes")
TOPICS = (*RECENT_TOPICS, "ratings", "form", "erasures")
BATCH_RECORDS = 2000
WAIT_SEC = 0.1
ENDS_INTERVAL_SEC = 0.2
_ENDS_KEPT = 600
# Enough to get past the markers of a few transactions, to a partition's oldest record.
_FIRST_OFFSETS = 100


class Source:
    """Raises KafkaException, or SchemaUnavailableError. After either, make another."""

    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        partitions: Mapping[str, int],
        offsets: Mapping[Place, int],
    ) -> None:
        # By this time, Kafka had committed nothing that has not been read.
        self.as_of = 0.0
        self._settings, self._cluster = settings, cluster
        self._prefix = settings.kafka.prefix
        self._places = [(topic, n) for topic, count in partitions.items() for n in range(count)]
        self._erasures = self._prefix + "erasures", 0
        self._ends: deque[tuple[float, dict[Place, int]]] = deque(maxlen=_ENDS_KEPT)
        self._closed = Event()
        self._codec = Codec(settings.kafka, settings.limits)
        self._consumer = GrouplessConsumer(cluster.consumer, {"fetch.wait.max.ms": 50})
        try:
            self._positions = self._starts(offsets)
            self._consumer.start(self._positions)
        except BaseException:
            self.close()
            raise
        # Where it starts is stored too, or erasures deleted before it began would pass for missed.
        self._moved = {self._erasures}
        Thread(target=self._watch_ends, name="evenmatch-ends", daemon=True).start()

    @property
    def next_erasure(self) -> int:
        return self._positions[self._erasures]

    def read(self) -> list[Entry]:
        """What is ready, as soon as anything is."""
        entries = []
        for place, fetched in self._consumer.read(BATCH_RECORDS, WAIT_SEC).items():
            if fetched.error is not None:
                raise KafkaException(fetched.error)
            if fetched.position != self._positions[place]:
                self._positions[place] = fetched.position
                self._moved.add(place)
            for message in fetched.messages:
                entries += self._entries(message)
        while self._ends and self._has_reached(self._ends[0][1]):
            self.as_of = self._ends.popleft()[0]
        return entries

    def take_offsets(self) -> list[tuple[str, int, int]]:
        """Where reading goes on, in each partition that has given records since the last call."""
        moved, self._moved = self._moved, set()
        return [(*place, self._positions[place]) for place in moved]

    def close(self) -> None:
        self._closed.set()
        self._consumer.close()
        self._codec.close()

    def _starts(self, stored: Mapping[Place, int]) -> dict[Place, int]:
        # The ends come first: what is written between the questions must not be passed over.
        ends = self._consumer.offsets_at(self._places, OFFSET_END)
        firsts = self._consumer.offsets_at(self._places, OFFSET_BEGINNING)
        if stored.get(self._erasures, firsts[self._erasures]) < firsts[self._erasures]:
            raise KafkaException(KafkaError(KafkaError._AUTO_OFFSET_RESET, "erasures were missed"))
        starts = {
            place: max(min(stored.get(place, 0), ends[place]), firsts[place])
            for place in self._places
        }
        recent = [
            place
            for place in self._places
            if place not in stored and place[0].removeprefix(self._prefix) in RECENT_TOPICS
        ]
        since = max(time.time() - self._settings.gateway.retention_days * DAY_SEC, 0)
        if not stored:
            since = max(since, self._erasures_known_since(firsts, ends))
        for place, offset in self._consumer.offsets_at(recent, int(since * 1000)).items():
            starts[place] = offset if offset >= 0 else ends[place]
        return starts

    def _erasures_known_since(self, firsts: dict[Place, int], ends: dict[Place, int]) -> float:
        """An older lobby could name a player whose erasure Kafka no longer has.

        An erasure is in `erasures` and in each partition of `tickets`. Any one copy will do.
        """
        tickets = self._prefix + "tickets"
        holders = [self._erasures, *(place for place in self._places if place[0] == tickets)]
        if not all(firsts[place] for place in holders):
            return 0.0
        spans = {p: range(firsts[p], min(firsts[p] + _FIRST_OFFSETS, ends[p])) for p in holders}
        oldest = [each.messages[0] for _, each in self._consumer.read_spans(spans) if each.messages]
        return min((message.timestamp()[1] / 1000 for message in oldest), default=time.time())

    def _has_reached(self, ends: Mapping[Place, int]) -> bool:
        return all(self._positions[place] >= end for place, end in ends.items())

    def _watch_ends(self) -> None:
        """With a client of its own, since a reader's questions wait behind its fetches."""
        with closing(GrouplessConsumer(self._cluster.consumer)) as asker:
            while not self._closed.is_set():
                with suppress(KafkaException):
                    self._ends.append((time.time(), asker.offsets_at(self._places, OFFSET_END)))
                self._closed.wait(ENDS_INTERVAL_SEC)

    def _entries(self, message: Message) -> list[Entry]:
        topic, value = message.topic() or "", message.value()
        name = topic.removeprefix(self._prefix)
        # A result's outcome quotes when it was made, which forwarding may move to a header.
        at_ms = made_at_ms(message) if name == "results" else message.timestamp()[1]
        where = message.offset() or 0, at_ms / 1000
        try:
            if value is None and name in ("ratings", "form"):
                return [Entry(_forgotten(name, message.key()), *where)]
            return [
                Entry(record, *where)
                for record in self._codec.read(topic, value)
                # An import counts once the ratings service has answered it.
                if _is_storable(record) and not (name == "results" and isinstance(record, Rating))
            ]
        except RecordError as error:
            # The services tell of bad input, as a dead letter or a rejection.
            if name not in ("tickets", "results"):
                log.warning("skipped", extra={"topic": topic, "cause": str(error)})
            return []


def _forgotten(topic: str, key: bytes | None) -> Forgotten:
    if topic == "form":
        return Forgotten((key or b"").decode(errors="replace"), None)
    ladder, player = parse_rating_key(key)
    return Forgotten(player, ladder)


def _is_storable(record: object) -> bool:
    """The matcher's records have no bounds of their own, and an index has."""
    if isinstance(record, Status):
        names = [record.ticket_id, *record.players, *record.at_fault, *record.stands_for]
        names += record.replaces or "", *(each.queue for each in record.searches)
    elif isinstance(record, Seating):
        names = [record.lobby_id, *(player for team in record.teams for player in team.players)]
        names.append(record.region or "")
    elif isinstance(record, Outcome):
        names = [record.id, record.lobby_id or "", record.match_id or "", *record.players]
        names += record.cools_until
    else:
        return True
    if not isinstance(record, Outcome):
        names += record.pool, record.queue
    longest = max(map(len, names))
    if longest > MAX_NAME_CHARS or not 0 <= record.at <= MAX_SECONDS:
        raise RecordError("a name is too long, or the time is out of range")
    return True
