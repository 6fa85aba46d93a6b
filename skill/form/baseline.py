"""What is usual for one player in one signal.

A value is scored by its rank in the player's own history, so a signal's unit and shape do not
matter: milliseconds, rates and yes/no signals all read alike. The history is a sketch of at most
16 weighted points, finer in the tails, in the manner of a t-digest.
"""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from math import inf, sqrt
from operator import mul

# The ranks at which one point of the sketch ends and the next begins.
_EDGES = (
    0.01, 0.04, 0.1, 0.17, 0.25, 0.33, 0.41, 0.5, 0.59, 0.67, 0.75, 0.83, 0.9, 0.96, 0.99, inf,
)  # fmt: skip
_TAIL = 0.02
# A value is wild this far outside the middle 96% of history, as a share of that span. For a
# bell curve that is about 4 standard deviations from the mean.
_WILD_MARGIN = 0.5
# Keeps a signal that has hardly ever varied from scoring without bound.
_MIN_RANK_DEVIATION = 0.05
MIN_HISTORY_SAMPLES = 30
# Until history says otherwise, each sample is taken to repeat half of the one before.
_ASSUMED_ECHO = 0.5
_ASSUMED_SAMPLES = 30.0
_MAX_ECHO = 0.97


class Baseline:
    __slots__ = (
        "_scores", "ceiling", "floor", "inflation", "lagged", "points", "samples", "top_score",
        "weights",
    )  # fmt: skip

    def __init__(
        self,
        points: Sequence[float] = (),
        weights: Sequence[float] = (),
        lagged: Sequence[float] = (0.0, 0.0, 0.0),
    ) -> None:
        """`lagged` sums each score times itself, times the one before, and the one before that."""
        self.points = array("d", points)
        self.weights = array("f", weights)
        self.lagged = array("f", lagged)
        self.samples = sum(self.weights)
        self.inflation = _inflation(*self.lagged)
        self.floor, self.ceiling = -inf, inf
        self.top_score = 0.0
        self._scores = array("f")
        if self.samples:
            self._rank_points()

    def _rank_points(self) -> None:
        shares = [weight / self.samples for weight in self.weights]
        upto = list(accumulate(shares))
        ranks = [end - share * 0.5 - 0.5 for end, share in zip(upto, shares)]
        deviation = max(sqrt(sum(map(mul, shares, map(mul, ranks, ranks)))), _MIN_RANK_DEVIATION)
        self._scores = array("f", [rank / deviation for rank in ranks])
        self.top_score = 0.5 / deviation
        low, high = self.points[bisect_left(upto, _TAIL)], self.points[bisect_left(upto, 1 - _TAIL)]
        margin = _WILD_MARGIN * (high - low)
        self.floor, self.ceiling = low - margin, high + margin

    def score(self, value: float) -> float:
        """The value's rank, scaled so that the player's history has mean 0 and deviation 1."""
        points, scores = self.points, self._scores
        index = bisect_left(points, value)
        if index == len(points):
            return self.top_score
        above = points[index]
        if value == above:
            return scores[index]
        if not index:
            return -self.top_score
        below, base = points[index - 1], scores[index - 1]
        return base + (scores[index] - base) * ((value - below) / (above - below))

    def with_more(
        self, values: Sequence[float], scores: Sequence[float], weight: float, keep: float
    ) -> "Baseline":
        """A baseline in which each value counts `weight`, and the old history `keep`."""
        merged = {
            point: share for point, old in zip(self.points, self.weights) if (share := old * keep)
        }
        for value in values:
            merged[value] = merged[value] + weight if value in merged else weight
        lagged = [
            old * keep + weight * _lagged_sum(scores, lag) for lag, old in enumerate(self.lagged)
        ]
        points = sorted(merged)
        return Baseline(*_compress(points, [merged[point] for point in points]), lagged)


def _lagged_sum(scores: Sequence[float], lag: int) -> float:
    """Scaled up for the pairs that a batch's edge cuts off."""
    pairs = len(scores) - lag
    return sum(map(mul, scores, scores[lag:])) * len(scores) / pairs if pairs > 0 else 0.0


def _compress(points: list[float], weights: list[float]) -> tuple[list[float], list[float]]:
    """Points whose ranks lie between the same two edges become one, at their weighted mean."""
    if len(points) <= len(_EDGES):
        return points, weights
    total = sum(weights)
    means: list[float] = []
    masses: list[float] = []
    before = mean = mass = 0.0
    edge = -inf
    for point, weight in zip(points, weights):
        rank = (before + weight * 0.5) / total
        before += weight
        if rank <= edge:
            mass += weight
            mean += (point - mean) * (weight / mass)
        else:
            means.append(mean)
            masses.append(mass)
            mean, mass, edge = point, weight, _EDGES[bisect_left(_EDGES, rank)]
    # The first of each is from before any point.
    return [*means[1:], mean], [*masses[1:], mass]


def _inflation(squares: float, lag_one: float, lag_two: float) -> float:
    """How many samples it takes to say as much as one independent sample would.

    Correlation is taken to decay geometrically from its value at lag one, at the slower of the
    rates that the first two lags suggest.
    """
    squares += _ASSUMED_SAMPLES
    echo = min((lag_one + _ASSUMED_SAMPLES * _ASSUMED_ECHO) / squares, _MAX_ECHO)
    if echo <= 0:
        return 1.0
    second = (lag_two + _ASSUMED_SAMPLES * _ASSUMED_ECHO**2) / squares
    decay = min(max(echo, second / max(echo, _ASSUMED_ECHO / 2)), _MAX_ECHO)
    return 1 + 2 * echo / (1 - decay)
