"""Real `evenmatch run` processes on a real broker, and ways to feed them and read their topics."""

import json
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.connection import admin_config, consumer_config, producer_config
from evenmatch.streams.cluster.topics import SPECS, ensure_topics
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.wire.codec import Codec
from tests.faults.history import Entry

MAIN = "from evenmatch.cli.main import main; main()"
INPUTS = {"matcher": "tickets", "ratings": "results", "allocator": "lobbies"}
DUEL = [{"at_sec": 0, "min": 2, "max": 2}]


def duelist(name, **fields):
    return {"type": "ticket", "ticket_id": name, "players": [name], "ranges": DUEL} | fields


def win(match_id, winner="ann", loser="bob", **fields):
    teams = [{"players": [winner], "rank": 1}, {"players": [loser], "rank": 2}]
    return {"type": "result", "match_id": match_id, "teams": teams} | fields


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return answer


class Instance:
    def __init__(self, arguments, log_file, prelude="", python=(sys.executable,)):
        self.service, self.log_file = arguments[1], log_file
        with log_file.open("wb") as log:
            command = [*python, "-c", f"{prelude}\n{MAIN}", *arguments]
            self.process = subprocess.Popen(command, stderr=log)

    @property
    def log(self):
        return self.log_file.read_text()

    def wait_for_log(self, message):
        line = f'"message": "{message}"'
        wait_for(lambda: line in self.log or self.process.poll() is not None, message)
        assert line in self.log, self.log
        return self

    def end(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)


class Rig:
    def __init__(self, kafka, directory, toml="", properties="", makes_topics=True):
        self.directory = Path(directory)
        self.config = self.directory / "evenmatch.toml"
        self.config.write_text(
            f'{toml}\n[kafka]\nbrokers = "{kafka.brokers}"\nprefix = "{kafka.prefix}"\n'
            f"partitions = {kafka.partitions}\n[kafka.properties]\n{properties}"
        )
        self.settings = Settings.load(self.config)
        self.kafka, self.instances = self.settings.kafka, []
        if makes_topics:
            ensure_topics(self.kafka)
        self.cluster, self.codec = Cluster(self.kafka), Codec(self.kafka)
        self.producer = Producer(producer_config(self.kafka))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for instance in self.instances:
            instance.end(signal.SIGKILL)
        self.producer.purge()

    def start(self, *arguments, prelude=""):
        log_file = self.directory / f"{len(self.instances)}.log"
        arguments = ["run", *arguments, "--config", str(self.config)]
        self.instances.append(Instance(arguments, log_file, prelude))
        return self.instances[-1]

    def command(self, *arguments, seconds=120):
        command = [sys.executable, "-c", MAIN, *arguments, "--config", str(self.config)]
        return subprocess.run(command, capture_output=True, text=True, timeout=seconds)

    def send(self, name, *records, **options):
        for fields in records:
            key = fields.get("pool") or fields.get("ladder") or fields.get("player", "default")
            self.producer.produce(self.kafka.prefix + name, json.dumps(fields), key, **options)
        assert self.producer.flush(60) == 0

    def read(self, name):
        values = [entry.value for entry in self.entries(name) if entry.value is not None]
        return [self.codec.decode(self.kafka.prefix + name, value) for value in values]

    def entries(self, name, isolation="read_committed"):
        return list(self.scan(name, isolation))

    def scan(self, name, isolation="read_committed"):
        """All that a consumer can see now."""
        topic = self.kafka.prefix + name
        if SPECS[name].optional and topic not in self.producer.list_topics(timeout=30).topics:
            return
        unread = set(range(SPECS[name].partitions or self.kafka.partitions))
        config = {"isolation.level": isolation, "enable.partition.eof": True}
        with closing(
            Consumer(consumer_config(self.kafka, fetch_wait_max_ms=5, **config))
        ) as reader:
            reader.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
            deadline = time.monotonic() + 600
            while unread:
                assert time.monotonic() < deadline, f"cannot read {topic}"
                for each in reader.consume(10_000, 0.02):
                    if each.error() is None:
                        where = each.partition(), each.offset(), each.timestamp()[1] / 1000
                        headers = dict(each.headers() or ())
                        yield Entry(*where, each.key(), each.value(), headers)
                    elif each.error().code() == KafkaError._PARTITION_EOF:
                        unread.discard(each.partition())

    def configure(self, names, **config):
        """Topics' properties, with underscores for dots."""
        changes = [
            ConfigEntry(
                key.replace("_", "."), str(value), incremental_operation=AlterConfigOpType.SET
            )
            for key, value in config.items()
        ]
        admin = AdminClient(admin_config(self.kafka))
        topics = [
            ConfigResource("topic", self.kafka.prefix + name, incremental_configs=changes)
            for name in names
        ]
        for altered in admin.incremental_alter_configs(topics).values():
            altered.result()

    def ends(self, name):
        numbers = range(self.kafka.partitions)
        return self.cluster.offsets(self.kafka.prefix + name, numbers, "written")

    def lag(self, services):
        """The offsets that they have yet to commit, or None if Kafka cannot say."""
        lag, numbers = 0, range(self.kafka.partitions)
        with suppress(KafkaException):
            for service in services:
                topic, group = self.kafka.prefix + INPUTS[service], self.kafka.prefix + service
                with closing(Consumer(consumer_config(self.kafka, group_id=group))) as consumer:
                    done = consumer.committed([TopicPartition(topic, n) for n in numbers], 5)
                ends = self.ends(INPUTS[service])
                lag += sum(max(ends[each.partition] - max(each.offset, 0), 0) for each in done)
            return lag
        return None

    def is_drained(self):
        return self.lag(("matcher", "ratings")) == 0
