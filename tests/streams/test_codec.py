import json
import time
from contextlib import closing

import pytest
from confluent_kafka import Producer
from msgspec.structs import replace

from evenmatch.schemas import wire
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import Cancel, Rating, Sample, Ticket
from evenmatch.schemas.wire_schemas import WriterSchema
from evenmatch.streams.broker.runtime import free_ports
from evenmatch.streams.cluster.connection import producer_config
from evenmatch.streams.cluster.topics import Topics, ensure_topics
from evenmatch.streams.wire import schema_topic
from evenmatch.streams.wire.codec import Codec, parse_rating_key
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError, publish_schemas
from tests.schemas.sample_records import FULL, unpacked
from tests.schemas.test_wire import by_fastavro, record

TICKETS = "evenmatch.tickets"


@pytest.mark.parametrize(("name", "start"), [("avro", b"\xc3\x01"), ("json", b'{"type"')])
@pytest.mark.parametrize("kind", FULL)
def test_records_are_written_in_the_chosen_format_and_read_in_any(kind, name, start):
    topic, _, value = Codec(KafkaSettings(format=name)).encode(FULL[kind])
    assert value.startswith(start)
    assert Codec(KafkaSettings()).read(topic, value) == unpacked(FULL[kind])


def test_rating_keys_cannot_collide():
    codec, names = Codec(KafkaSettings()), [("a", 'b","c'), ('a","b', "c"), ("a\0", "b/é")]
    keys = [codec.encode(Rating(player, 1500, ladder))[1] for ladder, player in names]
    assert list(map(parse_rating_key, keys)) == names
    with pytest.raises(RecordError, match="key of a rating"):
        parse_rating_key(b"ann")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "no value"),
        (b" " * 101, "101 bytes; the limit is 100"),
        (b'{"type": "result"}', "'result'; evenmatch.tickets holds ticket, cancel"),
        (b'{"type": ["ticket"]}', "evenmatch.tickets holds"),
    ],
)
def test_what_does_not_belong_on_a_topic_is_refused(value, cause):
    with pytest.raises(RecordError, match=cause):
        Codec(KafkaSettings(), Limits(record_bytes=100)).decode(TICKETS, value)


@pytest.mark.parametrize("value", [2**63, None, {"a": 1}, "\ud800", [1]], ids=ascii)
def test_a_value_that_avro_cannot_hold_is_refused(value):
    with pytest.raises(RecordError, match="cannot write this Ticket"):
        Codec(KafkaSettings()).encode(Ticket("t", ("p",), properties={"x": value}))


def test_samples_share_a_record_only_if_they_share_a_player():
    with pytest.raises(RecordError, match="one player"):
        Codec(KafkaSettings()).encode_samples([Sample("ann", 1), Sample("bob", 1)])


def later_cancel(kafka, added_field):
    """Publishes a schema of a later release, and gives a record written under it."""
    schema = record("evenmatch.Cancel", ticket_id="string", **{added_field: "long"})
    fingerprint = WriterSchema(json.dumps(schema)).fingerprint
    producer = Producer(producer_config(kafka))
    producer.produce(Topics(kafka).schemas, b"not a schema", b"junk")
    producer.produce(Topics(kafka).schemas, None, b"tombstone")
    producer.produce(Topics(kafka).schemas, json.dumps(schema), fingerprint)
    producer.flush()
    body = by_fastavro(schema, {"ticket_id": "t", added_field: 1})
    return wire.SINGLE_OBJECT + fingerprint + body


def junk(number):
    return wire.SINGLE_OBJECT + number.to_bytes(8) + b"body"


def test_a_later_releases_schema_is_found_in_the_topic(kafka_settings):
    kafka = kafka_settings.kafka
    tickets = Topics(kafka).tickets
    with closing(Codec(kafka)) as codec:
        with pytest.raises(RecordError, match="no usable schema"):
            codec.decode(tickets, junk(0))
        ensure_topics(kafka, ["schemas"])
        publish_schemas(kafka)
        for added_field in "first", "second":
            assert codec.read(tickets, later_cancel(kafka, added_field)) == [Cancel("t")]


def test_a_flood_of_junk_fingerprints_seldom_asks_kafka(kafka_settings, monkeypatch):
    kafka = kafka_settings.kafka
    ensure_topics(kafka, ["schemas"])
    tickets, asked, catch_up = Topics(kafka).tickets, [], schema_topic.SchemaTopic._catch_up
    monkeypatch.setattr(schema_topic, "LOOKUP_BURST_SEC", 0.01)
    monkeypatch.setattr(
        schema_topic.SchemaTopic, "_catch_up", lambda *a: asked.append(catch_up(*a))
    )
    with closing(Codec(kafka)) as codec:
        for number in range(20_000):
            with pytest.raises(RecordError):
                codec.decode(tickets, junk(number))
        assert 0 < len(asked) < 1000
        valid = later_cancel(kafka, "after_the_flood")
        time.sleep(1.1)
        assert codec.read(tickets, valid) == [Cancel("t")]


def test_with_kafka_down_the_record_is_not_blamed(monkeypatch):
    monkeypatch.setattr(schema_topic, "TIMEOUT_SEC", 0.2)
    kafka = replace(KafkaSettings(), brokers=f"127.0.0.1:{free_ports(1)[0]}")
    with closing(Codec(kafka)) as codec:
        for _ in range(8):
            with pytest.raises(SchemaUnavailableError, match="evenmatch.schemas"):
                codec.decode(TICKETS, junk(1))
