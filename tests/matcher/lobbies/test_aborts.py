"""Aborts, the one id that a player holds through them, and the outcome of each command."""

from itertools import pairwise

import pytest

from tests.matcher.helpers import cancel, ready, solos, ticket, waiting
from tests.matcher.lobbies.game import DOUBLES, DUEL

FIELDS = {
    "assignment": {"connection": "host:1"},
    "leave": {"players": ["a"], "refill": False},
    "abort": {"except": list("abcd")},
    "finish": {},
}


@pytest.mark.parametrize(
    ("first", "second", "code", "repeat", "state"),
    [
        ("assignment", "assignment", None, True, "assigned"),
        ("assignment", "leave", None, False, "assigned"),
        ("assignment", "abort", None, False, "aborted"),
        ("assignment", "finish", None, False, "finished"),
        ("leave", "leave", None, True, "formed"),
        ("abort", "abort", None, True, "aborted"),
        ("abort", "assignment", "aborted", False, "aborted"),
        ("abort", "leave", "aborted", False, "aborted"),
        ("abort", "finish", "aborted", False, "aborted"),
        ("finish", "finish", None, True, "finished"),
        ("finish", "assignment", "finished", False, "finished"),
        ("finish", "leave", "finished", False, "finished"),
        ("finish", "abort", "finished", False, "finished"),
    ],
)
def test_every_command_has_an_outcome(new_game, first, second, code, repeat, state):
    game = new_game(DOUBLES, *solos("abcd"))
    assert game.command(first, **FIELDS[first]).done
    told = len(game.statuses)
    outcome = game.command(second, **FIELDS[second], at=5)
    assert (outcome.of, outcome.id, outcome.at) == (second, game.lobby_id, 5)
    assert (outcome.done, outcome.code, bool(outcome.reason)) == (code is None, code, bool(code))
    assert (outcome.repeat, outcome.state) == (repeat, state)
    assert game.statuses[told:] == [] or not (code or repeat)


@pytest.mark.parametrize("kind", FIELDS)
def test_a_command_for_an_unknown_lobby_is_refused(new_game, kind):
    outcome = new_game(DUEL, *solos("ab")).command(kind, **FIELDS[kind], lobby_id="other")
    assert (outcome.done, outcome.code, outcome.state) == (False, "unknown_lobby", None)


def test_a_late_abort_is_refused(new_game):
    game = new_game(f"{DUEL}[limits]\nabort_sec = 10", *solos("ab"))
    outcome = game.command("abort", at=11)
    assert (outcome.code, outcome.state, waiting(game.matcher)) == ("too_late", "formed", [])


def test_the_allocator_does_not_undo_a_game_that_has_a_server(new_game):
    game = new_game(DUEL, *solos("ab"))
    game.command("assignment", connection="host:1")
    assert game.command("abort", if_unassigned=True).code == "assigned"
    assert game.command("assignment", connection="host:2", if_unassigned=True).code == "assigned"
    assert game.command("assignment", connection="host:1", if_unassigned=True).repeat
    assert game.story("a") == ["queued", "matched", "assigned"]


def test_one_id_hears_of_everything_through_aborts(new_game):
    game = new_game(DUEL, *solos("ab"))
    assert game.command("abort", at=1).counts == {"returned": 2}
    game.command("abort", at=2)
    game.wait_until(4).command("assignment", connection="host:1")
    assert game.story("a") == ["queued", *["matched", "lobby_aborted"] * 2, "matched", "assigned"]


@pytest.mark.parametrize("which", [0, 1, 2])
def test_any_id_of_a_ticket_cancels_its_replacement(new_game, which):
    game = new_game(DUEL, *solos("ab"))
    game.command("abort", at=1)
    game.command("abort", at=2)
    ids = list(dict.fromkeys(status.ticket_id for status in game.news("a")))
    game.send(cancel(ids[which]), at=3).wait_until(10)
    assert (game.story("a")[-1], len(game.lobbies)) == ("cancelled", 2)


@pytest.mark.parametrize("earlier_aborts", [0, 1])
def test_one_who_cancels_while_the_lobby_awaits_its_server_does_not_return(
    new_game, earlier_aborts
):
    game = new_game(DUEL, *solos("ab"))
    for _ in range(earlier_aborts):
        game.command("abort", at=1)
    assert game.send(cancel("a"), at=2).command("abort", at=3).counts == {"returned": 1}
    last = game.news("a")[-1]
    assert (last.status, last.replaces, last.lobby_id) == ("cancelled", None, game.lobby_id)


def test_the_first_id_answers_its_replacements_ready_check(new_game):
    game = new_game(f"{DUEL}ready_check_sec = 10", *solos("ab"))
    game.send(*map(ready, "ab")).command("abort", at=1)
    assert len(game.send(*map(ready, "ab"), at=2).lobbies) == 2


def test_a_ticket_that_takes_the_wait_over_stands_for_both_ids(new_game):
    game = new_game(DUEL, *solos("ab"))
    game.send(ticket("again", players=["a"]), at=5).command("abort")
    game.command("abort", at=6)
    game.wait_until(10).command("assignment", connection="host:1")
    assert game.news("a")[-1] == game.news("again")[-1]
    assert game.story("a")[-1] == "assigned"


def test_each_ticket_that_does_not_return_is_told_why(new_game):
    game = new_game(f"{DOUBLES}[queues.solo]\nteam_size = 2", *solos("abcd"))
    first = game.lobby_id
    game.send(ticket("c2", players=["c"], queue="solo"), ticket("x", queue="solo"), at=5)
    game.command("finish")
    game.command("leave", lobby_id=first, players=["d"], refill=False)
    game.command("abort", lobby_id=first, **{"except": ["b"]})
    told = [(game.news(name)[-1].status, game.news(name)[-1].code) for name in "abcd"]
    assert told == [
        ("queued", "lobby_aborted"),
        ("cancelled", "lobby_aborted"),
        ("superseded", "seated_elsewhere"),
        ("matched", None),
    ]


def test_a_party_returns_without_its_leaver(new_game):
    game = new_game(DOUBLES, ticket("p", party=2, rating=1500), *solos("cd"))
    game.command("leave", players=["p1"], refill=False)
    game.command("abort")
    assert (game.news("p")[-1].status, game.news("p")[-1].players) == ("queued", ("p2",))


@pytest.mark.parametrize(("assigned_at", "waited_sec"), [(None, 40), (3, 3)])
def test_the_wait_for_a_server_counts_and_the_game_does_not(new_game, assigned_at, waited_sec):
    game = new_game(DUEL, *solos("ab"))
    if assigned_at:
        game.command("assignment", connection="host:1", at=assigned_at)
    game.command("abort", at=40)
    assert [each.waited_sec for each in game.lobbies[-1].details] == [waited_sec] * 2


@pytest.mark.parametrize("answer_sec", [1, 7, 60])
def test_with_no_servers_returns_back_off_and_the_tickets_end(new_game, answer_sec):
    game, answered = new_game(DUEL, *solos("ab")), 0
    while game.now < 400:
        if len(game.lobbies) > answered:
            answered += 1
            game.command("abort", if_unassigned=True, at=game.now + answer_sec)
        else:
            game.wait_until(game.now + 1)
    for name in "ab":
        last = game.news(name)[-1]
        assert (last.status, last.code) == ("expired", "no_server")
        assert 300 <= last.at <= 300 + answer_sec
    gaps = [later.at - lobby.at - answer_sec for lobby, later in pairwise(game.lobbies)]
    assert gaps == [0, 2, 4, 8, 16, *[30] * 10][: len(gaps)] and len(gaps) >= 3


def test_a_cheater_costs_the_others_no_seat_however_long_they_had_played(new_game):
    game = new_game(DUEL, *solos("ab"))
    game.send(ticket("c"), at=399).command("abort", **{"except": ["b"]}, at=400)
    assert game.story("a")[-1] == "matched"
