"""Who the simulated players are and how they behave: every assumption, in one place."""

import tomllib
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.records import Name, Share

MOST_SAMPLES = 10_000
MOST_ARRIVALS = 20_000_000

Points = Annotated[float, Meta(ge=0, le=2000)]
Duration = Annotated[float, Meta(gt=0, le=86_400)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Number = Annotated[float, Meta(ge=-1e15, le=1e15)]
Picks = Annotated[int, Meta(ge=0, le=64)]


class AttributeDraw(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A normal number, unless it has `values` to choose from or lists `players`."""

    mean: Number = 0.0
    deviation: Annotated[float, Meta(ge=0, le=1e15)] = 0.0
    follows_skill: Share = 0.0  # its correlation with hidden skill
    values: Annotated[tuple[str | bool | Number, ...], Meta(max_length=2000)] = ()
    weights: tuple[Weight, ...] = ()
    picks: tuple[Picks, Picks] | None = None  # a list of the fewest to the most of the values
    scored: bool = False  # a map with a number for each of the values
    players: Picks | None = None  # a list of this many other players
    friends: Literal["any", "same", "different"] = "any"

    def __post_init__(self) -> None:
        if self.weights and (len(self.weights) != len(self.values) or not any(self.weights)):
            raise ValueError("weights needs a number for each of the values, and one above 0")
        if (self.picks or self.scored) and not self.values:
            raise ValueError("picks and scored need values")
        if self.picks and self.picks[0] > self.picks[1]:
            raise ValueError("picks is [fewest, most]")


class Population(Struct, frozen=True, forbid_unknown_fields=True):
    players: Annotated[int, Meta(ge=2, le=1_000_000)] = 800
    arrivals_per_min: Annotated[float, Meta(gt=0, le=1e6)] = 60.0  # players, while any are idle
    hours: Annotated[float, Meta(gt=0, le=24 * 365)] = 2.0
    # Played before those hours and not counted, so that the ladder has learned what it can.
    settle_hours: Annotated[float, Meta(ge=0, le=24 * 365)] = 0.0

    skill_deviation: Points = 200.0
    newcomers: Share = 0.1  # they start unrated; the others' ratings are imported
    rating_error: Points = 60.0  # the deviation of an imported rating from hidden skill

    # The weight of tickets with 1, 2, 3... players. Sizes that fit no team are left out.
    party_weights: Annotated[tuple[Weight, ...], Meta(min_length=1, max_length=200)] = (
        78, 14, 5, 2, 1,
    )  # fmt: skip
    party_likeness: Share = 0.8  # the correlation of friends' skills
    solos_with_friends: Share = 0.5  # of solo tickets: their player is at other times in a party
    # How much better each player is in a party of 2, 3... The last holds for larger parties.
    party_bonus: Annotated[tuple[Points, ...], Meta(max_length=200)] = (25, 50, 80, 120)
    role_weights: dict[Name, Weight] = {}  # first choices; by default, like the queue's seats
    second_role: Share = 0.5
    # Hidden skill is that in a player's first role. In another they are this much worse...
    off_role_points: Points = 50.0
    role_deviation: Points = 100.0  # ...give or take this much
    mode_deviation: Points = 100.0  # of a player's skill from one mode to the next
    queue_weights: dict[Name, Weight] = {}  # favourites among several queues; by default, even
    flexible: Share = 0.3  # the share of sessions that tick every queue
    # In order along a line: each step from home adds `region_step_ms`.
    regions: Annotated[dict[Name, Weight], Meta(min_length=1, max_length=64)] = field(
        default_factory=lambda: {"america": 40, "europe": 40, "asia": 20}
    )
    region_step_ms: Points = 60.0
    lobby_size: Annotated[int, Meta(ge=2, le=10_000)] = 10  # for a queue that has no size

    game_sec: Duration = 300.0
    break_sec: Duration = 30.0
    games_per_session: Annotated[float, Meta(ge=1, le=1e6)] = 4.0
    leavers: Share = 0.01  # per player and game
    backfill: bool = True
    bots: bool = True  # whether they play a lobby's open seats
    bot_points: Points = 200.0  # how far below the lobby's mean player they are
    declines: Share = 0.01  # per player and ready check

    hot_sessions: Share = 0.15
    cold_sessions: Share = 0.15
    form_points: Points = 80.0  # how much better a hot player really plays, and a cold one worse
    signal_shift: Annotated[float, Meta(ge=0, le=10)] = 0.8  # in the signal's deviations
    signal_truth: Share = 1.0  # the share of sessions whose signals follow their real form
    sample_sec: Duration = 3.0
    telemetry_sec: Duration = 90.0  # samples cover this much of the end of each game

    carry: Share = 0.0  # a team plays at its mean, moved this far toward its best player

    # Relative rates of arrival at even steps through a day. Their mean is `arrivals_per_min`.
    day_curve: Annotated[tuple[Weight, ...], Meta(min_length=1, max_length=1440)] = (1,)
    day_hours: Annotated[float, Meta(ge=0.01, le=24 * 7)] = 24.0
    attributes: Annotated[dict[Name, AttributeDraw], Meta(max_length=128)] = {}

    def __post_init__(self) -> None:
        if self.hot_sessions + self.cold_sessions > 1:
            raise ValueError("hot_sessions and cold_sessions add up to more than 1")
        for name in ("party_weights", "regions", "day_curve"):
            weights = getattr(self, name)
            if not any(weights.values() if isinstance(weights, dict) else weights):
                raise ValueError(f"{name} needs a weight above 0")
        hours = self.settle_hours + self.hours
        if self.arrivals_per_min * self.peak_over_mean * 60 * hours > MOST_ARRIVALS:
            raise ValueError(f"arrivals_per_min and hours come to over {MOST_ARRIVALS:,} arrivals")
        if self.telemetry_sec > MOST_SAMPLES * self.sample_sec:
            raise ValueError(f"telemetry_sec holds over {MOST_SAMPLES} samples of sample_sec")

    @property
    def has_day(self) -> bool:
        return min(self.day_curve) < max(self.day_curve)

    @property
    def peak_over_mean(self) -> float:
        return max(self.day_curve) * len(self.day_curve) / sum(self.day_curve)

    def party_weights_up_to(self, seats: int) -> tuple[float, ...]:
        if not any(weights := self.party_weights[:seats]):
            raise SettingsError(f"population: no size in party_weights fits a team of {seats}")
        return weights

    def bonus_in_party(self, size: int) -> float:
        return self.party_bonus[: size - 1][-1] if size > 1 and self.party_bonus else 0.0

    def share_of_day(self, since_start_sec: float) -> float:
        return max(since_start_sec, 0) / (self.day_hours * 3600) % 1

    def share_of_peak(self, since_start_sec: float) -> float:
        """The day's curve, along straight lines between its points, and round to the next day."""
        curve = self.day_curve
        step, part = divmod(self.share_of_day(since_start_sec) * len(curve), 1)
        before, after = curve[int(step) % len(curve)], curve[(int(step) + 1) % len(curve)]
        return (before + part * (after - before)) / max(curve)

    def changed(self, changes: dict[str, Any]) -> "Population":
        """A copy with these keys set. Raises SettingsError."""
        try:
            return msgspec.convert(merged(msgspec.to_builtins(self), changes), Population)
        except msgspec.ValidationError as error:
            known = ", ".join(self.__struct_fields__)
            hint = f"; the keys are {known}" if changes.keys() - {*self.__struct_fields__} else ""
            raise SettingsError(f"population: {error}{hint}") from None


def merged(keys: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A change replaces its key, but describing one attribute keeps the others."""
    tables = [each.get("attributes", {}) for each in (keys, changes)]
    if all(isinstance(table, dict) for table in tables):
        return keys | changes | {"attributes": tables[0] | tables[1]}
    return keys | changes


def parse_changes(text: str, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{origin}: {error}") from None
