"""The checkout takes over from the last release, on a real broker. Run by .ci/upgrade."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evenmatch import Settings
from tests.faults.checker import STRAGGLER_SEC
from tests.faults.rig import Rig, duelist, wait_for, win
from tests.streams.form.test_form_service import assert_as_if_undisturbed, streaks
from tests.test_docs import FENCE, FILE_COMMAND
from tests.upgrade.release import OLD, SOURCE, send_by_old, start_old

SERVICES = "matcher", "ratings", "form"
CHECKED = "[queues.checked]\nteams = 2\nteam_size = 1\nready_check_sec = 280\n"
PAGES = [SOURCE / "README.md", SOURCE / "examples/README.md", *sorted(SOURCE.glob("docs/*.md"))]


def statuses(rig, ticket_id):
    return [each["status"] for each in rig.read("statuses") if each["ticket_id"] == ticket_id]


def as_fields(samples):
    return [
        {"type": "sample", "player": s.player, "at": s.at, "signals": s.signals} for s in samples
    ]


def test_the_checkout_takes_over_with_nothing_lost(kafka_settings, tmp_path):
    def ready(name):
        return {"type": "ready", "ticket_id": name, "player": name, "accept": True}

    samples, patient = streaks(2), {"patience_sec": 280}
    half = len(samples) * 7 // 8
    results = [win(f"m{n}", ended_at=f"2026-01-0{n}T00:00:00Z") for n in (1, 2, 3)]
    waiting = [duelist(f"w{n}", pool=f"pool-{n}", **patient) for n in range(20)]
    checked = [duelist(name, queue="checked", **patient) for name in ("cho", "dev")]
    with Rig(kafka_settings.kafka, tmp_path, CHECKED, makes_topics=False) as rig:
        old = start_old(rig, *SERVICES).wait_for_log("ready")
        send_by_old(rig, [*waiting, *checked, *results[:2], *as_fields(samples[:half])])
        wait_for(lambda: "proposed" in statuses(rig, "cho"), "the ready check")
        send_by_old(rig, [ready("cho")])
        wait_for(lambda: rig.is_drained() and rig.entries("form"), "the release's work")
        assert old.end() == 0 and rig.entries("form-changelog") and not rig.entries("lobbies")

        new = rig.start(*SERVICES).wait_for_log("ready")
        partners = [duelist(f"x{n}", pool=f"pool-{n}") for n in range(20)]
        again = [waiting[0], results[0]]
        send_by_old(rig, [*again, *partners, ready("dev"), results[2], *as_fields(samples[half:])])
        wait_for(lambda: rig.is_drained() and len(rig.entries("lobbies")) >= 21, "the lobbies")
        expected = [["cho", "dev"], *([f"w{n}", f"x{n}"] for n in range(20))]
        assert sorted(sorted(lobby["tickets"]) for lobby in rig.read("lobbies")) == sorted(expected)
        assert statuses(rig, "w0") == ["queued", "matched"]
        # A restart repeats `proposed`, and keeps the answers.
        assert statuses(rig, "cho") == ["queued", "proposed", "proposed", "matched"]
        assert [r["games"] for r in rig.read("ratings") if r["player"] == "ann"] == [1, 2, 3]
        (tmp_path / "results.jsonl").write_text("\n".join(map(json.dumps, results)))
        rated = subprocess.check_output(
            [Path(OLD).with_name("evenmatch"), "rate", tmp_path / "results.jsonl"], env={}
        )
        in_one_go = {r["player"]: r["rating"] for r in map(json.loads, rated.splitlines())}
        assert {r["player"]: r["rating"] for r in rig.read("ratings")} == pytest.approx(in_one_go)
        assert_as_if_undisturbed(rig.settings, samples)
        assert new.end() == 0 and not rig.entries("dead-letters")


def test_every_released_name_argument_and_flag_is_still_there():
    script = Path(__file__).with_name("surface.py")
    old = subprocess.check_output([OLD, "-I", script], text=True).splitlines()
    new = subprocess.check_output([sys.executable, script], text=True).splitlines()
    assert "evenmatch run --http-port" in old and "Client.submit takes ticket" in old
    assert sorted(set(old) - set(new)) == []


def released(*languages):
    found = (each for page in PAGES for each in FENCE.finditer(page.read_text()))
    return [each[2] for each in found if each[1] in languages]


def test_the_released_manuals_programs_run_unchanged(kafka_settings, tmp_path):
    (tmp_path / "examples").symlink_to(SOURCE / "examples")
    scripts = "\n".join(released("sh", "console")).replace("\\\n", " ")
    commands = sorted(set(FILE_COMMAND.findall(scripts)))
    [readmes] = [each for each in released("sh") if "./run match" in each]
    commands.append(readmes.replace("./run", "evenmatch"))
    programs = [*released("python"), (SOURCE / "examples/python/lobby.py").read_text()]
    assert len(commands) > 3 and len(programs) > 3
    for text in released("toml"):
        Settings.from_toml(text)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in commands:
        subprocess.run(["sh", "-ec", command], cwd=tmp_path, env=os.environ | path, check=True)
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        rig.start("matcher").wait_for_log("ready")
        environment = os.environ | {"EVENMATCH_CONFIG": str(rig.config)}
        for code in programs:
            subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
            time.sleep(STRAGGLER_SEC)  # They share players, who cannot queue again at once.
