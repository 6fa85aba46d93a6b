"""One crowd for all the queues of a run: its parties, their hidden skills, and what they play."""

from collections.abc import Mapping
from math import inf
from random import Random
from statistics import fmean

from msgspec.structs import replace

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.sim.attributes import give_attributes, guessed
from evenmatch.sim.players import Party, Player, draw_parties, largest_party, learn_roles
from evenmatch.sim.population import Population


class Crowd:
    """Each trait has its own random stream, so that any two settings meet the same players."""

    def __init__(
        self, population: Population, queues: Mapping[str, QueueSettings], seed: int, prefix: str
    ) -> None:
        self._population, self._queues = population, queues
        roles = list(dict.fromkeys(role for queue in queues.values() for role in queue.roles))
        _check_names(population, list(queues), roles)
        self._largest = {name: largest_party(population, queue) for name, queue in queues.items()}
        widest = queues[max(queues, key=self._largest.__getitem__)]
        sizes, self.apart = _friendships(population, max(self._largest.values()))
        """The share of a party's sessions in which its friends queue separately."""
        liking = {
            role: each for role, each in population.role_weights.items() if role in widest.roles
        }
        drawn = replace(population, party_weights=sizes, role_weights=liking)
        self.parties = draw_parties(drawn, widest, Random(f"{seed} players"), prefix)
        for name, queue in queues.items():
            if queue.roles and queue.roles != widest.roles:
                learn_roles(self.parties, population, queue, Random(f"{seed} roles in {name}"))
        draws = population.attributes | guessed(queues.values(), population)
        give_attributes(self.parties, replace(population, attributes=draws), seed)
        players = [player for party in self.parties for player in party.players]
        _give_role_skills(players, population, roles, seed)
        _give_mode_skills(players, population, queues, Random(f"{seed} modes"))

    def choose_queues(self, party: Party, random: Random) -> tuple[str, ...]:
        """Those that the party ticks for one session. The first is its favourite, and it fits."""
        queues, weights = self._queues, self._population.queue_weights
        if len(queues) == 1:
            return tuple(queues)

        def place(name: str) -> tuple[bool, float]:
            weight = weights.get(name, 0) if weights else 1
            is_too_small = len(party.players) > self._largest[name]
            return is_too_small, random.expovariate(weight) if weight else inf

        favourite, *others = sorted(queues, key=place)
        if random.random() >= self._population.flexible:
            return (favourite,)
        # A queue with no size takes it from the ticket's `ranges`, which would bind the others too.
        has_size = bool(queues[favourite].lobby_size)
        return favourite, *(name for name in others if bool(queues[name].lobby_size) == has_size)


def _check_names(population: Population, queues: list[str], roles: list[str]) -> None:
    if roles and (unknown := sorted(population.role_weights.keys() - roles)):
        raise SettingsError(f"population: role_weights names {unknown[0]!r}, not a queue's role")
    weights = population.queue_weights
    if len(queues) > 1 and weights and not any(weights.get(name) for name in queues):
        raise SettingsError(f"population: queue_weights gives no weight to {', '.join(queues)}")


def _friendships(population: Population, largest: int) -> tuple[tuple[float, ...], float]:
    """The weight of each size of a circle of friends, and how often a circle queues separately.

    They are such that the sizes of tickets still follow `party_weights`.
    """
    solos, *parties = population.party_weights_up_to(largest)
    in_parties = sum(size * weight for size, weight in enumerate(parties, 2))
    if not in_parties:
        return (solos,), 0.0
    strays = solos * population.solos_with_friends
    circles = [weight * (1 + strays / in_parties) for weight in parties]
    return (solos - strays, *circles), strays / (strays + in_parties)


def _give_role_skills(
    players: list[Player], population: Population, roles: list[str], seed: int
) -> None:
    for role in roles:
        random = Random(f"{seed} skill as {role}")
        for player in players:
            offset = random.gauss(-population.off_role_points, population.role_deviation)
            player.role_skill[role] = 0.0 if player.roles[:1] == (role,) else offset


def _give_mode_skills(
    players: list[Player],
    population: Population,
    queues: Mapping[str, QueueSettings],
    random: Random,
) -> None:
    """A queue that names no mode is one of its own. A player's mean over the modes is 0."""
    modes = {name: queue.mode or name for name, queue in queues.items()}
    for player in players if len(queues) > 1 else ():
        offsets = {mode: random.gauss(0, population.mode_deviation) for mode in modes.values()}
        mean = fmean(offsets.values())
        player.queue_skill = {name: offsets[mode] - mean for name, mode in modes.items()}
