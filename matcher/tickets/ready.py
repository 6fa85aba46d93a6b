"""Ready checks: lobbies that wait for every player's yes. Meanwhile their tickets are held."""

from math import inf

from msgspec import Struct

from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.entry import HELD, RESTING, Entry
from evenmatch.matcher.timers import Timers
from evenmatch.schemas.records import Backfill, Lobby, Status


class Check(Struct, eq=False, gc=False):
    record: Lobby | Backfill
    entries: list[Entry]
    silent: set[str]
    duration_sec: float
    deadline: float = inf

    @property
    def key(self) -> str:
        return self.entries[0].ticket_id


class ReadyChecks:
    def __init__(self, book: Book) -> None:
        self.of_ticket: dict[str, Check] = {}
        self.changed: set[str] = set()
        self._book = book
        self._timers = Timers[Check]()
        self.asked: set[str] = set()
        self._unannounced: list[Check] = []

    @property
    def next_due(self) -> float:
        return -inf if self._unannounced else self._timers.next_due

    def open(self, check: Check) -> None:
        """Hold a check's tickets, and every other ticket of its players. `announce` starts it."""
        for entry in check.entries:
            self.of_ticket[entry.ticket_id] = check
            self.asked.update(() if entry.backfill else entry.players)
        for entry in (*check.entries, *self._book.siblings(check.entries)):
            if entry.state == RESTING:
                self._book.lanes[entry.queue].resting.remove(entry)
            entry.state = HELD
        self._unannounced.append(check)
        self.touch(check)

    def announce(self, now: float) -> list[Status]:
        statuses = []
        for check in filter(self._is_open, self._unannounced):
            check.deadline = now + check.duration_sec
            self._timers.add(check.deadline, check)
            details = {"lobby_id": check.record.lobby_id, "deadline": check.deadline}
            statuses += [entry.status("proposed", now, **details) for entry in check.entries]
        self._unannounced = []
        return statuses

    def is_asking(self, entry: Entry) -> bool:
        """Whether a player of this ticket is in a check."""
        return not entry.backfill and not self.asked.isdisjoint(entry.players)

    def overdue(self, now: float) -> list[Check]:
        return [check for _, check in self._timers.take(now) if self._is_open(check)]

    def close(self, check: Check) -> None:
        for entry in check.entries:
            del self.of_ticket[entry.ticket_id]
            self.asked.difference_update(() if entry.backfill else entry.players)
        self.touch(check)

    def release(self, entries: list[Entry]) -> list[Entry]:
        """Let go those of these tickets, and of their players' others, that no check holds."""
        held = dict.fromkeys((*entries, *self._book.siblings(entries)))
        free = [
            entry
            for entry in held
            if entry.state == HELD
            and entry.ticket_id not in self.of_ticket
            and not self.is_asking(entry)
        ]
        for entry in free:
            self._book.lanes[entry.queue].wake(entry)
        return free

    def touch(self, check: Check) -> None:
        if self._book.changed is not None:
            self.changed.add(check.key)

    def _is_open(self, check: Check) -> bool:
        return self.of_ticket.get(check.key) is check
