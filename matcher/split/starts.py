"""A first legal split of a large lobby: parties whole, roles and spread met, the gap ignored.

Dealing units out like cards is quick, nearly balanced and opposes like parties. Where it gets
stuck, teams are filled one at a time from the lowest rating up, taking back dead ends. That
search is bounded, so a lobby with very few legal splits may be refused.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush

from evenmatch.matcher.split.roles import Seats
from evenmatch.matcher.split.units import TOLERANCE, Unit, within_spread

STEPS_PER_UNIT = 8
LEAST_STEPS = 400

Teams = list[list[int]]  # each team's units, by index


class Starts:
    def __init__(
        self,
        units: Sequence[Unit],
        team_sizes: Sequence[int],
        seats: Seats | None,
        max_spread: float,
    ) -> None:
        self.units, self.team_sizes = units, team_sizes
        self.seats, self.max_spread = seats, max_spread
        self.demands = [seats.demand(unit.roles, unit.size) if seats else 0 for unit in units]
        self.free = [index for index, unit in enumerate(units) if unit.team is None]
        widest = max(unit.high for unit in units) - min(unit.low for unit in units)
        self.spread_binds = widest > max_spread + TOLERANCE

    def first(self) -> Teams | None:
        return (
            self._deal()
            or (self.spread_binds and self._fill(parties_first=False))
            or self._fill(parties_first=True)
        )

    def _pinned(self) -> tuple[Teams, list[int]]:
        teams: Teams = [[] for _ in self.team_sizes]
        room = list(self.team_sizes)
        for index, unit in enumerate(self.units):
            if unit.team is not None:
                teams[unit.team].append(index)
                room[unit.team] -= unit.size
        return teams, room

    def _admits(self, team: list[int], index: int) -> bool:
        if not (self.spread_binds or self.seats):
            return True
        indexes = [*team, index]
        members = [self.units[each] for each in indexes]
        if self.spread_binds and not within_spread(members, self.max_spread):
            return False
        demand = sum(map(self.demands.__getitem__, indexes))
        return not self.seats or self.seats.fits(members, demand)

    def _choices(self, unit: Unit) -> int:
        roles = len(self.seats.seats) if self.seats else 0
        return sum(len(wishes) or roles for wishes in unit.roles or [()] * unit.size)

    def _deal(self) -> Teams | None:
        """The hardest unit to place goes next, to the emptiest and then weakest team it suits."""
        units = self.units
        teams, room = self._pinned()
        waiting = [
            (-room[team], sum(units[index].strength for index in members), team)
            for team, members in enumerate(teams)
        ]
        heapify(waiting)

        def urgency(index: int) -> tuple[object, ...]:
            unit = units[index]
            if self.seats:
                return -unit.size, self._choices(unit), unit.roles, -unit.strength
            return -unit.size, -unit.strength

        for index in sorted(self.free, key=urgency):
            unit, passed = units[index], []
            while True:
                if not waiting or -waiting[0][0] < unit.size:
                    return None
                minus_room, strength, team = entry = heappop(waiting)
                if self._admits(teams[team], index):
                    break
                passed.append(entry)
            teams[team].append(index)
            for entry in (*passed, (minus_room + unit.size, strength + unit.strength, team)):
                heappush(waiting, entry)
        return teams

    def _fill(self, parties_first: bool) -> Teams | None:
        units = self.units
        teams, room = self._pinned()
        order = sorted(
            (team for team in range(len(teams)) if room[team]),
            key=lambda team: (not teams[team], teams[team] and units[teams[team][0]].low),
        )

        def by_rating(index: int) -> tuple[float, float]:
            return units[index].low, -units[index].high

        def by_size(index: int) -> tuple[float, float]:
            return -units[index].size, self._choices(units[index])

        self._steps = max(LEAST_STEPS, STEPS_PER_UNIT * len(self.free))
        left = sorted(self.free, key=by_rating if self.spread_binds else by_size)
        rank = {index: place for place, index in enumerate(sorted(left, key=by_size))}
        # One generator per team, not recursion: there may be more teams than Python has frames.
        stack: list[Iterator[list[int]]] = []
        while len(stack) < len(order):
            team, later = order[len(stack)], order[len(stack) + 1 :]
            # Among interchangeable teams, the first unit left may as well open this one.
            opens = not teams[team] and all(room[other] == room[team] for other in later)
            rest = left[1:] if opens else left
            rest = sorted(rest, key=rank.__getitem__) if parties_first else rest
            ways = self._ways(teams[team], room[team], left[:1] if opens else [], rest)
            stack.append(self._viable(ways, teams[team], left, later, teams, room))
            while (remaining := next(stack[-1], None)) is None:
                stack.pop()
                if not stack:
                    return None
            left = remaining
        return teams

    def _ways(
        self, team: list[int], room: int, opener: list[int], rest: list[int]
    ) -> Iterator[None]:
        """Fill `team` in place, in each way in turn."""
        units = self.units
        for index in opener:
            room -= units[index].size
            if room < 0 or not self._admits(team, index):
                return
        pinned = bool(team)
        team += opener
        # Per seat taken: where to go on in `rest`, and the kinds of unit already tried there.
        trail: list[tuple[int, set[object]]] = []
        place, tried = 0, set[object]()
        while self._steps > 0:
            if room == 0:
                yield
                place = len(rest)
            while place < len(rest):
                index = rest[place]
                unit = units[index]
                place += 1
                kind = index if pinned and self.spread_binds else (unit.size, unit.roles)
                if unit.size <= room and kind not in tried and self._admits(team, index):
                    self._steps -= 1
                    tried.add(kind)
                    trail.append((place, tried))
                    team.append(index)
                    room -= unit.size
                    tried = set()
                    break
            else:
                if not trail:
                    break
                place, tried = trail.pop()
                room += units[team.pop()].size
        del team[len(team) - len(trail) - len(opener) :]

    def _viable(
        self,
        ways: Iterator[None],
        team: list[int],
        left: list[int],
        later: list[int],
        teams: Teams,
        room: list[int],
    ) -> Iterator[list[int]]:
        """For each filling after which the later teams may still be filled, the units left."""
        rooms = Counter(room[other] for other in later)
        seated = sum(self.demands[index] for other in later for index in teams[other])
        for _ in ways:
            taken = set(team)
            rest = [index for index in left if index not in taken]
            if self.seats:
                demand = seated + sum(map(self.demands.__getitem__, rest))
                if not self.seats.covers(demand, len(later)):
                    continue
            if may_pack(Counter([self.units[index].size for index in rest]), rooms):
                yield rest


def may_pack(sizes: Counter[int], rooms: Counter[int]) -> bool:
    """False if units of these sizes surely cannot fill these rooms."""
    for step in sizes.keys() - {1}:
        wanted = sum(count * (size // step) for size, count in sizes.items())
        if wanted > sum(count * (room // step) for room, count in rooms.items()):
            return False
    # A party that leaves one seat in the largest room needs a solo, or a room of its own size.
    largest = max(rooms, default=0)
    return largest < 3 or sizes[largest - 1] - rooms[largest - 1] <= sizes[1]
