"""Finds what a cluster lacks for some roles. It creates no topic and writes no record."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
    Uuid,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclOperation,
    AdminClient,
    ConfigResource,
    ResourceType,
)

from evenmatch.schemas.compatibility import incompatibilities
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.kafka_settings import reveal
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.wire_schemas import WriterSchema, own_schemas
from evenmatch.streams.cluster import topics
from evenmatch.streams.cluster.connection import (
    BATCH_BYTES,
    READER_GROUP,
    admin_config,
    as_cluster_error,
    is_forbidden,
    require_broker,
)
from evenmatch.streams.cluster.deadlines import answer_within, with_deadlines
from evenmatch.streams.cluster.rights import ROLES, WATCHED_TOPICS, Role
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.membership import SESSION_TIMEOUT_MS
from evenmatch.streams.loop.transactions import MAX_TIMEOUT_SEC
from evenmatch.streams.operations.direct import scan
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError

TIMEOUT_SEC = 15.0
# Kafka asks for the right to a group before it looks for the partition, so this commits nothing.
_NO_SUCH_PARTITION = 2**31 - 1


def missing(settings: Settings, roles: Iterable[str]) -> list[str]:
    """A line for each thing. Raises ClusterError if the cluster cannot be reached at all."""
    check = _Check(settings)
    with as_cluster_error("finish the check"):
        return list(dict.fromkeys(line for name in roles for line in check.role(ROLES[name])))


class _Check:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._kafka = settings, settings.kafka
        self._metadata = require_broker(settings.kafka)
        self._admin = with_deadlines(AdminClient(admin_config(settings.kafka)))
        self._cluster = Cluster(settings.kafka)

    def role(self, role: Role) -> Iterator[str]:
        used = (*role.reads, *role.writes, *(topics.REQUIRED if role.is_service else ()))
        for name in dict.fromkeys((*used, *(WATCHED_TOPICS[each] for each in role.watches))):
            yield from self._topic(name, role)
        for name in (READER_GROUP, *role.watches):
            yield from self._described_group(self._kafka.prefix + name)
        for name in role.groups:
            yield from self._group(self._kafka.prefix + name)
        if role.transactions:
            yield from self._transactions(self._kafka.prefix + role.transactions)
        if role.is_service:
            yield from topics.partition_faults(self._kafka, self._metadata)
            yield from self._session_timeout()
            yield from self._registry(role)

    def _ask(self, call: str, about: object, **options: object) -> Any:
        [answer] = getattr(self._admin, call)(
            about, request_timeout=TIMEOUT_SEC, **options
        ).values()
        return answer_within(answer, TIMEOUT_SEC, call)

    def _topic(self, name: str, role: Role) -> Iterator[str]:
        topic, spec = self._kafka.prefix + name, topics.SPECS[name]
        try:
            asked = TopicCollection([topic])
            found = self._ask("describe_topics", asked, include_authorized_operations=True)
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                if not spec.optional or name in role.writes:
                    yield _lacks(f"Describe on topic {topic}", failure.args[0])
            elif not spec.optional or name in role.writes:
                yield from self._creation(name)
            return
        if str(found.topic_id) == str(Uuid(0, 0)):
            yield "topics have no ids: Kafka 2.8 or later is needed"
        needs = {AclOperation.READ: role.reads, AclOperation.WRITE: role.writes}
        if role.is_service:
            needs[AclOperation.DESCRIBE_CONFIGS] = role.writes
        # A cluster that does not say what is allowed gives None.
        allowed = (
            list(needs) if found.authorized_operations is None else found.authorized_operations
        )
        for right, names in needs.items():
            if name in names and right not in allowed:
                yield f"the right {right.name.title().replace('_', '')} on topic {topic}"
        if fault := topics.copies_fault(self._kafka, self._metadata, topic):
            yield fault
        if AclOperation.DESCRIBE_CONFIGS in allowed:
            yield from self._topic_settings(topic, spec, found.partitions)
        if name == "schemas" and name in role.reads and AclOperation.READ in allowed:
            yield from self._schemas(topic)

    def _creation(self, name: str) -> Iterator[str]:
        if refusal := topics.creation_refusal(self._kafka, self._metadata, name):
            yield f"topic {self._kafka.prefix}{name} does not exist: {refusal}"

    def _topic_settings(
        self, topic: str, spec: topics.TopicSpec, parts: list[Any]
    ) -> Iterator[str]:
        config = self._cluster.config(topic)
        if fault := topics.cleanup_fault(topic, spec, config.get("cleanup.policy", "delete")):
            yield fault
        if fault := topics.compaction_fault(topic, spec, config):
            yield fault
        if (limit := int(config.get("max.message.bytes", BATCH_BYTES))) < BATCH_BYTES:
            yield f"topic {topic} has max.message.bytes={limit}; it must be {BATCH_BYTES} or more"
        copies, least = min(len(each.replicas) for each in parts), config.get("min.insync.replicas")
        # Two copies cannot do better, but they are enough only if the operator chose them.
        if least == "1" and copies > 1 and not copies == self._kafka.replication_factor == 2:
            yield f"topic {topic} has min.insync.replicas=1, so one lost broker may lose a commit"

    def _schemas(self, topic: str) -> Iterator[str]:
        seen = {schema.fingerprint for schema in own_schemas().values()}
        for text in {message.value() for message in scan(self._kafka, topic)}:
            with suppress(RecordError):  # Readers pass over junk too.
                if (schema := WriterSchema(text or b"")).fingerprint not in seen:
                    which = f"schema {schema.name} ({schema.fingerprint.hex()}) in {topic}"
                    yield from (f"{which}: {fault}" for fault in incompatibilities(schema))

    def _described_group(self, group: str) -> Iterator[str]:
        try:
            self._ask("describe_consumer_groups", [group])
        except KafkaException as failure:
            if failure.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                yield _lacks(f"Describe on group {group}", failure.args[0])

    def _group(self, group: str) -> Iterator[str]:
        nowhere = TopicPartition(topics.Topics(self._kafka).schemas, _NO_SUCH_PARTITION, 0)
        try:
            asked = [ConsumerGroupTopicPartitions(group, [nowhere])]
            error = self._ask("alter_consumer_group_offsets", asked).topic_partitions[0].error
        except KafkaException as failure:
            error = failure.args[0]
        if error is not None and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            yield _lacks(f"Read on group {group}", error)

    def _transactions(self, start: str) -> Iterator[str]:
        """Under an id that no service uses, so that none is fenced."""
        timeout_ms = int(MAX_TIMEOUT_SEC * 1000)
        config = {"transactional.id": f"{start}check", "transaction.timeout.ms": timeout_ms}
        try:
            with closing(self._cluster.producer(config)) as producer:
                producer.init_transactions(TIMEOUT_SEC)
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() == KafkaError.INVALID_TRANSACTION_TIMEOUT:
                yield f"transaction.max.timeout.ms must be {timeout_ms} or more"
            elif is_forbidden(error):
                yield _lacks(f"Write on transactional ids that start with {start}", error)
            else:
                yield f"transactions do not work: {error.str()}"

    def _session_timeout(self) -> Iterator[str]:
        ours = int(reveal(self._kafka.properties).get("session.timeout.ms", SESSION_TIMEOUT_MS))
        broker = ConfigResource(ResourceType.BROKER, str(min(self._metadata.brokers)))
        with suppress(KafkaException, KeyError):  # No role needs the right to ask this.
            least = self._ask("describe_configs", [broker])["group.min.session.timeout.ms"].value
            if ours < int(least):
                yield f"group.min.session.timeout.ms is {least}: set session.timeout.ms to that"

    def _registry(self, role: Role) -> Iterator[str]:
        """Only looks: a schema that may be registered need not be there yet."""
        if (registry := self._kafka.registry) and not registry.auto_register:
            outputs = set(role.writes) - set(role.reads) - {"dead-letters"}
            with closing(Codec(self._kafka)) as codec:
                for name in sorted(outputs):
                    try:
                        codec.prepare(self._kafka.prefix + name)
                    except SchemaUnavailableError as error:
                        yield str(error)


def _lacks(right: str, error: KafkaError) -> str:
    if is_forbidden(error):
        return f"the right {right}"
    return f"could not ask for the right {right}: {error.str()}"
