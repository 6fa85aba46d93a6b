"""Where flexible players go: by the shares, their favourites, and who is waiting."""

from collections import Counter
from dataclasses import replace
from random import Random
from statistics import fmean

import pytest
from pytest import approx

from bench.modes import ALL, MIXES, Mix, play
from evenmatch import Matcher, Settings
from tests.matcher import helpers
from tests.matcher.helpers import solos, ticket

THIRDS = (1 / 3, 1 / 3, 1 / 3)
TWO_DUELS = "[queues.a]\nteam_size = 2\n[queues.b]\nteam_size = 2\n"


def parts(tally):
    return [tally.part(queue) for queue in ALL]


def seated(events):
    return Counter(status.queue for status in events.statuses if status.status == "matched")


@pytest.mark.parametrize(
    ("name", "shares"),
    [
        ("duel_first", THIRDS),
        ("five_first", THIRDS),
        ("crowd", THIRDS),
        ("two_pairs", THIRDS),
        ("few_parties", THIRDS),
        ("ready_checks", THIRDS),
        ("shares_1_2_7", (0.1, 0.2, 0.7)),
    ],
)
def test_each_queue_gets_its_share(name, shares):
    assert parts(play(MIXES[name], 400, seed=2)) == approx(shares, rel=0.15)


@pytest.mark.parametrize(("name", "least"), [("any_order", 0.7), ("crowd_any_order", 0.9)])
def test_favourites_choose_who_goes_where(name, least):
    tally = play(MIXES[name], 400, seed=2)
    assert parts(tally) == approx(THIRDS, rel=0.15)
    assert tally.favourites > least * tally.players.total()


def test_a_crowd_gets_its_favourites_in_any_order_of_arrival():
    crowd = [
        ticket(f"{fav}{n}", queues=[fav, other]) for fav, other in ("ab", "ba") for n in range(50)
    ]
    events = helpers.play(Matcher(Settings.from_toml(TWO_DUELS)), crowd)
    assert [each[0] for lobby in events.lobbies for each in lobby.tickets] == list(
        "a" * 50 + "b" * 50
    )


def test_a_backlog_that_has_waited_out_its_holds_still_goes_by_the_shares():
    matcher = Matcher(MIXES["crowd"].settings())
    matcher.add_many([ticket(f"t{n}", queues=ALL, at=0) for n in range(300)], 60)
    assert seated(matcher.sweep(60)) == approx(dict.fromkeys(ALL, 100), rel=0.15)


def test_those_who_ask_for_one_queue_wait_less_for_the_flexible_ones():
    mix = MIXES["beside_others"]
    tally, alone = play(mix, 300, seed=2), play(replace(mix, per_sec=0), 300, seed=2)
    assert parts(tally) == approx(THIRDS, rel=0.15)
    assert all(fmean(tally.own_waits[queue]) < fmean(alone.own_waits[queue]) for queue in ALL)


def test_it_completes_a_lobby_rather_than_wait_for_its_favourite():
    records = [*solos("abcdefghi", queue="five"), ticket("z", queues=["duel", "five"])]
    assert seated(helpers.play(Matcher(Mix().settings()), records)) == {"five": 10}


def test_it_goes_to_someone_overdue_whom_it_suits():
    matcher = Matcher(Settings.from_toml(TWO_DUELS + "bracket = 100"))
    helpers.play(
        matcher, [ticket("far", queue="b", rating=2200), ticket("low", queue="b", rating=9)]
    )
    helpers.play(matcher, [ticket("waits", queue="a")], 24)
    events = helpers.play(matcher, [ticket("z", queues=["a", "b"], rating=2250)], 25)
    assert helpers.groups(events) == [["far", "z"]]


def test_it_takes_no_seat_from_those_who_crowd_its_role():
    text = TWO_DUELS + "[queues.roles]\nroles = { tank = 1, dps = 1 }"
    matcher = Matcher(Settings.from_toml(text))
    helpers.play(matcher, [ticket(p, queue="roles", roles={p: ["dps"]}) for p in "abc"])
    flexible = [ticket(p, queues=["roles", "a"], roles={p: ["dps"]}) for p in "yz"]
    assert seated(helpers.play(matcher, flexible, 1)) == {"a": 2}


def test_solos_make_up_the_teams_of_parties_though_a_duel_is_owed_them():
    assert fmean(play(MIXES["parties"], 300, seed=2).waits) < 10


def test_few_are_held_for_a_queue_that_cannot_fill_and_the_others_share_the_rest():
    tally = play(MIXES["cannot_fill"], 600, seed=2)
    assert parts(tally) == approx((0.5, 0.5, 0), abs=0.075)
    assert sum(wait >= 30 for wait in tally.waits) < len(tally.waits) / 4


def test_a_queue_that_was_paused_for_long_does_not_take_everyone_afterwards():
    matcher = Matcher(Settings.from_toml(TWO_DUELS + "paused = true"))
    helpers.play(matcher, [ticket(f"night{n}", queues=["a", "b"]) for n in range(1000)])
    matcher.take_up(Settings.from_toml(TWO_DUELS), 2, 1)
    events = helpers.play(matcher, [ticket(f"day{n}", queues=["a", "b"]) for n in range(400)], 5)
    assert seated(events)["a"] > 100


def test_a_restart_keeps_what_each_queue_is_owed(new_game):
    game = new_game(TWO_DUELS)
    for n in range(60):
        game.send(ticket(f"t{n}", queues=["a", "b"]), at=n)
    assert Counter(lobby.queue for lobby in game.lobbies) == approx({"a": 15, "b": 15}, abs=4)


def test_a_target_wait_is_not_fooled_by_those_who_leave_for_another_queue():
    """They would pass for short waits, and those who stay would be kept longer to make up."""
    keys = {"duel": "target_wait_sec = 5", "trio": "share = 0"}
    mix = Mix(keys, 2.0, lambda _: ALL[:2], {"duel": 1.0})
    tally, alone = play(mix, 400, seed=2), play(replace(mix, per_sec=0), 400, seed=2)
    assert fmean(tally.own_waits["duel"][150:]) < fmean(alone.own_waits["duel"][150:])


def test_a_queue_with_a_target_wait_gets_its_share_beside_one_without():
    mix = Mix({"five": "target_wait_sec = 15"})
    assert parts(play(mix, 600, seed=2)) == approx(THIRDS, rel=0.15)


def test_two_who_favour_different_duels_play_at_once():
    tickets = [ticket("ann", queues=["a", "b"]), ticket("bo", queues=["b", "a"])]
    assert len(helpers.play(Matcher(Settings.from_toml(TWO_DUELS)), tickets).lobbies) == 1


def test_flexible_players_are_told_their_own_wait_and_not_the_target():
    text = "".join(f"[queues.{q}]\nteams = 2\nteam_size = 1\ntarget_wait_sec = 20\n" for q in "abc")
    matcher, rng, told, waits = Matcher(Settings.from_toml(text)), Random(3), [], []
    for now in range(600):
        sent = ticket(f"p{now}", rating=rng.gauss(1500, 200), queues=rng.sample("abc", 3))
        [queued] = matcher.add_many([sent], now).statuses
        told.append(queued.estimated_wait_sec)
        waits += matcher.sweep(now).waits
    assert fmean(told[200:]) == approx(fmean(waits[200:]), rel=0.25)
