"""One line of points through every tier: a rank's `total` is its place on it, from 0."""

import math
from bisect import bisect_right
from collections.abc import Mapping

from evenmatch.schemas.records import MAX_RATING, Rank

DIVISION_POINTS = 100
# So that a total which has been turned into a rating comes back as itself.
_ROUNDING_ERROR = 1e-6


class RankScale:
    """Takes the `tiers` and `divisions` of valid settings."""

    def __init__(self, tiers: Mapping[str, float], divisions: int) -> None:
        self._names = sorted(tiers, key=tiers.__getitem__)
        self._divisions = divisions
        self._tier_points = divisions * DIVISION_POINTS
        self._top = len(tiers) - 1
        floors = sorted(tiers.values())
        # The lowest floor is often a token, such as 0, far below any player.
        if len(floors) > 2:
            floors[0] = floors[1] - (floors[2] - floors[1])
        self._floors = floors
        widths = [upper - lower for lower, upper in zip(floors, floors[1:])]
        # The top tier goes on at the rate of the one below, or else point for point.
        self._widths = [*widths, widths[-1] if widths else self._tier_points]
        self.highest = self.total_at(MAX_RATING)

    def total_at(self, rating: float) -> int:
        """Where a rating belongs."""
        return max(self.unbounded_total_at(rating), 0)

    def unbounded_total_at(self, rating: float) -> int:
        """As `total_at`, but negative for a rating that is below the very bottom."""
        tier = max(bisect_right(self._floors, rating) - 1, 0)
        share = (rating - self._floors[tier]) / self._widths[tier]
        return math.floor((tier + share) * self._tier_points + _ROUNDING_ERROR)

    def rating_at(self, total: int) -> float:
        """The lowest rating that belongs at this total."""
        tier = self.tier_at(total)
        return self._floors[tier] + (total / self._tier_points - tier) * self._widths[tier]

    def tier_at(self, total: int) -> int:
        """The lowest tier is 0."""
        return min(total // self._tier_points, self._top)

    def start_of(self, tier: int) -> int:
        return tier * self._tier_points

    def start_of_named(self, tier: str) -> int:
        return self.start_of(self._names.index(tier))

    def rank_at(self, total: int, change: int = 0) -> Rank:
        tier = self.tier_at(total)
        within = total - tier * self._tier_points
        if tier == self._top:
            return Rank(self._names[tier], 1, within, change)
        divisions_below, points = divmod(within, DIVISION_POINTS)
        return Rank(self._names[tier], self._divisions - divisions_below, points, change)

    def total_of(self, rank: Rank) -> int | None:
        """None if this scale has no such rank."""
        if rank.tier not in self._names:
            return None
        total = self.start_of_named(rank.tier) + rank.points
        if rank.tier != self._names[-1]:
            total += (self._divisions - rank.division) * DIVISION_POINTS
        is_on_scale = 0 <= total <= self.highest and self.rank_at(total, rank.change) == rank
        return total if is_on_scale else None
