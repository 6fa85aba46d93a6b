"""The `[form]` settings: how telemetry becomes a reading of live form."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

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
    signals: dict[str, Direction] = field(default_factory=_default_signals)
