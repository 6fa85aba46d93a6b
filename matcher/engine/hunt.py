"""Looks for a lobby of one size in one shortlist: steps 2 to 4 of those that `search.py` tells."""

from math import inf

from evenmatch.matcher.engine.budget import CANDIDATES_PER_STEP, QUERIES_PER_STEP, Effort
from evenmatch.matcher.engine.columns import TOLERANCE
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS, Finisher
from evenmatch.matcher.engine.goal import SOME_LEFT_OUT, Attempt, Goal, Group
from evenmatch.matcher.engine.growth import (
    IN_ORDER,
    LIKE_PARTIES,
    SCARCE_FIRST,
    Growth,
    has_like_parties,
)
from evenmatch.matcher.engine.ordering import Dice, shuffled
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.repair import Repair
from evenmatch.matcher.engine.request import Found, Request
from evenmatch.matcher.engine.squads import Squads, suits_squads
from evenmatch.matcher.store.entry import Entry

# What each try may take, in times the work of filling the lobby with no pick taken back.
QUICK_TRY_FILLS = 2
QUICK_TRY_FILLS_WITH_COUNTS = 8  # the scarce come first, so it mostly ends in a proof
GROUP_FILLS = 5
REPAIR_FILLS = 10
PREFERENCE_FILLS = 5
# A try that is repeated, out of spare steps, takes this many times as long as the last.
HARDER = 5
MOST_HARDER = 125
# With no steps left, it looks into so many groups for one that is worth a try.
FREE_GROUPS = 5
# The ways to try a group.
BY_PICKING = 0
BY_REPAIR = 1


class Hunt:
    """The search for a lobby of one size in one shortlist. It puts the best that it finds in
    `found`."""

    def __init__(
        self, demands: Demands, finisher: Finisher, growth: Growth, request: Request, goal: Goal,
        found: Found,
    ) -> None:  # fmt: skip
        self.could_widen: bool = False
        self.best_promise: float = -inf  # of any group, where the selector weighs costs
        self._demands: Demands = demands
        self._finisher: Finisher = finisher
        self._growth: Growth = growth
        self._request: Request = request
        self._effort: Effort = request.effort
        self._goal: Goal = goal
        self._found: Found = found
        self._is_by_squads: bool = request.is_new_lobby and suits_squads(goal.plan)
        self._is_small: bool = goal.plan.size <= MOST_EXACT_UNITS
        self._winner: Attempt | None = None
        self._winning_group: Group | None = None
        self._was_outbid: bool = False  # a lobby of near tickets was priced, and cost too much
        self._groups_explored: int = 0  # including those that a later choice splits further
        self._groups_tried: int = 0
        self._groups_to_go: int = -1  # counts down once there is a lobby
        self._unsettled: list[Group] = []  # those in which it gave up
        # The candidates among whom a dive has failed: in order, and for like parties.
        self._dived_in: object = None
        self._dived_for_parties_in: object = None

    def run(self, candidates: list[Entry]) -> None:
        found, taste = self._found, self._request.taste
        is_worth_a_try: bool = self._is_small and self._demands.shows_dead_ends
        # With no steps, growth only tells whether the candidates as a whole could fill a lobby.
        fills: int = 0
        if is_worth_a_try and not taste.weighs_costs:
            has_counts: bool = self._demands.has_counts and self._effort.left > 0
            fills = QUICK_TRY_FILLS_WITH_COUNTS if has_counts else QUICK_TRY_FILLS
        run_before: int = self._demands.queries_run
        is_choosy: bool = taste.wants_preferred and not (
            self._is_by_squads or self._demands.needs_repair
        )
        quick: Attempt | None = None
        if is_choosy and fills and self._has_parties_to_oppose(candidates):
            quick = self._dive(candidates, LIKE_PARTIES)
        if quick is None or quick.lineup is None:
            quick = self._grow(candidates, SCARCE_FIRST, fills)
        self._effort.spend(quick.steps + steps_for_queries(self._demands, run_before))
        everyone = Group(candidates, None)
        if quick.lineup is not None:
            self._consider(quick, everyone)
        elif quick.gave_up:
            self._explore(everyone, 0)
            self._try_harder()
        winner, group = self._winner, self._winning_group
        if winner is None or group is None:
            found.gave_up = found.gave_up or bool(self._unsettled)
            self.could_widen = quick.could_widen and not (self._was_outbid or self.is_too_costly())
        elif is_choosy:
            among = everyone if is_worth_a_try else group
            is_in_order: bool = winner.kept_order and group is among
            found.lineup = self._preferred(among.candidates, is_in_order) or found.lineup

    def is_too_costly(self) -> bool:
        """Even the nearest tickets promise too little, so those further off will too."""
        return -inf < self.best_promise < self._to_beat()

    def _to_beat(self) -> float:
        found, least = self._found, self._request.least_gain
        return least if found.lineup is None else max(least, found.gain)

    def _explore(self, group: Group, choices_made: int) -> None:
        """Settle the choices that are left, one after another, and try each group that gives."""
        choices = self._demands.choices
        parts: list[Group] = [group]
        while choices_made < len(choices) and len(parts) == 1 and parts[0] is group:
            parts = choices[choices_made].groups(self._goal, group)
            choices_made += 1
        is_split: bool = len(parts) != 1 or parts[0] is not group
        self._effort.spend(
            is_split
            + (4 * is_split + len(parts)) * len(group.candidates) // (2 * CANDIDATES_PER_STEP)
        )
        if SOME_LEFT_OUT in parts:
            self._found.gave_up = True
            parts = [part for part in parts if part is not SOME_LEFT_OUT]
        for part in self._most_promising_first(parts):
            if self._groups_to_go == 0 or not self._is_worth_trying(part):
                return
            self._groups_explored += 1
            has_had_a_try: bool = self._groups_tried > 0 or self._groups_explored > FREE_GROUPS
            if has_had_a_try and self._effort.left <= 0:
                self._unsettled.append(part)
                return
            if choices_made < len(choices):
                self._explore(part, choices_made)
            else:
                self._groups_tried += 1
                self._effort.spend(self._try_group(part, 1))

    def _most_promising_first(self, groups: list[Group]) -> list[Group]:
        request = self._request
        ordered: list[Group] = []
        for group in groups:
            if request.taste.weighs_costs and not group.is_ranked:
                group = request.taste.ranked(request, self._goal, group)
                self._effort.spend(len(group.candidates) // (CANDIDATES_PER_STEP // 2))
                self.best_promise = max(self.best_promise, group.promise)
            at: int = len(ordered)
            while at and ordered[at - 1].promise < group.promise:
                at -= 1
            ordered.insert(at, group)
        return ordered

    def _is_worth_trying(self, group: Group) -> bool:
        if not self._request.taste.weighs_costs or group.promise >= self._to_beat():
            return True
        self._note_passed_over(group.promise)
        return False

    def _note_passed_over(self, gain: float) -> None:
        found = self._found
        found.was_choosy = found.was_choosy or gain > -inf
        if found.lineup is None:
            found.gain = max(found.gain, gain)

    def _try_harder(self) -> None:
        """Go back to the groups in which it gave up, with more steps each time."""
        if self._goal.unseen or self._request.least_gain > -inf or not self._is_small:
            return  # More candidates, or a higher price, are the cheaper hope.
        times: int = HARDER
        while self._unsettled and times <= MOST_HARDER:
            groups, self._unsettled = self._unsettled, []
            for group in groups:
                if self._groups_to_go >= 0 or self._effort.spare <= 0:
                    self._unsettled.append(group)
                else:
                    self._effort.spend_spare(self._try_group(group, times))
            times *= HARDER

    def _try_group(self, group: Group, times: int) -> int:
        """Returns the steps that it took."""
        demands = self._demands
        steps: int = 0
        run_before: int = demands.queries_run
        self._groups_to_go -= self._groups_to_go > 0
        for way in self._ways(times):
            attempt = self._repair(group, times) if way == BY_REPAIR else self._pick(group, times)
            steps += attempt.steps
            if attempt.lineup is not None:
                self._consider(attempt, group)
            if not attempt.gave_up:
                break
        else:
            self._unsettled.append(group)
        return steps + steps_for_queries(demands, run_before)

    def _ways(self, times: int) -> list[int]:
        if self._demands.needs_repair:
            # Picking learns nothing of such a rule on the way, so it is only a last resort.
            return [BY_REPAIR, BY_PICKING] if times > 1 else [BY_REPAIR]
        return [BY_PICKING] if self._is_by_squads else [BY_PICKING, BY_REPAIR]

    def _pick(self, group: Group, times: int) -> Attempt:
        goal, candidates = self._goal, group.candidates
        if self._is_by_squads:
            squads = Squads(self._demands, self._finisher, goal)
            most_steps: int = max(self._effort.left, goal.steps_to_fill(len(candidates)))
            if goal.unseen and not self._request.taste.weighs_costs:
                most_steps = 0  # One window only: more candidates are the cheaper hope.
            return squads.build(candidates, self._request.taste.weighs_costs, most_steps)
        fills: int = GROUP_FILLS if self._effort.left > 0 or times > 1 else QUICK_TRY_FILLS
        if self._request.anchor.searches_given_up:
            mixed = shuffled(candidates, Dice(self._request.seed + times))
            attempt = self._grow(mixed, SCARCE_FIRST, fills * times)
            attempt.kept_order = False
            return attempt
        if self._request.taste.weighs_costs:
            cheapest = self._grow(candidates, IN_ORDER, 1)
            if not cheapest.gave_up:
                return cheapest
            self._effort.spend(cheapest.steps)
        return self._grow(candidates, SCARCE_FIRST, fills * times)

    def _grow(self, candidates: list[Entry], manner: int, fills: int) -> Attempt:
        dive = self._dive(candidates, manner) if fills else None
        # Where nothing is scarce, growth would come to the same lobby and give up on it too.
        if dive is not None and (
            dive.lineup is not None or (dive.gave_up and not self._demands.has_counts)
        ):
            dive.could_widen = True
            return dive
        steps: int = fills * self._goal.steps_to_fill(len(candidates))
        attempt = self._growth.grow(self._goal, candidates, manner, steps)
        self._found.is_personal = self._found.is_personal or attempt.is_personal
        return attempt

    def _dive(self, candidates: list[Entry], manner: int) -> Attempt | None:
        """None if it has been tried."""
        if manner == LIKE_PARTIES:
            has_dived: bool = self._dived_for_parties_in is candidates
            self._dived_for_parties_in = candidates
        else:
            has_dived, self._dived_in = self._dived_in is candidates, candidates
        return None if has_dived else self._growth.dive(self._goal, candidates, manner)

    def _repair(self, group: Group, times: int) -> Attempt:
        goal, request = self._goal, self._request
        dice = Dice(request.seed + 31 * self._groups_tried + times)
        steps: int = REPAIR_FILLS * times * goal.steps_to_fill(len(group.candidates))
        allowed: int = self._effort.left if times == 1 else self._effort.spare
        steps = min(steps, max(allowed, goal.steps_to_fill(len(group.candidates))))
        is_thorough: bool = times > 1 or request.anchor.searches_given_up > 1
        if self._effort.is_last:
            # With every candidate in view, nothing is left to save its steps for.
            is_thorough = not goal.unseen
            steps = max(steps, self._effort.left // 2) if is_thorough else steps
        shuffles: int = max(times, 2 * self._effort.is_last) if is_thorough else 0
        repair = Repair(self._demands, self._finisher, goal, group, dice)
        return repair.run(request.taste.weighs_costs, shuffles, steps)

    def _consider(self, attempt: Attempt, group: Group) -> None:
        found, taste, lineup = self._found, self._request.taste, attempt.lineup
        assert lineup is not None
        offer = taste.offer(lineup, group, self._to_beat())
        self._effort.spend(offer.steps)
        if offer.lineup is None or offer.gain < self._to_beat():
            self._was_outbid = self._was_outbid or offer.lineup is not None
            self._note_passed_over(offer.gain)
            return
        if taste.weighs_costs and found.lineup is not None and offer.gain < found.gain + TOLERANCE:
            return  # A tie goes to the lobby in hand, which has the anchor's more favoured roles.
        found.lineup, found.gain = offer.lineup, offer.gain
        self._winner, self._winning_group = attempt, group
        if self._groups_to_go < 0:
            self._groups_to_go = taste.groups_to_compare if self._is_small else 0

    def _preferred(self, candidates: list[Entry], is_in_order: bool) -> Lineup | None:
        """Like parties opposed, and then the anchor's own order. None if the lobby in hand is that
        one, or if it takes long to find."""
        lineup = self._found.lineup
        assert lineup is not None
        is_best: bool = is_in_order and has_like_parties(lineup.entries)
        better: Lineup | None = None
        if not is_best and self._has_parties_to_oppose(candidates):
            better = self._first_in(candidates, LIKE_PARTIES)
        if better is None and not is_in_order:
            better = self._first_in(candidates, IN_ORDER)
        return better

    def _first_in(self, candidates: list[Entry], manner: int) -> Lineup | None:
        effort = self._effort
        fills: int = PREFERENCE_FILLS if effort.is_ample else QUICK_TRY_FILLS
        attempt = self._grow(candidates, manner, fills)
        if attempt.gave_up and len(candidates) <= MOST_EXACT_UNITS and effort.spare > 0:
            attempt = self._growth.grow(self._goal, candidates, manner, effort.spare)
            effort.spend_spare(attempt.steps)
        return attempt.lineup

    def _has_parties_to_oppose(self, candidates: list[Entry]) -> bool:
        if not self._request.is_new_lobby or self._goal.plan.teams == 1:
            return False
        for entry in candidates:
            if entry.kind.seats > 1:
                return True
        return self._goal.anchor.kind.seats > 1


def steps_for_queries(demands: Demands, run_before: int) -> int:
    """The steps for those that have been run since."""
    return (demands.queries_run - run_before) // QUERIES_PER_STEP
