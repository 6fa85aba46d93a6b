"""Under random shapes and rules, no lobby is illegal and no legal one is left in a small pool."""

import json
import os
import random

import pytest

from evenmatch import Matcher, Settings
from evenmatch.formats.flexmatch.printing import import_rule_set
from tests.rules import flexmatch_referee
from tests.rules.referee import Queue, random_tickets
from tests.rules.rule_sets import random_rule_set, random_ticket

SEEDS = int(os.environ.get("EVENMATCH_RULE_SEEDS", "250"))
# Each arrival, and each wait at which a ladder moves for it.
MOMENTS = sorted({at + wait for at in (0, 5, 8, 12) for wait in (0, 10, 15, 20)})
CHECKED = (5, 15, MOMENTS[-1])


def play(toml, tickets):
    """At each moment: the lobbies, each as its tickets by team, and the tickets still waiting."""
    matcher, waiting = Matcher(Settings.from_toml(toml)), {}
    for now in MOMENTS:
        arrivals = [ticket for ticket in tickets if ticket["at"] == now]
        # One that no shape can seat is rejected. It stays listed, for the referee to confirm that.
        for status in matcher.add_many(arrivals, now).statuses:
            assert status.status == "queued" or status.reason.startswith("no lobby size")
        waiting |= {ticket["players"][0]: ticket for ticket in arrivals}
        lobbies = []
        for lobby in matcher.sweep(now).lobbies:
            teams = [[waiting.pop(p) for p in t.players if p in waiting] for t in lobby.teams]
            for team, seated in zip(lobby.teams, teams):
                assert sorted(team.players) == sorted(p for t in seated for p in t["players"])
            lobbies.append((lobby, teams))
        yield now, lobbies, list(waiting.values())


def check_queue(seed, more=""):
    rng = random.Random(seed)
    queue = Queue(rng)
    tickets = random_tickets(rng, queue, 7 if len(queue.teams) < 3 else 6)
    formed = 0
    for now, lobbies, waiting in play(f"{queue.toml}\n{more}", tickets):
        about = f"seed {seed} at {now} s\n{queue.toml}"
        for lobby, teams in lobbies:
            assert [team.name for team in lobby.teams] == [each.name for each in queue.teams], about
            assert queue.fault(teams, now, lobby.region or "eu") is None, about
            open_seats = [each.size - len(t.players) for each, t in zip(queue.teams, lobby.teams)]
            assert [team.open_seats for team in lobby.teams] == open_seats, about
        if now in CHECKED and not more:
            assert queue.legal_lobby(waiting, now) is None, about
        formed += len(lobbies)
    return formed


@pytest.mark.parametrize("more", ["", "target_wait_sec = 5"])
def test_random_queues(more):
    assert sum(check_queue(seed, more) for seed in range(SEEDS)) > SEEDS / 2


def check_backfill(seed):
    """Some tickets sit at random in a running lobby, and the others may join it."""
    rng = random.Random(seed)
    queue = Queue(rng)
    seated, joiners = [[] for _ in queue.teams], []
    for ticket in random_tickets(rng, queue, 8):
        ticket |= {"at": 0, "fill": True, "pings": {"eu": 20}, "ranges": []}
        ticket["ratings"] = {name: rating + 1 for name, rating in ticket.get("ratings", {}).items()}
        team = rng.randrange(len(seated))
        has_room = len(players_of([*seated[team], ticket])) <= queue.teams[team].size
        (seated[team] if has_room and rng.random() < 0.6 else joiners).append(ticket)
    joiners = joiners[:4]
    players = players_of(sum(seated, []))
    if not 0 < len(players) < sum(team.size for team in queue.teams) or "ping" in queue.toml:
        return 0
    details = [
        {key: ticket[key] for key in ("ticket_id", "players", "attributes")}
        | {"ratings": dict.fromkeys(ticket["players"], 1500) | ticket["ratings"]}
        for ticket in sum(seated, [])
    ]
    request = {"lobby_id": "L", "teams": list(map(players_of, seated)), "details": details}
    matcher = Matcher(Settings.from_toml(queue.toml))
    matcher.add_many([{"ticket_id": "fill", "players": players, "backfill": request}], 0)
    taken = matcher.add_many(joiners, 0).statuses
    joiners = [ticket for ticket, status in zip(joiners, taken) if status.status == "queued"]
    about, fills = f"seed {seed}\n{queue.toml}", matcher.sweep(0).backfills
    for fill in fills:
        everyone = sum(seated, joiners)
        teams = [[t for t in everyone if t["players"][0] in team.players] for team in fill.teams]
        assert all(map(set.issubset, map(set, request["teams"]), map(players_of, teams))), about
        assert queue.broken_rule(teams, 0, "eu") is None, about
    for joining in () if fills else queue.seatings(joiners):
        assert queue.fault([a + b for a, b in zip(seated, joining)], 0, "eu"), about
    return len(fills)


def players_of(tickets):
    return [player for ticket in tickets for player in ticket["players"]]


def test_random_backfills():
    assert sum(map(check_backfill, range(SEEDS))) > SEEDS / 10


def check_rule_set(seed):
    rng = random.Random(seed)
    rule_set = random_rule_set(rng, may_be_empty=False)
    toml, notes, _ = import_rule_set(json.dumps(rule_set), "default")
    names = [name for team in rule_set["teams"] for name in flexmatch_referee.team_names(team)]
    tickets, formed = [random_ticket(rng, number) for number in range(7)], 0
    for now, lobbies, waiting in () if "LEFT OUT" in str(notes) else play(toml, tickets):
        about = f"seed {seed} at {now} s\n{toml}"
        for lobby, teams in lobbies:
            named = {team.name: seated for team, seated in zip(lobby.teams, teams)}
            assert flexmatch_referee.faults(rule_set, named, now, lobby.region) == [], about
        for _ in range(40 if now in CHECKED else 0):
            named = {name: [] for name in names}
            for ticket in rng.sample(waiting, rng.randint(0, len(waiting))):
                named[min(names, key=lambda name: len(named[name]) + 2 * rng.random())].append(
                    ticket
                )
            if all(named.values()):
                assert flexmatch_referee.faults(rule_set, named, now, None), f"{about}\n{named}"
        formed += len(lobbies)
    return formed


def test_imported_rule_sets():
    assert sum(map(check_rule_set, range(SEEDS))) > SEEDS / 2
