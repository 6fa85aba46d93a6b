"""The numbers that rules keep of each ticket, and how those of several tickets are tallied."""

from math import inf
from zlib import crc32

from evenmatch.kernel.arrays import Floats, Ints, whole

# How a column is tallied.
SUM = 0
LOWEST = 1
HIGHEST = 2
SHARED_BITS = 3
NOT_TALLIED = 4

# Every queue has these columns.
SEATS = 0
PLAYERS = 1
STRENGTH = 2  # rating plus form, summed over the players
NO_COLUMN = -1

# A float holds this many bits exactly.
BITS = 52
EVERY_BIT = 4503599627370495
MOST_NAMES_REMEMBERED = 4096
# A value exactly at a limit is allowed, whatever rounding did to it.
TOLERANCE = 1e-9


class Tallied:
    """Some columns, sorted by how each is tallied, so that they add up quickly."""

    def __init__(self, fold_of: list[int], some: list[int]) -> None:
        self._columns: Ints = Ints(len(some))
        self._ends: Ints = Ints(NOT_TALLIED)  # where the columns of each fold end
        count: int = 0
        for fold in range(NOT_TALLIED):
            for column in some:
                if fold_of[column] == fold:
                    self._columns.at[count] = column
                    count += 1
            self._ends.at[fold] = count

    def add(self, into: Floats, tally: Floats, more: Floats) -> None:
        columns, ends = self._columns, self._ends
        for n in range(ends.at[SUM]):
            at: int = columns.at[n]
            into.at[at] = tally.at[at] + more.at[at]
        for n in range(ends.at[SUM], ends.at[LOWEST]):
            at = columns.at[n]
            into.at[at] = min(tally.at[at], more.at[at])
        for n in range(ends.at[LOWEST], ends.at[HIGHEST]):
            at = columns.at[n]
            into.at[at] = max(tally.at[at], more.at[at])
        for n in range(ends.at[HIGHEST], ends.at[SHARED_BITS]):
            at = columns.at[n]
            into.at[at] = whole(tally.at[at]) & whole(more.at[at])


class Columns:
    def __init__(self) -> None:
        self.count: int = 0
        self.facts: int = 0
        self.serials: int = 0  # the numbers given so far to kinds, to key their verdicts by
        self.empty: Floats = Floats(1)
        self._fold_of: list[int] = []
        self.tallied: Tallied = Tallied([], [])
        self.claim_several([SUM, SUM, SUM])  # SEATS, PLAYERS and STRENGTH

    def claim(self, fold: int) -> int:
        return self.claim_several([fold])

    def claim_several(self, folds: list[int]) -> int:
        """Returns the first. The others follow it."""
        self._fold_of += folds
        self.count = len(self._fold_of)
        self.empty = Floats(self.count)
        for column in range(self.count):
            self.empty.at[column] = (0.0, inf, -inf, EVERY_BIT, 0.0)[self._fold_of[column]]
        self.tallied = Tallied(self._fold_of, list(range(self.count)))
        return self.count - len(folds)

    def tallying(self, some: list[int]) -> Tallied:
        return Tallied(self._fold_of, some)

    def claim_fact(self) -> int:
        """A place among a kind's facts, for what is no number."""
        self.facts += 1
        return self.facts - 1

    def new(self) -> Floats:
        tally = Floats(self.count)
        self.copy(tally, self.empty)
        return tally

    def copy(self, into: Floats, tally: Floats) -> None:
        for column in range(self.count):
            into.at[column] = tally.at[column]

    def add(self, into: Floats, tally: Floats, more: Floats) -> None:
        self.tallied.add(into, tally, more)


def bit_of_name(name: object) -> int:
    """One of BITS, by a hash. Tickets with no bit in common have no name in common, which rules
    most of them out quickly. A bit in common proves nothing, since names share bits."""
    known = _BITS_OF_NAMES.get(name)
    if known is not None:
        return known
    if len(_BITS_OF_NAMES) >= MOST_NAMES_REMEMBERED:
        _BITS_OF_NAMES.clear()
    # Python's own hash of a text differs from run to run. That of a number does not.
    spelling: object = name if isinstance(name, str) else hash(name)
    if isinstance(name, frozenset):
        spelling = sorted(name)
    number: int = crc32(str(spelling).encode(errors="replace"))
    bit: int = 1 << number % BITS
    _BITS_OF_NAMES[name] = bit
    return bit


def mean_strength(tally: Floats) -> float:
    return tally.at[STRENGTH] / tally.at[PLAYERS]


_BITS_OF_NAMES: dict[object, int] = {}
