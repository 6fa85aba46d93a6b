"""The simulated parties, drawn to suit each queue, and the tickets that they send."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from random import Random

from msgspec.structs import replace

from evenmatch.rehearsal.plan import Plan
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import QueryRung, RangeRung, Ticket
from evenmatch.sim import players as drawn
from evenmatch.sim.attributes import give_attributes, guessed
from evenmatch.sim.population import Population

# In a queue that leaves the size to its tickets.
SEATS_PER_TEAM_UNLESS_SET = 2
# With fewer lobbies' worth of players than this, they are drawn more alike, so that games form.
LOBBIES_FOR_FULL_VARIETY = 50
MOST_BLOCKS = 3


@dataclass(slots=True, eq=False)
class Party:
    """One player, or friends who always queue together."""

    # All of a ticket that stays the same from one game to the next.
    usual: Ticket
    queue: QueueSettings
    # The attributes that the queue's rules read as block lists.
    block_lists: tuple[str, ...]
    blocked: list[str] = field(default_factory=list)

    @property
    def players(self) -> tuple[str, ...]:
        return self.usual.players

    def block(self, player: str) -> None:
        if player not in self.players and player not in self.blocked:
            self.blocked = [*self.blocked, player][-MOST_BLOCKS:]

    def ticket(self, ticket_id: str, patience_sec: float) -> Ticket:
        """Its id is also its `owner`, which statuses carry even after an abort changes the id."""
        ticket = replace(
            self.usual,
            ticket_id=ticket_id,
            owner=ticket_id,
            patience_sec=min(patience_sec, self.queue.patience_sec),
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
        population = _population(plan, queues[name], count)
        random = Random(f"{plan.seed} cast {number}")
        prefix = f"rehearsal-{plan.run_id}-{number}-"
        parties = drawn.draw_parties(population, queues[name], random, prefix)
        give_attributes(parties, population, plan.seed)
        cast += [_party(each, pool, name, queues[name], population) for each in parties]
    return cast


def _lobby_size(queue: QueueSettings, plan: Plan) -> int:
    if queue.lobby_size:
        return queue.lobby_size
    if plan.population:
        return plan.population.lobby_size
    return SEATS_PER_TEAM_UNLESS_SET * max(queue.team_count, 2)


def _population(plan: Plan, queue: QueueSettings, players: int) -> Population:
    population, size = plan.population or Population(), _lobby_size(queue, plan)
    if not plan.population and (variety := players / size / LOBBIES_FOR_FULL_VARIETY) < 1:
        population = replace(
            population,
            skill_deviation=population.skill_deviation * variety,
            rating_error=population.rating_error * variety,
            region_step_ms=population.region_step_ms * variety,
        )
    population = replace(population, players=players, lobby_size=size)
    return replace(population, attributes=population.attributes | guessed([queue], population))


def _party(
    party: drawn.Party, pool: str, queue_name: str, queue: QueueSettings, population: Population
) -> Party:
    names, size = tuple(player.name for player in party.players), population.lobby_size
    usual = Ticket(
        "",
        names,
        pool=pool,
        queue=queue_name,
        ranges=() if queue.lobby_size else (RangeRung(0.0, size, size),),
        properties={"player": names},
        # No real ladder knows these players, so they bring their own ratings.
        ratings={each.name: round(each.rating) for each in party.players},
        roles={each.name: each.roles for each in party.players} if queue.roles else None,
        pings=party.pings,
        attributes={each.name: each.attributes for each in party.players if each.attributes}
        or None,
    )
    lists = tuple(name for name, draw in population.attributes.items() if draw.players is not None)
    return Party(usual, queue, lists)
