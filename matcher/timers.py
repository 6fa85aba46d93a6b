"""Things to look at later, grouped by when."""

from collections.abc import Iterator
from heapq import heappop, heappush
from math import inf
from typing import Generic, TypeVar

Item = TypeVar("Item")

# A time this close counts as reached, so that rounding never costs a ticket its last rung.
EPSILON_SEC = 1e-6


class Timers(Generic[Item]):
    """Nothing is ever cancelled: whoever takes an item checks that it is still wanted."""

    def __init__(self) -> None:
        self._times: list[float] = []
        self._items: dict[float, list[Item]] = {}

    @property
    def next_due(self) -> float:
        return self._times[0] if self._times else inf

    def add(self, due: float, item: Item) -> None:
        if (items := self._items.get(due)) is None:
            self._items[due] = [item]
            heappush(self._times, due)
        else:
            items.append(item)

    def take(self, now: float) -> Iterator[tuple[float, Item]]:
        while self._times and self._times[0] <= now + EPSILON_SEC:
            due = heappop(self._times)
            for item in self._items.pop(due):
                yield due, item
