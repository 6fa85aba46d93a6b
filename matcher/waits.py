"""Estimates a new ticket's wait from the recent waits of tickets like it."""

from collections.abc import Sequence

from evenmatch.matcher.kinds import Skill
from evenmatch.matcher.tickets.entry import Entry

RECENT_SEC = 900.0
RATING_BAND = 200
NEWEST_WEIGHT = 0.2
MAX_GROUPS = 4096
# A big sweep teaches no more than an even sample of it does.
MAX_LESSONS = 64


class WaitEstimates:
    """A moving average of waits for each group of alike tickets, and for ever wider groups."""

    def __init__(self, skill: Skill) -> None:
        self._skill = skill
        self.averages: dict[tuple[object, ...], tuple[float, float]] = {}

    def learn(self, entries: Sequence[Entry], now: float) -> None:
        averages = self.averages
        for entry in entries[:: len(entries) // MAX_LESSONS + 1]:
            wait_sec = now - entry.since
            for group in self._groups(entry):
                average, at = averages.pop(group, (wait_sec, now))
                weight = NEWEST_WEIGHT if now - at <= RECENT_SEC else 1.0
                averages[group] = (average + weight * (wait_sec - average), now)
        for group in list(averages)[:-MAX_GROUPS] if len(averages) > MAX_GROUPS else ():
            del averages[group]

    def estimate(self, entry: Entry, now: float) -> float | None:
        for group in self._groups(entry):
            if (found := self.averages.get(group)) and now - found[1] <= RECENT_SEC:
                return int(found[0] * 10 + 0.5) / 10
        return None

    def _groups(self, entry: Entry) -> tuple[tuple[object, ...], ...]:
        """From the most alike to the least."""
        rating, queries = self._skill.rating(entry), entry.terms.queries
        band = rating and rating // RATING_BAND
        role = entry.roles and entry.roles.get(entry.players[0], ())[:1]
        region = entry.pings and min(entry.pings, key=entry.pings.__getitem__)
        party = (entry.backfill is None and len(entry.players), role or None)
        place = (party, band, region or None)
        return (*place, queries[0].query if queries else ""), place, party, ()
