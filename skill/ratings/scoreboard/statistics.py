"""A match's statistics as one table, in which any two games and units compare."""

from collections.abc import Mapping
from math import nan, sqrt

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.skill.ratings.scoreboard.scale import LARGEST, SMALLEST, Scale

StatisticsLine = Mapping[str, float]

# A lobby is measured by its own spread, which allows for the match's length and for wild values,
# and by the usual spread, as if that came from this many more players.
USUAL_PLAYERS = 8.0


class Group:
    """Some of a match's seats."""

    __slots__ = ("seats", "size")

    def __init__(self, seats: list[int]) -> None:
        self.size: int = len(seats)
        self.seats: Ints = Ints(self.size)
        for n in range(self.size):
            self.seats.at[n] = seats[n]


class Numbers:
    """A row for each seat, and a column for each statistic in the match."""

    def __init__(self, seats: int, names: list[str]) -> None:
        self.seats: int = seats
        self.names: list[str] = names
        self.width: int = len(names)
        self.values: Floats = Floats(seats * self.width)
        self.given: Ints = Ints(seats * self.width)  # 0 where there is no value

    def count_given(self, group: Group, column: int) -> int:
        count: int = 0
        for n in range(group.size):
            count += self.given.at[group.seats.at[n] * self.width + column]
        return count

    def has_any(self, seat: int) -> bool:
        count: int = 0
        for column in range(self.width):
            count += self.given.at[seat * self.width + column]
        return count > 0


def numbers_in(lines: list[StatisticsLine], names: list[str]) -> Numbers:
    """A number too large to work with is no value."""
    numbers: Numbers = Numbers(len(lines), names)
    largest: float = LARGEST
    for seat in range(numbers.seats):
        line = lines[seat]
        for column in range(numbers.width):
            value: float = float(line.get(names[column], nan))
            if -largest < value < largest:
                numbers.values.at[seat * numbers.width + column] = value
                numbers.given.at[seat * numbers.width + column] = 1
    return numbers


def compare(
    numbers: Numbers, group: Group, column: int, scale: Scale, learns: bool, standings: Numbers
) -> None:
    """Writes in `standings` how many deviations each of a group is above its mean in a statistic.

    One value alone has nothing to stand against. With `learns`, the scale learns from the group.
    """
    count: int = numbers.count_given(group, column)
    # Values are first moved by one of them, so that equal values come out as exactly 0.
    origin: float = 0.0
    for n in range(group.size):
        cell: int = group.seats.at[n] * numbers.width + column
        standings.values.at[cell] = 0.0
        standings.given.at[cell] = numbers.given.at[cell] if count > 1 else 0
        if numbers.given.at[cell]:
            origin = numbers.values.at[cell]
    if count < 2:
        return
    total: float = 0.0
    for n in range(group.size):
        cell = group.seats.at[n] * numbers.width + column
        total += (numbers.values.at[cell] - origin) * numbers.given.at[cell]
    squares: float = 0.0
    for n in range(group.size):
        cell = group.seats.at[n] * numbers.width + column
        if numbers.given.at[cell]:
            standings.values.at[cell] = numbers.values.at[cell] - origin - total / count
            squares += standings.values.at[cell] * standings.values.at[cell]
    smallest: float = SMALLEST
    spread: float = sqrt(squares / (count - 1))
    usual: float = scale.usual or spread
    pooled: float = (squares + USUAL_PLAYERS * usual * usual) / (count - 1 + USUAL_PLAYERS)
    deviation: float = sqrt(pooled) + smallest
    for n in range(group.size):
        standings.values.at[group.seats.at[n] * numbers.width + column] /= deviation
    if learns and spread > smallest:
        scale.learn(spread)
