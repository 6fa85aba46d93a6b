"""A row of kinds that can fill the same seats, in order of one number and then of wait."""

from math import inf
from typing import Any

from evenmatch.matcher.store.entry import Kind

# A shelf is a linked list. About one kind in this many is also in a sorted list of signposts, so
# that a place is found by a binary search and a short walk.
KINDS_PER_SIGNPOST = 13


class Shelf:
    """`axis` names the property whose value is each kind's place. With none, the place is the
    rating in a rated queue, and otherwise 0 for all."""

    def __init__(
        self, label: Any, group_label: Any, group_number: int, owner: Any, axis: str | None,
        seats: int,
    ) -> None:  # fmt: skip
        self.label: Any = label
        self.group_label: Any = group_label
        self.group_number: int = group_number
        self.owner: Any = owner
        self.axis: str | None = axis
        self.seats: int = seats  # of each of its kinds
        self.first: Kind | None = None
        self._signposts: list[Kind] = []
        self._last: Kind | None = None

    def add(self, kind: Kind) -> None:
        before = self._last
        if before is not None and not is_below(before, kind.place, kind.since, kind.order):
            before = self._last_below(kind.place, kind.since, kind.order)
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

    def last_under(self, place: float, hint: Kind) -> Kind | None:
        """The last kind with a lower place. There is no search if `hint` is just after it."""
        is_there: bool = hint.shelf is self and hint.place == place
        if is_there and (hint.before is None or hint.before.place < place):
            return hint.before
        return self._last_below(place, -inf, 0)

    def _last_below(self, place: float, since: float, order: int) -> Kind | None:
        passed: int = self._signposts_below(place, since, order)
        found: Kind | None = self._signposts[passed - 1] if passed else None
        ahead = self.first if found is None else found.after
        behind = self._signposts[passed] if passed < len(self._signposts) else self._last
        if ahead is not None and behind is not None and behind.place - place < place - ahead.place:
            while behind is not None and not is_below(behind, place, since, order):
                behind = behind.before
            return behind
        while ahead is not None and is_below(ahead, place, since, order):
            found, ahead = ahead, ahead.after
        return found

    def _signposts_below(self, place: float, since: float, order: int) -> int:
        low: int = 0
        high: int = len(self._signposts)
        while low < high:
            middle: int = (low + high) >> 1
            if is_below(self._signposts[middle], place, since, order):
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


def is_below(kind: Kind, place: float, since: float, order: int) -> bool:
    if kind.place != place:
        return kind.place < place
    return kind.since < since or (kind.since == since and kind.order < order)
