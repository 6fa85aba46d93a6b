"""Clusters and clients that are set up otherwise than the local broker, on a real Kafka."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing

import pytest
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from msgspec.structs import replace

from evenmatch import Client, RecordError, SettingsError
from evenmatch.schemas.records import Sample
from evenmatch.streams.cluster import topics
from evenmatch.streams.cluster.connection import ClusterError, admin_config
from evenmatch.streams.cluster.topics import ensure_topics, partition_for
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.services.worker import open_loop
from tests.faults.rig import Rig, duelist, wait_for
from tests.faults.test_commit import turn_until
from tests.streams.form.test_form_service import running, send
from tests.streams.test_topics import create, topic_config

SMALL = 256 * 1024
HOUR_MS = 3_600_000


def matcher(rig):
    return closing(open_loop("matcher", rig.settings, Cluster(rig.kafka)))


def endings(rig):
    statuses = rig.read("statuses")
    return {each["ticket_id"]: each["status"] for each in statuses if each["status"] != "queued"}


def test_the_client_and_send_keep_to_a_small_topic(kafka_settings, tmp_path):
    create(kafka_settings.kafka, "tickets", 2, max_message_bytes=SMALL)
    tickets = [duelist(f"t{n}", properties={"pad": "x" * 900}) for n in range(3000)]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, tickets)))
    huge = duelist("huge", properties={"pad": "x" * SMALL})
    with Rig(kafka_settings.kafka, tmp_path, properties='"linger.ms" = 500') as rig:
        with Client(rig.settings) as client:
            client.submit_many(tickets)
            with pytest.raises(RecordError, match="Kafka refused"):
                client.submit_many([tickets[0], huge, tickets[1]])
        assert rig.command("send", str(tmp_path / "in.jsonl")).returncode == 0
        assert len(rig.entries("tickets")) == 6002


def test_form_hands_over_through_a_small_changelog(kafka_settings, tmp_path):
    create(
        kafka_settings.kafka, "form-changelog", 2, cleanup_policy="compact", max_message_bytes=SMALL
    )
    start, signals = time.time() - 100, {"utility_timing": 0.5}
    samples = [Sample(f"{p:x<250}", start + n, signals) for n in range(3) for p in range(4000)]
    with Rig(kafka_settings.kafka, tmp_path, properties='"linger.ms" = 500') as rig:
        send(kafka_settings, samples)
        with running(rig.settings) as service:
            wait_for(lambda: service.stats.samples == len(samples), "the samples")
        stored = {entry.key: entry.value for entry in rig.entries("form-changelog")}
    assert len(stored) == 4000 and sum(map(len, stored)) > 2 * SMALL


def test_a_record_too_old_to_forward_holds_up_nothing_and_keeps_its_age(kafka_settings, tmp_path):
    wrong, kafka = 1 - partition_for(b"default", 2), kafka_settings.kafka
    limit, topic = "message.timestamp.before.max.ms", kafka.prefix + "tickets"
    with Rig(kafka, tmp_path) as rig:
        long_ago = time.time_ns() // 10**6 - 2 * HOUR_MS
        rig.send("tickets", duelist("old"), partition=wrong, timestamp=long_ago)
        rig.send("tickets", duelist("ann"), duelist("bob"), partition=wrong)
        hour = ConfigEntry(limit, str(HOUR_MS), incremental_operation=AlterConfigOpType.SET)
        admin = AdminClient(admin_config(kafka))
        admin.incremental_alter_configs(
            [ConfigResource("topic", topic, incremental_configs=[hour])]
        )
        wait_for(lambda: topic_config(kafka, topic)[limit] == str(HOUR_MS), "the limit")
        with matcher(rig) as loop:
            turn_until(loop, lambda: len(endings(rig)) == 3)
        assert endings(rig) == {"old": "expired", "ann": "matched", "bob": "matched"}


@pytest.mark.parametrize(
    "config",
    [{"message_timestamp_type": "LogAppendTime"}, {"message_timestamp_before_max_ms": HOUR_MS}],
    ids=str,
)
def test_a_replayed_ticket_that_is_too_old_expires(kafka_settings, tmp_path, config):
    create(kafka_settings.kafka, "tickets", 2, **config)
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        facts = {
            "topic": rig.kafka.prefix + "tickets",
            "timestamp": time.time_ns() // 10**6 - 2 * HOUR_MS,
        }
        headers = {f"evenmatch.errors.{name}": str(fact) for name, fact in facts.items()}
        rig.send("dead-letters", duelist("ann"), duelist("bob"), headers=headers)
        assert "tickets: 2 replayed" in rig.command("replay", "tickets").stderr
        with matcher(rig) as loop:
            turn_until(loop, lambda: len(endings(rig)) == 2)
        assert endings(rig) == {"ann": "expired", "bob": "expired"}


FORKING = """
import os, sys
from evenmatch import Client, EvenmatchError

def duel(client, *players):
    ranges = [{"at_sec": 0, "min": 2, "max": 2}]
    handles = [client.submit({"players": [each], "ranges": ranges}) for each in players]
    print(sorted(p for team in handles[0].lobby(60).teams for p in team.players), flush=True)
    return handles[0]

threads = len(os.listdir("/proc/self/task"))
client = Client()
print(len(os.listdir("/proc/self/task")) - threads, flush=True)
if os.fork() == 0:
    duel(client, "c", "d")
    client.close()
    sys.exit()
assert os.wait()[1] == 0
handle, lobbies = duel(client, "a", "b"), client.lobbies()
if os.fork() == 0:
    for parents in handle.lobby, lobbies.get:
        try:
            parents(1)
        except EvenmatchError as error:
            print("only in the process" in str(error))
    sys.exit()
assert os.wait()[1] == 0
duel(client, "e", "f")
client.close()
"""


def test_a_client_made_before_a_fork_works_on_both_sides(kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        rig.start("matcher")
        environment = os.environ | {"EVENMATCH_CONFIG": str(rig.config)}
        said = subprocess.check_output([sys.executable, "-c", FORKING], env=environment, timeout=90)
    new_threads, *lines = said.decode().splitlines()
    assert new_threads == "0"
    assert lines == ["['c', 'd']", "['a', 'b']", "True", "True", "['e', 'f']"]


# As when a thread of the parent's held the resolver's lock at the fork.
STUCK_RESOLVER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

int getaddrinfo(void *host, void *port, void *hints, void *found) {
    while (getenv("RESOLVER_IS_STUCK")) sleep(1);
    int (*real)(void *, void *, void *, void *) = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(host, port, hints, found);
}
"""
FORKING_AFTER_USE = """
import os, sys
from evenmatch import Client

client = Client()
client.cancel("in the parent")
if os.fork() == 0:
    os.environ["RESOLVER_IS_STUCK"] = "1"
    client.cancel("in the child")
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_child_that_cannot_connect_says_why_and_exits(kafka_settings, tmp_path):
    library = tmp_path / "stuck.so"
    build = ["cc", "-shared", "-fPIC", "-o", library, "-x", "c", "-", "-ldl"]
    subprocess.run(build, input=STUCK_RESOLVER, text=True, check=True)
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        environment = os.environ | {"EVENMATCH_CONFIG": str(rig.config), "LD_PRELOAD": str(library)}
        command = [sys.executable, "-c", FORKING_AFTER_USE]
        done = subprocess.run(command, env=environment, timeout=90, capture_output=True, text=True)
        assert len(rig.entries("tickets")) == 1
    assert done.stdout == "1\n" and "forked after the client's first use" in done.stderr


def test_a_newcomer_is_ready_once_it_has_its_share_and_a_spare_once_there_is_none(
    kafka_settings, tmp_path
):
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        rig.start("matcher").wait_for_log("ready")
        with matcher(rig) as second:
            turn_until(second, lambda: second.ready)
            assert len(second.partitions) == 1
            spare = rig.start("matcher")
            turn_until(second, lambda: '"ready"' in spare.log)


def test_properties_beyond_a_producers_bounds_work(kafka_settings, tmp_path):
    properties = "socket.timeout.ms = 90000\ndelivery.timeout.ms = 120000\nmax.in.flight = 10"
    with Rig(kafka_settings.kafka, tmp_path, properties=properties) as rig:
        rig.start("matcher")
        with Client(rig.settings) as client:
            assert client.submit_many([duelist("ann"), duelist("bob")])[0].lobby(60)
        assert rig.command("replay").returncode == 0


def test_a_property_that_cannot_work_is_refused_by_name(kafka_settings):
    kafka = replace(kafka_settings.kafka, properties={"retries": 0})
    with pytest.raises(SettingsError, match="`retries`"):
        Client(replace(kafka_settings, kafka=kafka)).cancel("t")


@pytest.mark.parametrize(
    "refused", ["segment.bytes", "segment.ms", "min.insync.replicas", "max.compaction.lag.ms"]
)
def test_topics_are_made_without_a_setting_that_is_refused(
    kafka_settings, monkeypatch, caplog, refused
):
    """No policy of a managed cluster runs here, so the broker is given a value that it refuses."""
    new_topic, kafka = topics._new_topic, kafka_settings.kafka

    def spoilt(*arguments):
        topic = new_topic(*arguments)
        topic.config[refused] = "-5"
        return topic

    monkeypatch.setattr(topics, "_new_topic", spoilt)
    assert len(ensure_topics(kafka, ["tickets", "ratings"])) == 2
    config = topic_config(kafka, kafka.prefix + "ratings")
    assert config["cleanup.policy"] == "compact"
    assert (config["segment.ms"] == "3600000") == (not refused.startswith("segment"))
    assert (config["max.compaction.lag.ms"] == "604800000") == (refused != "max.compaction.lag.ms")
    assert refused in caplog.records[-1].settings


def test_the_cleanup_policy_is_never_done_without(kafka_settings, monkeypatch):
    monkeypatch.setitem(topics.COMPACTED, "cleanup.policy", "refused")
    with pytest.raises(ClusterError, match="cannot create topic .*ratings.*cleanup.policy"):
        ensure_topics(kafka_settings.kafka, ["ratings"])
