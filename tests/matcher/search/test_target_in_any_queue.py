"""`target_wait_sec` in a queue that is new, thin, short of players, large, or just back up.

All tickets are simulated.
"""

import random
from collections import defaultdict
from dataclasses import replace
from math import inf
from statistics import fmean

import pytest

from bench import live, mixes
from tests.matcher.helpers import ladder, matcher_for, ticket

TARGET_SEC = 20
README_QUEUE = {"teams": 2, "team_size": 5, "target_wait_sec": TARGET_SEC, "max_ping_ms": 90}
WITH_BOTS = {"teams": 2, "team_size": 5, "min_players": ladder((0, 10), (60, 1))}


def stream(matcher, make, per_sec, seconds, start_sec=0, seed=1):
    """Yields the events of each second's arrivals and sweep."""
    rng, next_at, made = random.Random(seed), start_sec, start_sec * 10**4
    for now in range(start_sec + 1, start_sec + seconds + 1):
        records = []
        while next_at <= now:
            records.append(make(rng, made) | {"at": next_at})
            made, next_at = made + 1, next_at + rng.expovariate(per_sec)
        yield matcher.add_many(records, now)
        yield matcher.sweep(now)


def lobbies_of(*arguments, **options):
    return [lobby for events in stream(*arguments, **options) for lobby in events.lobbies]


def solo(rng, number):
    return live.party(rng, number, (1,))


def first_lobby(matcher, tickets):
    """It sweeps only when the matcher asks, as the service does."""
    now = 0.0
    for each in tickets:
        matcher.sweep(now := each["at"])
        matcher.add_many([each], now)
    while not (lobbies := matcher.sweep(now).lobbies):
        now = max(matcher.next_due(), now + 0.25)
    return lobbies[0]


@pytest.mark.parametrize("apart", [100, 900])
def test_two_players_alone_in_a_new_queue_play_by_twice_the_target(apart):
    tickets = [ticket("ann", rating=1500, at=0), ticket("bo", rating=1500 + apart, at=5)]
    matcher = matcher_for(teams=2, team_size=1, target_wait_sec=TARGET_SEC)
    assert first_lobby(matcher, tickets).at <= 2 * TARGET_SEC


@pytest.mark.parametrize("was_busy", [False, True])
def test_bots_come_when_they_are_allowed(was_busy):
    matcher = matcher_for(**WITH_BOTS, target_wait_sec=TARGET_SEC, auto_backfill=False)
    if was_busy:
        lobbies_of(matcher, solo, 5, 100)
        for now in range(100, 500):
            matcher.sweep(now)
    start = 500 * was_busy
    lobby = first_lobby(matcher, [ticket("ann", at=start), ticket("bo", at=start + 5)])
    assert (sorted(lobby.tickets), lobby.at - start) == (["ann", "bo"], 60)


def test_a_busy_queue_has_no_more_bots_with_a_target_than_without():
    def bots(**target):
        lobbies = lobbies_of(matcher_for(**WITH_BOTS, **target), solo, 3, 400)
        assert len(lobbies) > 100
        return sum(team.open_seats for lobby in lobbies for team in lobby.teams)

    assert bots(target_wait_sec=TARGET_SEC) == bots() == 0


@pytest.mark.parametrize(
    ("queue", "make", "per_sec"),
    [
        (README_QUEUE, live.ranked, 2),
        (README_QUEUE, live.ranked, 17),
        ({"teams": 25, "team_size": 4, "target_wait_sec": TARGET_SEC}, live.squad, 8),
    ],
    ids=["quiet", "busy", "royale"],
)
def test_a_new_queue_has_lobbies_within_one_and_a_half_targets(queue, make, per_sec):
    assert lobbies_of(matcher_for(**queue), make, per_sec, int(1.5 * TARGET_SEC))


def test_a_map_vote_meets_the_target():
    run = mixes.play(replace(mixes.NAMED["map_vote"], lasts_sec=180), True, 1, ranked_us=inf)
    assert run.wait_sec == pytest.approx(TARGET_SEC, rel=0.2)


def test_each_size_of_party_waits_about_as_long_as_it_is_told():
    told, waited = defaultdict(list), defaultdict(list)
    for events in stream(matcher_for(**README_QUEUE), live.ranked, 170, 200):
        for status in events.statuses:
            if status.status == "queued" and status.at > 100:
                told[len(status.players)].append(status.estimated_wait_sec)
        for seated in (
            each for lobby in events.lobbies if lobby.at > 100 for each in lobby.details
        ):
            waited[len(seated.players)].append(seated.waited_sec)
    assert sorted(waited) == [1, 2, 3, 4, 5]
    for size in waited:
        assert fmean(told[size]) == pytest.approx(fmean(waited[size]), rel=0.25), size
        assert fmean(waited[size]) <= 1.5 * TARGET_SEC, size


@pytest.mark.parametrize("sweeps_meanwhile", [False, True])
def test_a_backlog_is_served_at_once_and_the_target_holds_after_it(sweeps_meanwhile):
    matcher, rng = matcher_for(**README_QUEUE), random.Random(2)
    lobbies_of(matcher, live.ranked, 17, 120)
    for now in range(120, 300) if sweeps_meanwhile else ():
        matcher.sweep(now)
    backlog = [live.ranked(rng, 10**5 + n) | {"at": 120 + n / 17} for n in range(180 * 17)]
    matcher.add_many(backlog, 300)
    matcher.sweep(300)
    assert len(matcher) < 2 * 17 * TARGET_SEC
    later = lobbies_of(matcher, live.ranked, 17, 200, start_sec=300)
    waits = [each.waited_sec for lobby in later if lobby.at > 400 for each in lobby.details]
    assert fmean(waits) == pytest.approx(TARGET_SEC, rel=0.3)


def test_a_missed_target_is_put_down_to_its_real_cause():
    def cause(queue, make, per_sec):
        matcher = matcher_for(**queue | {"target_wait_sec": 2})
        lobbies_of(matcher, make, per_sec, 120)
        return matcher.missed_targets()["default", "default"].cause

    assert cause({"teams": 2, "team_size": 5}, solo, 0.2) == "too few players fit one another"
