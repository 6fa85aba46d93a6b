"""Keeps a `SkillTable` up to date from the compacted `ratings` and `form` topics."""

import logging

from confluent_kafka import OFFSET_BEGINNING, Message

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Form, Rating
from evenmatch.schemas.settings import Settings
from evenmatch.skill.table import SkillTable
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.monitoring import metrics
from evenmatch.streams.wire.codec import Codec, parse_rating_key
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError

log = logging.getLogger("evenmatch.matcher")

LOAD_RECORDS = 20_000
LOAD_WAIT_SEC = 0.01
# Once loaded, a flood of ratings or forms gets only a small share of the loop's time.
FOLLOW_RECORDS_PER_SEC = 20_000
LEAST_RECORDS = 500
REGISTRY_PAUSE_SEC = 10.0


class SkillFeed:
    def __init__(self, settings: Settings, cluster: Cluster, group: str) -> None:
        self.table = SkillTable(settings.form, settings.ladders)
        self.loaded = False
        self._cluster = cluster
        self._codec = Codec(settings.kafka, settings.limits)
        self._topics = Topics(settings.kafka)
        names = (self._topics.ratings, self._topics.form)
        self._readers = [Reader(cluster, name, group) for name in names]
        self._unread: dict[tuple[str, int], int] | None = None
        self._paused_until = self._polled_at = 0.0

    def poll(self) -> set[str]:
        """Reads a slice, and never waits once loaded. Returns the players that it was about."""
        if self._unread is None:
            self._unread = self._start()
        players: set[str] = set()
        if self._cluster.monotonic() < self._paused_until:
            self._cluster.sleep(0 if self.loaded else LOAD_WAIT_SEC)
            return players
        share = int((self._cluster.monotonic() - self._polled_at) * FOLLOW_RECORDS_PER_SEC)
        limit = min(max(share, LEAST_RECORDS), LOAD_RECORDS) if self.loaded else LOAD_RECORDS
        for reader in self._readers:
            slices = reader.read(limit)
            for number, fetched in slices.items():
                if not self._take(reader, fetched.messages, players):
                    continue
                if fetched.error is not None:
                    reader.start(number, OFFSET_BEGINNING)
                elif fetched.position >= self._unread.get((reader.topic, number), 0):
                    self._unread.pop((reader.topic, number), None)
        self.loaded, self._polled_at = not self._unread, self._cluster.monotonic()
        if not self.loaded and not players:
            self._cluster.sleep(LOAD_WAIT_SEC)
        return players

    def close(self) -> None:
        for reader in self._readers:
            reader.close()
        self._codec.close()

    def _start(self) -> dict[tuple[str, int], int]:
        unread = {}
        for reader in self._readers:
            numbers = range(self._cluster.describe(reader.topic).partitions)
            for number, end in self._cluster.offsets(reader.topic, numbers, "stable").items():
                reader.start(number, OFFSET_BEGINNING)
                if end:
                    unread[reader.topic, number] = end
        return unread

    def _take(self, reader: Reader, messages: list[Message], players: set[str]) -> bool:
        """False if the registry is down: matching goes on, and the rest is read again later."""
        for message in messages:
            try:
                if self._cluster.monotonic() < self._paused_until:
                    raise SchemaUnavailableError("it was down a moment ago")
                players.add(self._update(reader.topic, message))
            except RecordError as error:
                # Every matcher reads these topics, so each would write its own dead letter.
                metrics.SKIPPED_SKILLS.inc()
                log.warning("skipped", extra={"topic": reader.topic, "cause": str(error)})
            except SchemaUnavailableError as error:
                log.warning("skills will be late", extra={"cause": str(error)})
                self._paused_until = self._cluster.monotonic() + REGISTRY_PAUSE_SEC
                reader.start(message.partition() or 0, message.offset() or 0)
                return False
        return True

    def _update(self, topic: str, message: Message) -> str:
        value = message.value()
        if value is None:
            return self._forget(topic, message.key() or b"")
        [record] = self._codec.read(topic, value)
        assert isinstance(record, Rating | Form)  # The codec lets no other type through.
        self.table.update(record)
        return record.player

    def _forget(self, topic: str, key: bytes) -> str:
        if topic == self._topics.form:
            player = key.decode(errors="replace")
            self.table.forget_form(player)
        else:
            ladder, player = parse_rating_key(key)
            self.table.forget_rating(ladder, player)
        return player
