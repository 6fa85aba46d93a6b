"""The `[queues.NAME]` settings: the rules that a queue adds to its tickets' own."""

from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta, Struct

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.loosening import Amount as Amount
from evenmatch.schemas.loosening import Loosening as Loosening
from evenmatch.schemas.loosening import Rung as Rung
from evenmatch.schemas.loosening import check_headcount, check_ladder
from evenmatch.schemas.loosening import rungs as rungs
from evenmatch.schemas.measures.rulebook import Rulebook
from evenmatch.schemas.misspellings import did_you_mean
from evenmatch.schemas.records import DEFAULT, Name, Seconds, Size
from evenmatch.schemas.rule_settings import (
    AttributeSettings,
    RuleSettings,
    check_limits,
    read_rules,
)
from evenmatch.schemas.team_settings import TeamSettings, TeamShape, check_teams, named_shapes
from evenmatch.schemas.text import printable

DEFAULT_PATIENCE_SEC = 300.0
COST_WEIGHTS = {
    "spread": 1.0,
    "gap": 1.0,
    "ping": 1.0,
    "off_role": 4.0,
    "role_gap": 0.0,
    "off_role_gap": 0.0,
    "party_mismatch": 0.25,
    "open_seat": 50.0,
    "boost": 10.0,
}
MAX_CLOSED_REGIONS = 1024
MIN_SHARE, MAX_SHARE = 0.001, 1_000_000
DAY_SEC = 86_400.0
MAX_FORGIVE_SEC = 30 * DAY_SEC
# For a player's first offence, their second, and so on. The last holds for any further one.
Cooldowns = Annotated[tuple[Seconds, ...], Meta(min_length=1, max_length=16)]


class QueueSettings(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    teams: Size | dict[Name, TeamSettings] | None = None
    team_size: Size | None = None
    ladder: Name | None = None
    rating_attribute: Name | None = None
    bracket: Loosening = None
    bracket_by: Literal["longer", "both"] = "longer"
    max_team_gap: Loosening = None
    max_team_spread: Loosening = None
    form_delta: Amount = 0.0
    roles: dict[Name, Size] = {}
    max_ping_ms: Loosening = None
    require_pings: bool = False
    ready_check_sec: Seconds = 0.0
    patience_sec: Seconds = DEFAULT_PATIENCE_SEC
    min_players: Loosening = None
    clock: Literal["oldest", "newest"] = "oldest"
    attributes: dict[Name, AttributeSettings] = {}
    rules: dict[Name, RuleSettings] = {}
    auto_backfill: bool = False
    max_party_size: Size | None = None
    max_party_spread: Amount | None = None
    avoid_rematch_sec: Seconds = 0.0
    cooldown_sec: Seconds | Cooldowns = 0.0
    target_wait_sec: Annotated[float, Meta(ge=0.001, le=1e9)] | None = None
    costs: dict[Name, Amount] = {}
    paused: bool = False
    closed_regions: Annotated[tuple[Name, ...], Meta(max_length=MAX_CLOSED_REGIONS)] = ()
    mode: Name | None = None
    max_role_gap: Loosening = None
    share: Annotated[float, Meta(ge=0, le=MAX_SHARE)] = 1.0
    forgive_sec: Annotated[float, Meta(ge=0, le=MAX_FORGIVE_SEC)] = DAY_SEC
    failed_game_priority_sec: Seconds = 0.0

    @property
    def team_count(self) -> int:
        if isinstance(self.teams, dict):
            return sum(team.count for team in self.teams.values())
        return self.teams or 1

    @property
    def seats_per_team(self) -> int | None:
        """Of the largest team, where they differ."""
        if isinstance(self.teams, dict):
            return max(team.size for team in self.teams.values())
        return self.team_size or sum(self.roles.values()) or None

    @property
    def lobby_size(self) -> int | None:
        if isinstance(self.teams, dict):
            return sum(team.size * team.count for team in self.teams.values())
        return self.team_count * self.seats_per_team if self.seats_per_team else None

    @property
    def counts_offences(self) -> bool:
        """A plain `cooldown_sec` is for failed ready checks alone, and keeps no record of them."""
        return isinstance(self.cooldown_sec, tuple)

    @property
    def cooldowns(self) -> tuple[float, ...]:
        return self.cooldown_sec if isinstance(self.cooldown_sec, tuple) else (self.cooldown_sec,)

    @property
    def cost_weights(self) -> dict[str, float]:
        """Of every term: the queue's own weight, or else the default."""
        return COST_WEIGHTS | self.costs

    @cached_property
    def shapes(self) -> tuple[TeamShape, ...]:
        """Each team of a lobby, in the order written."""
        if isinstance(self.teams, dict):
            return named_shapes(self.teams)
        return (TeamShape(None, None, self.seats_per_team),) * self.team_count

    @cached_property
    def rulebook(self) -> Rulebook:
        return read_rules(self.rules, self.attributes, self.shapes, self.roles)

    @property
    def rated_by(self) -> str | None:
        """The ladder whose ratings count here. Whatever reads ratings implies the default one."""
        keys = (self.bracket, self.max_team_gap, self.max_team_spread, self.max_party_spread)
        needs_ratings = (
            self.team_count > 1
            or self.mode is not None
            or any(key is not None for key in (*keys, self.target_wait_sec, self.rating_attribute))
            or (self.rules and self.rulebook.builtins & {"rating", "is_new"})
        )
        return self.ladder or (DEFAULT if needs_ratings else None)

    def check(self, name: str, limits: Limits) -> None:
        """Refuse what can never be met, by the setting's name."""
        where = f"queues.{name}"
        try:
            self._check_limits(where, limits)
            self._check_seats(where, limits)
            self._check_rules(where, limits)
            self._check_costs(where)
        except SettingsError as error:
            raise SettingsError(printable(str(error))) from None

    def _check_limits(self, where: str, limits: Limits) -> None:
        for key in ("bracket", "max_team_gap", "max_team_spread", "max_role_gap", "max_ping_ms"):
            if (limit := getattr(self, key)) is not None:
                check_ladder(f"{where}.{key}", rungs(limit), limits)
        if list(self.cooldowns) != sorted(self.cooldowns):
            raise SettingsError(f"{where}.cooldown_sec must not fall from one offence to the next")
        if 0 < self.share < MIN_SHARE:
            raise SettingsError(f"{where}.share must be 0, or at least {MIN_SHARE}")
        longest = {
            "patience_sec": self.patience_sec,
            "avoid_rematch_sec": self.avoid_rematch_sec,
            "cooldown_sec": self.cooldowns[-1],
            "failed_game_priority_sec": self.failed_game_priority_sec,
            "target_wait_sec": self.target_wait_sec or 0.0,
        }
        for key, seconds in longest.items():
            if seconds > limits.patience_sec:
                raise SettingsError(
                    f"{where}.{key} is over limits.patience_sec ({limits.patience_sec:g})"
                )

    def _check_seats(self, where: str, limits: Limits) -> None:
        roles = sum(self.roles.values())
        if isinstance(self.teams, dict):
            check_teams(f"{where}.teams", self.teams, limits)
            if self.team_size:
                raise SettingsError(f"{where}.team_size: named teams each have their own size")
            for name, team in self.teams.items():
                if roles and roles != team.size:
                    raise SettingsError(
                        f"{where}.roles add up to {roles}, not teams.{name}.size {team.size}"
                    )
        elif roles and roles != self.seats_per_team:
            raise SettingsError(f"{where}.roles add up to {roles}, not team_size {self.team_size}")
        elif not 2 <= (size := self.lobby_size or max(self.team_count, 2)) <= limits.lobby_players:
            raise SettingsError(
                f"{where}: teams x team_size is {size}; "
                f"a lobby holds 2 to {limits.lobby_players} players (limits.lobby_players)"
            )
        if self.max_team_gap is not None and self.team_count < 2:
            raise SettingsError(f"{where}.max_team_gap needs teams = 2 or more")
        if self.max_role_gap is not None and not (self.team_count > 1 and roles):
            raise SettingsError(f"{where}.max_role_gap needs roles, and teams = 2 or more")
        if self.min_players is not None and not self.lobby_size:
            raise SettingsError(f"{where}.min_players needs team_size or named teams")
        check_headcount(f"{where}.min_players", self.min_players, 1, self.lobby_size or 1, limits)

    def _check_rules(self, where: str, limits: Limits) -> None:
        if len(self.attributes) > limits.properties:
            raise SettingsError(
                f"{where} has over {limits.properties} attributes (limits.properties)"
            )
        if declared := self.attributes.get(self.rating_attribute or ""):
            is_number = declared.default is None or isinstance(declared.default, int | float)
            if declared.type not in (None, "number") or not is_number:
                raise SettingsError(f"{where}.rating_attribute must name a number")
        try:
            rulebook = self.rulebook
        except SettingsError as error:
            raise SettingsError(f"{where}.{error}") from None
        check_limits(f"{where}.rules", rulebook, self.costs, limits)

    def _check_costs(self, where: str) -> None:
        if self.costs and self.target_wait_sec is None:
            raise SettingsError(f"{where}.costs needs target_wait_sec")
        for term in self.costs:
            if term in COST_WEIGHTS and term in self.rules:
                raise SettingsError(f"{where}.costs.{term} is also a rule's name; rename the rule")
            if term not in (known := [*COST_WEIGHTS, *self.rules]):
                advice = did_you_mean(term, known, otherwise=f"use {', '.join(known)}")
                raise SettingsError(f"{where}.costs.{term} is neither a cost nor a rule{advice}")
