"""What `erase` says of the gateway and of Kafka's disks, on a real Kafka."""

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from evenmatch.streams.cluster.connection import admin_config
from evenmatch.streams.cluster.topics import ensure_topics
from evenmatch.streams.operations.erasure import erase
from evenmatch.streams.operations.erasure_receipts import confirm_erasures

DAY_SEC = 86_400


def test_the_gateway_is_done_only_once_its_receipt_covers_the_erasure(kafka_settings):
    kafka = kafka_settings.kafka
    ensure_topics(kafka)
    first = erase(kafka_settings, ["ann"], wait_sec=0)
    assert (first.services["matcher"], first.services["gateway"]) == ("stopped", "unknown")
    assert confirm_erasures(kafka, 1)
    assert erase(kafka_settings, ["bob"], wait_sec=0).services["gateway"] == "working"
    admin = AdminClient(admin_config(kafka))
    [deleted] = admin.delete_records([TopicPartition(kafka.prefix + "erasures", 0, 2)]).values()
    deleted.result()
    assert erase(kafka_settings, ["bob"], wait_sec=0).services["gateway"] == "missed"
    assert confirm_erasures(kafka, 4)
    assert erase(kafka_settings, ["cho"], wait_sec=0).services["gateway"] == "done"

    deadlines = {each.topic.removeprefix(kafka.prefix): each.at_most_sec for each in first.remains}
    assert {"outcomes", "ratings", "matcher-changelog"} <= deadlines.keys()
    assert all(0 < seconds <= 30 * DAY_SEC for seconds in deadlines.values())
