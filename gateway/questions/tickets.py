"""Tickets, and the lobbies that seated them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import (
    ACCEPTED,
    AS_FORMED,
    SEATED,
    SELECT_TICKETS,
    WAITING,
    StoredTicket,
    from_json,
    seating_from,
    stored_tickets,
)
from evenmatch.gateway.questions import outcomes
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.records import (
    Backfill,
    Lobby,
    Status,
    StatusName,
    Ticket,
)

T = TypeVar("T")
# A ticket's id, and its pool if that was given.
TicketName: TypeAlias = tuple[str, str | None]
# One answer among many. It is a refusal if several pools have the id, and none was named.
Found: TypeAlias = T | RefusalError | None
Seatings: TypeAlias = list[Lobby | Backfill]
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


class Trail(Struct):
    """A ticket and those that took its place after aborts, with all their statuses in order."""

    rows: list[StoredTicket]
    events: list[Event] = []
    # It is `matched`, and its lobby has finished without ever being given a server.
    has_finished: bool = False

    @property
    def has_ended(self) -> bool:
        """An assignment or an abort may still follow `matched`."""
        return self.has_finished or self.rows[-1].status not in (ACCEPTED, *WAITING, "matched")


def named(db: Connection, ticket_id: str) -> list[StoredTicket]:
    return stored_tickets(db.all(f"{SELECT_TICKETS} WHERE ticket_id = ? LIMIT 100", ticket_id))


def find(db: Connection, ticket_id: str, pool: str | None) -> StoredTicket | None:
    return _only(find_all(db, [(ticket_id, pool)]))


def find_all(db: Connection, names: Sequence[TicketName]) -> list[Found[StoredTicket]]:
    by_id = defaultdict[str, list[StoredTicket]](list)
    ids = {ticket_id for ticket_id, _ in names}
    for row in stored_tickets(db.among(f"{SELECT_TICKETS} WHERE ticket_id IN", ids)):
        by_id[row.ticket_id].append(row)
    return [_in_pool(by_id[ticket_id], pool) for ticket_id, pool in names]


def _in_pool(namesakes: list[StoredTicket], pool: str | None) -> Found[StoredTicket]:
    found = [row for row in namesakes if pool is None or row.pool == pool]
    if len(found) > 1:
        pools = ", ".join(sorted(each.pool for each in found)[:3])
        return RefusalError(409, f"several pools have this id, such as {pools}: add ?pool=NAME")
    return found[0] if found else None


def _only(answers: list[Found[T]]) -> T | None:
    if isinstance(answer := answers[0], RefusalError):
        raise answer
    return answer


def summary(row: StoredTicket) -> TicketSummary:
    fields = asdict(row) | {
        "players": msgspec.json.decode(row.players),
        "queues": list(row.searched),
        "is_backfill": not row.size,
    }
    return msgspec.convert(fields, TicketSummary)


def trail(db: Connection, ticket_id: str, pool: str | None) -> Trail | None:
    return _only(trails(db, [(ticket_id, pool)]))


def trails(db: Connection, names: Sequence[TicketName]) -> list[Found[Trail]]:
    found = [Trail([it]) if isinstance(it, StoredTicket) else it for it in find_all(db, names)]
    known = [each for each in found if isinstance(each, Trail)]
    # Each with the first status of its last row that is this ticket's.
    unread = [(each, 0) for each in known]
    while unread:
        unread = _follow_aborts(db, _read_statuses(db, unread))
    matched = [each for each in known if each.rows[-1].status == "matched"]
    finished = outcomes.finished_unassigned(db, {each.rows[-1].lobby_id or "" for each in matched})
    for each in matched:
        each.has_finished = each.rows[-1].lobby_id in finished
    return found


def _read_statuses(db: Connection, unread: list[tuple[Trail, int]]) -> list[tuple[Trail, Status]]:
    """Adds those of each trail's last row. Returns each that was matched there, with its status."""
    stored = defaultdict[int, list[tuple[int, str]]](list)
    sql = "SELECT id, ticket, event_id, body FROM statuses WHERE ticket IN"
    for _, ticket, offset, body in sorted(db.among(sql, {it.rows[-1].id for it, _ in unread})):
        stored[ticket].append((offset, body))
    seated = []
    for each, first_offset in unread:
        base = (len(each.rows) - 1) * IDS_PER_TICKET
        own = [
            Event(base + offset, body, from_json(body, Status))
            for offset, body in stored[each.rows[-1].id]
            if offset >= first_offset
        ]
        each.events += own
        seated += [(each, it.status) for it in own if it.status.status == "matched"][:1]
    return seated


def _follow_aborts(db: Connection, seated: list[tuple[Trail, Status]]) -> list[tuple[Trail, int]]:
    """Adds the ticket that took each one's place. Returns those, with the status that did it."""
    links = defaultdict[tuple[str, str, str | None], list[tuple[float, int, int]]](list)
    sql = "SELECT ticket_id, pool, lobby_id, at, event_id, ticket FROM stand_ins WHERE ticket_id IN"
    ids = {name for _, matched in seated for name in (matched.ticket_id, *matched.stands_for[:1])}
    for row in db.among(sql, ids):
        links[row[:3]].append(row[3:])
    following = []
    for each, matched in seated if links else ():
        chosen_id = (*matched.stands_for, matched.ticket_id)[0]
        returned = sorted(links[matched.ticket_id, matched.pool, None])
        left_out = sorted(links[chosen_id, matched.pool, matched.lobby_id])
        later = [link for link in (*returned, *left_out) if link[0] >= matched.at]
        for _, first_offset, ticket in later[:1]:
            rows = stored_tickets(db.all(f"{SELECT_TICKETS} WHERE id = ?", ticket))
            if rows and rows[0] not in each.rows:  # Only an id that was used again could lead back.
                each.rows += rows
                following.append((each, first_offset))
    return following


def as_sent(db: Connection, tickets: Collection[int]) -> dict[int, Ticket]:
    found = db.among("SELECT ticket, body FROM tickets_as_sent WHERE ticket IN", tickets)
    return {ticket: from_json(body, Ticket) for ticket, body in found}


def ticket_view(db: Connection, ticket_id: str, pool: str | None) -> TicketView | None:
    return _only(ticket_views(db, [(ticket_id, pool)]))


def ticket_views(db: Connection, names: Sequence[TicketName]) -> list[Found[TicketView]]:
    found = trails(db, names)
    known = [each for each in found if isinstance(each, Trail)]
    originals = {each.rows[0].id: _original(db, each.rows[0]).id for each in known}
    sent = as_sent(db, set(originals.values()))
    last_rows = [each.rows[-1] for each in known]
    seated = seatings(db, {row.lobby_id or "" for row in last_rows if row.status in SEATED})
    return [
        _view(each, sent.get(originals[each.rows[0].id]), seated)
        if isinstance(each, Trail)
        else each
        for each in found
    ]


def _original(db: Connection, row: StoredTicket) -> StoredTicket:
    """A ticket that the matcher made after an abort was never sent, but the one before it was."""
    return (find(db, row.first_id, row.pool) if row.first_id and not row.sent_at else None) or row


def _view(found: Trail, sent: Ticket | None, seated: Mapping[str, Seatings]) -> TicketView:
    first, row = found.rows[0], found.rows[-1]
    history = [each.status for each in found.events]
    latest = asdict(history[-1]) if history else _unanswered(row)
    # `assigned` follows `matched`, which is the status that tells of the wait.
    latest |= {"held_by": row.held_by, "held_reason": row.held_reason, "held_until": row.held_until}
    latest["searches"] = next((each.searches for each in reversed(history) if each.searches), ())
    own = seated.get(row.lobby_id or "", []) if row.status in SEATED else []
    return TicketView(
        **latest,
        lobby=next((each for each in reversed(own) if row.ticket_id in each.tickets), None),
        since=row.since,
        history=history,
        ticket=sent,
        replaced_by=None if row is first else row.ticket_id,
    )


def seatings(db: Connection, lobby_ids: Collection[str]) -> dict[str, Seatings]:
    """Of each lobby: itself as it formed, if that is known, and then its backfills."""
    found: dict[str, Seatings] = {}
    sql = "SELECT revision, lobby_id, body FROM seatings WHERE lobby_id IN"
    for _, lobby_id, body in sorted(db.among(sql, lobby_ids)):
        found.setdefault(lobby_id, []).append(seating_from(body))
    return found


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
