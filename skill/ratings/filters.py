"""A bank of Kalman-style skill filters, run side by side, one per column of each array.

Every filter holds a normal belief about each player, in log-odds, and a team plays at its players'
mean. Filters differ in two guesses about the game: how far skills spread, and how fast they drift.
The update is assumed-density filtering of a logistic outcome, as in Glickman's Glicko (1999).

The arrays are so small that NumPy's overhead is most of each operation. It is about half as much
with `dot` as with `@`, and with contiguous arrays of one shape as with floats or broadcasting.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import cast

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Stored beliefs are laid out by this grid: to change it is to change the stored format.
# From a game of nearly pure luck to one of nearly pure skill, each with three rates of drift,
# staggered. A drift is the share of a newcomer's variance that comes back between two games.
_SPREADS = 0.25 * math.sqrt(2) ** np.arange(12)
_DRIFTS = ((0.0001, 0.004, 0.05), (0.0005, 0.015, 0.15))
SPREAD: Floats = np.repeat(_SPREADS, 3)
DRIFT: Floats = np.array([_DRIFTS[i % 2] for i in range(len(_SPREADS))]).ravel()
PRIOR: Floats = SPREAD**2
COUNT = len(SPREAD)
# A ladder that `reads` has two more columns: its whole estimate, and the published ratings.
WHOLE, PUBLISHED, COLUMNS = COUNT, COUNT + 1, COUNT + 2

# In a bigger match, a team is compared with this many others, evenly spaced in the finishing order.
MAX_OPPONENTS = 64
# Nothing is surer than 3 million to 1, so that one absurd result cannot outweigh a history.
MAX_LOG_ODDS = 15.0

PROBIT_TO_LOGIT = np.array(math.pi / 8)
_ONE, _HALF = np.array(1.0), np.array(0.5)
_LEAST_ODDS, _MOST_ODDS = np.array(-MAX_LOG_ODDS), np.array(MAX_LOG_ODDS)
_STORED = np.dtype("<f4")


def pack(means: Floats, variances: Floats) -> bytes:
    """Means, then variances, for one player."""
    return np.concatenate((means, variances), axis=-1, dtype=_STORED).tobytes()


def pack_each(means: Floats, variances: Floats) -> list[bytes]:
    return bytes_of_rows(np.concatenate((means, variances), axis=1, dtype=_STORED))


def bytes_of_rows(rows: NDArray[np.floating]) -> list[bytes]:
    packed = rows.view(_opaque(rows.shape[1] * rows.itemsize)).ravel().tolist()
    return cast(list[bytes], packed)


@lru_cache(maxsize=512)
def _opaque(size: int) -> np.dtype[np.void]:
    return np.dtype((np.void, size))


def unpack(packed: bytes) -> Floats:
    """Indexed by 0 for means or 1 for variances, then player, then filter."""
    return np.frombuffer(packed, _STORED).reshape(-1, 2, COUNT).swapaxes(0, 1).astype(float, "C")


class Sides(Struct, frozen=True, gc=False):
    """The teams of one match: a row each."""

    strength: Floats
    doubt: Floats  # the variance of `strength`, times pi / 8, which turns a probit into a logit

    def log_odds(self, rows: slice, columns: slice | NDArray[np.intp]) -> tuple[Floats, Floats]:
        """That each row finishes above each column; and how far doubt has flattened them."""
        flatten = 1 / np.sqrt(1 + self.doubt[rows, None] + self.doubt[columns])
        return capped((self.strength[rows, None] - self.strength[columns]) * flatten), flatten


class Evidence(Struct, frozen=True, gc=False):
    """What a result says about each team's strength, and what each filter had expected."""

    push: Floats  # the slope of the log likelihood
    information: Floats  # its curvature
    winners_odds: Floats  # a row for each pair that did not draw


def weigh(sides: Sides, ranks: Sequence[int]) -> Evidence:
    return _weigh_two(sides, ranks) if len(ranks) == 2 else _weigh_many(sides, ranks)


_FIRST_AND_SECOND = np.array([[0.5], [-0.5]])
_BOTH = np.array([[0.25], [0.25]])
_NO_PAIRS = np.empty((0, COUNT))


def _weigh_two(sides: Sides, ranks: Sequence[int]) -> Evidence:
    """`_weigh_many` for the common case, in half the array operations."""
    strength, doubt = sides.strength, sides.doubt
    variance = _ONE + doubt[0] + doubt[1]
    deviation = np.sqrt(variance)
    odds = capped((strength[0] - strength[1]) / deviation)
    expected = np.tanh(_HALF * odds)  # of a score of 1, 0 or -1
    if ranks[0] < ranks[1]:
        surprise, winners_odds = _ONE - expected, odds[None]
    elif ranks[0] > ranks[1]:
        surprise, winners_odds = -(_ONE + expected), -odds[None]
    else:
        surprise, winners_odds = -expected, _NO_PAIRS
    return Evidence(
        _FIRST_AND_SECOND.dot((surprise / deviation)[None]),
        _BOTH.dot(((_ONE - expected * expected) / variance)[None]),
        winners_odds,
    )


def _weigh_many(sides: Sides, ranks: Sequence[int]) -> Evidence:
    count, places = len(ranks), np.array(ranks)
    others = np.arange(count)
    if count > MAX_OPPONENTS:
        # Ties go by strength, so that the order in which teams are listed does not matter.
        order = np.lexsort((sides.strength.sum(axis=1), places))
        others = order[np.linspace(0, count - 1, MAX_OPPONENTS).round().astype(np.intp)]
    odds, flatten = sides.log_odds(slice(None), others)
    expected = np.tanh(0.5 * odds)
    scores = np.sign(places[others] - places[:, None])
    # A team's pairs all share its one performance: the variance of a rank shows that
    # count - 1 of them are worth 3 (count - 1) / (count + 1) separate duels.
    duels = 3 * (count - 1) / (count + 1)
    push = ((scores[:, :, None] - expected) * flatten).mean(axis=1) * (count / (count - 1))
    curvature = ((1 - expected * expected) * flatten * flatten).mean(axis=1)
    information = duels / 4 * curvature
    # `flatten` has allowed for the team's own doubt in one duel; this allows for it in the rest.
    damping = 1 + sides.doubt * (8 / math.pi) * information * (1 - 1 / duels)
    return Evidence(duels / 2 * push / damping, information / damping, odds[scores > 0])


@lru_cache(maxsize=64)
def ones(count: int) -> Floats:
    """A product with it sums the columns of a small array faster than `sum` does."""
    return np.ones(count)


def capped(odds: Floats) -> Floats:
    within: Floats = np.minimum(np.maximum(odds, _LEAST_ODDS), _MOST_ODDS)
    return within
