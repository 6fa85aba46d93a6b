"""Hands out kinds by their longest wait, sorting no more of them than are taken."""

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.matcher.engine.ordering import longer_floats, longer_ints
from evenmatch.matcher.store.entry import Kind

FIRST_HEAP_PLACES = 32


class WaitHeap:
    """A binary heap. Each of its places has a wait, and the number of a kind."""

    def __init__(self) -> None:
        self.count: int = 0
        self._kinds: list[Kind] = []
        self._room: int = FIRST_HEAP_PLACES
        self._since: Floats = Floats(FIRST_HEAP_PLACES)
        self._order: Ints = Ints(FIRST_HEAP_PLACES)
        self._number: Ints = Ints(FIRST_HEAP_PLACES)

    def clear(self) -> None:
        if self._kinds:
            self._kinds, self.count = [], 0

    def has_one_before(self, since: float, order: int) -> bool:
        return self.count > 0 and self._waited_longer(0, since, order)

    def push(self, kind: Kind, since: float, order: int) -> None:
        if self.count == self._room:
            self._since = longer_floats(self._since, self._room)
            self._order = longer_ints(self._order, self._room)
            self._number = longer_ints(self._number, self._room)
            self._room *= 2
        at: int = self.count
        while at and not self._waited_longer((at - 1) >> 1, since, order):
            self._move((at - 1) >> 1, at)
            at = (at - 1) >> 1
        self._since.at[at], self._order.at[at], self._number.at[at] = since, order, len(self._kinds)
        self._kinds.append(kind)
        self.count += 1

    def pop(self) -> Kind:
        first: int = self._number.at[0]
        self.count -= 1
        last: int = self.count
        at: int = 0
        while 2 * at + 1 < last:
            child: int = 2 * at + 1
            if self._waited_longer(child + 1, self._since.at[child], self._order.at[child]):
                child += 1
            if not self._waited_longer(child, self._since.at[last], self._order.at[last]):
                break
            self._move(child, at)
            at = child
        self._move(last, at)
        return self._kinds[first]

    def _waited_longer(self, at: int, since: float, order: int) -> bool:
        own: float = self._since.at[at]
        return own < since or (own == since and self._order.at[at] < order)

    def _move(self, source: int, target: int) -> None:
        self._since.at[target] = self._since.at[source]
        self._order.at[target] = self._order.at[source]
        self._number.at[target] = self._number.at[source]
