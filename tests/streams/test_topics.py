import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic
from msgspec.structs import replace

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.settings import Settings
from evenmatch.streams.broker import LocalCluster
from evenmatch.streams.cluster.connection import (
    ClusterError,
    admin_config,
    producer_config,
    require_broker,
)
from evenmatch.streams.cluster.topics import (
    SPECS,
    Topics,
    ensure_topics,
    give_compaction_a_deadline,
    partition_for,
)
from evenmatch.streams.operations.check import missing
from tests.faults.rig import wait_for


def create(kafka, name, partitions, **config):
    admin = AdminClient(admin_config(kafka))
    topic = kafka.prefix + name
    config = {key.replace("_", "."): value for key, value in config.items()}
    admin.create_topics([NewTopic(topic, partitions, 1, config=config)])[topic].result()
    while topic not in admin.list_topics(timeout=10).topics:
        time.sleep(0.05)


def topic_config(kafka, topic):
    admin = AdminClient(admin_config(kafka))
    [described] = admin.describe_configs([ConfigResource("topic", topic)]).values()
    return {name: entry.value for name, entry in described.result().items()}


def test_creates_every_topic_and_a_second_call_changes_nothing(kafka_settings):
    kafka = kafka_settings.kafka
    topics = Topics(kafka)
    optional = {topics.settings, topics.erasures, topics.experiments, topics.allocator_changelog}
    assert ensure_topics(kafka).keys() == set(vars(topics).values()) - optional
    counts = ensure_topics(kafka, SPECS)
    single = dict.fromkeys(
        [topics.schemas, topics.settings, topics.erasures, topics.experiments], 1
    )
    assert counts == {name: 2 for name in vars(topics).values()} | single
    assert ensure_topics(replace(kafka, partitions=5), SPECS) == counts
    compacted = {t for t in counts if topic_config(kafka, t)["cleanup.policy"] == "compact"}
    assert compacted == {kafka.prefix + name for name, spec in SPECS.items() if spec.compacted}
    assert {topics.ratings, topics.form, topics.schemas, topics.matcher_changelog} <= compacted


def test_processes_may_create_the_topics_at_once(kafka_settings):
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(ensure_topics, [kafka_settings.kafka] * 4)
    assert others == [first] * 3


def test_a_changelog_is_partitioned_like_the_input_that_exists(kafka_settings):
    kafka = kafka_settings.kafka
    create(kafka, "tickets", 3)
    counts = ensure_topics(kafka, ["tickets", "matcher-changelog"])
    assert list(counts.values()) == [3, 3]


@pytest.mark.parametrize(
    ("name", "partitions", "policy", "complaint"),
    [
        ("tickets", 2, "compact", "tickets has cleanup.policy=compact.*must be delete"),
        ("ratings", 2, "delete", "ratings has cleanup.policy=delete.*must be compact"),
        ("matcher-changelog", 2, "compact,delete", "changelog has cleanup.policy=compact,delete"),
        ("matcher-changelog", 3, "compact", "tickets has 2 partitions and .*changelog has 3"),
    ],
)
def test_a_wrong_topic_is_named(kafka_settings, name, partitions, policy, complaint):
    create(kafka_settings.kafka, name, partitions, cleanup_policy=policy)
    with pytest.raises(ClusterError, match=complaint):
        ensure_topics(kafka_settings.kafka, ["tickets", name])


def test_more_replicas_than_brokers_is_refused(kafka_settings):
    with pytest.raises(ClusterError, match="cannot create topic .*tickets.*replication factor"):
        ensure_topics(replace(kafka_settings.kafka, replication_factor=3), ["tickets"])


def test_keys_go_where_java_and_our_producer_put_them(kafka_settings):
    from aiokafka.partitioner import DefaultPartitioner

    kafka = replace(kafka_settings.kafka, partitions=7)
    [topic] = ensure_topics(kafka, ["tickets"])
    placed = {}
    producer = Producer(producer_config(kafka))
    for n in range(200):
        key = f"pool-é{'x' * (n % 5)}{n}".encode()
        producer.produce(topic, b"", key, on_delivery=lambda _, m: placed.update({m.key(): m}))
    producer.flush()
    assert len(placed) == 200
    java, partitions = DefaultPartitioner(), list(range(7))
    for key, message in placed.items():
        assert message.partition() == partition_for(key, 7) == java(key, partitions, partitions)


def test_compacted_topics_have_a_deadline_and_those_made_without_one_get_it(kafka_settings):
    kafka, week, year = kafka_settings.kafka, "604800000", str(365 * 86_400_000)
    create(kafka, "ratings", 2, cleanup_policy="compact")
    create(kafka, "form", 2, cleanup_policy="compact", max_compaction_lag_ms=year)
    ensure_topics(kafka, SPECS)

    def lags():
        names = [name for name, spec in SPECS.items() if spec.compacted]
        return {n: topic_config(kafka, kafka.prefix + n)["max.compaction.lag.ms"] for n in names}

    assert {name for name, lag in lags().items() if lag != week} == {"ratings", "form"}
    faults = missing(kafka_settings, ["matcher"])
    assert [fault.split(", so")[0].replace(kafka.prefix, "") for fault in faults] == [
        "topic ratings has no max.compaction.lag.ms",
        f"topic form has max.compaction.lag.ms={year}",
    ]
    give_compaction_a_deadline(kafka)
    wait_for(lambda: lags()["ratings"] == week, "the deadline")
    assert lags()["form"] == year


@pytest.mark.usefixtures("no_shared_broker")
def test_a_broker_that_is_down_at_the_first_start_weakens_no_topic():
    with LocalCluster(3) as cluster:
        kafka = KafkaSettings(cluster.address, partitions=1)
        admin = AdminClient(admin_config(kafka))
        weak = NewTopic("evenmatch.results", 1, 2, config={"min.insync.replicas": "1"})
        admin.create_topics([weak])[weak.topic].result()
        wait_for(lambda: len(require_broker(kafka).brokers) == 3, "every broker")
        wait_for(lambda: len(missing(Settings(kafka=kafka), ["game-server"])) == 2, "two faults")
        few, one_in_sync = missing(Settings(kafka=kafka), ["game-server"])
        assert "results has a replication factor of only 2; raise it to 3" in few
        assert "results has min.insync.replicas=1" in one_in_sync

        cluster.brokers[2].stop()
        wait_for(lambda: len(require_broker(kafka).brokers) == 2, "the broker to be missed")
        [topic] = ensure_topics(kafka, ["tickets"])
        listed = wait_for(lambda: require_broker(kafka).topics.get(topic), "the topic")
        assert len(listed.partitions[0].replicas) == 3
        assert topic_config(kafka, topic)["min.insync.replicas"] == "2"
