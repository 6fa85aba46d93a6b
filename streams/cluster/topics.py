"""The topics: their names, what they hold, and creating or checking them."""

import logging
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ClusterMetadata,
    ConfigResource,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic, murmur2

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.connection import (
    ClusterError,
    admin_config,
    as_cluster_error,
    cluster_error,
    require_broker,
)
from evenmatch.streams.cluster.deadlines import GivenUpError, answer_within, with_deadlines

log = logging.getLogger("evenmatch.topics")

ADMIN_TIMEOUT_SEC = 30
SOUND_REPLICAS = 3
# Kafka never compacts the segment being written, which by default grows for a week or to 1 GiB.
COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(64 << 20), "segment.ms": "3600000"}
_SEGMENTS, _IN_SYNC = ("segment.bytes", "segment.ms"), ("min.insync.replicas",)
_DISPENSABLE = ((), _SEGMENTS, _IN_SYNC, _SEGMENTS + _IN_SYNC)
_REFUSED = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)


class TopicSpec(NamedTuple):
    # Record types. JSON with no `type` is read as the first.
    holds: tuple[str, ...] = ()
    compacted: bool = False
    partitioned_like: str | None = None
    partitions: int | None = None
    # Made by the first use of its feature, so that nobody else needs a right to it.
    optional: bool = False


SPECS = {
    "tickets": TopicSpec(("ticket", "cancel", "ready", "assignment", "abort", "leave", "finish")),
    "results": TopicSpec(("result", "rating", "season", "refund")),
    "telemetry": TopicSpec(("sample", "samples")),
    "lobbies": TopicSpec(("lobby",)),
    "backfills": TopicSpec(("backfill",)),
    "statuses": TopicSpec(("status",)),
    "outcomes": TopicSpec(("outcome",)),
    "ratings": TopicSpec(("rating",), compacted=True),
    "form": TopicSpec(("form",), compacted=True),
    "schemas": TopicSpec(compacted=True, partitions=1),
    "dead-letters": TopicSpec(),
    "matcher-changelog": TopicSpec(compacted=True, partitioned_like="tickets"),
    "ratings-changelog": TopicSpec(compacted=True, partitioned_like="results"),
    "form-changelog": TopicSpec(compacted=True, partitioned_like="telemetry"),
    "settings": TopicSpec(compacted=True, partitions=1, optional=True),
    "erasures": TopicSpec(("erase",), partitions=1, optional=True),
    "allocator-changelog": TopicSpec(compacted=True, partitioned_like="lobbies", optional=True),
}
# Each service's input. An erasure is written there too, so that it takes effect in order.
SOURCES = {"matcher": "tickets", "ratings": "results", "form": "telemetry"}
REQUIRED = tuple(name for name, spec in SPECS.items() if not spec.optional)


class Topics:
    """Full names, with the prefix."""

    def __init__(self, kafka: KafkaSettings) -> None:
        prefix = kafka.prefix
        self.tickets = prefix + "tickets"
        self.results = prefix + "results"
        self.telemetry = prefix + "telemetry"
        self.lobbies = prefix + "lobbies"
        self.backfills = prefix + "backfills"
        self.statuses = prefix + "statuses"
        self.outcomes = prefix + "outcomes"
        self.ratings = prefix + "ratings"
        self.form = prefix + "form"
        self.schemas = prefix + "schemas"
        self.dead_letters = prefix + "dead-letters"
        self.matcher_changelog = prefix + "matcher-changelog"
        self.ratings_changelog = prefix + "ratings-changelog"
        self.form_changelog = prefix + "form-changelog"
        self.settings = prefix + "settings"
        self.erasures = prefix + "erasures"
        self.allocator_changelog = prefix + "allocator-changelog"


@lru_cache(maxsize=4096)
def partition_for(key: bytes, partitions: int) -> int:
    """Where Java's default partitioner, and ours, puts this key."""
    hashed: int = murmur2(key, partitions)
    return hashed


def ensure_topics(kafka: KafkaSettings, only: Iterable[str] = REQUIRED) -> dict[str, int]:
    """Create the topics that are missing and check the others. `only` takes names without prefix.

    Returns the number of partitions by full name. Raises ClusterError, which names the topic.
    """
    only = list(only)
    specs = {kafka.prefix + name: SPECS[name] for name in only}
    cluster = require_broker(kafka)
    admin = with_deadlines(AdminClient(admin_config(kafka)))
    existing = [topic for topic in specs if topic in _partition_counts(cluster)]
    with as_cluster_error("set up the topics"):
        _check_cleanup(admin, {topic: specs[topic] for topic in existing})
        _warn_of_few_replicas(kafka, cluster, existing)
        if missing := [topic for topic in specs if topic not in existing]:
            _create(admin, [_new_topic(kafka, cluster, name, specs[name]) for name in missing])
            cluster = _wait_for_leaders(admin, missing)
    for fault in partition_faults(kafka, cluster, only):
        raise ClusterError(fault)
    counts = _partition_counts(cluster)
    return {topic: counts[topic] for topic in specs}


def partition_faults(
    kafka: KafkaSettings, cluster: ClusterMetadata, names: Iterable[str] = SPECS
) -> Iterator[str]:
    counts = _partition_counts(cluster)
    for name in names:
        topic, source = kafka.prefix + name, kafka.prefix + (SPECS[name].partitioned_like or name)
        if topic in counts and counts.get(source, counts[topic]) != counts[topic]:
            yield (
                f"topic {source} has {counts[source]} partitions and {topic} has {counts[topic]}. "
                "State is kept by partition, so the two must agree and may never change"
            )


def cleanup_fault(topic: str, spec: TopicSpec, policy: str) -> str | None:
    if (policy == "compact") if spec.compacted else ("compact" not in policy):
        return None
    return (
        f"topic {topic} has cleanup.policy={policy}, which would lose records; "
        f"it must be {'compact' if spec.compacted else 'delete'}"
    )


def creation_refusal(kafka: KafkaSettings, cluster: ClusterMetadata, name: str) -> str | None:
    """Why the topic could not be created. It is not."""
    topic = _new_topic(kafka, cluster, kafka.prefix + name, SPECS[name])
    try:
        _create(with_deadlines(AdminClient(admin_config(kafka))), [topic], only_asking=True)
    except ClusterError as error:
        return str(error)
    return None


def _partition_counts(cluster: ClusterMetadata) -> dict[str, int]:
    """A topic that another process is creating may be listed before its partitions are."""
    return {name: len(each.partitions) for name, each in cluster.topics.items() if each.partitions}


def _replicas(kafka: KafkaSettings, cluster: ClusterMetadata) -> int:
    return kafka.replication_factor or min(SOUND_REPLICAS, len(cluster.brokers))


def _new_topic(
    kafka: KafkaSettings, cluster: ClusterMetadata, name: str, spec: TopicSpec
) -> NewTopic:
    partitions = spec.partitions or kafka.partitions
    if spec.partitioned_like:
        source = kafka.prefix + spec.partitioned_like
        partitions = _partition_counts(cluster).get(source, partitions)
    replicas = _replicas(kafka, cluster)
    config = dict(COMPACTED) if spec.compacted else {"cleanup.policy": "delete"}
    config["min.insync.replicas"] = "2" if replicas >= SOUND_REPLICAS else "1"
    return NewTopic(name, partitions, replicas, config=config)


def _create(admin: AdminClient, topics: list[NewTopic], only_asking: bool = False) -> None:
    """Managed clusters keep some settings to themselves, so a refusal is tried without those."""
    for left_out in _DISPENSABLE:
        tried = {topic.topic: _without(topic, left_out) for topic in topics}
        asked = admin.create_topics(
            list(tried.values()), request_timeout=ADMIN_TIMEOUT_SEC, validate_only=only_asking
        )
        errors: dict[str, KafkaError] = {}
        for name, answer in asked.items():
            try:
                answer_within(answer, ADMIN_TIMEOUT_SEC, "create_topics")
            except GivenUpError:
                raise
            except KafkaException as refusal:
                errors[name] = refusal.args[0]
        if left_out and not only_asking and (made := sorted(tried.keys() - errors.keys())):
            log.warning(
                "the cluster refused some topic settings, so its own apply",
                extra={"settings": list(left_out), "topics": made},
            )
        topics = [t for t in topics if t.topic in errors and errors[t.topic].code() in _REFUSED]
        for name, error in errors.items():
            may_mend = error.code() in _REFUSED and left_out != _DISPENSABLE[-1]
            if not may_mend and error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise cluster_error(f"create topic {name}", error)
        if not topics:
            return


def _without(topic: NewTopic, names: tuple[str, ...]) -> NewTopic:
    config = {name: value for name, value in (topic.config or {}).items() if name not in names}
    return NewTopic(topic.topic, topic.num_partitions, topic.replication_factor, config=config)


def _wait_for_leaders(admin: AdminClient, names: list[str]) -> ClusterMetadata:
    deadline = time.monotonic() + ADMIN_TIMEOUT_SEC
    while True:
        cluster = admin.list_topics(timeout=ADMIN_TIMEOUT_SEC)
        led = {
            name
            for name, topic in cluster.topics.items()
            if topic.partitions and all(p.leader >= 0 for p in topic.partitions.values())
        }
        if led.issuperset(names):
            return cluster
        if time.monotonic() > deadline:
            raise ClusterError(f"topic {min(set(names) - led)} was created but has no leader")
        time.sleep(0.05)


def _check_cleanup(admin: AdminClient, specs: dict[str, TopicSpec]) -> None:
    if not specs:
        return
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in specs]
    described = admin.describe_configs(resources, request_timeout=ADMIN_TIMEOUT_SEC)
    for resource, config in described.items():
        try:
            entries = answer_within(config, ADMIN_TIMEOUT_SEC, "describe_configs")
        except KafkaException as error:
            # A role that may only write need not be allowed to read a topic's configuration, and
            # a topic that another process has just created may not be known to every broker yet.
            unseen = KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.UNKNOWN_TOPIC_OR_PART
            if error.args[0].code() in unseen:
                continue
            raise
        policy = entries["cleanup.policy"].value
        if fault := cleanup_fault(resource.name, specs[resource.name], policy):
            raise ClusterError(fault)


def _warn_of_few_replicas(kafka: KafkaSettings, cluster: ClusterMetadata, names: list[str]) -> None:
    for name in names:
        copies = [len(p.replicas) for p in cluster.topics[name].partitions.values()]
        if copies and min(copies) < _replicas(kafka, cluster):
            log.warning("topic %s has a replication factor of only %d", name, min(copies))
