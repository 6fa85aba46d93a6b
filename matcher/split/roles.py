"""Roles within one team: whether they can be filled, and the filling that players like best.

A team can be seated if no set of roles has more players confined to it than it has seats
(Hall's condition). Each set's count is a field of one integer, so a team's demand is the sum
of its units' and the test is one subtraction.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import inf

from evenmatch.matcher.split.units import Unit

FIELD_BITS = 20
# Past this many roles there are too many sets to count, and the count only screens.
MOST_COUNTED_ROLES = 8
REMEMBERED_DEMANDS = 4096

Wishes = tuple[int, ...]


class Seats:
    """One queue's role seats per team."""

    def __init__(self, seats: tuple[int, ...]) -> None:
        self.seats = seats
        self._all = (1 << len(seats)) - 1
        self.counts_exactly = len(seats) <= MOST_COUNTED_ROLES
        singles = [1 << role for role in range(len(seats))]
        self._sets = range(1, self._all + 1) if self.counts_exactly else [*singles, self._all]
        self._guards = self._pack(1 << (FIELD_BITS - 1) for _ in self._sets)
        self._supply = self._pack(
            sum(count for role, count in enumerate(seats) if roles >> role & 1)
            for roles in self._sets
        )
        self._player_demand = lru_cache(REMEMBERED_DEMANDS)(self._count_player)

    def covers(self, demand: int, teams: int = 1) -> bool:
        """Whether that many teams can seat this demand. An overdrawn field loses its guard."""
        return (self._guards + teams * self._supply - demand) & self._guards == self._guards

    def fits(self, team: Sequence[Unit], demand: int) -> bool:
        """Whether one team, with this demand in all, can be seated."""
        return self.covers(demand) and (
            self.counts_exactly or assign(wishes_of(team), self.seats) is not None
        )

    def demand(self, wishes: tuple[Wishes, ...], size: int) -> int:
        """For each set of roles, how many of these players can play nothing else."""
        return sum(map(self._player_demand, wishes or [()] * size))

    def _count_player(self, wishes: Wishes) -> int:
        mask = sum({1 << role for role in wishes}) or self._all
        return self._pack(mask & roles == mask for roles in self._sets)

    @staticmethod
    def _pack(fields: Iterable[int]) -> int:
        return sum(field << (FIELD_BITS * place) for place, field in enumerate(fields))


seats_for = lru_cache(64)(Seats)


def wishes_of(team: Iterable[Unit]) -> list[Wishes]:
    wishes: list[Wishes] = []
    for unit in team:
        wishes += unit.roles or ((),) * unit.size
    return wishes


def assign(wishes: Sequence[Wishes], seats: Sequence[int]) -> tuple[int, list[int]] | None:
    """The least sum of places down the players' lists, and each player's role; None if none fits.

    Everyone starts in their first choice. A role with too many sheds one player at a time along
    the cheapest chain of moves that ends in a free seat, which keeps the whole optimal.
    Players who take any role get the seats that are left.
    """
    free = list(seats)
    held = []
    for each in wishes:
        if each:
            free[each[0]] -= 1
            held.append(each[0])
        else:
            held.append(-1)
    if sum(seats) < len(held):
        return None
    cost = 0
    while (fewest := min(free)) < 0:
        extra = _shed(free.index(fewest), wishes, held, free)
        if extra is None:
            return None
        cost += extra
    if -1 in held:
        left = iter([role for role, count in enumerate(free) for _ in range(count)])
        held = [role if role >= 0 else next(left) for role in held]
    return cost, held


def _shed(crowded: int, wishes: Sequence[Wishes], held: list[int], free: list[int]) -> int | None:
    """Move one player's worth out of a role, by Bellman-Ford over the roles. Returns the cost."""
    costs = [inf] * len(free)
    costs[crowded] = 0
    movers = [-1] * len(free)
    reached = [crowded]
    for role in reached:
        for player, each in enumerate(wishes):
            if held[player] == role and len(each) > 1:
                cost = costs[role] - each.index(role)
                for other in each:
                    if cost < costs[other]:
                        costs[other], movers[other] = cost, player
                        reached.append(other)
                    cost += 1
    end = -1
    for role in reached:
        if free[role] > 0 and (end < 0 or costs[role] < costs[end]):
            end = role
    if end < 0:
        return None
    free[end] -= 1
    free[crowded] += 1
    role = end
    while role != crowded:
        player = movers[role]
        held[player], role = role, held[player]
    return int(costs[end])
