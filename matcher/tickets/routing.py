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
arrival. When a hold runs out, the ticket enters all its queues.
"""

from itertools import islice
from math import inf

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import HOLD, PARKED
from evenmatch.matcher.store.timers import EPSILON_SEC, Timers
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.hold_ups import note_held_elsewhere
from evenmatch.matcher.tickets.lane import stage_of
from evenmatch.matcher.tickets.needs import Need, hold_sec_of
from evenmatch.matcher.tickets.ready import ReadyChecks

# A hold leaves a ticket at least this share of its patience in each of its queues.
PATIENCE_LEFT = 0.5
# In one sweep, a queue considers inviting so many newcomers, and so many of the longest parked.
MOST_CONSIDERED = 64
# A queue is owed at most its leeway, those who wait, and this many lobbies of the largest size.
MOST_LOBBIES_OWED = 2


class Options:
    """The queues that one ticket could be held for, favourite first."""

    def __init__(self, flexible: Flexible, leeway: float) -> None:
        self.flexible: Flexible = flexible
        self.entries: list[Entry] = []
        self.needs: list[Need] = []
        self.crowded: list[Entry] = []  # in queues that are owed players, but not of its roles
        self.failing: list[Entry] = []
        self._leeway: float = leeway
        self._shares: float = 0.0
        self._owed: float = 0.0

    def add(self, entry: Entry, need: Need) -> None:
        self.entries.append(entry)
        self.needs.append(need)
        self._shares += need.share
        self._owed += need.account.owed

    def owed(self, need: Need) -> float:
        """Beyond what these queues were owed together when they were listed, by their shares.
        What is owed to a queue that the ticket cannot go to is no concern of its."""
        return need.account.owed - self._owed * need.share / self._shares

    def is_owed(self, need: Need) -> bool:
        """A lobby that has been begun is not counted as paid, so that it gets completed."""
        return self.owed(need) + need.begun() > 0

    def has_room(self, need: Need) -> bool:
        """Whether it would be within its leeway halfway through another lobby."""
        part: float = need.share / self._shares
        spare: float = self._leeway * part - need.lobby_size * (1 - part) / 2
        return self.owed(need) + need.begun() + max(spare, 0.0) > 0

    def is_starved(self, need: Need) -> bool:
        return self.owed(need) > need.lobby_size + self._leeway * need.share / self._shares


class Router:
    def __init__(self, book: Book, checks: ReadyChecks) -> None:
        self._book: Book = book
        self._checks: ReadyChecks = checks
        self._new: list[Flexible] = []
        self._timers: Timers = Timers()

    def next_due(self) -> float:
        return -inf if self._new else self._timers.next_due()

    def is_busy(self) -> bool:
        return len(self._book.flexible) > 0 or len(self._new) > 0 or self._timers.count > 0

    def take_in(self, flexible: Flexible) -> None:
        """One that is new or restored, or whose queues or wait have changed."""
        if not flexible.is_routed:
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
        listed: list[Options] = []
        for flexible in dict.fromkeys(new):
            if flexible.entries:
                listed.append(self._options(flexible, needs, now))
        if listed:
            self._hold_all(listed, needs, now)
        for queue in sorted(self._book.lanes):
            lane = self._book.lanes[queue]
            if lane.parked and lane.has_news() and queue not in needs:
                self._need_of(next(iter(lane.parked)), needs, now)
        for queue in sorted(needs):
            self._invite(needs[queue], needs, now)

    def end_holds(self, now: float) -> bool:
        """Whether any ticket has entered further queues."""
        has_opened: bool = False
        for due, ringing in self._timers.take(now):
            for each in ringing:
                flexible: Flexible = each
                for entry in flexible.entries if flexible.held_until == due else []:
                    if entry.state == PARKED:
                        note_held_elsewhere(entry, flexible.held_for, now)
                        self.unpark(entry)
                        has_opened = True
        if self._timers.count and not self._book.flexible:
            self._timers = Timers()
        return has_opened

    def unpark(self, entry: Entry) -> None:
        lane = self._book.lane(entry)
        del lane.parked[entry]
        lane.wake(entry)
        if self._checks.is_asking(entry):
            entry.move(HOLD)

    def _need_of(self, entry: Entry, needs: dict[str, Need], now: float) -> Need:
        queue, shares = entry.terms.schedule.queue, self._book.shares
        need = needs.get(queue)
        if need is None:
            need = Need(self._book.lane(entry), shares.account(queue), shares.share_of(queue), now)
            need.learn_size(entry)
            need.account.is_filling = need.account.is_filling and need.begun() > 0
            needs[queue] = need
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
            if not (need.share and _can_play_now(entry, need, now)):
                continue
            if need.has_enough_of(entry):
                options.crowded.append(entry)
            elif need.account.is_failing(now):
                options.failing.append(entry)
            else:
                options.add(entry, need)
        return options

    def _hold_all(self, listed: list[Options], needs: dict[str, Need], now: float) -> None:
        shares = self._book.shares
        for options in listed:
            if options.entries:
                players: int = len(options.entries[0].players)
                shares.owe(options.entries + options.crowded, players)
                shares.players_seen += players
        undecided: list[Options] = []
        for options in listed:
            first: int = _first_choice(options)
            if first >= 0 or not options.entries:
                self._hold(options, first, needs, now)
            else:
                undecided.append(options)
        for options in undecided:
            self._hold(options, _second_choice(options), needs, now)
        largest: int = max([need.lobby_size for need in needs.values()], default=0)
        most: float = shares.leeway() + len(self._book.flexible) + MOST_LOBBIES_OWED * largest
        if max([need.account.owed for need in needs.values()], default=0.0) > most:
            for options in listed:
                shares.write_off(options.flexible.entries, most)

    def _hold(self, options: Options, choice: int, needs: dict[str, Need], now: float) -> None:
        """For that one of its options or, if it is -1, for none."""
        flexible = options.flexible
        flexible.is_routed = True
        self._book.touch(flexible.entries[0])
        for entry in options.failing:
            self._need_of(entry, needs, now).account.note_spared()
        if choice < 0:
            for entry in flexible.entries:
                self.unpark(entry)
            return
        home, need = options.entries[choice], options.needs[choice]
        players: int = len(home.players)
        is_complete: bool = need.begun() + players >= need.lobby_size
        need.account.is_filling = not is_complete and (choice > 0 or need.account.is_filling)
        need.account.owed -= players
        need.players += players
        flexible.held_for = home.terms.schedule.queue
        self.unpark(home)
        self.take_in(flexible)
        for entry in flexible.entries:
            if entry is not home:
                self._need_of(entry, needs, now).newly_parked.append(entry)

    def _invite(self, need: Need, needs: dict[str, Need], now: float) -> None:
        is_failing: bool = need.account.is_failing(now)
        is_short: bool = need.has_own and need.lacks_players()
        may_be_starved: bool = need.account.owed > need.lobby_size
        if not (need.share and (is_failing or is_short or may_be_starved or need.has_callers())):
            return
        parked: list[Entry] = need.newly_parked[:MOST_CONSIDERED]
        if need.has_new_own:
            parked = list(islice(need.lane.parked, MOST_CONSIDERED)) + parked
        # No more than it has a use for, or the invited would fill further lobbies among themselves.
        seats: float = max(need.account.owed, need.lobby_size - 1.0)
        for entry in parked:
            if seats > 0 and entry.state == PARKED and self._is_wanted(entry, need, needs, now):
                seats -= len(entry.players)
                need.players += len(entry.players)
                self.unpark(entry)
                self._book.touch(entry)

    def _is_wanted(self, entry: Entry, need: Need, needs: dict[str, Need], now: float) -> bool:
        flexible = self._book.flexible[entry.ticket_id]
        options = self._options(flexible, needs, now)
        if entry not in options.entries:
            return entry in options.failing  # It may yet fill, and takes no one until it does.
        if options.is_starved(need) or (options.has_room(need) and need.calls_for(entry)):
            return True
        home = flexible.entry_in(flexible.held_for)
        is_home_short: bool = home is None or self._need_of(home, needs, now).lacks_players()
        return need.has_own and need.lacks_players() and is_home_short and options.is_owed(need)


def _can_play_now(entry: Entry, need: Need, now: float) -> bool:
    """Its ranges or its pings may suit the queue only from a later rung on."""
    stage, regions = stage_of(entry, now), need.lane.rules.regions
    if not stage.largest_first:
        return False
    if not (entry.pings and (regions.has_limit or regions.closed)):
        return True
    reach = regions.reach(entry, stage.rung)
    return reach is None or len(reach) > 0


def _first_choice(options: Options) -> int:
    """-1 if it should wait for the others to have theirs."""
    for n in range(len(options.needs)):
        need = options.needs[n]
        is_short: bool = need.players > 0 and need.lacks_players()
        if is_short and options.has_room(need) and need.calls_for(options.entries[n]):
            return n
    return 0 if options.needs and options.is_owed(options.needs[0]) else -1


def _second_choice(options: Options) -> int:
    needs = options.needs
    for n in range(len(needs)):
        if needs[n].account.is_filling and options.has_room(needs[n]):
            return n
    if options.has_room(needs[0]):
        return 0
    most_owed: int = 0
    for n in range(1, len(needs)):
        if options.is_owed(needs[n]):
            return n
        least: float = options.owed(needs[most_owed]) / needs[most_owed].share
        if options.owed(needs[n]) / needs[n].share > least:
            most_owed = n
    return most_owed
