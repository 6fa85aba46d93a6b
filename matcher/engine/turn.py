"""One queue's part in a sweep: its fresh tickets, and the lobbies that have been picked."""

from collections.abc import Callable

from evenmatch.matcher.engine.budget import Budget, Effort
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.request import ANY_LOBBY, PREFERRED_LOBBY, Found, Request, Taste
from evenmatch.matcher.engine.search import Search
from evenmatch.matcher.engine.stand_ins import castings_of
from evenmatch.matcher.index.room import Room
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import PICK, RESTING
from evenmatch.matcher.store.timers import EPSILON_SEC

# With no more resting backfills than this for each fresh ticket, all of them look again.
BACKFILLS_PER_FRESH = 8
BACKFILL_SEATS_CALLED = 400
# A ticket that waits on another lobby's ready check looks again this often.
CHECK_LOOK_SEC = 1.0


class Searches:
    """A queue's searches: under all its rules; without those that yield when no one else will do;
    and for a backfill whose region is unknown."""

    def __init__(self, strict: Search, lenient: Search, anywhere: Search) -> None:
        self.strict: Search = strict
        self.lenient: Search = lenient
        self.anywhere: Search = anywhere

    def loosest_for(self, entry: Entry) -> Search:
        return self.anywhere if entry.backfill and not entry.backfill.region else self.lenient

    def strictest_for(self, entry: Entry) -> Search:
        return self.strict if self.loosest_for(entry) is self.lenient else self.anywhere


class ShortLobby:
    """A lobby in its ready check that will ask for more players once everyone has said yes."""

    def __init__(self, entries: list[Entry], open_seats: int, proposed_at: float) -> None:
        self.entries: list[Entry] = entries
        self.open_seats: int = open_seats
        self.proposed_at: float = proposed_at


class Turn:
    """A selector says who is served, by `call`, and with which lobby, by `serve`.

    Resting tickets have no lobby among themselves, so any new one has a fresh ticket in it.
    """

    def __init__(
        self, room: Room, searches: Searches, budget: Budget, fresh: list[Entry], now: float,
        set_aside_siblings: Callable[[Entry], None],
    ) -> None:  # fmt: skip
        self.room: Room = room
        self.searches: Searches = searches
        self.fresh: list[Entry] = fresh  # by wait
        self.now: float = now
        self.number: int = room.next_turn()
        self.short_lobbies: list[ShortLobby] = []
        self.lineups: list[Lineup] = []
        self.given_up: list[Entry] = []  # the fresh tickets whose search stopped short
        self.budget: Budget = budget
        self._set_aside_siblings: Callable[[Entry], None] = set_aside_siblings

    def call_backfills(self) -> list[Entry]:
        backfills = self.room.backfills
        if not backfills.kinds:
            return []
        called = [entry for entry in self.fresh if entry.backfill is not None]
        joiners = [entry for entry in self.fresh if entry.backfill is None]
        resting: list[Entry] = []
        if backfills.kinds <= BACKFILLS_PER_FRESH * len(joiners):
            resting = backfills.everyone()
        else:
            shortlister = self.searches.anywhere.shortlister
            for entry in joiners:
                for casting in castings_of(entry):
                    request = self.quick_request(casting, ANY_LOBBY)
                    near = shortlister.shortlist(request, backfills, BACKFILL_SEATS_CALLED)
                    resting += near.candidates
        return by_wait(called + [each for each in dict.fromkeys(resting) if each.state == RESTING])

    def call(self) -> list[Entry]:
        """The tickets to serve once the backfills have been, by wait."""
        raise NotImplementedError

    def serve(self, entry: Entry) -> None:
        raise NotImplementedError

    def close(self) -> None:
        for lineup in self.lineups:
            self.searches.loosest_for(lineup.entries[0]).finisher.polish(lineup, True)

    def request(self, entry: Entry, taste: Taste) -> Request:
        sizes = entry.kind.stage.largest_first
        size: int = sizes[0] if sizes else 0
        if self.is_last_call(entry) and not taste.weighs_costs:
            effort = self.budget.for_last_search(size)
        elif entry.state == RESTING and entry.backfill is None:
            effort = self.budget.for_resting()
        elif entry.searches_given_up:
            is_large: bool = size > MOST_EXACT_UNITS
            effort = self.budget.for_second_try(size, entry.searches_given_up, is_large)
        else:
            effort = self.budget.for_first_search(size)
        return Request(entry, taste, effort, self.number)

    def quick_request(self, entry: Entry, taste: Taste) -> Request:
        """For one quick try, which the budget is not charged for."""
        return Request(entry, taste, Effort(0, 0, None), self.number)

    def find(self, search: Search, request: Request) -> Found:
        found = search.find(request, self.room.tickets)
        self.budget.charge(request.effort)
        return found

    def first_legal(self, entry: Entry, needs_fresh: bool) -> Found:
        """The lobby that the ticket prefers, with a recent opponent only if there is no other."""
        search, loosest = self.searches.strictest_for(entry), self.searches.loosest_for(entry)
        while True:
            request = self.request(entry, PREFERRED_LOBBY)
            request.needs_fresh = needs_fresh
            found = self.find(search, request)
            if found.lineup is not None or search is loosest:
                return found
            search = loosest

    def is_last_call(self, entry: Entry) -> bool:
        return entry.is_leaving or entry.deadline() <= self.now + EPSILON_SEC

    def awaits_a_short_lobby(self, lineup: Lineup) -> bool:
        """Whether the anchor had better wait for a seat in a lobby that is in its ready check than
        start another short one. If so, it is set to look again."""
        anchor = lineup.entries[0]
        if not self.short_lobbies or anchor.backfill is not None or self.is_last_call(anchor):
            return False
        if lineup.plan.size == anchor.kind.stage.largest_first[0]:
            return False
        demands = self.searches.lenient.demands
        for lobby in self.short_lobbies:
            # Only a check that it came too late for, so that it waits out one and not a series.
            fits: bool = (
                lobby.proposed_at <= anchor.since + anchor.waited_sec + anchor.kind.stage.at_sec
                and lobby.open_seats >= anchor.kind.seats
            )
            for entry in lobby.entries:
                fits = fits and demands.could_meet(anchor, entry)
            if fits:
                anchor.due = min(anchor.due, self.now + CHECK_LOOK_SEC)
                return True
        return False

    def pick(self, lineup: Lineup) -> None:
        self.lineups.append(lineup)
        self.withdraw(lineup)

    def withdraw(self, lineup: Lineup) -> None:
        for entry in lineup.entries:
            entry.move(PICK)
            self.room.leave(entry)
            if entry.shares_player or entry.flexible is not None:
                self._set_aside_siblings(entry)


def serve_all(turns: list[Turn]) -> None:
    """A pool's queues are served as one line, since a player may wait in several."""
    _serve_in_line(turns, [turn.call_backfills() for turn in turns])
    _serve_in_line(turns, [turn.call() for turn in turns])
    for turn in turns:
        turn.close()


def _serve_in_line(turns: list[Turn], lines: list[list[Entry]]) -> None:
    if len(turns) == 1:
        for entry in lines[0]:
            if entry.state <= RESTING:
                turns[0].serve(entry)
        return
    turn_of: dict[Entry, Turn] = {e: turns[n] for n in range(len(turns)) for e in lines[n]}
    for entry in by_wait(list(turn_of)):
        if entry.state <= RESTING:
            turn_of[entry].serve(entry)


def is_free(lineup: Lineup) -> bool:
    for entry in lineup.entries:
        if entry.state > RESTING:
            return False
    return True


def by_wait(entries: list[Entry]) -> list[Entry]:
    for at in range(1, len(entries)):
        if entries[at].is_before(entries[at - 1]):
            return sorted(entries, key=_place_in_line)
    return entries


def _place_in_line(entry: Entry) -> tuple[float, int]:
    return entry.in_line_since(), entry.order
