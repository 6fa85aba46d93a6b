"""The live commands and the allocator, with real processes on a real broker."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from evenmatch import Client
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.broker import LocalBroker
from evenmatch.streams.cluster.topics import SPECS
from evenmatch.streams.operations import live_settings
from evenmatch.streams.operations.direct import scan, write
from evenmatch.streams.operations.live_settings import ConflictError
from tests.faults.rig import Rig, duelist, wait_for, win
from tests.streams.http_server import serving

DUELS = "[queues.duel]\nteams = 2\nteam_size = 1\n"


def player(name, **fields):
    return {"type": "ticket", "ticket_id": name, "players": [name], "queue": "duel"} | fields


def test_apply_show_history_and_rollback(kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path, "[queues.old]\nteam_size = 5") as rig:
        services = rig.start("matcher", "ratings").wait_for_log("ready")
        rig.send("tickets", player("stranded", queue="old"), duelist("stays"))
        rig.send("results", win("m1"))
        wait_for(rig.is_drained, "the input to be read")

        def apply(text, *flags):
            (tmp_path / "new.toml").write_text(text)
            return rig.command("settings", "apply", str(tmp_path / "new.toml"), *flags)

        for text, message in {
            "[queues.duel]\nteams = 0": "queues.duel.teams",
            '[ladders.default]\nmodel = "elo"': "would spoil stored ratings",
        }.items():
            refused = apply(text)
            assert refused.returncode == 2 and message in refused.stderr
        secrets = '# hunter2\n[kafka.properties]\n"sasl.password" = "hunter2"\n'
        tried = apply(DUELS + secrets, "--dry-run").stdout
        assert "queues.old: removed" in tried and "queues.duel.teams: unset -> 2" in tried
        assert "old: 1 waiting tickets end" in tried and "default: 1 waiting tickets keep" in tried
        assert live_settings.history(rig.settings) == []

        assert "published version 1" in apply(DUELS + secrets, "--note", "duels").stdout
        rig.send("tickets", player("a"), player("b"))
        assert wait_for(lambda: rig.read("lobbies"), "a lobby")[0]["settings_version"] == 1
        assert [s["ticket_id"] for s in rig.read("statuses") if s["status"] == "rejected"] == [
            "stranded"
        ]
        assert "live settings override this service's file" in services.log
        published = [each.value() for each in scan(rig.kafka, rig.kafka.prefix + "settings")]
        assert len(published) == 1 and b"hunter2" not in published[0]
        assert "still version 1" in apply(rig.command("settings", "show").stdout).stdout

        live_settings.apply(rig.settings, f"{DUELS}paused = true")
        rig.send("tickets", player("c"), player("d"))
        wait_for(rig.is_drained, "the input to be read")
        assert "paused" in rig.command("explain", "c").stdout
        assert "paused" in rig.command("top", "--once").stdout
        assert "published version 3" in rig.command("settings", "rollback").stdout
        wait_for(lambda: 3 in [each["settings_version"] for each in rig.read("lobbies")], "more")
        history = rig.command("settings", "history").stdout
        assert ": duels" in history and "a rollback to 1\n  queues.duel.paused: true ->" in history


def test_of_applies_at_once_one_wins_and_the_others_are_told(rig):
    plans = [live_settings.plan(rig.settings, f"{DUELS}bracket = {n}") for n in range(4)]

    def publish(plan):
        with suppress(ConflictError):
            return live_settings.publish(rig.settings, plan)

    with ThreadPoolExecutor(len(plans)) as pool:
        winners = list(filter(None, pool.map(publish, plans)))
    assert len(winners) == 1 and live_settings.history(rig.settings) == winners
    with pytest.raises(ConflictError, match="now at version 1"):
        live_settings.apply(rig.settings, DUELS, expect=0)
    with pytest.raises(SettingsError, match="no version 2"):
        live_settings.rollback(rig.settings, 2)


def test_the_client_follows_a_lobby_without_a_server_to_one_that_has(kafka_settings, tmp_path):
    asked = []

    def hook(_, body):
        asked.append(json.loads(body)["lobby_id"])
        return (503, b"") if asked[-1] == asked[0] else (200, b'{"connection": "192.0.2.1:7000"}')

    with serving(hook) as url:
        toml = f'{DUELS}[allocator]\nurl = "{url}"\nsecret = "whsec_{"s" * 32}"\nattempts = 2'
        with Rig(kafka_settings.kafka, tmp_path, toml) as rig, Client(rig.settings) as client:
            rig.start("matcher", "allocator").wait_for_log("ready")
            ann, bob = client.submit_many([player("ann"), player("bob")])
            assert ann.connection(60) == bob.connection(60) == "192.0.2.1:7000"
            assert ann.ticket.ticket_id != "ann" and asked == [asked[0]] * 2 + [
                ann.lobby().lobby_id
            ]
            seen = [(each.status, each.replaces) for each in ann.statuses(5)]
            assert ("queued", "ann") in seen and seen.count(("matched", None)) == 2

            second = ann.lobby()
            client.abort(second, except_=["bob"], reason="a cheater")
            client.submit(player("cat"))
            wait_for(lambda: ann.lobby(60) != second, "the next lobby")
            assert sorted(p for team in ann.lobby().teams for p in team.players) == ["ann", "cat"]


@pytest.mark.usefixtures("no_shared_broker")
def test_after_an_erasure_and_a_compaction_no_trace_is_left(tmp_path, monkeypatch):
    gone, kept = "player-to-forget", "player-to-keep"
    checked = "[queues.checked]\nteam_size = 2\nready_check_sec = 600\ncooldown_sec = 600\n"
    with (
        LocalBroker(properties={"log.cleaner.backoff.ms": "200"}) as broker,
        Rig(KafkaSettings(broker.address, partitions=2), tmp_path, DUELS + checked) as rig,
    ):
        compacted = [n for n, spec in SPECS.items() if spec.compacted and not spec.optional]
        compacted.remove("schemas")

        def holding(name):
            return {
                topic
                for topic in compacted
                for each in rig.entries(topic, "read_uncommitted")
                if name.encode() in (each.key or b"") + (each.value or b"")
            }

        def play(number, *names):
            for step in range(40):
                at = time.time() - 200 + 5 * step
                samples = [
                    {"player": n, "at": at, "signals": {"utility_timing": step}} for n in names
                ]
                rig.send("telemetry", *samples)
            rig.send("results", *(win(f"m{number}{n}", *names, ladder=n) for n in ("a", "default")))

        (disk := tmp_path / "disk").mkdir()
        monkeypatch.chdir(disk)
        for variable in ("HOME", "TMPDIR", "XDG_CACHE_HOME"):
            monkeypatch.setenv(variable, str(disk))
        services = rig.start("matcher", "form").wait_for_log("ready")
        ratings = rig.start("ratings").wait_for_log("ready")
        play(1, gone, kept)
        for pool, queue in (("played", "duel"), ("declined", "checked"), ("asked", "checked")):
            for number, name in enumerate((gone, kept)):
                rig.send("tickets", player(f"t{number}", players=[name], pool=pool, queue=queue))
        rig.send("tickets", player("waiting", players=[gone], pool="alone"))
        wait_for(
            lambda: sum(s["status"] == "proposed" for s in rig.read("statuses")) == 4, "checks"
        )
        decline = {"type": "ready", "ticket_id": "t0", "player": gone, "accept": False}
        rig.send("tickets", decline | {"pool": "declined"})
        wait_for(lambda: holding(gone) == set(compacted) and rig.is_drained(), "all to be stored")

        assert ratings.end() == 0
        report = json.loads(rig.command("erase", gone, "--json").stdout)
        (found,) = report["found"]
        assert (found["ladders"], found["form"]) == (["a", "default"], True)
        assert sorted(found["tickets"]) == ["t0", "waiting"]
        assert report["services"] == {
            "matcher": "done",
            "ratings": "stopped",
            "form": "done",
            "gateway": "unknown",
        }
        assert {"evenmatch.results", "evenmatch.lobbies"} <= {r["topic"] for r in report["remains"]}
        assert services.end() == 0
        rig.start().wait_for_log("ready")
        wait_for(rig.is_drained, "the ratings service to do its part")

        rig.configure(compacted, segment_ms=100, delete_retention_ms=100, max_compaction_lag_ms=100)
        deadline = time.monotonic() + 30
        while traces := holding(gone):
            assert time.monotonic() < deadline, traces
            for name in compacted:  # Kafka cleans a partition only when more has been written.
                write(rig.kafka, f"evenmatch.{name}", [(n, b'["no","one"]', None) for n in (0, 1)])
            time.sleep(0.5)
        assert holding(kept) == set(compacted)
        files = [path for path in disk.rglob("*") if path.is_file()]
        assert [path for path in files if gone.encode() in path.read_bytes()] == []

        play(2, gone, kept)
        wait_for(rig.is_drained, "the results to be rated")
        latest = {r["player"]: r["games"] for r in rig.read("ratings") if r["ladder"] == "a"}
        assert latest == {gone: 1, kept: 2}
