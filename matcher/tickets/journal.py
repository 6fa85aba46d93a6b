"""The matcher's state as changelog entries, and back.

A key is a JSON list: the sort of entry, the pool, and an id. A value is a JSON object whose `v` is
the format's version. There is an entry for each open ticket, each ready check, each lobby, each
page of what a pool remembers, what each queue with a target wait has learned, and what a pool's
queues are owed of flexible players. A large lobby has further entries for its seats.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from math import inf
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from evenmatch.matcher.costs.pace import Pace
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import PARKED
from evenmatch.matcher.tickets.events import Events
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.format_1 import NotesPage, lobbies_on, origin_by_id
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.pages import LISTS, Page
from evenmatch.matcher.tickets.queued import queued_status
from evenmatch.matcher.tickets.ready import ReadyCheck
from evenmatch.matcher.tickets.reasons import CHECK_FAILED
from evenmatch.matcher.tickets.routes import Route, leave_expired, reopen_flexible, route_of
from evenmatch.matcher.tickets.seats import KnownLobby, Origin, TakenSeat, encode_stored
from evenmatch.matcher.tickets.sent import Rejection
from evenmatch.schemas.errors import StateError
from evenmatch.schemas.records import Backfill, Lobby, Ticket

FORMAT_VERSION = 2
SORTS = ("ticket", "check", "lobby", "seats", "page", "pace", "shares")
# A page is split to stay well under Kafka's default limit on a record.
MAX_PAGE_BYTES = 256 * 1024
# One with more ids than this is split before it is encoded, as it would hardly fit.
MAX_PAGE_ITEMS = 600
# A lobby's seats are stored in parts, so that none is much larger than one ticket may be.
MAX_SEATED_BYTES = 32 * 1024

Change = tuple[str, bytes | None]
Value = TypeVar("Value", bound="_Stored")


class _Stored(Struct, gc=False):
    v: int


class _StoredTicket(_Stored, omit_defaults=True):
    ticket: Any
    since: float
    order: int
    leavers: tuple[str, ...] = ()
    origin: Origin | None = None
    head_start_sec: float | None = None  # if that is not its `priority_sec`
    route: Route | None = None


class _StoredCheck(_Stored):
    record: Lobby | Backfill
    tickets: list[str]
    silent: list[str]
    duration_sec: float


class _StoredPage(_Stored):
    page: Page


class _StoredNotes(_Stored):
    page: NotesPage


class _StoredLobby(_Stored):
    lobby: KnownLobby


class _StoredSeats(_Stored):
    seats: list[TakenSeat]


class _StoredPace(_Stored):
    pace: list[Any]


class _StoredShares(_Stored):
    players_seen: float
    accounts: dict[str, list[Any]]


class PoolJournal:
    """Knows which of a pool's pages are stored, and under which numbers."""

    def __init__(self, pool: Lifecycle) -> None:
        self._name, self.pool = pool.book.pool, pool
        self._stored: deque[range] = deque()
        self._next_number = 0
        self._seat_parts: dict[str, int] = {}  # by lobby, where its seats are stored apart
        self._paces_stored_at: dict[str, float] = {}
        self._has_stored_shares = False

    def take_changes(self) -> Iterator[Change]:
        book, checks = self.pool.book, self.pool.checks
        changed, book.changed = book.changed or {}, {}
        for ticket_id, is_stored in changed.items():
            if entry := book.open.get(ticket_id):
                ticket = entry.asked or entry.ticket()
                stored = _StoredTicket(
                    FORMAT_VERSION, ticket, entry.since, entry.order, entry.leavers, entry.origin
                )
                if entry.head_start_sec != entry.priority_sec:
                    stored.head_start_sec = entry.head_start_sec
                if entry.flexible is not None:
                    stored.order -= entry.preference
                    stored.route = route_of(book, book.flexible[ticket_id])
                yield self._key("ticket", ticket_id), encode_stored(stored)
            elif is_stored:
                yield self._key("ticket", ticket_id), None
        for key in sorted(checks.changed):
            check = checks.of_ticket.get(key)
            yield (
                self._key("check", key),
                _stored_check(check) if check and check.key == key else None,
            )
        checks.changed.clear()
        yield from self._page_changes()
        yield from self._lobby_changes()
        yield from self._pace_changes()
        yield from self._share_changes()

    def restore_shares(self, values: dict[str, bytes]) -> None:
        shares = self.pool.book.shares
        for value in values.values():
            stored = _decode(value, _StoredShares)
            shares.players_seen = stored.players_seen
            for queue, account in stored.accounts.items():
                shares.account(queue).restore(account)
            shares.is_unsaved, self._has_stored_shares = False, True

    def restore_paces(self, values: dict[str, bytes]) -> None:
        for queue, value in values.items():
            pace = self.pool.book.paces[queue] = Pace()
            pace.restore(_decode(value, _StoredPace).pace)
            self._paces_stored_at[queue] = pace.at

    def restore_pages(self, values: dict[int, bytes]) -> list[KnownLobby]:
        """Returns the lobbies that pages of format 1 hold."""
        memory = self.pool.book.memory
        notes: dict[Page, NotesPage] = {}
        for number in sorted(values):
            stored = _decode(values[number], _StoredPage)
            memory.reopen(stored.page)
            if stored.v == 1:
                notes[stored.page] = _decode(values[number], _StoredNotes).page
            self._stored.append(range(number, number + 1))
            self._next_number = number + 1
        lobbies, told = lobbies_on(list(notes.values()))
        memory.page_lobbies = dict(zip(notes, told))
        return lobbies

    def restore_lobbies(
        self, on_pages: list[KnownLobby], values: dict[str, bytes], seat_parts: dict[str, bytes]
    ) -> None:
        lobbies = {lobby.lobby_id: lobby for lobby in on_pages}
        for lobby_id in sorted(values):
            lobby = lobbies[lobby_id] = _decode(values[lobby_id], _StoredLobby).lobby
            count = 0
            while part := seat_parts.get(_part_name(lobby_id, count)):
                lobby.seats += tuple(_decode(part, _StoredSeats).seats)
                self._seat_parts[lobby_id] = count = count + 1
            _read_tickets(lobby.seats)
        for page in self.pool.book.memory.pages:
            for lobby_id, connection in page.servers:
                if (known := lobbies.get(lobby_id)) and known.is_running():
                    known.assign(connection, page.at)
                    known.at = max(known.at, page.at)
        self.pool.book.lobbies.reopen(list(lobbies.values()))

    def _lobby_changes(self) -> Iterator[Change]:
        table = self.pool.book.lobbies
        changed, table.changed = table.changed or {}, {}
        for lobby_id in changed:
            lobby = table.by_id.get(lobby_id)
            value, *parts = (None,) if lobby is None else _lobby_values(lobby)
            yield self._key("lobby", lobby_id), value
            for number in range(max(len(parts), self._seat_parts.pop(lobby_id, 0))):
                part = parts[number] if number < len(parts) else None
                yield self._key("seats", _part_name(lobby_id, number)), part
            if parts:
                self._seat_parts[lobby_id] = len(parts)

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
                        encode_stored(_StoredPage(FORMAT_VERSION, part)),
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
                    encode_stored(_StoredPace(FORMAT_VERSION, pace.stored())),
                )

    def _share_changes(self) -> Iterator[Change]:
        book, shares = self.pool.book, self.pool.book.shares
        if book.is_empty():
            if self._has_stored_shares:
                self._has_stored_shares = False
                yield self._key("shares", ""), None
        elif shares.is_unsaved:
            shares.is_unsaved, self._has_stored_shares = False, True
            stored = _StoredShares(FORMAT_VERSION, shares.players_seen, shares.stored())
            yield self._key("shares", ""), encode_stored(stored)

    def _key(self, sort: str, name: str | int) -> str:
        return encode_stored((sort, self._name, name)).decode()


def restore(
    entries: Mapping[str, bytes], journal_of: Callable[[str], PoolJournal], now: float
) -> Events:
    """Fill fresh pools. Returns what today's settings make of tickets that they do not allow."""
    by_pool: dict[str, dict[str, dict[Any, bytes]]] = {}
    for key, value in entries.items():
        try:
            sort, name, identity = msgspec.json.decode(key, type=tuple[str, str, str | int])
            sorts = by_pool.get(name) or by_pool.setdefault(name, {each: {} for each in SORTS})
            sorts[sort][int(identity) if sort == "page" else str(identity)] = value
        except (msgspec.DecodeError, KeyError, ValueError):
            raise StateError(f"the matcher's changelog has an unknown key, {key!r:.100}") from None
    events = Events()
    for name in sorted(by_pool):
        journal = journal_of(name)
        pool = journal.pool
        on_pages = journal.restore_pages(by_pool[name]["page"])
        journal.restore_lobbies(on_pages, by_pool[name]["lobby"], by_pool[name]["seats"])
        journal.restore_paces(by_pool[name]["pace"])
        journal.restore_shares(by_pool[name]["shares"])
        moved = _restore_tickets(pool, list(by_pool[name]["ticket"].values()), now, events)
        _restore_checks(pool, by_pool[name]["check"], now, events)
        for entry in moved:
            pool.tell_again(entry, now, events)
    return events


def _restore_tickets(
    pool: Lifecycle, values: list[bytes], now: float, events: Events
) -> list[Entry]:
    """Returns the flexible tickets that today's settings let into other queues than before."""
    stored = sorted(
        (_decode(value, _StoredTicket) for value in values), key=lambda each: each.order
    )
    changed, moved = {}, []
    for each, read in zip(stored, pool.book.queues.intake.read([each.ticket for each in stored])):
        pool.next_order = max(pool.next_order, each.order)
        if isinstance(read, Rejection):
            told = Events()
            pool.take_in(read, now, told)
            stands_for = () if each.origin is None else each.origin.ids
            events.statuses += [replace(status, stands_for=stands_for) for status in told.statuses]
            changed[read.ticket_id] = True
            continue
        if isinstance(read, Flexible) and each.route:
            leave_expired(read, each.route)
        entry = read if isinstance(read, Entry) else read.entries[0]
        entry.head_start_sec = each.head_start_sec or entry.priority_sec
        entry.since, entry.order, entry.leavers = each.since, each.order, each.leavers
        entry.origin = origin_by_id(entry.ticket_id) if each.v == 1 else each.origin
        if isinstance(read, Flexible):
            if reopen_flexible(pool, read, each.route or Route(())):
                changed[entry.ticket_id] = True
                moved.append(entry)
            continue
        refusal = pool.backfills.reopen(entry, now) if entry.backfill else None
        pool.book.enter(entry)
        pool.book.lane(entry).resume(entry)
        if refusal is not None:
            pool.end([entry], "rejected", refusal, now, events)
            changed[entry.ticket_id] = True
    if pool.book.changed is not None:
        pool.book.changed = changed
    return moved


def _restore_checks(pool: Lifecycle, values: dict[str, bytes], now: float, events: Events) -> None:
    broken = set()
    for key in sorted(values):
        stored = _decode(values[key], _StoredCheck)
        tickets = [pool.book.open[each] for each in stored.tickets if each in pool.book.open]
        entries = [
            entry
            for ticket in tickets
            for entry in pool.book.entries_of(ticket)
            if entry.terms.schedule.queue == stored.record.queue
        ]
        if len(entries) == len(stored.tickets):
            for entry in entries:
                if entry.state == PARKED:  # The end of a hold is not stored.
                    pool.router.unpark(entry)
            pool.checks.open(
                ReadyCheck(stored.record, entries, set(stored.silent), stored.duration_sec)
            )
        else:
            broken.add(key)
            events.statuses += [
                CHECK_FAILED.on(queued_status(pool.book, each, now, None)) for each in tickets
            ]
    pool.checks.changed = broken


def _stored_check(check: ReadyCheck) -> bytes:
    tickets, silent = [entry.ticket_id for entry in check.entries], sorted(check.silent)
    return encode_stored(
        _StoredCheck(FORMAT_VERSION, check.record, tickets, silent, check.duration_sec)
    )


def _page_values(page: Page) -> list[bytes]:
    longest = max(len(getattr(page, name)) for name in LISTS)
    count = -(-longest // MAX_PAGE_ITEMS)
    if count <= 1:
        value = encode_stored(_StoredPage(FORMAT_VERSION, page))
        if len(value) <= MAX_PAGE_BYTES or longest == 1:
            return [value]
        count = min(2 * len(value) // MAX_PAGE_BYTES, longest)
    return [value for each in _parts(page, count) for value in _page_values(each)]


def _lobby_values(lobby: KnownLobby) -> list[bytes]:
    """The lobby, and then any parts that its seats are in."""
    whole = encode_stored(_StoredLobby(FORMAT_VERSION, lobby))
    if len(whole) <= MAX_SEATED_BYTES:
        return [whole]
    parts: list[list[Any]] = []
    room = 0
    for seat in map(encode_stored, lobby.seats):
        if len(seat) > room:
            parts.append([])
            room = MAX_SEATED_BYTES
        parts[-1].append(Raw(seat))
        room -= len(seat)
    head = encode_stored(_StoredLobby(FORMAT_VERSION, replace(lobby, seats=())))
    return [head, *(encode_stored(_StoredSeats(FORMAT_VERSION, part)) for part in parts)]


def _part_name(lobby_id: str, number: int) -> str:
    return f"{number}:{lobby_id}"


def _read_tickets(seats: tuple[TakenSeat, ...]) -> None:
    try:
        for seat in seats:
            seat.ticket = msgspec.convert(seat.ticket, Ticket)
    except msgspec.ValidationError as error:
        raise StateError(f"the matcher's changelog has a damaged entry: {error}") from None


def _parts(page: Page, count: int) -> list[Page]:
    lists = [getattr(page, name) for name in LISTS]
    return [
        Page(
            page.at,
            *(each[len(each) * n // count : len(each) * (n + 1) // count] for each in lists),
        )
        for n in range(count)
    ]


def _decode(value: bytes, kind: type[Value]) -> Value:
    try:
        try:
            stored = msgspec.json.decode(value, type=kind)
            version = stored.v
        except msgspec.ValidationError:
            if (version := msgspec.json.decode(value, type=_Stored).v) <= FORMAT_VERSION:
                raise
    except msgspec.DecodeError as error:
        raise StateError(f"the matcher's changelog has a damaged entry: {error}") from None
    if version > FORMAT_VERSION:
        raise StateError(
            f"the matcher's changelog is in format {version}, and this release reads up to "
            f"{FORMAT_VERSION}: run a later release"
        )
    return stored
