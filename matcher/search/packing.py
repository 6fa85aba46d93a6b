"""Whether parties of given sizes fit into teams, before anyone's rating is looked at."""

from functools import lru_cache

Sizes = tuple[int, ...]
# How many tickets of each party size could be used, largest first.
Spare = tuple[tuple[int, int], ...]

# Past these, exact answers cost more than the search that they save.
MOST_EXACT_PARTIES = 8
MOST_EXACT_SEATS = 24


@lru_cache(maxsize=4096)
def with_party(parties: Sizes, size: int) -> Sizes:
    """Parties are kept largest first. Solos fit anywhere, so they are left out."""
    return parties if size == 1 else tuple(sorted((*parties, size), reverse=True))


@lru_cache(maxsize=4096)
def largest_joiner(parties: Sizes, rooms: Sizes) -> int:
    """The largest party that still fits beside these."""
    for size in range(max(rooms), 1, -1):
        if _packs(with_party(parties, size), rooms):
            return size
    return 1


@lru_cache(maxsize=4096)
def can_finish(parties: Sizes, rooms: Sizes, seats: int, spare: Spare) -> bool:
    """Whether `spare` (size, count) tickets, largest first, can take exactly the seats left."""
    if seats == 0 or sum(rooms) > MOST_EXACT_SEATS:
        return True
    if not spare:
        return False
    (size, count), rest = spare[0], spare[1:]
    if count and size <= min(seats, largest_joiner(parties, rooms)):
        fewer = ((size, count - 1), *rest)
        if can_finish(with_party(parties, size), rooms, seats - size, fewer):
            return True
    return can_finish(parties, rooms, seats, rest)


def holes_can_be_filled(parties: Sizes, room: int, small: dict[int, int]) -> bool:
    """A party over half a team leaves a hole in it that only smaller ones can fill.

    `small` counts, by size, the tickets up to half a team that are picked or could be.
    """
    holes = sorted(room - party for party in parties if room > party > room / 2)
    if sum(hole % 2 for hole in holes) > sum(count for size, count in small.items() if size % 2):
        return False
    return all(
        sum(hole for hole in holes if hole <= most)
        <= sum(size * count for size, count in small.items() if size <= most)
        for most in set(holes)
    )


def most_players(parties: Sizes, room: int, small: dict[int, int], spare: Spare) -> int:
    """No lobby with these parties has more. Large ones count while their holes can be filled."""
    for size, count in spare:
        while count and size > room / 2 and holes_can_be_filled((*parties, size), room, small):
            parties, count = (*parties, size), count - 1
    large = sum(party for party in parties if party > room / 2)
    return large + sum(size * count for size, count in small.items())


def _packs(parties: Sizes, rooms: Sizes) -> bool:
    if not parties:
        return True
    party, rest = parties[0], parties[1:]
    tightest_first = sorted({room for room in rooms if room >= party})
    for room in tightest_first if len(parties) <= MOST_EXACT_PARTIES else tightest_first[:1]:
        team = rooms.index(room)
        if _packs(rest, (*rooms[:team], room - party, *rooms[team + 1 :])):
            return True
    return False
