"""Gathers a ticket's candidates, best first: the higher score, the closer rating, the longer wait.

Each shelf gives only its best few, so a glut of one role neither hides another nor costs more.
"""

from math import inf

from evenmatch.kernel.arrays import Floats, whole
from evenmatch.matcher.engine.budget import CANDIDATES_PER_STEP
from evenmatch.matcher.engine.demands import Demands, is_personal, share_a_player
from evenmatch.matcher.engine.ranking import BY_DISTANCE, BY_ORDER, BY_SCORE, BY_SINCE, Ranking
from evenmatch.matcher.engine.request import Request
from evenmatch.matcher.engine.wait_heap import WaitHeap
from evenmatch.matcher.index.shelf import Shelf, is_below
from evenmatch.matcher.index.shelves import Shelves, in_each_others_range
from evenmatch.matcher.store.entry import Entry, Kind

# Scores and distances that differ by less than one part in this many are equal.
PRECISION = 1e6
# Of the kinds that are as far off as the last one taken, this many more are looked at.
MOST_TIES = 64
# A shelf is left for a wider look once the queue's rules have ruled out so many of its kinds: this
# number, and some more for each candidate that is wanted of it.
MOST_MISSES = 400
MISSES_PER_PLACE = 8
# A quick try, which has no steps to pay for them, counts a query's refusal as this many misses.
MISSES_PER_REFUSAL = 4
# Of like tickets that refuse one another a lobby takes one, so a shelf gives only one in this many.
RIVALS_THINNED = 4
# Patterns are slow, so those of a query beyond the first few count as part of a miss.
FREE_PATTERNS = 4
PATTERNS_PER_MISS = 64


class Shortlist:
    def __init__(self, anchor: Entry) -> None:
        self.candidates: list[Entry] = []
        self.unseen: list[Kind] = []  # a sample of each shelf that had more to give
        self.is_out_of_reach: bool = False  # some were further off than the selector would look
        # Whether another ticket of the anchor's kind might have had other candidates.
        self.is_personal: bool = anchor.shares_player
        self.steps: int = 0


class Shortlister:
    """It keeps its working space between calls, and nothing else."""

    def __init__(self, demands: Demands) -> None:
        self._demands: Demands = demands
        self._ranking: Ranking = Ranking()
        self._put_off: WaitHeap = WaitHeap()

    def shortlist(self, request: Request, shelves: Shelves, seats_per_shelf: int) -> Shortlist:
        shortlist = Shortlist(request.anchor)
        walk = ShelfWalk(request, self._demands, shortlist, self._ranking, self._put_off)
        try:
            for shelf in shelves.open_to(request.anchor):
                walk.take_best_of(shelf, seats_per_shelf)
        finally:
            self._put_off.clear()
            shortlist.candidates = self._ranking.take_all()
        shortlist.steps = 1 + walk.looks // CANDIDATES_PER_STEP
        return shortlist


class ShelfWalk:
    """Takes the best from one shelf after another, and notes in the shortlist what it left."""

    def __init__(
        self, request: Request, demands: Demands, shortlist: Shortlist, ranking: Ranking,
        put_off: WaitHeap,
    ) -> None:  # fmt: skip
        anchor = request.anchor
        shape = anchor.kind.asker.shape
        self.looks: int = 0
        self._request: Request = request
        self._anchor: Entry = anchor
        self._own: Kind = anchor.kind
        self._demands: Demands = demands
        self._shortlist: Shortlist = shortlist
        self._ranking: Ranking = ranking
        self._put_off: WaitHeap = put_off
        self._rung: int = anchor.kind.rung if demands.by_newest else demands.last_rung
        self._top_score: float = _in_parts(shape.top_score)
        self._has_preferences: bool = len(shape.preferences) > 0
        self._patterns: int = shape.patterns
        # Of the shelf being walked.
        self._most: int = 0
        self._misses: float = 0.0
        self._spare_looks: int = 0  # for a higher score, once it has enough candidates
        # Once it is, only a closer rating or a longer wait can win a place.
        self._is_full_of_top_scores: bool = False
        self._has_more: bool = False

    def take_best_of(self, shelf: Shelf, seats: int) -> None:
        self.looks += 2
        first = shelf.first
        if first is None or self._demands.rules_out_shelf(self._own, first, self._rung):
            return
        self._misses, self._spare_looks = 0.0, 0
        self._is_full_of_top_scores = self._has_more = False
        self._most = (seats + shelf.seats - 1) // shelf.seats
        self._ranking.start_run(self._most)
        if self._anchor.rating is not None:
            self._walk_outward(shelf)
        elif shelf.axis is None:
            self._walk_by_wait(first)
        else:
            self._put_off_those_in_range(shelf)
            self._walk_by_wait(None)
        if self._has_more:
            self._shortlist.unseen.append(first)

    def _walk_outward(self, shelf: Shelf) -> None:
        """A rated shelf is in order of rating."""
        request, own = self._request, self._own
        reach: float = request.taste.reach(request, shelf) * PRECISION
        if reach < 0:
            self._shortlist.is_out_of_reach = True
            return
        rating: float = request.rating
        allowed: Floats = self._demands.reach  # by the queue's rules
        off_centre: float = abs(rating - own.place)
        furthest: float = allowed.at[self._demands.last_rung] + off_centre
        down = shelf.last_under(rating, own)
        up = shelf.first if down is None else down.after
        below: float = inf if down is None else rating - down.place
        above: float = inf if up is None else up.place - rating
        ties: int = 0
        while min(below, above) < furthest and self._may_look_on():
            points: float = min(below, above)
            distance: float = _in_parts(points)
            if distance > reach:
                self._shortlist.is_out_of_reach = True
                return
            if self._is_full_of_top_scores:
                ties += 1
                if distance > self._ranking.worst(BY_DISTANCE) or ties > MOST_TIES:
                    self._has_more = True
                    return
            kind = up if above <= below else down
            assert kind is not None
            if above <= below:
                up = kind.after
                above = inf if up is None else up.place - rating
            else:
                down = kind.before
                below = inf if down is None else rating - down.place
            self.looks += 1
            if points <= allowed.at[max(own.rung, kind.rung)] + off_centre:
                self._consider(kind, distance)
            else:
                self._misses += kind.hopeless_in_turn != request.turn

    def _put_off_those_in_range(self, shelf: Shelf) -> None:
        """The shelf is in order of a property, of which the anchor may ask for a range."""
        own, put_off = self._own, self._put_off
        along = own.asker.shape.axis
        low: float = -inf
        high: float = inf
        if own.axis is shelf.axis:
            low, high = own.low, own.high
        elif along is not None and along.field == shelf.axis:
            low, high = own.asker.lowest(), own.asker.highest()
        turn: int = self._request.turn
        below = shelf.last_under(low, own)
        kind = shelf.first if below is None else below.after
        while kind is not None and kind.place <= high:
            self.looks += 1
            if kind.hopeless_in_turn != turn and in_each_others_range(own, kind):
                put_off.push(kind, kind.since, kind.order)
            kind = kind.after

    def _walk_by_wait(self, ahead: Kind | None) -> None:
        """Goes through a shelf from `ahead` on, and the kinds that were put off, in one order.

        A kind is shelved by the ticket that was its first then. If that has left, the kind is put
        off until the turn of its first now. So no query is run for a kind that cannot win a place.
        """
        put_off = self._put_off
        while (ahead is not None or put_off.count) and self._may_look_on():
            if ahead is None or put_off.has_one_before(ahead.since, ahead.order):
                kind = put_off.pop()
            else:
                kind, ahead = ahead, ahead.after
                self.looks += 1
                if self._waited_too_little(kind.since, kind.order):
                    break
            first = kind.first
            assert first is not None
            since: float = first.in_line_since()
            is_early: bool = first.order != kind.order and (
                put_off.has_one_before(since, first.order)
                or (ahead is not None and is_below(ahead, ahead.place, since, first.order))
            )
            if is_early:
                put_off.push(kind, since, first.order)
            elif self._waited_too_little(since, first.order):
                break
            else:
                self._consider(kind, 0.0)
        put_off.clear()

    def _waited_too_little(self, since: float, order: int) -> bool:
        if not self._is_full_of_top_scores:
            return False
        worst: float = self._ranking.worst(BY_SINCE)
        is_later: bool = since > worst or (since == worst and order > self._ranking.worst(BY_ORDER))
        self._has_more = self._has_more or is_later
        return is_later

    def _may_look_on(self) -> bool:
        # The top score may be anywhere on a shelf, and only ample steps can pay to look for it.
        has_enough: bool = self._spare_looks > self._most and not self._request.effort.is_ample
        if self._misses < MOST_MISSES + MISSES_PER_PLACE * self._most and not has_enough:
            return True
        self._has_more = True
        return False

    def _consider(self, kind: Kind, distance: float) -> None:
        own = self._own
        if kind.hopeless_in_turn == self._request.turn or not in_each_others_range(own, kind):
            return
        distance += kind.off_role_points * PRECISION
        first = kind.first
        assert first is not None
        if self._cannot_win_a_place(first, distance):
            self._has_more = True
        elif self._demands.kinds_could_meet(own, kind, self._rung):
            self._misses += max(self._patterns - FREE_PATTERNS, 0) / PATTERNS_PER_MISS
            self.looks += 1 + self._patterns
            self._spare_looks += self._top_score > 0 and self._ranking.is_full
            if is_personal(own, kind) or own.roster is not None:
                self._take_one_by_one(first, distance)
            else:
                self._take_alike(first, distance)
        else:
            self._misses += 1

    def _take_alike(self, first: Entry, distance: float) -> None:
        """One ticket's verdict stands for its whole kind."""
        anchor = self._anchor
        wanted: int = self._wanted_of(first)
        score: float = 0.0
        is_accepted: bool = False
        entry: Entry | None = first
        while entry is not None:
            if not share_a_player(anchor, entry):
                if not is_accepted:
                    if not self._is_accepted(entry):
                        return
                    score, is_accepted = self._score_of(entry), True
                if not self._keep(entry, score, distance):
                    return
                wanted -= 1
            entry = entry.behind
            if entry is not None and (not wanted or self._cannot_win_a_place(entry, distance)):
                self._has_more = True
                return

    def _take_one_by_one(self, first: Entry, distance: float) -> None:
        """Where a query reads players' ids."""
        self._shortlist.is_personal = True
        entry: Entry | None = first
        while entry is not None:
            if not share_a_player(self._anchor, entry) and self._is_accepted(entry):
                self._keep(entry, self._score_of(entry), distance)
            entry = entry.behind
            if entry is not None and self._cannot_win_a_place(entry, distance):
                self._has_more = True
                return

    def _is_accepted(self, entry: Entry) -> bool:
        if self._demands.accept_each_other(self._anchor, entry):
            return True
        if self._request.effort.left <= 0:
            self._misses += MISSES_PER_REFUSAL
        return False

    def _score_of(self, entry: Entry) -> float:
        return _in_parts(self._own.asker.score(entry)) if self._has_preferences else 0.0

    def _cannot_win_a_place(self, entry: Entry, distance: float) -> bool:
        return self._is_full_of_top_scores and (
            self._ranking.worst_beats(entry, self._top_score, distance)
        )

    def _wanted_of(self, first: Entry) -> int:
        if first.behind is None:
            return self._most
        has_sole_seat: bool = first.kind.sole_seat != 0 and self._demands.heeds_queries
        if not has_sole_seat and self._demands.accept_each_other(first, first.behind):
            return self._most
        # More than one, since the player of the first may be needed on another of their tickets.
        return max(self._most // RIVALS_THINNED, 1)

    def _keep(self, entry: Entry, score: float, distance: float) -> bool:
        self._has_more = self._has_more or self._ranking.is_full
        is_kept: bool = self._ranking.keep(entry, score, distance)
        if self._ranking.is_full:
            self._is_full_of_top_scores = self._ranking.worst(BY_SCORE) >= self._top_score
        return is_kept


def _in_parts(value: float) -> float:
    """Of PRECISION, and rounded to a whole one."""
    return 1.0 * whole(value * PRECISION + 0.5) if abs(value) < 1e9 else value * PRECISION
