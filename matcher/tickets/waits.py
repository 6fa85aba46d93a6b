"""Estimates a new ticket's wait from the recent waits of tickets like it."""

from __future__ import annotations

from math import floor, inf
from typing import Any

from evenmatch.matcher.rules.region import nearest_region
from evenmatch.matcher.store.entry import Entry

RECENT_SEC = 900.0
RATING_BAND = 200
NEWEST_WEIGHT = 0.2
MOST_GROUPS = 4096
# A big sweep teaches no more than an even sample of it does.
MOST_LESSONS = 64
# A ticket's traits run from the broadest to the finest, and a group shares the first so many:
# the same query, the same rating band and region, the same sort of party, or nothing.
SHARED_TRAITS = (6, 5, 3, 0)


class Average:
    def __init__(self, wider: Average | None) -> None:
        self.wait_sec: float = 0.0
        self.at: float = -inf
        self.wider: Average | None = wider  # of the group that this one is part of


class WaitEstimates:
    """A moving average of waits for each group of alike tickets, and for ever wider groups."""

    def __init__(self) -> None:
        self._averages: dict[Any, Average] = {}

    def learn(self, entries: list[Entry], now: float) -> None:
        for entry in entries[:: len(entries) // MOST_LESSONS + 1]:
            wait_sec: float = now - entry.since
            average: Average | None = self._average_of(_traits(entry), 0)
            while average is not None:
                if now - average.at > RECENT_SEC:
                    average.wait_sec = wait_sec
                else:
                    average.wait_sec += NEWEST_WEIGHT * (wait_sec - average.wait_sec)
                average.at, average = now, average.wider
        if len(self._averages) > MOST_GROUPS:
            self._forget_the_oldest()

    def estimate(self, entry: Entry, now: float) -> float | None:
        if self._averages:
            traits = _traits(entry)
            for shared in SHARED_TRAITS:
                average = self._averages.get(traits[:shared])
                if average is not None and now - average.at <= RECENT_SEC:
                    return floor(average.wait_sec * 10 + 0.5) / 10
        return None

    def _average_of(self, traits: tuple[Any, ...], level: int) -> Average:
        group = traits[: SHARED_TRAITS[level]]
        average = self._averages.get(group)
        if average is None:
            wider = self._average_of(traits, level + 1) if group else None
            average = self._averages[group] = Average(wider)
        return average

    def _forget_the_oldest(self) -> None:
        """A group outlasts those within it: it is as recent as any of them, and was made first."""
        by_age = sorted([(each.at, -n) for n, each in enumerate(self._averages.values())])
        groups = list(self._averages)
        for _, negated in by_age[: len(groups) - MOST_GROUPS // 2]:
            del self._averages[groups[-negated]]


def _traits(entry: Entry) -> tuple[Any, ...]:
    queries = entry.terms.queries
    party_size = len(entry.players) if entry.backfill is None else 0
    role = entry.roles and entry.roles.get(entry.players[0], ())[:1]
    band = entry.rating and entry.rating // RATING_BAND
    query = queries[0].query if queries else ""
    return party_size, role or None, entry.flexible is None, band, nearest_region(entry), query
