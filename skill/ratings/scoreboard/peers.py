"""Whom a player's statistics are compared with: the lobby, or those in it who had the same role.

A healer has few kills, so against the whole lobby every healer would seem poor. One who is alone in
a role stands against the lobby, less where that role usually does.
"""

from evenmatch.skill.ratings.scoreboard.modes import InRole, Mode, Modes
from evenmatch.skill.ratings.scoreboard.statistics import Group, Numbers, compare


class Peers:
    def __init__(self, seats: int, roles: list[int] | None) -> None:
        """`roles` numbers each seat's role. Those with no role have one number too."""
        self.lobby: Group = Group(list(range(seats)))
        self.groups: list[Group] = [self.lobby]  # each seat is in one
        self._roles: list[int] = []  # each group's, or none if roles do not count
        if roles is not None:
            by_role: dict[int, list[int]] = {}
            for seat in range(seats):
                by_role.setdefault(roles[seat], []).append(seat)
            self._roles = sorted(by_role)
            self.groups = [Group(by_role[role]) for role in self._roles]

    def of(self, group: Group) -> Group:
        """Whom its players are compared with, themselves included."""
        return group if group.size > 1 else self.lobby

    def table(self, numbers: Numbers, mode: Mode, modes: Modes, learns: bool) -> Numbers:
        """Each player's standings among their peers. With `learns`, the usual spreads learn."""
        standings: Numbers = Numbers(numbers.seats, numbers.names)
        known = [mode.statistics[name] for name in numbers.names]
        if any([self.of(group) is self.lobby for group in self.groups]):
            for column in range(numbers.width):
                compare(numbers, self.lobby, column, known[column].scale, learns, standings)
        for n in range(len(self._roles)):
            role = self._roles[n]
            in_role = [each.by_role.get(role) or modes.add_role(each, role) for each in known]
            _compare_in_role(numbers, self.groups[n], in_role, learns, standings)
        return standings


def _compare_in_role(
    numbers: Numbers, group: Group, in_role: list[InRole], learns: bool, standings: Numbers
) -> None:
    for column in range(numbers.width):
        cell: int = group.seats.at[0] * numbers.width + column
        if group.size > 1:
            compare(numbers, group, column, in_role[column].scale, learns, standings)
        elif standings.given.at[cell]:
            standings.values.at[cell] = in_role[column].above_usual(standings.values.at[cell])
    # A statistic that a whole role lacks is 0 for it, as are those of other modes.
    for column in range(numbers.width):
        if not numbers.count_given(group, column):
            for n in range(group.size):
                if standings.has_any(group.seats.at[n]):
                    standings.given.at[group.seats.at[n] * numbers.width + column] = 1
