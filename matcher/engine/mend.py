"""Splits a large lobby: deals the tickets out, then shares a few afresh, two teams at a time.

A change is kept if it comes nearer to meeting the constraints, or else makes the teams more even.
"""

from math import inf

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.matcher.engine.columns import PLAYERS, SEATS, STRENGTH, TOLERANCE, mean_strength
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.ordering import Dice, sorted_places
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.store.entry import Kind

# This many tickets are shared afresh at once, in every way.
SHARED_AT_ONCE = 10
# Large teams get this many picks of tickets before they count as settled.
PICKS_PER_PAIR = 6
MOST_ROUNDS = 24
# A change must make two teams more even by this share, or else it may only be rounding.
LEAST_GAIN = 1e-6


class Mender:
    """It keeps its working space between calls, and nothing else."""

    def __init__(self, demands: Demands) -> None:
        self._steps: int = 0
        self._demands: Demands = demands
        self._free: Ints = Ints(SHARED_AT_ONCE)
        self._best: Ints = Ints(SHARED_AT_ONCE)
        self._count: int = 0
        self._teams: Ints = Ints(2)
        # Of the two teams being mended: the tally of each without its free tickets, and of both.
        self._rest: list[Floats] = [demands.columns.new(), demands.columns.new()]
        self._both: Floats = demands.columns.new()
        self._fault: float = 0.0
        self._unevenness: float = 0.0
        self._imbalance: float = 0.0
        self._has_gained: bool = False
        self._is_repairing: bool = False
        self._judged: int = 0
        self._dice: Dice = Dice(0)

    def deal(self, lineup: Lineup) -> bool:
        """Largest party first. False if that leaves a party out, or a team short."""
        plan, columns = lineup.plan, self._demands.columns
        lineup.tallies = [columns.new() for _ in range(plan.teams)]
        for team in range(lineup.pinned):
            columns.copy(lineup.tallies[team], lineup.units[team].numbers)
        order = [
            (-lineup.units[n].seats, -lineup.units[n].numbers.at[STRENGTH], n)
            for n in range(lineup.pinned, len(lineup.units))
        ]
        for _, _, n in sorted(order):
            chosen: int = self._team_for(lineup, lineup.units[n])
            if chosen < 0:
                return False
            lineup.team_of.at[n] = chosen
            columns.add(lineup.tallies[chosen], lineup.tallies[chosen], lineup.units[n].numbers)
        for team in range(plan.teams):
            if lineup.tallies[team].at[SEATS] < plan.least.at[team]:
                return False
        return True

    def mend(self, lineup: Lineup, stop_when_legal: bool, most_steps: int) -> int:
        """Returns the steps that it took. A legal lineup stays so."""
        self._steps, self._dice, self._judged, self._is_repairing = 0, Dice(0), 0, stop_when_legal
        teams: int = lineup.plan.teams
        if teams > 2 and lineup.plan.is_exact and not stop_when_legal:
            self._narrow_the_gap(lineup, most_steps)
            return self._steps
        fruitless: int = 0
        has_large_teams: bool = 2 * lineup.plan.largest_team > SHARED_AT_ONCE
        for _ in range(MOST_ROUNDS * PICKS_PER_PAIR if has_large_teams else MOST_ROUNDS):
            fruitless += 1
            for one in range(teams):
                if stop_when_legal and self.is_legal(lineup):
                    return self._steps
                for other in range(one + 1, teams):
                    if self._steps <= most_steps and self._share_afresh(lineup, one, other):
                        fruitless = 0
            if fruitless >= (PICKS_PER_PAIR if has_large_teams else 1) or self._steps > most_steps:
                break
        return self._steps

    def is_legal(self, lineup: Lineup) -> bool:
        for team in range(lineup.plan.teams):
            if self._demands.team_fault(lineup, team):
                return False
        return not self._checks_fault(lineup, True)

    def _narrow_the_gap(self, lineup: Lineup, most_steps: int) -> None:
        """Only the strongest team and the weakest make the gap. Each shares afresh with the teams
        that are least like it, until neither can come nearer to the middle."""
        teams: int = lineup.plan.teams
        means: Floats = Floats(teams)
        picks: int = PICKS_PER_PAIR if 2 * lineup.plan.largest_team > SHARED_AT_ONCE else 1
        fruitless: int = 0
        while fruitless < picks and self._steps <= most_steps:
            for team in range(teams):
                tally = lineup.tallies[team]
                means.at[team] = mean_strength(tally if tally.at[PLAYERS] else lineup.total)
            order: Ints = sorted_places(means, teams)
            fruitless += 1
            for end in range(2):
                for n in range(teams - 1):
                    extreme: int = order.at[0 if end else teams - 1]
                    other: int = order.at[teams - 1 - n if end else n]
                    if self._share_afresh(lineup, extreme, other):
                        fruitless = 0
                        break

    def _team_for(self, lineup: Lineup, unit: Kind) -> int:
        plan = lineup.plan
        chosen: int = -1
        best = (inf, inf, inf, inf)
        for team in range(plan.teams):
            tally = lineup.tallies[team]
            room: float = plan.most.at[team] - tally.at[SEATS]
            if room >= unit.seats:
                gate = self._demands.team_gates[team]
                fits = gate.admits_to_team(tally, unit.numbers, lineup.rung, lineup.rung_for(True))
                is_short = tally.at[SEATS] < plan.least.at[team]
                by_room = room if plan.is_packed and not is_short else -room
                rank = (1.0 - fits, 1.0 - is_short, by_room, tally.at[STRENGTH])
                if rank < best:
                    chosen, best = team, rank
        return chosen

    def _share_afresh(self, lineup: Lineup, one: int, other: int) -> bool:
        self._teams.at[0], self._teams.at[1] = one, other
        self._fault = self._demands.team_fault(lineup, one) + self._demands.team_fault(
            lineup, other
        )
        self._fault += self._checks_fault(lineup, False)
        self._unevenness, self._imbalance = lineup.unevenness(), self._off_centre(lineup)
        self._has_gained = False
        self._demands.columns.add(self._both, lineup.tallies[one], lineup.tallies[other])
        self._pick_free(lineup, one, other)
        for side in range(2):
            self._tally_the_rest(lineup, self._teams.at[side], self._rest[side])
        rest = self._rest[0]
        self._place(lineup, 0, rest.at[SEATS], rest.at[PLAYERS], rest.at[STRENGTH])
        for at in range(self._count):
            lineup.team_of.at[self._free.at[at]] = self._best.at[at]
        self._tally_both(lineup)
        return self._has_gained

    def _pick_free(self, lineup: Lineup, one: int, other: int) -> None:
        """An even sample of the two teams' tickets, which are taken out of them."""
        seen: int = 0
        for n in range(lineup.pinned, len(lineup.units)):
            if lineup.team_of.at[n] == one or lineup.team_of.at[n] == other:
                drawn: int = self._dice.roll(seen + 1)
                at: int = seen if seen < SHARED_AT_ONCE else drawn
                if at < SHARED_AT_ONCE:
                    self._free.at[at] = n
                seen += 1
        self._count = min(seen, SHARED_AT_ONCE)
        for at in range(self._count):
            self._best.at[at] = lineup.team_of.at[self._free.at[at]]
            lineup.team_of.at[self._free.at[at]] = -1

    def _tally_the_rest(self, lineup: Lineup, team: int, into: Floats) -> None:
        columns = self._demands.columns
        columns.copy(into, columns.empty)
        for n in range(len(lineup.units)):
            if lineup.team_of.at[n] == team:
                columns.add(into, into, lineup.units[n].numbers)

    def _tally_both(self, lineup: Lineup) -> None:
        columns = self._demands.columns
        for side in range(2):
            columns.copy(lineup.tallies[self._teams.at[side]], self._rest[side])
        for at in range(self._count):
            tally = lineup.tallies[lineup.team_of.at[self._free.at[at]]]
            columns.add(tally, tally, lineup.units[self._free.at[at]].numbers)

    def _place(
        self, lineup: Lineup, at: int, seats: float, players: float, strength: float
    ) -> None:
        """Try the free tickets from `at` on in either team. The numbers are the first team's."""
        if seats > lineup.plan.most.at[self._teams.at[0]]:
            return
        if at == self._count:
            self._judge(lineup, seats, players, strength)
            return
        n: int = self._free.at[at]
        numbers = lineup.units[n].numbers
        lineup.team_of.at[n] = self._teams.at[0]
        self._place(
            lineup, at + 1, seats + numbers.at[SEATS], players + numbers.at[PLAYERS],
            strength + numbers.at[STRENGTH],
        )  # fmt: skip
        lineup.team_of.at[n] = self._teams.at[1]
        self._place(lineup, at + 1, seats, players, strength)

    def _judge(self, lineup: Lineup, seats: float, players: float, strength: float) -> None:
        one: int = self._teams.at[0]
        other: int = self._teams.at[1]
        plan, both = lineup.plan, self._both
        seats_left: float = both.at[SEATS] - seats
        if (
            seats < plan.least.at[one]
            or not plan.least.at[other] <= seats_left <= plan.most.at[other]
        ):
            return
        # These three columns tell whether it is more even. The rest are tallied only if need be.
        first, second = lineup.tallies[one], lineup.tallies[other]
        first.at[SEATS], first.at[PLAYERS], first.at[STRENGTH] = seats, players, strength
        second.at[SEATS], second.at[PLAYERS] = seats_left, both.at[PLAYERS] - players
        second.at[STRENGTH] = both.at[STRENGTH] - strength
        self._judged += 1
        self._steps += self._judged % 4 == 0
        unevenness: float = lineup.unevenness()
        imbalance: float = self._off_centre(lineup)
        lead: float = self._unevenness - unevenness
        if abs(lead) <= TOLERANCE:
            lead = (self._imbalance - imbalance) - LEAST_GAIN * self._imbalance
        if lead <= TOLERANCE and not self._fault:
            return
        self._tally_both(lineup)
        fault: float = self._demands.team_fault(lineup, one) + self._demands.team_fault(
            lineup, other
        )
        if fault <= self._fault:
            fault += self._checks_fault(lineup, False)
        if fault < self._fault - TOLERANCE or (fault <= self._fault and lead > TOLERANCE):
            self._fault, self._unevenness, self._imbalance = fault, unevenness, imbalance
            self._has_gained = True
            for at in range(self._count):
                self._best.at[at] = lineup.team_of.at[self._free.at[at]]

    def _off_centre(self, lineup: Lineup) -> float:
        total: float = 0.0
        for side in range(2):
            tally = lineup.tallies[self._teams.at[side]]
            if tally.at[PLAYERS]:
                off: float = mean_strength(tally) - mean_strength(lineup.total)
                total += tally.at[PLAYERS] * off * off
        return total

    def _checks_fault(self, lineup: Lineup, with_balance: bool) -> float:
        """A repair leaves out the limit on the gap, which evening the teams meets by itself."""
        fault: float = max(lineup.unevenness() - lineup.most_unevenness - TOLERANCE, 0.0)
        for check in self._demands.team_checks:
            if with_balance or check is not self._demands.balance or not self._is_repairing:
                self._steps += check.steps
                fault += check.excess(lineup)
        return fault
