"""`target_wait_sec`, on simulated streams and small cases."""

from random import Random
from statistics import fmean

import msgspec
import pytest

from evenmatch import Matcher
from evenmatch.matcher.explain.lobby import explain_lobby
from evenmatch.streams.monitoring import metrics
from evenmatch.streams.services.missed_targets import MissedTargets
from tests.matcher.helpers import (
    backfill,
    endings,
    explanation,
    groups,
    matcher_for,
    play,
    rated,
    restarted,
    settings_of,
    ticket,
    wording,
)

DUEL = {"teams": 2, "team_size": 1, "target_wait_sec": 10, "patience_sec": 300}


def to_the_end(records, **queue):
    matcher = matcher_for(**queue)
    events, now = play(matcher, records), 0
    while (due := matcher.next_due()) is not None:
        later = matcher.sweep(now := max(due, now + 0.25))
        events.lobbies += later.lobbies
        events.backfills += later.backfills
        events.statuses += later.statuses
    return events


def stream(matcher, start, end, per_sec, seed=0):
    """The lobbies that solos rated around 1500 get, with a sweep a second."""
    random, lobbies = Random(seed), []
    at = start + random.expovariate(per_sec)
    for now in range(start + 1, end + 1):
        while at <= now:
            matcher.add_many([ticket(f"at{at}", rating=random.gauss(1500, 200), at=at)], now)
            at += random.expovariate(per_sec)
        lobbies += matcher.sweep(now).lobbies
    return lobbies


def mean_wait(lobbies):
    return fmean(each.waited_sec for lobby in lobbies for each in lobby.details)


def mean_cost(lobbies):
    return fmean(sum(lobby.costs.values()) for lobby in lobbies)


def test_the_wait_meets_the_target_and_a_longer_one_buys_better_lobbies():
    short, long = (
        stream(matcher_for(**DUEL | {"target_wait_sec": sec}), 0, 8000, 0.5) for sec in (6, 18)
    )
    assert (mean_wait(short), mean_wait(long)) == pytest.approx((6, 18), rel=0.15)
    assert mean_cost(long) < 0.5 * mean_cost(short)


@pytest.mark.parametrize("target", [1, 10, 60])
@pytest.mark.parametrize("waited_sec", [0, 30])
def test_four_in_a_row_make_two_close_duels(target, waited_sec):
    tickets = [each | {"waited_sec": waited_sec} for each in rated(a=1500, b=1590, c=1400, d=1690)]
    events = to_the_end(tickets, **DUEL | {"bracket": 300, "target_wait_sec": target})
    assert groups(events) == [["a", "c"], ["b", "d"]]
    assert [round(lobby.quality, 2) for lobby in events.lobbies] == [0.72, 0.72]


def test_no_one_loses_a_favourite_role_for_a_point_of_gap():
    lists = {"tank": ["tank", "heal"], "heal": ["heal", "tank"]}
    ratings = {"tank1": 1500, "tank2": 1503, "heal1": 1501, "heal2": 1502}
    tickets = [ticket(p, rating=r, roles={p: lists[p[:4]]}) for p, r in ratings.items()]
    queue = {"teams": 2, "roles": {"tank": 1, "heal": 1}, "target_wait_sec": 5}
    [lobby] = to_the_end(tickets, **queue).lobbies
    assert all(player.startswith(role) for t in lobby.teams for player, role in t.roles.items())
    [lobby] = to_the_end(tickets, **queue, costs={"off_role": 0}).lobbies
    assert lobby.costs["gap"] == 0


def test_backfills_take_the_joiners_who_are_near():
    records = [
        backfill(region, [[f"{region}{n}" for n in range(3)]], None, region, {"region": region})
        for region in ("us", "eu")
    ]
    records += [ticket("paris", pings={"eu": 15, "us": 140})]
    records += [ticket("ohio", pings={"eu": 140, "us": 15})]
    fills = to_the_end(records, team_size=4, max_ping_ms=150, target_wait_sec=10).backfills
    assert {fill.region: fill.tickets for fill in fills} == {"eu": ["paris"], "us": ["ohio"]}
    assert [fill.costs["ping"] for fill in fills] == [0, 0]


def test_a_lobby_reports_each_term_times_its_weight():
    tickets = [
        ticket("a", rating=1500, pings={"eu": 20, "us": 50}, properties={"xp": 4}),
        ticket("b", rating=1540, pings={"eu": 90, "us": 30}, properties={"xp": 10}),
    ]
    queue = {"costs": {"gap": 2, "xp": 3}, "rules": {"xp": {"of": "spread(xp)"}}}
    [lobby] = to_the_end(tickets, **DUEL, **queue).lobbies
    assert lobby.region == "us"
    paid = {term: points for term, points in lobby.costs.items() if points}
    assert paid == {"spread": 20, "gap": 80, "ping": 15, "xp": 18}


def test_the_worst_legal_lobby_is_better_than_expiry():
    events = to_the_end(rated(low=-2000, high=9000), **DUEL | {"target_wait_sec": 200})
    assert endings(events) == {"low": "matched", "high": "matched"}


def test_a_drought_is_reported_and_does_not_spoil_the_lobbies_after_it():
    queue = DUEL | {"team_size": 3}
    steady, starved = matcher_for(**queue), matcher_for(**queue)
    stream(starved, 0, 600, 2)
    assert starved.missed_targets() == {}
    stream(starved, 600, 8000, 0.02)
    assert starved.missed_targets()["default", "default"].mean_wait_sec > 30
    stream(starved, 8000, 8100, 2)
    stream(steady, 7400, 8100, 2)
    after, usual = (stream(each, 8100, 8400, 2, seed=1) for each in (starved, steady))
    assert mean_wait(after) == pytest.approx(10, rel=0.25)
    assert mean_cost(after) < 1.25 * mean_cost(usual)
    assert starved.missed_targets() == {}


def test_what_was_learned_survives_a_restart():
    def estimates(matcher):
        queued = matcher.add_many(rated(usual=1500, star=2100), 400).statuses
        return [status.estimated_wait_sec for status in queued]

    matcher = matcher_for(journal=True, **DUEL)
    stream(matcher, 0, 400, 1)
    usual, star = estimates(restarted(matcher, 400, **DUEL))
    assert [usual, star] == estimates(matcher)
    assert 5 < usual < 15 < star / 2


def test_what_was_learned_leaves_the_changelog_with_its_pool():
    matcher, stored = matcher_for(journal=True, **DUEL), {}
    stream(matcher, 0, 20, 1)
    for now in (20, 320, 10_000):
        matcher.sweep(now)
        stored |= matcher.take_changes()
    assert any("pace" in key for key in stored) and not any(stored.values())


def test_a_replay_gives_the_same_lobbies():
    one, two = (msgspec.json.encode(stream(matcher_for(**DUEL), 0, 200, 1)) for _ in range(2))
    assert one == two != b"[]"


def test_explain_says_what_a_ticket_could_have_and_hopes_for():
    settings = settings_of({"default": DUEL | {"target_wait_sec": 20}})
    matcher = Matcher(settings)
    stream(matcher, 0, 200, 2)
    play(matcher, rated(star=3000), 200)
    [obstacle] = explanation(matcher, settings, "star", 200).obstacles
    assert obstacle.rule == "better_lobby"
    assert "spread" in obstacle.detail and "hopes for" in obstacle.detail


def test_explain_gives_a_lobbys_costs_term_by_term():
    [lobby] = to_the_end(rated(a=1500, b=1540), **DUEL).lobbies
    _, summary, gap, spread, *_ = wording(explain_lobby(lobby))
    assert "60 points" in summary
    assert gap.startswith("     40.0  gap: the teams' means are 15")
    assert spread == "     20.0  spread: ratings run from 1500 to 1540"


def test_a_missed_target_is_logged_once_and_counted(caplog):
    matcher, watch = matcher_for(**DUEL), MissedTargets()
    play(matcher, rated(alone=1500))
    for now in range(0, 300, 10):
        matcher.sweep(now)
        watch.report([matcher])
    [record] = caplog.records
    assert (record.levelname, record.pool, record.queue) == ("WARNING", "default", "default")
    assert metrics.MATCHER.get_sample_value("evenmatch_missed_targets") == 1


def test_a_pause_teaches_no_false_lesson():
    matcher = matcher_for(**DUEL)
    stream(matcher, 0, 600, 2)
    matcher.take_up(settings_of({"default": DUEL | {"paused": True}}), 1, 600)
    assert stream(matcher, 600, 850, 2) == []
    matcher.take_up(settings_of({"default": DUEL}), 2, 850)
    stream(matcher, 850, 900, 2)
    new = [each for lobby in stream(matcher, 900, 1100, 2) for each in lobby.details]
    assert fmean(each.waited_sec for each in new if each.waited_sec < 100) < 13


@pytest.mark.parametrize("is_closed_on_arrival", [True, False])
def test_no_one_waits_for_a_closed_region(is_closed_on_arrival):
    closed = DUEL | {"closed_regions": ["eu"]}
    matcher = matcher_for(**closed if is_closed_on_arrival else DUEL)
    pings = {"eu": 20, "us": 120}
    play(matcher, [ticket("a", pings=pings)])
    matcher.take_up(settings_of({"default": closed}), 1, 0)
    [lobby] = play(matcher, [ticket("b", pings=pings)]).lobbies
    assert (lobby.region, lobby.costs["ping"]) == ("us", 0)


def test_a_lobby_with_no_region_in_common_is_not_free_of_ping():
    leaving = ticket("leaving", pings={"eu": 20, "us": 200}, patience_sec=0)
    near, far = ticket("near", pings={"us": 20}), ticket("far", pings={"asia": 20})
    assert groups(play(matcher_for(**DUEL), [leaving, near, far])) == [["leaving", "near"]]
    [lobby] = play(matcher_for(**DUEL), [leaving, far]).lobbies
    assert (lobby.region, lobby.costs["ping"]) == (None, 500)


def test_ping_is_costed_in_the_region_that_a_rule_leaves():
    tickets = [ticket("a", pings={"eu": 10, "us": 70}), ticket("b", pings={"eu": 90, "us": 70})]
    [lobby] = to_the_end(tickets, **DUEL, rules={"near": {"of": "max(ping)", "max": 80}}).lobbies
    assert (lobby.region, lobby.costs["ping"]) == ("us", 30)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rules_cost_is_finite_whatever_a_ticket_says(sign):
    queue = {"costs": {"xp": 1e9}, "rules": {"xp": {"of": "mean(xp)"}}}
    tickets = [ticket(name, properties={"xp": sign * 1e300}) for name in "ab"]
    [lobby] = to_the_end(tickets, **DUEL, **queue).lobbies
    assert lobby.costs["xp"] == sign * 1e21


@pytest.mark.parametrize("weight", [0.01, 10_000])
def test_the_unit_of_the_weights_does_not_change_the_wait(weight):
    costs = dict.fromkeys(("spread", "gap", "ping"), weight)
    usual, scaled = (stream(matcher_for(**DUEL, costs=each), 0, 400, 1) for each in ({}, costs))
    assert mean_wait(scaled) == pytest.approx(mean_wait(usual), rel=0.05)


def test_a_new_free_for_all_waits_under_twice_the_target():
    matcher = matcher_for(teams=4, team_size=1, target_wait_sec=15)
    assert mean_wait(stream(matcher, 0, 200, 2)) < 30


def test_what_was_learned_leaves_the_changelog_with_the_target():
    matcher = matcher_for(journal=True, **DUEL)
    stream(matcher, 0, 20, 1)
    [key] = [key for key, _ in matcher.take_changes() if "pace" in key]
    matcher.take_up(settings_of({"default": {"teams": 2, "team_size": 1}}), 1, 20)
    assert dict(matcher.take_changes())[key] is None
