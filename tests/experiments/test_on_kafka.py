"""The `experiment` command, with a real matcher on a real broker."""

import json
import signal
import time
from contextlib import contextmanager
from itertools import count
from threading import Event, Thread

import pytest

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.experiment import Terms
from evenmatch.streams.operations import experiments, live_settings
from tests.faults.rig import Rig, wait_for

DUELS = "[queues.duel]\nteams = 2\nteam_size = 1\n"
# Of the two ratings that `players` have, this lets only equals meet.
PICKY = DUELS + "bracket = 50\n"


@contextmanager
def players(rig):
    """People who take turns to queue, every other one rated 200 higher."""
    stop = Event()

    def feed():
        for number in count():
            name, rating = f"p{number % 120}", 1500 + 200 * (number % 2)
            ticket = {"ticket_id": f"t{number}", "players": [name], "ratings": {name: rating}}
            rig.send("tickets", ticket | {"queue": "duel"})
            if stop.wait(0.03):
                return

    (thread := Thread(target=feed)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def report(rig):
    found = experiments.report(rig.settings, live_settings.history(rig.settings))
    return found, {each.name: each for each in found.figures}


def test_an_experiment_runs_through_a_restart_and_its_trial_is_adopted(kafka_settings, tmp_path):
    trial = tmp_path / "trial.toml"
    trial.write_text(PICKY)
    with Rig(kafka_settings.kafka, tmp_path, DUELS) as rig:
        matcher = rig.start("matcher").wait_for_log("ready")
        terms = ["--slice-sec", "1", "--follow-sec", "6", "--guard", "1000", "--note", "picky"]
        started = rig.command("experiment", "start", str(trial), *terms)
        assert "queues.duel.bracket: unset -> 50" in started.stdout, started.stderr
        assert "started experiment 1" in started.stdout
        with players(rig):
            wait_for(lambda: any(each["arm"] == "trial" for each in rig.read("lobbies")), "a trial")
            matcher.end(signal.SIGTERM)
            restarted_at = time.time()
            rig.start("matcher")
            wait_for(lambda: report(rig)[1]["cost"].verdict == "lower", "a verdict", 120)
            wait_for(lambda: report(rig)[1]["again"].trial, "players to queue again")
            shown = " ".join(rig.command("experiment", "report").stdout.split())
            assert "Lower under the trial, by" in shown and "same sitting" in shown
            stopped = rig.command("experiment", "stop", "--adopt")
            assert "adopted the trial: published version 2" in stopped.stdout, stopped.stderr
            wait_for(
                lambda: any(e["settings_version"] == 2 for e in rig.read("lobbies")), "the adoption"
            )
        found = json.loads(rig.command("experiment", "report", "--json").stdout)
        assert found["state"] == "adopted" and found["queues"] == ["duel"]
        experiment, arms_since = experiments.show(rig.settings), set()
        for lobby in rig.read("lobbies"):
            first, second = (team["rating"] for team in lobby["teams"])
            assert first == second or (lobby["arm"], lobby["settings_version"]) == ("current", 1)
            if lobby["settings_version"] == 2:
                assert lobby["arm"] is None
            elif lobby["at"] < found["ended_at"]:
                assert lobby["arm"] == experiment.arm_at(lobby["at"])
                arms_since |= {lobby["arm"]} if lobby["at"] > restarted_at else set()
        assert arms_since == {"current", "trial"}


def test_no_change_of_settings_during_one_is_lost_in_silence(kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path, DUELS) as rig:
        own = rig.settings
        live_settings.apply(own, DUELS)
        experiments.start(own, PICKY, Terms())
        with pytest.raises(SettingsError, match="experiment 2 is still running"):
            experiments.plan_start(own, PICKY, Terms())
        assert live_settings.set_paused(own, "duel", True).experiment.id == 2
        assert live_settings.plan(own, DUELS).notes == ["experiment 2 is left as it is"]
        undone = live_settings.plan_rollback(own, 2)
        assert not undone.is_in_force and undone.experiment is None
        assert "this ends experiment 2, whose report is kept" in undone.notes

        (other := tmp_path / "other.toml").write_text(DUELS + "patience_sec = 9")
        applied = rig.command("settings", "apply", str(other), "--note", "hotfix").stdout
        assert "this ends experiment 2" in applied and "published version 4" in applied
        history = rig.command("experiment", "history").stdout
        assert "Other settings ended it in version 4 (hotfix)" in history
        with pytest.raises(SettingsError, match="adopting its trial would undo that"):
            experiments.plan_stop(own, 2, adopt=True)
        assert experiments.plan_stop(own).is_in_force
