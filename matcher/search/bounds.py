"""Quick proofs that a set of candidates cannot fill the seats that are left."""

from functools import lru_cache

from evenmatch.matcher.search.frame import Frame, Lazy, union
from evenmatch.matcher.search.packing import Spare


class Bounds:
    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        groups = frame.grouped(lambda kind: 0 if kind.is_backfill else kind.party_size)
        self.backfills = groups.pop(0, 0)
        self.by_party_size = by_size = dict(sorted(groups.items(), reverse=True))
        self.largest_party = max(by_size, default=1)
        self.up_to = Lazy[int, int](lambda seats: union(by_size, lambda size: size <= seats))
        self.moves = 0

    def players(self, tickets: int) -> int:
        if self.largest_party == 1:
            return tickets.bit_count()
        return sum([size * (tickets & of).bit_count() for size, of in self.by_party_size.items()])

    def spare(self, tickets: int, seats: int) -> Spare:
        spare = []
        for size, of_size in self.by_party_size.items():
            if size <= seats and (found := tickets & of_size):
                spare.append(
                    (size, 1 if 2 * size > seats else min(found.bit_count(), seats // size))
                )
        return tuple(spare)

    @staticmethod
    @lru_cache(maxsize=4096)
    def can_sum_to(spare: Spare, seats: int) -> bool:
        sums = 1
        for size, count in spare:
            if size == 1:
                return bool(sums >> seats - count & (2 << count) - 1)
            for _ in range(count):
                sums |= sums << size
        return bool(sums >> seats & 1)

    def can_accept_each_other(self, tickets: int, seats: int) -> bool:
        """Deals tickets into sets of rivals. A lobby has at most one ticket from each set."""
        frame = self._frame
        rows, neighbours, twins, sizes = (
            frame.rows,
            frame.neighbours,
            frame.twins,
            frame.party_sizes,
        )
        has_twins = frame.has_twins
        while tickets:
            rivals, largest = tickets, 0
            while rivals:
                self.moves += 1
                pick = rivals.bit_length() - 1
                row, dealt = rows[pick], 1 << pick
                friends = neighbours[row] & rivals
                if has_twins[row] and not friends & dealt:
                    dealt = twins[row] & rivals
                tickets ^= dealt
                rivals ^= friends | dealt
                if sizes[pick] > largest:
                    largest = sizes[pick]
            seats -= largest
            if seats <= 0:
                return True
        return False
