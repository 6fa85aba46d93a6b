"""The simulated parties, drawn to suit each queue, and the tickets that they send."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from random import Random
from typing import TypeVar

from msgspec.structs import replace

from evenmatch.rehearsal.plan import Plan
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import DEFAULT, QueryRung, RangeRung, Ticket
from evenmatch.sim import players as drawn
from evenmatch.sim.attributes import give_attributes, guessed
from evenmatch.sim.population import Population

# In a queue that leaves the size to its tickets.
SEATS_PER_TEAM_UNLESS_SET = 2
# With fewer lobbies' worth of players than this, they are drawn more alike, so that games form.
LOBBIES_FOR_FULL_VARIETY = 50
MOST_BLOCKS = 3
# A queue with fewer lobbies' worth of players than this would not fill if some played elsewhere.
LOBBIES_TO_SHARE_PLAYERS = 3
MOST_OTHER_QUEUES = 2
# The deviation of a player's rating in a role from their own, as a share of that between players.
ROLE_DEVIATION = 0.4

Value = TypeVar("Value")


@dataclass(slots=True, eq=False)
class Party:
    """One player, or friends who always queue together."""

    # All of a ticket that stays the same from one game to the next.
    usual: Ticket
    # The longest that any of its queues lets it wait.
    patience_sec: float
    # The attributes that the queue's rules read as block lists.
    block_lists: tuple[str, ...]
    blocked: list[str] = field(default_factory=list)

    @property
    def players(self) -> tuple[str, ...]:
        return self.usual.players

    def block(self, player: str) -> None:
        if player not in self.players and player not in self.blocked:
            self.blocked = [*self.blocked, player][-MOST_BLOCKS:]

    def stand_in(self, mark: str) -> "Party":
        """Other players who are just like these."""

        def renamed(by_player: dict[str, Value] | None) -> dict[str, Value] | None:
            return by_player and {names[player]: each for player, each in by_player.items()}

        usual = self.usual
        names = {player: f"{player.partition('+')[0]}+{mark}" for player in usual.players}
        usual = replace(
            usual,
            players=tuple(names.values()),
            properties={"player": tuple(names.values())},
            ratings=renamed(usual.ratings),
            role_ratings=renamed(usual.role_ratings),
            roles=renamed(usual.roles),
            attributes=renamed(usual.attributes),
        )
        return Party(usual, self.patience_sec, self.block_lists)

    def ticket(self, ticket_id: str, patience_sec: float, priority_sec: float) -> Ticket:
        """Its id is also its `owner`, which statuses carry even after an abort changes the id."""
        ticket = replace(
            self.usual,
            ticket_id=ticket_id,
            owner=ticket_id,
            patience_sec=min(patience_sec, self.patience_sec),
            priority_sec=priority_sec,
        )
        if not self.blocked:
            return ticket
        names = " OR ".join(f'"{player}"' for player in self.blocked)
        lists = dict.fromkeys(self.block_lists, tuple(self.blocked))
        return replace(
            ticket,
            queries=(QueryRung(0.0, f"-properties.player:({names})"),),
            attributes=ticket.attributes
            and {p: own | lists for p, own in ticket.attributes.items()},
        )


def draw_cast(plan: Plan, queues: Mapping[str, QueueSettings]) -> list[Party]:
    """Every queue of every pool gets players in proportion to the size of its lobbies."""
    seats = plan.pools * sum(_lobby_size(queue, plan) for queue in queues.values())
    if plan.players < seats:
        raise SettingsError(
            f"one lobby in each queue and pool takes {seats} players, and there are only "
            f"{plan.players}: give more --players, or choose a --queue"
        )
    cast: list[Party] = []
    seats_so_far = players_so_far = 0
    for number, (pool, name) in enumerate(product(plan.pool_names, queues)):
        seats_so_far += _lobby_size(queues[name], plan)
        count = plan.players * seats_so_far // seats - players_so_far
        players_so_far += count
        others = _open_to(name, queues, count)
        population = _population(plan, [queues[each] for each in (name, *others)], count)
        random = Random(f"{plan.seed} cast {number}")
        prefix = f"rehearsal-{plan.run_id}-{number}-"
        parties = drawn.draw_parties(population, queues[name], random, prefix)
        give_attributes(parties, population, plan.seed)
        lists = tuple(
            key for key, draw in population.attributes.items() if draw.players is not None
        )
        for party in parties:
            usual = _usual_ticket(party, pool, name, queues[name], population, random)
            if others and random.random() < plan.habits.takes_several_queues:
                usual = replace(usual, queue=DEFAULT, queues=_ticked(name, others, random))
            patience_sec = max(queues[each].patience_sec for each in usual.queues or [name])
            cast.append(Party(usual, patience_sec, lists))
    return cast


def _open_to(home: str, queues: Mapping[str, QueueSettings], players: int) -> list[str]:
    """The other queues that its players may tick. A ticket's `ranges` would not suit them all."""
    size = queues[home].lobby_size
    if not size or players < LOBBIES_TO_SHARE_PLAYERS * size:
        return []
    return [name for name, queue in queues.items() if name != home and queue.lobby_size]


def _ticked(home: str, others: list[str], random: Random) -> tuple[str, ...]:
    """The party may be too large for some, or lack their roles, and must then be told so."""
    count = random.randint(1, min(len(others), MOST_OTHER_QUEUES))
    return tuple(random.sample([home, *random.sample(others, count)], count + 1))


def _lobby_size(queue: QueueSettings, plan: Plan) -> int:
    if queue.lobby_size:
        return queue.lobby_size
    if plan.population:
        return plan.population.lobby_size
    return SEATS_PER_TEAM_UNLESS_SET * max(queue.team_count, 2)


def _population(plan: Plan, queues: list[QueueSettings], players: int) -> Population:
    """For the first of the queues, with the attributes that any of them reads."""
    population, size = plan.population or Population(), _lobby_size(queues[0], plan)
    if not plan.population and (variety := players / size / LOBBIES_FOR_FULL_VARIETY) < 1:
        population = replace(
            population,
            skill_deviation=population.skill_deviation * variety,
            rating_error=population.rating_error * variety,
            region_step_ms=population.region_step_ms * variety,
        )
    population = replace(population, players=players, lobby_size=size)
    return replace(population, attributes=population.attributes | guessed(queues, population))


def _usual_ticket(
    party: drawn.Party,
    pool: str,
    queue_name: str,
    queue: QueueSettings,
    population: Population,
    random: Random,
) -> Ticket:
    names, size = tuple(player.name for player in party.players), population.lobby_size
    deviation = ROLE_DEVIATION * population.skill_deviation
    # Only in each player's favourite role, so that some are seated in one that they have none for.
    role_ratings = {
        each.name: {each.roles[0]: float(round(random.gauss(each.rating, deviation)))}
        for each in party.players
        if each.roles
    }
    return Ticket(
        "",
        names,
        pool=pool,
        queue=queue_name,
        ranges=() if queue.lobby_size else (RangeRung(0.0, size, size),),
        properties={"player": names},
        # No real ladder knows these players, so they bring their own ratings.
        ratings={each.name: round(each.rating) for each in party.players},
        roles={each.name: each.roles for each in party.players} if queue.roles else None,
        role_ratings=role_ratings or None,
        pings=party.pings,
        attributes={each.name: each.attributes for each in party.players if each.attributes}
        or None,
    )
