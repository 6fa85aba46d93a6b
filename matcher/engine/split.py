"""Splits a small lobby into teams exactly, by trying every placing that can still win.

The best split shares the seats out as the plan asks, then has the least gap, then wins the ties.
"""

from math import inf

from evenmatch.kernel.arrays import Floats, Ints, whole
from evenmatch.matcher.engine.columns import PLAYERS, SEATS, STRENGTH, TOLERANCE, mean_strength
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.goal import Attempt
from evenmatch.matcher.engine.plans import Lineup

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
        # Each unit's own numbers, and each team's so far. They rule out most placings.
        self._means: Floats = Floats(most_units)
        self._seats: Ints = Ints(most_units)
        self._strengths: Floats = Floats(most_units)
        self._team_seats: Ints = Ints(len(demands.of_team))
        self._team_strengths: Floats = Floats(len(demands.of_team))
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
            tally = lineup.tallies[team]
            self._team_seats.at[team] = whole(tally.at[SEATS])
            self._team_strengths.at[team] = tally.at[STRENGTH]
            short += max(lineup.plan.least.at[team] - self._team_seats.at[team], 0)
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
        has_slack: bool = False
        for n in range(self._count):
            unit = lineup.units[n]
            if n >= lineup.pinned:
                self._seats.at[n], self._means.at[n] = unit.seats, mean_strength(unit.numbers)
                self._strengths.at[n] = unit.numbers.at[STRENGTH]
                for span in self._demands.spans:
                    has_slack = has_slack or span.slack(unit, lineup.rung_for(span.by_oldest)) > 0
            at: int = n
            while at > lineup.pinned and self._goes_first(
                n, self._order.at[at - 1], lineup, has_slack
            ):
                self._order.at[at] = self._order.at[at - 1]
                at -= 1
            self._order.at[at] = n
        self._lowest.at[self._count], self._highest.at[self._count] = inf, -inf
        for at in range(self._count - 1, lineup.pinned - 1, -1):
            mean: float = self._means.at[self._order.at[at]]
            self._lowest.at[at] = min(self._lowest.at[at + 1], mean)
            self._highest.at[at] = max(self._highest.at[at + 1], mean)

    def _goes_first(self, one: int, other: int, lineup: Lineup, has_slack: bool) -> bool:
        if has_slack:
            for span in self._demands.spans:
                rung: int = lineup.rung_for(span.by_oldest)
                own: float = span.slack(lineup.units[one], rung)
                theirs: float = span.slack(lineup.units[other], rung)
                if own != theirs:
                    return own > theirs
        if self._seats.at[one] != self._seats.at[other]:
            return self._seats.at[one] > self._seats.at[other]
        return self._means.at[one] > self._means.at[other]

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
        plan = lineup.plan
        wanted: int = self._seats.at[self._order.at[at]]
        for team in range(plan.teams):
            seats: int = self._team_seats.at[team]
            room: int = plan.most.at[team] - seats - wanted
            beyond_least: int = max(wanted - max(plan.least.at[team] - seats, 0), 0)
            if room < 0 or beyond_least > spare_seats or self._repeats_a_team(lineup, team):
                continue
            self._placings += 1
            if self._placings > self._most_placings:
                return True
            if self._can_balance(team, room, at) and (
                self._place_in(lineup, at, team, spare_seats - beyond_least)
            ):
                return True
        return False

    def _place_in(self, lineup: Lineup, at: int, team: int, spare_seats: int) -> bool:
        n: int = self._order.at[at]
        unit, tally, gate = lineup.units[n], lineup.tallies[team], self._demands.team_gates[team]
        if not gate.admits_to_team(tally, unit.numbers, lineup.rung, lineup.rung_for(True)):
            return False
        for earlier in range(at if gate.has_pairs else 0):
            mate: int = self._order.at[earlier]
            if lineup.team_of.at[mate] == team and not gate.allows_pair(unit, lineup.units[mate]):
                return False
        grown = self._spare[at]
        self._demands.columns.add(grown, tally, unit.numbers)
        lineup.tallies[team], lineup.team_of.at[n] = grown, team
        self._team_seats.at[team] += unit.seats
        self._team_strengths.at[team] = grown.at[STRENGTH]
        is_done: bool = self._place(lineup, at + 1, spare_seats)
        lineup.tallies[team] = tally
        self._team_seats.at[team] -= unit.seats
        self._team_strengths.at[team] = tally.at[STRENGTH]
        return is_done

    def _repeats_a_team(self, lineup: Lineup, team: int) -> bool:
        """Whether it is empty, like an alike team before it."""
        return (
            team > 0
            and lineup.plan.sorts.at[team] == lineup.plan.sorts.at[team - 1]
            and self._team_seats.at[team - 1] == 0
        )

    def _can_balance(self, team: int, room: int, at: int) -> bool:
        """If this team took the unit at this place in the order, and then had so much room."""
        if self._leeway == inf:
            return True
        n: int = self._order.at[at]
        size: int = self._team_seats.at[team] + self._seats.at[n] + room
        lowest: float = self._team_strengths.at[team] + self._strengths.at[n]
        highest: float = lowest
        if room:
            lowest += room * self._lowest.at[at + 1]
            highest += room * self._highest.at[at + 1]
        return (
            lowest <= (self._centre + self._leeway) * size
            and highest >= (self._centre - self._leeway) * size
        )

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
