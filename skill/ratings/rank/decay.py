"""What idleness costs at the top, and who is next to pay.

A rank's decay depends only on the rank after the last game and the time since. So it comes to the
same whether it is worked out each day, once after an outage, or at the player's next game.
"""

import heapq
import math

from evenmatch.schemas.ladder_settings import DecaySettings
from evenmatch.skill.ratings.rank.scale import RankScale

DAY_SEC = 86_400


class Decay:
    def __init__(self, settings: DecaySettings, scale: RankScale) -> None:
        self._lowest = max(scale.start_of_named(settings.from_tier) - 1, 0)
        self._grace_sec = settings.after_days * DAY_SEC
        self._points_per_day = settings.points_per_day

    def reaches(self, total: int) -> bool:
        return total > self._lowest

    def days_in(self, idle_sec: float) -> int:
        """The first day's points go as soon as the grace is over."""
        return max(math.ceil((idle_sec - self._grace_sec) / DAY_SEC), 0)

    def idle_sec_before_next(self, days: int) -> float:
        return self._grace_sec + days * DAY_SEC

    def after(self, days: int, total: int) -> int:
        """It stops at one place for all, so that no one ends higher for having begun lower."""
        return max(total - days * self._points_per_day, min(total, self._lowest))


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
