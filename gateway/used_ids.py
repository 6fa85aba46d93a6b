"""Tells another ticket under a used id from a retry, before Kafka has it.

The matcher would drop it, and its sender would then follow the first ticket. All the tickets that
arrive together share one question to the database. If that is slow or down they pass unchecked,
and it is the matcher that rejects the second.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress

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
)
from evenmatch.gateway.news import News
from evenmatch.gateway.questions import lobbies, tickets
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.records import Ticket

PATIENCE_SEC = 0.5
# Kafka has a ticket, or the gateway has given up on it, this soon after it was admitted.
WRITE_SEC = 5.0
MOST_RECENT = 100_000
# The same ticket, this long after it ended without a seat, is a player who queues again.
RETRY_SEC = 60.0


class UsedIds:
    def __init__(self, database: Database, news: News, memory_sec: float) -> None:
        self._database, self._news, self._memory_sec = database, news, memory_sec
        # Admitted here, and perhaps not yet in the database.
        self._recent = OrderedDict[tuple[str, str], tuple[Ticket, float]]()
        self._unasked: list[tuple[Ticket, asyncio.Future[bool]]] = []
        self._asking: asyncio.Task[None] | None = None
        self._is_slow = False

    async def admit(self, ticket: Ticket) -> None:
        is_taken = not self._is_slow and await self._ask(ticket)
        key = ticket.ticket_id, ticket.pool
        if is_taken or not _is_same(self._recent.setdefault(key, (ticket, time.time()))[0], ticket):
            raise RefusalError(409, "another ticket has used this `ticket_id`: give each its own")
        stored_until = max(self._news.as_of - WRITE_SEC, time.time() - self._memory_sec)
        while self._recent and (
            len(self._recent) > MOST_RECENT or next(iter(self._recent.values()))[1] < stored_until
        ):
            self._recent.popitem(last=False)

    def _ask(self, ticket: Ticket) -> asyncio.Future[bool]:
        answer = asyncio.get_running_loop().create_future()
        self._unasked.append((ticket, answer))
        if self._asking is None or self._asking.done():
            self._asking = asyncio.create_task(self._ask_together())
        return answer

    async def _ask_together(self) -> None:
        while self._unasked:
            asked, self._unasked = self._unasked, []
            question = asyncio.create_task(self._read([ticket for ticket, _ in asked]))
            try:
                await asyncio.wait([question], timeout=PATIENCE_SEC)
                taken = question.result() if question.done() else set()
            except Exception as error:  # Whatever it is, those who wait must hear of it.
                for _, answer in asked:
                    if not answer.done():
                        answer.set_exception(error)
                continue
            if not question.done():
                self._is_slow, asked, self._unasked = True, asked + self._unasked, []
            for number, (_, answer) in enumerate(asked):
                if not answer.done():
                    answer.set_result(number in taken)
            await asyncio.wait([question])
            self._is_slow = False

    async def _read(self, sent: list[Ticket]) -> set[int]:
        with suppress(DatabaseError):
            return await self._database.read(taken_among, sent, time.time(), self._memory_sec)
        return set()


def taken_among(db: Connection, sent: Sequence[Ticket], now: float, memory_sec: float) -> set[int]:
    """The places in `sent` of those whose id is another ticket's."""
    found = db.among(f"{SELECT_TICKETS} WHERE ticket_id IN", {each.ticket_id for each in sent})
    rows = {(row.ticket_id, row.pool): row for row in stored_tickets(found)}
    return {
        number
        for number, ticket in enumerate(sent)
        if (row := rows.get((ticket.ticket_id, ticket.pool)))
        and (row.status in WAITING or now - row.at < memory_sec)
        and not _is_a_retry(db, row, ticket, now)
    }


def _is_a_retry(db: Connection, row: StoredTicket, ticket: Ticket, now: float) -> bool:
    if first := tickets.as_sent(db, row.id):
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
    return first is second or replace(first, at=second.at, waited_sec=second.waited_sec) == second
