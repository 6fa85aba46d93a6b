"""Evens opposing roles: the limit `max_role_gap`, and the costs `role_gap` and `off_role_gap`.

A role's gap is the highest of the teams' mean ratings in it less the lowest. A team with no one in
the role is left out.
"""

from math import inf
from typing import Any

from evenmatch.kernel.arrays import Floats
from evenmatch.matcher.engine.columns import HIGHEST, LOWEST, NO_COLUMN, PLAYERS, SUM
from evenmatch.matcher.engine.constraints import Gap, Limit, Span
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.rules.prices import Cost
from evenmatch.matcher.rules.rule import Party, Rule, Rungs, over_limit
from evenmatch.matcher.store.entry import Kind
from evenmatch.schemas.queue_settings import QueueSettings


class RoleGaps(Rule):
    """Each role has two columns in a row: the sum of its players' ratings, and their number."""

    def __init__(self, settings: QueueSettings) -> None:
        Rule.__init__(self, "max_role_gap", {"max_role_gap": settings.max_role_gap})
        self.roles: int = len(settings.roles)
        self.with_one_seat: list[int] = [
            n for n, seats in enumerate(settings.roles.values()) if seats == 1
        ]
        self.off_role: int = 0  # the column of players who do not have their favourite
        self._seats: dict[str, int] = settings.roles
        self._first: int = 0
        self._column_of: dict[Any, int] = {}
        self._lowest_of: dict[Any, int] = {}  # with the highest in the next column

    def lower(self, demands: Demands, rungs: Rungs) -> None:
        columns = demands.columns
        self.off_role = columns.claim(SUM)
        self._first = columns.count
        for role in self._seats:
            self._column_of[role] = columns.claim(SUM)
            columns.claim(SUM)
        if self.loosenings[self.name] is None:
            return
        self._limit: Limit = rungs.limit(self.loosenings[self.name])
        demands.yield_to_even_teams.add(self.name)
        for role, seats in self._seats.items():
            gap = Gap(self._column_of[role], self._column_of[role] + 1, self._limit)
            gap.by_oldest = True
            demands.add(self.name, gap)
            # Any two in a role with one seat a team are opponents, so a bad pair shows at once.
            if seats == 1 and not demands.by_newest:
                low = self._lowest_of[role] = columns.claim(LOWEST)
                span = Span(None, low, columns.claim(HIGHEST), NO_COLUMN, self._limit)
                span.binds_few = True
                demands.add(self.name, span)

    def write(self, party: Party, kind: Kind) -> Any:
        numbers = kind.numbers
        numbers.at[self.off_role] = party.off_role
        for n in range(len(party.roles)):
            role = party.roles[n]
            if role is None:
                continue
            rating: float = party.ratings[n]
            column: int = self._column_of[role]
            numbers.at[column] += rating
            numbers.at[column + 1] += 1
            # A backfill's own kind holds all its teams, whose gap a fill can no longer change.
            if role in self._lowest_of and party.entry.backfill is None:
                column = self._lowest_of[role]
                numbers.at[column] = numbers.at[column + 1] = rating

    def gap_of(self, lineup: Lineup, role: int) -> float:
        return self.gap_after(lineup, role, -1, lineup.total, lineup.total)

    def gap_after(
        self, lineup: Lineup, role: int, changed_team: int, leaving: Floats, coming: Floats
    ) -> float:
        """If one ticket of that team gave way to another with the same roles."""
        column: int = self._first + 2 * role
        low: float = inf
        high: float = -inf
        for team in range(len(lineup.tallies)):
            tally = lineup.tallies[team]
            if tally.at[column + 1]:
                ratings: float = tally.at[column]
                if team == changed_team:
                    ratings += coming.at[column] - leaving.at[column]
                mean: float = ratings / tally.at[column + 1]
                low, high = min(low, mean), max(high, mean)
        return max(high - low, 0.0)

    def have_the_same_roles(self, one: Floats, other: Floats) -> bool:
        for role in range(self.roles):
            if one.at[self._first + 2 * role + 1] != other.at[self._first + 2 * role + 1]:
                return False
        return True

    def apart(self, name: str) -> str:
        return "too far apart in rating to face it in its role"

    def failure(self, name: str, lineup: Lineup, among: str) -> str:
        gaps = [self.gap_of(lineup, role) for role in range(self.roles)]
        widest = list(self._seats)[gaps.index(max(gaps))]
        limit: float = self._limit.values.at[lineup.rung_for(True)]
        return over_limit(f"a gap in the role {widest}", max(gaps), name, limit)


class RoleGapCost(Cost):
    """The mean of the roles' gaps."""

    def __init__(self, gaps: RoleGaps) -> None:
        Cost.__init__(self, "role_gap", True)
        self.guides_swaps = True
        self._gaps: RoleGaps = gaps

    def figure(self, lineup: Lineup) -> float:
        total: float = 0.0
        for role in range(self._gaps.roles):
            total += self._gaps.gap_of(lineup, role)
        return total / self._gaps.roles

    def least(self, lineup: Lineup) -> float:
        """Those in a role with one seat a team face one another in any split."""
        total: float = 0.0
        for role in self._gaps.with_one_seat:
            total += self._gaps.gap_of(lineup, role)
        return total / self._gaps.roles

    def after_swap(self, lineup: Lineup, unit: int, other: Kind) -> float:
        gaps, leaving = self._gaps, lineup.units[unit].numbers
        if not gaps.have_the_same_roles(leaving, other.numbers):
            return inf
        total: float = 0.0
        for role in range(gaps.roles):
            total += gaps.gap_after(lineup, role, lineup.team(unit), leaving, other.numbers)
        return total / gaps.roles


class OffRoleGapCost(Cost):
    """The most players off their favourite role that a team has, less the fewest."""

    def __init__(self, gaps: RoleGaps) -> None:
        Cost.__init__(self, "off_role_gap", True)
        self._gaps: RoleGaps = gaps

    def figure(self, lineup: Lineup) -> float:
        fewest: float = inf
        most: float = 0.0
        for tally in lineup.tallies:
            if tally.at[PLAYERS]:
                off_role: float = tally.at[self._gaps.off_role]
                fewest, most = min(fewest, off_role), max(most, off_role)
        return most - fewest
