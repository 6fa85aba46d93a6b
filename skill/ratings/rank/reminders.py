"""Who is next to decay."""

import heapq
import math


class Reminders:
    """When to look at each player again. One that comes too early does no harm.

    So a game, which only puts decay off, costs nothing here, and the idle are found without a scan.
    """

    def __init__(self) -> None:
        self._heap: list[tuple[float, str]] = []
        self._earliest: dict[str, float] = {}

    def add(self, name: str, at: float) -> None:
        if at < self._earliest.get(name, math.inf):
            self._earliest[name] = at
            heapq.heappush(self._heap, (at, name))

    def has_one_before(self, now: float) -> bool:
        return bool(self._heap) and self._heap[0][0] < now

    def pop_before(self, now: float) -> tuple[float, str] | None:
        if not self.has_one_before(now):
            return None
        at, name = heapq.heappop(self._heap)
        if self._earliest.get(name) == at:
            del self._earliest[name]
        return at, name

    def forget(self, name: str) -> None:
        if self._earliest.pop(name, None) is not None:
            self._heap = [reminder for reminder in self._heap if reminder[1] != name]
            heapq.heapify(self._heap)
