"""The shapes that a lobby may take, and the lobby that fills one."""

from __future__ import annotations

from math import inf
from typing import Any

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.matcher.engine.columns import PLAYERS, SEATS, STRENGTH, Columns, mean_strength
from evenmatch.matcher.engine.packings import Packings, packings_of
from evenmatch.matcher.query.operands import Profile
from evenmatch.matcher.query.tree import Asker
from evenmatch.matcher.store.entry import Entry, Kind


class Plan:
    """A lobby of `size` seats, with the least and the most that each team may take of them.

    Where that leaves a choice, teams are filled evenly, or one by one if `is_packed`. Teams with
    the same number in `sorts` are alike in every rule.
    """

    def __init__(
        self, size: int, least: list[int], most: list[int], sorts: list[int], is_packed: bool
    ) -> None:
        self.size: int = size
        self.teams: int = len(most)
        self.least: Ints = ints_of(least)
        self.most: Ints = ints_of(most)
        self.sorts: Ints = ints_of(sorts)
        self.is_packed: bool = is_packed
        self.seated: Ints = ints_of([0] * len(most))  # in a running lobby
        if sum(most) == size:
            self.least = self.most
        self.is_exact: bool = size in (sum(least), sum(most))
        if self.is_exact:
            self.most = self.least
        self.largest_team: int = max([self.most.at[team] for team in range(self.teams)])
        self.packings: Packings | None = None
        if self.is_exact:
            self.packings = packings_of([self.most.at[team] for team in range(self.teams)])
        # Kept by `Demands.bounds`, with the demands that they were worked out for.
        self.bounds: Any = None
        self.bounds_of: object = None


class Roster:
    """The players of a running lobby: one kind for each team, their tickets' queries, and what a
    joiner's query must accept."""

    def __init__(
        self, teams: list[Kind], askers: list[Asker], shown: list[Profile], plans: dict[int, Plan]
    ) -> None:
        self.shown: list[Profile] = shown
        self.teams: list[Kind] = teams
        self.askers: list[Asker] = askers
        self.plans: dict[int, Plan] = plans
        for size in plans:
            plan: Plan = plans[size]
            plan.seated = ints_of([team.seats for team in teams])
            plan.packings = None  # Its teams are partly filled already.
        self.evening_rating: float = _evening_rating(teams, plans[max(plans)]) if plans else 0.0

    def gets_on_with(self, joiner: Entry) -> bool:
        for asker in self.askers:
            if not asker.accepts(joiner):
                return False
        for profile in self.shown:
            if not joiner.kind.asker.accepts(profile):
                return False
        return True


class Lineup:
    """Tickets that may play together, with the anchor first.

    `units` are what goes whole into a team. In a backfill the first `pinned` of them are the teams
    that are already playing, which stay as they are. The rest are the tickets.
    """

    def __init__(self, entries: list[Entry], plan: Plan, by_newest: bool, total: Floats) -> None:
        self.entries: list[Entry] = entries
        self.plan: Plan = plan
        self._by_newest: bool = by_newest
        self.rung: int = rung_of(entries, by_newest)
        self._oldest_rung: int = rung_of(entries, False) if by_newest else self.rung
        self.most_unevenness: float = inf  # a split that shares the seats worse is not legal
        self.total: Floats = total
        roster: Roster | None = entries[0].kind.roster
        self.pinned: int = 0 if roster is None else len(roster.teams)
        self.units: list[Kind] = [] if roster is None else roster.teams[:]
        for entry in entries:
            if entry.backfill is None:
                self.units.append(entry.kind)
        self.team_of: Ints = Ints(len(self.units))
        for team in range(self.pinned):
            self.team_of.at[team] = team
        self.tallies: list[Floats] = []
        self.region: str | None = None  # once it is chosen
        self.costs: dict[str, float] | None = None

    def rung_for(self, by_oldest: bool) -> int:
        return self._oldest_rung if by_oldest else self.rung

    def unit_of(self, entry_at: int) -> int:
        return entry_at + len(self.units) - len(self.entries)

    def replace(self, at: int, entry: Entry) -> None:
        """Put another ticket in the place of one that is not the anchor. The tallies are the
        caller's to mend."""
        moves_rung: bool = entry.kind.rung != self.entries[at].kind.rung
        self.entries[at], self.units[self.unit_of(at)] = entry, entry.kind
        if moves_rung:
            self.rung = rung_of(self.entries, self._by_newest)
            self._oldest_rung = rung_of(self.entries, False)

    def retally(self, columns: Columns) -> None:
        self.tallies = []
        for _ in range(self.plan.teams):
            self.tallies.append(columns.new())
        for n in range(len(self.units)):
            tally = self.tallies[self.team_of.at[n]]
            columns.add(tally, tally, self.units[n].numbers)

    def fits_its_plan(self) -> bool:
        for team in range(self.plan.teams):
            seats: float = self.tallies[team].at[SEATS]
            if not self.plan.least.at[team] <= seats <= self.plan.most.at[team]:
                return False
        return True

    def team(self, unit: int) -> int:
        return self.team_of.at[unit]

    def members(self, team: int) -> list[Kind]:
        return [self.units[n] for n in range(len(self.units)) if self.team_of.at[n] == team]

    def gap(self) -> float:
        """Between the strongest team and the weakest."""
        low: float = 0.0
        high: float = 0.0
        is_first: bool = True
        for tally in self.tallies:
            if tally.at[PLAYERS]:
                mean: float = mean_strength(tally)
                low = mean if is_first else min(low, mean)
                high = mean if is_first else max(high, mean)
                is_first = False
        return high - low

    def unevenness(self) -> float:
        """How badly the seats are shared out, where the plan leaves a choice."""
        if self.plan.is_exact:
            return 0.0
        total: float = 0.0
        for team in range(self.plan.teams):
            if self.plan.most.at[team]:
                filled: float = self.tallies[team].at[SEATS] / self.plan.most.at[team]
                total += -filled * filled if self.plan.is_packed else (1 - filled) * (1 - filled)
        return total


def rung_of(entries: list[Entry], by_newest: bool) -> int:
    """A lobby's rung is that of its longest wait, or of its shortest."""
    rung: int = entries[0].kind.rung
    for entry in entries:
        rung = min(rung, entry.kind.rung) if by_newest else max(rung, entry.kind.rung)
    return rung


def _evening_rating(teams: list[Kind], plan: Plan) -> float:
    """What joiners would need to bring the short teams to the mean of the full ones, or of all."""
    full: list[Floats] = [
        teams[n].numbers for n in range(plan.teams) if teams[n].seats >= plan.most.at[n]
    ]
    tallies: list[Floats] = [each for each in full if each.at[PLAYERS]]
    tallies = tallies or [team.numbers for team in teams]
    strength: float = sum([tally.at[STRENGTH] for tally in tallies])
    players: float = sum([tally.at[PLAYERS] for tally in tallies])
    needed: float = 0.0
    seats: int = 0
    for n in range(plan.teams):
        if teams[n].seats < plan.most.at[n]:
            needed += strength / players * plan.most.at[n] - teams[n].numbers.at[STRENGTH]
            seats += plan.most.at[n] - teams[n].seats
    return needed / seats


def ints_of(values: list[int]) -> Ints:
    array = Ints(len(values))
    for n in range(len(values)):
        array.at[n] = values[n]
    return array
