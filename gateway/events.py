"""The streams: a ticket's statuses through any aborts, and new lobbies.

Each yields events, or None to show that the line is alive. Both outlast a database that is down.
"""

import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import suppress

from evenmatch.gateway.database.connection import DatabaseError
from evenmatch.gateway.database.rows import WAITING, from_json
from evenmatch.gateway.news import HEARTBEAT_SEC, NewStatus, Subject
from evenmatch.gateway.questions import lobbies
from evenmatch.gateway.questions.tickets import Trail
from evenmatch.gateway.state import Gateway
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.records import Status

Source = AsyncGenerator[tuple[int, str] | None, None]

RETRY_SEC = 1.0


async def of_ticket(
    gateway: Gateway, ticket_id: str, pool: str | None, known: Trail | None, last_id: int
) -> Source:
    """With nothing `known`, it waits for the database to catch up, and ends if there is no such."""
    opened_at = time.time()
    with gateway.news.listening() as inbox:
        gateway.news.subscribe(inbox, _subjects(known))
        unsent = _unsent(known, last_id)
        for last_id, body in unsent:
            yield last_id, body
        if not unsent:
            yield None
        if known and known.has_ended:
            return
        must_look = True
        while True:
            if must_look:
                has_caught_up = gateway.news.as_of >= opened_at
                pool = known.rows[0].pool if known else pool
                try:
                    known = await gateway.trails.ask((ticket_id, pool))
                except DatabaseError:
                    pass
                except RefusalError:
                    return  # The client is told why when it resumes.
                else:
                    if gateway.news.subscribe(inbox, _subjects(known)):
                        continue
                    if known is None and has_caught_up:
                        return
                    unsent = _unsent(known, last_id)
                    for last_id, body in unsent:
                        yield last_id, body
                    if known and known.has_ended:
                        return
                    must_look = known is None
            match await (inbox.get(RETRY_SEC) if must_look else inbox.get()):
                case "end":
                    return
                case "quiet":
                    yield None
                    # No status says that a lobby has finished.
                    must_look = must_look or bool(known and known.rows[-1].status == "matched")
                # Until an abort, a status can be sent on as it comes.
                case NewStatus(_, offset, body) if known and len(known.rows) == 1 and not must_look:
                    if offset > last_id:
                        last_id = offset
                        yield offset, body
                    # The ticket that takes its place may have been stored before this status.
                    must_look = from_json(body, Status).status not in WAITING
                case _:
                    must_look = True


def _unsent(known: Trail | None, last_id: int) -> list[tuple[int, str]]:
    return [(each.id, each.body) for each in known.events if each.id > last_id] if known else []


def _subjects(known: Trail | None) -> Iterator[Subject]:
    for row in known.rows if known else ():
        yield from (row.id, row.ticket_id, row.first_id or row.ticket_id)


async def of_lobbies(
    gateway: Gateway, is_wanted: Callable[[str, str], bool], last_id: int
) -> Source:
    """`is_wanted` takes a lobby's pool and queue."""
    with gateway.news.listening() as inbox:
        gateway.news.subscribe(inbox, [None])
        # A bare id, so that a client that is cut off before its first lobby resumes from here.
        yield last_id, ""
        sent_at = time.monotonic()
        while True:
            found = []
            with suppress(DatabaseError):
                found = await gateway.database.read(lobbies.formed_after, last_id)
            for event_id, pool, queue, body in found:
                last_id = event_id
                if is_wanted(pool, queue):
                    sent_at = time.monotonic()
                    yield last_id, body
            if len(found) < lobbies.LOBBIES_PER_READ and await inbox.get(RETRY_SEC) == "end":
                return
            if time.monotonic() - sent_at > HEARTBEAT_SEC:
                sent_at = time.monotonic()
                yield last_id, ""
