"""The `[form]` settings: how telemetry becomes a reading of live form."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from evenmatch.schemas.records import Name, Size

MAX_SIGNALS = 32
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Direction = Literal["higher", "lower"]


def _default_signals() -> dict[str, Direction]:
    return {
        "first_strike_rate": "higher",
        "utility_timing": "higher",
        "rotation_response_ms": "lower",
    }


class FormSettings(Struct, frozen=True, forbid_unknown_fields=True):
    window_sec: Positive = 90.0
    hold_sec: Annotated[float, Meta(ge=0, le=1e9)] = 30.0
    half_life_sec: Positive = 600.0
    long_break_days: Positive = 14.0
    signals: Annotated[dict[Name, Direction], Meta(min_length=1, max_length=MAX_SIGNALS)] = field(
        default_factory=_default_signals
    )
    # About how much recent play a baseline stands for.
    baseline_sec: Positive = 3600.0
    # The longest that a playing player's form goes unpublished.
    report_sec: Positive = 30.0
    # How far ahead of the service's clock a sample may be dated.
    max_ahead_sec: Positive = 7200.0
    # Per partition, or per file. Past either, the player heard from longest ago makes room.
    max_players: Size = 500_000
    max_live_players: Size = 100_000
