"""Tickets as they were sent, and their statuses, into the tables."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import astuple

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import (
    ACCEPTED,
    ERASED,
    SELECT_TICKETS,
    WAITING,
    StoredTicket,
    stored_tickets,
    to_json,
)
from evenmatch.gateway.filler.figures import Figures
from evenmatch.gateway.filler.mentions import Mentions, Where
from evenmatch.matcher.store.entry import AUTOMATIC
from evenmatch.matcher.tickets.reasons import LOBBY_ABORTED
from evenmatch.schemas.records import ENDINGS, Status, Ticket
from evenmatch.schemas.searches import searched_queues
from evenmatch.schemas.settings import Settings

_UPDATE_TICKET = "ON CONFLICT (id) DO UPDATE SET " + ", ".join(
    f"{column} = excluded.{column}" for column in StoredTicket.__struct_fields__[3:]
)


def mention_others(mentions: Mentions, status: Status, since: float, ticket: int) -> None:
    """Whom a status may name besides its own players."""
    if status.at_fault:
        mentions.add(status.at_fault, since, Where(ticket), is_theirs=False)
    is_of_an_abort = status.replaces or status.code == LOBBY_ABORTED.code
    if is_of_an_abort and status.reason and status.reason != LOBBY_ABORTED.words:
        mentions.add_remark(status.reason, since, Where(ticket))


class TicketWriter:
    """Loads the rows that some records are about, changes them in memory, and writes them once.

    A ticket that the matcher made after an abort was never sent. It is an heir of the one that was,
    and takes its size, rating, region and role, whichever of the two is read first.
    """

    def __init__(
        self,
        db: Connection,
        records: Sequence[object],
        settings: Settings,
        figures: Figures,
        mentions: Mentions,
    ) -> None:
        self._memory_sec = settings.limits.ticket_memory_sec
        self._figures, self._mentions = figures, mentions
        self._rows: dict[tuple[str, str], StoredTicket] = {}
        self._heirs = defaultdict[tuple[str, str], list[StoredTicket]](list)
        sent = {each.ticket_id for each in records if isinstance(each, Ticket)}
        named = set(sent)
        for each in records:
            if isinstance(each, Status):
                named.update((each.ticket_id, each.replaces or each.ticket_id, *each.stands_for))
        self._load(db, "ticket_id", named)
        self._load(db, "first_id", sent)
        self._load(db, "ticket_id", {first_id for first_id, _ in self._heirs} - named)
        [(self._last_ticket, self._last_status)] = db.all(
            "SELECT last_ticket, last_status FROM progress"
        )
        self._bodies: dict[int, str] = {}
        self._statuses: list[tuple[int, int, int, str]] = []
        self._stand_ins: list[tuple[object, ...]] = []
        self._reused: dict[int, int] = {}
        self._were_in_several = [[row.id] for row in self._rows.values() if row.queues]

    def sent(self, ticket: Ticket, at: float, ratings: Mapping[str, float | None]) -> None:
        """`ratings` has its rating in each of its queues, favourite first."""
        since, favourite = at - ticket.waited_sec, next(iter(ratings))
        row = self._row(ticket, favourite, since, at)
        was_counted = row.sent_at is not None
        if _has_ended(row) and at - row.at > self._memory_sec:
            self._start_anew(row, ticket, since)
            row.status, row.since, row.at, row.queue = ACCEPTED, since, at, favourite
            row.lobby_id = row.reason = row.code = None
        elif row.sent_at is not None and (
            at - row.sent_at < self._memory_sec or (row.status != ACCEPTED and row.at <= at)
        ):
            return  # The matcher takes it for a repeat, or rejects it.
        row.sent_at, row.rating = at, ratings.get(row.queue)
        row.queue_ratings = to_json(ratings) if len(ratings) > 1 else None
        row.size = 0 if ticket.backfill else len(ticket.players)
        row.region = min(ticket.pings, key=ticket.pings.__getitem__) if ticket.pings else None
        row.role = next(iter((ticket.roles or {}).get(ticket.players[0], ())), None)
        self._bodies[row.id] = to_json(ticket)
        if not was_counted:
            for each in (row, *self._heirs.get((row.ticket_id, row.pool), ())):
                _inherit(each, row)
                if each.waited_sec is not None:
                    self._figures.count_in_groups(each)

    def hear(self, status: Status, offset: int) -> None:
        since = status.at - (status.waited_sec or 0.0)
        is_new = (status.ticket_id, status.pool) not in self._rows
        row = self._row(status, status.queue, since, status.at)
        waited_in = row.searched if row.status in WAITING else {}
        if _has_ended(row) and status.status != "assigned":
            self._start_anew(row, status, since)
        if status.ticket_id.startswith(AUTOMATIC):  # a backfill of the matcher's own making
            row.size = 0
        if status.status == "queued" and (status.replaces or not waited_in):
            row.since, row.queue = since, status.queue
        if status.replaces or (is_new and status.stands_for):
            self._stand_in(row, status, offset)
        row.status, row.at, row.code = status.status, status.at, status.code
        row.lobby_id, row.reason = status.lobby_id, status.reason
        if status.searches or row.queues:
            _follow_queues(row, status)
        if status.held_by:
            row.held_by, row.held_reason = status.held_by, status.held_reason
            row.held_until = status.held_until
        if status.status in ("matched", "expired") and (waited_in or status.replaces):
            row.waited_sec = max(status.at - row.since, 0.0)
        self._figures.count_status(row, waited_in)
        if status.status in ENDINGS and row.waited_sec is not None and self._as_sent(row):
            self._figures.count_in_groups(row)
        mention_others(self._mentions, status, row.since, row.id)
        self._last_status += 1
        self._statuses.append((self._last_status, row.id, offset, to_json(status)))

    def write(self, db: Connection) -> None:
        db.insert("tickets", [astuple(row) for row in self._rows.values()], _UPDATE_TICKET)
        db.insert(
            "tickets_as_sent",
            list(self._bodies.items()),
            "ON CONFLICT (ticket) DO UPDATE SET body = excluded.body",
        )
        db.insert("statuses", self._statuses)
        db.insert("stand_ins", self._stand_ins)
        db.run_each("DELETE FROM statuses WHERE ticket = ? AND id <= ?", list(self._reused.items()))
        db.run_each("DELETE FROM other_queues WHERE ticket = ?", self._were_in_several)
        db.insert("other_queues", [it for row in self._rows.values() for it in _other_queues(row)])
        if self._rows:
            counts = self._last_ticket, self._last_status
            db.run("UPDATE progress SET last_ticket = ?, last_status = ?", *counts)

    def _load(self, db: Connection, column: str, names: Collection[str]) -> None:
        for row in stored_tickets(db.among(f"{SELECT_TICKETS} WHERE {column} IN", names)):
            is_first_seen = self._rows.setdefault((row.ticket_id, row.pool), row) is row
            if is_first_seen and row.first_id and row.sent_at is None:
                self._heirs[row.first_id, row.pool].append(row)

    def _row(self, record: Ticket | Status, queue: str, since: float, at: float) -> StoredTicket:
        key = record.ticket_id, record.pool
        if (row := self._rows.get(key)) is None:
            self._last_ticket += 1
            party = to_json(record.players), len(record.players)
            row = StoredTicket(self._last_ticket, *key, queue, *party, ACCEPTED, since, at)
            self._rows[key] = row
            self._mentions.add(record.players, since, Where(row.id), is_theirs=True)
        elif ERASED in row.players:  # This record names the player again.
            self._mentions.add(record.players, row.since, Where(row.id), is_theirs=False)
        return row

    def _start_anew(self, row: StoredTicket, record: Ticket | Status, since: float) -> None:
        """The matcher has forgotten the id, and this is another ticket under it."""
        self._reused[row.id] = self._last_status
        row.players, row.waited_sec, row.queues = to_json(record.players), None, None
        row.replaces = row.first_id = row.held_by = row.held_reason = row.held_until = None
        self._mentions.add(record.players, since, Where(row.id), is_theirs=True)

    def _stand_in(self, row: StoredTicket, status: Status, offset: int) -> None:
        """With this status the row takes the place of a ticket whose lobby was aborted."""
        if status.replaces:
            links: list[tuple[str, str | None]] = [(status.replaces, None)]
            row.replaces = status.replaces
        else:
            links = [(name, status.lobby_id) for name in status.stands_for if status.lobby_id]
        self._stand_ins += [
            (name, row.pool, lobby_id, row.id, offset, status.at) for name, lobby_id in links
        ]
        if row.sent_at is None and row.first_id is None:
            name = status.stands_for[0] if status.stands_for else status.replaces or ""
            earlier = self._rows.get((name, row.pool))
            row.first_id = (earlier and earlier.first_id) or name
            self._heirs[row.first_id, row.pool].append(row)
            if first := self._as_sent(row):
                _inherit(row, first)

    def _as_sent(self, row: StoredTicket) -> StoredTicket | None:
        """The row of the ticket that was sent, once that has been read."""
        if row.sent_at is not None:
            return row
        first = self._rows.get((row.first_id or "", row.pool))
        return first if first and first.sent_at is not None else None


def _has_ended(row: StoredTicket) -> bool:
    return row.status != ACCEPTED and row.status not in WAITING


def _follow_queues(row: StoredTicket, status: Status) -> None:
    """A ticket in several queues is filed under the first that it is in, until one has a lobby."""
    codes = {each.queue: each.code for each in status.searches}
    if status.status == "queued" and codes:
        entered = searched_queues(status.searches) or [status.queue]
        row.queue, row.queues = entered[0], to_json(dict.fromkeys(entered))
    elif status.status == "expired":
        causes = {queue: codes.get(queue) or status.code for queue in row.searched}
        row.queues, row.code = to_json(causes), causes[row.queue]
    elif status.status in ("proposed", "matched"):
        row.queue = status.queue
    row.rating = row.rating_in(row.queue)


def _other_queues(row: StoredTicket) -> list[tuple[object, ...]]:
    has_expired = row.status == "expired"
    if not row.queues or not (has_expired or row.status in WAITING):
        return []
    listed_at = row.at if has_expired else row.since
    return [
        (row.id, row.pool, queue, int(has_expired), listed_at, row.rating_in(queue), code)
        for queue, code in row.searched.items()
        if queue != row.queue
    ]


def _inherit(heir: StoredTicket, first: StoredTicket) -> None:
    heir.size, heir.queue_ratings = first.size, first.queue_ratings
    heir.rating = first.rating_in(heir.queue)
    heir.region, heir.role = first.region, first.role
