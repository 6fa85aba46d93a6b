"""The form service on a real Kafka."""

import asyncio
import logging
import os
import time
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from threading import Event, Thread

import msgspec
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from bench.form import Scenario, SimulatedPlayer, forms_of
from evenmatch.schemas.errors import StateError
from evenmatch.schemas.records import Erase, Sample
from evenmatch.streams.cluster.connection import consumer_config, producer_config
from evenmatch.streams.cluster.topics import Topics, ensure_topics, partition_for
from evenmatch.streams.services.form.service import TOPICS, FormService
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.dead_letters import error_facts

HISTORY_SEC, PLAY_SEC = 600, 800


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


@contextmanager
def running(settings):
    service, stop, failures = FormService(settings), Event(), []

    def run():
        try:
            service.run(stop)
        except Exception as error:
            failures.append(error)

    thread = Thread(target=run, daemon=True)
    thread.start()
    try:
        wait_until(lambda: service.ready.is_set() or failures)
        if not failures:
            yield service
    finally:
        stop.set()
        thread.join()
        if failures:
            raise failures[0]


def streaks(count):
    """Players who turn hot after ten minutes, with their samples in order of time."""
    origin = int(time.time()) - PLAY_SEC
    players = [SimulatedPlayer(seed, Scenario(), PLAY_SEC, f"p{seed}") for seed in range(count)]
    samples = [s for player in players for s in player.samples(1.5, HISTORY_SEC, origin=origin)]
    return sorted(samples, key=lambda sample: sample.at)


def send(settings, samples=(), raw=(), **config):
    topic, codec = Topics(settings.kafka).telemetry, Codec(settings.kafka)
    ensure_topics(settings.kafka, only=TOPICS)
    producer = Producer(producer_config(settings.kafka, **config))
    for each in samples:
        _, key, value = codec.encode_samples(each if isinstance(each, list) else [each])
        producer.produce(topic, value, key)
    for value in raw:
        producer.produce(topic, value, b"key", headers=[("trace", b"1")])
    assert producer.flush(30) == 0


def read(settings, topic):
    config = consumer_config(settings.kafka, enable_partition_eof=True, fetch_wait_max_ms=10)
    left, messages = settings.kafka.partitions, []
    with closing(Consumer(config)) as consumer:
        consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(left)])
        while left:
            message = consumer.poll(30)
            left -= message.error() is not None
            messages += [] if message.error() else [message]
    return messages


def published(settings):
    topic, codec, forms = Topics(settings.kafka).form, Codec(settings.kafka), defaultdict(list)
    for message in read(settings, topic):
        (form,) = codec.read(topic, message.value())
        assert message.key() == form.player.encode()
        forms[form.player].append(form)
    return forms


def assert_as_if_undisturbed(settings, samples):
    forms = published(settings)
    for player in {sample.player for sample in samples}:
        expected = forms_of([sample for sample in samples if sample.player == player])
        assert expected[-1].state == "hot"
        assert changes(forms[player]) == changes(expected)


def changes(forms):
    """A pause in delivery adds a closing form, but must not move a change of state."""
    return [after for before, after in zip(forms, forms[1:]) if before.state != after.state]


def test_a_restart_in_mid_streak_changes_nothing(kafka_settings, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BROKER_URL", "amqp://127.0.0.1:1")
    samples = streaks(8)
    cut = 8 * (HISTORY_SEC + 20) // 2
    for part in (samples[:cut], samples[cut:]):
        send(kafka_settings, part)
        with running(kafka_settings) as service:
            wait_until(lambda service=service, part=part: service.stats.samples >= len(part))
        assert service.stats.samples == len(part)
    assert_as_if_undisturbed(kafka_settings, samples)
    assert os.listdir(tmp_path) == []
    assert [r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING] == []


def test_workers_that_join_and_leave_share_the_players_and_lose_nothing(kafka_settings):
    samples = streaks(8)
    first_cut, second_cut = (8 * (HISTORY_SEC + late) // 2 for late in (-100, 20))
    with ExitStack() as stack:
        first = stack.enter_context(running(kafka_settings))
        send(kafka_settings, samples[:first_cut])
        with running(kafka_settings) as second:
            send(kafka_settings, samples[first_cut:second_cut])
            wait_until(lambda: first.stats.samples + second.stats.samples >= second_cut)
            assert (first.stats.partitions, second.stats.partitions) == (1, 1)
            assert second.stats.samples > 0
        send(kafka_settings, samples[second_cut:])
        wait_until(lambda: first.stats.samples + second.stats.samples >= len(samples))
    assert first.stats.samples + second.stats.samples == len(samples)
    assert_as_if_undisturbed(kafka_settings, samples)


def test_records_from_other_clients_and_unreadable_ones(kafka_settings):
    samples = streaks(8)
    by_player = [[s for s in samples if s.player == f"p{n}"] for n in range(8)]
    for own, compression in zip(by_player, ["gzip", "snappy", "lz4", "zstd"] * 2):
        packed = [own[start : start + 5] for start in range(0, len(own), 5)]
        send(kafka_settings, packed, partitioner="consistent", compression_type=compression)
    tomorrow = msgspec.json.encode(Sample("p0", time.time() + 86_400, {"utility_timing": 1.0}))
    bad = [b"\xff\x00", b'{"player": "p0"}', b'{"type": "ticket"}', None, tomorrow]
    send(kafka_settings, raw=bad)
    with running(kafka_settings) as service:
        stats = service.stats
        wait_until(lambda: stats.samples >= len(samples) and stats.dead_letters >= len(bad))
    assert stats.forwarded > 0
    assert_as_if_undisturbed(kafka_settings, samples)
    letters = read(kafka_settings, Topics(kafka_settings.kafka).dead_letters)
    causes = {letter.value(): error_facts(letter.headers()) for letter in letters}
    assert len(letters) == len(bad) and causes.keys() == set(bad)
    assert "form.max_ahead_sec" in causes[tomorrow]["message"]
    assert "`at`" in causes[bad[1]]["message"] and causes[bad[1]]["service"] == "form"
    assert ("trace", b"1") in next(each for each in letters if each.value() == bad[0]).headers()


def test_an_erasure_falls_between_the_samples_of_one_fetch(kafka_settings):
    kafka, samples = kafka_settings.kafka, streaks(1)
    topics, home = Topics(kafka), partition_for(b"p0", kafka.partitions)
    send(kafka_settings, samples[:-1])
    producer = Producer(producer_config(kafka))
    producer.produce(topics.telemetry, Codec(kafka).encode(Erase("p0"))[2], b"p0", home)
    assert producer.flush(30) == 0
    send(kafka_settings, samples[-1:])
    with running(kafka_settings) as service:
        wait_until(lambda: service.stats.samples >= len(samples))
    values = [message.value() for message in read(kafka_settings, topics.form)]
    before, erased, after = values[-3:]
    assert erased is None and values.count(None) == 1
    states = [Codec(kafka).read(topics.form, value)[0].state for value in (before, after)]
    assert states == ["hot", "steady"]


def test_a_damaged_baseline_or_a_misdated_sample_costs_no_other_sample(kafka_settings, caplog):
    kafka, samples = kafka_settings.kafka, streaks(8)
    ensure_topics(kafka, only=TOPICS)
    producer = Producer(producer_config(kafka))
    producer.produce(Topics(kafka).form_changelog, b"\x01damaged", b"p3")
    assert producer.flush(30) == 0
    partly_misdated = [Sample("p4", time.time() + 86_400), samples[4]]
    send(kafka_settings, [*samples[:4], partly_misdated, *samples[5:]])
    with running(kafka_settings) as service:
        wait_until(lambda: service.stats.samples > len(samples))
    assert (service.stats.late, caplog.messages.count("a baseline starts afresh")) == (0, 1)
    assert_as_if_undisturbed(kafka_settings, samples)
    assert published(kafka_settings)["p4"][0].at == samples[4].at
    (letter,) = read(kafka_settings, Topics(kafka).dead_letters)
    assert letter.value() == Codec(kafka).encode_samples(partly_misdated)[2]


class NotUtf8(str):
    def encode(self, *_):
        return b"\xff"


async def send_with_bad_header(settings, sample):
    topic, key, value = Codec(settings.kafka).encode(sample)
    async with AIOKafkaProducer(bootstrap_servers=settings.kafka.brokers) as producer:
        await producer.send_and_wait(topic, value, key, headers=[(NotUtf8("x"), b"1")])


def test_a_header_that_faust_cannot_read_holds_nothing_up(kafka_settings, monkeypatch):
    # Only aiokafka's pure Python writer can be made to send such a header.
    for module in ("producer", "message_accumulator"):
        writer = f"aiokafka.producer.{module}.DefaultRecordBatchBuilder"
        monkeypatch.setattr(writer, _DefaultRecordBatchBuilderPy)
    samples = streaks(8)
    with running(kafka_settings) as service:
        for start in range(0, len(samples), 800):
            send(kafka_settings, samples[start : start + 400])
            asyncio.run(send_with_bad_header(kafka_settings, samples[start + 400]))
            send(kafka_settings, samples[start + 401 : start + 800])
        wait_until(lambda: service.stats.samples >= len(samples))
    assert service.stats.samples == len(samples)
    assert_as_if_undisturbed(kafka_settings, samples)


def test_baselines_from_a_later_release_stop_the_service(kafka_settings):
    ensure_topics(kafka_settings.kafka, only=TOPICS)
    producer = Producer(producer_config(kafka_settings.kafka))
    producer.produce(Topics(kafka_settings.kafka).form_changelog, b"\x63later", b"p0")
    producer.flush(30)
    with pytest.raises(StateError, match="format 99"), running(kafka_settings):
        pass


def test_samples_of_an_aborted_transaction_are_not_read(kafka_settings):
    kafka, codec, signals = kafka_settings.kafka, Codec(kafka_settings.kafka), {"utility_timing": 1}
    ensure_topics(kafka, only=TOPICS)
    producer = Producer(producer_config(kafka, transactional_id=kafka.prefix + "game"))
    producer.init_transactions(60)
    for player, end in ("ghost", producer.abort_transaction), ("ann", producer.commit_transaction):
        producer.begin_transaction()
        topic, key, value = codec.encode(Sample(player, time.time(), signals))
        producer.produce(topic, value, key, partition_for(b"ann", kafka.partitions))
        producer.flush(60)
        end(60)
    with running(kafka_settings) as service:
        wait_until(lambda: "ann" in published(kafka_settings))
    assert (service.stats.samples, service.stats.forwarded) == (1, 0)
