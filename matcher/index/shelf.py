"""A row of kinds that can fill the same seats, in order of one number and then of wait."""

from typing import Any

from evenmatch.matcher.store.entry import Kind

# A shelf is a linked list. About one kind in this many is also in a sorted list of signposts, so
# that a place is found by a binary search and a short walk.
KINDS_PER_SIGNPOST = 13


class Shelf:
    """`axis` names the property whose value is each kind's place. With none, the place is the
    rating in a rated queue, and otherwise 0 for all."""

    def __init__(
        self, label: Any, group_label: Any, owner: Any, axis: str | None, seats: int
    ) -> None:
        self.label: Any = label
        self.group_label: Any = group_label
        self.owner: Any = owner
        self.axis: str | None = axis
        self.seats: int = seats  # of each of its kinds
        self.first: Kind | None = None
        self._signposts: list[Kind] = []
        self._last: Kind | None = None

    def add(self, kind: Kind) -> None:
        before = self._last
        if before is not None and not _is_below(before, kind.place, kind.since, kind.order):
            before = self.last_below(kind.place, kind.since, kind.order)
        after = self.first if before is None else before.after
        kind.shelf = self
        self._join(before, kind)
        self._join(kind, after)
        if kind.order % KINDS_PER_SIGNPOST == 0:
            self._signposts.insert(self._signposts_below(kind.place, kind.since, kind.order), kind)

    def remove(self, kind: Kind) -> None:
        if kind.order % KINDS_PER_SIGNPOST == 0:
            at: int = self._signposts_below(kind.place, kind.since, kind.order)
            while self._signposts[at] is not kind:
                at += 1
            del self._signposts[at]
        self._join(kind.before, kind.after)
        kind.before = kind.after = kind.shelf = None

    def last_below(self, place: float, since: float, order: int) -> Kind | None:
        passed: int = self._signposts_below(place, since, order)
        found: Kind | None = self._signposts[passed - 1] if passed else None
        ahead = self.first if found is None else found.after
        while ahead is not None and _is_below(ahead, place, since, order):
            found, ahead = ahead, ahead.after
        return found

    def _signposts_below(self, place: float, since: float, order: int) -> int:
        low: int = 0
        high: int = len(self._signposts)
        while low < high:
            middle: int = (low + high) >> 1
            if _is_below(self._signposts[middle], place, since, order):
                low = middle + 1
            else:
                high = middle
        return low

    def _join(self, before: Kind | None, after: Kind | None) -> None:
        if before is None:
            self.first = after
        else:
            before.after = after
        if after is None:
            self._last = before
        else:
            after.before = before


def _is_below(kind: Kind, place: float, since: float, order: int) -> bool:
    if kind.place != place:
        return kind.place < place
    return kind.since < since or (kind.since == since and kind.order < order)
