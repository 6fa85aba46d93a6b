"""Splits a small lobby into teams exactly, by trying every placing that can still win.

The best split shares the seats out as the plan asks, then has the least gap, then wins the ties.
"""

from math import inf

from evenmatch.kernel.arrays import Floats, Ints, whole
from evenmatch.matcher.engine.columns import PLAYERS, SEATS, STRENGTH, TOLERANCE, mean_strength
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.goal import Attempt
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.store.entry import Kind

PLACINGS_PER_STEP = 8

# What is wanted of a split.
ANY_LEGAL = 0
THE_BEST = 1
ANY_PACKING = 2  # each team's own constraints hold, whatever lies between teams
MOST_EVEN = 3  # legal, with the seats shared out as well as they can be


class Splitter:
    """It keeps its working space between calls of `split`, and nothing else."""

    def __init__(self, demands: Demands) -> None:
        most_units: int = 2 * demands.most_seats  # a backfill's teams are units too
        self._placings: int = 0
        self._demands: Demands = demands
        self._wanted: int = ANY_LEGAL
        self._most_placings: int = 0
        self._count: int = 0
        self._order: Ints = Ints(most_units)
        self._spare: list[Floats] = []
        # Of the units from each place in the order on: their lowest and highest mean strength.
        self._lowest: Floats = Floats(most_units + 1)
        self._highest: Floats = Floats(most_units + 1)
        self._centre: float = 0.0
        self._leeway: float = inf  # how far a team's mean may be from the lobby's, `_centre`
        self._found: bool = False
        self._best: Ints = Ints(most_units)
        self._best_unevenness: float = 0.0
        self._best_gap: float = 0.0
        self._best_ties: list[float] = []

    def split(self, lineup: Lineup, wanted: int, most_placings: int) -> Attempt:
        """Leaves the split in the lineup if there is one, and otherwise spoils the one it had."""
        self._wanted, self._most_placings = wanted, most_placings
        self._placings, self._found = 0, False
        self._count = len(lineup.units)
        while len(self._spare) < self._count:
            self._spare.append(self._demands.columns.new())
        self._put_in_order(lineup)
        lineup.tallies = [self._demands.columns.empty] * lineup.plan.teams
        short: int = 0
        for team in range(lineup.plan.teams):
            if team < lineup.pinned:
                lineup.tallies[team] = lineup.units[team].numbers
            short += max(lineup.plan.least.at[team] - whole(lineup.tallies[team].at[SEATS]), 0)
        seats: int = lineup.plan.size - (lineup.entries[0].kind.seats if lineup.pinned else 0)
        self._centre, self._leeway = mean_strength(lineup.total), inf
        balance = self._demands.balance
        if balance is not None and wanted != ANY_PACKING:
            self._narrow_to(lineup, balance.limit_for(lineup))
        self._place(lineup, lineup.pinned, seats - short)
        if self._found:
            for n in range(self._count):
                lineup.team_of.at[n] = self._best.at[n]
            lineup.retally(self._demands.columns)
        steps: int = self._placings // PLACINGS_PER_STEP
        return Attempt(lineup if self._found else None, steps, self._placings > most_placings)

    def _put_in_order(self, lineup: Lineup) -> None:
        for n in range(self._count):
            at: int = n
            while at > lineup.pinned and self._goes_first(
                lineup.units[n], lineup.units[self._order.at[at - 1]], lineup
            ):
                self._order.at[at] = self._order.at[at - 1]
                at -= 1
            self._order.at[at] = n
        self._lowest.at[self._count], self._highest.at[self._count] = inf, -inf
        for at in range(self._count - 1, lineup.pinned - 1, -1):
            mean: float = mean_strength(lineup.units[self._order.at[at]].numbers)
            self._lowest.at[at] = min(self._lowest.at[at + 1], mean)
            self._highest.at[at] = max(self._highest.at[at + 1], mean)

    def _goes_first(self, one: Kind, other: Kind, lineup: Lineup) -> bool:
        for span in self._demands.spans:
            rung: int = lineup.rung_for(span.by_oldest)
            if span.slack(one, rung) != span.slack(other, rung):
                return span.slack(one, rung) > span.slack(other, rung)
        if one.seats != other.seats:
            return one.seats > other.seats
        return mean_strength(one.numbers) > mean_strength(other.numbers)

    def _narrow_to(self, lineup: Lineup, gap: float) -> None:
        """No team's mean is further from the lobby's than the gap allows."""
        plan = lineup.plan
        if plan.is_exact and lineup.total.at[PLAYERS] == plan.size:
            smallest: int = plan.size
            for team in range(plan.teams):
                smallest = min(smallest, plan.most.at[team])
            leeway: float = gap * (plan.size - smallest) / plan.size + 1000 * TOLERANCE
            self._leeway = min(self._leeway, leeway)

    def _place(self, lineup: Lineup, at: int, spare_seats: int) -> bool:
        """True to stop. `spare_seats` are those that no team needs to reach its least."""
        if at == self._count:
            return self._judge(lineup)
        plan, n = lineup.plan, self._order.at[at]
        unit, grown = lineup.units[n], self._spare[at]
        for team in range(plan.teams):
            tally = lineup.tallies[team]
            seats: int = whole(tally.at[SEATS])
            room: int = plan.most.at[team] - seats - unit.seats
            beyond_least: int = max(unit.seats - max(plan.least.at[team] - seats, 0), 0)
            if room < 0 or beyond_least > spare_seats or self._repeats_a_team(lineup, team):
                continue
            self._placings += 1
            if self._placings > self._most_placings:
                return True
            if not (self._can_balance(tally, unit, room, at) and self._fits(lineup, team, at)):
                continue
            self._demands.columns.add(grown, tally, unit.numbers)
            lineup.tallies[team], lineup.team_of.at[n] = grown, team
            is_done: bool = self._place(lineup, at + 1, spare_seats - beyond_least)
            lineup.tallies[team] = tally
            if is_done:
                return True
        return False

    def _repeats_a_team(self, lineup: Lineup, team: int) -> bool:
        """Whether it is empty, like an alike team before it."""
        return (
            team > 0
            and lineup.plan.sorts.at[team] == lineup.plan.sorts.at[team - 1]
            and lineup.tallies[team - 1].at[SEATS] == 0
        )

    def _can_balance(self, tally: Floats, unit: Kind, room: int, at: int) -> bool:
        if self._leeway == inf:
            return True
        size: float = tally.at[SEATS] + unit.seats + room
        lowest: float = tally.at[STRENGTH] + unit.numbers.at[STRENGTH]
        highest: float = lowest
        if room:
            lowest += room * self._lowest.at[at + 1]
            highest += room * self._highest.at[at + 1]
        return (
            lowest <= (self._centre + self._leeway) * size
            and highest >= (self._centre - self._leeway) * size
        )

    def _fits(self, lineup: Lineup, team: int, at: int) -> bool:
        unit = lineup.units[self._order.at[at]]
        for constraint in self._demands.of_team[team]:
            if not constraint.is_on_pairs:
                rung: int = lineup.rung_for(constraint.by_oldest)
                if not constraint.admits(lineup.tallies[team], unit.numbers, rung):
                    return False
                continue
            for earlier in range(at):
                n: int = self._order.at[earlier]
                if lineup.team_of.at[n] == team and not constraint.allows_pair(
                    unit, lineup.units[n]
                ):
                    return False
        return True

    def _judge(self, lineup: Lineup) -> bool:
        unevenness: float = lineup.unevenness()
        if unevenness > lineup.most_unevenness + TOLERANCE:
            return False
        gap: float = 0.0 if self._wanted == MOST_EVEN else lineup.gap()
        if self._wanted == MOST_EVEN and self._lead(unevenness, gap) <= TOLERANCE:
            return False
        if self._lead(unevenness, gap) < -TOLERANCE or not self._is_legal(lineup):
            return False
        price = self._demands.split_price
        if price is not None and self._wanted == THE_BEST:
            self._placings += price.steps * PLACINGS_PER_STEP
            gap += price.excess(lineup)
        lead: float = self._lead(unevenness, gap)
        if lead < -TOLERANCE:
            return False
        if self._wanted == THE_BEST and not self._wins_ties(lineup, lead > TOLERANCE):
            return False
        self._found, self._best_unevenness, self._best_gap = True, unevenness, gap
        for n in range(self._count):
            self._best.at[n] = lineup.team_of.at[n]
        self._narrow_to(lineup, gap)
        is_unbeatable: bool = lineup.plan.is_exact and gap == 0 and not any(self._best_ties)
        return is_unbeatable if self._wanted == THE_BEST else self._wanted != MOST_EVEN

    def _lead(self, unevenness: float, gap: float) -> float:
        """Over the best split so far."""
        if not self._found:
            return 1.0
        lead: float = self._best_unevenness - unevenness
        return lead if abs(lead) > TOLERANCE else self._best_gap - gap

    def _is_legal(self, lineup: Lineup) -> bool:
        for team in range(lineup.plan.teams):
            if self._demands.team_excess(lineup, team, lineup.tallies[team]):
                return False
        if self._wanted != ANY_PACKING:
            for check in self._demands.team_checks:
                self._placings += check.steps * PLACINGS_PER_STEP
                if check.excess(lineup):
                    return False
        return True

    def _wins_ties(self, lineup: Lineup, is_ahead: bool) -> bool:
        figures: list[float] = []
        for tie in self._demands.ties:
            figure: float = tie.excess(lineup)
            if not is_ahead:
                lead: float = self._best_ties[len(figures)] - figure
                if lead < -TOLERANCE:
                    return False
                is_ahead = lead > TOLERANCE
            figures.append(figure)
        if is_ahead:
            self._best_ties = figures
        return is_ahead
