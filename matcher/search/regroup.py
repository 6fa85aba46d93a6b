"""Seats more players in duels by swapping partners, so that no one loses a seat.

From a player left over, follow "could play a seated player, whose partner could play another..."
until the chain reaches a second player left over. This is an augmenting path, searched breadth
first without shrinking odd cycles and within a fixed number of steps, so a few may be missed.
"""

import numpy as np

from evenmatch.matcher.index.bits import members, to_set
from evenmatch.matcher.search.plans import Match
from evenmatch.matcher.search.search import Search

STEPS_PER_CHAIN = 400
STEPS_PER_FRAME = 3000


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
            entry: number
            for number, match in enumerate(search.matches)
            if len(match.entries) == 2 and not match.roster
            for entry in match.entries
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
        # Each link: who is now free, the tickets on the chain, and the duels that it would replace.
        links: list[tuple[int, int, tuple[tuple[int, int, int], ...]]] = [(start, 0, ())]
        for free, on_chain, swaps in links:
            neighbours = frame.neighbours[frame.rows[free]]
            for end in members(neighbours & self._left):
                if (last := search.pair(free, end)) and self._swap(swaps, last):
                    search.taken[start] = search.taken[end] = True
                    self._left ^= 1 << end
                    self._seated |= 1 << start | 1 << end
                    return
            reached = neighbours & unseen
            reached ^= reached & on_chain
            unseen ^= reached
            for opponent in members(reached) if steps > 0 else ():
                steps, self._steps = steps - 1, self._steps - 1
                number, partner = self._duel(opponent)
                if partner is not None and frame.rows[partner] not in freed_rows:
                    freed_rows.add(frame.rows[partner])
                    chain = on_chain | 1 << opponent | 1 << partner
                    links.append((partner, chain, (*swaps, (number, free, opponent))))

    def _duel(self, position: int) -> tuple[int, int | None]:
        entry = self._frame.entries[position]
        if (number := self._duel_of.get(entry)) is None:
            return 0, None
        first, second = self._search.matches[number].entries
        partner = self._frame.positions[second if first is entry else first]
        return number, partner if self._seated >> partner & 1 else None

    def _swap(self, swaps: tuple[tuple[int, int, int], ...], last: Match) -> bool:
        matches = self._search.matches
        changed = {len(matches): last}
        for number, first, second in swaps:
            if (duel := self._search.pair(first, second)) is None:
                return False
            changed[number] = duel
        matches.append(last)
        for number, duel in changed.items():
            matches[number] = duel
            self._duel_of.update(dict.fromkeys(duel.entries, number))
        return True
