"""Turns what has changed in a pool into changelog entries. stored.py has their format."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from math import inf

from evenmatch.matcher.costs.pace import Pace
from evenmatch.matcher.tickets.format_1 import NotesPage, StoredNotes, lobbies_on
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.pages import LISTS, Page
from evenmatch.matcher.tickets.ready import ReadyCheck
from evenmatch.matcher.tickets.seats import KnownLobby, encode_stored
from evenmatch.matcher.tickets.stored import (
    FORMAT_VERSION,
    Change,
    StoredCheck,
    StoredPace,
    StoredPage,
    StoredShares,
    decode_stored,
    stored_key,
)
from evenmatch.matcher.tickets.ticket_journal import TicketJournal

# A page is split to stay well under Kafka's default limit on a record.
MAX_PAGE_BYTES = 256 * 1024
# One with more ids than this is split before it is encoded, as it would hardly fit.
MAX_PAGE_ITEMS = 600


class PoolJournal:
    """Knows which of a pool's pages are stored, and under which numbers."""

    def __init__(self, pool: Lifecycle) -> None:
        self._name, self.pool = pool.book.pool, pool
        self.tickets = TicketJournal(pool.book)
        self._stored: deque[range] = deque()
        self._next_number = 0
        self._paces_stored_at: dict[str, float] = {}
        self._has_stored_shares = False

    def take_changes(self) -> list[Change]:
        # Pages come first: writing one of format 1 anew moves its lobbies to entries of their own.
        return [
            *self._page_changes(),
            *self.tickets.take_changes(),
            *self._check_changes(),
            *self._pace_changes(),
            *self._share_changes(),
        ]

    def restore_shares(self, values: dict[str, bytes]) -> None:
        shares = self.pool.book.shares
        for value in values.values():
            stored = decode_stored(value, StoredShares)
            shares.players_seen = stored.players_seen
            for queue, account in stored.accounts.items():
                shares.account(queue).restore(account)
            shares.is_unsaved, self._has_stored_shares = False, True

    def restore_paces(self, values: dict[str, bytes]) -> None:
        for queue, value in values.items():
            pace = self.pool.book.paces[queue] = Pace()
            pace.restore(decode_stored(value, StoredPace).pace)
            self._paces_stored_at[queue] = pace.at

    def restore_pages(self, values: dict[int, bytes]) -> list[KnownLobby]:
        """Returns the lobbies that pages of format 1 hold."""
        memory = self.pool.book.memory
        notes: dict[Page, NotesPage] = {}
        for number in sorted(values):
            stored = decode_stored(values[number], StoredPage)
            memory.reopen(stored.page)
            if stored.v == 1:
                notes[stored.page] = decode_stored(values[number], StoredNotes).page
            self._stored.append(range(number, number + 1))
            self._next_number = number + 1
        lobbies, told = lobbies_on(list(notes.values()))
        memory.page_lobbies = dict(zip(notes, told))
        return lobbies

    def _check_changes(self) -> Iterator[Change]:
        checks = self.pool.checks
        for key in sorted(checks.changed):
            check = checks.of_ticket.get(key)
            value = _stored_check(check) if check and check.key == key else None
            yield self._key("check", key), value
        checks.changed.clear()

    def _page_changes(self) -> Iterator[Change]:
        memory, table = self.pool.book.memory, self.pool.book.lobbies
        for _ in range(min(memory.forgotten_pages, len(self._stored))):
            for number in self._stored.popleft():
                yield self._key("page", number), None
        memory.forgotten_pages = 0
        for page, numbers in zip(memory.pages, self._stored) if memory.rewritten else ():
            if page in memory.rewritten:
                # A page of format 1 is written again without its lobbies.
                told = memory.page_lobbies.pop(page, None)
                for lobby_id in sorted(told.lobby_ids & table.by_id.keys()) if told else ():
                    table.save(table.by_id[lobby_id])
                for number, part in zip(numbers, _parts(page, len(numbers))):
                    yield (
                        self._key("page", number),
                        encode_stored(StoredPage(FORMAT_VERSION, part)),
                    )
        memory.rewritten.clear()
        memory.close_page()
        newest = islice(reversed(memory.pages), len(memory.pages) - len(self._stored))
        for page in reversed(list(newest)):
            first = self._next_number
            for value in _page_values(page):
                yield self._key("page", self._next_number), value
                self._next_number += 1
            self._stored.append(range(first, self._next_number))

    def _pace_changes(self) -> Iterator[Change]:
        book = self.pool.book
        for queue, pace in book.paces.items():
            rules = book.queues.rules.get(queue)
            if book.is_empty() or rules is None or rules.prices is None:
                if self._paces_stored_at.pop(queue, None) is not None:
                    yield self._key("pace", queue), None
            elif pace.at > self._paces_stored_at.get(queue, -inf):
                self._paces_stored_at[queue] = pace.at
                yield (
                    self._key("pace", queue),
                    encode_stored(StoredPace(FORMAT_VERSION, pace.stored())),
                )

    def _share_changes(self) -> Iterator[Change]:
        book, shares = self.pool.book, self.pool.book.shares
        if book.is_empty():
            if self._has_stored_shares:
                self._has_stored_shares = False
                yield self._key("shares", ""), None
        elif shares.is_unsaved:
            shares.is_unsaved, self._has_stored_shares = False, True
            stored = StoredShares(FORMAT_VERSION, shares.players_seen, shares.stored())
            yield self._key("shares", ""), encode_stored(stored)

    def _key(self, sort: str, name: str | int) -> str:
        return stored_key(sort, self._name, name)


def _stored_check(check: ReadyCheck) -> bytes:
    tickets, silent = [entry.ticket_id for entry in check.entries], sorted(check.silent)
    return encode_stored(
        StoredCheck(FORMAT_VERSION, check.record, tickets, silent, check.duration_sec)
    )


def _page_values(page: Page) -> list[bytes]:
    longest = max(len(getattr(page, name)) for name in LISTS)
    count = -(-longest // MAX_PAGE_ITEMS)
    if count <= 1:
        value = encode_stored(StoredPage(FORMAT_VERSION, page))
        if len(value) <= MAX_PAGE_BYTES or longest == 1:
            return [value]
        count = min(2 * len(value) // MAX_PAGE_BYTES, longest)
    return [value for each in _parts(page, count) for value in _page_values(each)]


def _parts(page: Page, count: int) -> list[Page]:
    lists = [getattr(page, name) for name in LISTS]
    return [
        Page(
            page.at,
            *(each[len(each) * n // count : len(each) * (n + 1) // count] for each in lists),
        )
        for n in range(count)
    ]
