"""Pools in which the first choices lead nowhere, and there are too many of them to try."""

import random

from evenmatch import Matcher, Settings
from tests.matcher.helpers import ticket


def party(name, size, **fields):
    return {"ticket_id": name, "players": [f"{name}-{n}" for n in range(size)], **fields}


def test_a_glut_of_trios_hides_no_battle_royale():
    matcher = Matcher(Settings.from_toml("[queues.default]\nteams = 25\nteam_size = 4"))
    sizes = [3] * 200 + [4] * 10 + [2] * 10 + [1] * 10
    tickets = [party(f"t{n}", size) for n, size in enumerate(sizes)]
    for n, each in enumerate(tickets):
        each["ratings"] = dict.fromkeys(each["players"], 1500 + n)
    matcher.add_many(tickets, 0.0)
    [lobby] = matcher.sweep(0.0).lobbies
    assert [len(team.players) for team in lobby.teams] == [4] * 25


def test_a_glut_of_one_role_hides_no_lobby():
    rules = "teams = 2\nbracket = 100\nroles = { tank = 1, dps = 2, support = 2 }"
    matcher, rng = Matcher(Settings.from_toml(f"[queues.default]\n{rules}")), random.Random(1)
    # Only the dps at 1500 and above can play with these tanks and supports.
    players = [("dps", 1500.0)] + [("dps", rng.uniform(1450, 1499)) for _ in range(200)]
    players += [("dps", 1590.0)] * 3 + [("tank", 1600.0)] * 2 + [("support", 1600.0)] * 4
    tickets = [
        party(f"t{n}", 1, roles={f"t{n}-0": [role]}, ratings={f"t{n}-0": rating})
        for n, (role, rating) in enumerate(players)
    ]
    matcher.add_many(tickets, 0.0)
    [lobby] = matcher.sweep(0.0).lobbies
    assert set(lobby.tickets) == {"t0", *(f"t{n}" for n in range(201, 210))}


def seat_ticket(player, seat):
    query = f"-properties.seat:{seat}"
    return ticket(f"{player}-{seat}", 3, query, players=[player], properties={"seat": seat})


def test_a_ticket_that_needs_its_own_player_twice_does_not_speak_for_its_like():
    offers = [("ann", "dps"), ("ann", "tank"), ("bo", "dps"), ("cy", "support")]
    matcher = Matcher()
    matcher.add_many([seat_ticket(*offer) for offer in offers], 0.0)
    [lobby] = matcher.sweep(0.0).lobbies
    assert set(lobby.tickets) == {"ann-tank", "bo-dps", "cy-support"}
