"""A pool's open tickets, and the ways to find them: by id, player, party and lobby."""

from evenmatch.matcher.costs.pace import Pace
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import END, PICK, RESTING
from evenmatch.matcher.tickets.lane import Lane
from evenmatch.matcher.tickets.lobby_table import LobbyTable, PoolsByLobby
from evenmatch.matcher.tickets.memory import Memory, entry_mark
from evenmatch.matcher.tickets.queues import Queues
from evenmatch.matcher.tickets.seats import Origin


class Players:
    """The open tickets that list each player, in all of a matcher's pools."""

    def __init__(self) -> None:
        # Backfills are not among the holders: their players hold seats, not tickets.
        self.holders: dict[str, tuple[Entry, ...]] = {}
        self.rosters: dict[str, tuple[Entry, ...]] = {}

    def tickets_of(self, player: str) -> list[Entry]:
        return [*self.holders.get(player, ()), *self.rosters.get(player, ())]


class Book:
    def __init__(
        self, pool: str, queues: Queues, players: Players, running: PoolsByLobby, journal: bool
    ) -> None:
        self.pool: str = pool
        self.open: dict[str, Entry] = {}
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

    def set_origin(self, entry: Entry, origin: Origin) -> None:
        self._forget_origin(entry)
        entry.origin = origin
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
        alone = (entry,)
        for player in entry.players:
            others = listed.setdefault(player, alone)
            if others is not alone:
                listed[player] = others + alone
                for other in self._here(others) if entry.backfill is None else ():
                    entry.shares_player = other.shares_player = True
        if entry.party_id is not None:
            self.parties.setdefault(entry.party_id, {})[entry] = None
        if entry.origin is not None:
            self.set_origin(entry, entry.origin)
        if self.changed is not None:
            self.changed.setdefault(entry.ticket_id, False)
        self.lane(entry).arrive(entry)

    def touch(self, entry: Entry) -> None:
        if self.changed is not None:
            self.changed.setdefault(entry.ticket_id, True)

    def siblings(self, entries: list[Entry]) -> list[Entry]:
        """The open tickets that share a player with one of these, which may include these."""
        found: dict[Entry, None] = {}
        for entry in entries:
            if entry.shares_player:
                for player in entry.players:
                    found.update(dict.fromkeys(self.held_by(player)))
        return list(found)

    def set_aside_siblings(self, entry: Entry) -> None:
        """It has been picked, so its players' other tickets must not be."""
        for other in self.siblings([entry]):
            if other.state <= RESTING:
                self.withdraw(other, PICK)

    def withdraw(self, entry: Entry, step: int) -> None:
        if entry.state <= RESTING:
            self.lane(entry).room.leave(entry)
        entry.move(step)

    def close(self, entries: list[Entry], now: float, are_seated: bool = False) -> None:
        """Take tickets out of every index, for good."""
        for entry in entries:
            self.withdraw(entry, END)
            entry.leave_search()
            self.lane(entry).depart()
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
        if entries:
            sign: int = -1 if are_seated else 1
            marks = [sign * entry_mark(entry) for entry in entries]
            self.memory.end([entry.ticket_id for entry in entries], marks, now)

    def unlist(self, player: str, entry: Entry) -> None:
        listed = self.players.holders if entry.backfill is None else self.players.rosters
        held = listed.pop(player)
        if len(held) > 1:
            listed[player] = tuple([each for each in held if each is not entry])

    def _forget_origin(self, entry: Entry) -> None:
        if entry.origin is not None:
            for earlier in entry.origin.ids + entry.origin.between:
                if self.replacements.get(earlier) is entry:
                    del self.replacements[earlier]

    def _here(self, entries: tuple[Entry, ...] | None) -> list[Entry]:
        found: list[Entry] = []
        if entries is not None:
            for each in entries:
                entry: Entry = each
                if entry.pool == self.pool:
                    found.append(entry)
        return found
