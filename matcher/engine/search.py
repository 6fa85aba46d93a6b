"""Finds the best lobby for one ticket, the *anchor*. Both selectors ask here, as do backfills.

1. Shortlist the nearest tickets that get on with the anchor (`shortlist.py`).
2. Take the largest size that the anchor allows, and make one quick try (`growth.py`). In most
   queues that finds the lobby, or proves that there is none.
3. Otherwise settle what the lobby must share, such as a region or a map (`choices.py`). That sorts
   the candidates into groups, and drops the groups that are too small.
4. Try each group, the most promising first. Pick one ticket at a time (`growth.py`), or a team at a
   time (`squads.py`); or fill the lobby and swap tickets until the rules hold (`repair.py`).
5. Failing that, try the next size down. If a longer shortlist could have done better, start over
   with one.

A ticket that may take several roles goes through these steps once for each casting, and is a
candidate once for each (`stand_ins.py`).

The selector's `Taste` orders the groups and their candidates, and says what a lobby is worth. The
request's `Effort` bounds the work. A search that stops short says so, and is tried again later.
"""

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
from evenmatch.matcher.engine.plans import Lineup, Plan
from evenmatch.matcher.engine.repair import Repair
from evenmatch.matcher.engine.request import Found, Request
from evenmatch.matcher.engine.shortlist import Shortlist, shortlist_for
from evenmatch.matcher.engine.squads import Squads, suits_squads
from evenmatch.matcher.engine.stand_ins import Recasting, castings_of, seats_of_tickets, ticket_of
from evenmatch.matcher.index.shelves import Shelves
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.matcher.store.terms import Stage, has

# Each shortlist is this many times as long as the last.
WIDENING = 4
# Or this many, where no cost is at stake and a repair needs many candidates to choose from.
WIDENING_FOR_REPAIR = 16
# With a smaller lobby in hand, a larger one is sought in only so many more shortlists.
MOST_WIDENINGS_FOR_SIZE = 3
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


class Search:
    """The proposer for one set of demands. It holds nothing from one request to the next."""

    def __init__(self, demands: Demands) -> None:
        self.demands: Demands = demands
        self.finisher: Finisher = Finisher(demands)
        self.growth: Growth = Growth(demands, self.finisher)

    def find(self, request: Request, shelves: Shelves) -> Found:
        found, effort, sizes = Found(request.anchor), request.effort, request.sizes
        found.had_steps = effort.left > 0
        if not sizes:
            return found
        is_too_few: bool = shelves.seats + request.anchor.kind.seats < sizes[len(sizes) - 1]
        if is_too_few or (sizes[0] > MOST_EXACT_UNITS and effort.left <= 0):
            found.gave_up = not is_too_few
            return found
        if request.anchor.kind.other_castings is None:
            self._widen_until_found(request, shelves, found)
        else:
            self._try_castings(request, shelves, found)
        return self._as_tickets(request, found) if self.demands.has_castings else found

    def _try_castings(self, request: Request, shelves: Shelves, found: Found) -> None:
        castings = castings_of(request.anchor)
        candidates: list[Entry] = []
        gave_up: bool = False
        saw_everyone: bool = True
        for n in range(len(castings)):
            # The first may use up the steps, so each second try begins with another.
            anchor = castings[(n + request.anchor.searches_given_up) % len(castings)]
            self._widen_until_found(request.in_casting(anchor), shelves, found)
            candidates += found.candidates
            gave_up, saw_everyone = gave_up or found.gave_up, saw_everyone and found.saw_everyone
            if found.lineup is not None and not request.taste.may_better(request, found.lineup):
                break
        found.candidates, found.gave_up, found.saw_everyone = candidates, gave_up, saw_everyone

    def _as_tickets(self, request: Request, found: Found) -> Found:
        """With no stand-ins. The lineup's units still say which castings it has."""
        found.candidates = [ticket_of(entry) for entry in found.candidates]
        if found.lineup is not None:
            if request.taste.wants_preferred:
                recasting = Recasting(self.demands, self.finisher, found.lineup)
                recasting.run()
                request.effort.spend(recasting.work.steps)
                found.lineup = recasting.lineup
            found.lineup.entries = [ticket_of(entry) for entry in found.lineup.entries]
        return found

    def _widen_until_found(self, request: Request, shelves: Shelves, found: Found) -> None:
        effort, sizes = request.effort, request.sizes
        seats_per_shelf: int = request.taste.seats_per_shelf(sizes[0])
        widenings: int = 0
        is_for_repair: bool = self.demands.needs_repair and request.least_gain == -inf
        widening: int = WIDENING_FOR_REPAIR if is_for_repair else WIDENING
        while True:
            run_before: int = self.demands.queries_run
            shortlist = shortlist_for(request, self.demands, shelves, seats_per_shelf)
            effort.spend(shortlist.steps + _for_queries(self.demands, run_before))
            could_widen: bool = self._search(request, shortlist, found) and bool(shortlist.unseen)
            has_lobby: bool = found.lineup is not None
            if has_lobby and not request.taste.wants_preferred:
                return
            if not could_widen or (has_lobby and widenings >= MOST_WIDENINGS_FOR_SIZE):
                return
            if effort.left <= 0:
                found.gave_up = True
                return
            seats_per_shelf, widenings = seats_per_shelf * widening, widenings + 1

    def among(self, request: Request, candidates: list[Entry]) -> Found:
        """From these alone, the best first. Each gets on with the anchor."""
        found = Found(request.anchor)
        every_casting = [each for ticket in candidates for each in castings_of(ticket)]
        for anchor in castings_of(request.anchor):
            shortlist = Shortlist(anchor)
            shortlist.candidates = candidates
            if self.demands.has_castings:
                shortlist.candidates = [e for e in every_casting if self.demands.get_on(anchor, e)]
            self._search(request.in_casting(anchor), shortlist, found)
        return self._as_tickets(request, found)

    def replacing(self, lineup: Lineup, at: int, other: Entry, attempt: Attempt) -> Lineup | None:
        """With another of the anchor's candidates in one ticket's place, if that is legal."""
        entries = lineup.entries[:]
        entries[at] = other
        for entry in entries[1:]:
            if entry is not other and not self.demands.get_on(entry, other):
                return None
        is_allowed = self._allowing(entries[0], [other], lineup.plan.size)
        return self.finisher.lineup_of(entries, attempt) if is_allowed else None

    def _search(self, request: Request, shortlist: Shortlist, found: Found) -> bool:
        """Improves on `found` if it can. Returns whether a longer shortlist might do better."""
        candidates = found.candidates = shortlist.candidates
        found.gave_up = False
        found.saw_everyone = not (shortlist.unseen or shortlist.is_out_of_reach)
        found.was_choosy = found.was_choosy or shortlist.is_out_of_reach
        found.is_personal = found.is_personal or shortlist.is_personal
        left_out = request.leaving_out
        if left_out is not None:
            candidates = [each for each in candidates if ticket_of(each) not in left_out]
        if request.anchor.leavers:
            # A player is put back in the lobby that they left only if no one else will do.
            leavers = set(request.anchor.leavers)
            others = [each for each in candidates if leavers.isdisjoint(each.players)]
            could_widen: bool = self._try_sizes(request, others, shortlist.unseen, found)
            if found.lineup is not None or len(others) == len(candidates):
                return could_widen
        return self._try_sizes(request, candidates, shortlist.unseen, found)

    def _try_sizes(
        self, request: Request, candidates: list[Entry], unseen: list[Kind], found: Found
    ) -> bool:
        anchor, demands = request.anchor, self.demands
        seats: int = anchor.kind.seats
        rung: int = anchor.kind.rung
        for entry in candidates:
            seats += entry.kind.seats
            if not demands.by_newest:
                rung = max(rung, entry.kind.rung)
        if demands.has_castings and not unseen:
            seats = anchor.kind.seats + seats_of_tickets(candidates)
        could_widen: bool = False
        best_promise: float = -inf
        for size in request.sizes:
            in_hand = None if request.taste.weighs_costs else found.lineup
            if size < request.fewest_seats or (in_hand is not None and size <= in_hand.plan.size):
                break
            plan = demands.plan(anchor.kind, size, rung) if unseen or size <= seats else None
            if plan is None:
                continue
            hunt = Hunt(self, request, self._goal(request, plan, rung, unseen), found)
            hunt.run(self._allowing(anchor, candidates, size))
            could_widen = could_widen or hunt.could_widen
            # A smaller lobby may cost less, but once that stops being so it stays so.
            if hunt.is_too_costly() and hunt.best_promise <= best_promise:
                break
            best_promise = max(best_promise, hunt.best_promise)
        return could_widen

    def _goal(self, request: Request, plan: Plan, rung: int, unseen: list[Kind]) -> Goal:
        anchor, demands = request.anchor, self.demands
        first_rung: int = rung
        while first_rung and demands.plan(anchor.kind, plan.size, first_rung - 1) is not None:
            first_rung -= 1
        bounds = demands.bounds(plan)
        return Goal(anchor, plan, bounds, first_rung, rung, request.needs_fresh, unseen)

    def _allowing(self, anchor: Entry, candidates: list[Entry], size: int) -> list[Entry]:
        if not self.demands.heeds_sizes:
            return candidates
        # Those at the anchor's own stage allow what it does, unless it is a backfill.
        own: Stage | None = anchor.kind.stage if anchor.backfill is None else None
        return [e for e in candidates if e.kind.stage is own or has(e.sizes_with(anchor), size)]


class Hunt:
    """The search for a lobby of one size in one shortlist. It puts the best that it finds in
    `found`."""

    def __init__(self, search: Search, request: Request, goal: Goal, found: Found) -> None:
        self.could_widen: bool = False
        self.best_promise: float = -inf  # of any group, where the selector weighs costs
        self._search: Search = search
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

    def run(self, candidates: list[Entry]) -> None:
        found, taste = self._found, self._request.taste
        is_worth_a_try: bool = self._is_small and self._search.demands.shows_dead_ends
        # With no steps, growth only tells whether the candidates as a whole could fill a lobby.
        fills: int = 0
        if is_worth_a_try and not taste.weighs_costs:
            has_counts: bool = self._search.demands.has_counts and self._effort.left > 0
            fills = QUICK_TRY_FILLS_WITH_COUNTS if has_counts else QUICK_TRY_FILLS
        run_before: int = self._search.demands.queries_run
        quick = self._grow(candidates, SCARCE_FIRST, fills)
        self._effort.spend(quick.steps + _for_queries(self._search.demands, run_before))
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
        elif taste.wants_preferred and not (
            self._is_by_squads or self._search.demands.needs_repair
        ):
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
        choices = self._search.demands.choices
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
        demands = self._search.demands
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
        return steps + _for_queries(demands, run_before)

    def _ways(self, times: int) -> list[int]:
        if self._search.demands.needs_repair:
            # Picking learns nothing of such a rule on the way, so it is only a last resort.
            return [BY_REPAIR, BY_PICKING] if times > 1 else [BY_REPAIR]
        return [BY_PICKING] if self._is_by_squads else [BY_PICKING, BY_REPAIR]

    def _pick(self, group: Group, times: int) -> Attempt:
        search, goal, candidates = self._search, self._goal, group.candidates
        if self._is_by_squads:
            squads = Squads(search.demands, search.finisher, goal)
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
        steps: int = fills * self._goal.steps_to_fill(len(candidates))
        attempt = self._search.growth.grow(self._goal, candidates, manner, steps)
        self._found.is_personal = self._found.is_personal or attempt.is_personal
        return attempt

    def _repair(self, group: Group, times: int) -> Attempt:
        search, goal, request = self._search, self._goal, self._request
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
        repair = Repair(search.demands, search.finisher, goal, group, dice)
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
        goal, effort, lineup = self._goal, self._effort, self._found.lineup
        assert lineup is not None
        manners: list[int] = [] if is_in_order else [IN_ORDER]
        has_teams: bool = self._request.is_new_lobby and goal.plan.teams > 1
        is_best: bool = is_in_order and has_like_parties(lineup.entries)
        if has_teams and not is_best and _has_party(goal.anchor, candidates):
            manners.insert(0, LIKE_PARTIES)
        for manner in manners:
            fills: int = PREFERENCE_FILLS if effort.is_ample else QUICK_TRY_FILLS
            attempt = self._grow(candidates, manner, fills)
            if attempt.gave_up and len(candidates) <= MOST_EXACT_UNITS and effort.spare > 0:
                attempt = self._search.growth.grow(goal, candidates, manner, effort.spare)
                effort.spend_spare(attempt.steps)
            if attempt.lineup is not None:
                return attempt.lineup
        return None


def _for_queries(demands: Demands, run_before: int) -> int:
    """The steps for those that have been run since."""
    return (demands.queries_run - run_before) // QUERIES_PER_STEP


def _has_party(anchor: Entry, candidates: list[Entry]) -> bool:
    for entry in candidates:
        if entry.kind.seats > 1:
            return True
    return anchor.kind.seats > 1
