"""One line of points through every tier: a rank's `total` is its place on it, from 0."""

from collections.abc import Mapping

from msgspec.structs import replace

from evenmatch.kernel.arrays import Floats, whole
from evenmatch.schemas.records import MAX_RATING, Rank
from evenmatch.skill.ratings.vectors import floats_of

DIVISION_POINTS = 100
# So that a total which has been turned into a rating comes back as itself.
_ROUNDING_ERROR = 1e-6


class RankScale:
    """Takes the `tiers` and `divisions` of valid settings."""

    def __init__(self, tiers: Mapping[str, float], divisions: int) -> None:
        self._names: list[str] = sorted(tiers, key=tiers.__getitem__)
        self._divisions: int = divisions
        self._tier_points: int = divisions * DIVISION_POINTS
        self._top: int = len(tiers) - 1
        floors = sorted([float(floor) for floor in tiers.values()])
        # The lowest floor is often a token, such as 0, far below any player.
        if len(floors) > 2:
            floors[0] = floors[1] - (floors[2] - floors[1])
        self._floors: Floats = floats_of(floors)
        widths = [upper - lower for lower, upper in zip(floors, floors[1:])]
        # The top tier goes on at the rate of the one below, or else point for point.
        self._widths: Floats = floats_of([*widths, widths[-1] if widths else self._tier_points])
        self.highest: int = self.total_at(MAX_RATING)

    def total_at(self, rating: float) -> int:
        """Where a rating belongs."""
        return max(self.unbounded_total_at(rating), 0)

    def unbounded_total_at(self, rating: float) -> int:
        """As `total_at`, but negative for a rating that is below the very bottom."""
        tier: int = self._top
        while tier and rating < self._floors.at[tier]:
            tier -= 1
        share: float = (rating - self._floors.at[tier]) / self._widths.at[tier]
        points: float = (tier + share) * self._tier_points + _ROUNDING_ERROR
        total: int = whole(points)
        return total - 1 if total > points else total

    def rating_at(self, total: int) -> float:
        """The lowest rating that belongs at this total."""
        tier: int = self.tier_at(total)
        return self._floors.at[tier] + (total / self._tier_points - tier) * self._widths.at[tier]

    def tier_at(self, total: int) -> int:
        """The lowest tier is 0."""
        return min(total // self._tier_points, self._top)

    def start_of(self, tier: int) -> int:
        return tier * self._tier_points

    def start_of_named(self, tier: str) -> int:
        return self.start_of(self._names.index(tier))

    def rank_at(self, total: int, change: int = 0) -> Rank:
        tier: int = self.tier_at(total)
        within: int = total - tier * self._tier_points
        if tier == self._top:
            return Rank(self._names[tier], 1, within, change)
        division: int = self._divisions - within // DIVISION_POINTS
        return Rank(self._names[tier], division, within % DIVISION_POINTS, change)

    def total_of(self, rank: Rank) -> int | None:
        """None if this scale has no such rank."""
        if rank.tier not in self._names:
            return None
        total = self.start_of_named(rank.tier) + rank.points
        if rank.tier != self._names[-1]:
            total += (self._divisions - rank.division) * DIVISION_POINTS
        is_on_scale = 0 <= total <= self.highest and self.rank_at(total) == replace(rank, change=0)
        return total if is_on_scale else None
