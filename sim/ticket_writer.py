"""The tickets that simulated parties send."""

from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import DEFAULT, Attributes, RangeRung, Ticket
from evenmatch.sim.players import Party
from evenmatch.sim.population import Population

# After a game this brief, a ticket would be taken for a straggler unless it carried some wait.
BRIEF_GAME_SEC = 5.0


class _Needs(NamedTuple):
    """What a ticket must say to search some queues."""

    ranges: tuple[RangeRung, ...]
    roles: set[str]
    # The attributes that stand for a rating. The game is taken to send its own estimate in them.
    estimates: list[str]


class TicketWriter:
    def __init__(
        self,
        population: Population,
        queues: Mapping[str, QueueSettings],
        pool: str,
        prefix: str,
        sends_pings: bool,
    ) -> None:
        self._population, self._queues = population, queues
        self._pool, self._prefix, self._sends_pings = pool, prefix, sends_pings
        self._waited_sec = 0.001 if population.game_sec < BRIEF_GAME_SEC else 0.0
        self._numbers = count(1)
        self._needs: dict[tuple[str, ...], _Needs] = {}

    def write(self, party: Party, now: float) -> Ticket:
        queues, players = party.queues, party.players
        ranges, known, estimates = self._needs.get(queues) or self._learn_needs(queues)
        attributes: Attributes = {}
        for player in players:
            if estimates or player.attributes:
                attributes[player.name] = player.attributes | dict.fromkeys(
                    estimates, player.rating
                )
        roles = None
        if known:
            roles = {p.name: tuple([role for role in p.roles if role in known]) for p in players}
        is_flexible = len(queues) > 1
        return Ticket(
            f"{self._prefix}ticket-{next(self._numbers)}",
            tuple([player.name for player in players]),
            pool=self._pool,
            queue=DEFAULT if is_flexible else queues[0],
            queues=queues if is_flexible else (),
            ranges=ranges,
            waited_sec=self._waited_sec,
            roles=roles,
            pings=party.pings if self._sends_pings else None,
            attributes=attributes or None,
            at=now,
        )

    def _learn_needs(self, names: tuple[str, ...]) -> _Needs:
        queues, size = [self._queues[name] for name in names], self._population.lobby_size
        needs = self._needs[names] = _Needs(
            () if queues[0].lobby_size else (RangeRung(0.0, size, size),),
            {role for queue in queues for role in queue.roles},
            [
                name
                for queue in queues
                if (name := queue.rating_attribute) and name not in self._population.attributes
            ],
        )
        return needs
