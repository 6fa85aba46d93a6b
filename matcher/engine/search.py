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

`hunt.py` takes steps 2 to 4 for one size. A ticket that may take several roles goes through the
steps once for each casting, and is a candidate once for each (`stand_ins.py`).

The selector's `Taste` orders the groups and their candidates, and says what a lobby is worth. The
request's `Effort` bounds the work. A search that stops short says so, and is tried again later.
"""

from math import inf

from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS, Finisher
from evenmatch.matcher.engine.goal import Attempt, Goal
from evenmatch.matcher.engine.growth import Growth
from evenmatch.matcher.engine.hunt import Hunt, steps_for_queries
from evenmatch.matcher.engine.plans import Lineup, Plan
from evenmatch.matcher.engine.request import Found, Request
from evenmatch.matcher.engine.shortlist import Shortlist, Shortlister
from evenmatch.matcher.engine.stand_ins import Recasting, castings_of, seats_of_tickets, ticket_of
from evenmatch.matcher.index.shelves import Shelves
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.matcher.store.terms import has

# Each shortlist is this many times as long as the last.
WIDENING = 4
# Or this many, where no cost is at stake and a repair needs many candidates to choose from.
WIDENING_FOR_REPAIR = 16
# With a smaller lobby in hand, a larger one is sought in only so many more shortlists.
MOST_WIDENINGS_FOR_SIZE = 3


class Search:
    """The proposer for one set of demands. It holds nothing from one request to the next."""

    def __init__(self, demands: Demands) -> None:
        self.demands: Demands = demands
        self.finisher: Finisher = Finisher(demands)
        self.growth: Growth = Growth(demands, self.finisher)
        self.shortlister: Shortlister = Shortlister(demands)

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
            shortlist = self.shortlister.shortlist(request, shelves, seats_per_shelf)
            effort.spend(shortlist.steps + steps_for_queries(self.demands, run_before))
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
        # Where the newest sets a lobby's rung, a short one is only for those who have waited.
        counted_from: int = 0
        seats_counted: int = 0
        for size in request.sizes:
            in_hand = None if request.taste.weighs_costs else found.lineup
            if size < request.fewest_seats or (in_hand is not None and size <= in_hand.plan.size):
                break
            plan = demands.plan(anchor.kind, size, rung) if unseen or size <= seats else None
            if plan is None:
                continue
            goal = self._goal(request, plan, rung, unseen)
            if demands.by_newest and not unseen and goal.first_rung:
                if goal.first_rung != counted_from:
                    counted_from = goal.first_rung
                    seats_counted = _seats_from_rung(candidates, counted_from)
                if seats_counted < goal.seats_to_fill:
                    continue
            hunt = Hunt(demands, self.finisher, self.growth, request, goal, found)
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
        # Most tickets allow the same sizes as the anchor, unless it is a backfill.
        own: object = anchor.kind.stage.sizes if anchor.backfill is None else None
        for entry in candidates:
            if entry.kind.stage.sizes != own and not has(entry.sizes_with(anchor), size):
                return [each for each in candidates if has(each.sizes_with(anchor), size)]
        return candidates


def _seats_from_rung(candidates: list[Entry], rung: int) -> int:
    seats: int = 0
    for entry in candidates:
        seats += entry.kind.seats if entry.kind.rung >= rung else 0
    return seats
