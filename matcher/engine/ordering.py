"""Sorting and shuffling that the kernel can compile, and that give the same order on every run."""

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.matcher.store.entry import Entry

# Stretches this short are sorted by insertion, and then merged.
SHORT_STRETCH = 12


class Dice:
    """A linear congruential generator. Its low bits repeat quickly, so they are dropped."""

    def __init__(self, seed: int) -> None:
        self._state: int = seed & 0x7FFFFFFF

    def roll(self, sides: int) -> int:
        self._state = (self._state * 1103515245 + 12345) & 0x7FFFFFFF
        return (self._state >> 8) % sides


def shuffled(entries: list[Entry], dice: Dice) -> list[Entry]:
    mixed: list[Entry] = entries[:]
    for at in range(1, len(mixed)):
        other: int = dice.roll(at + 1)
        mixed[at], mixed[other] = mixed[other], mixed[at]
    return mixed


def lowest_first(entries: list[Entry], keys: Floats) -> list[Entry]:
    """`keys` has a number for each entry. Equal ones keep their order."""
    places: Ints = sorted_places(keys, len(entries))
    ordered: list[Entry] = []
    for at in range(len(entries)):
        ordered.append(entries[places.at[at]])
    return ordered


def sorted_places(keys: Floats, count: int) -> Ints:
    """The places of the first `count` keys, from that of the lowest key to that of the highest."""
    places: Ints = Ints(count)
    for place in range(count):
        at: int = place
        while at % SHORT_STRETCH and keys.at[place] < keys.at[places.at[at - 1]]:
            places.at[at] = places.at[at - 1]
            at -= 1
        places.at[at] = place
    stretch: int = SHORT_STRETCH
    while stretch < count:
        places = _merged_stretches(keys, places, count, stretch)
        stretch *= 2
    return places


def _merged_stretches(keys: Floats, places: Ints, count: int, stretch: int) -> Ints:
    merged: Ints = Ints(count)
    start: int = 0
    while start < count:
        middle: int = min(start + stretch, count)
        end: int = min(middle + stretch, count)
        left: int = start
        right: int = middle
        for at in range(start, end):
            if right < end and (
                left == middle or keys.at[places.at[right]] < keys.at[places.at[left]]
            ):
                merged.at[at] = places.at[right]
                right += 1
            else:
                merged.at[at] = places.at[left]
                left += 1
        start = end
    return merged


def longer_floats(array: Floats, length: int) -> Floats:
    """A copy of twice its length."""
    longer: Floats = Floats(2 * length)
    for at in range(length):
        longer.at[at] = array.at[at]
    return longer


def longer_ints(array: Ints, length: int) -> Ints:
    longer: Ints = Ints(2 * length)
    for at in range(length):
        longer.at[at] = array.at[at]
    return longer
