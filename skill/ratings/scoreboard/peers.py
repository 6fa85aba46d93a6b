"""Whom a player's statistics are compared with: the lobby, or those in it who had the same role.

A healer has few kills, so against the whole lobby every healer would seem poor.
"""

from collections.abc import Sequence

import numpy as np

from evenmatch.skill.ratings.filters import Floats, ones
from evenmatch.skill.ratings.scoreboard.modes import Statistic
from evenmatch.skill.ratings.scoreboard.statistics import Numbers, Table, table_of


class Peers:
    """Everyone in the match."""

    def totals(self, values: Floats) -> Floats:
        """The sum of `values` over each player's peers, themselves included."""
        totals: Floats = ones(len(values)).dot(values)
        return totals

    def means(self, values: Floats) -> Floats:
        return self.totals(values) / len(values)

    def table(self, numbers: Numbers, known: Sequence[Statistic]) -> Table:
        return table_of(numbers, [each.scale for each in known])


class PeersByRole(Peers):
    def __init__(self, roles: Sequence[int]) -> None:
        """`roles` numbers each seat's role. Those with no role have one number too."""
        self._roles = sorted(set(roles))
        self._is_member = np.array(self._roles)[:, None] == np.array(roles)
        self._members = self._is_member.astype(float)

    def totals(self, values: Floats) -> Floats:
        totals: Floats = self._members.T.dot(self._members.dot(values))
        return totals

    def means(self, values: Floats) -> Floats:
        return self.totals(values) / self.totals(ones(len(values)))[:, None]

    def table(self, numbers: Numbers, known: Sequence[Statistic]) -> Table:
        """A statistic that a whole role lacks is 0 for it, as are those of other modes."""
        standings, given = np.zeros(numbers.values.shape), np.ones(numbers.values.shape, bool)
        spreads = []
        for role, seats in zip(self._roles, self._is_member):
            values = numbers.values[seats]
            if len(values) < 2:  # alone in the role, with no one to stand against
                given[seats] = False
                continue
            own_given = None if numbers.given is None else numbers.given[seats]
            scales = [each.scale_in(role) for each in known]
            table = table_of(Numbers(numbers.names, values, own_given), scales)
            standings[seats] = table.standings
            spreads += table.spreads
            if own_given is not None and table.given is not None:
                is_lacked = ~own_given.any(axis=0)
                given[seats] = table.given | (is_lacked & table.given.any(axis=1, keepdims=True))
        return Table(standings, None if given.all() else given, spreads)
