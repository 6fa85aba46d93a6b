"""Seats more players in duels by swapping partners, so that no one loses a seat.

From a player left over, follow "could play a seated player, whose partner could play another..."
until the chain reaches a second player left over. This is an augmenting path, searched breadth
first without shrinking odd cycles and within a fixed number of looks, so a few may be missed.
"""

from math import inf, nan

from evenmatch.kernel.arrays import Floats
from evenmatch.matcher.engine.goal import Attempt
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.search import Search
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.terms import has

LOOKS_PER_DUEL = 100
LOOKS_PER_CHAIN = 20_000
LOOKS_PER_TURN = 400_000


class Regrouper:
    def __init__(self, search: Search, lineups: list[Lineup]) -> None:
        self._search: Search = search
        self._lineups: list[Lineup] = lineups
        self._duels: list[int] = [n for n in range(len(lineups)) if _is_duel(lineups[n])]
        # The players of those duels, two by two.
        self._seated: list[Entry] = [entry for n in self._duels for entry in lineups[n].entries]
        self._looks: int = 0
        # Where each of them stands: in rating, or in the property that the first asks a range of.
        # That rules out most without a look at them. NaN is anywhere.
        self._places: Floats = Floats(0)
        self._is_rated: bool = False
        self._axis: str | None = None

    def seat_more(self, left_over: list[Entry]) -> None:
        """Changes the lineups in place."""
        left = [entry for entry in left_over if self._duels and _wants_duel(entry)]
        if len(left) > 1:
            self._places = Floats(len(self._seated) + len(left))
            self._is_rated, self._axis = left[0].rating is not None, left[0].kind.axis
            self._note_places(0, len(self._seated))
        while len(left) > 1 and self._looks < LOOKS_PER_TURN:
            start = left.pop(0)
            end = self._chain_from(start, left)
            if end is not None:
                left.remove(end)

    def _chain_from(self, start: Entry, ends: list[Entry]) -> Entry | None:
        most_looks: int = self._looks + LOOKS_PER_CHAIN
        # Who is now free, and the duels that would replace others on the way there.
        freed: list[Entry] = [start]
        swaps: list[dict[int, Lineup]] = [{}]
        is_freed: set[Entry] = {start}
        at: int = 0
        while at < len(freed) and self._looks < most_looks:
            free: Entry = freed[at]
            for end in ends:
                last = self._duel(free, end) if at and self._may_meet(free, end) else None
                if last is not None:
                    self._reseat(swaps[at], last)
                    return end
            low: float = -inf
            high: float = inf
            if self._is_rated:
                reach: float = self._search.demands.reach.at[self._search.demands.last_rung]
                low, high = free.kind.place - reach, free.kind.place + reach
            elif self._axis is not None and free.kind.axis is self._axis:
                low, high = free.kind.low, free.kind.high
            for seat in range(len(self._seated)):
                if self._places.at[seat] < low or self._places.at[seat] > high:
                    self._looks += 1
                elif self._may_meet(free, self._seated[seat]):
                    partner: Entry = self._seated[seat ^ 1]
                    is_new: bool = partner not in is_freed and seat >> 1 not in swaps[at]
                    swap = self._duel(free, self._seated[seat]) if is_new else None
                    if swap is not None:
                        freed.append(partner)
                        is_freed.add(partner)
                        swaps.append({**swaps[at], seat >> 1: swap})
            at += 1
        return None

    def _reseat(self, swaps: dict[int, Lineup], last: Lineup) -> None:
        for n, duel in swaps.items():
            self._lineups[self._duels[n]] = duel
            self._seated[2 * n : 2 * n + 2] = duel.entries
            self._note_places(2 * n, 2 * n + 2)
        self._duels.append(len(self._lineups))
        self._lineups.append(last)
        self._seated += last.entries
        self._note_places(len(self._seated) - 2, len(self._seated))

    def _note_places(self, start: int, end: int) -> None:
        for seat in range(start, end):
            kind = self._seated[seat].kind
            self._places.at[seat] = kind.place if self._is_rated or kind.axis is self._axis else nan

    def _may_meet(self, one: Entry, other: Entry) -> bool:
        self._looks += 1
        return one is not other and self._search.demands.get_on(one, other)

    def _duel(self, one: Entry, other: Entry) -> Lineup | None:
        self._looks += LOOKS_PER_DUEL
        pair = [one, other] if one.is_before(other) else [other, one]
        return self._search.finisher.lineup_of(pair, Attempt(None, 0, False))


def _is_duel(lineup: Lineup) -> bool:
    pair = lineup.entries
    return lineup.plan.size == 2 == len(pair) and _is_alone(pair[0]) and _is_alone(pair[1])


def _wants_duel(entry: Entry) -> bool:
    return _is_alone(entry) and has(entry.kind.stage.sizes, 2)


def _is_alone(entry: Entry) -> bool:
    return entry.kind.seats == 1 and entry.backfill is None and not entry.shares_player
