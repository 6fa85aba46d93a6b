"""The selector that gives each ticket in line, longest wait first, the best lobby that is left.

To search for every resting ticket in every sweep would be far too slow, and mostly in vain: they
had no lobby before. So each fresh ticket is first asked whether it has any lobby. If so it is an
*opening*, and its longest-waiting neighbours look again, ahead of it, for as long as it has one.
"""

from collections.abc import Callable
from math import inf

from evenmatch.matcher.engine.budget import Budget
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.regroup import Regrouper
from evenmatch.matcher.engine.request import ANY_LOBBY, Found, Request, Taste
from evenmatch.matcher.engine.turn import Searches, Turn, by_wait, is_free
from evenmatch.matcher.index.room import Room
from evenmatch.matcher.index.shelf import Shelf
from evenmatch.matcher.index.shelves import CROWD
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.matcher.store.states import FRESH, RESTING

# With no more resting tickets than this for each fresh one, all of them look again.
RESTING_PER_FRESH = 1
# An opening calls this many of its neighbours, and looks for them among this many of the oldest.
# A queue whose searches are slow, and use up its budget, calls only the fewer.
MOST_CALLED = 16
FEWER_CALLED = 3
OLDEST_LOOKED_AT = 256
# In a crowd, a first look goes only as far in rating as holds the seats of so many lobbies. That
# radius is learned in each turn, from this start and by this factor at a time.
CLOSE_LOBBIES = 4
FIRST_RADIUS = 20.0
RADIUS_STEP = 1.1


class CloseBy(Taste):
    """The preferred lobby among the very nearest, which in a crowd is mostly the best of all."""

    def __init__(self) -> None:
        Taste.__init__(self, True, False)
        self._radius: float = FIRST_RADIUS

    def seats_per_shelf(self, size: int) -> int:
        return max(size - 1, 1)

    def reach(self, request: Request, shelf: Shelf) -> float:
        return self._radius if request.fewest_seats > 2 else inf

    def learn(self, candidates: list[Entry], size: int) -> None:
        seats: int = 0
        for entry in candidates:
            seats += entry.kind.seats
        self._radius *= RADIUS_STEP if seats < CLOSE_LOBBIES * size else 1 / RADIUS_STEP
        self._radius = min(max(self._radius, 1e-3), 1e4)


class Opening:
    """A fresh ticket that is known to have a lobby. It stands for the others of its kind."""

    def __init__(self, entry: Entry, lineup: Lineup) -> None:
        self.kind: Kind = entry.kind
        self.entry: Entry = entry
        self.lineup: Lineup | None = lineup


class OldestFirst(Turn):
    def __init__(
        self, room: Room, searches: Searches, budget: Budget, fresh: list[Entry], now: float,
        set_aside_siblings: Callable[[Entry], None],
    ) -> None:  # fmt: skip
        Turn.__init__(self, room, searches, budget, fresh, now, set_aside_siblings)
        self._close_by: CloseBy = CloseBy()
        self._called: list[Entry] = []
        self._openings: dict[Entry, list[Opening]] = {}  # by the resting ticket that each calls
        self._in_hand: dict[Entry, Opening] = {}  # by its fresh ticket
        self._oldest: list[Entry] | None = None

    def call(self) -> list[Entry]:
        fresh = [each for each in self.fresh if each.state == FRESH and each.backfill is None]
        resting: int = self.room.line.waiting - len(fresh)
        self._called = fresh
        if resting and resting <= RESTING_PER_FRESH * len(fresh):
            everyone = self.room.line.oldest(resting)
            self._called = by_wait([each for each in everyone if each.backfill is None] + fresh)
        elif resting:
            asked: set[Kind] = set()
            # Once the budget is spent no more are called, but fresh tickets can still pick them.
            for entry in fresh:
                if (entry.kind not in asked or entry.shares_player) and not self.budget.is_spent():
                    self._look_for_opening(entry, asked)
            self._called = by_wait(list(self._openings) + fresh)
        return self._called

    def serve(self, entry: Entry) -> None:
        if entry.searched_in_turn == self.number:
            return
        if entry.kind.searched_in_turn == self.number:
            # If its twin's search gave up, the twin may be gone before the second try.
            if entry.state == FRESH and entry.kind.hopeless_in_turn != self.number:
                entry.searches_given_up = max(entry.searches_given_up, 1)
                self.given_up.append(entry)
            return
        is_resting: bool = entry.state == RESTING
        if is_resting and entry.backfill is None and not self._has_opening(entry):
            return
        lineup = self._lobby_close_by(entry, is_resting)
        if lineup is None:
            found = self.first_legal(entry, is_resting)
            lineup = found.lineup or self._lobby_in_hand(entry)
            if lineup is None:
                self._note_failure(found)
        if lineup is not None and not self.awaits_a_short_lobby(lineup):
            self.pick(lineup)

    def close(self) -> None:
        if self.lineups and self.lineups[len(self.lineups) - 1].plan.size == 2:
            left = [entry for entry in self._called if entry.state <= RESTING]
            if len(left) > 1:
                self._regroup(left)
        Turn.close(self)

    def _lobby_close_by(self, entry: Entry, needs_fresh: bool) -> Lineup | None:
        sizes = entry.kind.stage.largest_first
        if self.room.tickets.kinds <= CROWD or entry.backfill is not None or not sizes:
            return None
        size: int = sizes[0]
        # The nearest are the best only where ratings alone rank them.
        is_by_rating: bool = size <= 2 or entry.rating is not None
        if size > MOST_EXACT_UNITS or entry.kind.asker.shape.preferences or not is_by_rating:
            return None
        request = self.quick_request(entry, self._close_by)
        request.fewest_seats, request.needs_fresh = size, needs_fresh
        request.effort.is_ample = self.budget.has_savings()
        found = self.find(self.searches.strict, request)
        self._close_by.learn(found.candidates, size)
        return found.lineup

    def _lobby_in_hand(self, entry: Entry) -> Lineup | None:
        """The one that made it an opening, in case the budget no longer runs to finding it."""
        opening = self._in_hand.get(entry)
        lineup = None if opening is None else opening.lineup
        return lineup if lineup is not None and is_free(lineup) else None

    def _regroup(self, left: list[Entry]) -> None:
        Regrouper(self.searches.strict, self.lineups).seat_more(left)
        for lineup in self.lineups:
            if lineup.entries[0].state <= RESTING or lineup.entries[-1].state <= RESTING:
                self.withdraw(lineup)

    def _any_lobby(self, entry: Entry) -> Found:
        found = self.find(self.searches.lenient, self.request(entry, ANY_LOBBY))
        if found.lineup is None:
            self._note_failure(found)
        return found

    def _look_for_opening(self, entry: Entry, asked: set[Kind]) -> None:
        found = self._any_lobby(entry)
        if not found.is_personal:
            asked.add(entry.kind)
        if found.lineup is None:
            return
        if found.lineup.plan.size > MOST_EXACT_UNITS:
            # A large lobby is slow to find, and its other fresh tickets would find much the same.
            for member in found.lineup.entries:
                asked.add(member.kind)
        opening = self._in_hand[entry] = Opening(entry, found.lineup)
        for neighbour in self._longest_waiting_neighbours(found):
            if neighbour in self._openings:
                self._openings[neighbour].append(opening)
            else:
                self._openings[neighbour] = [opening]

    def _longest_waiting_neighbours(self, found: Found) -> list[Entry]:
        resting = [each for each in found.candidates if each.state == RESTING]
        most: int = MOST_CALLED if self.budget.has_savings() else FEWER_CALLED
        if not found.saw_everyone:
            if self._oldest is None:
                self._oldest = self.room.line.oldest(OLDEST_LOOKED_AT)
            demands = self.searches.lenient.demands
            oldest: list[Entry] = []
            for other in self._oldest:
                if len(oldest) == most:
                    break
                if other.backfill is None and demands.could_meet(found.anchor, other):
                    oldest.append(other)
            resting = list(dict.fromkeys(oldest + resting))
        return resting if len(resting) <= most else by_wait(resting)[:most]

    def _has_opening(self, entry: Entry) -> bool:
        openings = self._openings.get(entry)
        if openings is None:
            return True
        for opening in openings:
            if self._is_still_open(opening):
                return True
        return False

    def _is_still_open(self, opening: Opening) -> bool:
        if opening.lineup is None:
            return False
        if is_free(opening.lineup):
            return True
        entry = opening.entry if opening.entry.state == FRESH else opening.kind.last
        opening.lineup = None
        if entry is not None and entry.state == FRESH:
            opening.lineup = self._any_lobby(entry).lineup
        return opening.lineup is not None

    def _note_failure(self, found: Found) -> None:
        """Spare the turn from searching again for this ticket, or for others just like it.

        One that surely has no lobby is no candidate for the others either.
        """
        entry, kind = found.anchor, found.anchor.kind
        is_fresh: bool = entry.state == FRESH
        entry.searched_in_turn = self.number
        if is_fresh and found.gave_up:
            self.given_up.append(entry)
            # A second try that the budget could not pay for is still to come.
            entry.searches_given_up = max(entry.searches_given_up + found.had_steps, 1)
        elif is_fresh:
            entry.searches_given_up = 0
        if not found.is_personal or kind.first is kind.last:
            if is_fresh or not found.gave_up:
                kind.searched_in_turn = self.number
            # A resting ticket sought only lobbies with a fresh one, which are all that can exist.
            if not found.gave_up:
                kind.hopeless_in_turn = self.number
                if kind.other_castings is not None:
                    for casting in kind.other_castings:
                        casting.hopeless_in_turn = self.number
