"""A ticket with `queues` has one id, one run of statuses and one ending, whatever befalls it."""

import json
from pathlib import Path

import pytest

from evenmatch import Matcher, Settings
from tests.matcher.helpers import (
    cancel,
    explanation,
    play,
    ready,
    solos,
    ticket,
    waiting,
    wording,
)

BOTH = ["five", "duel"]
DUEL_FIRST = ["duel", "five"]


def modes(duel="", five="", more=""):
    """For a `Game`, which begins with the table of the default queue."""
    sized = "[queues.{}]\nteams = 2\nteam_size = {}\n{}\n"
    return sized.format("duel", 1, duel) + sized.format("five", 5, five) + more


def take_up(game, text, by_restart):
    game.settings = Settings.from_toml(text)
    if by_restart:
        game.restart().send()
    else:
        game.statuses += game.matcher.take_up(game.settings, 2, game.now).statuses
        game.send()


def searches(status):
    return {each.queue: each.code for each in status.searches}


def first_status(sent, text=None):
    matcher = Matcher(Settings.from_toml(text or modes()))
    [status] = matcher.add_many([sent], 0.0).statuses
    return status


def test_it_is_queued_once_and_matched_once_in_the_queue_that_seats_it(new_game):
    game = new_game(modes(), *solos("ab", queues=BOTH)).wait_until(29)
    assert (game.lobbies, len(game.matcher), waiting(game.matcher)) == ([], 2, ["a", "b"])
    queued, matched = game.wait_until(400).news("a")
    assert (queued.queue, searches(queued)) == ("five", {"five": None, "duel": None})
    assert (matched.status, matched.queue, matched.at) == ("matched", "duel", 30)


def test_it_does_not_wait_out_the_holds_of_those_who_came_later(new_game):
    game = new_game(modes(), ticket("a", queues=BOTH)).send(ticket("b", queues=BOTH), at=20)
    assert [(lobby.queue, lobby.at) for lobby in game.wait_until(60).lobbies] == [("duel", 30)]


def test_nor_is_a_newcomer_held_while_it_waits(new_game):
    game = new_game(modes(five="share = 100"), ticket("a", queues=BOTH))
    assert [lobby.at for lobby in game.send(ticket("b", queues=BOTH), at=40).lobbies] == [40]


def test_after_a_hold_its_status_says_which_queue_it_was_held_for():
    matcher = Matcher(Settings.from_toml(modes()))
    play(matcher, solos("ab", queues=BOTH))
    status = matcher.sweep(30).statuses[0]
    assert (status.held_by, status.held_reason) == ("other_queue", "it was held for the queue five")


@pytest.mark.parametrize(
    ("five", "fields", "seconds"),
    [
        ("target_wait_sec = 8", {}, 8),
        ("target_wait_sec = 50", {}, 50),
        ("", {"patience_sec": 20}, 10),
        ("", {"waited_sec": 25}, 5),
        ("", {"waited_sec": 90}, 0),
        ("", {"patience_sec": 0}, 0),
        ("paused = true", {}, 0),
        ("share = 0", {}, 0),
    ],
)
def test_how_long_it_is_held_for_a_queue_that_cannot_fill(new_game, five, fields, seconds):
    game = new_game(modes(five=five), *solos("ab", queues=BOTH, **fields)).wait_until(60)
    assert [(lobby.queue, lobby.at) for lobby in game.lobbies] == [("duel", seconds)]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"queue": "duel", "queues": BOTH}, "a ticket has `queue` or `queues`, not both"),
        ({"queues": ["duel", "five", "duel"]}, "queues lists 'duel' twice"),
        ({"queues": list("abcdefghi") + BOTH}, "queues lists over 8 (limits.ticket_queues)"),
        ({"queues": BOTH, "backfill": {"lobby_id": "l"}}, "a backfill has its lobby's `queue`"),
        ({"queues": "duel"}, "$.queues"),
        ({"queues": BOTH, "queries": [{"at_sec": 0, "query": "a:["}]}, "the query at 0 s"),
        ({"queues": BOTH, "roles": {"bo": ["tank"]}}, "roles names 'bo', who is not in players"),
        ({"queues": BOTH, "players": list("abcdef")}, "none of its queues (five: a party of 6"),
    ],
)
def test_a_ticket_that_no_queue_can_take_is_rejected_by_name(fields, words):
    status = first_status(ticket("a", **fields))
    assert (status.status, status.code) == ("rejected", "invalid") and words in status.reason


def test_only_unknown_queues_are_that_code():
    status = first_status(ticket("a", queues=["due", "fiv"]))
    assert (status.status, status.code, status.queue) == ("rejected", "unknown_queue", "due")


@pytest.mark.parametrize(
    ("duel", "fields", "code", "words"),
    [
        ("", {"party": 2}, "invalid", "a party of 2 is too big for a team of 1"),
        ("", {"size": 10}, "invalid", "no lobby size from 10 to 10"),
        ("require_pings = true", {}, "invalid", "has no pings"),
        ("max_ping_ms = 40", {"pings": {"eu": 41}}, "invalid", "within max_ping_ms, at most 40"),
        ("roles = { solo = 1 }", {"roles": {"a": ["tank"]}}, "invalid", "queue's roles: solo"),
        ("paused = true", {}, "paused", "the queue is paused"),
    ],
)
def test_a_queue_that_it_cannot_enter_is_left_out_and_its_status_says_so(duel, fields, code, words):
    status = first_status(ticket("a", queues=DUEL_FIRST, **fields), modes(duel))
    assert (status.status, searches(status)) == ("queued", {"duel": code, "five": None})
    assert words in status.searches[0].reason


def test_a_rating_for_a_role_that_no_queue_has_is_refused(new_game):
    text = modes("roles = { blade = 1 }", "roles = { tank = 1, dps = 4 }")
    game = new_game(text, ticket("a", queues=BOTH, role_ratings={"a": {"tnak": 1700}}))
    [status] = game.news("a")
    assert status.status == "rejected" and "unknown role 'tnak'" in status.reason


def test_each_queue_reads_its_own_of_the_roles_listed(new_game):
    text = modes("roles = { blade = 1 }", "roles = { tank = 1, dps = 4 }")
    listed = [
        ticket(p, queues=BOTH, roles={p: ["tank", "blade"]}, role_ratings={p: {"blade": 1700}})
        for p in "ab"
    ]
    game = new_game(text, *listed).wait_until(30)
    assert [team.rating for team in game.lobbies[0].teams] == [1700, 1700]
    game.command("abort", **{"except": ["b"]})
    assert game.matcher.waiting()[0].ticket.roles == {"a": ("tank", "blade")}


def test_one_cancel_ends_it_everywhere_and_may_come_first(new_game):
    game = new_game(modes(), ticket("a", queues=BOTH), cancel("b"), ticket("b", queues=BOTH))
    game.send(cancel("a"), at=31).send(ticket("c", queue="duel")).wait_until(60)
    assert (game.story("a"), game.story("b")) == (["queued", "cancelled"], ["cancelled"])
    assert (game.lobbies, game.matcher.open_by_queue()["five"]) == ([], 0)


def test_it_is_one_ticket_toward_the_limits_and_may_be_sent_again(new_game):
    sent = ticket("a", queues=BOTH)
    game = new_game(modes(more="[limits]\ntickets_per_player = 1\npool_tickets = 2"), sent)
    game.send(sent, ticket("a", queues=DUEL_FIRST), ticket("b", queue="five"), cancel("a"), sent)
    assert (game.story("a"), game.story("b")) == (["queued", "used_id", "cancelled"], ["queued"])


def test_a_seat_by_another_ticket_supersedes_it(new_game):
    game = new_game(modes(more="[queues.other]\nteam_size = 2"), ticket("a", queues=BOTH))
    game.send(ticket("a2", players=["a"], queue="other"), ticket("b", queue="other"))
    assert game.story("a") == ["queued", "seated_elsewhere"]


def test_it_leaves_each_queue_at_that_queues_patience_and_expires_once(new_game):
    game = new_game(modes("patience_sec = 10", "patience_sec = 40"), ticket("a", queues=DUEL_FIRST))
    _, shorter, expired = game.send(ticket("b", queue="duel"), at=11).wait_until(99).news("a")
    assert (shorter.at, shorter.queue, searches(shorter)["duel"]) == (10, "five", "expired")
    assert (expired.at, expired.status, expired.code) == (40, "expired", "no_other_tickets")
    assert [each.reason[:16] for each in expired.searches] == [
        f"no lobby in {n} s" for n in (10, 40)
    ]


def test_after_an_outage_it_expires_with_no_other_status():
    matcher = Matcher(Settings.from_toml(modes()))
    play(matcher, [ticket("a", queues=BOTH, patience_sec=8)])
    assert [(s.status, s.code) for s in matcher.sweep(30).statuses] == [("expired", "missed_sweep")]


def test_it_is_in_one_ready_check_at_a_time_and_goes_back_to_all_its_queues(new_game):
    game = new_game(modes("ready_check_sec = 500"), *solos("ab", queues=BOTH)).wait_until(30)
    game.send(*solos("rstuvwxyz", queue="five"), at=31)
    assert (game.lobbies, game.news("a")[-1].queue) == ([], "duel")
    game.send(ready("b", False))
    assert [(s.status, s.queue) for s in game.news("b")][-1] == ("cancelled", "duel")
    back, matched = game.news("a")[-2:]
    assert (back.code, searches(back)) == ("check_failed", {"five": None, "duel": None})
    assert (matched.status, matched.queue) == ("matched", "five")


def test_a_hold_that_runs_out_during_a_ready_check_gives_it_no_second_lobby(new_game):
    game = new_game(modes(five="ready_check_sec = 500"), *solos("abcdefghij", queues=BOTH))
    game.wait_until(60).send(*map(ready, "abcdefghij"))
    assert [lobby.queue for lobby in game.lobbies] == ["five"]


def test_an_abort_gives_back_all_its_queues(new_game):
    game = new_game(modes(), *solos("ab", queues=DUEL_FIRST))
    game.command("abort", **{"except": ["b"]})
    assert searches(game.news("a")[-1]) == {"duel": None, "five": None}
    game.send(*solos("rstuvwxyz", queue="five"))
    assert [(s.status, s.queue) for s in game.news("a")[-1:]] == [("matched", "five")]


def test_a_newer_ticket_for_the_same_queues_takes_over_an_aborted_wait(new_game):
    game = new_game(modes(), *solos("ab", queues=BOTH)).wait_until(30)
    game.send(ticket("again", players=["a"], queues=DUEL_FIRST), at=35)
    game.command("abort", **{"except": ["b"]})
    [kept] = game.matcher.waiting()
    assert (kept.ticket.ticket_id, kept.since, kept.parked) == ("again", 0, ())


@pytest.mark.parametrize("is_parked_first", [False, True])
def test_it_fills_a_running_lobby_of_a_queue_that_is_not_its_favourite(new_game, is_parked_first):
    game = new_game(modes(), *solos("abcdefghij", queue="five"))
    joiner = ticket("z", queues=DUEL_FIRST)
    game.send(*[joiner] * is_parked_first, at=5).command("leave", players=["a"], at=6)
    assert game.send(joiner, at=7).joiners() == ["z"]


def test_those_seated_by_a_flexible_ticket_keep_their_say_in_a_backfill(new_game):
    picky = ticket("a", query="-properties.player:stalker", queues=DUEL_FIRST)
    game = new_game(modes(), picky, ticket("b", queues=DUEL_FIRST))
    game.command("leave", players=["b"])
    assert game.send(*solos(["stalker", "c"], queue="duel"), at=5).joiners() == ["c"]


@pytest.mark.parametrize("by_restart", [False, True])
def test_it_follows_settings_that_remove_pause_and_restore_a_queue(new_game, by_restart):
    game, duel_alone = new_game(modes(), ticket("a", queues=BOTH)), modes().split("[queues.five")[0]
    for text, code in ((duel_alone, "unknown_queue"), (modes(), None)):
        take_up(game, text, by_restart)
        assert searches(game.news("a")[-1]) == {"five": code, "duel": None}
    take_up(game, modes(five="patience_sec = 200"), by_restart)
    assert len(game.news("a")) == 3
    take_up(game, modes(five="paused = true"), by_restart)
    assert searches(game.news("a")[-1]) == {"five": "paused", "duel": None}
    take_up(game, "", by_restart)
    assert game.story("a")[-1] == "unknown_queue"


@pytest.mark.parametrize("by_restart", [False, True])
@pytest.mark.parametrize("text", [modes(five="paused = true"), modes().split("[queues.five")[0]])
def test_a_hold_ends_when_its_queue_is_paused_or_removed(new_game, text, by_restart):
    game = new_game(modes(), *solos("ab", queues=BOTH)).wait_until(5)
    take_up(game, text, by_restart)
    assert [(lobby.queue, lobby.at) for lobby in game.lobbies] == [("duel", 5)]


@pytest.mark.parametrize("by_restart", [False, True])
def test_a_ready_check_is_called_off_when_its_queue_is_removed(new_game, by_restart):
    game = new_game(modes("ready_check_sec = 99"), *solos("ab", queues=DUEL_FIRST))
    take_up(game, "[queues.five" + modes().split("[queues.five")[1], by_restart)
    assert "check_failed" in game.story("a") and game.news("a")[-1].queue == "five"
    assert len(game.send(*solos("stuvwxyz", queue="five")).lobbies) == 1


def test_an_erasure_ends_it_and_leaves_no_name(new_game):
    game = new_game(modes(), ticket("t", players=["ann"], queues=BOTH)).erase("ann")
    assert game.story("t") == ["queued", "erased"]
    assert not [value for value in game.stored.values() if b"ann" in value]
    assert game.wait_until(3700).stored == {}


def test_a_new_rating_reaches_it_in_every_queue(new_game):
    game = new_game(modes("bracket = 50"), ticket("a", queues=BOTH))
    game.send(ticket("b", queue="duel", rating=1800), at=40)
    assert len(game.send({"type": "rating", "player": "a", "rating": 1800}, at=41).lobbies) == 1


def test_the_estimate_speaks_for_each_queue():
    matcher = Matcher(Settings.from_toml(modes()))
    play(
        matcher,
        solos("ab", queue="duel", waited_sec=2) + solos("qrstuvwxyz", queue="five", waited_sec=12),
    )
    [status] = matcher.add_many([ticket("c", queues=BOTH)], 5).statuses
    assert [each.estimated_wait_sec for each in status.searches] == [12, 2]
    assert status.estimated_wait_sec == 7


def test_explain_speaks_for_each_queue():
    settings = Settings.from_toml(modes())
    matcher = Matcher(settings)
    play(matcher, solos("abc", queues=["five", "duel", "gone"]))
    found = explanation(matcher, settings, "a", 10)
    five, duel, gone = found.queues
    assert (found.queue, found.held_for, five.players_available) == ("five", "five", 3)
    assert (duel.others, duel.obstacles[0].detail) == (0, "it is held for five for up to 20 s more")
    assert (gone.state, found.summary.count("In ")) == ("left_out", 3)
    lines = wording(found)
    assert lines[0] == "Ticket a (pool default, queues five, duel, gone) has waited 10 s."
    assert lines[2:4] == ["In queue five:", "  It needs 7 more players."]


def test_explain_counts_flexible_tickets_only_where_they_have_been_let_in():
    settings = Settings.from_toml(modes("bracket = 0"))
    matcher = Matcher(settings)
    play(matcher, [ticket("a", queues=BOTH, rating=900)])
    play(matcher, [ticket("b", queue="five"), ticket("c", queue="five", players=["c"])], 1)
    assert explanation(matcher, settings, "b", 2).others == 2


# Written by 3908e43 by time 9. Every later release must read it: never write it again.
RELEASED = json.loads((Path(__file__).parents[2] / "data/matcher_changelog_2.json").read_text())


def test_the_changelog_of_the_last_release_opens_whole(new_game):
    game = new_game("")
    game.settings = Settings.from_toml(RELEASED["settings"])
    game.stored, game.now = {key: text.encode() for key, text in RELEASED["entries"].items()}, 10
    assert waiting(game.restart().matcher) == ["asked", "asked-too", "patient", "returned"]
    game.send(ready("asked"), ready("asked-too"))
    assert game.story("asked")[-1] == "matched"
    game.send(ticket("dodger2", players=["dodger"], queues=["checked", "paced"]))
    assert game.news("dodger2")[0].cools_until == 61
    game.send({"type": "abort", "lobby_id": RELEASED["lobby_id"]})
    assert game.outcomes[-1].counts == {"returned": 2}
