"""Simulated players, drawn once per run with the friends whom they queue with."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import sqrt
from random import Random

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import AttributeValue, Rank
from evenmatch.sim.population import Population
from evenmatch.skill.table import NEW_PLAYER_RATING

HOME_PING_MS = (15.0, 55.0)


@dataclass(slots=True, eq=False)
class Player:
    name: str
    skill: float  # hidden, on the Elo scale
    rating: float  # as last published
    is_newcomer: bool
    roles: tuple[str, ...]
    games: int = 0
    form: int = 0  # this session's, hidden: -1 cold, 0 steady, 1 hot
    shown_form: int = 0  # what this session's signals say
    attributes: dict[str, AttributeValue] = field(default_factory=dict)
    # Hidden: how far above `skill` they play in each role, and in each queue's mode.
    role_skill: dict[str, float] = field(default_factory=dict)
    queue_skill: dict[str, float] = field(default_factory=dict)
    rank: Rank | None = None  # as last published


@dataclass(slots=True, eq=False)
class Party:
    players: list[Player]
    pings: dict[str, float]
    queues: tuple[str, ...] = ()  # those that it ticks this session, favourite first
    friends: "Party | None" = None  # of one who queues without them this session
    still_playing: int = 0  # of friends who queue separately this session


def largest_party(population: Population, queue: QueueSettings) -> int:
    seats = queue.seats_per_team or population.lobby_size // queue.team_count
    return min(seats, queue.max_party_size or seats)


def draw_parties(
    population: Population, queue: QueueSettings, random: Random, prefix: str
) -> list[Party]:
    weights = population.party_weights_up_to(largest_party(population, queue))
    if queue.roles and (unknown := sorted(population.role_weights.keys() - queue.roles.keys())):
        raise SettingsError(f"population: role_weights names {unknown[0]!r}, not a queue's role")
    likeness = population.party_likeness
    parties, count = [], 0
    while count < population.players:
        size = random.choices(range(1, len(weights) + 1), weights)[0]
        shared = sqrt(likeness) * random.gauss()
        open_seats = dict(queue.roles)
        players = []
        for _ in range(min(size, population.players - count)):
            count += 1
            talent = shared + sqrt(1 - likeness) * random.gauss()
            skill = NEW_PLAYER_RATING + population.skill_deviation * talent
            imported = random.gauss(skill, population.rating_error)
            is_newcomer = random.random() < population.newcomers
            rating = NEW_PLAYER_RATING if is_newcomer else imported
            roles = _draw_roles(population, queue, open_seats, random.random(), random.random())
            players.append(Player(f"{prefix}{count}", skill, rating, is_newcomer, roles))
        parties.append(Party(players, _draw_pings(population, random)))
    return parties


def learn_roles(
    parties: Iterable[Party], population: Population, queue: QueueSettings, random: Random
) -> None:
    """Lengthens players' lists of roles, until each party that fits this queue too can fill it."""
    for party in parties:
        open_seats = dict(queue.roles)
        for player in party.players:
            if not any(open_seats.values()):  # a party too large for a team plays here apart
                open_seats = dict(queue.roles)
            if playable := [role for role in player.roles if open_seats.get(role)]:
                open_seats[playable[0]] -= 1
            else:
                more = _draw_roles(population, queue, open_seats, random.random(), random.random())
                player.roles = tuple(dict.fromkeys(player.roles + more))


def _draw_roles(
    population: Population,
    queue: QueueSettings,
    open_seats: dict[str, int],
    first_draw: float,
    second_draw: float,
) -> tuple[str, ...]:
    """Friends pick first roles that fit one team.

    The draws are made whether or not the queue has roles, so that any two settings meet the same
    players.
    """
    if not queue.roles:
        return ()
    liking = population.role_weights or queue.roles
    first = _pick(
        {role: liking.get(role, 0) for role in open_seats if open_seats[role]}, first_draw
    )
    open_seats[first] -= 1
    others = {role: liking.get(role, 0) for role in queue.roles if role != first}
    if others and second_draw < population.second_role:
        return first, _pick(others, second_draw / population.second_role)
    return (first,)


def _pick(weights: dict[str, float], draw: float) -> str:
    left = draw * sum(weights.values())
    for name, weight in weights.items():
        left -= weight
        if left < 0:
            return name
    return next(iter(weights))


def _draw_pings(population: Population, random: Random) -> dict[str, float]:
    regions = list(population.regions)
    home = regions.index(_pick(population.regions, random.random()))
    base = random.uniform(*HOME_PING_MS)
    return {
        region: float(round(base + abs(place - home) * population.region_step_ms))
        for place, region in enumerate(regions)
    }
