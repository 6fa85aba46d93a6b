"""Everyone who can be picked in one queue of one pool."""

from evenmatch.kernel.arrays import Ints
from evenmatch.matcher.index.line import Line
from evenmatch.matcher.index.shelves import Shelves
from evenmatch.matcher.store.entry import Entry, Kind

# Players are counted by the size of their party. Larger parties count as of this size.
PARTY_SIZES = 6


class Room:
    def __init__(self, is_rated: bool) -> None:
        self.is_rated: bool = is_rated
        self.tickets: Shelves = Shelves()
        self.backfills: Shelves = Shelves()
        self.line: Line = Line()
        self.players: int = 0  # without those of backfills
        self.players_by_party: Ints = Ints(PARTY_SIZES)
        self._turns: int = 0

    def next_turn(self) -> int:
        """A number, over 0, with which a turn can mark the tickets that it has dealt with."""
        self._turns += 1
        return self._turns

    def enter(self, entry: Entry, kind: Kind) -> None:
        kind.append(entry)
        if kind.shelf is None:
            self._shelves_of(entry).add(kind, entry, self.is_rated)
        if kind.other_castings is not None:
            for casting in kind.other_castings:
                stand_in = entry.stand_in(casting)
                casting.append(stand_in)
                self.tickets.add(casting, stand_in, self.is_rated)
        self.line.join(entry)
        self._count(entry, 1)

    def leave(self, entry: Entry) -> None:
        kind = entry.kind
        if kind.holds(entry):
            kind.remove(entry)
            self.line.leave()
            self._count(entry, -1)
            if kind.first is None:
                self._shelves_of(entry).remove(kind)
            if kind.other_castings is not None:
                for casting in kind.other_castings:
                    assert casting.first is not None
                    casting.remove(casting.first)
                    self.tickets.remove(casting)

    def count_players(self, entry: Entry, sign: int) -> None:
        players: int = sign * len(entry.players)
        self.players += players
        self.players_by_party.at[party_class(entry)] += players

    def _shelves_of(self, entry: Entry) -> Shelves:
        return self.tickets if entry.backfill is None else self.backfills

    def _count(self, entry: Entry, sign: int) -> None:
        if entry.backfill is None:
            self.tickets.seats += sign * entry.kind.seats
            self.count_players(entry, sign)


def party_class(entry: Entry) -> int:
    """From 0, for a solo, to under PARTY_SIZES."""
    return min(len(entry.players), PARTY_SIZES) - 1
