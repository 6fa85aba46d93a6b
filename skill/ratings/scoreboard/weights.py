"""What the levels add to the estimate from results, by Bayesian logistic regression on who won.

A player's features are how far their anchor lies above that estimate, and then their levels.
Matches add up in a quadratic likelihood (`sums`), which is solved now and then. Each statistic has
a prior variance, shared by its modes, that is fitted too (MacKay's automatic relevance
determination): for one that predicts nothing it shrinks, and the weight with it.

Even matches of big teams say little, so imported or earlier ratings give the prior its mean: a
statistic that rises with the anchor is expected to be worth what that slope implies.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from evenmatch.skill.ratings.scoreboard.sums import SUM_ROWS, WeightSums

Array = NDArray[np.float64]

# In matches: often while there are few, when each changes the weights much.
SOLVE_EVERY, FEW_MATCHES, SOLVE_FEW_EVERY = 64, 1024, 16
MEMORY_MATCHES = 20_000
# Of the anchor's weight, which is the share of an estimate that statistics take over.
ANCHOR_DOUBT, SLOPED_ANCHOR_DOUBT = 0.3**2, 0.12**2
BALANCE_DOUBT = 0.1**2  # of that share, against what the weights and the slopes add up to
FIRST_DOUBT = 2.0**2  # of a statistic's weight, if it is the only one
LEAST_DOUBT, MOST_DOUBT = 1e-4, 100.0
MODE_SHARE = 0.25  # of that doubt, which is each mode's own
POOLING = 0.3  # how far a statistic's doubt follows the others', where 1 is its own full evidence
SKILL_VARIANCE = 1.4**2  # in log-odds, squared
HABIT_VARIANCE = 0.03  # of the part of a level that is style, until results show more
SIGNIFICANCE = 4.0  # a slope counts by as much as its square exceeds this many times its variance
_TINY = 1e-12


class Stored(Struct, array_like=True):
    matches: int = 0
    anchor_squares: float = 0.0
    numbers: bytes = b""


class _Arrays(NamedTuple):
    """A copy of the sums."""

    values: Array
    pull: Array
    doubts: Array  # the anchor's is not used
    anchor_products: Array
    curvature: Array


class Weights(WeightSums):
    @property
    def values(self) -> Array:
        return self._read().values

    @property
    def is_settled(self) -> bool:
        return self.matches > FEW_MATCHES

    def widen(self, levels: int) -> None:
        if more := 1 + levels - self.width:
            self._write(_Arrays(*[np.pad(each, (0, more)) for each in self._read()]))

    def solve_if_due(self, statistics: Sequence[str]) -> None:
        """`statistics` names the statistic of each level."""
        interval = SOLVE_EVERY if self.is_settled else SOLVE_FEW_EVERY
        if self.matches % interval:
            return
        values, pull, doubts, anchor_products, curvature = arrays = self._read()
        kept = 1 - interval / MEMORY_MATCHES
        curvature *= kept
        pull *= kept
        groups = np.unique(statistics, return_inverse=True)[1]
        first_doubt = FIRST_DOUBT / (groups.max() + 1)
        doubts = doubts[1:]
        doubts[doubts == 0] = first_doubt
        slopes = _clear_slopes(anchor_products, self.anchor_squares)
        expected, prior = _prior(groups, doubts, slopes)
        spread = np.linalg.inv(np.eye(len(prior)) + curvature @ prior)
        fit = spread @ (pull - curvature @ expected)
        change = prior @ fit
        values[:] = expected + change

        settled = np.bincount(groups, np.einsum("ij,ji->i", prior, spread @ curvature)[1:])
        sizes = np.bincount(groups, (change * fit)[1:] * doubts)
        common = (sizes.sum() + POOLING * first_doubt) / (settled.sum() + POOLING)
        fitted = (sizes + POOLING * common) / (settled + POOLING)
        doubts[:] = np.clip(fitted, LEAST_DOUBT, MOST_DOUBT)[groups]
        self._write(arrays)

    def stored(self) -> Stored:
        return Stored(self.matches, self.anchor_squares, self.packed())

    def load(self, stored: Stored, levels: int) -> None:
        """Raises ValueError."""
        self.matches, self.anchor_squares = stored.matches, stored.anchor_squares
        self.unpack(stored.numbers, 1 + levels)
        self.size = math.hypot(*self.values[1:])

    def _read(self) -> _Arrays:
        rows, triangle = np.split(np.frombuffer(self.packed()).copy(), [SUM_ROWS * self.width])
        curvature, upper = np.zeros((self.width, self.width)), _upper_triangle(self.width)
        curvature[upper] = curvature.T[upper] = triangle
        return _Arrays._make([*rows.reshape(SUM_ROWS, -1), curvature])

    def _write(self, arrays: _Arrays) -> None:
        width = len(arrays.values)
        triangle = arrays.curvature[_upper_triangle(width)]
        self.unpack(np.concatenate([*arrays[:SUM_ROWS], triangle]).tobytes(), width)
        self.size = math.hypot(*arrays.values[1:])


@lru_cache(maxsize=8)
def _upper_triangle(width: int) -> NDArray[np.bool_]:
    return np.triu(np.ones((width, width), bool))


def _prior(groups: NDArray[np.intp], doubts: Array, slopes: Array) -> tuple[Array, Array]:
    """The weights' mean and covariance before any result. A group is one statistic's levels."""
    alike = (1 - MODE_SHARE) * (groups[:, None] == groups) + MODE_SHARE * np.eye(len(groups))
    prior = np.zeros((len(slopes), len(slopes)))
    prior[1:, 1:] = alike * np.sqrt(np.outer(doubts, doubts))
    if not slopes.any():
        prior[0, 0] = ANCHOR_DOUBT
        return np.zeros(len(prior)), prior
    prior[0, 0] = SLOPED_ANCHOR_DOUBT
    expected = slopes / (slopes.dot(slopes) + HABIT_VARIANCE / SKILL_VARIANCE)
    expected[0] = expected.dot(slopes)
    # Levels have to give back what anchors lose to the lobby, or the ladder would shrink.
    imbalance = np.append(-1.0, slopes[1:])
    along = prior.dot(imbalance)
    return expected, prior - np.outer(along, along) / (along.dot(imbalance) + BALANCE_DOUBT)


def _clear_slopes(products: Array, anchor_squares: float) -> Array:
    """How each level rises with the anchor, less what may be chance."""
    squares = max(anchor_squares, _TINY)
    clear = 1 - SIGNIFICANCE * squares / np.maximum(products**2, squares)
    slopes: Array = np.maximum(clear, 0) * products / squares
    slopes[0] = 0
    return slopes
