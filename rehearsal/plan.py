"""What a rehearsal is to play: how many, how long, how fast, and how much goes wrong."""

import uuid
from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.misspellings import did_you_mean
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import DEFAULT
from evenmatch.schemas.rehearsals import REHEARSAL, REHEARSAL_WITH_SERVERS
from evenmatch.sim.population import Population

NEWS_SEC = 30.0
# By default a game takes a sixth of the rehearsal, within these bounds.
GAME_SEC_BOUNDS = (2.0, 30.0)
# By default each player queues once in this many games' time, which leaves some always free.
GAMES_BETWEEN_TICKETS = 2.5


class Habits(Struct, frozen=True):
    """The chance of each mishap. All are commoner than in life, so that a minute meets them."""

    # For each party, where there are other queues to play in.
    takes_several_queues: float = 0.3
    # For each ticket.
    has_a_head_start: float = 0.1
    is_sent_twice: float = 0.05
    cancels: float = 0.08
    is_impatient: float = 0.03
    cancels_when_matched: float = 0.03
    leaves: float = 0.1
    blocks_afterwards: float = 0.3
    # For each ready check, shared among its players, so that large lobbies can pass too.
    someone_declines: float = 0.1
    someone_is_silent: float = 0.05
    # For each leave.
    wants_no_refill: float = 0.15
    # For each lobby.
    gets_no_server: float = 0.12
    abort_leaves_one_out: float = 0.3
    # So that a seat is open as the game ends, even where joiners are plenty.
    loses_someone_at_the_end: float = 0.2
    server_crashes: float = 0.05
    ends_with_no_result: float = 0.2
    ends_with_only_a_result: float = 0.5
    is_aborted_too_late: float = 0.15


class Plan(Struct, frozen=True):
    """`game_sec` and `rate` are worked out where they are None. `rate` is in players a second."""

    players: int
    seconds: float
    rate: float | None = None
    game_sec: float | None = None
    queues: Sequence[str] = ()
    pools: int = 1
    real_servers: bool = False
    news_sec: float = NEWS_SEC
    seed: int = 0
    population: Population | None = None
    habits: Habits = Habits()
    # In every name that the rehearsal makes up, so that two can run at once.
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex[:8])

    @property
    def mean_game_sec(self) -> float:
        shortest, longest = GAME_SEC_BOUNDS
        return self.game_sec or min(max(self.seconds / 6, shortest), longest)

    @property
    def players_per_sec(self) -> float:
        return self.rate or self.players / (GAMES_BETWEEN_TICKETS * self.mean_game_sec)

    @property
    def pool_names(self) -> list[str]:
        prefix = REHEARSAL_WITH_SERVERS if self.real_servers else REHEARSAL
        return [f"{prefix}{self.run_id}:{number}" for number in range(self.pools)]

    def queues_among(self, deployed: Mapping[str, QueueSettings]) -> dict[str, QueueSettings]:
        """Those asked for, or else all that the deployment has set up and not paused."""
        for name in self.queues:
            if name not in deployed:
                advice = did_you_mean(name, deployed, f"it has {', '.join(deployed)}")
                raise SettingsError(f"the deployment has no queue {name!r}{advice}")
        if self.queues:
            return {name: deployed[name] for name in self.queues}
        chosen = {name: queue for name, queue in deployed.items() if not queue.paused}
        if len(deployed) > 1 and chosen.get(DEFAULT) == QueueSettings():
            del chosen[DEFAULT]
        if not chosen:
            raise SettingsError("every queue of the deployment is paused")
        return chosen
