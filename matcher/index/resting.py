"""Tickets that have no lobby among themselves. They cost nothing until a neighbour arrives."""

from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np

from evenmatch.matcher.index.acceptance import mutual
from evenmatch.matcher.index.bits import unpack
from evenmatch.matcher.index.table import Table
from evenmatch.matcher.kinds import Kind
from evenmatch.matcher.rules import Rules
from evenmatch.matcher.tickets.entry import Entry

MAX_SHELF_KINDS = 8192
by_wait = attrgetter("since", "order")


class Resting:
    """Kinds sit on shelves: fixed tables that merge as they grow, so columns are seldom rebuilt."""

    def __init__(self, rules: Rules) -> None:
        self.kinds: dict[tuple[Any, ...], Kind] = {}
        self.kind_of: dict[Entry, Kind] = {}
        self._rules = rules
        self._members: dict[Kind, dict[Entry, None]] = {}
        self._unordered: set[Kind] = set()
        self._shelves: list[Table] = []
        self._shelved = 0
        self._unshelved: dict[Kind, None] = {}

    def __len__(self) -> int:
        return len(self.kind_of)

    def __iter__(self) -> Iterator[Kind]:
        return iter(self._members)

    def __contains__(self, kind: Kind) -> bool:
        return kind in self._members

    def add(self, entry: Entry, kind: Kind) -> None:
        self.kind_of[entry] = kind
        members = self._members.get(kind)
        if members is None:
            self._members[kind] = {entry: None}
            self.kinds[kind.key] = kind
            self._unshelved[kind] = None
            return
        last = next(reversed(members))
        if entry.since < last.since or (entry.since == last.since and entry.order < last.order):
            self._unordered.add(kind)
        members[entry] = None

    def remove(self, entry: Entry) -> None:
        kind = self.kind_of.pop(entry)
        members = self._members[kind]
        del members[entry]
        if not members:
            del self._members[kind]
            self.kinds.pop(kind.key, None)
            self._unordered.discard(kind)
            self._unshelved.pop(kind, None)
            kind.is_isolated = False
            if self._shelved > 2 * len(self._members):
                self._shelves, self._shelved = [], 0
                self._unshelved = dict.fromkeys(self._members)

    def count(self, kind: Kind) -> int:
        return len(self._members[kind])

    def oldest(self, kind: Kind, most: int) -> Iterable[Entry]:
        if kind in self._unordered:
            self._unordered.remove(kind)
            self._members[kind] = dict.fromkeys(sorted(self._members[kind], key=by_wait))
        return islice(self._members[kind], most)

    def neighbours(self, kinds: list[Kind]) -> list[Kind]:
        """The resting kinds that have mutual acceptance with at least one of these."""
        self._shelve()
        table = Table(kinds)
        found: dict[Kind, None] = {}
        for shelf in self._shelves:
            anyone = np.bitwise_or.reduce(mutual(table, shelf, self._rules))
            for row in unpack(anyone, len(shelf)).nonzero()[0].tolist():
                found[shelf.kinds[row]] = None
        return [kind for kind in found if kind in self._members]

    def _shelve(self) -> None:
        kinds, shelves = list(self._unshelved), self._shelves
        self._unshelved = {}
        while kinds and shelves and len(shelves[-1]) <= min(4 * len(kinds), MAX_SHELF_KINDS // 2):
            merged = shelves.pop()
            self._shelved -= len(merged)
            kinds = [kind for kind in merged.kinds if kind in self._members] + kinds
        self._shelved += len(kinds)
        for start in range(0, len(kinds), MAX_SHELF_KINDS):
            shelves.append(Table(kinds[start : start + MAX_SHELF_KINDS]))
