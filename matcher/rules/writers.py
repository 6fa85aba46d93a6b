"""Fill the columns and facts that a lowered measure has claimed, from one party's players."""

from math import inf
from typing import Any

from evenmatch.matcher.engine.columns import EVERY_BIT, bit_of_name
from evenmatch.matcher.rules.figures import Figure, Player, Scene, as_names
from evenmatch.matcher.rules.region import Regions
from evenmatch.matcher.store.entry import Entry, Kind


class Writer:
    """Each leaves out the seated players of whom a backfill does not tell."""

    def write(self, scene: Scene, entry: Entry, players: list[Player], kind: Kind) -> Any:
        """Returns what tells apart the kinds that cannot fill the same seats, if anything."""
        raise NotImplementedError


class TotalsWriter(Writer):
    """Four columns in a row: the sum of a number, its lowest, its highest and how many terms."""

    def __init__(self, of: Figure, column: int, is_count: bool) -> None:
        self._of: Figure = of
        self._column: int = column
        self._is_count: bool = is_count

    def write(self, scene: Scene, entry: Entry, players: list[Player], kind: Kind) -> Any:
        total: float = 0.0
        lowest: float = inf
        highest: float = -inf
        terms: int = 0
        for player in players:
            scene.player = player
            number: float = self._of.number(scene)
            if number == number:
                total += 1.0 if self._is_count and number else number
                lowest, highest, terms = min(lowest, number), max(highest, number), terms + 1
        numbers, first = kind.numbers, self._column
        numbers.at[first], numbers.at[first + 1] = total, lowest
        numbers.at[first + 2], numbers.at[first + 3] = highest, terms
        return total if self._is_count else None


class ZeroWriter(Writer):
    """A column that holds 0 wherever the column `terms` says that a party has a value."""

    def __init__(self, column: int, terms: int) -> None:
        self._column: int = column
        self._terms: int = terms

    def write(self, scene: Scene, entry: Entry, players: list[Player], kind: Kind) -> Any:
        if kind.numbers.at[self._terms]:
            kind.numbers.at[self._column] = 0.0
        return None


class SharedNamesWriter(Writer):
    """The names that a whole party has: as a set among its facts, and as bits in a column.

    Unless `is_of_lists`, each player's value is one name. With `is_section`, only parties with the
    same name can ever meet.
    """

    def __init__(
        self, of: Figure, column: int, fact: int, is_of_lists: bool, is_section: bool
    ) -> None:
        self._of: Figure = of
        self._column: int = column
        self._fact: int = fact
        self._is_of_lists: bool = is_of_lists
        self._is_section: bool = is_section

    def write(self, scene: Scene, entry: Entry, players: list[Player], kind: Kind) -> Any:
        shared: Any = None
        for player in players:
            scene.player = player
            value = self._of.value(scene)
            if value is not None:
                names = as_names(value) if self._is_of_lists else frozenset((value,))
                shared = names if shared is None else shared & names
        bits: int = EVERY_BIT if shared is None else 0
        for name in shared or ():
            bits |= bit_of_name(name)
        kind.facts[self._fact], kind.numbers.at[self._column] = shared, bits
        if self._is_section:
            kind.section = shared
        return None


class NamesWriter(Writer):
    """The names that anyone in a party has, as a set among its facts."""

    def __init__(self, of: Figure, fact: int, is_of_lists: bool) -> None:
        self._of: Figure = of
        self._fact: int = fact
        self._is_of_lists: bool = is_of_lists

    def write(self, scene: Scene, entry: Entry, players: list[Player], kind: Kind) -> Any:
        self.write_names(scene, players, kind)
        return None

    def write_names(self, scene: Scene, players: list[Player], kind: Kind) -> int:
        """Returns how many of the players have a value."""
        names: Any = NO_NAMES
        known: int = 0
        for player in players:
            scene.player = player
            value = self._of.value(scene)
            if value is not None:
                own = as_names(value) if self._is_of_lists else frozenset((value,))
                names, known = names | own if known else own, known + 1
        kind.facts[self._fact] = names
        return known


class ApartWriter(Writer):
    """The names that a party has and those that it shuns, and in a column how many clash within it.

    With nothing to shun, a clash is two players with the same name. With `tells_index`, a lone
    name is also the kind's own clash, as index/clashes.py has it.
    """

    def __init__(
        self, has: Figure, shuns: Figure | None, fact: int, column: int, tells_index: bool
    ) -> None:
        self._tells_index: bool = tells_index
        self._has: NamesWriter = NamesWriter(has, fact, shuns is not None)
        self._shuns: NamesWriter | None = None
        if shuns is not None:
            self._shuns = NamesWriter(shuns, fact + 1, True)
        self._fact: int = fact
        self._column: int = column

    def write(self, scene: Scene, entry: Entry, players: list[Player], kind: Kind) -> Any:
        known: int = self._has.write_names(scene, players, kind)
        had = kind.facts[self._fact]
        if self._shuns is None:
            kind.numbers.at[self._column] = known - len(had)
            if self._tells_index and len(had) == 1:
                kind.clash = had
        else:
            self._shuns.write_names(scene, players, kind)
            kind.numbers.at[self._column] = len(had & kind.facts[self._fact + 1])
        return None


class NearRegionsWriter(Writer):
    """A column for each rung: the bits of the regions within that rung's limit on ping."""

    def __init__(self, regions: Regions, column: int, most_ms: list[float]) -> None:
        self._regions: Regions = regions
        self._column: int = column
        self._most_ms: list[float] = most_ms

    def write(self, scene: Scene, entry: Entry, players: list[Player], kind: Kind) -> Any:
        for rung in range(len(self._most_ms)):
            bits: int = self._regions.bits_in_reach(entry, kind.rung, self._most_ms[rung])
            kind.numbers.at[self._column + rung] = bits
        return None


NO_NAMES: frozenset[Any] = frozenset()
