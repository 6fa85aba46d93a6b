"""The file in which `tail --resume` keeps how far it has printed."""

import os
import stat
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from evenmatch.cli.whole_file import written_whole
from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.groupless import Place
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.operations.direct import ends_of, needing, partition_count

FORMAT = 1
_MAX_BYTES = 1 << 20


class _Stored(Struct, frozen=True):
    format: int
    topic: str
    topic_id: str
    offsets: dict[int, int]  # The next to print, by partition. A negative one is the oldest.


class Bookmark:
    """Raises EvenmatchError."""

    def __init__(self, path: Path, kafka: KafkaSettings, topic: str) -> None:
        self._path, self._topic, self._cluster = path, topic, Cluster(kafka)
        self._stored = _read(path, topic)
        self._topic_id = ""

    def starts(self) -> tuple[dict[Place, int] | None, list[str]]:
        """Where to go on, or None the first time; and what has been missed for good meanwhile."""
        topic, stored = self._topic, self._stored
        if stored is None:
            return None, []
        if not stored.offsets:
            return {}, []
        with needing("Read", topic):
            exists = partition_count(self._cluster, topic) > 0
            if not exists or self._id() != stored.topic_id:
                return {}, [f"{topic} was deleted since {self._path} was written; starting afresh"]
            firsts = ends_of(self._cluster, topic, list(stored.offsets), "first")
        missed = [
            f"partition {number}: Kafka deleted offsets {offset} to {firsts[number] - 1} unread"
            for number, offset in stored.offsets.items()
            if 0 <= offset < firsts[number]
        ]
        return {(topic, n): max(offset, firsts[n]) for n, offset in stored.offsets.items()}, missed

    def save(self, positions: Mapping[Place, int]) -> None:
        """Call it once all before these offsets has been flushed to standard output."""
        offsets = {number: offset for (_, number), offset in positions.items()}
        topic_id = self._id() if offsets else ""  # With no offsets, the topic is yet to be made.
        if (reached := _Stored(FORMAT, self._topic, topic_id, offsets)) == self._stored:
            return
        try:
            if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
                os.fsync(sys.stdout.fileno())  # Or a power cut could take lines that count as read.
            with written_whole(self._path) as out:
                out.write(msgspec.json.encode(reached))
        except OSError as error:
            raise EvenmatchError(f"cannot write {self._path}: {error.strerror}") from None
        self._stored = reached

    def _id(self) -> str:
        if not self._topic_id:
            with needing("Read", self._topic):
                self._topic_id = self._cluster.describe(self._topic).id
        return self._topic_id


def _read(path: Path, topic: str) -> _Stored | None:
    try:
        with path.open("rb") as file:
            stored = msgspec.json.decode(file.read(_MAX_BYTES), type=_Stored)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise EvenmatchError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, ValueError):
        raise EvenmatchError(
            f"{path} was not written by `tail --resume`; name a new file"
        ) from None
    if stored.format > FORMAT:
        raise EvenmatchError(f"{path} has format {stored.format}, from a later release")
    if stored.topic != topic:
        raise EvenmatchError(f"{path} keeps a place in {stored.topic}; give {topic} its own file")
    return stored
