"""A pool's open tickets, and the ways to find them: by id, player, party and lobby."""

from typing import Any

from evenmatch.matcher.costs.pace import Pace
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import END, PARKED, PICK, RESTING
from evenmatch.matcher.store.timers import EPSILON_SEC
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.lane import Lane
from evenmatch.matcher.tickets.lobby_table import LobbyTable, PoolsByLobby
from evenmatch.matcher.tickets.memory import Memory, entry_mark
from evenmatch.matcher.tickets.queues import Queues
from evenmatch.matcher.tickets.seats import Origin
from evenmatch.matcher.tickets.shares import Shares


class Players:
    """The open tickets that list each player, in all of a matcher's pools."""

    def __init__(self) -> None:
        # Backfills are not among the holders: their players hold seats, not tickets.
        # A value is a tuple of entries or, as nearly every player has one, the entry itself.
        self.holders: dict[str, Any] = {}
        self.rosters: dict[str, Any] = {}

    def tickets_of(self, player: str) -> list[Entry]:
        return [*_listed(self.holders.get(player)), *_listed(self.rosters.get(player))]


def _listed(held: Any) -> tuple[Entry, ...]:
    entries: tuple[Entry, ...] = (held,) if isinstance(held, Entry) else held or ()
    return entries


class Book:
    def __init__(
        self, pool: str, queues: Queues, players: Players, running: PoolsByLobby, journal: bool
    ) -> None:
        self.pool: str = pool
        self.open: dict[str, Entry] = {}
        self.flexible: dict[str, Flexible] = {}  # those of them that have `queues`
        self.shares: Shares = Shares(queues)
        self.replacements: dict[str, Entry] = {}  # by each earlier id that means one of them
        self.backfills: dict[str, Entry] = {}
        self.parties: dict[str, dict[Entry, None]] = {}
        self.lanes: dict[str, Lane] = {}
        self.paces: dict[str, Pace] = {}  # by queue: what it has learned, whatever its settings
        self.memory: Memory = Memory(queues.settings.limits)
        self.lobbies: LobbyTable = LobbyTable(pool, running, queues.settings.limits, journal)
        self.queues: Queues = queues
        self.players: Players = players
        # With a journal: the tickets changed since it was last taken, and whether each is stored.
        self.changed: dict[str, bool] | None = {} if journal else None

    def is_empty(self) -> bool:
        return not (self.open or self.memory.pages or self.lobbies.by_id)

    def meant_by(self, ticket_id: str) -> Entry | None:
        """The open ticket with this id, or the one that has taken its place."""
        return self.open.get(ticket_id) or self.replacements.get(ticket_id)

    def entries_of(self, entry: Entry) -> list[Entry]:
        """Its ticket's, in every queue."""
        flexible = None if entry.flexible is None else self.flexible.get(entry.ticket_id)
        return [entry] if flexible is None else flexible.entries

    def set_origin(self, entry: Entry, origin: Origin) -> None:
        self._forget_origin(entry)
        for each in self.entries_of(entry):
            each.origin = origin
        self.replacements.update(dict.fromkeys(origin.ids + origin.between, entry))

    def lane(self, entry: Entry) -> Lane:
        queue = entry.terms.schedule.queue
        lane = self.lanes.get(queue)
        if lane is None:
            rules = self.queues.rules[queue]
            pace = None if rules.prices is None else self.paces.setdefault(queue, Pace())
            lane = Lane(rules, self.queues.settings, self.memory, pace)
            self.lanes[queue] = lane
        return lane

    def held_by(self, player: str) -> list[Entry]:
        return self._here(self.players.holders.get(player))

    def rosters_with(self, player: str) -> list[Entry]:
        return self._here(self.players.rosters.get(player))

    def enter(self, entry: Entry) -> None:
        self.open[entry.ticket_id] = entry
        listed = self.players.holders if entry.backfill is None else self.players.rosters
        if entry.backfill is not None:
            self.backfills[entry.backfill.lobby_id] = entry
        for player in entry.players:
            others = listed.setdefault(player, entry)
            if others is not entry:
                listed[player] = _listed(others) + (entry,)
                if entry.backfill is None:
                    for other in self._here(others):
                        entry.shares_player = True
                        for each in self.entries_of(other):
                            each.shares_player = True
        if entry.party_id is not None:
            self.parties.setdefault(entry.party_id, {})[entry] = None
        if entry.origin is not None:
            self.set_origin(entry, entry.origin)
        if self.changed is not None:
            self.changed.setdefault(entry.ticket_id, False)
        self.lane(entry).arrive(entry)

    def enter_flexible(self, flexible: Flexible) -> None:
        first = flexible.entries[0]
        self.enter(first)
        self.flexible[first.ticket_id] = flexible
        for entry in flexible.entries[1:]:
            self._enter_beside(first, entry)

    def add_entry(self, flexible: Flexible, entry: Entry) -> None:
        """A queue that an open ticket could not enter now takes it."""
        first, queues = flexible.entries[0], entry.queues()
        self._enter_beside(first, entry)
        by_queue = {each.terms.schedule.queue: each for each in [*flexible.entries, entry]}
        flexible.entries = [by_queue[queue] for queue in queues if queue in by_queue]
        self._relist(first, flexible.entries[0])

    def drop_entry(self, flexible: Flexible, entry: Entry) -> None:
        """An open ticket leaves one of its queues, which is not its last."""
        first = flexible.entries[0]
        if entry.terms.schedule.queue == flexible.held_for:
            self.shares.count(flexible.held_for, -len(entry.players))
            flexible.held_for = None
        self._leave_lane(entry)
        flexible.entries = [each for each in flexible.entries if each is not entry]
        self._relist(first, flexible.entries[0])

    def touch(self, entry: Entry) -> None:
        if self.changed is not None:
            self.changed.setdefault(entry.ticket_id, True)

    def with_siblings(self, entries: list[Entry]) -> list[Entry]:
        """Every entry, in any queue, of these tickets and of their players' others."""
        found: list[Entry] = entries[:]
        for entry in entries:
            if entry.shares_player:
                for player in entry.players:
                    found += self.held_by(player)
        if self.flexible:
            found = [each for entry in found for each in self.entries_of(entry)]
        return list(dict.fromkeys(found))

    def set_aside_siblings(self, entry: Entry) -> None:
        """It has been picked, so its players must not be picked elsewhere."""
        self._set_aside(entry)
        if entry.shares_player:
            for player in entry.players:
                for other in self.held_by(player):
                    self._set_aside(other)

    def _set_aside(self, ticket: Entry) -> None:
        for entry in self.entries_of(ticket):
            if entry.state <= RESTING:
                self.withdraw(entry, PICK)

    def withdraw(self, entry: Entry, step: int) -> None:
        if entry.state <= RESTING:
            self.lane(entry).room.leave(entry)
        entry.move(step)

    def close(self, entry: Entry, now: float, is_seated: bool) -> None:
        """Take a ticket out of every index, for good. A flexible one is given by any one entry."""
        if entry.flexible is None:
            self._leave_lane(entry)
        else:
            entry = self._close_flexible(entry, now, is_seated)
        del self.open[entry.ticket_id]
        if entry.party_id is not None:
            del self.parties[entry.party_id][entry]
            if not self.parties[entry.party_id]:
                del self.parties[entry.party_id]
        if entry.backfill is not None:
            del self.backfills[entry.backfill.lobby_id]
        for player in entry.players:
            self.unlist(player, entry)
        self._forget_origin(entry)
        self.touch(entry)
        mark: int = entry_mark(entry)
        self.memory.end(entry.ticket_id, -mark if is_seated else mark, now)

    def unlist(self, player: str, entry: Entry) -> None:
        listed = self.players.holders if entry.backfill is None else self.players.rosters
        held = listed.pop(player)
        if not isinstance(held, Entry):
            rest = [each for each in held if each is not entry]
            listed[player] = rest[0] if len(rest) == 1 else tuple(rest)

    def _enter_beside(self, first: Entry, entry: Entry) -> None:
        entry.since, entry.order = (
            first.since,
            first.order + entry.preference - first.preference,
        )
        entry.head_start_sec, entry.origin = first.head_start_sec, first.origin
        entry.shares_player = first.shares_player
        self.lane(entry).arrive(entry)

    def _leave_lane(self, entry: Entry) -> None:
        lane = self.lane(entry)
        if entry.state == PARKED:
            del lane.parked[entry]
        elif entry.state <= RESTING:
            lane.room.leave(entry)
        entry.move(END)
        entry.leave_search()
        lane.depart()

    def _close_flexible(self, entry: Entry, now: float, is_seated: bool) -> Entry:
        """Returns the entry that the ticket is listed by."""
        flexible = self.flexible.pop(entry.ticket_id)
        seat = entry.terms.schedule.queue if is_seated else None
        if seat != flexible.held_for:
            self.shares.count(flexible.held_for, -len(entry.players))
            self.shares.count(seat, len(entry.players))
        if is_seated:
            self._learn_from_seat(flexible, entry, now)
        entries, flexible.entries = flexible.entries, []
        for each in entries:
            self._leave_lane(each)
        return entries[0]

    def _learn_from_seat(self, flexible: Flexible, seated: Entry, now: float) -> None:
        """Each of its other queues has lost it, and the hold was a hit or may have been a miss."""
        if seated.terms.schedule.queue == flexible.held_for:
            self.shares.account(seated.terms.schedule.queue).note_hit()
        has_run_out: bool = flexible.routed_at < flexible.held_until <= now + EPSILON_SEC
        for entry in flexible.entries:
            if entry is seated or entry.state == PARKED:
                continue
            queue, lane = entry.terms.schedule.queue, self.lane(entry)
            was_held_in_vain: bool = has_run_out and queue == flexible.held_for
            # Under a target wait, many wait longer than that in a queue that does fill.
            is_choosy: bool = lane.wait_target is not None and lane.seated_at > entry.since
            if was_held_in_vain and not is_choosy:
                self.shares.account(queue).note_miss(now, flexible.held_until - entry.since)
            lane.learn_of_leaver(entry, now)

    def _relist(self, old: Entry, new: Entry) -> None:
        """Another of a flexible ticket's entries stands for it from now on."""
        self.touch(new)
        if new is old:
            return
        self.open[new.ticket_id] = new
        for player in new.players:
            held = self.players.holders[player]
            relisted = tuple([new if each is old else each for each in _listed(held)])
            self.players.holders[player] = new if held is old else relisted
        if new.party_id is not None:
            del self.parties[new.party_id][old]
            self.parties[new.party_id][new] = None
        if new.origin is not None:
            self.set_origin(new, new.origin)

    def _forget_origin(self, entry: Entry) -> None:
        if entry.origin is not None:
            for earlier in entry.origin.ids + entry.origin.between:
                if self.replacements.get(earlier) is entry:
                    del self.replacements[earlier]

    def _here(self, held: Any) -> list[Entry]:
        found: list[Entry] = []
        for each in _listed(held):
            entry: Entry = each
            if entry.pool == self.pool:
                found.append(entry)
        return found
