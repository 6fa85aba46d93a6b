"""The topics: their names, what they hold, and creating or checking them."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from confluent_kafka import KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ClusterMetadata,
)
from confluent_kafka.cimpl import NewTopic, murmur2

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.connection import (
    ClusterError,
    admin_config,
    as_cluster_error,
    require_broker,
)
from evenmatch.streams.cluster.deadlines import with_deadlines
from evenmatch.streams.cluster.topic_admin import (
    COMPACTION_LAG,
    TooFewBrokersError,
    create_as_allowed,
    set_config,
    visible_configs,
    wait_for_leaders,
)

log = logging.getLogger("evenmatch.topics")

SOUND_REPLICAS = 3
_CLUSTERS_OWN_REPLICAS = -1
DAY_MS = 86_400_000
# Without this deadline, Kafka compacts a topic only once half of it is out of date, so an erased
# player's records can stay for good. A week is the least that Confluent Cloud takes.
LONGEST_COMPACTION_LAG_MS = 30 * DAY_MS
NEVER_MS = 2**62
# Kafka never compacts the segment being written, which by default grows for a week or to 1 GiB.
COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(64 << 20),
    "segment.ms": "3600000",
    COMPACTION_LAG: str(7 * DAY_MS),
}


class TopicSpec(NamedTuple):
    # Record types. JSON with no `type` is read as the first.
    holds: tuple[str, ...] = ()
    compacted: bool = False
    partitioned_like: str | None = None
    partitions: int | None = None
    # Made by the first use of its feature, so that nobody else needs a right to it.
    optional: bool = False
    names_players: bool = True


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
    "schemas": TopicSpec(compacted=True, partitions=1, names_players=False),
    "dead-letters": TopicSpec(),
    "matcher-changelog": TopicSpec(compacted=True, partitioned_like="tickets"),
    "ratings-changelog": TopicSpec(compacted=True, partitioned_like="results"),
    "form-changelog": TopicSpec(compacted=True, partitioned_like="telemetry"),
    "settings": TopicSpec(compacted=True, partitions=1, optional=True, names_players=False),
    "experiments": TopicSpec(compacted=True, partitions=1, optional=True, names_players=False),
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
        self.experiments = prefix + "experiments"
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
        for topic, config in visible_configs(admin, existing).items():
            if fault := cleanup_fault(topic, specs[topic], config["cleanup.policy"]):
                raise ClusterError(fault)
        for topic in existing:
            if fault := copies_fault(kafka, cluster, topic):
                log.warning("%s", fault)
        if missing := [topic for topic in specs if topic not in existing]:
            _create(kafka, admin, cluster, {topic: specs[topic] for topic in missing})
            cluster = wait_for_leaders(admin, missing)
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


def compaction_fault(topic: str, spec: TopicSpec, config: Mapping[str, str]) -> str | None:
    lag_ms = int(config.get(COMPACTION_LAG, NEVER_MS))
    if not (spec.compacted and spec.names_players) or lag_ms <= LONGEST_COMPACTION_LAG_MS:
        return None
    has = f"no {COMPACTION_LAG}" if lag_ms >= NEVER_MS else f"{COMPACTION_LAG}={lag_ms}"
    return (
        f"topic {topic} has {has}, so an erased player may stay on Kafka's disks for over 30 days; "
        f"set it to {COMPACTED[COMPACTION_LAG]}"
    )


def copies_fault(kafka: KafkaSettings, cluster: ClusterMetadata, topic: str) -> str | None:
    wanted = kafka.replication_factor or min(SOUND_REPLICAS, len(cluster.brokers))
    listed = cluster.topics[topic].partitions.values() if topic in cluster.topics else ()
    copies = min((len(each.replicas) for each in listed), default=wanted)
    if copies >= wanted:
        return None
    return (
        f"topic {topic} has a replication factor of only {copies}; "
        f"raise it to {wanted} with kafka-reassign-partitions.sh"
    )


def give_compaction_a_deadline(kafka: KafkaSettings) -> None:
    """For compacted topics that were made without one. Warns where the cluster does not let us."""
    known = _partition_counts(require_broker(kafka))
    specs = {kafka.prefix + name: spec for name, spec in SPECS.items() if spec.compacted}
    admin = with_deadlines(AdminClient(admin_config(kafka)))
    with as_cluster_error("read the topics' settings"):
        configs = visible_configs(admin, [topic for topic in specs if topic in known])
    faults = {
        topic: fault
        for topic, config in configs.items()
        # A deadline that the operator chose is theirs, however long.
        if int(config.get(COMPACTION_LAG, NEVER_MS)) >= NEVER_MS
        and (fault := compaction_fault(topic, specs[topic], config))
    }
    lag_ms = COMPACTED[COMPACTION_LAG]
    for topic, fault in faults.items():
        try:
            set_config(admin, topic, COMPACTION_LAG, lag_ms)
            log.info("gave compaction a deadline", extra={"topic": topic, COMPACTION_LAG: lag_ms})
        except KafkaException as refusal:
            log.warning("%s", fault, extra={"cause": refusal.args[0].str()})


def creation_refusal(kafka: KafkaSettings, cluster: ClusterMetadata, name: str) -> str | None:
    """Why the topic could not be created. It is not."""
    admin = with_deadlines(AdminClient(admin_config(kafka)))
    try:
        _create(kafka, admin, cluster, {kafka.prefix + name: SPECS[name]}, only_asking=True)
    except ClusterError as error:
        return str(error)
    return None


def _partition_counts(cluster: ClusterMetadata) -> dict[str, int]:
    """A topic that another process is creating may be listed before its partitions are."""
    return {name: len(each.partitions) for name, each in cluster.topics.items() if each.partitions}


def _create(
    kafka: KafkaSettings,
    admin: AdminClient,
    cluster: ClusterMetadata,
    specs: dict[str, TopicSpec],
    only_asking: bool = False,
) -> None:
    """With three copies if the cluster can hold them, and else with its own default.

    The brokers that are up say nothing of its size: Kafka places copies on one that is down too.
    """

    def create_with(replicas: int) -> None:
        topics = [_new_topic(kafka, cluster, name, spec, replicas) for name, spec in specs.items()]
        create_as_allowed(admin, topics, only_asking)

    try:
        create_with(kafka.replication_factor or SOUND_REPLICAS)
    except TooFewBrokersError:
        if kafka.replication_factor:
            raise
        create_with(_CLUSTERS_OWN_REPLICAS)


def _new_topic(
    kafka: KafkaSettings, cluster: ClusterMetadata, name: str, spec: TopicSpec, replicas: int
) -> NewTopic:
    partitions = spec.partitions or kafka.partitions
    if spec.partitioned_like:
        source = kafka.prefix + spec.partitioned_like
        partitions = _partition_counts(cluster).get(source, partitions)
    config = dict(COMPACTED) if spec.compacted else {"cleanup.policy": "delete"}
    if replicas != _CLUSTERS_OWN_REPLICAS:
        config["min.insync.replicas"] = "2" if replicas >= SOUND_REPLICAS else "1"
    return NewTopic(name, partitions, replicas, config=config)
