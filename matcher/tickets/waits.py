"""Estimates a new ticket's wait from the recent waits of tickets like it."""

from math import floor
from typing import Any

from evenmatch.matcher.rules.region import nearest_region
from evenmatch.matcher.store.entry import Entry

RECENT_SEC = 900.0
RATING_BAND = 200
NEWEST_WEIGHT = 0.2
MOST_GROUPS = 4096
# A big sweep teaches no more than an even sample of it does.
MOST_LESSONS = 64


class Average:
    def __init__(self, wait_sec: float, at: float) -> None:
        self.wait_sec: float = wait_sec
        self.at: float = at


class WaitEstimates:
    """A moving average of waits for each group of alike tickets, and for ever wider groups."""

    def __init__(self) -> None:
        self._averages: dict[Any, Average] = {}

    def learn(self, entries: list[Entry], now: float) -> None:
        for entry in entries[:: len(entries) // MOST_LESSONS + 1]:
            wait_sec: float = now - entry.since
            for group in _groups(entry):
                average = self._averages.get(group)
                if average is None or now - average.at > RECENT_SEC:
                    self._averages[group] = Average(wait_sec, now)
                else:
                    average.wait_sec += NEWEST_WEIGHT * (wait_sec - average.wait_sec)
                    average.at = now
        if len(self._averages) > MOST_GROUPS:
            by_age = sorted([(each.at, n) for n, each in enumerate(self._averages.values())])
            groups = list(self._averages)
            for _, n in by_age[: len(groups) - MOST_GROUPS // 2]:
                del self._averages[groups[n]]

    def estimate(self, entry: Entry, now: float) -> float | None:
        if self._averages:
            for group in _groups(entry):
                average = self._averages.get(group)
                if average is not None and now - average.at <= RECENT_SEC:
                    return floor(average.wait_sec * 10 + 0.5) / 10
        return None


def _groups(entry: Entry) -> tuple[Any, ...]:
    """From the most alike to the least."""
    queries = entry.terms.queries
    band = entry.rating and entry.rating // RATING_BAND
    role = entry.roles and entry.roles.get(entry.players[0], ())[:1]
    party = (entry.backfill is None and len(entry.players), role or None, entry.flexible is None)
    place = (party, band, nearest_region(entry))
    return (place, queries[0].query if queries else "", None, None), place, party, ()
