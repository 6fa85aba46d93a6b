"""The `[queues.NAME]` settings: the rules that a queue adds to its tickets' own."""

from itertools import pairwise
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import DEFAULT, Name, Seconds, Size

DEFAULT_PATIENCE_SEC = 300.0
Amount = Annotated[float, Meta(ge=0, le=1e9)]


class Rung(Struct, frozen=True, forbid_unknown_fields=True):
    at_sec: Seconds
    value: Amount


Loosening: TypeAlias = Amount | tuple[Rung, ...] | None


def rungs(limit: Loosening) -> tuple[Rung, ...]:
    """A limit as a ladder: a plain number is one rung, and no limit is none."""
    if limit is None:
        return ()
    return limit if isinstance(limit, tuple) else (Rung(0.0, limit),)


class QueueSettings(Struct, frozen=True, forbid_unknown_fields=True):
    teams: Size | None = None
    team_size: Size | None = None
    ladder: Name | None = None
    bracket: Loosening = None
    bracket_by: Literal["longer", "both"] = "longer"
    max_team_gap: Loosening = None
    max_team_spread: Loosening = None
    form_delta: Amount = 0.0
    roles: dict[Name, Size] = {}
    max_ping_ms: Loosening = None
    ready_check_sec: Seconds = 0.0
    patience_sec: Seconds = DEFAULT_PATIENCE_SEC

    @property
    def team_count(self) -> int:
        return self.teams or 1

    @property
    def seats_per_team(self) -> int | None:
        return self.team_size or sum(self.roles.values()) or None

    @property
    def lobby_size(self) -> int | None:
        return self.team_count * self.seats_per_team if self.seats_per_team else None

    @property
    def rated_by(self) -> str | None:
        """The ladder whose ratings count here. Teams or a rating limit imply the default one."""
        limits = (self.bracket, self.max_team_gap, self.max_team_spread)
        needs_ratings = self.team_count > 1 or any(limit is not None for limit in limits)
        return self.ladder or (DEFAULT if needs_ratings else None)

    def check(self, name: str, limits: Limits) -> None:
        """Refuse what can never be met, by the setting's name."""
        where = f"queues.{name}"
        for key in ("bracket", "max_team_gap", "max_team_spread", "max_ping_ms"):
            if (limit := getattr(self, key)) is not None:
                _check_ladder(f"{where}.{key}", rungs(limit), limits)
        seats = sum(self.roles.values())
        if self.roles and seats != self.seats_per_team:
            raise SettingsError(f"{where}.roles add up to {seats}, not team_size {self.team_size}")
        size = self.lobby_size or max(self.team_count, 2)
        if not 2 <= size <= limits.lobby_players:
            raise SettingsError(
                f"{where}: teams x team_size is {size}; "
                f"a lobby holds 2 to {limits.lobby_players} players (limits.lobby_players)"
            )
        if self.max_team_gap is not None and self.team_count < 2:
            raise SettingsError(f"{where}.max_team_gap needs teams = 2 or more")
        if self.patience_sec > limits.patience_sec:
            raise SettingsError(
                f"{where}.patience_sec is over limits.patience_sec ({limits.patience_sec:g})"
            )


def _check_ladder(where: str, ladder: tuple[Rung, ...], limits: Limits) -> None:
    if not ladder or ladder[0].at_sec != 0:
        raise SettingsError(f"{where} must start with a rung at at_sec = 0")
    if len(ladder) > limits.ladder_rungs:
        raise SettingsError(f"{where} has over {limits.ladder_rungs} rungs (limits.ladder_rungs)")
    for earlier, later in pairwise(ladder):
        if later.at_sec <= earlier.at_sec:
            raise SettingsError(f"{where}: at_sec must rise from one rung to the next")
        if later.value < earlier.value:
            raise SettingsError(f"{where}: a limit may only loosen with the wait")
