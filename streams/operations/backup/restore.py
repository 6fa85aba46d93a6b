"""Fills an empty deployment from a backup, with any prefix and any number of partitions.

1. One transaction writes the live settings, and marks every partition of the two changelogs. From
   then on the ratings and form services refuse to start.
2. The entries follow, in as many transactions as it takes. Writing one twice changes nothing, so
   a restore that was interrupted is simply run again.
3. The erasures that the backup does not reflect go into `results`. The ratings service carries
   them out itself when it starts, since an erasure also changes the opponents' entries.
4. A last transaction takes the marks away.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from evenmatch.schemas.errors import StateError
from evenmatch.schemas.records import Erase, Form, Rating
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import SettingsVersion
from evenmatch.streams.cluster.restore_mark import MARK_KEY
from evenmatch.streams.cluster.topics import Topics, ensure_topics, partition_for
from evenmatch.streams.loop.transactions import ANY_PARTITION
from evenmatch.streams.operations.backup.erasures import later_erasures
from evenmatch.streams.operations.backup.file import BackupFile, Entry, Section
from evenmatch.streams.operations.backup.target import Write, Writer, is_resumed, require_stopped
from evenmatch.streams.services.settings_feed import VERSION_KEY
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.schema_topic import publish_schemas

_TOPICS = (
    "results", "telemetry", "ratings", "form", "ratings-changelog", "form-changelog", "schemas",
)  # fmt: skip
# The key of a ladder's entry is a JSON array whose second item is the ladder's name.
_read_key = msgspec.json.Decoder(list[Any]).decode
_read_published = msgspec.msgpack.Decoder(Rating | Form).decode


class Restored(NamedTuple):
    erased: int  # Players who were erased again.
    knows_every_erasure: bool


def restore(settings: Settings, backup: BackupFile, erased: Iterable[Erase] = ()) -> Restored:
    """`erased` adds erasures that the cluster no longer holds. Raises EvenmatchError."""
    kafka, header, mark = settings.kafka, backup.header, backup.header.id.encode()
    later = later_erasures(settings, header, erased)
    is_resumed(kafka, mark)  # Refuses before a writer is opened, which would stop another restore.
    partitions = ensure_topics(kafka, _TOPICS)
    publish_schemas(kafka)
    with closing(Codec(kafka, settings.limits)) as codec, closing(Writer(kafka)) as writer:
        plan = _Plan(Topics(kafka), codec, partitions, later.by_player)
        if not is_resumed(kafka, mark):
            if header.counts[Section.SETTINGS]:
                ensure_topics(kafka, ["settings"])
            versions = takewhile(lambda entry: entry[0] is Section.SETTINGS, backup.entries())
            writer.write_at_once([*plan.writes_of(versions), *plan.marks(mark)])
        # A service that started just before the marks were written has not seen them.
        require_stopped(kafka)
        rest = (entry for entry in backup.entries() if entry[0] is not Section.SETTINGS)
        writer.write_all(plan.writes_of(rest))
        writer.write_all(plan.settings_in_force(header.settings_in_force))
        if plan.erased:
            ensure_topics(kafka, ["erasures"])
            writer.write_all(plan.erasures())
        writer.write_at_once(plan.marks(None))
    return Restored(len(plan.erased), later.is_complete)


class _Plan:
    """Where each entry goes in the new deployment."""

    def __init__(
        self,
        topics: Topics,
        codec: Codec,
        partitions: Mapping[str, int],
        erased: Mapping[str, Erase],
    ) -> None:
        self.erased = dict(erased)
        self._topics, self._codec, self._partitions = topics, codec, partitions

    def marks(self, mark: bytes | None) -> Iterator[Write]:
        for topic in (self._topics.ratings_changelog, self._topics.form_changelog):
            yield from self._in_every_partition(topic, MARK_KEY, mark)

    def writes_of(self, entries: Iterable[Entry]) -> Iterator[Write]:
        """An erased player gets a tombstone, in case an interrupted restore has written them."""
        topics = self._topics
        for section, key, value in entries:
            match section:
                case Section.SETTINGS:
                    yield topics.settings, key, _without_experiment(value), 0
                case Section.PENDING_ERASURES:
                    self.erased.setdefault(key.decode(), msgspec.msgpack.decode(value, type=Erase))
                case Section.LADDERS:
                    ladder = _read_key(key)[1].encode()
                    home = partition_for(ladder, self._partitions[topics.ratings_changelog])
                    yield topics.ratings_changelog, key, value, home
                case Section.BASELINES:
                    kept = None if key.decode(errors="replace") in self.erased else value
                    yield topics.form_changelog, key, kept, ANY_PARTITION
                case Section.RATINGS | Section.FORMS:
                    record = _read_published(value)
                    topic, key, value = self._codec.encode(record)
                    yield topic, key, None if record.player in self.erased else value, ANY_PARTITION

    def settings_in_force(self, stored: bytes | None) -> Iterator[Write]:
        """Without them, a ladder would be opened under the model in the service's own file."""
        if stored is not None:
            changelog, stored = self._topics.ratings_changelog, _without_experiment(stored)
            yield from self._in_every_partition(changelog, VERSION_KEY.encode(), stored)

    def erasures(self) -> Iterator[Write]:
        for erasure in self.erased.values():
            topic, key, value = self._codec.encode(erasure)
            yield from self._in_every_partition(self._topics.results, key, value)
            yield topic, key, value, 0

    def _in_every_partition(self, topic: str, key: bytes, value: bytes | None) -> Iterator[Write]:
        return ((topic, key, value, number) for number in range(self._partitions[topic]))


def _without_experiment(stored: bytes) -> bytes:
    """What an experiment has measured is not in a backup, so it cannot go on."""
    with suppress(StateError):  # The services pass over what they cannot read.
        if (version := SettingsVersion.decode(stored)).experiment is not None:
            return replace(version, experiment=None).encode()
    return stored
