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
# The shelves that are open to a group are remembered, if they are no more than this.
MOST_OPEN_SHELVES = 128


class TermGroup:
    def __init__(self, label: tuple[Any, ...], number: int) -> None:
        self.label: tuple[Any, ...] = label
        self.number: int = number
        self.fields: tuple[str, ...] = label[0]
        self.has: tuple[Any, ...] = label[1]
        self.wants: tuple[Any, ...] = label[2]
        self.section: Any = label[3]
        self.shelves: dict[Any, Shelf] = {}
        # Whether its tickets meet one another's terms. Only text is sure to match as it compares.
        self.wants_its_own: bool = self.has == self.wants and set(map(type, self.has)) <= {str}
        # What its kinds have as `asks_only_for`, if their queries ask more than the index can tell.
        self.and_more: object = object()

    def surely_holds(self, entry: Entry) -> bool:
        """Whether a ticket has and wants just its texts, which is quicker than making a label."""
        asker = entry.kind.asker
        if not self.wants_its_own or entry.kind.section != self.section:
            return False
        if asker.shape.term_fields != self.fields:
            return False
        for n in range(len(self.has)):
            term = asker.shape.terms[n]
            if asker.texts[term.slot] != self.has[n] or entry.value(term.field) != self.has[n]:
                return False
        return True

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
        self._groups_made: int = 0
        self._latest_group: TermGroup | None = None  # The next ticket is likely to be of it too.
        self._open_to: dict[int, list[Shelf]] = {}  # by group, until a shelf comes or goes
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
        group = self._latest_group
        if group is None or not group.surely_holds(entry):
            group = self._latest_group = self._group(_group_label(entry))
        along = kind.asker.shape.axis
        value = None if along is None else entry.value(along.field)
        if along is not None and (type(value) is int or type(value) is float):
            kind.axis = along.field
            kind.value = float(value)  # Rounded, as the ends of a range are.
            kind.low, kind.high = kind.asker.lowest(), kind.asker.highest()
        is_range_known: bool = along is None or kind.axis is not None
        if group.wants_its_own and is_range_known:
            kind.asks_only_for = group.label if kind.asker.shape.is_all_indexed else group.and_more
        apart = self._note_clash(kind, entry)
        kind.place = entry.rating if is_rated else kind.value
        kind.since, kind.order = entry.in_line_since(), entry.order
        axis, stage = None if is_rated else kind.axis, kind.stage
        label = (kind.seats, stage.sizes, stage.fill_sizes, axis, kind.shelf_key, apart)
        shelf = group.shelves.get(label)
        if shelf is None:
            shelf = Shelf(label, group.label, group.number, self._token, axis, kind.seats)
            group.shelves[label] = shelf
            self._open_to.clear()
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
            self._open_to.clear()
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
        """The shelves that may hold someone who accepts this ticket, and whom it accepts. The list
        is not the caller's to change."""
        shelf: Shelf | None = entry.kind.shelf
        number: int = shelf.group_number if shelf is not None and shelf.owner is self._token else 0
        known = self._open_to.get(number)
        if known is not None:
            return known
        own: tuple[Any, ...] = _group_label(entry) if shelf is None else shelf.group_label
        found: list[Shelf] = []
        # A term on any other property may tell the tickets of this one's group apart.
        is_for_whole_group: bool = True
        sections = self._groups if own[3] is None else (own[3], None)
        for section in sections:
            by_fields = self._groups.get(section)
            if by_fields is not None:
                for fields, by_values in by_fields.items():
                    _collect_groups(by_values, fields == own[0], entry, own, found)
                    is_for_whole_group = is_for_whole_group and (fields == own[0] or not fields)
        if number and is_for_whole_group and len(found) <= MOST_OPEN_SHELVES:
            self._open_to[number] = found
        return found

    def _note_clash(self, kind: Kind, entry: Entry) -> Any:
        """Returns what to shelve it apart by, if anything."""
        by_query = None
        if entry.backfill is None and not _surely_accepts_its_like(kind, entry):
            by_query = kind.asker.refusal_of_its_like(entry)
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
            self._groups_made += 1
            group = self._by_label[label] = TermGroup(label, self._groups_made)
            by_values = self._groups.setdefault(group.section, {}).setdefault(group.fields, {})
            by_values.setdefault(MANY if MANY in group.has else group.has, {})[label] = group
        return group

    def _drop(self, group: TermGroup) -> None:
        self._latest_group = None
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


def meet_indexed_clauses(one: Kind, other: Kind) -> bool:
    """True only if each meets the terms and the range of the other's query. Then either both
    queries ask no more than that, or both do."""
    if (
        one.asks_only_for is None
        or one.asks_only_for is not other.asks_only_for
        or one.axis is not other.axis
    ):
        return False
    return one.axis is None or (
        one.low < other.value < one.high and other.low < one.value < other.high
    )


def _surely_accepts_its_like(kind: Kind, entry: Entry) -> bool:
    return meet_indexed_clauses(kind, kind) and kind.asker.accepts_unindexed(entry)


def _group_label(entry: Entry) -> tuple[Any, ...]:
    asker, section = entry.kind.asker, entry.kind.section
    if not asker.shape.terms:
        return NO_TERMS if section is None else ((), (), (), section)
    has = [_token_of(entry.value(term.field)) for term in asker.shape.terms]
    wants = [_token_of(asker.texts[term.slot]) for term in asker.shape.terms]
    return asker.shape.term_fields, tuple(has), tuple(wants), section


def _collect_groups(
    by_values: dict[Any, dict[Any, TermGroup]], has_own_fields: bool, entry: Entry,
    own: tuple[Any, ...], found: list[Shelf],
) -> None:  # fmt: skip
    if has_own_fields and MANY not in own[2]:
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
