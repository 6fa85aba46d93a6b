"""Tells the search which lobbies gain their players most: their mean worth less what they cost.

Ranking is quick and hopeful: it counts only spread, lag and open seats, as if there were no rules
and the teams were even. Given a lobby's mean and spread, each candidate's share of that cost is a
number of their own. So take those who gain most, work out their mean and spread, and go round
again. Only a legal lobby that looks good by that reckoning is split and priced in full.
"""

from math import inf

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.matcher.costs.worth import Worths
from evenmatch.matcher.engine.budget import CANDIDATES_PER_STEP, QUERIES_PER_STEP
from evenmatch.matcher.engine.columns import PLAYERS
from evenmatch.matcher.engine.demands import share_a_player
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS
from evenmatch.matcher.engine.goal import Attempt, Goal, Group
from evenmatch.matcher.engine.ordering import sorted_places
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.request import Offer, Request, Taste
from evenmatch.matcher.engine.search import Search
from evenmatch.matcher.index.shelf import Shelf
from evenmatch.matcher.index.shelves import CROWD, Shelves
from evenmatch.matcher.rules.prices import Prices, deviation
from evenmatch.matcher.rules.region import Regions, lag_ms, nearest_region
from evenmatch.matcher.store.entry import Entry

# A ticket looks this many times as far, in points of spread and of lag, as it would pay.
REACH_IN_WORTHS = 3.5
# A party's worth is mostly its own width, which is no reason to look far in a crowd.
PARTYS_REACH_IN_A_CROWD = 1.0
RANKING_ROUNDS = 2
# A first round that falls short by this share of the anchor's worth gets no second.
HOPELESS_SHARE = 0.4
LEAST_SPREAD = 0.01
# A lobby is improved by swapping in one of the next few candidates, a few times.
SPARE_CANDIDATES = 4
SPARE_LOBBIES_WITH_ROLES = 2  # since the next few may all want the same role
MOST_SWAPS_TRIED = 4
GROUPS_TO_COMPARE = 2


class RoughGain:
    """Of some tickets in one region: what each player gains, counting only spread and lag."""

    def __init__(self, prices: Prices) -> None:
        self._prices: Prices = prices
        self._players: float = 0.0
        self._ratings: float = 0.0
        self._squares: float = 0.0
        self._surplus: float = 0.0

    def add(self, entry: Entry, surplus: float, sign: float) -> None:
        """`surplus` is the ticket's worth less its lag and roles. A sign of -1 takes it out."""
        numbers, spread = entry.kind.numbers, self._prices.spread
        self._players += sign * numbers.at[PLAYERS]
        self._ratings += sign * numbers.at[spread.ratings]
        self._squares += sign * numbers.at[spread.squares]
        self._surplus += sign * numbers.at[PLAYERS] * surplus

    def mean(self) -> float:
        return self._ratings / self._players

    def spread(self) -> float:
        return deviation(self._players, self._ratings, self._squares)

    def gain(self) -> float:
        return self._surplus / self._players - self._prices.spread.weight * self.spread()


class LowCost(Taste):
    """When `is_hurried`, it takes the first lobby that gains enough, and seeks no better."""

    def __init__(
        self, search: Search, tickets: Shelves, worths: Worths, prices: Prices, regions: Regions,
        is_hurried: bool,
    ) -> None:  # fmt: skip
        Taste.__init__(self, False, True)
        self.groups_to_compare = 0 if is_hurried else GROUPS_TO_COMPARE
        self._is_hurried: bool = is_hurried
        self.search: Search = search
        self._tickets: Shelves = tickets
        self._worths: Worths = worths
        self._prices: Prices = prices
        self._regions: Regions = regions
        # Working space for the first to fit, in a queue with roles.
        self._has_roles: bool = search.demands.has_castings
        self._picks: list[Entry] = []
        self._tally: Floats = search.demands.columns.new()

    def seats_per_shelf(self, size: int) -> int:
        return size

    def reach(self, request: Request, shelf: Shelf) -> float:
        """Each shelf holds one home region, whose lag uses up part of what the anchor would pay."""
        anchor, prices = request.anchor, self._prices
        if not request.is_new_lobby or shelf.first is None or shelf.first.first is None:
            return inf
        is_party_in_a_crowd: bool = self._tickets.kinds > CROWD and len(anchor.players) > 1
        times: float = PARTYS_REACH_IN_A_CROWD if is_party_in_a_crowd else REACH_IN_WORTHS
        points: float = times * self._worths.of(anchor) - REACH_IN_WORTHS * request.least_gain
        points -= prices.ping.weight * lag_ms(anchor, nearest_region(shelf.first.first))
        return points / max(prices.spread.weight, 1e-9)

    def ranked(self, request: Request, goal: Goal, group: Group) -> Group:
        candidates, anchor = group.candidates, request.anchor
        surpluses: Floats = Floats(len(candidates))
        for at in range(len(candidates)):
            surpluses.at[at] = self._surplus(candidates[at], group.region)
        worth: float = self._worths.of(anchor)
        mean: float = request.rating
        spread: float = worth / max(self._prices.spread.weight, LEAST_SPREAD)
        best: Ints = Ints(1)
        best_gain: float = -inf
        for _ in range(RANKING_ROUNDS if request.is_new_lobby else 1):
            order: Ints = self._cheapest_first(candidates, surpluses, mean, spread)
            rough = self._first_to_fit(goal, group, surpluses, order)
            gain: float = rough.gain() - self._open_seats_cost(anchor, goal.plan.size)
            if gain <= best_gain:
                break
            best, best_gain, mean, spread = order, gain, rough.mean(), rough.spread()
            if gain < request.least_gain - HOPELESS_SHARE * (worth - request.least_gain):
                break
        ranked = Group([], group.region)
        ranked.promise, ranked.is_ranked = best_gain, True
        if best_gain >= request.least_gain and best_gain > -inf:
            for at in range(len(candidates)):
                ranked.candidates.append(candidates[best.at[at]])
        return ranked

    def offer(self, lineup: Lineup, group: Group, to_beat: float) -> Offer:
        open_seats: float = self._open_seats_cost(lineup.entries[0], lineup.plan.size)
        best = Offer(None, self._rough(lineup, group.region).gain() - open_seats, 0)
        if best.gain >= to_beat:
            best = self.priced(lineup, to_beat)
        if lineup.plan.size > MOST_EXACT_UNITS or self._is_hurried:
            return best
        work = Attempt(None, best.steps, False)
        tries: int = MOST_SWAPS_TRIED
        has_gained: bool = True
        while tries and has_gained:
            has_gained = False
            work.steps += lineup.plan.size * SPARE_CANDIDATES // CANDIDATES_PER_STEP
            for swap in self._promising_swaps(lineup, group, max(best.gain, to_beat) + open_seats):
                swapped = self.search.replacing(lineup, swap[1], group.candidates[swap[2]], work)
                tries -= 1
                if swapped is not None:
                    other = self.priced(swapped, max(best.gain, to_beat))
                    work.steps += other.steps
                    has_gained = other.gain > best.gain or best.lineup is None
                    if has_gained:
                        best, lineup = other, swapped
                if has_gained or not tries:
                    break
        return Offer(best.lineup, best.gain, work.steps)

    def priced(self, lineup: Lineup, to_beat: float) -> Offer:
        """It gives the lineup its region and, unless it is sure to fall short, its best split."""
        prices = self._prices
        lineup.region = self._regions.choose(lineup)
        worth: float = 0.0
        for entry in lineup.entries:
            worth += entry.kind.numbers.at[PLAYERS] * self._worths.of(entry)
        gain: float = worth / lineup.total.at[PLAYERS] - prices.of_lobby(lineup)
        steps: int = len(lineup.entries)
        if lineup.entries[0].kind.asker.shape.preferences:
            steps += steps * steps // (2 * QUERIES_PER_STEP)
        at_best: float = gain - prices.least_of_teams(lineup)
        if at_best < to_beat:
            return Offer(lineup, at_best, steps)
        steps += self.search.finisher.polish(lineup, False)
        return Offer(lineup, gain - prices.of_teams(lineup), steps)

    def _surplus(self, entry: Entry, region: str | None) -> float:
        lag: float = self._prices.ping.weight * lag_ms(entry, region)
        return self._worths.of(entry) - lag - entry.kind.off_role_points

    def _open_seats_cost(self, anchor: Entry, size: int) -> float:
        largest: int = anchor.kind.stage.largest_first[0]
        return self._prices.open_seat.weight * (largest - size)

    def _cheapest_first(
        self, candidates: list[Entry], surpluses: Floats, mean: float, spread: float
    ) -> Ints:
        cost = self._prices.spread
        # What a squared point of distance from the mean adds to the cost, near this spread.
        steepness: float = cost.weight / (2 * max(spread, LEAST_SPREAD))
        keys: Floats = Floats(len(candidates))
        for at in range(len(candidates)):
            numbers = candidates[at].kind.numbers
            squares: float = numbers.at[cost.squares] - 2 * mean * numbers.at[cost.ratings]
            squared_distance: float = squares / numbers.at[PLAYERS] + mean * mean
            keys.at[at] = steepness * squared_distance - surpluses.at[at]
        return sorted_places(keys, len(candidates))

    def _first_to_fit(self, goal: Goal, group: Group, surpluses: Floats, order: Ints) -> RoughGain:
        rough = RoughGain(self._prices)
        rough.add(goal.anchor, self._surplus(goal.anchor, group.region), 1.0)
        seats_left: int = goal.seats_to_fill
        if self._has_roles:
            self._picks = [goal.anchor]
            self.search.demands.columns.copy(self._tally, goal.anchor.kind.numbers)
        at: int = 0
        while seats_left and at < len(group.candidates):
            entry = group.candidates[order.at[at]]
            if entry.kind.seats <= seats_left and (not self._has_roles or self._seats(goal, entry)):
                seats_left -= entry.kind.seats
                rough.add(entry, surpluses.at[order.at[at]], 1.0)
            at += 1
        return rough

    def _seats(self, goal: Goal, entry: Entry) -> bool:
        """Adds it to the picks, if its roles still have seats and it is not yet among them."""
        if not goal.gate.admits(self._tally, entry.kind.numbers, goal.loosest_rung):
            return False
        for pick in self._picks:
            if share_a_player(pick, entry):
                return False
        self._picks.append(entry)
        self.search.demands.columns.add(self._tally, self._tally, entry.kind.numbers)
        return True

    def _rough(self, lineup: Lineup, region: str | None) -> RoughGain:
        rough = RoughGain(self._prices)
        for entry in lineup.entries:
            rough.add(entry, self._surplus(entry, region), 1.0)
        return rough

    def _promising_swaps(
        self, lineup: Lineup, group: Group, to_beat: float
    ) -> list[tuple[float, int, int]]:
        """Each is its loss, the place of the ticket that leaves, and that of the one who comes."""
        rough, entries = self._rough(lineup, group.region), lineup.entries
        surpluses: Floats = Floats(len(entries))
        for at in range(1, len(entries)):
            surpluses.at[at] = self._surplus(entries[at], group.region)
        swaps: list[tuple[float, int, int]] = []
        prices = self._prices
        spare: int = SPARE_CANDIDATES
        if prices.guides_swaps:
            spare = SPARE_LOBBIES_WITH_ROLES * lineup.plan.size
        for n in range(min(len(group.candidates), lineup.plan.size + spare)):
            other = group.candidates[n]
            if _is_among(other, entries):
                continue
            surplus: float = self._surplus(other, group.region)
            rough.add(other, surplus, 1.0)
            for at in range(1, len(entries)):
                if entries[at].kind.seats == other.kind.seats:
                    rough.add(entries[at], surpluses.at[at], -1.0)
                    gain: float = rough.gain()
                    if gain > to_beat and prices.guides_swaps:
                        gain -= prices.after_swap(lineup, lineup.unit_of(at), other.kind)
                    if gain > to_beat + 1e-6:
                        swaps.append((-gain, at, n))
                    rough.add(entries[at], surpluses.at[at], 1.0)
            rough.add(other, surplus, -1.0)
        swaps.sort()
        return swaps


def _is_among(entry: Entry, entries: list[Entry]) -> bool:
    """`in` would ask each whether it is equal."""
    for each in entries:
        if each is entry:
            return True
    return False
