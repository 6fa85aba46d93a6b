"""Decay reaches the `ratings` topic while the player stays away."""

import signal
import time
from datetime import UTC, datetime

from tests.faults.rig import Rig, wait_for, win
from tests.faults.simulation import World

DAY = 86_400
LADDER = """
[ladders.default]
model = "elo"
tiers = { bronze = 0, silver = 1400, gold = 1600, diamond = 1900 }
"""


def ranked(after_sec):
    return f'{LADDER}rank.decay = {{ from_tier = "diamond", after_days = {after_sec / DAY} }}'


def imported(name):
    return {"type": "rating", "ladder": "default", "player": name, "rating": 2200, "games": 100}


def career(ratings, name):
    own = [each for each in ratings if each["player"] == name and each["rank"]]
    return [(each["rank_details"]["cause"], each["rank"]["points"]) for each in own]


def test_rank_is_turned_on_live_and_decays_once_across_a_crash():
    world = World(toml=LADDER)
    world.start("ratings")
    world.send("results", imported("ann"))
    world.run(5)
    world.apply(ranked(after_sec=60))
    world.run(30)
    assert career(world.read("ratings"), "ann") == [("settings", 300)]
    for _ in range(2):
        world.kill(world.processes[-1])
        world.start("ratings")
        world.run(90)
        assert career(world.read("ratings"), "ann") == [("settings", 300), ("decay", 275)]


def test_on_a_real_broker_the_idle_decay_and_a_successor_goes_on(kafka_settings, tmp_path):
    ended = datetime.fromtimestamp(time.time() - 15.5 * DAY, UTC).isoformat()
    with Rig(kafka_settings.kafka, tmp_path, ranked(after_sec=14 * DAY)) as rig:
        rig.send("results", imported("ann"), imported("bob"), win("m1", ended_at=ended))
        service = rig.start("ratings")
        wait_for(lambda: len(career(rig.read("ratings"), "ann")) == 3, "decay")
        assert service.end(signal.SIGTERM) == 0
        rig.send("results", win("m2"))
        rig.start("ratings")
        wait_for(lambda: len(rig.read("outcomes")) == 2, "the second result")
        assert career(rig.read("ratings"), "ann") == [
            ("import", 300),
            ("win", 322),
            ("decay", 272),
            ("win", 301),
        ]
