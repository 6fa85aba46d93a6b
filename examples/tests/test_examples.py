import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evenmatch import Client
from tests.faults.rig import Rig, wait_for, win

ROOT = Path(__file__).parents[2]
WAIT_SEC = 60


@pytest.fixture
def rig(kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        yield rig


def run(rig, *command, cwd=ROOT):
    env = os.environ | {"EVENMATCH_CONFIG": str(rig.config), "EVENMATCH_BROKERS": rig.kafka.brokers}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_ten_lines_get_a_lobby(rig):
    rig.start("matcher")
    example = ROOT / "examples/python/lobby.py"
    assert run(rig, sys.executable, example) == "['ann', 'bob']\n"
    assert len(example.read_text().splitlines()) <= 10


def test_the_chart_shows_the_winner_climbing(rig):
    rig.start("ratings")
    rig.send("results", *(win(f"m{n}", winner="[red]ann\x1b") for n in range(5)))
    wait_for(lambda: len(rig.read("ratings")) == 10, "ratings")
    chart = run(rig, sys.executable, "examples/python/chart_ratings.py", "--idle-exit", "2")
    (first, _, rise), (second, _, fall) = (line.split() for line in chart.splitlines()[1:3])
    assert (first, second) == ("[red]ann", "bob")
    assert rise[0] < rise[-1] == "█" and fall[0] > fall[-1] == "▁"


def test_javas_tickets_make_a_lobby(rig, tmp_path):
    rig.start("matcher")
    for folder in "examples/java", "schemas":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    options = f"-Dprefix={rig.kafka.prefix}", "-Dexec.args=ann bob cho dev"
    run(rig, "mvn", "-q", "-B", "compile", "exec:java", *options, cwd=tmp_path / "examples/java")
    [lobby] = wait_for(lambda: rig.read("lobbies"), "a lobby")
    assert sorted(lobby["teams"][0]["players"]) == ["ann", "bob", "cho", "dev"]
    properties = sorted(lobby["details"][0]["properties"].items())
    assert repr(properties) == "[('level', 12), ('mode', 'coop'), ('voice', True)]"


def test_go_plays_a_game_with_a_leaver_to_its_end(kafka_settings, tmp_path):
    def ticket(player):
        return {
            "players": [player],
            "pool": "eu",
            "queue": "doubles",
            "queries": [{"at_sec": 0, "query": "+properties.maps:dust +properties.level:12"}],
            "properties": {"maps": ["dust", "nuke"], "level": 12, "voice": True},
        }

    toml = "[queues.doubles]\nteams = 2\nteam_size = 2\nladder = 'doubles'"
    with Rig(kafka_settings.kafka, tmp_path, toml) as rig:
        rig.start("matcher", "ratings").wait_for_log("ready")
        run(rig, "go", "build", "-o", tmp_path / "server", cwd=ROOT / "examples/go")
        options = ["-brokers", rig.kafka.brokers, "-prefix", rig.kafka.prefix, "-game", "5s"]
        with Client(rig.settings) as client:
            first = client.submit_many(map(ticket, ["ann", "bob", "cho", "dev"]))[0]
            lobby, late = first.lobby(WAIT_SEC), client.submit(ticket("eve"))
            with subprocess.Popen([tmp_path / "server", *options]) as server:
                try:
                    assert first.connection(WAIT_SEC) == "127.0.0.1:7777"
                    assert late.connection(WAIT_SEC) == "127.0.0.1:7777"
                    wait_for(lambda: len(rig.read("outcomes")) == 4, "the game's end")
                finally:
                    server.terminate()
        outcomes = {(each["of"], each["lobby_id"], each["done"]) for each in rig.read("outcomes")}
        winners = {each["player"] for each in rig.read("ratings") if each["change"] > 0}
    commands = "assignment", "leave", "result", "finish"
    assert outcomes == {(command, lobby.lobby_id, True) for command in commands}
    assert winners == {"eve", lobby.teams[0].players[1]}
    assert server.returncode == 0
