"""Seats: the queue's teams, its minimums, and the sizes of lobby that a ticket allows."""

from collections.abc import Callable, Collection, Hashable, Sequence
from math import ceil, floor, inf
from typing import Any

from evenmatch.matcher.engine.plans import Plan
from evenmatch.matcher.rules.rule import value_at
from evenmatch.matcher.store.terms import Sizes
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.loosening import Loosening
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import BackfillRequest

# With more teams than this a game is a battle royale: a small lobby has fewer teams, not smaller.
MOST_FIXED_TEAMS = 4


class Seats:
    """`named_in` is, for each team, the rules that name it. `size_gap` gives, for a wait, the most
    by which other rules let teams differ in size."""

    def __init__(
        self,
        settings: QueueSettings,
        limits: Limits,
        named_in: Sequence[Hashable],
        size_gap: Callable[[float], float],
    ) -> None:
        self._settings, self._limits, self._size_gap = settings, limits, size_gap
        self.shapes = shapes = settings.shapes
        self.loosenings: dict[str, Loosening] = {"min_players": settings.min_players}
        self.loosenings |= {f"{shape.group}.min_size": shape.min_size for shape in shapes}
        self.has_minimums = any(each is not None for each in self.loosenings.values())
        self._is_named = shapes[0].name is not None
        self.are_equal = len(shapes) > 1 and not (self._is_named or self.has_minimums)
        sizes = {shape.size for shape in shapes}
        self.pads = not self.has_minimums and len(sizes) == 1 and None not in sizes
        traits = [(shape.size, shape.min_size, named) for shape, named in zip(shapes, named_in)]
        self._sorts = [traits.index(each) for each in traits]
        self._largest_teams: dict[int, int] = {}

    def plan(self, size: int, wait_sec: float) -> Plan | None:
        """The teams of a new lobby of this size, if it can have any."""
        if size > (self._settings.lobby_size or size):
            return None
        if not self.has_minimums:
            teams = self._full_teams(size)
            return teams and Plan(size, teams, teams, self._sorts[: len(teams)], False) or None
        fewest = self._settings.min_players
        most = [shape.size or size for shape in self.shapes]
        least = [
            int(value_at(shape.min_size, wait_sec, seats if fewest is None else 0))
            for shape, seats in zip(self.shapes, most)
        ]
        if (gap := self._size_gap(wait_sec)) < inf:
            slack = (len(most) - 1) * floor(gap)
            least = [max(seats, ceil((size - slack) / len(most))) for seats in least]
            most = [min(seats, (size + slack) // len(most)) for seats in most]
        is_possible = all(low <= high for low, high in zip(least, most))
        if not (
            is_possible and max(sum(least), value_at(fewest, wait_sec, 1)) <= size <= sum(most)
        ):
            return None
        return Plan(size, least, most, self._sorts, len(most) > MOST_FIXED_TEAMS)

    def _full_teams(self, size: int) -> list[int] | None:
        count, full = len(self.shapes), self._settings.seats_per_team
        if self._is_named:
            is_full = size == self._settings.lobby_size
            return [shape.size or 0 for shape in self.shapes] if is_full else None
        drops_teams = count > 1 and (count > MOST_FIXED_TEAMS or full == 1)
        if full and drops_teams and size % full == 0 and size > full:
            return [full] * (size // full)
        return None if size % count else [size // count] * count

    def fill_plans(
        self, teams: list[tuple[str, ...]], alone: Collection[str], sizes: list[int]
    ) -> dict[int, Plan]:
        """How to bring a running lobby to each size. The shortest teams are filled first."""
        plans = {}
        seated, sorts = [len(team) for team in teams], list(range(len(teams)))
        is_closed = [any(player in alone for player in team) for team in teams]
        for size in sizes:
            full = [seated[n] if is_closed[n] else self.shapes[n].size or size for n in sorts]
            least, seats = list(seated), size - sum(seated)
            if not 0 < seats <= sum(full) - sum(seated):
                continue
            while True:
                rooms = [most - held for most, held in zip(full, least)]
                most = [held + (room == max(rooms)) for held, room in zip(least, rooms)]
                if sum(most) >= size:
                    break
                least = most
            if self.has_minimums:
                least, most = list(seated), full
            plans[size] = Plan(size, least, most, sorts, False)
        return plans

    def taken_by(self, party: int, fill: bool) -> int:
        """The seats that a party takes. With minimums, those that it keeps empty do not count."""
        if fill or self.has_minimums:
            return party
        return min([s.size for s in self.shapes if s.size and s.size >= party], default=party)

    def allowed(self, asked: Any) -> list[Sizes]:
        """For each rung of a ticket's ranges, the sizes of lobby that it can be part of."""
        party, limits, settings = asked.party_size, self._limits, self._settings
        if party > limits.party_players:
            raise RecordError(
                f"the party is over {limits.party_players} players (limits.party_players)"
            )
        if party > (settings.seats_per_team or party):
            raise RecordError(
                f"a party of {party} is too big for a team of {settings.seats_per_team}"
            )
        if asked.ranges:
            spans = [(rung.min, rung.max) for rung in asked.ranges]
        elif settings.lobby_size:
            spans = [(1 if self.has_minimums else settings.lobby_size, settings.lobby_size)]
        else:
            raise RecordError(f"ranges is required, because queue {asked.queue!r} has no size")
        allowed = []
        for least, most in spans:
            if least > most:
                raise RecordError(f"ranges: need min <= max, not min {least} and max {most}")
            if most > limits.lobby_players:
                raise RecordError(
                    f"ranges: max is over {limits.lobby_players} players (limits.lobby_players)"
                )
            allowed.append(sum(1 << n for n in range(least, most + 1) if self._suits(asked, n)))
        if not any(allowed):
            raise RecordError(self._why_no_size(asked, spans))
        return allowed

    def allowed_to_fill(self, asked: Any) -> list[Sizes]:
        """A ticket that names no range of its own leaves the size of a fill to the backfill."""
        spans = [(rung.min, rung.max) for rung in asked.ranges or ()]
        return [
            sum(1 << size for size in range(least, most + 1) if size % asked.multiple_of == 0)
            for least, most in spans or [(2, self._limits.lobby_players)]
        ]

    def _suits(self, asked: Any, size: int) -> bool:
        if size % asked.multiple_of:
            return False
        if not asked.party_size:
            return size <= (self._settings.lobby_size or size)
        seats = self.taken_by(asked.party_size, asked.fill)
        if size not in self._largest_teams:
            plan = self.plan(size, inf)
            self._largest_teams[size] = min(plan.largest_team, size) if plan else 0
        shares_its_team = len(self.shapes) == 1 and size > seats
        return seats <= self._largest_teams[size] and (asked.fill or not shares_its_team)

    def _why_no_size(self, asked: Any, spans: list[tuple[int, int]]) -> str:
        least, most = min(span[0] for span in spans), max(span[1] for span in spans)
        teams, settings = len(self.shapes), self._settings
        are_equal = self.are_equal
        if asked.party_size * (teams if are_equal else 1) > most:
            where = "a team in " if are_equal else ""
            return f"a party of {asked.party_size} is too big for {where}a lobby of {most}"
        needs = [f"is a multiple of {asked.multiple_of}"] if asked.multiple_of > 1 else []
        if are_equal:
            needs.append(f"makes {teams} equal teams")
        elif self._is_named or self.has_minimums:
            needs.append("gives each team its least")
        if self._size_gap(inf) < inf:
            needs.append("keeps the teams as close in size as the rules ask")
        if settings.lobby_size:
            needs.append(f"is at most the queue's {settings.lobby_size}")
        if not asked.fill:
            needs.append("leaves the party a team of its own")
        return f"no lobby size from {least} to {most} {' and '.join(needs)}"

    def teams_of(self, request: BackfillRequest, players: tuple[str, ...]) -> list[tuple[str, ...]]:
        """A backfill's players, team by team."""
        return list(request.teams) if request.teams and len(self.shapes) > 1 else [players]

    def check_roster(self, request: BackfillRequest, players: tuple[str, ...]) -> None:
        count, most = len(self.shapes), self._limits.lobby_players
        if len(players) > most:
            raise RecordError(f"players lists over {most} (limits.lobby_players)")
        teams = self.teams_of(request, players)
        if count > 1 and not (count if self._is_named else 2) <= len(teams) <= count:
            raise RecordError(f"backfill.teams must list the queue's {count} teams")
        if sorted(player for team in teams for player in team) != sorted(players):
            raise RecordError("backfill.teams must hold each of players once, and no one else")
        for team, shape in zip(teams, self.shapes):
            if len(team) > (shape.size or most):
                raise RecordError(
                    f"backfill has a team of {len(team)}; the queue's is {shape.size}"
                )
