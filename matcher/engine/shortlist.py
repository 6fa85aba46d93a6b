"""Gathers a ticket's candidates, best first: the higher score, the closer rating, the longer wait.

Each shelf gives only its best few, so a glut of one role neither hides another nor costs more.
"""

from math import inf

from evenmatch.kernel.arrays import whole
from evenmatch.matcher.engine.budget import CANDIDATES_PER_STEP
from evenmatch.matcher.engine.demands import Demands, all_admit, is_personal, share_a_player
from evenmatch.matcher.engine.request import Request
from evenmatch.matcher.index.shelf import Shelf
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


class Ranked:
    """A candidate, with how the anchor likes it."""

    __slots__ = ("distance", "entry", "score")

    def __init__(self, entry: Entry, score: float, distance: float) -> None:
        self.entry: Entry = entry
        self.score: float = score
        self.distance: float = distance

    def beats(self, score: float, distance: float, entry: Entry) -> bool:
        if self.score != score:
            return self.score > score
        if self.distance != distance:
            return self.distance < distance
        return self.entry.is_before(entry)


def shortlist_for(
    request: Request, demands: Demands, shelves: Shelves, seats_per_shelf: int
) -> Shortlist:
    shortlist = Shortlist(request.anchor)
    walk = ShelfWalk(request, demands, shortlist)
    runs: list[list[Ranked]] = []
    for shelf in shelves.open_to(request.anchor):
        best = walk.best_of(shelf, seats_per_shelf)
        if best:
            runs.append(best)
    if runs:
        for ranked in _all_merged(runs, 0, len(runs)):
            shortlist.candidates.append(ranked.entry)
    shortlist.steps = 1 + walk.looks // CANDIDATES_PER_STEP
    return shortlist


class ShelfWalk:
    """Takes the best from one shelf after another, and notes in the shortlist what it left."""

    def __init__(self, request: Request, demands: Demands, shortlist: Shortlist) -> None:
        anchor = request.anchor
        self.looks: int = 0
        self._request: Request = request
        self._anchor: Entry = anchor
        self._demands: Demands = demands
        self._shortlist: Shortlist = shortlist
        self._rung: int = anchor.kind.rung if demands.by_newest else demands.last_rung
        self._top_score: float = _in_parts(anchor.kind.asker.shape.top_score)
        self._furthest: float = inf  # in rating, by the queue's rules
        if anchor.rating is not None:
            self._furthest = (demands.reach + abs(request.rating - anchor.rating)) * PRECISION
        # Of the shelf being walked.
        self._best: list[Ranked] = []
        self._most: int = 0
        self._misses: float = 0.0
        self._spare_looks: int = 0  # for a higher score, once it has enough candidates
        self._has_more: bool = False

    def best_of(self, shelf: Shelf, seats: int) -> list[Ranked]:
        self._best, self._misses, self._spare_looks, self._has_more = [], 0.0, 0, False
        self._most = (seats + shelf.seats - 1) // shelf.seats
        self.looks += 2
        if shelf.first is None or self._demands.rules_out_shelf(
            self._anchor.kind, shelf.first, self._rung
        ):
            return self._best
        if self._anchor.rating is not None:
            self._walk_outward(shelf)
        elif shelf.axis is None:
            self._walk_by_wait(shelf)
        else:
            self._walk_range(shelf)
        if self._has_more and shelf.first is not None:
            self._shortlist.unseen.append(shelf.first)
        return self._best

    def _walk_outward(self, shelf: Shelf) -> None:
        """A rated shelf is in order of rating."""
        reach: float = self._request.taste.reach(self._request, shelf) * PRECISION
        if reach < 0:
            self._shortlist.is_out_of_reach = True
            return
        rating: float = self._request.rating
        down = shelf.last_below(rating, -inf, 0)
        up = shelf.first if down is None else down.after
        ties: int = 0
        while (down is not None or up is not None) and self._may_look_on():
            below: float = inf if down is None else rating - down.place
            above: float = inf if up is None else up.place - rating
            distance: float = _in_parts(min(below, above))
            if distance > self._furthest:
                return
            if distance > reach:
                self._shortlist.is_out_of_reach = True
                return
            if self._is_full_of_top_scores():
                ties += 1
                if distance > self._worst().distance or ties > MOST_TIES:
                    self._has_more = True
                    return
            if up is not None and above <= below:
                self._consider(up, distance)
                up = up.after
            elif down is not None:
                self._consider(down, distance)
                down = down.before

    def _walk_by_wait(self, shelf: Shelf) -> None:
        kind = shelf.first
        while kind is not None and self._may_look_on():
            if self._is_full_of_top_scores():
                worst = self._worst().entry
                if kind.since > worst.since or (
                    kind.since == worst.since and kind.order > worst.order
                ):
                    self._has_more = True
                    return
            self._consider(kind, 0.0)
            kind = kind.after

    def _walk_range(self, shelf: Shelf) -> None:
        """The shelf is in order of a property, of which the anchor may ask for a range."""
        own = self._anchor.kind
        along = own.asker.shape.axis
        low: float = -inf
        high: float = inf
        if along is not None and along.field == shelf.axis:
            low, high = own.asker.lowest(), own.asker.highest()
        below = shelf.last_below(low, -inf, 0)
        kind = shelf.first if below is None else below.after
        while kind is not None and kind.place <= high and self._may_look_on():
            self._consider(kind, 0.0)
            kind = kind.after

    def _may_look_on(self) -> bool:
        # The top score may be anywhere on a shelf, and only ample steps can pay to look for it.
        has_enough: bool = self._spare_looks > self._most and not self._request.effort.is_ample
        if self._misses < MOST_MISSES + MISSES_PER_PLACE * self._most and not has_enough:
            return True
        self._has_more = True
        return False

    def _worst(self) -> Ranked:
        return self._best[len(self._best) - 1]

    def _is_full_of_top_scores(self) -> bool:
        """Then only a closer rating or a longer wait can win a place."""
        return len(self._best) == self._most and self._worst().score >= self._top_score

    def _consider(self, kind: Kind, distance: float) -> None:
        demands, own, first = self._demands, self._anchor.kind, kind.first
        self.looks += 1
        distance += kind.off_role_points * PRECISION
        if kind.hopeless_in_turn == self._request.turn or first is None:
            return
        if not in_each_others_range(own, kind):
            return
        if self._is_full_of_top_scores() and self._worst().beats(self._top_score, distance, first):
            self._has_more = True
        elif all_admit(demands.lobby, own.numbers, kind.numbers, self._rung) and (
            demands.kinds_get_on(own, kind)
        ):
            patterns: int = own.asker.shape.patterns
            self._misses += max(patterns - FREE_PATTERNS, 0) / PATTERNS_PER_MISS
            self.looks += 1 + patterns
            self._spare_looks += self._top_score > 0 and len(self._best) == self._most
            self._take_tickets_of(first, distance)
        else:
            self._misses += 1

    def _take_tickets_of(self, first: Entry, distance: float) -> None:
        """One ticket's verdict stands for its whole kind, unless a query reads players' ids."""
        anchor, own = self._anchor, self._anchor.kind
        one_by_one: bool = is_personal(own, first.kind) or own.roster is not None
        self._shortlist.is_personal = self._shortlist.is_personal or one_by_one
        wanted: int = self._most if one_by_one else self._wanted_of(first)
        score: float = 0.0
        is_accepted: bool = False
        entry: Entry | None = first
        while entry is not None:
            if not share_a_player(anchor, entry):
                if not is_accepted and self._demands.accept_each_other(anchor, entry):
                    score, is_accepted = _in_parts(own.asker.score(entry)), True
                if not is_accepted and self._request.effort.left <= 0:
                    self._misses += MISSES_PER_REFUSAL
                is_kept: bool = is_accepted and self._keep(entry, score, distance)
                if one_by_one:
                    is_accepted = False
                elif not is_kept:
                    return
                else:
                    wanted -= 1
            entry = entry.behind
            if entry is not None and (not wanted or self._cannot_win_a_place(entry, distance)):
                self._has_more = True
                return

    def _cannot_win_a_place(self, entry: Entry, distance: float) -> bool:
        is_full: bool = self._is_full_of_top_scores()
        return is_full and self._worst().beats(self._top_score, distance, entry)

    def _wanted_of(self, first: Entry) -> int:
        if first.behind is None or self._demands.accept_each_other(first, first.behind):
            return self._most
        # More than one, since the player of the first may be needed on another of their tickets.
        return max(self._most // RIVALS_THINNED, 1)

    def _keep(self, entry: Entry, score: float, distance: float) -> bool:
        best = self._best
        at: int = len(best)
        while at and not best[at - 1].beats(score, distance, entry):
            at -= 1
        if len(best) == self._most:
            self._has_more = True
            if at == self._most:
                return False
            best.pop()
        if at == len(best):
            best.append(Ranked(entry, score, distance))
        else:
            best.insert(at, Ranked(entry, score, distance))
        return True


def _all_merged(runs: list[list[Ranked]], start: int, end: int) -> list[Ranked]:
    if end - start == 1:
        return runs[start]
    middle: int = (start + end) >> 1
    return _merged(_all_merged(runs, start, middle), _all_merged(runs, middle, end))


def _merged(one: list[Ranked], other: list[Ranked]) -> list[Ranked]:
    both: list[Ranked] = []
    at: int = 0
    for ranked in one:
        while at < len(other) and other[at].beats(ranked.score, ranked.distance, ranked.entry):
            both.append(other[at])
            at += 1
        both.append(ranked)
    while at < len(other):
        both.append(other[at])
        at += 1
    return both


def _in_parts(value: float) -> float:
    """Of PRECISION, and rounded to a whole one."""
    return 1.0 * whole(value * PRECISION + 0.5) if abs(value) < 1e9 else value * PRECISION
