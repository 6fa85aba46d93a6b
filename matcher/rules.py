"""A queue's settings, in the form that matching asks about."""

from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from math import inf

from msgspec import Struct

from evenmatch.schemas.queue_settings import Loosening, QueueSettings, rungs

# With more teams than this a game is a battle royale: a small lobby has fewer teams, not smaller.
MOST_FIXED_TEAMS = 4


class Tolerance(Struct, frozen=True, gc=False):
    """The queue's limits at some wait."""

    bracket: float
    gap: float
    spread: float
    ping_ms: float


class Rules:
    def __init__(self, settings: QueueSettings) -> None:
        self.teams = settings.team_count
        self.team_size = settings.seats_per_team
        self.lobby_size = settings.lobby_size
        self.ladder = settings.rated_by
        self.form_delta = settings.form_delta if self.ladder else 0.0
        self.has_bracket = settings.bracket is not None
        self.bracket_by_longer = settings.bracket_by == "longer"
        self.has_ping_limit = settings.max_ping_ms is not None
        self.role_names = tuple(settings.roles)
        self.role_seats = tuple(settings.roles.values())
        self.role_numbers = {name: number for number, name in enumerate(self.role_names)}
        number = self.role_numbers.__getitem__
        self.numbered_roles: Callable[[tuple[str, ...]], tuple[int, ...]] = lru_cache(256)(
            lambda names: tuple(map(number, dict.fromkeys(names)))
        )
        self.ready_check_sec = settings.ready_check_sec
        self.patience_sec = settings.patience_sec
        self.needs_split = (
            self.teams > 1 or bool(self.role_seats) or settings.max_team_spread is not None
        )
        # In a plain queue, tickets with the same terms are alike whoever their players are.
        self.is_plain = not (self.ladder or self.needs_split or self.has_ping_limit)
        limits = (
            settings.bracket,
            settings.max_team_gap,
            settings.max_team_spread,
            settings.max_ping_ms,
        )
        self.rung_times = sorted({0.0, *(rung.at_sec for each in limits for rung in rungs(each))})
        self._tolerances = [
            Tolerance(*(_value_at(limit, wait) for limit in limits)) for wait in self.rung_times
        ]

    def tolerance(self, wait_sec: float) -> Tolerance:
        return self._tolerances[bisect_right(self.rung_times, wait_sec) - 1]

    def team_sizes(self, players: int) -> tuple[int, ...] | None:
        """The equal teams that a new lobby of this many players has, if it can have any."""
        if self.lobby_size and players > self.lobby_size:
            return None
        full = self.team_size
        drops_teams = self.teams > 1 and (self.teams > MOST_FIXED_TEAMS or full == 1)
        if full and drops_teams and players % full == 0 and players > full:
            return (full,) * (players // full)
        return None if players % self.teams else (players // self.teams,) * self.teams


def _value_at(limit: Loosening, wait_sec: float) -> float:
    return next((rung.value for rung in reversed(rungs(limit)) if rung.at_sec <= wait_sec), inf)
