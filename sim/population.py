"""Who the simulated players are and how they behave: every assumption, in one place."""

import tomllib
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.records import Name, Share

MOST_SAMPLES = 10_000
MOST_ARRIVALS = 20_000_000

Points = Annotated[float, Meta(ge=0, le=2000)]
Duration = Annotated[float, Meta(gt=0, le=86_400)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]


class Population(Struct, frozen=True, forbid_unknown_fields=True):
    players: Annotated[int, Meta(ge=2, le=1_000_000)] = 800
    arrivals_per_min: Annotated[float, Meta(gt=0, le=1e6)] = 60.0  # players, while any are idle
    hours: Annotated[float, Meta(gt=0, le=24 * 365)] = 2.0

    skill_deviation: Points = 200.0
    newcomers: Share = 0.1  # they start unrated; the others' ratings are imported
    rating_error: Points = 60.0  # the deviation of an imported rating from hidden skill

    # The weight of tickets with 1, 2, 3... players. Sizes that fit no team are left out.
    party_weights: Annotated[tuple[Weight, ...], Meta(min_length=1, max_length=200)] = (
        78, 14, 5, 2, 1,
    )  # fmt: skip
    party_likeness: Share = 0.8  # the correlation of friends' skills
    role_weights: dict[Name, Weight] = {}  # first choices; by default, like the queue's seats
    second_role: Share = 0.5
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
    declines: Share = 0.01  # per player and ready check

    hot_sessions: Share = 0.15
    cold_sessions: Share = 0.15
    form_points: Points = 80.0  # how much better a hot player really plays, and a cold one worse
    signal_shift: Annotated[float, Meta(ge=0, le=10)] = 0.8  # in the signal's deviations
    signal_truth: Share = 1.0  # the share of sessions whose signals follow their real form
    sample_sec: Duration = 3.0
    telemetry_sec: Duration = 90.0  # samples cover this much of the end of each game

    carry: Share = 0.0  # a team plays at its mean, moved this far toward its best player

    def __post_init__(self) -> None:
        if self.hot_sessions + self.cold_sessions > 1:
            raise ValueError("hot_sessions and cold_sessions add up to more than 1")
        for name in ("party_weights", "regions"):
            weights = getattr(self, name)
            if not any(weights.values() if isinstance(weights, dict) else weights):
                raise ValueError(f"{name} needs a weight above 0")
        if self.arrivals_per_min * 60 * self.hours > MOST_ARRIVALS:
            raise ValueError(f"arrivals_per_min and hours come to over {MOST_ARRIVALS:,} arrivals")
        if self.telemetry_sec > MOST_SAMPLES * self.sample_sec:
            raise ValueError(f"telemetry_sec holds over {MOST_SAMPLES} samples of sample_sec")

    def changed(self, changes: dict[str, Any]) -> "Population":
        """A copy with these keys set. Raises SettingsError."""
        try:
            return msgspec.convert(msgspec.structs.asdict(self) | changes, Population)
        except msgspec.ValidationError as error:
            known = ", ".join(self.__struct_fields__)
            hint = f"; the keys are {known}" if changes.keys() - {*self.__struct_fields__} else ""
            raise SettingsError(f"population: {error}{hint}") from None


def parse_changes(text: str, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{origin}: {error}") from None
