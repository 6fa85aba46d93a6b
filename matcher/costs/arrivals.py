"""Learns who comes to one queue, and how often: by rating, region, role and party size.

The rate and the regions' shares change within minutes, and are taken from the last few players.
The rest changes slowly, and is taken from many.
"""

from math import exp, sqrt
from typing import Any

from evenmatch.kernel.arrays import Floats, whole
from evenmatch.matcher.rules.region import nearest_region
from evenmatch.matcher.store.entry import Entry

BANDS = 128
BAND_POINTS = 40.0
LOWEST_RATING = -500.0
# An arrival also counts toward the ratings about this near, and a little toward all.
BLUR_POINTS = 50.0
PLAYERS_IN_RATE = 200.0
SHORTEST_RATE_SEC = 10.0
LONGEST_RATE_SEC = 600.0
# Every so many players the rate is checked, and forgotten if it is out by this factor.
PLAYERS_IN_CHECK = 40.0
SHORTEST_CHECK_SEC = 2.0
SUDDEN = 2.5
PLAYERS_IN_SHAPE = 4000.0
# Before anything is known, a queue is taken to have been empty for this long.
EMPTY_AT_FIRST_SEC = 5.0
MOST_NAMES = 64


class Arrivals:
    """Each count is of players, and fades."""

    def __init__(self) -> None:
        self.lately: float = 0.0
        self.lately_sec: float = EMPTY_AT_FIRST_SEC
        self.by_region: dict[str, float] = {}
        self.seen: float = 0.0
        self.tickets: float = 0.0
        self.by_role: dict[str, float] = {}
        self._unchecked: float = 0.0  # since the rate was last checked
        self._unchecked_sec: float = 0.0
        self._by_band: Floats = Floats(BANDS)
        self._blur: Floats = Floats(BANDS)
        for apart in range(BANDS):
            off: float = apart * BAND_POINTS / BLUR_POINTS
            self._blur.at[apart] = 1 / ((1 + off * off) * (1 + off * off))
        self._in_bands: float = 0.0
        # A rarity is one over the square root of a share of the players. These are their means.
        self._usual_rarity: float = 1.0
        self._regions_rarity: float = 1.0
        self._is_stale: bool = True

    def note(self, entry: Entry, late_sec: float) -> None:
        """`late_sec` is how long before the last `pass_time` the ticket was made.

        A backlog counts as having come when it was made, and not as a burst.
        """
        players: int = len(entry.players)
        weight: float = 1.0
        if late_sec > self._unchecked_sec + SHORTEST_CHECK_SEC:
            window_sec: float = self._window_sec()
            weight = exp(-late_sec / window_sec)
            self.lately_sec = max(self.lately_sec, window_sec * (1 - weight))
        else:
            self._unchecked += players
        self.lately += weight * players
        self.seen, self.tickets = self.seen + players, self.tickets + 1
        _count(self.by_region, nearest_region(entry) or "", weight * players)
        if entry.roles:
            for listed in entry.roles.values():
                for role in listed:
                    _count(self.by_role, role, 1 / len(listed))
        own: int = _band(entry.rating)
        for band in range(BANDS):
            self._by_band.at[band] += players * self._blur.at[abs(band - own)]
        self._is_stale = True

    def pass_time(self, seconds: float) -> None:
        kept: float = exp(-seconds / self._window_sec())
        self.lately, self.lately_sec = self.lately * kept, self.lately_sec * kept + seconds
        _fade(self.by_region, kept)
        self._unchecked_sec += seconds
        self._check_rate()
        if self.seen > PLAYERS_IN_SHAPE:
            kept = 0.9 * PLAYERS_IN_SHAPE / self.seen
            self.seen, self.tickets = self.seen * kept, self.tickets * kept
            _fade(self.by_role, kept)
            for band in range(BANDS):
                self._by_band.at[band] *= kept
        self._is_stale = True

    def per_sec(self) -> float:
        return (self.lately + 1) / self.lately_sec

    def usual_density(self) -> float:
        """Players a second for each point of rating, near the usual player and in their region."""
        self._sum_up()
        rarity: float = self._usual_rarity * self._regions_rarity
        return self.per_sec() / (BAND_POINTS * rarity * rarity)

    def rarity(self, entry: Entry) -> float:
        """1 for the usual player, and 2 where a quarter as many come."""
        self._sum_up()
        if not self._in_bands:
            return 1.0
        of_rating: float = sqrt(self._in_bands / self._by_band.at[_band(entry.rating)])
        return of_rating / self._usual_rarity

    def regions_rarity_of(self, entry: Entry) -> float:
        in_region: float = self.by_region.get(nearest_region(entry) or "", 0.0)
        return sqrt((self.lately + 1) / (in_region + 1)) / self._regions_rarity

    def crowding(self, entry: Entry, seats: dict[str, int]) -> float:
        """Players for each seat of their least crowded roles, over the same for all roles."""
        if not (seats and entry.roles and self.by_role):
            return 1.0
        per_seat: float = (sum(self.by_role.values()) + len(seats)) / sum(seats.values())
        total: float = 0.0
        for player in entry.players:
            listed = entry.roles.get(player) or seats
            room: float = 0.0
            for role in listed:
                room += seats[role] / (self.by_role.get(role, 0.0) + 1)
            total += 1 / (room * per_seat)
        return total / len(entry.players)

    def stored(self) -> list[Any]:
        bands = [round(self._by_band.at[band], 6) for band in range(BANDS)]
        rate = [self.lately, self.lately_sec, self._unchecked, self._unchecked_sec]
        return [rate, [self.seen, self.tickets, self.by_region, self.by_role, bands]]

    def restore(self, stored: list[Any]) -> None:
        self.lately, self.lately_sec, self._unchecked, self._unchecked_sec = stored[0]
        self.seen, self.tickets, self.by_region, self.by_role, bands = stored[1]
        for band in range(BANDS):
            self._by_band.at[band] = max(bands[band], 1e-9) if self.seen else 0.0

    def _window_sec(self) -> float:
        return min(max(PLAYERS_IN_RATE / self.per_sec(), SHORTEST_RATE_SEC), LONGEST_RATE_SEC)

    def _check_rate(self) -> None:
        came, expected = self._unchecked, self.per_sec() * self._unchecked_sec
        if max(came, expected) < PLAYERS_IN_CHECK or self._unchecked_sec < SHORTEST_CHECK_SEC:
            return
        if came > SUDDEN * expected or expected > SUDDEN * came:
            _fade(self.by_region, came / (self.lately + 1e-9))
            self.lately, self.lately_sec = came, self._unchecked_sec
        self._unchecked = self._unchecked_sec = 0.0

    def _sum_up(self) -> None:
        if not (self._is_stale and self.seen):
            return
        total: float = 0.0
        roots: float = 0.0
        for band in range(BANDS):
            total, roots = total + self._by_band.at[band], roots + sqrt(self._by_band.at[band])
        self._in_bands, self._usual_rarity = total, roots / sqrt(total)
        roots = 0.0
        for players in self.by_region.values():
            roots += sqrt(players / (self.lately + 1e-9))
        self._regions_rarity, self._is_stale = max(roots, 1.0), False


def _band(rating: float) -> int:
    return whole(min(max((rating - LOWEST_RATING) / BAND_POINTS, 0.0), BANDS - 1.0))


def _count(counts: dict[str, float], name: str, more: float) -> None:
    if name in counts or len(counts) < MOST_NAMES:
        counts[name] = counts.get(name, 0.0) + more


def _fade(counts: dict[str, float], kept: float) -> None:
    for name in list(counts):
        counts[name] *= kept
        if counts[name] < 1e-3:
            del counts[name]
