"""Cooldowns that rise with dodging and leaving, and head starts."""

import random
from statistics import fmean

import pytest

from evenmatch import Matcher, Settings
from evenmatch.schemas.errors import SettingsError
from tests.matcher.helpers import cancel, groups, match, matcher_for, ready, solos, ticket
from tests.matcher.lobbies.game import DOUBLES, DUEL

RISING = "cooldown_sec = [10, 60, 300]\nforgive_sec = 1000\npatience_sec = 5000\n"
CHECKED = DUEL + "ready_check_sec = 20\n"


def queue_ann(game, at):
    """With someone to play, under ids of that time. Returns the id of her ticket."""
    game.send(ticket(f"ann{at}", players=["ann"]), ticket(f"other{at}"), at=at)
    return f"ann{at}"


def dodge(game, at):
    """Returns the seconds of her cooldown."""
    game.send(ready(own := queue_ann(game, at), False, player="ann"), cancel(f"other{at}"))
    return (game.news(own)[-1].cools_until or at) - at


def result(game, **fields):
    teams = [{"players": team.players, "rank": 1} for team in game.lobbies[-1].teams]
    return {"type": "result", "match_id": "m", "teams": teams, "lobby_id": game.lobby_id, **fields}


def cools_until(game):
    """As a new ticket of hers is told."""
    name = f"probe{len(game.statuses)}"
    game.send(ticket(name, players=["ann"], waited_sec=1), cancel(name))
    return game.news(name)[0].cools_until


def test_cooldowns_rise_to_the_last_and_are_forgiven_one_by_one(new_game):
    game = new_game(CHECKED + RISING + "[limits]\nticket_memory_sec = 100")
    assert [dodge(game, at) for at in (1, 20, 100, 450, 1200, 2300)] == [10, 60, 300, 300, 60, 10]
    assert game.wait_until(3500).stored == {}


def test_a_cooling_ticket_is_told_until_when_and_is_matched_then(new_game):
    game = new_game(CHECKED + RISING)
    dodge(game, 1)
    queued, proposed, *_ = game.wait_until(3).news(queue_ann(game, 5)) + [None]
    assert (queued.cools_until, queued.at_fault, proposed) == (11, ("ann",), None)
    assert game.wait_until(11).news("ann5")[1].at == 11


def test_a_plain_number_is_for_ready_checks_alone_and_does_not_rise(new_game):
    game = new_game(CHECKED + "cooldown_sec = 10")
    assert [dodge(game, at) for at in (1, 20)] == [10, 10]
    game.send(cancel(queue_ann(game, 40)), cancel("other40"), at=50)
    game.send(ready(queue_ann(game, 51), player="ann"), ready("other51"))
    assert game.command("leave", players=["ann"]).cools_until == {}
    assert cools_until(game.send(result(game, left=["ann"]))) is None


def test_silence_is_an_offence(new_game):
    game = new_game(CHECKED + RISING)
    queue_ann(game, 1)
    ending = game.send(ready("other1")).wait_until(40).news("ann1")[-1]
    assert (ending.code, ending.cools_until) == ("no_answer", ending.at + 10)


@pytest.mark.parametrize(("at", "until"), [(3, None), (4, 14)])
def test_so_is_a_cancel_unless_it_crossed_the_ready_check_on_the_wire(new_game, at, until):
    game = new_game(CHECKED + RISING)
    game.send(cancel(queue_ann(game, 1)), at=at)
    assert cools_until(game) == until


@pytest.mark.parametrize("steps", ["leave", "result", "leave result", "finish result"])
@pytest.mark.parametrize("times", [1, 2])
def test_leaving_a_game_counts_once_however_it_is_told(new_game, steps, times):
    game = new_game(DUEL + RISING)
    queue_ann(game, 1)
    for step in steps.split() * times:
        if step == "result":
            game.send(result(game, left=["ann", "stranger"]))
        else:
            game.command(step, **{"players": ["ann"], "refill": False} if step == "leave" else {})
    assert [each.cools_until for each in game.outcomes if each.cools_until] == [{"ann": 11}]
    assert cools_until(game) == 11


def test_dodging_and_leaving_add_up(new_game):
    game = new_game(CHECKED + RISING)
    dodge(game, 1)
    game.send(ready(queue_ann(game, 20), player="ann"), ready("other20"))
    assert game.command("leave", players=["ann"]).cools_until == {"ann": 80}


def test_going_after_the_end_is_no_offence(new_game):
    game = new_game(DUEL + RISING)
    queue_ann(game, 1)
    game.command("finish"), game.command("leave", players=["ann"])
    assert cools_until(game.send(result(game))) is None


def test_a_ticket_that_already_waits_sits_out_too(new_game):
    game = new_game(DUEL + RISING)
    queue_ann(game, 1)
    game.send(ticket("next", players=["ann"]), at=5).send(result(game, left=["ann"]), at=6)
    assert game.news("next")[-1].cools_until == 16
    assert game.send(ticket("z"), at=7).wait_until(20).lobbies[-1].at == 16


def test_an_abort_takes_back_the_offence_and_its_cooldown(new_game):
    game = new_game(DOUBLES + RISING, *solos(["ann", "b", "c", "d"]))
    game.command("leave", players=["ann"], refill=False)
    game.send(ticket("next", players=["ann"]), at=3).command("abort", at=4)
    assert [each.cools_until for each in game.news("next")] == [10, None, None]
    assert game.lobbies[-1].at == 4
    assert game.command("leave", players=["ann"]).cools_until == {"ann": 14}


def test_one_whom_the_abort_blames_keeps_the_cooldown(new_game):
    game = new_game(DOUBLES + RISING, *solos(["ann", "b", "c", "d"]))
    game.command("leave", players=["ann"], refill=False)
    game.send(ticket("next", players=["ann"]), at=3)
    assert game.command("abort", at=4, **{"except": ["ann"]}).cools_until == {"ann": 10}
    assert game.wait_until(20).lobbies[-1].at == 10


def test_a_cooldown_that_lasts_to_the_end_of_patience_is_the_cause_of_expiry(new_game):
    game = new_game(DOUBLES + RISING, *solos(["ann", "b", "c", "d"]))
    game.command("leave", players=["ann"], refill=False)
    game.send(ticket("next", players=["ann"], patience_sec=10)).wait_until(20)
    assert game.news("next")[-1].code == "cooldown"


def test_a_result_of_an_aborted_game_counts_for_nothing(new_game):
    game = new_game(DUEL + RISING)
    queue_ann(game, 1)
    game.command("abort", **{"except": ["ann"]})
    assert cools_until(game.send(result(game, left=["ann"]))) is None


def test_a_cooldown_holds_in_every_queue_of_a_flexible_ticket(new_game):
    game = new_game(CHECKED + RISING + "[queues.casual]\nteam_size = 2")
    dodge(game, 1)
    game.send(
        ticket("t", players=["ann"], queues=["default", "casual"]), ticket("z", queue="casual")
    )
    assert [(lobby.queue, lobby.at) for lobby in game.wait_until(20).lobbies] == [("casual", 11)]


def test_offences_and_head_starts_are_erased_with_the_player(new_game):
    game = new_game(DUEL + RISING + "failed_game_priority_sec = 9", *solos(["ann", "bob"]))
    game.send(result(game, left=["ann"], void=True)).erase("ann").erase("bob")
    assert not [value for value in game.stored.values() if b"ann" in value or b"bob" in value]
    assert cools_until(game.send(result(game, left=["ann"]))) is None


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("cooldown_sec = [60, 10]", "cooldown_sec must not fall"),
        ("cooldown_sec = []", "cooldown_sec"),
        ("cooldown_sec = [1, 1e6]", "cooldown_sec is over limits.patience_sec"),
        ("forgive_sec = 1e9", "forgive_sec"),
        ("share = -1", "share"),
        ("share = 1e-300", "share must be 0, or at least 0.001"),
    ],
)
def test_settings_that_make_no_sense_are_refused_by_name(key, words):
    with pytest.raises(SettingsError, match=words):
        Settings.from_toml(f"[queues.q]\n{key}")


TARGET = {"target_wait_sec": 30}
TANK = {"roles": {"tank": 1, "dps": 1}}


def in_role(name, role, **fields):
    return ticket(name, roles={name: [role]}, **fields)


@pytest.mark.parametrize(
    ("queue", "priority_sec", "first"),
    [({}, 15, "old"), ({}, 25, "vip"), (TARGET, 0, "old"), (TARGET, 25, "vip")],
)
def test_a_head_start_passes_those_who_have_waited_less_than_it(queue, priority_sec, first):
    records = [
        in_role("old", "dps", waited_sec=20),
        in_role("vip", "dps", priority_sec=priority_sec),
    ]
    assert groups(match([*records, in_role("z", "tank")], **TANK, **queue)) == [[first, "z"]]


def test_a_head_start_brings_no_bots(new_game):
    text = "teams = 2\nteam_size = 5\nauto_backfill = true\n"
    text += "min_players = [{ at_sec = 0, value = 10 }, { at_sec = 60, value = 1 }]"
    game = new_game(text, *solos("abc")).send(ticket("vip", priority_sec=120), at=4)
    [lobby] = game.wait_until(99).lobbies
    assert (lobby.at, {each.ticket_id: each.waited_sec for each in lobby.details}["vip"]) == (
        60,
        56,
    )


def test_a_head_start_takes_no_patience(new_game):
    game = new_game(DUEL, ticket("vip", priority_sec=600)).wait_until(400)
    assert [(s.status, s.at) for s in game.news("vip")] == [("queued", 0), ("expired", 300)]


def test_a_head_start_has_a_limit():
    [status] = Matcher().add_many([ticket("a", 2, priority_sec=86_401)], 0).statuses
    assert status.reason == "priority_sec is over 86400 (limits.patience_sec)"


def test_under_a_target_wait_a_head_start_shortens_the_wait():
    rng, waits = random.Random(1), {True: [], False: []}
    matcher = matcher_for(teams=2, team_size=1, target_wait_sec=10)
    for now in range(400):
        sent = [ticket(f"{now}.{n}", rating=rng.gauss(1500, 200)) for n in range(2)]
        sent[0]["priority_sec"] = 60 * (now % 3 == 0)
        matcher.add_many(sent, now)
        for each in [each for lobby in matcher.sweep(now).lobbies for each in lobby.details]:
            waits[float(each.ticket_id) % 3 == 0].append(each.waited_sec)
    assert fmean(waits[True]) < 0.7 * fmean(waits[False])


@pytest.mark.parametrize("failure", ["abort", "void", "finish, then void"])
def test_those_whose_game_failed_go_first_until_they_are_seated_again(new_game, failure):
    text = "roles = { tank = 1, dps = 1 }\nfailed_game_priority_sec = 100"
    game = new_game(text, in_role("ann", "dps"), in_role("bad", "tank"))
    game.command("assignment", connection="host:1")
    game.send(in_role("old", "dps"), at=1).wait_until(10)
    if failure == "abort":
        game.command("abort", **{"except": ["bad"]})
    else:
        if failure != "void":
            game.command("finish")
        game.send(result(game, void=True), ticket("next", players=["ann"], roles={"ann": ["dps"]}))
    game.send(in_role("y", "tank"), at=11)
    game.send(ticket("last", players=["ann"], roles={"ann": ["dps"]}), in_role("z", "tank"), at=20)
    assert [sorted(lobby.teams[0].players) for lobby in game.lobbies[1:]] == [
        ["ann", "y"],
        ["old", "z"],
    ]
