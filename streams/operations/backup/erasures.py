"""Finds the erasures that a backup does not reflect, so that a restore brings no one back."""

from collections.abc import Container, Iterable
from contextlib import closing, suppress
from typing import NamedTuple

from confluent_kafka import Message
from msgspec.structs import replace

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Erase
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.connection import require_broker
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.operations.backup.file import Header
from evenmatch.streams.operations.direct import ends_of, needing, partition_count, scan
from evenmatch.streams.wire.codec import Codec

# An erasure is dated when its command begins, by the operator's clock. So one that is dated up to
# this long before a backup may have been written after it.
_DOUBTFUL_SEC = 86_400


class LaterErasures(NamedTuple):
    by_player: dict[str, Erase]
    # Whether the first deployment's `erasures` could be read all the way back to the backup.
    is_complete: bool


def erasure_in(codec: Codec, message: Message) -> Erase | None:
    with suppress(RecordError):
        fields = codec.decode(message.topic() or "", message.value())
        if fields["type"] == "erase" and isinstance(record := parse_record(fields), Erase):
            return record if record.at else replace(record, at=message.timestamp()[1] / 1000)
    return None


def recent_times(codec: Codec, erasures: Iterable[Message], now: float) -> frozenset[float]:
    """A backup knows the erasures that it reflects by their times, which name no one."""
    times = (erasure.at for each in erasures if (erasure := erasure_in(codec, each)))
    return frozenset(at for at in times if at and at > now - _DOUBTFUL_SEC)


def later_erasures(settings: Settings, header: Header, listed: Iterable[Erase]) -> LaterErasures:
    """Of those listed, and of those on the cluster under the backup's prefix or the new one.

    One that came before the backup is left out: the player may have started anew since.
    """
    known, found = require_broker(settings.kafka).topics, list(listed)
    for prefix in {header.prefix, settings.kafka.prefix}:
        kafka = replace(settings.kafka, prefix=prefix)
        if (topic := Topics(kafka).erasures) in known:
            with closing(Codec(kafka, settings.limits)) as codec:
                found += filter(None, (erasure_in(codec, each) for each in scan(kafka, topic)))
    later = {each.player: each for each in found if _is_later(each, header)}
    return LaterErasures(later, _are_all_kept(settings, header, known.keys()))


def _is_later(erasure: Erase, header: Header) -> bool:
    if erasure.at is None:
        return True
    return erasure.at > header.taken_at - _DOUBTFUL_SEC and erasure.at not in header.recent_erasures


def _are_all_kept(settings: Settings, header: Header, known: Container[str]) -> bool:
    topics, cluster = Topics(replace(settings.kafka, prefix=header.prefix)), Cluster(settings.kafka)
    if topics.results not in known:
        return False
    with needing("Describe", topics.erasures):
        if cluster.describe(topics.results).id != header.deployment:
            return False
        if not partition_count(cluster, topics.erasures):
            return not header.next_erasure
        return ends_of(cluster, topics.erasures, [0], "first")[0] <= header.next_erasure
