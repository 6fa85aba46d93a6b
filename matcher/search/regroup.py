"""Seats more players in duels by swapping partners, so that no one loses a seat.

From a player left over, follow "could play a seated player, whose partner could play another..."
until the chain reaches a second player left over. This is an augmenting path, searched breadth
first without shrinking odd cycles and within a fixed number of steps, so a few may be missed.
"""

import numpy as np

from evenmatch.matcher.index.bits import members, positions_in, to_set
from evenmatch.matcher.search.plans import Match
from evenmatch.matcher.search.search import Search

STEPS_PER_CHAIN = 400
STEPS_PER_FRAME = 3000

# Each is a duel's place among the matches, and the two who would play it instead.
Swaps = tuple[tuple[int, int, int], ...]


def regroup_duels(search: Search) -> None:
    frame = search.frame
    duellists = search.allowing[2] & search.bounds.up_to[1]
    if not duellists or not search.matches:
        return
    taken = to_set(np.frombuffer(search.taken, np.bool_))
    single = duellists & to_set(np.array([not entry.shares_player for entry in frame.entries]))
    left = single & ~taken
    if left & left - 1:
        _Duels(search, single & taken, left).extend()


class _Duels:
    def __init__(self, search: Search, seated: int, left: int) -> None:
        self._search, self._frame, self._seated, self._left = search, search.frame, seated, left
        self._steps = STEPS_PER_FRAME
        # For each ticket in a duel, where that duel is among the search's matches.
        self._duel_of = {
            pick: number
            for number, match in enumerate(search.matches)
            if len(match.picks) == 2 and not match.roster
            for pick in match.picks
        }

    def extend(self) -> None:
        for start in sorted(members(self._left), key=self._frame.ranks.__getitem__):
            if self._left >> start & 1:
                self._left ^= 1 << start
                if self._left and self._steps > 0:
                    self._chain_from(start)

    def _chain_from(self, start: int) -> None:
        frame, search = self._frame, self._search
        steps = min(STEPS_PER_CHAIN, self._steps)
        unseen, freed_rows = self._seated, {frame.rows[start]}
        # Each link: who is now free, and the duels that would be replaced on the way there.
        links: list[tuple[int, Swaps]] = [(start, ())]
        for free, swaps in links:
            neighbours = frame.neighbours[frame.rows[free]]
            for end in members(neighbours & self._left):
                if (last := search.pair(free, end)) and self._swap(swaps, last):
                    search.taken[start] = search.taken[end] = True
                    self._left ^= 1 << end
                    self._seated |= 1 << start | 1 << end
                    return
            if steps <= 0:
                continue
            reached = neighbours & unseen
            for number, _, _ in swaps:
                for on_chain in search.matches[number].picks:
                    reached ^= reached & 1 << on_chain
            unseen ^= reached
            opponents = positions_in(reached) if reached else ()
            steps, self._steps = steps - len(opponents), self._steps - len(opponents)
            for opponent in opponents:
                if (duel := self._duel_of.get(opponent)) is not None:
                    partner = sum(search.matches[duel].picks) - opponent
                    if frame.rows[partner] not in freed_rows and self._seated >> partner & 1:
                        freed_rows.add(frame.rows[partner])
                        links.append((partner, (*swaps, (duel, free, opponent))))

    def _swap(self, swaps: Swaps, last: Match) -> bool:
        matches = self._search.matches
        changed = {len(matches): last}
        for number, first, second in swaps:
            if (duel := self._search.pair(first, second)) is None:
                return False
            changed[number] = duel
        matches.append(last)
        for number, duel in changed.items():
            matches[number] = duel
            self._duel_of.update(dict.fromkeys(duel.picks, number))
        return True
