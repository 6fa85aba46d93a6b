"""What the translator models, in small. test_meaning.py runs it compiled and as it is."""

from math import exp, inf, log, sqrt
from typing import Any, TypeAlias

from evenmatch.kernel.arrays import Floats, Ints, whole

WORD_BITS = 52
BELOW = -2
AnySize: TypeAlias = int


def divide(one: int, other: int) -> tuple[float, int, int]:
    return one / other, one // other, one % other


def divide_floats(one: float, other: float) -> float:
    return one / other


def power(base: int, exponent: int) -> object:
    return base**exponent


def power_of_floats(base: float, exponent: float) -> object:
    return base**exponent


def square(number: float) -> float:
    return min(number, 1e100) ** 2 + BELOW**2 if number > -1e100 else -inf


def distance(one: int, other: int) -> int:
    return abs(one - other)


def root(number: float) -> float:
    return sqrt(number)


def logarithm(number: float) -> float:
    return log(number)


def exponential(number: float) -> float:
    return exp(number)


def truncated(number: float) -> int:
    return whole(number)


def rounded(number: float) -> tuple[int, float]:
    return round(number), round(number, 1)


def bit(place: int) -> tuple[int, int, int]:
    folded: int = place % WORD_BITS
    guarded: int = 1 << place if 0 <= place < WORD_BITS else 0
    return guarded, 1 << folded, 1 << min(abs(place), 62)


def is_plain(text: str) -> bool:
    return text.isascii()


def has(sizes: AnySize, size: int) -> bool:
    return bool(sizes >> size & 1)


def by_keyword(number: int, *more: int, scale: float = 0.5) -> float:
    def scaled(each: int) -> float:
        return each * scale

    return sum(scaled(each) for each in (number, *more))


class Counter:
    def __init__(self, start: int) -> None:
        self._counts: Ints = Ints(1)
        self._counts.at[0] = start

    def step(self, by: int) -> int:
        self._counts.at[0] += by
        return self._counts.at[0]

    @property
    def count(self) -> int:
        return self._counts.at[0]

    @staticmethod
    def twice(number: int) -> int:
        return 2 * number


class Doubler(Counter):
    def __init__(self, start: int) -> None:
        super().__init__(start + 1)

    def step(self, by: int) -> int:
        return super().step(Counter.twice(by))


class Later(Doubler):
    def __init__(self, start: int) -> None:
        Doubler.__init__(self, start + 10)


def inherit(start: int, by: int) -> tuple[int, int]:
    counter: Counter = Doubler(start) if by % 2 else Later(start)
    return counter.step(by), counter.count


class Range:
    def __init__(self, low: int, high: int = 9) -> None:
        if low > high:
            raise ValueError("it is empty")
        self.low: int = low
        self.high: int = high


class SameRange(Range):
    pass


def construct(low: int, high: int) -> list[tuple[str, int, int]]:
    made = [Range(low, high), Range(high=high, low=low), SameRange(low, high), Range(low)]
    return [(type(each).__name__, each.low, each.high) for each in made]


def count(start: int, step: int) -> tuple[list[float], int]:
    seen: list[float] = []
    for number in range(start, 5, step):
        seen += [number // 3, number % 3, number / 2, number * number]
    last = -1
    for last in range(start):
        seen.append(last)
    return seen, last


def read(index: int) -> float:
    numbers: Floats = Floats(2)
    return numbers.at[index]


def write(index: int) -> None:
    numbers: Ints = Ints(2)
    numbers.at[index] += 1


def multiply(one: int, other: int) -> int:
    return one * other


class Link:
    def __init__(self) -> None:
        self.length: int = 0
        self.after: Link | None = None


def size_of(record: Any) -> Any:
    return record.size


def follow_none() -> int:
    return Link().after.length
