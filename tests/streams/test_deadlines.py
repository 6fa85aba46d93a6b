"""The deadline itself, around a client that is only a stand-in for one that hangs."""

from concurrent.futures import Future
from threading import Event, current_thread

import pytest
from confluent_kafka.admin import ClusterMetadata, PartitionMetadata, TopicMetadata

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster import connection, deadlines, topic_admin, topics
from evenmatch.streams.cluster.deadlines import GivenUpError, with_deadlines


class Stubborn:
    def __init__(self):
        self.released, self.closed, self.calls = Event(), Event(), []

    def flush(self, timeout):
        self.calls.append("flush")
        self.released.wait(60)

    def poll(self, timeout):
        self.calls.append("poll")
        return self.released.wait(timeout)

    def close(self):
        self.released.wait(60)
        self.closed.set()


@pytest.fixture(autouse=True)
def little_grace(monkeypatch):
    monkeypatch.setattr(deadlines, "GRACE_SEC", 0.5)


def test_a_hung_client_is_asked_nothing_more_and_is_closed_once_the_call_ends(caplog):
    client = with_deadlines(inner := Stubborn())
    for call in (client.flush, client.poll):
        with pytest.raises(GivenUpError, match="hung in flush"):
            call(0)
    client.close()
    assert [record.call for record in caplog.records] == ["flush"]
    assert not inner.closed.is_set()
    inner.released.set()
    assert inner.closed.wait(60) and inner.calls == ["flush"]


def test_a_call_gets_its_own_timeout_on_top_of_the_grace():
    client = with_deadlines(inner := Stubborn())
    inner.poll = lambda timeout: inner.released.wait(1)
    assert client.poll(60) is client.poll(timeout=60) is False


def test_a_close_that_hangs_is_left_behind(caplog):
    with_deadlines(inner := Stubborn()).close()
    assert not inner.closed.is_set() and caplog.records[0].call == "close"
    inner.released.set()


class SilentAdmin:
    def __init__(self, config):
        pass

    def list_topics(self, timeout):
        Event().wait(5)

    def create_topics(self, asked, **options):
        return {each.topic: Future() for each in asked}

    def describe_configs(self, asked, **options):
        return {each: Future() for each in asked}

    def poll(self, timeout):
        return 0


def test_the_first_look_at_a_cluster_is_given_up(monkeypatch, caplog):
    monkeypatch.setattr(connection, "AdminClient", SilentAdmin)
    with pytest.raises(connection.ClusterError, match="no answer"):
        connection.require_broker(KafkaSettings(), 0.01)
    assert caplog.records[0].call == "list_topics"


@pytest.mark.parametrize("call", ["create_topics", "describe_configs"])
def test_setting_up_topics_is_given_up(monkeypatch, call):
    cluster = ClusterMetadata()
    if call == "describe_configs":
        cluster.topics["evenmatch.tickets"] = topic = TopicMetadata()
        topic.partitions[0] = PartitionMetadata()
    monkeypatch.setattr(topics, "require_broker", lambda _: cluster)
    monkeypatch.setattr(topics, "AdminClient", SilentAdmin)
    monkeypatch.setattr(topic_admin, "ADMIN_TIMEOUT_SEC", 0)
    with pytest.raises(connection.ClusterError, match=f"set up the topics: .*hung in {call}"):
        topics.ensure_topics(KafkaSettings(replication_factor=1), ["tickets"])


def test_a_dropped_client_is_not_freed_in_the_callers_thread():
    freed_in = []

    class Client:
        def __del__(self):
            freed_in.append(current_thread().name)

    client = with_deadlines(Client())
    del client
    assert freed_in == ["kafka-calls"]
