"""The selector that forms a lobby once it costs its players less than waiting on would.

1. Ask the search for each fresh ticket's best lobby, if that gains enough.
2. Take those lobbies, the best first. One that has lost a player is looked for again.
3. A ticket that is left looks again when its best lobby should gain enough, or after a while.

Enough is usually any gain at all. `_least_gain` has the times when a loss will do.
"""

from collections.abc import Callable
from heapq import heappop, heappush
from math import inf
from typing import Any

from evenmatch.matcher.costs.pace import Pace
from evenmatch.matcher.costs.taste import LowCost
from evenmatch.matcher.costs.worth import Worths
from evenmatch.matcher.engine.budget import Budget
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS
from evenmatch.matcher.engine.goal import Attempt
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.request import ANY_LOBBY, Found
from evenmatch.matcher.engine.search import Search
from evenmatch.matcher.engine.turn import Turn, is_free
from evenmatch.matcher.index.room import Room
from evenmatch.matcher.rules.prices import Prices
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import FRESH, RESTING
from evenmatch.matcher.store.timers import EPSILON_SEC

# Between two looks pass at least and at most these shares of the aimed-for wait.
SOONEST_LOOK = 0.1
LATEST_LOOK = 0.5
# With more players waiting than this, arrivals are so many that they do the looking.
BUSY_PLAYERS = 150
LATEST_LOOK_WHEN_BUSY = 2.0
# The longer a ticket has waited, the less often it looks.
LOOK_PER_WAIT = 0.25
# With more fresh tickets than this, as in a backlog, or with large lobbies, so many lobbies
# overlap that it is too slow to compare them. Each ticket then takes its own, in order of wait.
MOST_COMPARED = 128
# With this many, the sweep holds up every other pool, so each takes the first lobby that will do.
BACKLOG = 2000
# Pairing two neighbours can strand the players on either side. Assume that each then pays this
# many times what they would accept now.
STRANDED = 1.25


class WaitTarget:
    """What one queue of one pool keeps between its turns, where it has a target wait."""

    def __init__(self, rules: QueueRules, prices: Prices, pace: Pace) -> None:
        settings = rules.settings
        self.rules: QueueRules = rules
        self.prices: Prices = prices
        self.pace: Pace = pace
        self.worths: Worths = Worths(pace, prices, settings.roles)
        self.target_sec: float = settings.target_wait_sec or 1.0
        # A studio that puts a price on an open seat wants it traded against the other costs.
        self.trades_seats: bool = "open_seat" in settings.costs
        self.may_start_short: bool = rules.seats.has_minimums

    def advance(self, now: float, room: Room) -> None:
        self.pace.advance(now, room, self.rules.settings, self.prices.scale())

    def estimated_wait_sec(self, entry: Entry) -> float:
        pace = self.pace
        return pace.mean_wait_sec() * pace.parties.wait_ratio(entry) * self.worths.rarity(entry)

    def hope_of(self, entry: Entry, now: float) -> float:
        """The worth of a ticket that may not be on a shelf."""
        party = self.rules.skill.party(entry, entry.players, now)
        kind = self.rules.kind_of(party, entry.terms.schedule.stages[0], now)
        self.worths.appraise(entry, kind)
        return self.worths.of_kind(kind)


class LeastCost(Turn):
    def __init__(
        self, room: Room, target: WaitTarget, budget: Budget, fresh: list[Entry], now: float,
        set_aside_siblings: Callable[[Entry], None],
    ) -> None:  # fmt: skip
        Turn.__init__(self, room, target.rules.searches, budget, fresh, now, set_aside_siblings)
        self._target: WaitTarget = target
        self._good_enough: list[Any] = []  # a heap, with the lobby to take first on top
        self._strict: LowCost = self._taste_for(self.searches.strict)
        for entry in fresh:
            target.worths.appraise(entry, entry.kind)

    def call(self) -> list[Entry]:
        self._take_lobbies()
        return [entry for entry in self.fresh if entry.backfill is None]

    def serve(self, entry: Entry) -> None:
        least_gain: float = self._least_gain(entry)
        is_new_lobby: bool = entry.backfill is None
        is_overwhelmed: bool = self._target.pace.is_overwhelmed(self.room.players)
        if is_new_lobby and is_overwhelmed and not self.budget.has_savings():
            found = self._first_legal_priced(entry)
        elif is_new_lobby and least_gain > -inf and self.budget.is_spent():
            # It loses little by skipping this look, since others' searches can still pick it.
            if entry.state == FRESH:
                self._look_later(entry, inf)
            return
        else:
            found = self._best_lobby(entry, least_gain)
            if found.lineup is None and found.gave_up and self.is_last_call(entry):
                found = self._first_legal_priced(entry)
        if found.lineup is None:
            self._target.pace.note_look(found.was_choosy)
            entry.holds_out = found.gain > -inf
            entry.searches_given_up = (entry.searches_given_up + 1) * found.gave_up
            if entry.state == FRESH:
                self._look_later(entry, least_gain - found.gain if found.gain > -inf else inf)
            return
        heappush(self._good_enough, (least_gain > -inf, -found.gain, entry.order, found))
        if len(self.fresh) > MOST_COMPARED or found.lineup.plan.size > MOST_EXACT_UNITS:
            self._take_lobbies()

    def close(self) -> None:
        self._take_lobbies()
        for lineup in self.lineups:
            if len(lineup.entries) > MOST_EXACT_UNITS:
                self.searches.loosest_for(lineup.entries[0]).finisher.polish(lineup, True)
            lineup.costs = self._target.prices.by_term(lineup)
        self._target.pace.note_lobbies(len(self.lineups))

    def _least_gain(self, entry: Entry) -> float:
        """Any lobby will do at the end of a ticket's patience, or where waiting on buys nothing.
        In a queue that is fuller than its target allows, some loss will do."""
        if self.is_last_call(entry) or self._gives_up_hope_at(entry) <= self.now + EPSILON_SEC:
            return -inf
        return -self._target.pace.concession(self.room.players)

    def _gives_up_hope_at(self, entry: Entry) -> float:
        return self._target.pace.hopes_until(entry.since, self._target.target_sec)

    def _best_lobby(self, entry: Entry, least_gain: float) -> Found:
        search, loosest = self.searches.strictest_for(entry), self.searches.loosest_for(entry)
        found = self._cheapest(search, entry, least_gain)
        if found.gain > -inf or search is loosest:
            return found
        # A recent opponent will do only if no one else does, at any cost.
        if self.find(search, self.request(entry, ANY_LOBBY)).lineup is not None:
            return found
        return self._cheapest(loosest, entry, least_gain)

    def _first_legal_priced(self, entry: Entry) -> Found:
        """A search that weighs no costs gets further on the same steps."""
        search = self.searches.loosest_for(entry)
        found = self.first_legal(entry, False)
        if found.lineup is not None:
            found.gain = self._taste_for(search).priced(found.lineup, -inf).gain
        return found

    def _cheapest(self, search: Search, entry: Entry, least_gain: float) -> Found:
        target, sizes = self._target, entry.kind.stage.largest_first
        fewest_seats: int = 0
        leaves_seats_open: bool = target.may_start_short or entry.backfill is not None
        if len(sizes) > 1 and leaves_seats_open and not target.trades_seats:
            # No seat stays open that someone could take, as without a target.
            fewest_seats = sizes[0]
            if self._may_be_short(search, entry):
                fullest = self.find(search, self.request(entry, ANY_LOBBY))
                if fullest.lineup is None:
                    return fullest
                fewest_seats = fullest.lineup.plan.size
                if fewest_seats < sizes[0] and self.now - entry.since >= target.target_sec:
                    least_gain = -inf
        request = self.request(entry, self._taste_for(search))
        request.least_gain = least_gain
        request.fewest_seats = max(request.fewest_seats, fewest_seats)
        return self.find(search, request)

    def _may_be_short(self, search: Search, entry: Entry) -> bool:
        sizes = entry.kind.stage.largest_first
        for at in range(1, len(sizes)):
            if search.demands.plan(entry.kind, sizes[at], entry.kind.rung) is not None:
                return True
        return False

    def _taste_for(self, search: Search) -> LowCost:
        target = self._target
        is_hurried: bool = len(self.fresh) > BACKLOG or not self.budget.has_savings()
        return LowCost(
            search,
            self.room.tickets,
            target.worths,
            target.prices,
            target.rules.regions,
            is_hurried,
        )

    def _look_later(self, entry: Entry, points_short: float) -> None:
        aim_sec: float = self._target.pace.aim_sec
        # In an overfull queue, arrivals are evidently not picking some of those who wait.
        is_overfull: bool = self._target.pace.concession(self.room.players) > 0
        is_busy: bool = self.room.players > BUSY_PLAYERS and not is_overfull
        latest: float = LATEST_LOOK_WHEN_BUSY if is_busy else LATEST_LOOK
        latest_sec: float = max(latest * aim_sec, LOOK_PER_WAIT * (self.now - entry.since))
        in_sec: float = points_short / self._target.worths.rise_per_sec()
        due: float = self.now + min(max(in_sec, SOONEST_LOOK * aim_sec), latest_sec)
        gives_up_at: float = self._gives_up_hope_at(entry)
        if gives_up_at > self.now + EPSILON_SEC:
            due = min(due, gives_up_at)
        entry.due = min(entry.due, due)

    def _take_lobbies(self) -> None:
        while self._good_enough:
            found: Found = heappop(self._good_enough)[3]
            assert found.lineup is not None
            if not is_free(found.lineup):
                if found.anchor.state <= RESTING:
                    self.serve(found.anchor)
            elif not (
                self.awaits_a_short_lobby(found.lineup) or self._makes_two_duels(found.lineup)
            ):
                self.pick(found.lineup)

    def _makes_two_duels(self, duel: Lineup) -> bool:
        """Whether each of a pair had better play their other neighbour. If so, they do."""
        pair = duel.entries
        if len(pair) != 2 or pair[0].backfill is not None:
            return False
        one = self._other_duel(pair[0], pair)
        two = None if one is None else self._other_duel(pair[1], pair + one.entries)
        if one is None or two is None:
            return False
        worths, prices = self._target.worths, self._target.prices
        own: float = prices.total(duel)
        stranded: float = (worths.of(one.entries[1]) + worths.of(two.entries[1])) / 2
        stranded = STRANDED * max(stranded, own)
        together = self.searches.strict.replacing(one, 0, two.entries[1], Attempt(None, 0, False))
        if together is not None:
            self._strict.priced(together, -inf)
            stranded = min(stranded, prices.total(together))
        if prices.total(one) + prices.total(two) >= own + stranded:
            return False
        self.pick(one)
        self.pick(two)
        return True

    def _other_duel(self, entry: Entry, taken: list[Entry]) -> Lineup | None:
        request = self.quick_request(entry, ANY_LOBBY)
        request.leaving_out = taken
        lineup = self.find(self.searches.strict, request).lineup
        if lineup is None or len(lineup.entries) != 2 or lineup.entries[1].shares_player:
            return None
        return self._strict.priced(lineup, -inf).lineup
