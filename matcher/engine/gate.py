"""Asks a set of constraints whether one more ticket may join, which a search does most of all."""

from evenmatch.kernel.arrays import Floats
from evenmatch.matcher.engine.constraints import Common, Constraint, Count, Load, Span, Within
from evenmatch.matcher.store.entry import Kind


class Gate:
    """It sorts the constraints by class, since the kernel calls a known class far more quickly."""

    def __init__(self, constraints: list[Constraint]) -> None:
        self.constraints: list[Constraint] = []
        self.has_pairs: bool = False
        self._has_tallies: bool = False
        self._commons: list[Common] = []
        self._counts: list[Count] = []
        self._spans: list[Span] = []
        self._loads: list[Load] = []
        self._others: list[Constraint] = []
        self._within: Within | None = None
        self._other_pairs: list[Constraint] = []
        for constraint in constraints:
            self.add(constraint)

    def add(self, constraint: Constraint) -> None:
        self.constraints.append(constraint)
        self.has_pairs = self.has_pairs or constraint.is_on_pairs
        self._has_tallies = self._has_tallies or not constraint.is_on_pairs
        if isinstance(constraint, Within) and self._within is None:
            self._within = constraint
        elif constraint.is_on_pairs:
            self._other_pairs.append(constraint)
        elif isinstance(constraint, Common):
            self._commons.append(constraint)
        elif isinstance(constraint, Count):
            self._counts.append(constraint)
        elif isinstance(constraint, Span):
            self._spans.append(constraint)
        elif isinstance(constraint, Load):
            self._loads.append(constraint)
        else:
            self._others.append(constraint)

    def admits(self, tally: Floats, more: Floats, rung: int) -> bool:
        return not self._has_tallies or self.admits_to_team(tally, more, rung, rung)

    def admits_to_team(self, tally: Floats, more: Floats, rung: int, oldest_rung: int) -> bool:
        """A team's limit on a span may go by the longest wait."""
        for common in self._commons:
            if not common.admits(tally, more, rung):
                return False
        for count in self._counts:
            if not count.admits(tally, more, rung):
                return False
        for span in self._spans:
            if not span.admits(tally, more, oldest_rung if span.by_oldest else rung):
                return False
        for load in self._loads:
            if not load.admits(tally, more, rung):
                return False
        for other in self._others:
            if not other.admits(tally, more, rung):
                return False
        return True

    def allows_pair(self, one: Kind, other: Kind) -> bool:
        if self._within is not None and not self._within.allows_pair(one, other):
            return False
        for constraint in self._other_pairs:
            if not constraint.allows_pair(one, other):
                return False
        return True
