"""A read-only copy of the live matchers, rebuilt from the changelog. It disturbs no service."""

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message

from evenmatch.experiments.alternation import settings_in_force
from evenmatch.matcher.core import Matcher
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.connection import (
    READER_GROUP,
    ClusterError,
    as_cluster_error,
    require_broker,
)
from evenmatch.streams.cluster.groupless import PATIENCE_SEC
from evenmatch.streams.cluster.topics import Topics, partition_for
from evenmatch.streams.loop.changelog import CHECKPOINT_KEY, fold
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.services.settings_feed import InForce, own_entries
from evenmatch.streams.services.skill_feed import SkillFeed


class LiveState:
    """Each call of `matchers` reads only what is new, and builds the matchers afresh."""

    def __init__(self, settings: Settings, pool: str | None = None) -> None:
        topic = Topics(settings.kafka).matcher_changelog
        known = require_broker(settings.kafka).topics
        if topic not in known:
            raise ClusterError(f"there is no topic {topic}: no matcher has run with this prefix")
        count = len(known[topic].partitions)
        try:
            numbers = range(count) if pool is None else [partition_for(pool.encode(), count)]
        except UnicodeEncodeError:
            raise RecordError("the pool's name is not valid Unicode") from None
        group = settings.kafka.prefix + READER_GROUP
        self._settings = settings
        self._cluster = Cluster(settings.kafka)
        self._feed = SkillFeed(settings, self._cluster, group)
        self._reader = Reader(self._cluster, topic, group)
        self._entries: dict[int, dict[str, bytes]] = {number: {} for number in numbers}
        self._partial: dict[int, list[Message]] = {number: [] for number in numbers}
        self._positions = dict.fromkeys(numbers, OFFSET_BEGINNING)

    def matchers(self, under: Settings | None = None) -> list[Matcher]:
        """One for each partition, by default under the settings in force there.

        Sweeping them changes nothing on Kafka.
        """
        with as_cluster_error("read the matcher's state"):
            self._catch_up()
        matchers = []
        for entries in self._entries.values():
            settings = under or self._in_force(entries)
            matchers.append(Matcher(settings, skills=self._feed.table, journal=True))
            matchers[-1].restore(own_entries(entries), self._cluster.now())
        return matchers

    def settings(self) -> list[Settings]:
        """What is in force in each partition, as of the last call of `matchers`."""
        return [self._in_force(entries) for entries in self._entries.values()]

    def close(self) -> None:
        self._reader.close()
        self._feed.close()

    def _in_force(self, entries: dict[str, bytes]) -> Settings:
        return settings_in_force(InForce(self._settings, entries).arms, entries)

    def _catch_up(self) -> None:
        ends = self._cluster.offsets(self._reader.topic, self._entries, "stable")
        spans = {number: range(self._positions[number], end) for number, end in ends.items()}
        for number, fetched in self._reader.read_spans(spans):
            self._positions[number] = fetched.position
            self._fold_whole_transactions(number, fetched.messages)
        deadline = self._cluster.monotonic() + PATIENCE_SEC
        while True:
            players = self._feed.poll()
            if self._feed.loaded:
                return
            if players:
                deadline = self._cluster.monotonic() + PATIENCE_SEC
            elif self._cluster.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "Kafka stopped answering"))

    def _fold_whole_transactions(self, number: int, messages: list[Message]) -> None:
        partial, checkpoint = self._partial[number], CHECKPOINT_KEY.encode()
        for message in messages:
            if message.key() == checkpoint:
                fold(self._entries[number], partial)
                partial.clear()
            else:
                partial.append(message)
