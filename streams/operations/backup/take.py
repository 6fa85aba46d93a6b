"""Takes a backup while the services run. It joins no group and writes nothing to Kafka.

1. Read the topics to their ends, again and again, until one round takes only a moment. A single
   round would not do: while it runs, compaction may drop a record that it has yet to read, in
   favour of a newer one past the end that it is heading for.
2. In a last round, stop each partition of `ratings-changelog` at a checkpoint, which is the last
   record of a transaction. So every ladder is as it was between two results.
3. Leave out of `ratings` what later transactions wrote, so that it agrees with the ladders.
4. Look for erasures in the input that the services have not read yet.
"""

import sqlite3
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import BinaryIO

import msgspec
from confluent_kafka import Message, TopicPartition

from evenmatch.schemas.errors import EvenmatchError, RecordError, StateError
from evenmatch.schemas.records import Erase, Rating
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import SettingsVersion
from evenmatch.streams.cluster.connection import ClusterError, require_broker
from evenmatch.streams.cluster.restore_mark import MARK_KEY, UnfinishedRestoreError
from evenmatch.streams.cluster.topics import SOURCES, Topics, partition_for
from evenmatch.streams.loop.changelog import (
    CHECKPOINT_KEY,
    Checkpoint,
    decode_checkpoint,
    signed_offset,
)
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.operations.backup.erasures import erasure_in, recent_times
from evenmatch.streams.operations.backup.file import Entry, Header, Section, write_backup
from evenmatch.streams.operations.backup.latest import LatestValues
from evenmatch.streams.operations.backup.topic_copy import TopicCopy
from evenmatch.streams.operations.direct import ends_of, needing, partition_count
from evenmatch.streams.services.settings_feed import VERSION_KEY
from evenmatch.streams.wire.codec import Codec, parse_rating_key

# Too short for Kafka to fill a segment, close it and compact it.
SHORT_ROUND_SEC = 10.0
MAX_ROUNDS = 30
# Settings come after the ladders, so that they hold every version that a ladder has taken up.
TOPIC_OF = {
    Section.LADDERS: "ratings-changelog",
    Section.RATINGS: "ratings",
    Section.BASELINES: "form-changelog",
    Section.FORMS: "form",
    Section.SETTINGS: "settings",
}
_SERVICES = ("ratings", "form")
_CHECKPOINT_KEY, _VERSION_KEY = CHECKPOINT_KEY.encode(), VERSION_KEY.encode()


def back_up(settings: Settings, out: BinaryIO) -> Header:
    """Raises EvenmatchError, or the OSError of `out`."""
    kafka = settings.kafka
    require_broker(kafka)
    try:
        with closing(Codec(kafka, settings.limits)) as codec, closing(LatestValues()) as latest:
            backup = _Backup(settings, codec, latest)
            header = backup.take()
            write_backup(out, header, backup.entries())
    except sqlite3.Error as error:
        raise EvenmatchError(f"cannot keep a working copy in TMPDIR: {error}") from None
    return header


class _Backup:
    def __init__(self, settings: Settings, codec: Codec, latest: LatestValues) -> None:
        self._prefix, self._topics = settings.kafka.prefix, Topics(settings.kafka)
        self._cluster, self._codec, self._latest = Cluster(settings.kafka), codec, latest
        self._copies = {
            section: TopicCopy(self._cluster, self._prefix, name)
            for section, name in TOPIC_OF.items()
        }
        # By partition of `ratings-changelog`, its latest entries that belong to no ladder.
        self._own: defaultdict[int, dict[bytes, Message]] = defaultdict(dict)

    def take(self) -> Header:
        results = self._topics.results
        with needing("Describe", results):
            if not partition_count(self._cluster, results):
                raise ClusterError(f"there is no topic {results}; is kafka.prefix right?")
            source = self._cluster.describe(results)
        self._catch_up()
        taken_at, committed = time.time(), {name: self._committed(name) for name in _SERVICES}
        self._read_to_checkpoints()
        if any(MARK_KEY in own for own in self._own.values()):
            raise UnfinishedRestoreError
        self._require_whole_changelog(committed["ratings"])
        self._read_ratings_as_of_checkpoints(source.partitions)
        for section in (Section.BASELINES, Section.FORMS, Section.SETTINGS):
            self._read_on(section)

        # `erase` writes to this topic last, so whatever is in it now is found in the input below.
        erasures = TopicCopy(self._cluster, self._prefix, "erasures")
        recent = recent_times(self._codec, erasures.records(), taken_at)
        unread = self._note_pending_erasures(source.id)
        self._erase_pending_baselines(committed["form"])
        return Header(
            uuid.uuid4().hex,
            taken_at,
            self._prefix,
            source.id,
            {section: self._latest.count(section) for section in Section},
            unread,
            self._newest_settings_in_force(),
            erasures.positions.get(0, 0),
            recent,
        )

    def entries(self) -> Iterator[Entry]:
        for section in Section:
            for key, value in self._latest.values(section):
                if section not in (Section.RATINGS, Section.FORMS):
                    yield section, key, value
                    continue
                # On the topic a record names its schema by an id that another cluster may lack.
                with suppress(RecordError):  # The matcher skips an unreadable one too.
                    [record] = self._codec.read(self._copies[section].topic, value)
                    yield section, key, msgspec.msgpack.encode(record)

    def _catch_up(self) -> None:
        for _ in range(MAX_ROUNDS):
            began = time.monotonic()
            for section in TOPIC_OF:
                self._read_on(section)
            if time.monotonic() - began < SHORT_ROUND_SEC:
                return
        raise ClusterError("the topics grow faster than the backup can read them")

    def _read_on(self, section: Section) -> None:
        for number, messages in self._copies[section].read_on():
            self._keep(section, number, messages)

    def _keep(self, section: Section, number: int, messages: Iterable[Message]) -> None:
        records = []
        for message in messages:
            key, value = message.key() or b"", message.value()
            if section is not Section.LADDERS or not key.startswith((b"\0", MARK_KEY)):
                records.append((key, value))
            elif value is None:
                self._own[number].pop(key, None)
            else:
                self._own[number][key] = message
        self._latest.put(section, records)

    def _read_to_checkpoints(self) -> None:
        """What is left over is the start of a transaction that was being written."""
        unfinished: defaultdict[int, list[Message]] = defaultdict(list)
        for number, messages in self._copies[Section.LADDERS].read_on():
            for message in messages:
                unfinished[number].append(message)
                if message.key() in (_CHECKPOINT_KEY, MARK_KEY):
                    self._keep(Section.LADDERS, number, unfinished.pop(number))

    def _read_ratings_as_of_checkpoints(self, partitions: int) -> None:
        def is_in_time(message: Message) -> bool:
            try:
                ladder = parse_rating_key(message.key())[0]
                own = self._own[partition_for(ladder.encode(), partitions)]
                if message.value() is None or _CHECKPOINT_KEY not in own:
                    return message.value() is None
                [rating] = self._codec.read(self._topics.ratings, message.value())
            except RecordError:
                return False
            assert isinstance(rating, Rating)  # The codec lets no other type through.
            # A transaction writes its ratings before its checkpoint. The rating's own time serves
            # where the broker stamps records, since it may append them in another order.
            made_ms = min(message.timestamp()[1], (rating.at or float("inf")) * 1000)
            return made_ms <= own[_CHECKPOINT_KEY].timestamp()[1]

        for number, messages in self._copies[Section.RATINGS].read_on():
            self._keep(Section.RATINGS, number, filter(is_in_time, messages))

    def _newest_settings_in_force(self) -> bytes | None:
        stored = [
            own[_VERSION_KEY].value() or b"" for own in self._own.values() if _VERSION_KEY in own
        ]
        return max(stored, key=lambda each: SettingsVersion.decode(each).version, default=None)

    def _committed(self, service: str) -> list[TopicPartition]:
        """A service commits an offset no sooner than the state that the records before it made."""
        topic = self._prefix + SOURCES[service]
        with (
            needing("Describe", topic),
            closing(Reader(self._cluster, topic, self._prefix + service)) as reader,
        ):
            numbers = range(partition_count(self._cluster, topic))
            return reader.committed(topic, numbers) if numbers else []

    def _checkpoints(self) -> dict[int, Checkpoint]:
        return {
            number: decode_checkpoint(own[_CHECKPOINT_KEY].value() or b"")
            for number, own in self._own.items()
            if _CHECKPOINT_KEY in own
        }

    def _require_whole_changelog(self, committed: list[TopicPartition]) -> None:
        """Otherwise a backup that lacks ladders would take the place of the one that has them."""
        reached = {number: each.offset for number, each in self._checkpoints().items()}
        for each in committed:
            ours = signed_offset(each.topic, each.partition, each.offset)
            if each.metadata == ours.metadata and reached.get(each.partition, -1) < each.offset:
                raise StateError(
                    f"{self._topics.ratings_changelog} has lost records in partition "
                    f"{each.partition}, so no backup was taken; restore an earlier one"
                )

    def _note_pending_erasures(self, topic_id: str) -> int:
        """Returns how many other records the ratings service has yet to read."""
        starts = {
            number: checkpoint.offset if checkpoint.topic_id == topic_id else 0
            for number, checkpoint in self._checkpoints().items()
        }
        unread = 0
        for erasure in self._unread("results", starts):
            if erasure is None:
                unread += 1
            else:
                pending = erasure.player.encode(), msgspec.msgpack.encode(erasure)
                self._latest.put(Section.PENDING_ERASURES, [pending])
        return unread

    def _erase_pending_baselines(self, committed: list[TopicPartition]) -> None:
        starts = {each.partition: each.offset for each in committed}
        if self._latest.count(Section.BASELINES):
            for erasure in filter(None, self._unread("telemetry", starts)):
                for section in (Section.BASELINES, Section.FORMS):
                    self._latest.put(section, [(erasure.player.encode(), None)])

    def _unread(self, name: str, starts: Mapping[int, int]) -> Iterator[Erase | None]:
        """For each record of an input from these offsets on, the erasure if it is one."""
        topic = self._prefix + name
        with needing("Read", topic):
            firsts = ends_of(self._cluster, topic, list(starts), "first") if starts else {}
        kept = {number: max(start, firsts[number]) for number, start in starts.items()}
        for message in TopicCopy(self._cluster, self._prefix, name, kept).records():
            yield erasure_in(self._codec, message)
