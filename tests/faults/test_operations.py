"""`run`, `replay` and `season` as an operator uses them, on a real broker."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from confluent_kafka.cimpl import NewPartitions

from evenmatch.streams.broker.runtime import free_ports
from evenmatch.streams.cluster.connection import admin_config
from evenmatch.streams.cluster.topics import partition_for
from evenmatch.streams.monitoring import health
from evenmatch.streams.operations.snapshot import LiveState
from evenmatch.streams.wire.dead_letters import error_facts
from tests.faults.rig import MAIN, Rig, duelist, wait_for, win


def get(port, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}{path}", timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def processes():
    """Each live process's id, parent and command."""
    listed = subprocess.check_output(["ps", "-Awwo", "pid=,ppid=,stat=,args="], text=True)
    rows = [line.split(maxsplit=3) for line in listed.splitlines()]
    return [(int(row[0]), int(row[1]), row[-1]) for row in rows if not row[2].startswith("Z")]


def services_of(instance):
    parent = instance.process.pid
    return {
        pid for pid, above, command in processes() if above == parent and "spawn_main" in command
    }


def test_all_three_services_report_and_stop_cleanly(rig):
    (port,) = free_ports(1)
    instance = rig.start("--http-port", str(port))
    assert wait_for(lambda: get(port, "/readyz")[0], "the port") == 503
    assert get(port, "/healthz")[0] == 200
    wait_for(lambda: get(port, "/readyz")[0] == 200, "readiness")
    assert json.loads(get(port, "/readyz")[1]) == {"matcher": True, "ratings": True, "form": True}
    rig.send("tickets", duelist("a"), duelist("b"), duelist("c", queue="none"), {"players": ["d"]})
    rig.send("results", win("m"))
    rig.send("telemetry", {"player": "a", "at": 1, "signals": {"utility_timing": 1}})

    def line(name, service, value, **labels):
        labels |= {"service": service, "evenmatch_service": service}
        listed = ",".join(f'{key}="{text}"' for key, text in sorted(labels.items()))
        return f"evenmatch_{name}{{{listed}}} {value}"

    expected = {
        line("statuses_total", "matcher", 2.0, queue="default", status="matched"),
        line("statuses_total", "matcher", 1.0, queue="(other)", status="rejected"),
        line("lobbies_total", "matcher", 1.0, queue="default"),
        line("wait_seconds_count", "matcher", 2.0, queue="default"),
        line("dead_letters_total", "matcher", 1.0),
        line("rating_changes_total", "ratings", 2.0),
        line("samples_total", "form", 1.0),
    }
    wait_for(lambda: expected <= set(get(port, "/metrics")[1].splitlines()), "the metrics")
    assert get(port, "/other")[0] == 404
    assert instance.end() == 0
    events = [json.loads(line) for line in instance.log.splitlines()]
    assert {"time", "level", "service", "message"} <= events[0].keys()
    leavers = {each["service"] for each in events if each["message"] == "partitions given up"}
    assert leavers == {"matcher", "ratings"}


def test_a_hung_loop_is_unhealthy():
    assert health.answer("/healthz", {"matcher": health.Report(True, -1e9, [])})[0] == 503


@pytest.mark.parametrize("victim", ["parent", "child"])
def test_no_process_outlives_another(rig, victim):
    instance = rig.start("matcher", "ratings").wait_for_log("ready")
    children = services_of(instance)
    assert len(children) == 2
    os.kill(instance.process.pid if victim == "parent" else min(children), signal.SIGKILL)
    wait_for(lambda: not children & {pid for pid, _, _ in processes()}, "the children to end")
    if victim == "child":
        assert instance.process.wait(30) == 2
        assert "service failed: its process ended by signal 9" in instance.log


def test_run_names_what_keeps_it_from_starting():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for arguments, cause in (
            (["matchr"], "no service is named 'matchr'"),
            (["--http-port", port], f"cannot listen on 127.0.0.1:{port}"),
            ([], "no Kafka broker at"),
        ):
            command = [sys.executable, "-c", MAIN, "run", "--brokers", f"127.0.0.1:{port}"]
            done = subprocess.run(command + arguments, capture_output=True, text=True, timeout=60)
            assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_sigterm_hands_over_waiting_tickets_and_anyone_can_look_at_them(rig):
    first = rig.start("matcher").wait_for_log("ready")
    rig.send("tickets", duelist("a"), duelist("z", pool="other"))
    wait_for(lambda: len(rig.read("statuses")) == 2, "the tickets to be queued")
    with closing(LiveState(rig.settings, "default")) as state:
        assert "a" in [each.ticket.ticket_id for each in state.matchers()[0].waiting()]
    with closing(LiveState(rig.settings)) as state:
        assert sum(map(len, state.matchers())) == 2
        second = rig.start("matcher").wait_for_log("ready")
        assert first.end() == 0
        rig.send("tickets", duelist("b"))
        assert sorted(wait_for(lambda: rig.read("lobbies"), "a lobby")[0]["tickets"]) == ["a", "b"]
        wait_for(lambda: sum(map(len, state.matchers())) == 1, "the copy to follow")
    assert "dropped from" not in first.log + second.log


def test_dead_letters_are_replayed_once_after_the_cause_is_mended(kafka_settings, tmp_path):
    crowd = win("crowd") | {"teams": [{"players": [name], "rank": 1} for name in "xyz"]}
    with Rig(kafka_settings.kafka, tmp_path, "limits.result_players = 2") as rig:
        strict = rig.start("ratings")
        rig.send(
            "results", crowd, headers=[("trace", b"7")], timestamp=int(time.time() - 99) * 1000
        )
        (letter,) = wait_for(lambda: rig.entries("dead-letters"), "the dead letter")
        assert (json.loads(letter.value), letter.headers["trace"]) == (crowd, b"7")
        assert strict.end() == 0
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        rig.start("ratings")
        listed = rig.command("replay", "--dry-run")
        assert json.loads(listed.stdout) == error_facts(letter.headers.items())
        assert "results: 1 replayed" in rig.command("replay", "results").stderr
        assert "results: 0 replayed" in rig.command("replay", "results").stderr
        original, again = rig.entries("results")
        assert again._replace(offset=0) == original
        wait_for(lambda: len(rig.read("ratings")) == 3, "the ratings")

        rig.send("results", {"type": "rating", "player": "old", "rating": 1900})
        for _ in range(2):
            assert rig.command("season", "spring", "--keep", "0.25").returncode == 0
        wait_for(rig.is_drained, "the season")
        refused = rig.command("season", "spring", "--keep", "0.5")
        assert refused.returncode == 2 and "already started, with keep 0.25" in refused.stderr
        assert [r["rating"] for r in rig.read("ratings") if r["player"] == "old"] == [1900, 1600]


def test_outputs_too_large_for_their_topic_block_nothing(rig):
    admin = AdminClient(admin_config(rig.kafka))
    small = ConfigEntry("max.message.bytes", "50000", incremental_operation=AlterConfigOpType.SET)
    for name in ("lobbies", "dead-letters"):
        topic = ConfigResource("topic", rig.kafka.prefix + name, incremental_configs=[small])
        admin.incremental_alter_configs([topic])[topic].result()
    rig.start("matcher")
    bulk = {f"p{n}": os.urandom(450).hex() for n in range(40)}
    rig.producer.produce(rig.kafka.prefix + "tickets", os.urandom(45_000).hex(), "default")
    rig.send("tickets", duelist("a", properties=bulk), duelist("b", properties=bulk))
    (lobby,) = wait_for(lambda: rig.read("lobbies"), "the lobby")
    assert [each["properties"] for each in lobby["details"]] == [{}, {}]
    wait_for(lambda: len(rig.entries("dead-letters")) == 2, "the dead letters")
    facts = [error_facts(each.headers.items()) for each in rig.entries("dead-letters")]
    assert {
        (each["topic"].removeprefix(rig.kafka.prefix), each["truncated"]) for each in facts
    } == {
        ("tickets", "true"),
        ("lobbies", "true"),
    }


def test_deleted_input_and_added_partitions_are_refused(rig):
    admin, tickets = AdminClient(admin_config(rig.kafka)), rig.kafka.prefix + "tickets"
    instance = rig.start("matcher")
    rig.send("tickets", duelist("a"))
    wait_for(lambda: rig.read("statuses"), "the ticket to be queued")
    instance.end()
    rig.send("tickets", duelist("deleted"), duelist("b"))
    unread = TopicPartition(tickets, partition_for(b"default", rig.kafka.partitions), 2)
    for deletion in admin.delete_records([unread]).values():
        deletion.result()
    refused = rig.command("run", "matcher")
    assert refused.returncode == 2 and "should go on at offset 1" in refused.stderr
    instance = rig.start("matcher", "--accept-data-loss")
    assert sorted(wait_for(lambda: rig.read("lobbies"), "a lobby")[0]["tickets"]) == ["a", "b"]
    instance.end()

    grown = [NewPartitions(topic, 3) for topic in (tickets, rig.kafka.prefix + "matcher-changelog")]
    for growth in admin.create_partitions(grown).values():
        growth.result()
    refused = rig.command("run", "matcher")
    assert refused.returncode == 2 and "had 2 partitions and now has 3" in refused.stderr


def test_a_topic_deleted_under_a_service_stops_it_by_name(rig):
    instance, form = rig.start("matcher").wait_for_log("ready"), rig.kafka.prefix + "form"
    admin = AdminClient(admin_config(rig.kafka))
    admin.delete_topics([form])[form].result()
    assert instance.process.wait(90) == 2
    assert f"topic {form} was deleted" in instance.log


def test_the_readmes_queue_gives_a_lobby_and_then_a_backfill(kafka_settings, tmp_path):
    example = Path(__file__).parents[2] / "examples" / "settings" / "role_queue"
    with Rig(kafka_settings.kafka, tmp_path, example.with_suffix(".toml").read_text()) as rig:
        rig.start("matcher")
        assert rig.command("send", f"{example}.jsonl").returncode == 0
        wait_for(lambda: rig.read("lobbies"), "a lobby")
        assert rig.command("send", f"{example}.backfill.jsonl").returncode == 0
        assert wait_for(lambda: rig.read("backfills"), "a backfill")[0]["tickets"] == ["lou"]
