"""Asking about a consumer group must never end the process that asks."""

import socket
import subprocess
import sys

# Every call to the admin client has timed out by the time that the broker answers, which is how a
# process finds things when it has been frozen.
LATE_ANSWERS = """
import sys
from contextlib import suppress
from confluent_kafka import KafkaException
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster import deadlines
from evenmatch.streams.loop import cluster

deadlines.GRACE_SEC = float(sys.argv[2])
for timeout_ms in map(int, sys.argv[3:]):
    cluster.REQUEST_SEC = timeout_ms / 1000
    with suppress(KafkaException):
        print(cluster.Cluster(KafkaSettings(sys.argv[1])).group_size("nobody"))
"""


def group_sizes(address, grace_sec, timeouts_ms):
    command = [sys.executable, "-c", LATE_ANSWERS, address, *map(str, (grace_sec, *timeouts_ms))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_coordinator_that_is_found_after_the_timeout_aborts_nothing(broker):
    assert group_sizes(broker.address, 60, range(1, 9)) == ["0"] * 8


def test_a_question_that_no_broker_answers_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert group_sizes(f"127.0.0.1:{silent.getsockname()[1]}", 0.5, [1, 1]) == []
