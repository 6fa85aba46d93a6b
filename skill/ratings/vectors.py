"""Sums over small tables of numbers. A table is one array, row after row."""

from collections.abc import Sequence
from math import inf

from evenmatch.kernel.arrays import Floats, unpack_floats

# The bytes of a stored number: a player's are single precision, and a ladder's double.
SINGLE = 4
DOUBLE = 8


def floats_of(numbers: Sequence[float]) -> Floats:
    array: Floats = Floats(len(numbers))
    for n in range(len(numbers)):
        array.at[n] = numbers[n]
    return array


def stored_floats(packed: bytes, count: int) -> Floats:
    """What a ladder has learned. Raises ValueError if it is damaged."""
    if len(packed) != count * DOUBLE:
        raise ValueError("the figures that were learned are too few or too many")
    array: Floats = Floats(count)
    unpack_floats(array, 0, packed, DOUBLE)
    for n in range(count):
        if not -inf < array.at[n] < inf:
            raise ValueError("a figure that was learned is not a number")
    return array


def weighted(table: Floats, start: int, weights: Floats, count: int) -> float:
    """The sum of `count` numbers from `start` on, each times its weight."""
    total: float = 0.0
    for n in range(count):
        total += table.at[start + n] * weights.at[n]
    return total


def column_mean(table: Floats, column: int, rows: int, width: int) -> float:
    total: float = 0.0
    for row in range(rows):
        total += table.at[row * width + column]
    return total / rows


def centred(table: Floats, rows: int, width: int) -> Floats:
    """Each number less the mean of its column."""
    apart: Floats = Floats(rows * width)
    for column in range(width):
        mean: float = column_mean(table, column, rows, width)
        for row in range(rows):
            apart.at[row * width + column] = table.at[row * width + column] - mean
    return apart
