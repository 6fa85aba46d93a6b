"""Fills fresh pools from the entries of a changelog."""

from collections.abc import Callable, Mapping
from itertools import count, takewhile
from typing import Any

import msgspec
from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import PARKED
from evenmatch.matcher.tickets.events import Events
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.format_1 import origin_by_id
from evenmatch.matcher.tickets.format_2 import JsonTicket, as_ticket, lobby_in_json
from evenmatch.matcher.tickets.journal import PoolJournal
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.queued import queued_status
from evenmatch.matcher.tickets.ready import ReadyCheck
from evenmatch.matcher.tickets.reasons import CHECK_FAILED
from evenmatch.matcher.tickets.routes import Route, leave_expired, reopen_flexible
from evenmatch.matcher.tickets.seats import KnownLobby, TakenSeat
from evenmatch.matcher.tickets.sent import Rejection, TicketLike
from evenmatch.matcher.tickets.stored import (
    SORTS,
    StoredCheck,
    StoredLobby,
    StoredSeat,
    StoredSeats,
    StoredTicket,
    damaged,
    decode_stored,
    is_json,
    part_name,
)
from evenmatch.schemas.errors import StateError

# A ticket with its entry's other fields, whichever format it was stored in.
Kept = tuple[TicketLike, StoredTicket | JsonTicket]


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
        journal, sorts = journal_of(name), by_pool[name]
        pool = journal.pool
        on_pages = journal.restore_pages(sorts["page"])
        tickets = {each: _kept(value, name) for each, value in sorts["ticket"].items()}
        lobbies = {lobby.lobby_id: lobby for lobby in on_pages}
        for lobby_id in sorted(sorts["lobby"]):
            lobbies[lobby_id] = _stored_lobby(journal, lobby_id, sorts, tickets)
        _restore_lobbies(pool, lobbies)
        journal.restore_paces(sorts["pace"])
        journal.restore_shares(sorts["shares"])
        moved = _restore_tickets(pool, list(tickets.values()), now, events)
        _restore_checks(pool, sorts["check"], now, events)
        for entry in moved:
            pool.tell_again(entry, now, events)
    return events


def _kept(value: bytes, pool: str) -> Kept:
    if is_json(value):
        old = decode_stored(value, JsonTicket)
        return old.ticket, old
    stored = decode_stored(value, StoredTicket)
    return stored.row.ticket(pool, stored.waited_sec, stored.at), stored


def _stored_lobby(
    journal: PoolJournal,
    lobby_id: str,
    sorts: dict[str, dict[Any, bytes]],
    tickets: dict[str, Kept],
) -> KnownLobby:
    """Takes out of `tickets` those that its seats refer to."""
    value, names = sorts["lobby"][lobby_id], (part_name(lobby_id, n) for n in count())
    parts = [sorts["seats"][name] for name in takewhile(sorts["seats"].__contains__, names)]
    seats: list[StoredSeat] = []
    if is_json(value):
        lobby = lobby_in_json(value, parts)
    else:
        stored = decode_stored(value, StoredLobby)
        lobby, pool = stored.lobby, journal.pool.book.pool
        seats = stored.seats + [s for part in parts for s in decode_stored(part, StoredSeats).seats]
        lobby.seats = tuple([_taken_seat(seat, lobby, pool, tickets) for seat in seats])
    referred_to = [seat.row for seat in seats if isinstance(seat.row, str)]
    journal.tickets.note_stored(lobby_id, len(parts), referred_to)
    return lobby


def _taken_seat(
    seat: StoredSeat, lobby: KnownLobby, pool: str, tickets: dict[str, Kept]
) -> TakenSeat:
    if not isinstance(seat.row, str):
        ticket = seat.row.ticket(pool, seat.waited_sec, None)
    elif seat.row in tickets:
        sent = as_ticket(tickets.pop(seat.row)[0])
        owner = sent.owner or sent.players[0]
        ticket = replace(sent, owner=owner, waited_sec=seat.waited_sec, at=None)
    else:
        raise damaged(f"lobby {lobby.lobby_id!r} lacks its ticket {seat.row!r}")
    at = lobby.at if seat.at is None else seat.at
    return TakenSeat(ticket, at, seat.origin, seat.gone, seat.bar)


def _restore_lobbies(pool: Lifecycle, lobbies: dict[str, KnownLobby]) -> None:
    for page in pool.book.memory.pages:
        for lobby_id, connection in page.servers:
            if (known := lobbies.get(lobby_id)) and known.is_running():
                known.assign(connection, page.at)
                known.at = max(known.at, page.at)
    pool.book.lobbies.reopen(list(lobbies.values()))


def _restore_tickets(pool: Lifecycle, kept: list[Kept], now: float, events: Events) -> list[Entry]:
    """Returns the flexible tickets that today's settings let into other queues than before."""
    kept.sort(key=lambda each: each[1].order)
    changed, moved = {}, []
    for (_, each), read in zip(kept, pool.book.queues.intake.read([sent for sent, _ in kept])):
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
        for own in [read] if isinstance(read, Entry) else read.entries:
            own.is_stored = True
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
        stored = decode_stored(values[key], StoredCheck)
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
