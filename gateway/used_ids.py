"""Tells another ticket under a used id from a retry, before Kafka has it.

The matcher would drop it, and its sender would then follow the first ticket. All the tickets that
arrive together share one question to the database. If that is slow or down they pass unchecked,
and it is the matcher that rejects the second.
"""

import time
from collections import OrderedDict
from collections.abc import Sequence

from msgspec.structs import replace

from evenmatch.gateway.database.connection import Connection, DatabaseError
from evenmatch.gateway.database.pool import Database
from evenmatch.gateway.database.rows import (
    ACCEPTED,
    SEATED,
    SELECT_TICKETS,
    WAITING,
    StoredTicket,
    from_json,
    stored_tickets,
    to_json,
)
from evenmatch.gateway.database.shared_question import SharedQuestion
from evenmatch.gateway.news import News
from evenmatch.gateway.questions import lobbies, tickets
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.records import Ticket

PATIENCE_SEC = 0.5
# Kafka has a ticket, or the gateway has given up on it, this soon after it was admitted.
WRITE_SEC = 5.0
MOST_RECENT = 100_000
FORGET_INTERVAL_SEC = 0.1
# The same ticket, this long after it ended without a seat, is a player who queues again.
RETRY_SEC = 60.0


class UsedIds:
    def __init__(self, database: Database, news: News, memory_sec: float) -> None:
        self._news, self._memory_sec = news, memory_sec
        self._is_taken = SharedQuestion[Ticket, bool](
            database, lambda db, sent: are_taken(db, sent, time.time(), memory_sec), PATIENCE_SEC
        )
        # Admitted here, and perhaps not yet in the database. As JSON, a ticket is one small object.
        self._recent = OrderedDict[tuple[str, str], tuple[str, float]]()
        self._forgot_at = 0.0

    async def admit(self, ticket: Ticket) -> None:
        try:
            is_taken = await self._is_taken.ask(ticket)
        except DatabaseError:
            is_taken = False
        if is_taken or not self._claim(ticket):
            raise RefusalError(409, "another ticket has used this `ticket_id`: give each its own")

    def _claim(self, ticket: Ticket) -> bool:
        """False if another ticket has lately been admitted under its id."""
        now, body = time.time(), to_json(ticket)
        if abs(now - self._forgot_at) > FORGET_INTERVAL_SEC:
            self._forget_stored(now)
        first, _ = self._recent.setdefault((ticket.ticket_id, ticket.pool), (body, now))
        return first == body or _is_same(from_json(first, Ticket), ticket)

    def _forget_stored(self, now: float) -> None:
        self._forgot_at = now
        stored_until = max(self._news.as_of - WRITE_SEC, now - self._memory_sec)
        while self._recent and (
            len(self._recent) > MOST_RECENT or next(iter(self._recent.values()))[1] < stored_until
        ):
            self._recent.popitem(last=False)


def are_taken(db: Connection, sent: Sequence[Ticket], now: float, memory_sec: float) -> list[bool]:
    """For each ticket, whether its id is another ticket's."""
    found = db.among(f"{SELECT_TICKETS} WHERE ticket_id IN", {each.ticket_id for each in sent})
    rows = {(row.ticket_id, row.pool): row for row in stored_tickets(found)}
    return [
        (row := rows.get((ticket.ticket_id, ticket.pool))) is not None
        and (row.status in WAITING or now - row.at < memory_sec)
        and not _is_a_retry(db, row, ticket, now)
        for ticket in sent
    ]


def _is_a_retry(db: Connection, row: StoredTicket, ticket: Ticket, now: float) -> bool:
    if first := tickets.as_sent(db, [row.id]).get(row.id):
        is_same = _is_same(first, ticket)
    else:
        is_same = from_json(row.players, tuple[str, ...]) == ticket.players
    if not is_same or row.status in (ACCEPTED, *WAITING):
        return is_same
    if row.status not in SEATED:
        return now - row.at < RETRY_SEC
    lobby = lobbies.lobby_view(db, row.lobby_id or "")
    return lobby is None or lobby.state not in ("finished", "void")


def _is_same(first: Ticket, second: Ticket) -> bool:
    """A sender may work the times out afresh for each attempt."""
    return replace(first, at=second.at, waited_sec=second.waited_sec) == second
