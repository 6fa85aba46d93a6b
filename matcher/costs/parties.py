"""Keeps each size of party near the queue's mean wait, and learns how near it is.

Otherwise the mean could be met by seating five-stacks at once, while solos wait twice as long.
"""

from math import exp, log
from typing import Any

from evenmatch.kernel.arrays import Floats
from evenmatch.matcher.index.room import PARTY_SIZES, Room, party_class
from evenmatch.matcher.store.entry import Entry

# Before anything is learned, a party pays its size to this power: it is a little harder to seat.
PARTY_POWER = 0.1
PLAYERS_REMEMBERED = 4000.0
# A size's response time: as long as it takes so many of its tickets to come, or so many waits.
TICKETS_TO_ANSWER = 40.0
WAITS_TO_ANSWER = 1.5
# The log of a size's price settles at this many times the share by which it waits too long.
FIRMNESS = 2.0
MOST_PARTY_TRIM = 3.0


class PartyWaits:
    """Each array has a place for each size of party."""

    def __init__(self) -> None:
        self._came: Floats = Floats(PARTY_SIZES)  # players, fading
        self._trim: Floats = Floats(PARTY_SIZES)
        # Seconds waited of late: by this size, scaled up to a whole queue of it, and by everyone.
        self._own_waited: Floats = Floats(PARTY_SIZES)
        self._all_waited: Floats = Floats(PARTY_SIZES)
        self._price: Floats = Floats(PARTY_SIZES)
        self._set_prices()

    def note(self, entry: Entry) -> None:
        self._came.at[party_class(entry)] += len(entry.players)

    def price(self, size: int) -> float:
        """What the players of one `party_class` pay, where the usual player pays 1."""
        return self._price.at[size]

    def wait_ratio(self, entry: Entry) -> float:
        """How long its size waits, where the usual player waits 1."""
        size: int = party_class(entry)
        waited: float = self._all_waited.at[size]
        return self._own_waited.at[size] / waited if waited and self._own_waited.at[size] else 1.0

    def advance(self, seconds: float, room: Room, per_sec: float, aim_sec: float) -> None:
        came: float = 0.0
        for size in range(PARTY_SIZES):
            came += self._came.at[size]
        for size in range(PARTY_SIZES):
            if self._came.at[size] > 0:
                self._learn(size, self._came.at[size] / came, seconds, room, per_sec, aim_sec)
            if came > PLAYERS_REMEMBERED:
                self._came.at[size] *= PLAYERS_REMEMBERED / came
        self._set_prices()

    def stored(self) -> list[Any]:
        came, trim = self._came, self._trim
        own, everyone = self._own_waited, self._all_waited
        return [[came.at[n], trim.at[n], own.at[n], everyone.at[n]] for n in range(PARTY_SIZES)]

    def restore(self, stored: list[Any]) -> None:
        for size in range(len(stored)):
            came, trim, own, everyone = stored[size]
            self._came.at[size], self._trim.at[size] = came, trim
            self._own_waited.at[size], self._all_waited.at[size] = own, everyone
        self._set_prices()

    def _learn(
        self, size: int, share: float, seconds: float, room: Room, per_sec: float, aim_sec: float
    ) -> None:
        share = max(share, 1e-4)
        answer_sec: float = max(
            TICKETS_TO_ANSWER * (size + 1) / (share * per_sec), WAITS_TO_ANSWER * aim_sec
        )
        seconds = min(seconds, aim_sec)
        # By Little's law, waits are as the numbers waiting over the numbers who come.
        as_whole_queue: float = room.players_by_party.at[size] / share
        too_long: float = (as_whole_queue - room.players) / max(per_sec * aim_sec, room.players)
        trim: float = self._trim.at[size]
        trim += (too_long - trim / FIRMNESS) * seconds / answer_sec
        self._trim.at[size] = min(max(trim, -MOST_PARTY_TRIM), MOST_PARTY_TRIM)
        kept: float = exp(-seconds / answer_sec)
        self._own_waited.at[size] = self._own_waited.at[size] * kept + as_whole_queue * seconds
        self._all_waited.at[size] = self._all_waited.at[size] * kept + room.players * seconds

    def _set_prices(self) -> None:
        players: float = 1.0
        tickets: float = 1.0
        for size in range(PARTY_SIZES):
            players += self._came.at[size]
            tickets += self._came.at[size] / (size + 1)
        for size in range(PARTY_SIZES):
            for_its_size: float = PARTY_POWER * log((size + 1) * tickets / players)
            self._price.at[size] = exp(self._trim.at[size] + for_its_size)
