"""What a split takes and gives, and the measures that every method shares."""

from collections.abc import Sequence

from msgspec import Struct

# Ratings closer than this are equal, so rounding never pushes a value over its limit.
TOLERANCE = 1e-7


class Unit(Struct, gc=False):
    """One ticket: a party is never split."""

    size: int
    strength: float  # the sum over its players of rating plus form
    low: float  # its lowest and highest rating, without form
    high: float
    # Per player, role indexes in order of preference. Empty means any.
    roles: tuple[tuple[int, ...], ...] = ()
    team: int | None = None  # set for a player who is already seated


class Split(Struct, gc=False):
    teams: list[int]  # each unit's team
    roles: list[tuple[int, ...]]  # each unit's players' roles; empty where the queue has none
    gap: float  # highest minus lowest team mean
    spread: float  # the widest team's


def fuse(units: Sequence[Unit], team: int) -> Unit:
    """Several units as one that is pinned to a team."""
    size, strength, low, high = 0, 0.0, units[0].low, units[0].high
    roles: list[tuple[int, ...]] = []
    for unit in units:
        size += unit.size
        strength += unit.strength
        if unit.low < low:
            low = unit.low
        if unit.high > high:
            high = unit.high
        roles += unit.roles or ((),) * unit.size
    return Unit(size, strength, low, high, tuple(roles), team)


def within_spread(team: Sequence[Unit], max_spread: float) -> bool:
    """Whether a team keeps the limit, which a wider party raises to its own spread."""
    low, high = team[0].low, team[0].high
    for unit in team:
        if unit.low < low:
            low = unit.low
        if unit.high > high:
            high = unit.high
        if unit.high - unit.low > max_spread:
            max_spread = unit.high - unit.low
    return high - low <= max_spread + TOLERANCE
