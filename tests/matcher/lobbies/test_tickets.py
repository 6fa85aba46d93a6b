"""Used ids, head starts, and what held a long wait up."""

import pytest

from evenmatch import Matcher, Settings
from tests.matcher.helpers import cancel, explanation, play, settings_of, solos, ticket, waiting
from tests.matcher.lobbies.game import DOUBLES, DUEL, Game


@pytest.mark.parametrize("first_is", ["open", "seated", "cancelled", "returned"])
@pytest.mark.parametrize("other", [{"players": ["z"]}, {"queue": "typo"}])
def test_another_ticket_under_a_used_id_is_rejected_and_a_resend_is_not(new_game, first_is, other):
    game = new_game(DUEL, ticket("a"))
    if first_is != "open":
        game.send(cancel("a") if first_is == "cancelled" else ticket("b"))
    if first_is == "returned":
        game.send(cancel("b")).command("abort")
    told = len(game.statuses)
    game.send(ticket("a", waited_sec=5), ticket("a", **other), at=5)
    [status] = game.statuses[told:]
    assert (status.status, status.is_of_a_second_ticket) == ("rejected", True)
    assert len(waiting(game.matcher)) == (first_is in ("open", "returned"))
    if first_is == "seated":
        game.command("assignment", connection="host:1")
        assert (game.story("a")[-1], game.news("a")[-1].players) == ("assigned", ("a",))


@pytest.mark.parametrize(
    ("command", "fields"),
    [("finish", {}), ("leave", {"players": ["a"], "refill": False}), ("abort", {"except": ["a"]})],
)
@pytest.mark.parametrize("other", [{}, {"players": ["z"]}, {"queue": "typo"}])
def test_a_ticket_whose_game_is_over_cannot_be_sent_again(new_game, command, fields, other):
    game = new_game(DUEL, *solos("ab"))
    game.command(command, **fields)
    told = len(game.statuses)
    [status] = game.send(ticket("a", **other), at=5).statuses[told:]
    assert (status.status, status.code) == ("rejected", "used_id")
    assert "a" not in waiting(game.matcher)


@pytest.mark.parametrize("others", ["", "b"])
def test_other_terms_under_the_id_of_an_open_or_seated_ticket_are_rejected(new_game, others):
    game = new_game(DUEL, *solos(f"a{others}"))
    assert game.send(ticket("a", query="-properties.player:x"), at=5).story("a")[-1] == "used_id"


def test_a_head_start_beyond_the_patience_gets_one_sweep():
    game = Game(DUEL).send(ticket("vip", waited_sec=600), at=4)
    assert game.story("vip") == ["queued", "no_other_tickets"]
    assert game.send(ticket("a"), ticket("vip2", waited_sec=600), at=5).lobbies


def held(game, ticket_id):
    status = game.news(ticket_id)[-1]
    assert status.status == "matched"
    return status.held_by, status.held_until


def test_a_short_wait_names_no_obstacle():
    assert held(Game(DUEL, ticket("a")).send(ticket("b"), at=20), "a") == (None, None)


def test_a_long_wait_names_the_obstacle_that_held_it_longest_and_until_when():
    picky = ticket("a", query={0: "+properties.input:pad", 200: "*"})
    game = Game(DOUBLES, picky, *solos("bc")).send(ticket("d"), at=250)
    code, until = held(game, "a")
    assert code == "refused_by_queries" and until == pytest.approx(200, abs=2)
    assert "its query on input" in game.news("a")[-1].held_reason
    assert held(game, "d") == (None, None)


def test_a_pool_that_is_swept_only_when_due_names_it_too():
    matcher = Game(DUEL, ticket("a")).matcher
    matcher.add_many([ticket("b")], 280)
    status = next(each for each in matcher.sweep(280).statuses if each.ticket_id == "a")
    assert (status.held_by, status.held_until) == ("no_other_tickets", 280)


def test_a_pause_is_named_once_it_is_lifted():
    matcher = Game(f"{DUEL}paused = true", *solos("ab")).matcher
    matcher.take_up(Settings.from_toml(f"[queues.default]\n{DUEL}"), 1, 100)
    assert {(s.held_by, s.held_until) for s in matcher.sweep(100).statuses} == {("paused", 100)}


def test_time_lost_to_aborts_is_named(new_game):
    game = new_game(DUEL, *solos("ab"))
    game.command("abort", at=60)
    assert held(game, "a") == ("no_server", 60)


def test_explain_says_that_a_ticket_is_backing_off():
    settings = settings_of({"default": {"team_size": 2}})
    matcher = Matcher(settings)
    events = play(matcher, solos("ab"))
    for now in (1, 2):
        abort = {"type": "abort", "lobby_id": events.lobbies[0].lobby_id}
        events = play(matcher, [abort], now)
    returned = matcher.waiting()[0].ticket.ticket_id
    [obstacle] = explanation(matcher, settings, returned, 2).obstacles
    assert (obstacle.rule, obstacle.detail[-3:]) == ("no_server", "2 s")
