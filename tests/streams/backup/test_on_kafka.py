"""Backups of running services, restored to other prefixes with other numbers of partitions."""

import io
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

import pytest
from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.experiment import Terms
from evenmatch.skill.ratings.rater import Rater
from evenmatch.streams.cluster.connection import ClusterError
from evenmatch.streams.cluster.restore_mark import UnfinishedRestoreError
from evenmatch.streams.operations import experiments, live_settings
from evenmatch.streams.operations.backup import take, target
from evenmatch.streams.operations.backup.file import BackupFile, Section
from evenmatch.streams.operations.backup.restore import restore
from evenmatch.streams.operations.direct import partition_count
from evenmatch.streams.operations.erasure import erase
from evenmatch.streams.services.skill_feed import SkillFeed
from tests.faults.rig import MAIN, Rig, wait_for, win
from tests.gateway.harness import Api, free_port

# Only the live settings have these, so a restore that lost them would open no ladder.
LADDERS = """
[ladders.duel]
model = "glicko2"
[ladders.chess]
model = "elo"
[ladders.arena]
start_rating = "learned"
[ladders.ranked]
reads = ["score", "roles", "parties", "modes"]
rank = { shield_games = 1, decay = { from_tier = "silver" } }
placement_games = 2
tiers = { bronze = 0, silver = 1400, gold = 1600 }
"""
QUEUE = '[queues.duel]\nteams = 2\nteam_size = 1\nladder = "duel"\nbracket = {}'


@pytest.fixture
def deployments(kafka_settings, tmp_path):
    """Makes deployments that share nothing but the broker."""
    with ExitStack() as stack:

        def make(name, partitions, **options):
            kafka = kafka_settings.kafka
            kafka = replace(kafka, prefix=f"{kafka.prefix}{name}.", partitions=partitions)
            (tmp_path / name).mkdir()
            return stack.enter_context(Rig(kafka, tmp_path / name, **options))

        yield make


def backup_of(rig):
    take.back_up(rig.settings, out := io.BytesIO())
    return BackupFile(out, "the backup")


def latest(rig, name):
    return {each.key: each.value for each in rig.entries(name)}


def published(rig):
    """Each player's latest rating, by ladder and player."""
    values = filter(None, latest(rig, "ratings").values())
    ratings = (rig.codec.decode(rig.kafka.prefix + "ratings", value) for value in values)
    return {(each["ladder"], each["player"]): each for each in ratings}


def players_in(rig):
    return {player for _, player in published(rig)}


def baselines(rig):
    return {key.decode(): value for key, value in latest(rig, "form-changelog").items() if value}


def rate(rig, *records):
    rig.send("results", *records)
    wait_for(lambda: rig.lag(["ratings"]) == 0, "the results to be rated")


def play_for_a_baseline(rig, *players):
    began = time.time() - 600
    for player in players:
        signals = ({"utility_timing": random.Random(n).random()} for n in range(100))
        samples = [{"at": began + 3 * n, "signals": each} for n, each in enumerate(signals)]
        rig.send("telemetry", {"player": player, "samples": samples})
    wait_for(lambda: baselines(rig).keys() >= set(players), "baselines")


def drawn_result(number, began):
    rng = random.Random(number)
    ladder = rng.choice(["duel", "chess", "arena", "ranked", "ranked"])
    size = 3 if ladder in ("arena", "ranked") else 1
    players = [f"p{n}" for n in rng.sample(range(40 + number // 20), 2 * size)]
    teams = [
        {
            "players": team,
            "rank": rank,
            "score": rng.randrange(10) + 10 * (rank == 1),
            "roles": dict(zip(team, ["tank", "dps", "support"])),
            "parties": [team[: rng.randint(1, size)]],
        }
        for rank, team in enumerate([players[:size], players[size:]], 1)
    ]
    mode = rng.choice(["escort", "control"])
    ended_at = datetime.fromtimestamp(began + number / 1000, UTC).isoformat()
    return win(f"m{number}", ladder=ladder, teams=teams, ended_at=ended_at, mode=mode)


def test_a_backup_under_load_rates_the_next_results_exactly_alike(deployments, monkeypatch):
    old, new = deployments("old", 2), deployments("new", 5, makes_topics=False)
    live_settings.apply(old.settings, LADDERS + QUEUE.format(100))
    experiments.start(old.settings, LADDERS + QUEUE.format(200), Terms())
    old.start("ratings").wait_for_log("ready")
    sent, stop, began = [], Event(), time.time() - 60

    def keep_playing():
        while not stop.wait(0.02):
            batch = [drawn_result(len(sent) + n, began) for n in range(5)]
            old.send("results", *batch)
            sent.extend(batch)

    # However quick the backup is, more ratings are published after it has cut the ladders.
    read_ratings = take._Backup._read_ratings_as_of_checkpoints

    def dawdle(*arguments):
        count = len(old.read("outcomes"))
        wait_for(lambda: len(old.read("outcomes")) > count + 20, "more results")
        read_ratings(*arguments)

    monkeypatch.setattr(take._Backup, "_read_ratings_as_of_checkpoints", dawdle)
    with ThreadPoolExecutor() as pool:
        load = pool.submit(keep_playing)
        try:
            wait_for(lambda: len(sent) > 300 and old.read("ratings"), "some results")
            backup = backup_of(old)
        finally:
            stop.set()
        load.result()
    refund = {"type": "refund", "refund_id": "r", "ladder": "ranked", "player": "p1"}
    rate(old, refund)

    restore(new.settings, backup)
    restored = published(new)
    assert any(each["rank"] and each["by_role"] and each["by_mode"] for each in restored.values())
    applied, running = live_settings.history(old.settings)
    assert live_settings.history(new.settings) == [applied, replace(running, experiment=None)]
    with closing(SkillFeed(new.settings, new.cluster, "reader")) as matchers_feed:
        wait_for(lambda: matchers_feed.poll() is None or matchers_feed.loaded, "the ratings")
        for (ladder, player), rating in restored.items():
            assert matchers_feed.table.rating(ladder, player) == rating["rating"]
    new.start("ratings")
    rate(new, *sent, refund)  # Those that the backup holds are repeats, and change nothing.

    def histories(rig):
        by_player = {}
        for each in rig.read("ratings"):
            by_player.setdefault((each["ladder"], each["player"]), []).append(each | {"at": None})
        return by_player

    # A player's history there starts with the rating of the backup, and goes on as it does here.
    here, there = histories(old), histories(new)
    assert here.keys() == there.keys()
    for player, history in there.items():
        assert history == (here[player][-len(history) :] if player in restored else here[player])
    assert len(restored) > 100 and sum(map(len, there.values())) > len(restored) + 40


def test_erased_players_stay_erased_and_the_rest_reach_the_gateway(deployments):
    old, new = deployments("old", 2), deployments("new", 3, makes_topics=False)
    services = old.start("ratings", "form")
    names = ["before", "returned", "unread", "after", "listed"]
    rate(old, *(win(name, name, "kept") for name in names))
    play_for_a_baseline(old, "kept", "before", "unread", "after")
    erase(old.settings, ["before", "returned"])
    rate(old, win("again", "returned", "kept"))
    assert services.end() == 0
    erase(old.settings, ["unread"], wait_sec=0)

    file, listed = old.directory / "backup", old.directory / "erased.jsonl"
    assert old.command("backup", str(file)).returncode == 0
    assert file.stat().st_mode & 0o777 == 0o600
    with file.open("rb") as source:
        kept = [each for each in BackupFile(source, "it").entries() if b'"match"' not in each[1]]
    assert kept and not any(b"before" in key + value for _, key, value in kept)
    erase(old.settings, ["after"], wait_sec=0)
    listed.write_text(json.dumps({"type": "erase", "player": "listed"}))
    done = new.command("restore", str(file), "--erased", str(listed))
    assert done.returncode == 0 and "stay erased: 3" in done.stdout, done.stderr
    assert players_in(new) == {"kept", "returned"}
    assert baselines(new) == {"kept": baselines(old)["kept"]}

    api = Api(free_port(), "secret")
    database = f"--database={new.directory / 'gateway.db'}"
    key = f"import os; os.environ['EVENMATCH_API_KEY'] = {api.key!r}"
    new.start("ratings", "form", "gateway", f"--gateway-port={api.port}", database, prelude=key)
    new.instances[-1].wait_for_log("ready")
    rate(new)
    stored = {key for key, value in latest(new, "ratings-changelog").items() if value}
    assert {json.loads(key)[2] for key in stored if b'"player"' in key} == {"kept", "returned"}

    def leaderboard():
        return {each["player"] for each in api.get("/v1/ladders/default/leaderboard")["entries"]}

    wait_for(lambda: leaderboard() == {"kept", "returned"}, "the leaderboard")
    # The baseline lies in the partition that the form service reads the player's samples from.
    new.send("telemetry", {"player": "kept", "at": 0, "signals": {}})
    [sample] = new.entries("telemetry")
    places = {each.key: each.partition for each in new.entries("form-changelog")}
    assert places[b"kept"] == sample.partition


def test_results_sent_again_after_a_restore_rate_alike_and_bring_no_one_back(deployments):
    old, new = deployments("old", 3), deployments("new", 2, makes_topics=False)
    old.start("ratings")
    rate(old, win("1", "ann", "bo"), win("2", "gone", "other"))
    backup = backup_of(old)
    rate(old, win("3", "bo", "ann"), win("4", "other", "gone"))
    erase(old.settings, ["gone"])
    restore(new.settings, backup, [])
    new.start("ratings")

    recording = old.directory / "results.jsonl"
    recording.write_text(old.command("tail", "results", "--from-start", "--idle-exit=1").stdout)
    done = new.command("send", str(recording))
    assert done.returncode == 0, done.stderr
    rate(new)
    assert players_in(new) == {"ann", "bo", "other"}
    before, after = (published(each)["default", "ann"] for each in (old, new))
    assert (after["games"], after["rating"]) == (2, pytest.approx(before["rating"], abs=1e-6))


def test_only_an_empty_deployment_is_filled_and_an_interrupted_restore_is_safe(
    deployments, monkeypatch
):
    old, new = deployments("old", 1), deployments("new", 2)
    running = new.start("ratings")
    old.start("ratings")
    rate(old, win("first"))
    other, backup = backup_of(old), backup_of(old)
    with pytest.raises(ClusterError, match="ratings-changelog is not empty"):
        restore(old.settings, backup)
    monkeypatch.setattr(target, "LEAVING_SEC", 0)
    running.wait_for_log("ready")
    with pytest.raises(ClusterError, match="ratings service is running"):
        restore(new.settings, backup)
    assert running.end() == 0
    monkeypatch.undo()

    def break_off(entries=backup.entries):
        for entry in entries():
            yield entry
            if entry[0] is Section.RATINGS:
                raise EvenmatchError("the plug was pulled")

    with monkeypatch.context() as patch, pytest.raises(EvenmatchError, match="plug"):
        patch.setattr(target, "TRANSACTION_RECORDS", 1)
        patch.setattr(backup, "entries", break_off)
        restore(new.settings, backup)
    assert len(published(new)) == 1
    for service in [new.start("ratings"), new.start("form")]:
        assert service.process.wait(60) == 2 and "a restore has not finished" in service.log
    with pytest.raises(UnfinishedRestoreError):
        backup_of(new)
    with pytest.raises(ClusterError, match="another backup"):
        restore(new.settings, other)

    assert restore(new.settings, backup).knows_every_erasure
    new.start("ratings")
    second = win("second", ended_at=datetime.now(UTC).isoformat())
    for rig in (old, new):
        rate(rig, second)
    ratings = [{key: each["rating"] for key, each in published(rig).items()} for rig in (old, new)]
    assert ratings[0] == ratings[1]

    admin = AdminClient({"bootstrap.servers": old.kafka.brokers})
    old.instances[-1].end()
    changelog = old.kafka.prefix + "ratings-changelog"
    admin.delete_topics([changelog])[changelog].result()
    wait_for(lambda: not partition_count(old.cluster, changelog), "the deletion")
    with pytest.raises(EvenmatchError, match="has lost records"):
        backup_of(old)


def test_the_commands_refuse_what_would_lose_data(deployments):
    nowhere = deployments("nowhere", 1, makes_topics=False)
    file = nowhere.directory / "backup"
    assert "is kafka.prefix right?" in nowhere.command("backup", str(file)).stderr
    assert "is not a backup, so it" in nowhere.command("backup", str(nowhere.config)).stderr
    assert list(nowhere.directory.iterdir()) == [nowhere.config]
    file.write_bytes(b"evenmatch backup\n\1")
    done = nowhere.command("restore", str(file))
    assert done.returncode == 2 and "cut short" in done.stderr
    topics = nowhere.producer.list_topics(timeout=30).topics
    assert not any(topic.startswith(nowhere.kafka.prefix) for topic in topics)


def test_a_file_of_format_1_from_a_lost_cluster_comes_through_a_pipe(deployments):
    new = deployments("new", 2, makes_topics=False)
    stored = (Path(__file__).parent / "format_1.backup").read_bytes()
    command = [sys.executable, "-c", MAIN, "restore", "-", "--config", new.config]
    done = subprocess.run(command, input=stored, capture_output=True, check=True)
    assert b"does not have all of gone.erasures" in done.stderr
    assert players_in(new) == {"ann", "bob"} and baselines(new).keys() == {"ann"}
    entries = {k.decode(): v for k, v in latest(new, "ratings-changelog").items() if v}
    (rater := Rater()).restore(entries, time.time())
    assert rater.get("default", "ann").rating == published(new)["default", "ann"]["rating"] > 1500
