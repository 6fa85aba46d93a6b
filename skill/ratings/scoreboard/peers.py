"""Whom a player's statistics are compared with: the lobby, or those in it who had the same role.

A healer has few kills, so against the whole lobby every healer would seem poor.
"""

from collections.abc import Sequence

import numpy as np

from evenmatch.skill.ratings.filters import Floats, ones
from evenmatch.skill.ratings.scoreboard.modes import Modes, Statistic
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
    """One who is alone in a role stands against the lobby, less where that role usually does."""

    def __init__(self, roles: Sequence[int], modes: Modes) -> None:
        """`roles` numbers each seat's role. Those with no role have one number too."""
        self._roles, self._modes = sorted(set(roles)), modes
        self._is_member = np.array(self._roles)[:, None] == np.array(roles)
        self._is_alone = [roles.count(role) == 1 for role in self._roles]
        self._seat_roles = self._is_member.T.astype(float)
        self._role_peers = (self._is_member | np.array(self._is_alone)[:, None]).astype(float)

    def totals(self, values: Floats) -> Floats:
        totals: Floats = self._seat_roles.dot(self._role_peers.dot(values))
        return totals

    def means(self, values: Floats) -> Floats:
        return self.totals(values) / self.totals(ones(len(values)))[:, None]

    def table(self, numbers: Numbers, known: Sequence[Statistic]) -> Table:
        """A statistic that a whole role lacks is 0 for it, as are those of other modes."""
        shape = numbers.values.shape
        standings, given, spreads = np.zeros(shape), np.ones(shape, bool), []
        if any(self._is_alone):
            lobby = super().table(numbers, known)
            standings, spreads = lobby.standings, lobby.spreads
            given = given if lobby.given is None else lobby.given
        for role, seats, is_alone in zip(self._roles, self._is_member, self._is_alone):
            in_role = [self._modes.in_role(each, role) for each in known]
            reported = None if numbers.given is None else numbers.given[seats]
            if is_alone:
                seat = seats.argmax()
                for column in np.flatnonzero(given[seat]):
                    standings[seat, column] = in_role[column].above_usual(standings[seat, column])
            else:
                own = Numbers(numbers.names, numbers.values[seats], reported)
                table = table_of(own, [each.scale for each in in_role])
                standings[seats] = table.standings
                given[seats] = True if table.given is None else table.given
                spreads += table.spreads
            if reported is not None:
                given[seats] |= ~reported.any(axis=0) & given[seats].any(axis=1, keepdims=True)
        return Table(standings, None if given.all() else given, spreads)
