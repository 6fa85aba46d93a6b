"""One queue's waiting kinds, sorted so that a search need not look at them all.

A *term group* holds the kinds whose queries require the same terms (`+properties.mode:ranked`), and
that have the same values for those properties themselves. One look rules out a whole group. Within
a group, a *shelf* holds the kinds that can fill the same seats. What the index cannot tell of two
tickets is left to their queries.
"""

from __future__ import annotations

from typing import Any

from evenmatch.matcher.index.clashes import Clashes
from evenmatch.matcher.index.shelf import Shelf
from evenmatch.matcher.query.operands import BOOLEANS, as_number
from evenmatch.matcher.store.entry import Entry, Kind

# Stands for a list, which may match any term.
MANY = object()
# With more kinds than this waiting, the selectors look less far and less often.
CROWD = 500


class TermGroup:
    def __init__(self, label: tuple[Any, ...]) -> None:
        self.label: tuple[Any, ...] = label
        self.fields: tuple[str, ...] = label[0]
        self.has: tuple[Any, ...] = label[1]
        self.wants: tuple[Any, ...] = label[2]
        self.section: Any = label[3]
        self.shelves: dict[Any, Shelf] = {}
        # Whether its tickets meet one another's terms. Only text is sure to match as it compares.
        self.wants_its_own: bool = self.has == self.wants and set(map(type, self.has)) <= {str}

    def may_suit(self, entry: Entry, own: tuple[Any, ...]) -> bool:
        """`own` is the label of the entry's group."""
        fields: tuple[str, ...] = own[0]
        for n in range(len(self.fields)):
            field = self.fields[n]
            if not _may_match(self.wants[n], _token_of(entry.value(field))):
                return False
            if field in fields and not _may_match(own[2][fields.index(field)], self.has[n]):
                return False
        return True


class Shelves:
    def __init__(self) -> None:
        # By section; by the fields of the terms; by the values had, or MANY; by the whole label.
        self._groups: dict[Any, dict[Any, dict[Any, dict[Any, TermGroup]]]] = {}
        self._by_label: dict[Any, TermGroup] = {}
        self._clashes: Clashes = Clashes()
        self._token: object = object()  # marks its shelves, which must not refer back to it
        self.kinds: int = 0
        self.seats: int = 0

    def __del__(self) -> None:
        # The kernel's entries and kinds are hidden from the garbage collector, and refer to one
        # another.
        for group in self._by_label.values():
            for shelf in group.shelves.values():
                while shelf.first is not None:
                    kind: Kind = shelf.first
                    shelf.remove(kind)
                    while kind.first is not None:
                        kind.remove(kind.first)

    def add(self, kind: Kind, entry: Entry, is_rated: bool) -> None:
        """Shelve a kind by its longest-waiting ticket."""
        group = self._group(_group_label(entry))
        along = kind.asker.shape.axis
        if along is not None and type(entry.value(along.field)) in (int, float):
            kind.axis = along.field
            kind.value = float(entry.value(along.field))  # Rounded, as the ends of a range are.
            kind.low, kind.high = kind.asker.lowest(), kind.asker.highest()
        is_range_known: bool = along is None or kind.axis is not None
        if group.wants_its_own and is_range_known and kind.asker.shape.is_all_indexed:
            kind.asks_only_for = group.label
        apart = self._note_clash(kind, entry)
        kind.place = entry.rating if is_rated else kind.value
        kind.since, kind.order = entry.in_line_since(), entry.order
        axis, stage = None if is_rated else kind.axis, kind.stage
        label = (kind.seats, stage.sizes, stage.fill_sizes, axis, kind.shelf_key, apart)
        shelf = group.shelves.get(label)
        if shelf is None:
            shelf = group.shelves[label] = Shelf(label, group.label, self._token, axis, kind.seats)
        shelf.add(kind)
        self.kinds += 1

    def remove(self, kind: Kind) -> None:
        shelf: Shelf = kind.shelf
        shelf.remove(kind)
        self.kinds -= 1
        if kind.clash is not None:
            self._clashes.remove(kind.clash)
        if shelf.first is None:
            group = self._by_label[shelf.group_label]
            del group.shelves[shelf.label]
            if not group.shelves:
                self._drop(group)

    def can_join(self, kind: Kind, entry: Entry) -> bool:
        """Whether the kind is here, and the ticket would be the last of it by wait."""
        shelf: Shelf | None = kind.shelf
        is_here: bool = shelf is not None and shelf.owner is self._token
        return is_here and kind.last is not None and kind.last.is_before(entry)

    def everyone(self) -> list[Entry]:
        found: list[Entry] = []
        for group in self._by_label.values():
            for shelf in group.shelves.values():
                kind = shelf.first
                while kind is not None:
                    entry = kind.first
                    while entry is not None:
                        found.append(entry)
                        entry = entry.behind
                    kind = kind.after
        return found

    def open_to(self, entry: Entry) -> list[Shelf]:
        """The shelves that may hold someone who accepts this ticket, and whom it accepts."""
        shelf: Shelf | None = entry.kind.shelf
        own: tuple[Any, ...] = _group_label(entry) if shelf is None else shelf.group_label
        found: list[Shelf] = []
        if own[3] is None:
            for by_fields in self._groups.values():
                _collect_section(by_fields, entry, own, found)
        else:
            _collect_section(self._groups.get(own[3]), entry, own, found)
            _collect_section(self._groups.get(None), entry, own, found)
        return found

    def _note_clash(self, kind: Kind, entry: Entry) -> Any:
        """Returns what to shelve it apart by, if anything."""
        by_query = None if entry.backfill is not None else kind.asker.refusal_of_its_like(entry)
        kind.clash = kind.clash if by_query is None else by_query
        if kind.clash is None:
            return None
        is_glut: bool = self._clashes.add(kind.clash)
        if by_query is not None and kind.seats == 1:
            kind.sole_seat = self._clashes.sole_seat(by_query)
        return (kind.clash, kind.sole_seat) if is_glut or kind.sole_seat else None

    def _group(self, label: tuple[Any, ...]) -> TermGroup:
        group = self._by_label.get(label)
        if group is None:
            group = self._by_label[label] = TermGroup(label)
            by_values = self._groups.setdefault(group.section, {}).setdefault(group.fields, {})
            by_values.setdefault(MANY if MANY in group.has else group.has, {})[label] = group
        return group

    def _drop(self, group: TermGroup) -> None:
        by_fields = self._groups[group.section]
        by_values = by_fields[group.fields]
        values = MANY if MANY in group.has else group.has
        del self._by_label[group.label], by_values[values][group.label]
        if not by_values[values]:
            del by_values[values]
        if not by_values:
            del by_fields[group.fields]
        if not by_fields:
            del self._groups[group.section]


def in_each_others_range(one: Kind, other: Kind) -> bool:
    """False only if their queries would refuse. A backfill's players speak for themselves."""
    is_fill: bool = one.roster is not None or other.roster is not None
    if one.axis is None or one.axis is not other.axis or is_fill:
        return True
    return one.low <= other.value <= one.high and other.low <= one.value <= other.high


def surely_accept(one: Kind, other: Kind) -> bool:
    """True only if their queries would accept: they ask no more than the index can tell."""
    if (
        one.asks_only_for is None
        or one.asks_only_for is not other.asks_only_for
        or one.axis is not other.axis
    ):
        return False
    return one.axis is None or (
        one.low < other.value < one.high and other.low < one.value < other.high
    )


def _group_label(entry: Entry) -> tuple[Any, ...]:
    asker, section = entry.kind.asker, entry.kind.section
    if not asker.shape.terms:
        return NO_TERMS if section is None else ((), (), (), section)
    has = [_token_of(entry.value(term.field)) for term in asker.shape.terms]
    wants = [_token_of(asker.texts[term.slot]) for term in asker.shape.terms]
    return asker.shape.term_fields, tuple(has), tuple(wants), section


def _collect_section(
    by_fields: dict[Any, dict[Any, dict[Any, TermGroup]]] | None, entry: Entry,
    own: tuple[Any, ...], found: list[Shelf],
) -> None:  # fmt: skip
    if by_fields is None:
        return
    for fields, by_values in by_fields.items():
        if fields == own[0] and MANY not in own[2]:
            _collect(by_values.get(own[2]), entry, own, found)
            _collect(by_values.get(MANY), entry, own, found)
        else:
            for groups in by_values.values():
                _collect(groups, entry, own, found)


def _collect(
    groups: dict[Any, TermGroup] | None, entry: Entry, own: tuple[Any, ...], found: list[Shelf]
) -> None:
    if groups is not None:
        for group in groups.values():
            if group.may_suit(entry, own):
                for shelf in group.shelves.values():
                    found.append(shelf)


def _token_of(value: Any) -> Any:
    """A term can match a value only if they have the same token."""
    if isinstance(value, str):
        if value[:1].isalpha():
            return BOOLEANS.get(value, value)
        number = as_number(value)
        return value if number is None else number
    return MANY if isinstance(value, (tuple, frozenset)) else value


def _may_match(wanted: Any, had: Any) -> bool:
    return wanted is MANY or had is MANY or bool(wanted == had)


NO_TERMS: tuple[Any, ...] = ((), (), (), None)
