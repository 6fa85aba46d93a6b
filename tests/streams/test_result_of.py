"""A result made from its lobby."""

import pytest

from evenmatch import Matcher, RecordError, Settings, result_of
from evenmatch.schemas.records import Leave, ResultTeam

SETTINGS = Settings.from_toml("""
[queues.default]
teams = { attack = { size = 2 }, defence = { size = 2 } }
roles = { tank = 1, healer = 1 }
ladder = "ranked"
mode = "arena"
""")
ROLES = {"ann": "tank", "bo": "healer", "cy": "tank", "dee": "healer", "eve": "healer"}
WON = [{"rank": 1}, {"rank": 2}]


def ticket(*players):
    roles = {player: [ROLES[player]] for player in players}
    return {"ticket_id": "+".join(players), "players": players, "roles": roles}


@pytest.fixture
def game():
    """ann and bo are a party. eve takes the place of dee."""
    matcher = Matcher(SETTINGS)
    matcher.add_many([ticket("ann", "bo"), ticket("cy"), ticket("dee")], 0.0)
    [lobby] = matcher.sweep(0.0).lobbies
    matcher.apply(Leave(lobby.lobby_id, ("dee",)), 60.0)
    matcher.add_many([ticket("eve")], 61.0)
    return lobby, matcher.sweep(61.0).backfills


def by_size(result):
    return sorted(result.teams, key=lambda team: (len(team.players), team.players))


def test_it_has_all_that_the_lobby_knows(game):
    lobby, backfills = game
    result = result_of(lobby, WON, backfills, duration_sec=600)
    assert (result.match_id, result.lobby_id) == (lobby.lobby_id, lobby.lobby_id)
    assert (result.ladder, result.mode, result.duration_sec) == ("ranked", "arena", 600)
    assert [(team.side, team.rank) for team in result.teams] == [("attack", 1), ("defence", 2)]
    party, solos = by_size(result)
    assert (party.parties, party.joined) == ((("ann", "bo"),), ())
    assert (solos.parties, solos.joined, result.left) == ((), ("eve",), ("dee",))
    assert party.roles | solos.roles == ROLES


def test_the_servers_word_is_laid_over_it(game):
    lobby, backfills = game
    teams = [
        {"rank": 1, "players": [player for player in team.players if player != "bo"], "bots": 1}
        for team in lobby.teams
    ]
    result = result_of(
        lobby, [*teams, {"rank": 2, "bots": 4}], backfills, match_id="m", left=["cy"]
    )
    bots, alone, _ = by_size(result)
    assert bots == ResultTeam((), 2, bots=4)
    assert (alone.roles, alone.parties, alone.bots) == ({"ann": "tank"}, (), 1)
    assert (result.match_id, result.left) == ("m", ("dee", "cy"))


def test_mistakes_are_named(game):
    lobby, [backfill] = game
    for arguments, cause in (
        ((lobby, WON[:1]), "has 1, and the lobby had players in 2"),
        ((lobby, [1, 2]), "must be a list such as"),
        ((lobby, [{}, {}]), "rank"),
        ((lobby, [{"rank": 1, "players": "ann"}, {"rank": 2}]), "invalid `players`"),
        ((backfill, WON), "the lobby as it formed"),
    ):
        with pytest.raises(RecordError, match=cause):
            result_of(*arguments)
