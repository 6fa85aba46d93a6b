"""What idleness costs at the top.

A rank's decay depends only on the rank after the last game and the time since. So it comes to the
same whether it is worked out each day, once after an outage, or at the player's next game.
"""

import math

from evenmatch.schemas.ladder_settings import DecaySettings
from evenmatch.skill.ratings.rank.scale import RankScale

DAY_SEC = 86_400


class Decay:
    def __init__(self, settings: DecaySettings, scale: RankScale) -> None:
        self._lowest: int = max(scale.start_of_named(settings.from_tier) - 1, 0)
        self._grace_sec: float = settings.after_days * DAY_SEC
        self._points_per_day: int = settings.points_per_day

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
