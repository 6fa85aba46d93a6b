"""Ready checks: lobbies that wait for every player's yes. Meanwhile their tickets are held."""

from math import inf

from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import HELD, HOLD
from evenmatch.matcher.store.timers import Timers
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.events import Events
from evenmatch.schemas.records import Backfill, Lobby


class ReadyCheck:
    def __init__(
        self, record: Lobby | Backfill, entries: list[Entry], silent: set[str], duration_sec: float
    ) -> None:
        self.record: Lobby | Backfill = record
        self.entries: list[Entry] = entries
        self.silent: set[str] = silent
        self.duration_sec: float = duration_sec
        self.deadline: float = inf
        self.key: str = entries[0].ticket_id

    def entry_of(self, ticket: Entry) -> Entry:
        """A flexible ticket is in the check by its entry in the lobby's queue."""
        if ticket.flexible is None:
            return ticket
        return [entry for entry in self.entries if entry.ticket_id == ticket.ticket_id][0]


class ReadyChecks:
    def __init__(self, book: Book) -> None:
        self.of_ticket: dict[str, ReadyCheck] = {}
        self.changed: set[str] = set()
        self._book: Book = book
        self._timers: Timers = Timers()
        self.asked: set[str] = set()
        self._unannounced: list[ReadyCheck] = []

    def next_due(self) -> float:
        return -inf if self._unannounced else self._timers.next_due()

    def open(self, check: ReadyCheck) -> None:
        """Hold a check's tickets, and every other ticket of its players. `announce` starts it."""
        for entry in check.entries:
            self.of_ticket[entry.ticket_id] = check
            self.asked.update(() if entry.backfill else entry.players)
        for entry in self._book.with_siblings(check.entries):
            self._book.withdraw(entry, HOLD)
        self._unannounced.append(check)
        self.touch(check)

    def announce(self, now: float, events: Events) -> None:
        if not self._unannounced:
            return
        for check in [each for each in self._unannounced if self._is_open(each)]:
            check.deadline = now + check.duration_sec
            self._timers.add(check.deadline, check)
            for entry in check.entries:
                self.propose_to(entry, now, events)
        self._unannounced = []

    def propose_to(self, entry: Entry, now: float, events: Events) -> None:
        """Tell a ticket of its check, if it is in one that has started."""
        check = self.of_ticket.get(entry.ticket_id)
        if check is not None and check.deadline < inf:
            proposed = check.entry_of(entry).status("proposed", now, check.record.lobby_id)
            events.statuses.append(replace(proposed, deadline=check.deadline))

    def is_asking(self, entry: Entry) -> bool:
        """Whether a player of this ticket is in a check."""
        return bool(self.asked) and not entry.backfill and not self.asked.isdisjoint(entry.players)

    def overdue(self, now: float) -> list[ReadyCheck]:
        return [c for _, checks in self._timers.take(now) for c in checks if self._is_open(c)]

    def close(self, check: ReadyCheck) -> None:
        for entry in check.entries:
            del self.of_ticket[entry.ticket_id]
            self.asked.difference_update(() if entry.backfill else entry.players)
        self.touch(check)

    def release(self, entries: list[Entry]) -> None:
        """Let go those of these tickets, and of their players' others, that no check holds."""
        free = [
            entry
            for entry in self._book.with_siblings(entries)
            if entry.state == HELD
            and entry.ticket_id not in self.of_ticket
            and not self.is_asking(entry)
        ]
        for entry in free:
            self._book.lane(entry).excuse(entry)
            self._book.lane(entry).wake(entry)

    def touch(self, check: ReadyCheck) -> None:
        if self._book.changed is not None:
            self.changed.add(check.key)

    def _is_open(self, check: ReadyCheck) -> bool:
        return self.of_ticket.get(check.key) is check
