"""A near-optimal split of a lobby with too many layouts to try.

From a legal start, two teams at a time are split afresh by the exact method, which can only
bring their means closer. First the strongest teams are paired with the weakest, round after
round; then the two extremes, which alone set the gap, try every other team. Of two large teams
only a few units move at a time. The number of steps is bounded, and the same input gives the
same split.
"""

from collections.abc import Sequence
from random import Random

from evenmatch.matcher.split.exact import best_layout
from evenmatch.matcher.split.layouts import layouts_for
from evenmatch.matcher.split.roles import Seats
from evenmatch.matcher.split.starts import Teams
from evenmatch.matcher.split.units import TOLERANCE, Unit, fuse, within_spread

MOVING_PER_TEAM = 5
# How often a pair of large teams is tried, with other units moving, before it counts as settled.
TRIES_PER_LARGE_PAIR = 8
STEPS_PER_TEAM = 10
LEAST_STEPS = 100
# A gap of this many rating points moves a chance to win by less than 1 in 10,000.
NEGLIGIBLE_GAP = 0.05


class Refinement:
    def __init__(
        self,
        units: Sequence[Unit],
        teams: Teams,
        team_sizes: Sequence[int],
        seats: Seats | None,
        max_spread: float,
    ) -> None:
        self.units, self.teams, self.team_sizes = units, teams, team_sizes
        self.seats, self.max_spread = seats, max_spread
        self.means = [self._mean(members, team) for team, members in enumerate(teams)]
        self.steps = max(LEAST_STEPS, STEPS_PER_TEAM * len(teams))
        self.failures: dict[tuple[int, int, float, float], int] = {}
        self.random: Random | None = None

    def run(self, max_gap: float) -> Teams | None:
        goal = min(NEGLIGIBLE_GAP, max_gap) + TOLERANCE
        movable = [
            team
            for team, members in enumerate(self.teams)
            if any(self.units[i].team is None for i in members)
        ]
        in_rounds = True
        while self._gap() > goal and self.steps > 0 and len(movable) > 1:
            ranked = sorted(movable, key=self.means.__getitem__)
            if in_rounds:
                pairs = list(zip(ranked[: len(ranked) // 2], reversed(ranked)))
                in_rounds = 2 * sum(self._even_out(*pair) for pair in pairs) > len(pairs)
                continue
            lowered = any(self._even_out(other, ranked[-1]) for other in ranked[:-1])
            raised = any(self._even_out(ranked[0], other) for other in ranked[:0:-1])
            # With the extremes stuck, a change between two other teams may free them.
            if not (lowered or raised or self._stir(ranked)):
                break
        return self.teams if self._gap() <= max_gap + TOLERANCE else None

    def _stir(self, ranked: list[int]) -> bool:
        inner = ranked[1:-1]
        return any([self._even_out(*pair) for pair in zip(inner, inner[len(inner) // 2 :])])

    def _gap(self) -> float:
        return max(self.means) - min(self.means)

    def _mean(self, members: list[int], team: int) -> float:
        return sum([self.units[index].strength for index in members]) / self.team_sizes[team]

    def _even_out(self, one: int, other: int) -> bool:
        """Bring two teams' means closer, if that can be done."""
        pair = (one, other, self.means[one], self.means[other])
        large = max(len(self.teams[one]), len(self.teams[other])) > MOVING_PER_TEAM
        tries = TRIES_PER_LARGE_PAIR if large else 1
        while one != other and self.steps > 0 and self.failures.get(pair, 0) < tries:
            self.steps -= 1
            if self._resplit(one, other):
                return True
            self.failures[pair] = self.failures.get(pair, 0) + 1
        return False

    def _resplit(self, one: int, other: int) -> bool:
        units, pair = self.units, (one, other)
        low, high = sorted((self.means[one], self.means[other]))
        moving: list[int] = []
        staying: Teams = []
        for team in pair:
            members = self.teams[team]
            free = [index for index in members if units[index].team is None]
            if len(free) > MOVING_PER_TEAM:
                self.random = self.random or Random(0)
                free = self.random.sample(free, MOVING_PER_TEAM)
            moving += free
            staying.append([index for index in members if index not in free])
        moving.sort(key=lambda index: -units[index].size)
        pins = tuple([side for side in (0, 1) if staying[side]])
        lobby = [fuse([units[index] for index in staying[side]], side) for side in pins]
        lobby += [units[index] for index in moving]
        sizes = tuple([unit.size for unit in lobby])
        layouts = layouts_for(sizes, pins, (self.team_sizes[one], self.team_sizes[other]))
        closer = high - low - 100 * TOLERANCE
        sides = layouts and best_layout(lobby, layouts, 2, self.seats, closer, self.max_spread)
        if not sides:
            return False
        for index, side in zip(moving, sides[len(pins) :]):
            staying[side].append(index)
        means = [self._mean(members, team) for members, team in zip(staying, pair)]
        # Teams of unequal size can end closer together and yet outside their old range.
        if min(means) < low - TOLERANCE or max(means) > high + TOLERANCE:
            return False
        # Fused, those who stay may have claimed a limit that only a departing party gave them.
        if pins and not all(
            within_spread([units[index] for index in members], self.max_spread)
            for members in staying
        ):
            return False
        for team, members, mean in zip(pair, staying, means):
            self.teams[team], self.means[team] = members, mean
        return True
