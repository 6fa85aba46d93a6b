"""Drawn queues, played as simulated streams. A plain local search looks for lobbies left."""

import os
import random
from dataclasses import replace
from math import inf

import pytest

from bench import mixes

DRAWN = int(os.environ.get("EVENMATCH_TEST_SEEDS", 120)) // 10
SHORT = {"per_sec": 17, "lasts_sec": 50, "patience_sec": 40}
# These split the players so finely that a short stream has few lobbies.
SLOW_NEEDS = {"modes", "rotation"}


def drawn(seed):
    rng = random.Random(seed)
    while (mix := mixes.draw(rng)).seats > mixes.WITNESS_SEATS:
        pass
    return replace(mix, **SHORT)


def assert_is_served(mix, has_target, seed=0):
    run = mixes.play(mix, has_target, seed, ranked_us=inf)
    assert not run.has_missed, f"{mix}: a legal lobby was left"
    if len(mix.needs) == 1 or SLOW_NEEDS.isdisjoint(mix.needs):
        assert run.last_lobby_sec > mix.seconds - 10, f"{mix}: matching stopped"


@pytest.mark.parametrize("has_target", [False, True], ids=["first legal", "target"])
@pytest.mark.parametrize("seed", range(DRAWN))
def test_no_drawn_queue_leaves_a_lobby_or_stops(seed, has_target):
    assert_is_served(drawn(seed), has_target, seed)


@pytest.mark.parametrize("has_target", [False, True], ids=["first legal", "target"])
@pytest.mark.parametrize(
    "name", ["seat_queue", "raid", "pings_alike", "map_rotation", "many_modes"]
)
def test_no_named_queue_leaves_a_lobby_or_stops(name, has_target):
    assert_is_served(replace(mixes.NAMED[name], **SHORT), has_target)


def test_a_matcher_that_leaves_lobbies_is_caught():
    too_strict = 'rules.extra = { of = "spread(level)", max = 2 }'
    with pytest.raises(AssertionError, match="a legal lobby was left"):
        assert_is_served(mixes.Mix("5v5", needs=("level",), more_toml=too_strict, **SHORT), False)


def test_a_matcher_that_stops_is_caught():
    mix = mixes.Mix("5v5", 17, ("maps",), lasts_sec=30, more_toml="paused = true")
    with pytest.raises(AssertionError, match="matching stopped"):
        assert_is_served(mix, False)
