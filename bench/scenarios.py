"""The workloads, and two more for the queue rules: every scenario with its settings."""

import random
from collections.abc import Iterator

from bench import workloads
from bench.workloads import Ticket
from evenmatch import Settings

RATED = """
[queues.ranked]
teams = 2
team_size = 5
bracket = 100
max_team_gap = 25
max_team_spread = 150
"""
ROLES_AND_REGIONS = """
roles = { tank = 1, dps = 2, support = 2 }
max_ping_ms = 80
"""
SEATS = ("tank", "dps", "dps", "support", "support")
REGIONS = ("eu-west", "eu-east", "us-east", "us-west")
QUEUE_RULES = {"rated5v5": RATED, "ratedRoles5v5": RATED + ROLES_AND_REGIONS}
NAMES = (*workloads.SCENARIOS, *QUEUE_RULES)


def settings(scenario: str) -> Settings:
    return Settings.from_toml(QUEUE_RULES.get(scenario, ""))


def stream(scenario: str, players: int, seed: int = 1) -> Iterator[Ticket]:
    rng = random.Random(seed)
    if scenario in workloads.SCENARIOS:
        return workloads.SCENARIOS[scenario](rng, players)
    return _rated(rng, players, with_roles=scenario == "ratedRoles5v5")


def generate(scenario: str, players: int, seed: int = 1) -> list[Ticket]:
    return list(stream(scenario, players, seed))


def _rated(rng: random.Random, players: int, with_roles: bool) -> Iterator[Ticket]:
    """The parties of `parties5v5`, each player rated within about 40 points of their party."""
    for party in workloads.parties5v5(rng, players):
        members, skill = party["players"], party["properties"]["skill"]
        ticket = {
            "ticket_id": party["ticket_id"],
            "players": members,
            "queue": "ranked",
            "ratings": {player: round(rng.gauss(skill, 20), 1) for player in members},
        }
        if with_roles:
            seats = zip(members, rng.sample(SEATS, len(members)))
            # Two players in five name a second role. Each ticket is near two regions.
            ticket["roles"] = {
                player: [seat, *rng.sample(SEATS, rng.random() < 0.4)] for player, seat in seats
            }
            home = rng.randrange(len(REGIONS))
            ticket["pings"] = {
                region: round(rng.uniform(15, 45) + 50 * abs(number - home))
                for number, region in enumerate(REGIONS)
            }
        yield ticket
