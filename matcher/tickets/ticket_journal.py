"""Stores a pool's tickets and lobbies, so that a ticket is written once in the usual case.

One that is seated in the transaction that brought it is written only inside its lobby. One that has
to wait gets an entry of its own, which stays when it is seated: the lobby's seat refers to it. When
that lobby is next written, as when it ends, those entries are deleted, and any seats that it still
has hold their tickets themselves.
"""

from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.routes import route_of
from evenmatch.matcher.tickets.seats import KnownLobby, TakenSeat
from evenmatch.matcher.tickets.stored import (
    FORMAT_VERSION,
    StoredLobby,
    StoredSeat,
    StoredSeats,
    StoredTicket,
    TicketRow,
    pack_stored,
    part_name,
    stored_key,
)
from evenmatch.schemas.records import DEFAULT, Ticket

# A lobby's seats are stored in parts, so that none is much larger than one ticket may be.
MAX_SEATED_BYTES = 32 * 1024


class TicketJournal:
    def __init__(self, book: Book) -> None:
        self._book: Book = book
        self._seat_parts: dict[str, Any] = {}  # by lobby, if its seats are stored apart: how many
        # The seated tickets that still have entries of their own: by lobby, and the other way.
        self._referred_to: dict[str, tuple[str, ...]] = {}
        self._referrer_of: dict[str, str] = {}

    def note_stored(self, lobby_id: str, seat_parts: int, referred_to: list[str]) -> None:
        if seat_parts:
            self._seat_parts[lobby_id] = seat_parts
        if referred_to:
            self._referred_to[lobby_id] = tuple(referred_to)
            for ticket_id in referred_to:
                self._referrer_of[ticket_id] = lobby_id

    def take_changes(self) -> list[Any]:
        book, table = self._book, self._book.lobbies
        # By ticket, whether it has an entry. A lobby adds those that it lets go of, and takes out
        # those that it refers to.
        tickets: dict[str, Any] = book.changed or {}
        lobbies: dict[str, Any] = table.changed or {}
        book.changed, table.changed = {}, {}
        for ticket_id in tickets:
            # A lobby can outlast the memory of its tickets' ids, and a new ticket then take one.
            if ticket_id in self._referrer_of:
                lobbies[self._referrer_of[ticket_id]] = None
        changes: list[Any] = []
        for lobby_id in lobbies:
            self._write_lobby(lobby_id, tickets, changes)
        for ticket_id, has_entry in tickets.items():
            entry = book.open.get(ticket_id)
            if entry is not None:
                changes.append((stored_key("ticket", book.pool, ticket_id), self._stored(entry)))
            elif has_entry:
                changes.append((stored_key("ticket", book.pool, ticket_id), None))
        return changes

    def _stored(self, entry: Entry) -> bytes:
        book, ticket = self._book, entry.asked or entry.ticket_with(entry.properties)
        head_start_sec = (
            None if entry.head_start_sec == entry.priority_sec else entry.head_start_sec
        )
        route = None if entry.flexible is None else route_of(book, book.flexible[entry.ticket_id])
        for each in book.entries_of(entry):
            each.is_stored = True
        value: bytes = pack_stored(
            StoredTicket(
                FORMAT_VERSION, _row_of(ticket), entry.since, entry.order - entry.preference,
                ticket.at, ticket.waited_sec or 0, entry.leavers, entry.origin, head_start_sec,
                route,
            )
        )  # fmt: skip
        return value

    def _write_lobby(self, lobby_id: str, tickets: dict[str, Any], changes: list[Any]) -> None:
        pool, lobby = self._book.pool, self._book.lobbies.by_id.get(lobby_id)
        for ticket_id in self._referred_to.pop(lobby_id, ()):
            del self._referrer_of[ticket_id]
            tickets[ticket_id] = True
        referred_to: list[str] = []
        values: list[Any] = [None]
        if lobby is not None:
            seats = [self._stored_seat(seat, lobby.at, referred_to) for seat in lobby.seats]
            values = _lobby_values(replace(lobby, seats=()), seats)
        for ticket_id in referred_to:
            del tickets[ticket_id]
        changes.append((stored_key("lobby", pool, lobby_id), values[0]))
        parts: int = len(values) - 1
        earlier_parts: int = self._seat_parts.pop(lobby_id, 0)
        for number in range(max(parts, earlier_parts)):
            part = values[number + 1] if number < parts else None
            changes.append((stored_key("seats", pool, part_name(lobby_id, number)), part))
        self.note_stored(lobby_id, parts, referred_to)

    def _stored_seat(self, seat: TakenSeat, lobby_at: Any, referred_to: list[str]) -> StoredSeat:
        entry: Entry | None = seat.ticket if isinstance(seat.ticket, Entry) else None
        row: Any
        if entry is not None and entry.is_stored and entry.ticket_id not in self._book.open:
            row, waited_sec = entry.ticket_id, entry.waited_sec
            referred_to.append(row)
        else:
            ticket = seat.as_sent() if entry is None else entry.ticket_with(entry.properties)
            row, waited_sec = _row_of(ticket), ticket.waited_sec
        if entry is not None:
            entry.is_stored = False
        at = None if seat.at == lobby_at else seat.at
        return StoredSeat(row, waited_sec, at, seat.origin, seat.gone, seat.bar)


def _row_of(ticket: Ticket) -> TicketRow:
    return TicketRow(
        ticket.ticket_id, ticket.players, ticket.ratings, ticket.pings,
        None if ticket.queue == DEFAULT else ticket.queue, ticket.roles, ticket.queries,
        ticket.ranges, ticket.properties,
        None if ticket.owner == ticket.players[0] else ticket.owner, ticket.party_id,
        ticket.attributes, ticket.patience_sec, ticket.queues, ticket.multiple_of, ticket.fill,
        ticket.role_ratings, ticket.priority_sec or 0, ticket.backfill,
    )  # fmt: skip


def _lobby_values(lobby: KnownLobby, seats: list[Any]) -> list[Any]:
    """The lobby, and then any parts that its seats are in."""
    whole = pack_stored(StoredLobby(FORMAT_VERSION, lobby, seats))
    if len(whole) <= MAX_SEATED_BYTES:
        return [whole]
    parts: list[list[Any]] = []
    room: int = 0
    for seat in map(pack_stored, seats):
        if len(seat) > room:
            parts.append([])
            room = MAX_SEATED_BYTES
        parts[-1].append(Raw(seat))
        room -= len(seat)
    head = pack_stored(StoredLobby(FORMAT_VERSION, lobby))
    return [head] + [pack_stored(StoredSeats(FORMAT_VERSION, part)) for part in parts]
