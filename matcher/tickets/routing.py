"""Sends flexible tickets where they are needed.

Left in all their queues, they would all go to the one with the smallest lobbies, which fills
first. So at its first sweep each is *held* for one queue, and its other entries are *parked*:

1. It is held for a queue that lacks players and keeps someone waiting too long. Failing that, for
   its favourite, if that is owed players.
2. The rest complete a lobby that others were sent to begin. Failing that they get their favourite,
   within its leeway, or else the first of their queues that is owed players.
3. A queue then invites parked tickets whom it could use at once. They wait in both, and go to
   whichever has a lobby first.

Steps 1 and 2 each go through all the newcomers, so a crowd's favourites are met in any order of
arrival. When a hold runs out, the ticket enters all its queues. If it still has no lobby, the
one with the smallest lobbies invites others for it, or it would wait out their holds as well.
"""

from itertools import islice
from math import inf

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import HOLD, PARKED, RESTING
from evenmatch.matcher.store.timers import EPSILON_SEC, Timers
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.hold_ups import note_held_elsewhere
from evenmatch.matcher.tickets.needs import Need, hold_sec_of, lobby_size_of
from evenmatch.matcher.tickets.options import UNDECIDED, Options, allot
from evenmatch.matcher.tickets.ready import ReadyChecks

# A hold leaves a ticket at least this share of its patience in each of its queues.
PATIENCE_LEFT = 0.5
# In one sweep, a queue considers inviting so many newcomers, and so many of the longest parked.
MOST_CONSIDERED = 64
# A queue is owed at most its leeway, those who wait, and this many lobbies of the largest size.
MOST_LOBBIES_OWED = 2


class Router:
    def __init__(self, book: Book, checks: ReadyChecks) -> None:
        self._book: Book = book
        self._checks: ReadyChecks = checks
        self._new: list[Flexible] = []
        self._timers: Timers = Timers()
        self._ending: list[Flexible] = []  # those whose holds run out in the sweep under way
        self._stranded: list[Entry] = []

    def next_due(self) -> float:
        return -inf if self._new else self._timers.next_due()

    def is_busy(self) -> bool:
        return len(self._book.flexible) > 0 or len(self._new) > 0 or self._timers.count > 0

    def take_in(self, flexible: Flexible) -> None:
        """One that is new or restored, or whose queues or wait have changed."""
        if not flexible.is_routed():
            self._new.append(flexible)
            return
        home = flexible.entry_in(flexible.held_for)
        hold_sec: float = 0.0
        if home is not None and self._book.shares.share_of(flexible.held_for):
            hold_sec = hold_sec_of(self._book.lane(home))
            for entry in flexible.entries:
                hold_sec = min(hold_sec, (1 - PATIENCE_LEFT) * entry.terms.schedule.patience_sec)
        flexible.held_until = flexible.entries[0].since + hold_sec
        self._timers.add(flexible.held_until, flexible)

    def route(self, now: float) -> None:
        """Before a sweep's searches."""
        new, self._new = self._new, []
        needs: dict[str, Need] = {}
        if new:
            self._hold_all([each for each in new if each.entries], needs, now)
        for queue, lane in self._book.lanes.items():
            if lane.parked and queue not in needs and lane.has_news():
                self._need_of(next(iter(lane.parked)), needs, now)
        sent: float = 0.0
        shares: float = 0.0
        for need in needs.values():
            need.allotted = 0.0
            sent, shares = sent + need.share * need.account.level, shares + need.share
        for queue in sorted(needs):
            if needs[queue].share and needs[queue].may_invite(sent / shares):
                self._invite(needs[queue], needs, now)
        for due, ringing in self._timers.take(now):
            for each in ringing:
                flexible: Flexible = each
                if flexible.entries and flexible.held_until == due:
                    self._ending.append(flexible)
                    self._offer_last_call(flexible)

    def end_holds(self, now: float) -> bool:
        """After the searches. Returns whether any ticket has entered further queues."""
        ending, self._ending = self._ending, []
        has_opened: bool = False
        for flexible in ending:
            for entry in flexible.entries:
                entry.is_leaving = False
                if entry.state == PARKED:
                    note_held_elsewhere(entry, flexible.held_for, now)
                    self.unpark(entry)
                    has_opened = True
            self._choose_fallback(flexible)
        if self._timers.count and not self._book.flexible:
            self._timers = Timers()
        return has_opened

    def find_company(self, now: float) -> bool:
        """For those whose holds have just run out. Returns whether anyone was invited."""
        stranded, self._stranded = self._stranded, []
        needs: dict[str, Need] = {}
        invited: int = 0
        for entry in stranded:
            if entry.state == RESTING and self._book.lane(entry).parked:
                need = self._need_of(entry, needs, now)
                if not need.has_new_callers:
                    need.has_new_callers = True
                    invited += self._invite(need, needs, now)
        return invited > 0

    def unpark(self, entry: Entry) -> None:
        lane = self._book.lane(entry)
        del lane.parked[entry]
        lane.wake(entry)
        if self._checks.is_asking(entry):
            entry.move(HOLD)

    def _choose_fallback(self, flexible: Flexible) -> None:
        smallest: Entry | None = None
        for entry in flexible.entries:
            entry.is_fallback = False
            is_smaller: bool = smallest is None or lobby_size_of(entry) < lobby_size_of(smallest)
            if is_smaller and not self._book.lane(entry).is_paused:
                smallest = entry
        if smallest is not None:
            smallest.is_fallback = True
            self._stranded.append(smallest)

    def _offer_last_call(self, flexible: Flexible) -> None:
        """A queue that is behind its share gives it the best lobby on offer, not to lose it."""
        home = flexible.entry_in(flexible.held_for)
        if home is None or home.state > RESTING:
            return
        lane, queue = self._book.lane(home), home.terms.schedule.queue
        if lane.wait_target is not None and self._book.shares.is_behind(queue, flexible.parked()):
            home.is_leaving = True
            lane.wake(home)

    def _need_of(self, entry: Entry, needs: dict[str, Need], now: float) -> Need:
        queue = entry.terms.schedule.queue
        need = needs.get(queue)
        if need is None:
            need = needs[queue] = Need(entry, self._book.lane(entry), self._book.shares, now)
        return need

    def _options(self, flexible: Flexible, needs: dict[str, Need], now: float) -> Options:
        options = Options(flexible, self._book.shares.leeway())
        # One that sits out cannot be waited for, and one with no patience left has only this sweep.
        if self._book.memory.cools_until(flexible.entries[0]) > now:
            return options
        for entry in flexible.entries:
            if entry.deadline() <= now + EPSILON_SEC:
                return options
        for entry in flexible.entries:
            need = self._need_of(entry, needs, now)
            if need.share and need.could_use(entry):
                if need.is_failing():
                    options.failing.append(need)
                else:
                    options.add(entry, need)
        return options

    def _hold_all(self, new: list[Flexible], needs: dict[str, Need], now: float) -> None:
        shares = self._book.shares
        largest: int = 0
        for flexible in new:
            for entry in flexible.entries:
                need = self._need_of(entry, needs, now)
                need.note_newcomer(entry)
                largest = max(largest, need.lobby_size)
        earlier: int = len(self._book.flexible) - len(new)
        shares.write_off(shares.leeway() + earlier + MOST_LOBBIES_OWED * largest)
        listed: list[Options] = []
        players: int = 0
        for flexible in new:
            options = self._options(flexible, needs, now)
            listed.append(options)
            party: int = len(flexible.entries[0].players)
            players += party if options.needs else 0
            for need in options.needs:
                need.within_reach += party
            for need in options.failing:
                need.account.note_spared()
        allot(players, list(needs.values()))
        shares.players_seen += players
        undecided: list[Options] = []
        for options in listed:
            choice: int = options.first_choice()
            if choice != UNDECIDED:
                self._hold(options, choice, now)
            elif options.needs:
                undecided.append(options)
            else:
                self._hold_for_none(options.flexible, now)
        for options in undecided:
            self._hold(options, options.second_choice(), now)

    def _hold(self, options: Options, choice: int, now: float) -> None:
        flexible, home = options.flexible, options.entries[choice]
        options.needs[choice].send(len(home.players), choice == 0)
        flexible.routed_at, flexible.held_for = now, home.terms.schedule.queue
        self.unpark(home)
        self.take_in(flexible)
        self._book.touch(home)

    def _hold_for_none(self, flexible: Flexible, now: float) -> None:
        flexible.routed_at = now
        for entry in flexible.entries:
            self.unpark(entry)
        self._book.touch(flexible.entries[0])

    def _invite(self, need: Need, needs: dict[str, Need], now: float) -> int:
        """Returns how many players it invited."""
        parked = need.lane.parked
        considered: list[Entry] = list(
            islice(reversed(parked), min(need.newcomers, MOST_CONSIDERED))
        )
        considered.reverse()
        if need.has_new_callers:
            considered = list(islice(parked, MOST_CONSIDERED)) + considered
        invited: int = 0
        for entry in considered:
            if entry.state == PARKED and invited < self._seats_for(entry, need, needs, now):
                invited += len(entry.players)
                need.players += len(entry.players)
                self.unpark(entry)
                self._book.touch(entry)
        return invited

    def _seats_for(self, entry: Entry, need: Need, needs: dict[str, Need], now: float) -> float:
        """How many players like these the queue invites in one sweep. Were it more than it has a
        use for, they would fill further lobbies among themselves."""
        flexible = self._book.flexible[entry.ticket_id]
        options = self._options(flexible, needs, now)
        one_lobby: int = need.lobby_size - 1
        if need.share and need.insists_on(entry) and need.could_use(entry):
            return one_lobby
        if need not in options.needs:
            # A failing queue may yet fill, and takes no one until it does.
            return one_lobby if need in options.failing else 0
        if options.is_starved(need) or (options.has_room(need) and need.calls_for(entry)):
            return max(options.owed(need), one_lobby)
        home = flexible.entry_in(flexible.held_for)
        is_wanted: bool = need.has_own
        if home is not None:
            at_home = self._need_of(home, needs, now)
            # Two queues of one size would otherwise each hold half of a lobby until the holds end.
            is_last_seat: bool = need.players + 1 == need.lobby_size
            is_wanted = is_wanted or (is_last_seat and at_home.lobby_size == need.lobby_size)
            is_wanted = is_wanted and at_home.lacks_players()
        return one_lobby if is_wanted and need.lacks_players() and options.is_owed(need) else 0
