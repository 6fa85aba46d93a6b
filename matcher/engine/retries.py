"""The tickets whose search gave up, and when each is to be tried again."""

from collections import deque
from heapq import heapify, heappop, heappush
from math import inf
from typing import Any

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import RESTING

# The pause before the first second try. Each later pause is this many times the one before.
FIRST_PAUSE_SEC = 0.5
PAUSE_GROWTH = 1.5
LONGEST_PAUSE_SEC = 60.0
SPARE_RETRIES = 64


class Retries:
    def __init__(self) -> None:
        self.last_given_up_at: float = -inf
        self._by_due: list[Any] = []  # a heap of (due, order, searches given up, entry)
        # Those that are due after only one try. They are the likeliest to have a lobby, and the
        # newest most of all, so they are taken first and from the end.
        self._overdue_once: list[Any] = []
        self._overdue_often: deque[Any] = deque()

    def next_due(self) -> float:
        if self._overdue_once or self._overdue_often:
            return self.last_given_up_at
        due: float = self._by_due[0][0] if self._by_due else inf
        return due

    def add(self, entry: Entry, now: float) -> None:
        pause_sec: float = FIRST_PAUSE_SEC
        for _ in range(min(entry.searches_given_up - 1, 20)):
            pause_sec = min(pause_sec * PAUSE_GROWTH, LONGEST_PAUSE_SEC)
        self.last_given_up_at = now
        heappush(self._by_due, (now + pause_sec, entry.order, entry.searches_given_up, entry))

    def take(self, now: float, most: int) -> list[Entry]:
        while self._by_due and self._by_due[0][0] <= now:
            item = heappop(self._by_due)
            (self._overdue_once if item[2] == 1 else self._overdue_often).append(item)
        due: list[Entry] = []
        while len(due) < most and (self._overdue_once or self._overdue_often):
            item = self._overdue_once.pop() if self._overdue_once else self._overdue_often.popleft()
            if _is_wanted(item):
                due.append(item[3])
        return due

    def tidy(self, waiting: int) -> None:
        """Let go of the tickets that have ended."""
        held: int = len(self._by_due) + len(self._overdue_once) + len(self._overdue_often)
        if held > 2 * waiting + SPARE_RETRIES or (held and not waiting):
            self._by_due = [item for item in self._by_due if _is_wanted(item)]
            heapify(self._by_due)
            self._overdue_once = [item for item in self._overdue_once if _is_wanted(item)]
            self._overdue_often = deque([item for item in self._overdue_often if _is_wanted(item)])


def _is_wanted(item: tuple[float, int, int, Entry]) -> bool:
    entry: Entry = item[3]
    return entry.state == RESTING and entry.searches_given_up == item[2]
