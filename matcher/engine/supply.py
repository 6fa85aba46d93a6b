"""What some candidates could add to a lobby, summed up so that a dead end shows at once."""

from evenmatch.kernel.arrays import Floats
from evenmatch.matcher.engine.columns import Columns, Tallied
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.packings import PartyCount
from evenmatch.matcher.store.entry import Kind

# Numbers of seats under this are kept as the bits of one machine word.
WORD_BITS = 30
WORD_MASK = 0x3FFFFFFF


class Supply:
    def __init__(self, demands: Demands) -> None:
        columns = demands.columns
        self.tally: Floats = columns.new()  # of only the columns that constraints read of it
        self.seats: int = 0  # the most that a lobby could take of them
        self.sole_seats: int = 0  # a bit for each that they could take; see clashes.py
        self.party_sizes: int = 0  # a bit for each size of party among them
        self.parties: PartyCount = PartyCount()
        self.latest_rung: int = 0
        self._sums: int = 1  # a bit for each number of seats that whole parties add up to
        self._columns: Columns = columns
        self._tallied: Tallied = columns.tallying(sorted(demands.supply_columns))
        self._keeps_tally: bool = bool(demands.supply_columns)
        self._heeds_queries: bool = demands.heeds_queries

    def clear(self) -> None:
        self.seats = self.sole_seats = self.party_sizes = self.latest_rung = 0
        self._sums = 1
        self.parties.clear()
        if self._keeps_tally:
            self._columns.copy(self.tally, self._columns.empty)

    def add(self, kind: Kind) -> None:
        seats: int = kind.seats
        self.latest_rung = max(self.latest_rung, kind.rung)
        self.parties.add(seats)
        if self._keeps_tally:
            self._tallied.add(self.tally, self.tally, kind.numbers)
        if kind.sole_seat and self._heeds_queries:
            if self.sole_seats & kind.sole_seat:
                return
            self.sole_seats |= kind.sole_seat
        self.seats += seats
        if seats < WORD_BITS:
            self._sums = (self._sums | self._sums << seats) & WORD_MASK
            self.party_sizes |= 1 << seats

    def can_fill(self, seats: int) -> bool:
        """Exactly, with whole parties."""
        if seats < WORD_BITS:
            return self._sums >> seats & 1 == 1
        return self.seats >= seats
