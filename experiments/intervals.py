"""An interval for the difference between the arms, over pairs of slices.

Players of one slice share their lobbies and their hour, so a pair of slices is one observation
however many played in it. Each arm's figure is a ratio of sums. Its error is, to first order, the
mean of each slice's residual, and a paired t interval is taken over those (the delta method).
"""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

# A total and a count, of the current slice and then of the trial's.
Pair = tuple[tuple[float, float], tuple[float, float]]
# The chance of telling a real difference that `pairs_needed` plans for.
POWER = 0.8


class Interval(NamedTuple):
    low: float
    high: float
    # The standard deviation of one pair's difference.
    deviation: float


def means(pairs: Sequence[Pair]) -> tuple[float | None, float | None]:
    def mean(arm: int) -> float | None:
        count = sum(pair[arm][1] for pair in pairs)
        return sum(pair[arm][0] for pair in pairs) / count if count > 0 else None

    return mean(0), mean(1)


def interval(pairs: Sequence[Pair], confidence: float) -> Interval:
    """Of the trial less the current. Needs two pairs, and a count in each arm."""
    import numpy as np
    from scipy import stats  # It takes a second to load, which only a report should pay.

    totals, counts = np.array(pairs).T  # each by arm, then by pair
    ratios = totals.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    current, trial = ratios + (totals - ratios * counts) / counts.mean(axis=1, keepdims=True)
    differences = trial - current
    if np.allclose(differences, differences[0]):
        return Interval(float(differences[0]), float(differences[0]), 0.0)
    low, high = stats.ttest_rel(trial, current).confidence_interval(confidence)
    return Interval(float(low), float(high), float(differences.std(ddof=1)))


def share_interval(pairs: Sequence[Pair], confidence: float) -> Interval:
    """A few pairs can agree by luck, as when all ten players of each came back. So it is at least
    as wide as if each player were counted alone (Agresti and Caffo's, which adds two to each arm).
    """
    from scipy import stats

    variance = 0.0
    for arm in (0, 1):
        count = sum(pair[arm][1] for pair in pairs) + 2
        share = (sum(pair[arm][0] for pair in pairs) + 1) / count
        variance += max(share * (1 - share), 0.0) / count
    found = interval(pairs, confidence)
    middle, error = (found.low + found.high) / 2, sqrt(variance)
    reach = float(stats.norm.ppf((1 + confidence) / 2)) * error
    deviation = max(found.deviation, error * sqrt(len(pairs)))
    return Interval(min(found.low, middle - reach), max(found.high, middle + reach), deviation)


def pairs_needed(deviation: float, difference: float, confidence: float) -> float:
    from scipy import stats

    scores = stats.norm.ppf((1 + confidence) / 2) + stats.norm.ppf(POWER)
    return float((scores * deviation / difference) ** 2)
