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


@pytest.mark.parametrize("has_left", [False, True])
def test_an_abort_returns_the_rest_of_an_erased_players_party(new_game, has_left):
    game = new_game(DOUBLES, party(), *solos("cd"))
    if has_left:
        game.command("leave", players=[ANN])
    assert game.erase(ANN).command("abort", at=5).counts == {"returned": 3}
    status = game.news("duo")[-1]
    assert (status.status, status.players, names_her(game)) == ("queued", ("bo",), [])


@pytest.mark.parametrize("leaver", "bcd")
@pytest.mark.parametrize("rating", [1000, 2000])
def test_no_one_takes_the_seat_of_an_erased_player_who_plays_on(new_game, leaver, rating):
    ratings = {ANN: 1200, "b": 1800, "c": 1400, "d": 1600}
    game = new_game(DOUBLES, *(ticket(p, ratings={p: r}) for p, r in ratings.items()))
    teams = [set(team.players) for team in game.lobbies[0].teams]
    game.erase(ANN).command("leave", players=[leaver])
    game.send(*(ticket(each, ratings={each: rating}) for each in "xy"), at=5).wait_until(8)
    [joiner] = game.joiners()
    expected = [{joiner if p == leaver else p for p in team - {ANN}} for team in teams]
    assert [set(team.players) for team in game.backfills[0].teams] == expected


@pytest.mark.parametrize(
    ("unlisted", "sizes"), [([ANN], [2, 2]), (["c"], [2, 2]), ([ANN, "c"], [1, 2])]
)
def test_a_backfill_ticket_may_name_an_erased_player_or_not(new_game, unlisted, sizes):
    game = new_game(DOUBLES, party(), *solos("cd")).erase(ANN)
    teams = [[p for p in team.players if p not in unlisted] for team in game.lobbies[0].teams]
    ranges = [{"at_sec": 0, "min": 3, "max": 4}]
    game.send(backfill("fill", teams, lobby_id=game.lobby_id, ranges=ranges), *solos("xy"), at=5)
    [fill] = game.backfills
    filled = sorted(fill.teams, key=lambda team: "bo" not in team.players)
    assert [len(team.players) for team in filled] == sizes


def test_a_short_lobby_fills_up_around_an_erased_player(new_game):
    game = new_game(SHORT, ticket(ANN), *solos("bcd")).erase(ANN)
    [side] = [n for n, team in enumerate(game.lobbies[0].teams) if ANN in team.players]
    for at, joiner in enumerate("xyz", 5):
        game.send(ticket(joiner), at=at)
    teams = game.backfills[-1].teams
    assert (len(teams[side].players), len(teams[1 - side].players)) == (2, 3)


@pytest.mark.parametrize("others", [[], ["c"]])
def test_an_erased_player_can_still_leave_and_is_replaced(new_game, others):
    game = new_game(DOUBLES, party(), *solos("cd")).erase(ANN)
    assert game.command("leave", players=[ANN, "nobody"]).code == "not_in_lobby"
    outcome = game.command("leave", players=[ANN, *others])
    assert (outcome.done, outcome.players, names_her(game)) == (True, tuple(others), [])
    game.send(*solos("xyz"), at=5).wait_until(8)
    assert [len(team.players) for team in game.backfills[-1].teams] == [2, 2]
    assert game.command("leave", players=["nobody"]).code == "not_in_lobby"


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
