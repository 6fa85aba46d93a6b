"""The matches whose ids a ladder remembers, so that none is rated twice."""

from collections import OrderedDict
from math import inf

from evenmatch.skill.ratings.values import Seen


class MatchMemory:
    def __init__(self, journal: bool) -> None:
        self.seen: OrderedDict[str, Seen] = OrderedDict()  # by id, oldest first
        self.count: int = 0  # of all the matches that the ladder has had
        self.forgotten_until: float = -inf  # when the last of those that are forgotten ended
        self.changed: dict[str, None] = {}  # a set with an order, kept only with `journal`
        self._journal: bool = journal

    def add(self, match_id: str, seen: Seen, most: int) -> None:
        self.count = seen.number
        self.seen[match_id] = seen
        if self._journal:
            self.changed[match_id] = None
        while len(self.seen) > most:
            self._forget_oldest()

    def forget_before(self, came_at: float) -> None:
        while self.seen and self.seen[next(iter(self.seen))].came_at < came_at:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        match_id, seen = self.seen.popitem(last=False)
        if seen.ended_at is not None:
            self.forgotten_until = max(self.forgotten_until, seen.ended_at)
        if self._journal:
            self.changed[match_id] = None
