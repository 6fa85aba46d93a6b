"""Fills a lobby with whoever gets on, and then swaps tickets until the rules hold.

Each constraint and check can say how far a lobby is from meeting it, so this serves any rule: a
median, a quotient, a rule on one team. It cannot prove that there is no lobby.

1. Start from the candidates in the selector's order, from a run of tickets that are alike in what
   the rules read (`starts.py`), or from a shuffle.
2. For each seat in turn, bring in the first outsider who lowers the lobby's *fault*: how far it is
   from meeting the rules. Stop when a round of the seats gains nothing.
3. Once the lobby as a whole is legal, split it. If no split is legal, deal the tickets into teams,
   and go on swapping with the teams' rules counted in.
"""

from math import inf

from evenmatch.kernel.arrays import Floats, whole
from evenmatch.matcher.engine.budget import CANDIDATES_PER_STEP
from evenmatch.matcher.engine.columns import SEATS
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS, Finisher
from evenmatch.matcher.engine.goal import Attempt, Goal, Group
from evenmatch.matcher.engine.mend import Mender
from evenmatch.matcher.engine.ordering import Dice, shuffled
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.starts import rows_of
from evenmatch.matcher.store.entry import Entry

# Breaking a rule at all counts this much, where its first excess seen counts 1.
FAULT_FOR_BREAKING = 0.1
MOST_EXCESS = 1e12
# A run is filled from the candidates for so many lobbies.
LOBBIES_PER_RUN = 5
# A first try swaps in only the outsiders for so many lobbies, and goes round again only if the last
# round took this share off the fault.
LOBBIES_OF_OUTSIDERS = 2
LEAST_PROGRESS = 0.25
# It repairs the best run only if its fault is under this.
NEAR_MISS_FAULT = 0.35
STEPS_TO_MEND_PER_SEAT = 8


class Repair:
    """One attempt at one group."""

    def __init__(
        self, demands: Demands, finisher: Finisher, goal: Goal, group: Group, dice: Dice
    ) -> None:
        self._demands: Demands = demands
        self._finisher: Finisher = finisher
        self._mender: Mender = finisher.mender
        self._goal: Goal = goal
        self._group: Group = group
        self._dice: Dice = dice
        self._attempt: Attempt = Attempt(None, 0, True)
        self._most_steps: int = 0
        self._is_first_try: bool = True
        # Rules measure in their own units, so each excess is taken relative to the first one seen.
        rules: int = len(goal.bounds) + len(demands.lobby_checks) + len(demands.team_checks) + 1
        self._first_excess: Floats = Floats(rules)
        self._rest_of_lobby: Floats = demands.columns.new()
        self._rest_of_team: Floats = demands.columns.new()

    def run(self, keeps_order: bool, shuffles: int, most_steps: int) -> Attempt:
        """With `keeps_order` the group's own order is worth repairing, since it is the cheapest.
        With no `shuffles` it is a first try, and soon gives up."""
        self._most_steps, self._is_first_try = most_steps, not shuffles
        candidates, has_starts = self._group.candidates, bool(self._demands.starts)
        is_small: bool = self._goal.plan.size <= MOST_EXACT_UNITS
        self._repair_from(candidates, not has_starts or (keeps_order and is_small), False)
        if has_starts and self._attempt.lineup is None:
            self._repair_best_run()
        for n in range(shuffles):
            if not self._goes_on():
                break
            mixed = shuffled(candidates, self._dice)
            # A swap keeps the sizes of the parties, so some starts have as few parties as can be.
            self._repair_from(_solos_first(mixed) if n % 2 else mixed, True, True)
        self._attempt.gave_up = self._attempt.lineup is None
        self._attempt.is_personal = True
        return self._attempt

    def _goes_on(self) -> bool:
        return self._attempt.lineup is None and self._attempt.steps < self._most_steps

    def _repair_best_run(self) -> None:
        seats: int = self._goal.seats_to_fill
        best: list[Entry] = []
        least: float = inf
        for row in rows_of(self._demands.starts, self._goal, self._group):
            self._attempt.steps += len(self._group.candidates) // CANDIDATES_PER_STEP
            for middle in row.middles(seats, self._is_first_try):
                lineup = self._filled(row.outward_from(middle, LOBBIES_PER_RUN * seats), False)
                if lineup is None and len(row.entries) > LOBBIES_PER_RUN * seats:
                    lineup = self._filled(row.outward_from(middle, len(row.entries)), False)
                fault: float = inf if lineup is None else self._fault(lineup, False, least)
                if fault < least:
                    best, least = row.outward_from(middle, len(row.entries)), fault
                if not least:
                    self._repair_from(best, True, True)
                    return
        # Where there are more candidates to be had, a better run among them is the cheaper hope.
        is_near_miss: bool = least < NEAR_MISS_FAULT and not self._goal.unseen
        if is_near_miss or not (self._is_first_try and best):
            # A row may hold only some of the candidates, and the rest may mend it.
            self._repair_from(list(dict.fromkeys(best + self._group.candidates)), True, True)

    def _filled(self, order: list[Entry], must_get_on: bool) -> Lineup | None:
        """The anchor and whoever fits, in this order. None if they leave a seat empty."""
        goal, demands = self._goal, self._demands
        entries: list[Entry] = [goal.anchor]
        total: Floats = demands.columns.new()
        demands.columns.add(total, total, goal.anchor.kind.numbers)
        seats_left: int = goal.seats_to_fill
        sole_seats: int = goal.anchor.kind.sole_seat
        at: int = 0
        while seats_left and at < len(order):
            entry = order[at]
            kind = entry.kind
            at += 1
            if kind.seats > seats_left or (kind.sole_seat & sole_seats and demands.heeds_queries):
                continue
            if demands.has_enough_like(kind, entries):
                continue
            if not self._leaves_room(total, kind.numbers, seats_left - kind.seats):
                continue
            if not must_get_on or self._gets_on(entry, entries, 0):
                entries.append(entry)
                demands.columns.add(total, total, kind.numbers)
                seats_left, sole_seats = seats_left - kind.seats, sole_seats | kind.sole_seat
        self._attempt.steps += 1 + at // CANDIDATES_PER_STEP
        if seats_left:
            return None
        lineup = Lineup(entries, goal.plan, demands.by_newest, total)
        lineup.region = self._group.region
        return lineup

    def _leaves_room(self, total: Floats, more: Floats, seats_after: int) -> bool:
        """Whether it breaks no constraint, and leaves seats for those whom one still needs."""
        rung: int = self._goal.loosest_rung
        if not self._goal.gate.admits(total, more, rung):
            return False
        if self._demands.has_counts:
            for constraint in self._goal.bounds:
                need: float = constraint.need(total, seats_after + whole(more.at[SEATS]), rung)
                if (
                    need > seats_after
                    and need - constraint.meets_need(total, more, rung) > seats_after
                ):
                    return False
        return True

    def _gets_on(self, entry: Entry, entries: list[Entry], but_for: int) -> bool:
        """With all of these but one. The first is the anchor, with whom every candidate does."""
        self._attempt.steps += len(entries) // CANDIDATES_PER_STEP
        for at in range(1, len(entries)):
            if at != but_for and not self._demands.get_on(entries[at], entry):
                return False
        return True

    def _repair_from(self, order: list[Entry], may_swap: bool, may_drift: bool) -> None:
        lineup = self._filled(order, True)
        if lineup is None:
            return
        inside: set[Entry] = set(lineup.entries)
        outsiders: list[Entry] = []
        most: int = len(order) if may_swap else 0
        if self._is_first_try:
            most = min(most, LOBBIES_OF_OUTSIDERS * max(self._goal.seats_to_fill, 5))
        for entry in order:
            if len(outsiders) == most:
                break
            if entry not in inside:
                outsiders.append(entry)
        if self._swap_until_stuck(lineup, outsiders, False, may_drift):
            return
        attempt, size = self._attempt, self._goal.plan.size
        attempt.lineup = self._finisher.finish(lineup.entries, size, lineup.total, attempt)
        if attempt.lineup is not None or not (self._demands.needs_split and outsiders):
            return
        if self._mender.deal(lineup) and not self._swap_until_stuck(lineup, outsiders, True, True):
            attempt.lineup = self._finisher.finish_teams(lineup, attempt)

    def _swap_until_stuck(
        self, lineup: Lineup, outsiders: list[Entry], with_teams: bool, may_drift: bool
    ) -> float:
        """Returns the fault that is left."""
        fault: float = self._fault(lineup, with_teams, inf)
        before: float = inf
        share_left: float = 1 - LEAST_PROGRESS if self._is_first_try else 1.0
        while 0 < fault < share_left * before and outsiders:
            before = fault
            if with_teams:
                steps: int = STEPS_TO_MEND_PER_SEAT * lineup.plan.size
                self._attempt.steps += self._mender.mend(lineup, True, steps)
                fault = self._fault(lineup, True, inf)
            for at in range(1, len(lineup.entries)):
                if not (fault and self._goes_on()):
                    return fault
                fault = self._swap_seat(lineup, at, outsiders, fault, with_teams, may_drift)
        return fault

    def _swap_seat(
        self, lineup: Lineup, at: int, outsiders: list[Entry], fault: float, with_teams: bool,
        may_drift: bool,
    ) -> float:  # fmt: skip
        """Put a better outsider in one ticket's place. With `may_drift` an equal one will do, since
        a median, say, may move only after several swaps. Returns the fault after that."""
        sitting = lineup.entries[at]
        self._tally_the_rest(lineup, at, with_teams)
        chosen: int = -1
        least: float = fault
        equals: int = 0
        for n in range(len(outsiders)):
            other = outsiders[n]
            if other.kind.seats != sitting.kind.seats:
                continue
            self._seat(lineup, at, other, with_teams)
            its_fault: float = self._fault(lineup, with_teams, fault)
            if its_fault > fault or (its_fault == fault and not may_drift):
                continue
            equals += 1
            is_wanted: bool = its_fault < fault or self._dice.roll(equals) == 0
            if is_wanted and self._gets_on(other, lineup.entries, at):
                chosen, least = n, its_fault
                if its_fault < fault:
                    break
        if chosen >= 0:
            outsiders[chosen], sitting = sitting, outsiders[chosen]
        self._seat(lineup, at, sitting, with_teams)
        return least

    def _tally_the_rest(self, lineup: Lineup, at: int, with_teams: bool) -> None:
        columns, unit = self._demands.columns, lineup.unit_of(at)
        columns.copy(self._rest_of_lobby, columns.empty)
        for n in range(len(lineup.entries)):
            if n != at:
                numbers = lineup.entries[n].kind.numbers
                columns.add(self._rest_of_lobby, self._rest_of_lobby, numbers)
        self._attempt.steps += 1 + len(lineup.entries) // CANDIDATES_PER_STEP
        if with_teams:
            columns.copy(self._rest_of_team, columns.empty)
            for n in range(len(lineup.units)):
                if n != unit and lineup.team(n) == lineup.team(unit):
                    columns.add(self._rest_of_team, self._rest_of_team, lineup.units[n].numbers)

    def _seat(self, lineup: Lineup, at: int, entry: Entry, with_teams: bool) -> None:
        columns = self._demands.columns
        lineup.replace(at, entry)
        columns.add(lineup.total, self._rest_of_lobby, entry.kind.numbers)
        if with_teams:
            tally = lineup.tallies[lineup.team(lineup.unit_of(at))]
            columns.add(tally, self._rest_of_team, entry.kind.numbers)

    def _fault(self, lineup: Lineup, with_teams: bool, enough: float) -> float:
        """It stops adding once the fault is over `enough`."""
        demands = self._demands
        fault: float = 0.0
        rule: int = 0
        self._attempt.steps += not demands.lobby_checks
        for constraint in self._goal.bounds:
            fault += self._weighed(rule, constraint.excess(lineup.total, lineup.rung))
            rule += 1
        for check in demands.lobby_checks:
            if fault > enough:
                return fault
            self._attempt.steps += check.steps
            fault += self._weighed(rule, check.excess(lineup))
            rule += 1
        if not with_teams:
            return fault
        within_teams: float = 0.0
        for team in range(lineup.plan.teams):
            within_teams += demands.team_fault(lineup, team)
        fault += self._weighed(rule, within_teams)
        for check in demands.team_checks:
            if fault > enough:
                return fault
            rule += 1
            self._attempt.steps += check.steps
            fault += self._weighed(rule, check.excess(lineup))
        return fault

    def _weighed(self, rule: int, excess: float) -> float:
        if not excess:
            return 0.0
        excess = min(excess, MOST_EXCESS)
        if not self._first_excess.at[rule]:
            self._first_excess.at[rule] = excess
        return FAULT_FOR_BREAKING + excess / self._first_excess.at[rule]


def _solos_first(entries: list[Entry]) -> list[Entry]:
    solos: list[Entry] = []
    parties: list[Entry] = []
    for entry in entries:
        (solos if entry.kind.seats == 1 else parties).append(entry)
    return solos + parties
