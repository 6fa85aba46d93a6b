import json
import signal
import subprocess
import sys

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from evenmatch.cli.bookmark import Bookmark
from evenmatch.schemas.errors import EvenmatchError
from tests.faults.rig import MAIN, Rig, duelist, wait_for


@pytest.fixture
def rig(kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        yield rig


def send(rig, numbers):
    rig.send("tickets", *(duelist(str(n), pool=f"pool {n % 7}") for n in numbers))


def numbers_in(lines):
    return [int(json.loads(line)["ticket_id"]) for line in lines.splitlines()]


def tail(rig, *options):
    return ["tail", "tickets", "--resume", str(rig.directory / "place"), *options]


def test_a_stop_repeats_nothing_and_a_kill_loses_nothing(rig):
    def until_signalled(how):
        """The pipe holds far less than was sent, so the signal comes in the middle of a batch."""
        command = [
            sys.executable,
            "-u",
            "-c",
            MAIN,
            *tail(rig, "--from-start", "--config", rig.config),
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            first = process.stdout.readline()
            process.send_signal(how)
            printed = first + process.stdout.read()
        return numbers_in(printed[: printed.rindex("\n")])

    send(rig, range(5000))
    stopped, killed = until_signalled(signal.SIGTERM), until_signalled(signal.SIGKILL)
    send(rig, range(5000, 5010))
    done = rig.command(*tail(rig, "--idle-exit", "0"))
    rest = numbers_in(done.stdout)
    assert done.returncode == 0 and 0 < len(stopped) < 5000 and killed
    assert sorted([*stopped, *{*killed, *rest}]) == list(range(5010))


def test_it_begins_with_the_next_record_and_tells_of_what_kafka_has_deleted(rig):
    topic, admin = (
        rig.kafka.prefix + "tickets",
        AdminClient({"bootstrap.servers": rig.kafka.brokers}),
    )
    rig.send("tickets", duelist("0"), partition=0)
    assert rig.command(*tail(rig, "--idle-exit", "0")).stdout == ""
    rig.send("tickets", duelist("1"), duelist("2"), duelist("3"), partition=0)
    [deleted] = admin.delete_records([TopicPartition(topic, 0, 3)]).values()
    deleted.result()
    done = rig.command(*tail(rig, "--idle-exit", "0"))
    assert (done.returncode, numbers_in(done.stdout)) == (1, [3])
    assert "partition 0: Kafka deleted offsets 1 to 2 unread" in done.stderr

    place = rig.directory / "place"
    with pytest.raises(EvenmatchError, match="keeps a place in"):
        Bookmark(place, rig.kafka, rig.kafka.prefix + "lobbies")
    with pytest.raises(EvenmatchError, match="was not written by"):
        Bookmark(rig.config, rig.kafka, topic)
    admin.delete_topics([topic])[topic].result()
    [gap] = wait_for(lambda: Bookmark(place, rig.kafka, topic).starts()[1], "the deletion")
    assert "starting afresh" in gap
