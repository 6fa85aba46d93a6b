"""`roles`: each player gets a seat of a role that they list, as near their favourite as can be.

By Hall's theorem a team's roles can be filled unless, for some set of roles, more players play only
those than there are seats of them. So each set of roles is a count with a limit.
"""

from collections import Counter
from itertools import combinations
from math import inf
from typing import Any, TypeAlias

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.matcher.engine.columns import PLAYERS, SUM
from evenmatch.matcher.engine.constraints import Check, Count
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.rules.rule import Party, Rule, Rungs
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.queue_settings import QueueSettings

# A player's roles by number, favourite first. None listed means any.
Choices: TypeAlias = tuple[int, ...]

# With more roles than this, only some sets are counted, and finished teams are checked.
MOST_ROLES_COUNTED = 6
MOST_REMEMBERED = 4096
# Sets of up to this many roles are named in a shortage.
MOST_ROLES_NAMED = 3


class RoleGiver(Check):
    """Gives out a team's roles. Its figure is the sum of the places down the players' lists."""

    def __init__(self, seats: list[int]) -> None:
        Check.__init__(self, True, 1)
        self._seats: list[int] = seats
        self.fact: int = 0
        self.places: int = 0  # the column of those whose roles were fixed before the search
        self.are_all_fixed: bool = False
        self._cost: Floats = Floats(len(seats))
        self._mover: Ints = Ints(len(seats))

    def excess(self, lineup: Lineup) -> float:
        total: float = lineup.total.at[self.places]
        for team in range(0 if self.are_all_fixed else lineup.plan.teams):
            players = self.choices_in(lineup, team)
            given = self.give(players)
            if given is None:
                return inf
            for n in range(len(players)):
                total += place_of(players[n], given[n])
        return total

    def choices_in(self, lineup: Lineup, team: int) -> list[Choices]:
        players: list[Choices] = []
        for kind in lineup.members(team):
            players += kind.facts[self.fact]
        return players

    def give(self, players: list[Choices]) -> list[int] | None:
        """Seats each in turn, by the cheapest chain of moves that ends at a free seat."""
        free: list[int] = self._seats[:]
        given: list[int] = []
        for n in range(len(players)):
            role: int = players[n][0] if players[n] else -1
            if role < 0 or not free[role]:
                role = self._make_room(players, given, free)
                if role < 0:
                    return None
            else:
                free[role] -= 1
            given.append(role)
        return given

    def _make_room(self, players: list[Choices], given: list[int], free: list[int]) -> int:
        roles: int = len(free)
        cost, mover = self._cost, self._mover
        for role in range(roles):
            cost.at[role], mover.at[role] = place_of(players[len(given)], role), -1
        is_cheaper: bool = True
        while is_cheaper:
            is_cheaper = False
            for n in range(len(given)):
                held: int = given[n]
                for role in range(roles):
                    moved: float = (
                        cost.at[held] - place_of(players[n], held) + place_of(players[n], role)
                    )
                    if moved < cost.at[role]:
                        cost.at[role], mover.at[role], is_cheaper = moved, n, True
        end: int = -1
        for role in range(roles):
            if free[role] and cost.at[role] < (inf if end < 0 else cost.at[end]):
                end = role
        if end >= 0:
            free[end] -= 1
            while mover.at[end] >= 0:
                moving: int = mover.at[end]
                given[moving], end = end, given[moving]
        return end


class Castable(Check):
    def __init__(self, giver: RoleGiver) -> None:
        Check.__init__(self, True, 2)
        self._giver: RoleGiver = giver

    def excess(self, lineup: Lineup) -> float:
        return self._giver.excess(lineup) == inf


class Roles(Rule):
    """With `are_cast_first`, every ticket comes to the search with its roles fixed."""

    def __init__(self, settings: QueueSettings, are_cast_first: bool) -> None:
        Rule.__init__(self, "roles", {})
        self._settings: QueueSettings = settings
        self.names: list[str] = list(settings.roles)
        self.seats: list[int] = list(settings.roles.values())
        self.every_role: Choices = tuple(range(len(self.seats)))
        self.are_cast_first: bool = are_cast_first
        self.giver: RoleGiver = RoleGiver(self.seats)
        self.giver.are_all_fixed, self.giver.steps = are_cast_first, not are_cast_first
        self._known: dict[Any, tuple[Any, ...]] = {}

    def lower(self, demands: Demands, rungs: Rungs) -> None:
        roles: int = len(self.names)
        self._fact: int = demands.columns.claim_fact()
        self.giver.fact, self.giver.places = self._fact, demands.columns.claim(SUM)
        demands.ties.append(self.giver)
        demands.needs_split = demands.has_castings = True
        # Of fixed roles the single ones say all, and all but one shows soonest who is lacking.
        counts_all: bool = roles <= (3 if self.are_cast_first else MOST_ROLES_COUNTED)
        sizes = range(1, roles) if counts_all else (1, roles - 1)
        self._sets: list[frozenset[int]] = [
            frozenset(some) for size in sizes for some in combinations(range(roles), size)
        ]
        self._column: int = demands.columns.count
        for some in self._sets:
            most = rungs.constant(sum([self.seats[role] for role in some]))
            column = demands.columns.claim(SUM)
            demands.add(
                self.name, Count(demands.every_team, column, PLAYERS, rungs.constant(0), most)
            )
        if not (counts_all or self.are_cast_first):
            demands.add(self.name, Castable(self.giver))

    def check(self, party: Party) -> None:
        entry = party.entry
        for own in () if entry.role_ratings is None else entry.role_ratings.values():
            self._numbered(own)
        if entry.backfill is None:
            if not self._read(party)[3]:
                raise RecordError(f"the party's roles do not fit one team of {self._in_words()}")
            return
        for listed in (entry.roles or {}).values():
            self._numbered(listed)
        held = entry.backfill.roles or {}
        self._numbered(tuple(held.values()))
        teams = entry.backfill.teams if self._settings.team_count > 1 else None
        for team in teams or [entry.players]:
            taken = Counter([held.get(player) for player in team])
            for role, seats in self._settings.roles.items():
                if taken[role] > seats:
                    raise RecordError(f"backfill.roles has over {seats} {role} in one team")

    def write(self, party: Party, kind: Kind) -> Any:
        counts: tuple[int, ...]
        kind.facts[self._fact], counts, group, _ = self._read(party)
        for n in range(len(counts)):
            kind.numbers.at[self._column + n] = counts[n]
        kind.numbers.at[self.giver.places] = party.places
        return group

    def choices_of(self, party: Party) -> list[Choices]:
        choices: list[Choices] = self._read(party)[0]
        return choices

    def given(self, lineup: Lineup, team: int) -> list[str]:
        """The role of each of a team's players."""
        roles = self.giver.give(self.giver.choices_in(lineup, team)) or []
        return [self.names[role] for role in roles]

    def shortage(self, entry: Entry, candidates: list[Entry]) -> str | None:
        """The smallest sets of roles that have more seats in a full lobby than players for them."""
        if entry.kind.stage.largest_first != [self._settings.lobby_size]:
            return None
        playable: dict[str, frozenset[int]] = {}
        every_role = self.every_role
        for each in [entry, *candidates]:
            for player, choices in zip(each.players, self._choices_in_any_casting(each)):
                playable[player] = playable.get(player, frozenset()).union(choices or every_role)
        supply = Counter(playable.values())
        for size in range(1, min(MOST_ROLES_NAMED + 1, len(self.names))):
            shortages = []
            for some in combinations(every_role, size):
                seats = self._settings.team_count * sum([self.seats[role] for role in some])
                able = sum([n for roles, n in supply.items() if roles.intersection(some)])
                if able < seats:
                    names = " or ".join([self.names[role] for role in some])
                    shortages.append(f"{names} (needs {seats}, has {able})")
            if shortages:
                return f"too few players for the role {', and for '.join(shortages)}"
        return None

    def failure(self, name: str, lineup: Lineup, among: str) -> str:
        return f"the roles cannot all be filled from {among}"

    def _choices_in_any_casting(self, entry: Entry) -> list[Choices]:
        if entry.backfill is None:
            return self.choices_of(Party(entry, entry.players))
        held: list[Choices] = entry.kind.facts[self._fact]
        return held

    def _read(self, party: Party) -> tuple[Any, ...]:
        """Its players' choices, its count for each set, those as a group, and whether it fits."""
        listed: tuple[Any, ...]
        if party.roles or party.entry.backfill is not None:
            fixed = party.roles or (None,) * len(party.players)
            listed = tuple([() if role is None else (role,) for role in fixed])
        else:
            own = party.entry.roles or {}
            listed = tuple([own.get(player, ()) for player in party.players])
        known = self._known.get(listed)
        if known is None:
            if len(self._known) >= MOST_REMEMBERED:
                self._known.clear()
            choices = [self._numbered(names) for names in listed]
            counts = tuple(
                [len([c for c in choices if c and some.issuperset(c)]) for some in self._sets]
            )
            fits = self.giver.give(choices) is not None
            known = self._known[listed] = (choices, counts, str(counts), fits)
        return known

    def _numbered(self, names: Any) -> Choices:
        for name in names:
            if name not in self.names:
                raise RecordError(f"unknown role {name!r}; the queue has {self._in_words()}")
        return tuple([self.names.index(name) for name in dict.fromkeys(names)])

    def _in_words(self) -> str:
        return ", ".join([f"{seats} {name}" for name, seats in self._settings.roles.items()])


def place_of(choices: Choices, role: int) -> float:
    for place in range(len(choices)):
        if choices[place] == role:
            return place
    return inf if choices else 0.0
