import base64
import json
import signal
import subprocess
import sys
import time

import pytest
from confluent_kafka import Message, Producer

from evenmatch.cli.tail_records import shown
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.records import Cancel, Sample
from evenmatch.streams.broker.runtime import free_ports
from evenmatch.streams.cluster.connection import producer_config
from evenmatch.streams.cluster.topics import Topics, ensure_topics
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.dead_letters import Origin, dead_letter
from evenmatch.streams.wire.stamps import StampRules

EVENMATCH = [sys.executable, "-c", "from evenmatch.cli.main import main; main()"]
TICKET = {"ticket_id": "t1", "players": ["ann"], "pool": "eu", "properties": {"id": 2**63 - 1}}


@pytest.fixture
def options(kafka_settings, tmp_path):
    kafka, config = kafka_settings.kafka, tmp_path / "settings.toml"
    config.write_text(f'[kafka]\nprefix = "{kafka.prefix}"\npartitions = 2')
    return ["--config", str(config), "--brokers", kafka.brokers]


def run(*arguments, lines=()):
    text = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
    return subprocess.run(
        [*EVENMATCH, *arguments], input=text, capture_output=True, text=True, timeout=60
    )


def tail(topic, options, code=0):
    done = run("tail", topic, "--from-start", "--idle-exit", "0", *options)
    assert done.returncode == code, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_each_record_goes_to_its_topic_and_comes_back_whole(options):
    team = {
        "players": ["ann"],
        "rank": 1,
        "score": 3.0,
        "side": "home",
        "stats": {"ann": {"k": 2.0}},
        "roles": {"ann": "tank"},
        "parties": [["ann"]],
        "bots": 1,
        "joined": ["ann"],
    }
    result = {"type": "result", "match_id": "m", "teams": [team]}
    sample = {"type": "sample", "player": "ann", "at": 1.5, "signals": {"aim": 0.25}}
    imported = {"type": "rating", "player": "ann", "rating": 1800, "birth_date": "2014-05-31"}
    cancel = {"type": "cancel", "ticket_id": "t1", "pool": "eu"}
    began = time.time()
    done = run("send", "-", *options, lines=[TICKET, cancel, result, imported, sample])
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "evenmatch: sent 5 records\n")
    sent = {"tickets": [TICKET, cancel], "results": [result, imported], "telemetry": [sample]}
    for topic, records in sent.items():
        for printed, record in zip(tail(topic, options), records, strict=True):
            assert printed.items() >= record.items()
            assert topic == "telemetry" or began - 1 < printed["at"] < time.time()
    assert "evenmatch.Lobby" in {
        "{namespace}.{name}".format(**each["schema"]) for each in tail("schemas", options)
    }


def test_bad_lines_are_named_and_a_bad_ticket_still_reaches_the_matcher(options):
    misspelt = {"ticket_id": "t2", "players": ["bob"], "pool": "eu", "querys": []}
    untyped_answer = {"ticket_id": "t1", "pool": "eu", "player": "ann", "accept": True}
    lines = ["{not json", misspelt, {"type": "result"}, untyped_answer, TICKET]
    done = run("send", "-", *options, lines=lines)
    assert done.returncode == 1
    assert [f"line {n}:" in done.stderr for n in range(1, 6)] == [True] * 4 + [False]
    assert "querys" in done.stderr
    first, second = tail("tickets", options)
    assert first == {"type": "ticket", **misspelt} and second["ticket_id"] == "t1"


def test_ratings_are_imported_from_a_spreadsheet_but_results_are_not(options):
    table = ["\ufeffPlayer;Rating;Birth date\r", "ann;1812,5;31.05.2014\r"]
    assert run("send", "-", *options, lines=table).returncode == 0
    spelt = {"type": "rating", "player": "ann", "rating": 1812.5, "birth_date": "31 May 2014"}
    assert run("send", "-", *options, lines=[spelt]).returncode == 0
    refused = run("send", "-", *options, lines=["winner,loser", "ann,bob"])
    assert refused.returncode == 2 and "JSON Lines" in refused.stderr
    imports = [(each["rating"], each["birth_date"]) for each in tail("results", options)]
    assert imports == [(1812.5, "2014-05-31")] * 2


def test_tail_shows_dead_letters_and_hides_aborted_records(kafka_settings, options):
    kafka = kafka_settings.kafka
    ensure_topics(kafka)
    topics, codec = Topics(kafka), Codec(kafka)
    producer = Producer(producer_config(kafka, transactional_id=kafka.prefix))
    producer.init_transactions()
    for name, end in ("lost", producer.abort_transaction), ("kept", producer.commit_transaction):
        producer.begin_transaction()
        topic, key, value = codec.encode(Cancel(name))
        producer.produce(topic, value, key)
        producer.flush()
        end()
    producer.begin_transaction()
    producer.produce(topics.tickets, b"junk", key)
    origin = Origin(topics.tickets, 1, 7, 1000)
    key, value, headers = dead_letter("matcher", "not Avro", origin, b"eu", b"\xff\x1b")
    producer.produce(topics.dead_letters, value, key, headers=headers)
    topic, key, value = codec.encode_samples([Sample("ann", 1.0), Sample("ann", 2.0)])
    producer.produce(topic, value, key)
    producer.commit_transaction()

    assert [record["ticket_id"] for record in tail("tickets", options, code=1)] == ["kept"]
    assert [record["at"] for record in tail("telemetry", options)] == [1, 2]
    [letter] = tail("dead-letters", options)
    assert (letter["cause"], letter["offset"], letter["key"]) == ("not Avro", 7, "eu")
    assert base64.b64decode(letter["value_base64"]) == b"\xff\x1b"


def test_tail_waits_for_a_missing_topic_and_misses_none_of_it(options):
    command = [*EVENMATCH, "tail", "tickets", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tailing:
        try:
            assert b"waiting for topic" in tailing.stderr.readline()
            run("send", "-", *options, lines=[TICKET])
            assert json.loads(tailing.stdout.readline())["ticket_id"] == "t1"
        finally:
            tailing.send_signal(signal.SIGTERM)
        assert tailing.wait(20) == 0
    assert run("tail", "tickets", "--idle-exit", "0.2", *options).stdout == ""


def test_tail_gives_the_time_that_a_replayed_ticket_was_made():
    _, headers = StampRules(keeps_them=False).carry(5000, [], now=60)
    value = json.dumps(TICKET).encode()
    message = Message(
        topic="evenmatch.tickets", value=value, timestamp=(2, 60_000), headers=headers
    )
    [ticket] = shown(Codec(KafkaSettings()), "tickets", message)
    assert ticket.at == 5


def test_an_unknown_topic_is_refused_with_the_choices():
    done = run("tail", "lobby")
    assert done.returncode == 2 and "lobbies" in done.stderr


def test_no_broker_is_said_in_one_line():
    address = f"127.0.0.1:{free_ports(1)[0]}"
    started = time.monotonic()
    commands = [
        subprocess.Popen(
            [*EVENMATCH, *words, "--brokers", address],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for words in (["send", "-"], ["tail", "lobbies"])
    ]
    for command in commands:
        [line] = command.communicate(timeout=60)[1].splitlines()
        assert command.returncode == 2
        assert f"no Kafka broker at {address}" in line and "refused" in line
    assert time.monotonic() - started < 30
