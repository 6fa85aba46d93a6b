"""Forgetting players: find what is kept, tell every service, and see which have done their part.

An erasure is written into each partition of the services' own input, behind all that was sent
before it. So a service that is stopped meets it when it starts, a restore cannot undo it, and
whatever is sent later starts the player anew. No list of erased players is kept.
"""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Literal

from confluent_kafka import KafkaException, TopicPartition
from msgspec import Struct

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.connection import ClusterError, ForbiddenError, require_broker
from evenmatch.streams.cluster.rights import WATCHED_TOPICS
from evenmatch.streams.cluster.topic_admin import COMPACTION_LAG
from evenmatch.streams.cluster.topics import (
    NEVER_MS,
    SOURCES,
    SPECS,
    Topics,
    ensure_topics,
    give_compaction_a_deadline,
    partition_for,
)
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.operations.direct import scan, write
from evenmatch.streams.operations.erasure_receipts import GATEWAY_GROUP
from evenmatch.streams.operations.snapshot import LiveState
from evenmatch.streams.operations.watch import Lags
from evenmatch.streams.wire.codec import Codec, parse_rating_key

MAX_PLAYERS = 1000
WAIT_SEC = 15.0
# A record goes with its whole segment, when the newest record there is old enough.
_DELETED_AFTER = ("segment.ms", "retention.ms")
# A tombstone's key names the player too. One compaction starts its time, and another removes it.
_COMPACTED_AFTER = (COMPACTION_LAG, "delete.retention.ms", COMPACTION_LAG)

# The last two are a gateway's. It has `missed` erasures that Kafka no longer holds, or it is
# `unknown`: none has left a receipt lately, so perhaps there is none.
Progress = Literal["done", "working", "stopped", "missed", "unknown"]


class Found(Struct):
    """What was kept of one player."""

    player: str
    ladders: list[str] = []
    form: bool = False
    tickets: list[str] = []


class Remains(Struct, frozen=True):
    """How long Kafka may still hold old records of a topic. None if no limit is known."""

    topic: str
    compacted: bool
    at_most_sec: float | None


class Erasure(Struct, frozen=True):
    found: list[Found]
    services: dict[str, Progress]
    remains: list[Remains]


def erase(settings: Settings, players: Sequence[str], wait_sec: float = WAIT_SEC) -> Erasure:
    """Safe to repeat. Waits up to `wait_sec` for the services that are running."""
    if not 0 < len(players) <= MAX_PLAYERS:
        raise RecordError(f"give 1 to {MAX_PLAYERS:,} players at a time")
    kafka, topics, at = settings.kafka, Topics(settings.kafka), time.time()
    with closing(Codec(kafka, settings.limits)) as codec:
        records = (parse_record({"player": player, "at": at}, "erase") for player in players)
        notices = [codec.encode(record)[1:] for record in records]
    known = require_broker(kafka).topics
    for name in SOURCES.values():
        if kafka.prefix + name not in known:
            raise ClusterError(
                f"topic {kafka.prefix + name} does not exist, or this needs Describe on it; "
                "nothing was erased. Is kafka.prefix right?"
            )
    try:
        ensure_topics(kafka, ["erasures"])
    except ForbiddenError as error:
        raise ForbiddenError(f"this needs Create on topic {topics.erasures}: {error}") from None

    found = {player: Found(player) for player in players}
    _find_tickets(settings, found)
    # A studio may have written to these two itself, where no service knows of the record.
    tombstones = {topics.ratings: _find_ratings(settings, found)}
    tombstones[topics.form] = _find_forms(settings, found)
    for topic, places in tombstones.items():
        write(kafka, topic, [(partition, key, None) for partition, key in sorted(places)])
    ends = {}
    for service, name in SOURCES.items():
        count = len(known[kafka.prefix + name].partitions)
        copies = [
            (number, key, value)
            for key, value in notices
            for number in ([partition_for(key, count)] if service == "form" else range(count))
        ]
        ends[service] = write(kafka, kafka.prefix + name, copies)
    # Last, so that a backup which sees an erasure here also finds it in the services' input.
    ends[GATEWAY_GROUP] = write(kafka, topics.erasures, [(0, *notice) for notice in notices])
    with suppress(ClusterError):  # The report shows a topic that still has no deadline.
        give_compaction_a_deadline(kafka)
    return Erasure(list(found.values()), _progress(settings, ends, wait_sec), _remains(settings))


def _find_tickets(settings: Settings, found: dict[str, Found]) -> None:
    with closing(LiveState(settings)) as state:
        for waiting in (each for matcher in state.matchers() for each in matcher.waiting()):
            for player in found.keys() & waiting.ticket.players:
                found[player].tickets.append(waiting.ticket.ticket_id)


def _find_ratings(settings: Settings, found: dict[str, Found]) -> set[tuple[int, bytes]]:
    latest: dict[tuple[int, bytes], bool] = {}
    for message in scan(settings.kafka, Topics(settings.kafka).ratings):
        with suppress(RecordError):
            if parse_rating_key(key := message.key() or b"")[1] in found:
                latest[message.partition() or 0, key] = message.value() is not None
    places = {place for place, is_kept in latest.items() if is_kept}
    for ladder, player in sorted({parse_rating_key(key) for _, key in places}):
        found[player].ladders.append(ladder)
    return places


def _find_forms(settings: Settings, found: dict[str, Found]) -> set[tuple[int, bytes]]:
    keys = {player.encode() for player in found}
    latest = {
        (message.partition() or 0, message.key() or b""): message.value() is not None
        for message in scan(settings.kafka, Topics(settings.kafka).form)
        if message.key() in keys
    }
    places = {place for place, is_kept in latest.items() if is_kept}
    for _, key in places:
        found[key.decode()].form = True
    return places


def _progress(
    settings: Settings, ends: dict[str, dict[int, int]], wait_sec: float
) -> dict[str, Progress]:
    """The erasure stands whatever happens here, so what cannot be learnt counts as `working`."""
    kafka, deadline = settings.kafka, time.monotonic() + wait_sec
    progress: dict[str, Progress] = dict.fromkeys(ends, "working")
    with suppress(ClusterError, KafkaException):
        cluster = Cluster(kafka)
        stopped = {lag.service for lag in Lags(settings).measure() if not lag.processes}
        for service, end in ends.items():
            topic = kafka.prefix + WATCHED_TOPICS[service]
            with closing(Reader(cluster, topic, kafka.prefix + service)) as reader:
                while progress[service] == "working":
                    reached = reader.committed(topic, end)
                    if all(each.offset >= end[each.partition] for each in reached):
                        progress[service] = "done"
                    elif service in stopped:
                        progress[service] = "stopped"
                    elif service == GATEWAY_GROUP and (gap := _gap(cluster, reached[0])):
                        progress[service] = gap
                    elif time.monotonic() > deadline:
                        break
                    else:
                        time.sleep(0.1)
    return progress


def _gap(cluster: Cluster, receipt: TopicPartition) -> Progress | None:
    if receipt.offset < 0:
        return "unknown"
    oldest = cluster.offsets(receipt.topic, [receipt.partition], "first")[receipt.partition]
    return "missed" if receipt.offset < oldest else None


def _remains(settings: Settings) -> list[Remains]:
    kafka = settings.kafka
    known, remains = require_broker(kafka).topics, []
    cluster = Cluster(kafka)
    for name, spec in SPECS.items():
        if (topic := kafka.prefix + name) not in known or not spec.names_players:
            continue
        try:
            config = cluster.config(topic)
        except KafkaException:  # The erasure stands, and so must its report.
            config = {}
        keys = _COMPACTED_AFTER if spec.compacted else _DELETED_AFTER
        parts = [int(config.get(key, -1)) for key in keys]
        is_bounded = all(0 <= part < NEVER_MS for part in parts)
        remains.append(Remains(topic, spec.compacted, sum(parts) / 1000 if is_bounded else None))
    return remains
