"""An erasure changes nothing for the others, and leaves the name nowhere."""

import pytest

from tests.matcher.helpers import backfill, ready, solos, ticket
from tests.matcher.lobbies.game import DOUBLES, DUEL, SHORT

ANN = "annabel"


def names_her(game):
    return [key for key, value in game.stored.items() if ANN in key or ANN.encode() in value]


def party(**fields):
    ratings = {ANN: 1500, "bo": 1500}
    return ticket("duo", players=[ANN, "bo"], ratings=ratings, party_id=ANN, **fields)


def test_erasing_a_player_changes_nothing_for_their_party(new_game):
    game = new_game(DOUBLES, ticket("first", players=["bo"]), *solos("cde"))
    first = game.lobby_id
    game.send(party(query="-properties.player:stalker"), *solos("fg"), at=10)
    second = game.lobby_id
    game.erase(ANN).restart().command("abort", lobby_id=first, **{"except": list("cde")})
    assert game.story("first")[-1] == "seated_elsewhere"
    game.command("assignment", lobby_id=second, connection="host:1")
    status = game.news("duo")[-1]
    assert (status.status, status.players, status.owner) == ("assigned", ("bo",), "bo")
    game.command("leave", lobby_id=second, players=["f"])
    game.send(ticket("stalker"), at=20).send(*solos("xy"), at=21)
    assert (game.joiners(), names_her(game)) == (["x"], [])


def declines(new_game):
    game = new_game(f"{DUEL}ready_check_sec = 9\ncooldown_sec = 60", ticket(ANN), ticket("b"))
    assert ANN not in game.send(ready(ANN, accept=False)).news(ANN)[-1].reason
    return game


def leaves(new_game):
    game = new_game(DOUBLES, party(), *solos("cd"))
    game.command("leave", players=[ANN], leave_id=f"{ANN}-left")
    return game


def leaves_a_game_that_is_aborted(new_game):
    game = leaves(new_game)
    game.command("abort")
    return game


def is_named_in_an_abort(new_game):
    game = new_game(DUEL, ticket(ANN), ticket("b"))
    game.command("abort", reason=f"{ANN} cheats", **{"except": [ANN]})
    return game


def returns_from_an_abort(new_game):
    game = new_game(DUEL, ticket(ANN), ticket("b"))
    game.command("abort", at=1)
    return game


def finishes_a_game(new_game):
    game = new_game(f"{DOUBLES}avoid_rematch_sec = 60", party(), *solos("cd"))
    game.command("leave", players=["c"], leave_id=f"{ANN}-saw-it")
    game.command("finish")
    return game


def plays_in_a_short_lobby(new_game):
    return new_game(SHORT, party(fill=False), ticket("c"))


def queues_again(new_game):
    return plays_in_a_short_lobby(new_game).send(ticket("again", size=6, players=[ANN]), at=5)


def is_only_listed(new_game):
    details = [{"ticket_id": "t", "players": [ANN, "bo"], "ratings": {ANN: 1500}}]
    return new_game(DOUBLES, backfill("fill", [[ANN, "bo"], ["c"]], request={"details": details}))


@pytest.mark.parametrize(
    "history",
    [
        declines,
        leaves,
        leaves_a_game_that_is_aborted,
        is_named_in_an_abort,
        returns_from_an_abort,
        finishes_a_game,
        plays_in_a_short_lobby,
        queues_again,
        is_only_listed,
    ],
)
def test_the_name_is_nowhere_in_the_changelog_or_in_later_news(new_game, history):
    game = history(new_game)
    assert names_her(game)
    assert names_her(game.erase(ANN)) == []
    game.statuses, game.backfills, game.lobbies = [], [], []
    game.send(*solos("xyz"), at=10).wait_until(20)
    assert ANN not in repr((game.statuses, game.backfills, game.lobbies))
    assert names_her(game) == []
