"""Which sizes of party can fill a small lobby's teams. Five duos make ten, but not two fives.

The parties of some tickets are counted in one word, with a field for each size of party. Two such
words are then compared in all their fields at once.
"""

from evenmatch.kernel.arrays import Ints

MOST_PACKED_SEATS = 16
LARGEST_PACKED_PARTY = 8
FIELD_BITS = 7
# The top bit of each field. A subtraction clears it where the field would go below zero.
FIELD_TOPS = 0x81020408102040
# The lowest bit of each field but that of solos.
ODD_PARTIES = 0x2040810204080


class PartyCount:
    """How many parties of each size there are. `word` counts no more than a lobby could hold."""

    def __init__(self) -> None:
        self.word: int = 0
        self._by_size: Ints = Ints(LARGEST_PACKED_PARTY + 1)

    def clear(self) -> None:
        self.word = 0
        for seats in range(LARGEST_PACKED_PARTY + 1):
            self._by_size.at[seats] = 0

    def add(self, seats: int) -> None:
        if seats <= LARGEST_PACKED_PARTY:
            self._by_size.at[seats] += 1
            if self._by_size.at[seats] <= MOST_PACKED_SEATS:
                self.word += one_party(seats)

    def remove(self, seats: int) -> None:
        if seats <= LARGEST_PACKED_PARTY:
            if self._by_size.at[seats] <= MOST_PACKED_SEATS:
                self.word -= one_party(seats)
            self._by_size.at[seats] -= 1


class Packings:
    """Every count of parties that exactly fills teams of these sizes."""

    def __init__(self, teams: list[int]) -> None:
        self._teams: list[int] = teams
        self._count: int = 0  # They are listed only once they are needed.
        self._words: Ints = Ints(0)

    def allow(self, picked: int, to_choose_from: int, in_pairs: bool) -> bool:
        """Whether one has all the picks, and only others that are to be had. With `in_pairs`, it
        must have an even number of each size of party."""
        if not self._count:
            self._list()
        # In an expression, the kernel would take so large a constant for a Python integer.
        tops: int = FIELD_TOPS
        unpaired: int = ODD_PARTIES
        at_most: int = (picked + to_choose_from) | tops
        for n in range(self._count):
            word: int = self._words.at[n]
            tops_left: int = ((word | tops) - picked) & (at_most - word) & tops
            if tops_left == tops and not (in_pairs and word & unpaired):
                return True
        return False

    def _list(self) -> None:
        words: set[int] = {0}
        for seats in self._teams:
            of_team = _ways_to_fill(seats, seats)
            words = {word + more for word in words for more in of_team}
        self._words = Ints(len(words))
        for word in sorted(words):  # The smallest parties come first, as they are the commonest.
            self._words.at[self._count] = word
            self._count += 1


def packings_of(teams: list[int]) -> Packings | None:
    """None where there would be too many to list."""
    is_small: bool = sum(teams) <= MOST_PACKED_SEATS and 1 < max(teams) <= LARGEST_PACKED_PARTY
    return Packings(teams) if is_small else None


def one_party(seats: int) -> int:
    if not 0 < seats <= LARGEST_PACKED_PARTY:
        return 0
    return 1 << min(FIELD_BITS * (seats - 1), 62)


def _ways_to_fill(seats: int, largest: int) -> list[int]:
    if seats == 0 or largest == 1:
        return [seats]
    ways: list[int] = []
    for party in range(1, min(seats, largest) + 1):
        ways += [one_party(party) + rest for rest in _ways_to_fill(seats - party, party)]
    return ways
