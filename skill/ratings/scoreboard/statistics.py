"""A match's statistics as one table, in which any two games and units compare."""

import struct
from collections.abc import Mapping, Sequence
from functools import reduce
from math import nan
from operator import iadd, itemgetter

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from evenmatch.skill.ratings.filters import Floats, ones
from evenmatch.skill.ratings.scoreboard.scale import LARGEST, SMALLEST, Scale

Line = Mapping[str, float]

# A lobby is measured by its own spread, which allows for the match's length and for wild values,
# and by the usual spread, as if that came from this many more players.
USUAL_PLAYERS = 8.0


class Numbers(Struct, frozen=True, gc=False):
    """A row for each player, and a column for each statistic in the match."""

    names: list[str]
    values: Floats
    given: NDArray[np.bool_] | None  # None if every value is


class Table(Struct, frozen=True, gc=False):
    standings: Floats  # deviations above the lobby's mean, or 0 where there is no value
    given: NDArray[np.bool_] | None
    spreads: list[tuple[Scale, float]]  # each column's, in its own unit, for its scale to learn


def names_in(lines: Sequence[Line]) -> list[str]:
    return sorted(set[str]().union(*lines))


def alike_numbers(lines: Sequence[Line]) -> Numbers | None:
    """The quick way, for where every player has the same statistics, two or more."""
    names = sorted(lines[0])
    if len(names) < 2 or sum(map(len, lines)) != len(names) * len(lines):
        return None
    try:
        values: list[float] = reduce(iadd, map(itemgetter(*names), lines), [])
    except KeyError:
        return None
    return _numbers(names, np.frombuffer(struct.pack(f"{len(values)}d", *values)))


def any_numbers(lines: Sequence[Line], names: list[str]) -> Numbers:
    return _numbers(names, np.array([line.get(n, nan) for line in lines for n in names], float))


def _numbers(names: list[str], values: Floats) -> Numbers:
    """A number too large to work with is no value."""
    sizes, rows = np.abs(values), values.reshape(-1, len(names))
    if sizes[sizes.argmax()] < LARGEST:  # not so for a NaN
        return Numbers(names, rows, None)
    return Numbers(names, rows, (sizes < LARGEST).reshape(rows.shape))


def table_of(numbers: Numbers, scales: Sequence[Scale]) -> Table:
    values, given = numbers.values, numbers.given
    everyone = ones(len(values))
    counts: Floats | int = len(values)
    # Each column is first moved by one of its values, so that equal values come out as exactly 0.
    if given is None:
        values = values - values[0]
        values -= everyone.dot(values) / counts
    else:
        given = given & (everyone.dot(given) > 1)  # one value alone has nothing to stand against
        counts = np.maximum(everyone.dot(given), 2.0)
        values = np.where(given, values - np.where(given, values, LARGEST).min(axis=0), 0.0)
        values = (values - everyone.dot(values) / counts) * given
    squares = everyone.dot(values * values)
    spreads = np.sqrt(squares / (counts - 1)).tolist()
    usual = np.array([scale.usual or own for scale, own in zip(scales, spreads)])
    pooled = (squares + USUAL_PLAYERS * usual * usual) / (counts - 1 + USUAL_PLAYERS)
    return Table(values / (np.sqrt(pooled) + SMALLEST), given, list(zip(scales, spreads)))
