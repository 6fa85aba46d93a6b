"""The admin client's calls on topics, on clusters that refuse or hide some settings."""

import logging
import time
from itertools import combinations

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ClusterMetadata,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from evenmatch.streams.cluster.connection import (
    ClusterError,
    cluster_error,
)
from evenmatch.streams.cluster.deadlines import GivenUpError, answer_within

log = logging.getLogger("evenmatch.topics")

ADMIN_TIMEOUT_SEC = 30
COMPACTION_LAG = "max.compaction.lag.ms"
# What a cluster may refuse, the least needed first, and each choice of these to do without.
_WISHES = (("segment.bytes", "segment.ms"), ("min.insync.replicas",), (COMPACTION_LAG,))
_DISPENSABLE = [sum(some, ()) for n in range(len(_WISHES) + 1) for some in combinations(_WISHES, n)]
_REFUSED = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)


class TooFewBrokersError(ClusterError):
    """The cluster cannot hold so many copies."""


def create_as_allowed(admin: AdminClient, topics: list[NewTopic], only_asking: bool) -> None:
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
            if error.code() == KafkaError.INVALID_REPLICATION_FACTOR:
                raise TooFewBrokersError(f"cannot create topic {name}: {error.str()}")
            may_mend = error.code() in _REFUSED and left_out != _DISPENSABLE[-1]
            if not may_mend and error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise cluster_error(f"create topic {name}", error)
        if not topics:
            return


def _without(topic: NewTopic, names: tuple[str, ...]) -> NewTopic:
    config = {name: value for name, value in (topic.config or {}).items() if name not in names}
    return NewTopic(topic.topic, topic.num_partitions, topic.replication_factor, config=config)


def wait_for_leaders(admin: AdminClient, names: list[str]) -> ClusterMetadata:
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


def visible_configs(admin: AdminClient, topics: list[str]) -> dict[str, dict[str, str]]:
    """The settings of those topics that we may see."""
    if not topics:
        return {}
    configs = {}
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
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
        configs[resource.name] = {name: each.value for name, each in entries.items() if each.value}
    return configs


def set_config(admin: AdminClient, topic: str, name: str, value: str) -> None:
    """Leaves the topic's other settings as they are."""
    change = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[change])
    asked = admin.incremental_alter_configs([resource], request_timeout=ADMIN_TIMEOUT_SEC)
    answer_within(asked[resource], ADMIN_TIMEOUT_SEC, "incremental_alter_configs")
