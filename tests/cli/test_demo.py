import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from urllib.request import Request, urlopen

import pytest

from evenmatch import kernel
from evenmatch.cli.demo import cast, play
from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.settings import Settings

DEMO = [sys.executable, "-c", "from evenmatch.cli.main import main; main()", "demo"]


def start(folder, seconds, **streams):
    """Everything that the demo starts inherits the folder as its place for temporary files."""
    environment = os.environ | {"TMPDIR": str(folder), "TERM": "xterm", "COLUMNS": "80"}
    return subprocess.Popen(
        [*DEMO, "--seconds", str(seconds)], cwd=folder, env=environment, text=True, **streams
    )


def descendants(pid):
    table = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid="], text=True)
    pairs, found = [tuple(map(int, line.split())) for line in table.splitlines()], [pid]
    for parent in found:
        found += [child for child, its_parent in pairs if its_parent == parent]
    return found[1:]


def assert_nothing_is_left(folder, pids):
    assert len(pids) >= 5  # Kafka, and the services with their supervisor
    deadline = time.monotonic() + 20
    while True:
        asked = ["ps", "-o", "stat=", "-p", ",".join(map(str, pids))]
        states = subprocess.run(asked, capture_output=True, text=True).stdout.split()
        left = [state for state in states if not state.startswith("Z")] + os.listdir(folder)
        if not left:
            return
        assert time.monotonic() < deadline, left
        time.sleep(0.1)


def wait_for_play(demo):
    assert any("waiting" in line for line in demo.stderr)
    return descendants(demo.pid)


def test_the_whole_loop_runs_without_a_terminal(no_shared_broker, tmp_path):
    with start(tmp_path, 12, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as demo:
        pids = wait_for_play(demo)
        address, key = re.search(r"(http://\S+)#key=(\S+)", demo.stdout.readline()).groups()
        signed_in = Request(f"{address}v1/queues", headers={"Authorization": f"Bearer {key}"})
        with urlopen(signed_in) as answer:
            assert "squads" in [each["queue"] for each in json.load(answer)["queues"]]
        summary, log = demo.communicate(timeout=120)
    assert demo.returncode == 0, log

    def numbers(pattern):
        return [int(each.replace(",", "")) for each in re.search(pattern, summary).groups()]

    assert min(numbers(r"([\d,]+) lobbies and (\d+) backfills")) > 0
    assert min(numbers(r"(\d+) read hot and (\d+) cold")) > 0
    assert re.search(rf"maps chosen: ({'|'.join(cast.MAPS)}) \d+", summary)
    assert f"by the {'compiled' if kernel.is_in_use() else 'uncompiled'} engine" in summary
    before, after = numbers(r"went from (\d+) to (\d+)")
    assert after < before
    assert re.search(r"their ranks: .*\d+ gold.*\d+ silver", summary)
    assert_nothing_is_left(tmp_path, pids)


def test_ctrl_c_on_a_terminal_cleans_up(no_shared_broker, tmp_path):
    ours, theirs = pty.openpty()
    with start(tmp_path, 600, stdout=subprocess.PIPE, stderr=theirs) as demo:
        os.close(theirs)
        shown = b""
        try:
            while not re.search(rb"(hot \+|cold -)\d+", shown):
                shown = shown[-20_000:] + os.read(ours, 65_536)
            pids = descendants(demo.pid)
        finally:
            demo.send_signal(signal.SIGINT)
        with suppress(OSError):
            while os.read(ours, 65_536):
                pass
        summary, _ = demo.communicate(timeout=60)
    os.close(ours)
    assert all(title in shown for title in (b"Waiting", b"Formed", b"rank"))
    assert demo.returncode == 130
    assert "lobbies" in summary
    assert_nothing_is_left(tmp_path, pids)


def test_nothing_outlives_a_killed_demo(no_shared_broker, tmp_path):
    with start(tmp_path, 600, stderr=subprocess.PIPE) as demo:
        try:
            pids = wait_for_play(demo)
        finally:
            demo.kill()
    assert_nothing_is_left(tmp_path, pids)


def test_fails_if_nothing_flows(kafka_settings, monkeypatch):
    monkeypatch.setattr(play, "GRACE_SEC", 0)
    ours = Settings.from_toml(cast.SETTINGS)
    settings = Settings(ours.queues, form=ours.form, kafka=kafka_settings.kafka)
    with closing(play.Play(settings)) as idle, pytest.raises(EvenmatchError, match="the matcher"):
        list(idle.run(1))
