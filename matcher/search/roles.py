"""Keeps a growing lobby able to fill its roles, by Hall's condition.

For each set of roles, no more players may be confined to that set than it has seats. All the
counts share one integer, a field for each set, biased so that one too many sets its top bit.
"""

from collections.abc import Collection, Iterable
from functools import lru_cache

from evenmatch.matcher.search.frame import Frame, Lazy, union

Choices = tuple[tuple[int, ...], ...]
Deals = Collection[int]

_FIELD_BITS = 16
_FULL = (1 << _FIELD_BITS - 1) - 1
_MOST_ROLES_FOR_ALL_SETS = 5
_MOST_DEALS = 12


class RoleLoad:
    def __init__(self, frame: Frame) -> None:
        self._seats = seats = frame.rules.role_seats
        self._sets = sets = _role_sets(len(seats))
        self._ones = sum(1 << _FIELD_BITS * field for field in range(len(sets)))
        self.overflow = self._ones << _FIELD_BITS - 1
        self._empty: dict[int, int] = {}
        units = [kind.unit for kind in frame.table.kinds if kind.unit]
        by_row = [demand(unit.roles, unit.size, sets) for unit in units]
        self.demands = [by_row[row] for row in frame.rows]
        self.by_demand = by_demand = frame.grouped_by(by_row)
        self._unconfined = Lazy[int, int](lambda full: union(by_demand, lambda d: not d & full))
        self._escapees = Lazy[int, list[tuple[int, int]]](
            lambda field: _escapees(by_demand, field, len(sets) - 1)
        )

    def start(self, teams: int, seated: Iterable[Choices]) -> int:
        if teams not in self._empty:
            self._empty[teams] = sum(
                _FULL - teams * self._seats_in(roles) << _FIELD_BITS * field
                for field, roles in enumerate(self._sets)
            )
        load = self._empty[teams]
        for choices in seated:
            load += demand(choices, 1, self._sets)
        return load

    def with_room(self, load: int) -> int:
        """The tickets with no player confined to a set of roles that is full."""
        full = (load + self._ones) & self.overflow
        return self._unconfined[full - (full >> _FIELD_BITS - 1)]

    def can_fill(self, load: int, candidates: int, seats: int) -> bool:
        """Whether enough candidates can play outside each set for the seats that it cannot take."""
        for field in range(len(self._sets) - 1):
            needed = seats - (_FULL - (load >> _FIELD_BITS * field & _FULL))
            if needed > 0:
                for players, tickets in self._escapees[field]:
                    needed -= players * (candidates & tickets).bit_count()
                    if needed <= 0:
                        break
                else:
                    return False
        return True

    def scarcest(self, load: int, candidates: int, seats: int) -> int:
        """Of the roles that some seat must go to, the candidates for the one with the fewest."""
        every, fewest = self._sets[-1], candidates
        for field, roles in enumerate(self._sets):
            needed = seats - (_FULL - (load >> _FIELD_BITS * field & _FULL))
            if needed > 0 and (every ^ roles).bit_count() == 1:
                able = candidates & sum([tickets for _, tickets in self._escapees[field]])
                fewest = min(fewest, able, key=int.bit_count)
        return fewest

    def _seats_in(self, roles: int) -> int:
        return sum(seats for role, seats in enumerate(self._seats) if roles >> role & 1)


class Dealer:
    """Follows the ways to deal tickets to teams. One integer holds all the teams' loads."""

    def __init__(self, roles: RoleLoad, teams: int) -> None:
        width = roles.overflow.bit_length()
        self._shifts = range(0, teams * width, width)
        self._overflow = sum(roles.overflow << shift for shift in self._shifts)
        self.empty: Deals = {sum(roles.start(1, ()) << shift for shift in self._shifts)}

    def deal(self, deals: Deals, demand: int) -> Deals:
        """The deals that have room for one more ticket. With many ways open it is not placed."""
        if len(deals) > _MOST_DEALS:
            return deals
        found, overflow = set(), self._overflow
        # Empty teams are alike, so the first ticket need only try one.
        for shift in self._shifts[:1] if deals is self.empty else self._shifts:
            placed = demand << shift
            for loads in deals:
                if not (loads := loads + placed) & overflow:
                    found.add(loads)
        return found


def demand(choices: Choices, party_size: int, sets: tuple[int, ...]) -> int:
    """For each set of roles, how many of a ticket's players can play nothing else."""
    return sum([_player_demand(roles, sets) for roles in choices or [()] * party_size])


@lru_cache(maxsize=4096)
def _player_demand(roles: tuple[int, ...], sets: tuple[int, ...]) -> int:
    playable = sum(1 << role for role in roles) or sets[-1]
    return sum(
        1 << _FIELD_BITS * field for field, confined in enumerate(sets) if not playable & ~confined
    )


def _role_sets(roles: int) -> tuple[int, ...]:
    """Sets as bit masks. The last has every role, so its count is the number of players."""
    every = (1 << roles) - 1
    if roles <= _MOST_ROLES_FOR_ALL_SETS:
        return tuple(range(1, every + 1))
    return *(each for role in range(roles) for each in (1 << role, every ^ 1 << role)), every


def _escapees(by_demand: dict[int, int], field: int, last_field: int) -> list[tuple[int, int]]:
    """Tickets by how many of their players can play outside one set of roles."""
    by_players: dict[int, int] = {}
    for counts, tickets in by_demand.items():
        confined = counts >> _FIELD_BITS * field & _FULL
        if players := (counts >> _FIELD_BITS * last_field) - confined:
            by_players[players] = by_players.get(players, 0) | tickets
    return sorted(by_players.items())
