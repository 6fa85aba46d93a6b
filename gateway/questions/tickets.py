"""Tickets, and the lobbies that seated them."""

from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import (
    AS_FORMED,
    SEATED,
    SELECT_TICKETS,
    StoredTicket,
    from_json,
    seating_from,
    stored_tickets,
)
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.records import (
    Backfill,
    Lobby,
    Status,
    StatusName,
    Ticket,
)

Standing: TypeAlias = StatusName | Literal["accepted"]
# An event's id is its status's offset in Kafka, plus this for each abort before it: a ticket and
# the one that takes its place may be in different partitions.
IDS_PER_TICKET = 10**15


class TicketView(Status, frozen=True, tag="status"):
    """The latest status, and all else that is known. It is `accepted` until the matcher answers.

    After an abort it is the status of the ticket that took its place, whose id is `replaced_by`.
    """

    status: Standing  # type: ignore[assignment]
    lobby: Lobby | Backfill | None = None
    since: float | None = None
    history: list[Status] = []
    ticket: Ticket | None = None
    replaced_by: str | None = None


class TicketSummary(Struct):
    """`queues` are those that it searches. `queue` is the first, and then the one that seats it."""

    ticket_id: str
    pool: str
    queue: str
    queues: list[str]
    players: list[str]
    status: Standing
    since: float
    at: float
    lobby_id: str | None
    reason: str | None
    rating: float | None
    region: str | None
    role: str | None
    is_backfill: bool
    waited_sec: float | None
    code: str | None
    replaces: str | None
    held_by: str | None
    held_reason: str | None
    held_until: float | None


class Event(NamedTuple):
    id: int
    body: str
    status: Status


class Trail(NamedTuple):
    """A ticket and those that took its place after aborts, with all their statuses in order."""

    rows: list[StoredTicket]
    events: list[Event]


def named(db: Connection, ticket_id: str) -> list[StoredTicket]:
    return stored_tickets(db.all(f"{SELECT_TICKETS} WHERE ticket_id = ? LIMIT 100", ticket_id))


def find(db: Connection, ticket_id: str, pool: str | None) -> StoredTicket | None:
    if pool is None:
        found = named(db, ticket_id)
    else:
        sql = f"{SELECT_TICKETS} WHERE ticket_id = ? AND pool = ?"
        found = stored_tickets(db.all(sql, ticket_id, pool))
    if len(found) > 1:
        pools = ", ".join(sorted(each.pool for each in found)[:3])
        raise RefusalError(409, f"several pools have this id, such as {pools}: add ?pool=NAME")
    return found[0] if found else None


def summary(row: StoredTicket) -> TicketSummary:
    fields = asdict(row) | {
        "players": msgspec.json.decode(row.players),
        "queues": list(row.searched),
        "is_backfill": not row.size,
    }
    return msgspec.convert(fields, TicketSummary)


def trail(db: Connection, ticket_id: str, pool: str | None) -> Trail | None:
    if (row := find(db, ticket_id, pool)) is None:
        return None
    found, first_event = Trail([], []), 0
    sql = "SELECT event_id, body FROM statuses WHERE ticket = ? AND event_id >= ? ORDER BY id"
    while True:
        base = len(found.rows) * IDS_PER_TICKET
        stored = db.all(sql, row.id, first_event)
        own = [Event(base + offset, body, from_json(body, Status)) for offset, body in stored]
        found.rows.append(row)
        found.events.extend(own)
        matched = next((each.status for each in own if each.status.status == "matched"), None)
        if matched is None or (following := _stand_in(db, matched)) is None:
            return found
        row, first_event = following
        if row in found.rows:  # Only an id that was used again could lead back.
            return found


def _stand_in(db: Connection, matched: Status) -> tuple[StoredTicket, int] | None:
    """The ticket that took this one's place, and the status with which it did."""
    sql = "SELECT ticket, event_id FROM stand_ins WHERE pool = ? AND at >= ? AND ticket_id = ?"
    since, chosen_id = (matched.pool, matched.at), (*matched.stands_for, matched.ticket_id)[0]
    link = db.one(f"{sql} AND lobby_id IS NULL", *since, matched.ticket_id) or db.one(
        f"{sql} AND lobby_id = ?", *since, chosen_id, matched.lobby_id
    )
    rows = stored_tickets(db.all(f"{SELECT_TICKETS} WHERE id = ?", link[0])) if link else []
    return (rows[0], link[1]) if link and rows else None


def as_sent(db: Connection, ticket: int) -> Ticket | None:
    body = db.value("SELECT body FROM tickets_as_sent WHERE ticket = ?", ticket)
    return None if body is None else from_json(body, Ticket)


def ticket_view(db: Connection, ticket_id: str, pool: str | None) -> TicketView | None:
    if (found := trail(db, ticket_id, pool)) is None:
        return None
    first, row = found.rows[0], found.rows[-1]
    history = [each.status for each in found.events]
    latest = asdict(history[-1]) if history else _unanswered(row)
    # `assigned` follows `matched`, which is the status that tells of the wait.
    latest |= {"held_by": row.held_by, "held_reason": row.held_reason, "held_until": row.held_until}
    latest["searches"] = next((each.searches for each in reversed(history) if each.searches), ())
    sent = find(db, first.first_id, first.pool) if first.first_id and not first.sent_at else first
    return TicketView(
        **latest,
        lobby=_seating_of(db, row),
        since=row.since,
        history=history,
        ticket=as_sent(db, sent.id) if sent else None,
        replaced_by=None if row is first else row.ticket_id,
    )


def seatings(db: Connection, lobby_id: str) -> list[Lobby | Backfill]:
    """The lobby as it formed, if that is known, and then its backfills."""
    sql = "SELECT body FROM seatings WHERE lobby_id = ? ORDER BY revision"
    return [seating_from(body) for body in db.column(sql, lobby_id)]


def lobbies(db: Connection, where: str, *values: object) -> list[Lobby]:
    sql = f"SELECT body FROM seatings WHERE revision = {AS_FORMED} AND {where}"
    return [from_json(body, Lobby) for body in db.column(sql, *values)]


def _unanswered(row: StoredTicket) -> dict[str, Any]:
    names = {"ticket_id": row.ticket_id, "pool": row.pool, "queue": row.queue, "owner": None}
    return {
        **names,
        "players": msgspec.json.decode(row.players),
        "at": row.at,
        "status": row.status,
    }


def _seating_of(db: Connection, row: StoredTicket) -> Lobby | Backfill | None:
    if row.status not in SEATED or row.lobby_id is None:
        return None
    known = seatings(db, row.lobby_id)
    return next((each for each in reversed(known) if row.ticket_id in each.tickets), None)
