"""The tickets of one search, each at a bit position, with their mutual acceptance as bitsets.

The oldest ticket has the highest position, so a set's `bit_length` names its longest wait. In a
rated queue, positions rise with rating instead, and by wait among equal ratings.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import numpy as np

from evenmatch.matcher.index.acceptance import mutual
from evenmatch.matcher.index.bits import Bools, to_set, transpose
from evenmatch.matcher.index.columns import numbered
from evenmatch.matcher.index.table import Table
from evenmatch.matcher.kinds import Kind
from evenmatch.matcher.rules import Rules
from evenmatch.matcher.tickets.entry import FRESH, Entry

Key = TypeVar("Key")
Value = TypeVar("Value")


class Lazy(dict[Key, Value]):
    """A dict that makes what it lacks."""

    def __init__(self, make: Callable[[Key], Value]) -> None:
        self._make = make

    def __missing__(self, key: Key) -> Value:
        value = self[key] = self._make(key)
        return value


class Frame:
    def __init__(
        self,
        entries: list[Entry],
        kinds: list[Kind],
        rules: Rules,
        holders: Mapping[str, tuple[Entry, ...]],
    ) -> None:
        """Takes tickets longest wait first, and the kind of each."""
        self.rules = rules
        self._holders = holders
        self.row_of, rows = numbered(kinds)
        self.table = table = Table(list(self.row_of))
        if rules.ladder:
            ratings = np.array([kind.rating for kind in kinds])
            ranks = len(entries) - 1 - ratings[::-1].argsort(kind="stable")
            # A position's rank is its place in line: 0 for the longest wait.
            self.ranks: Sequence[int] = ranks.tolist()
            self.by_wait: Sequence[int] = ranks.argsort().tolist()
            self.entries = [entries[rank] for rank in self.ranks]
            self.kinds, rows = [kinds[rank] for rank in self.ranks], rows[ranks]
        else:
            self.ranks = self.by_wait = range(len(entries) - 1, -1, -1)
            self.entries, self.kinds, rows = entries[::-1], kinds[::-1], rows[::-1].copy()
        self._row_array = rows
        self.rows: list[int] = rows.tolist()
        party_sizes = np.array([kind.party_size for kind in table.kinds])
        self.party_sizes: list[int] = party_sizes[rows].tolist()
        self.has_twins: list[bool] = (np.bincount(rows) > 1).tolist()
        among_kinds = mutual(table, table, rules)
        self.isolated: Bools = ~np.asarray(among_kinds.any(axis=1))
        # The matrix is symmetric, so repeating its rows and flipping it repeats its columns.
        self.acceptance = bits = transpose(among_kinds[rows], len(table))
        # By a kind's row: the tickets that it has mutual acceptance with, and those of that kind.
        self.neighbours = Lazy[int, int](lambda row: int.from_bytes(bits[row].tobytes(), "little"))
        self.twins = Lazy[int, int](lambda row: to_set(rows == row))

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def positions(self) -> dict[Entry, int]:
        return dict(zip(self.entries, count()))

    def positions_of(self, players: Iterable[str]) -> list[int]:
        """Where these players' tickets are."""
        positions, find = [], self.positions.get
        for player in players:
            for entry in self._holders.get(player, ()):
                if (found := find(entry)) is not None:
                    positions.append(found)
        return positions

    def with_siblings(self, position: int) -> int:
        """A ticket, and every other that has one of its players."""
        return sum([1 << found for found in set(self.positions_of(self.entries[position].players))])

    @cached_property
    def fresh(self) -> int:
        return to_set(np.array([entry.state == FRESH for entry in self.entries]))

    def of_kinds(self, by_row: Bools) -> int:
        return to_set(by_row[self._row_array])

    def grouped(self, trait: Callable[[Kind], Any]) -> dict[Any, int]:
        """For each value that a trait takes, the tickets that have it."""
        return self.grouped_by(list(map(trait, self.table.kinds)))

    def grouped_by(self, traits: list[Any]) -> dict[Any, int]:
        numbering, by_row = numbered(traits)
        if len(numbering) == 1:
            return {traits[0]: (1 << len(self)) - 1}
        numbers = by_row[self._row_array]
        return {value: to_set(numbers == number) for value, number in numbering.items()}


def union(groups: dict[Any, int], wanted: Callable[[Any], object]) -> int:
    """The tickets of those groups whose trait is wanted."""
    return sum(tickets for trait, tickets in groups.items() if wanted(trait))
