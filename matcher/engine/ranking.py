"""Puts a ticket's candidates in order: the higher score, the closer rating, the longer wait."""

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.matcher.engine.ordering import longer_floats, longer_ints
from evenmatch.matcher.store.entry import Entry

FIRST_PLACES = 64
# Each candidate has these four keys in a row.
RANK_KEYS = 4
BY_SCORE = 0
BY_DISTANCE = 1
BY_SINCE = 2
BY_ORDER = 3


class Ranking:
    """Keeps the best few of each shelf as a sorted *run*, and then merges the runs.

    Candidates are numbered as they come, and only their numbers are moved about.
    """

    def __init__(self) -> None:
        self.is_full: bool = False  # the run under way
        self._entries: list[Entry] = []
        self._room: int = FIRST_PLACES
        self._keys: Floats = Floats(RANK_KEYS * FIRST_PLACES)
        self._ranked: Ints = Ints(FIRST_PLACES)  # the runs, one after another
        self._merged: Ints = Ints(FIRST_PLACES)
        self._starts: Ints = Ints(FIRST_PLACES)  # of each run in `_ranked`
        self._runs: int = 0
        self._start: int = 0
        self._end: int = 0
        self._most: int = 0

    def start_run(self, most: int) -> None:
        if self._end > self._start:
            self._starts.at[self._runs] = self._start
            self._runs += 1
        self._start, self._most, self.is_full = self._end, most, False

    def keep(self, entry: Entry, score: float, distance: float) -> bool:
        """False if the run is full of better ones. Otherwise it may push out the worst."""
        number: int = self._note(entry, score, distance)
        at: int = self._end
        if self.is_full:
            at -= 1
            if self._is_better(self._ranked.at[at], number):
                return False
        else:
            self._end += 1
            self.is_full = self._end - self._start == self._most
        while at > self._start and not self._is_better(self._ranked.at[at - 1], number):
            self._ranked.at[at] = self._ranked.at[at - 1]
            at -= 1
        self._ranked.at[at] = number
        self._entries.append(entry)
        if number + 2 == self._room:
            self._make_room()
        return True

    def worst(self, key: int) -> float:
        """Of the run under way, which is full."""
        return self._keys.at[RANK_KEYS * self._ranked.at[self._end - 1] + key]

    def worst_beats(self, entry: Entry, score: float, distance: float) -> bool:
        return self._is_better(self._ranked.at[self._end - 1], self._note(entry, score, distance))

    def take_all(self) -> list[Entry]:
        """The best first. It is then empty."""
        self.start_run(0)
        while self._runs > 1:
            self._merge_runs_in_pairs()
        entries, count = self._entries, self._end
        self._entries, self._runs, self._start, self._end = [], 0, 0, 0
        in_place: int = 0
        while in_place < count and self._ranked.at[in_place] == in_place:
            in_place += 1
        if in_place == len(entries):
            return entries
        ordered: list[Entry] = entries[:count]
        for at in range(in_place, count):
            ordered[at] = entries[self._ranked.at[at]]
        return ordered

    def _note(self, entry: Entry, score: float, distance: float) -> int:
        """Writes its keys under the next number, which it keeps only if it is kept."""
        number: int = len(self._entries)
        first: int = RANK_KEYS * number
        self._keys.at[first + BY_SCORE] = score
        self._keys.at[first + BY_DISTANCE] = distance
        self._keys.at[first + BY_SINCE] = entry.in_line_since()
        self._keys.at[first + BY_ORDER] = entry.order
        return number

    def _is_better(self, one: int, other: int) -> bool:
        one, other = RANK_KEYS * one, RANK_KEYS * other
        if self._keys.at[one + BY_SCORE] != self._keys.at[other + BY_SCORE]:
            return self._keys.at[one + BY_SCORE] > self._keys.at[other + BY_SCORE]
        for key in range(BY_DISTANCE, RANK_KEYS):
            if self._keys.at[one + key] != self._keys.at[other + key]:
                return self._keys.at[one + key] < self._keys.at[other + key]
        return False

    def _merge_runs_in_pairs(self) -> None:
        ranked, merged, starts = self._ranked, self._merged, self._starts
        starts.at[self._runs] = starts.at[self._runs + 1] = self._end
        self._runs = (self._runs + 1) // 2
        for run in range(self._runs):
            left: int = starts.at[2 * run]
            middle: int = starts.at[2 * run + 1]
            end: int = starts.at[2 * run + 2]
            right: int = middle
            starts.at[run] = left
            for at in range(starts.at[run], end):
                if right < end and (
                    left == middle or self._is_better(ranked.at[right], ranked.at[left])
                ):
                    merged.at[at] = ranked.at[right]
                    right += 1
                else:
                    merged.at[at] = ranked.at[left]
                    left += 1
        self._ranked, self._merged = merged, ranked

    def _make_room(self) -> None:
        room: int = self._room
        self._keys = longer_floats(self._keys, RANK_KEYS * room)
        self._ranked, self._starts = (
            longer_ints(self._ranked, room),
            longer_ints(self._starts, room),
        )
        self._merged, self._room = Ints(2 * room), 2 * room
