"""A ticket, from sending it to its last status."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from evenmatch.gateway import events
from evenmatch.gateway.database.connection import DatabaseError
from evenmatch.gateway.database.rows import SEATED
from evenmatch.gateway.questions import tickets, what_if
from evenmatch.gateway.questions.tickets import TicketView
from evenmatch.gateway.routes.bodies import ACCEPTED, EventId, Note, Receipt, record, shaped_like
from evenmatch.gateway.state import BehindError, Gateway
from evenmatch.gateway.web.routing import Events, Fields, Routes
from evenmatch.matcher.explain.report import Explanation
from evenmatch.schemas.records import Cancel, Leave, Name, Ready, Status, Ticket

routes = Routes()

ReadyAnswer: Any = shaped_like(Ready, "ReadyAnswer", {"ticket_id", "pool"})


class TicketReceipt(Struct):
    """Kafka has the ticket."""

    ticket_id: str
    pool: str


class CancelReceipt(Receipt):
    """Kafka has the cancel. The ticket's status says what came of it."""

    pool: str


async def submit(gateway: Gateway, ticket: Ticket, before: Sequence[Leave] = ()) -> TicketReceipt:
    gateway.live.check(ticket)
    gateway.outbox.require_kafka()
    await gateway.used_ids.admit(ticket)
    await gateway.outbox.send([*before, ticket])
    return TicketReceipt(ticket.ticket_id, ticket.pool)


@routes.add("POST /v1/tickets", "service", 202, (409,))
async def send_ticket(gateway: Gateway, body: Fields[Ticket]) -> TicketReceipt:
    """Put a ticket in its queue.

    Sending it again does nothing. Another ticket under the same `ticket_id` gets 409.
    """
    return await submit(gateway, record(Ticket, body))


@routes.add("GET /v1/tickets/{ticket_id}", "read", refusals=(404, 409))
async def get_ticket(gateway: Gateway, ticket_id: Name, pool: Name | None = None) -> TicketView:
    """A ticket's latest status, with its lobby once it is matched.

    After an abort, the id stands for the ticket that took its place. `pool` is needed only if
    several pools have a ticket of this id.
    """

    def is_whole(view: TicketView) -> object:
        return view.lobby or view.status not in SEATED

    return await gateway.find_by(
        "such ticket", lambda: gateway.ticket_views.ask((ticket_id, pool)), is_whole
    )


@routes.add("DELETE /v1/tickets/{ticket_id}", "service", 202, (404, 409))
async def cancel_ticket(
    gateway: Gateway, ticket_id: Name, pool: Name | None = None, note: Note | None = None
) -> CancelReceipt:
    """Cancel a ticket, unless it has ended. One that is seated will not return from an abort.

    With `pool`, the cancel needs no database, and holds even if the ticket comes later.
    """
    pool = await _pool_of(gateway, ticket_id, pool)
    await gateway.outbox.send([Cancel(ticket_id, pool)])
    return CancelReceipt(True, pool)


@routes.add("POST /v1/tickets/{ticket_id}/ready", "service", 202, (404, 409))
async def answer_ready_check(
    gateway: Gateway, ticket_id: Name, body: Fields[ReadyAnswer], pool: Name | None = None
) -> Receipt:
    """One player's answer to a ready check.

    With `lobby_id`, a late repeat cannot answer a later check.
    """
    ready = record(Ready, body, ticket_id=ticket_id)
    pool = await _pool_of(gateway, ticket_id, pool or (body.get("pool") and ready.pool))
    await gateway.outbox.send([record(Ready, body, ticket_id=ticket_id, pool=pool)])
    return ACCEPTED


@routes.add("GET /v1/tickets/{ticket_id}/explanation", "read", refusals=(404, 409))
async def explain_ticket(
    gateway: Gateway, ticket_id: Name, pool: Name | None = None
) -> Explanation:
    """Why a ticket has no lobby."""
    while True:
        view = await get_ticket(gateway, ticket_id, pool)
        found = what_if.without_a_wait(view) or await gateway.explanations.run(
            what_if.explanation, gateway.url, gateway.live.settings, view
        )
        if found:
            return found


@routes.add("GET /v1/tickets/{ticket_id}/events", "read", refusals=(404, 409))
async def follow_ticket(
    gateway: Gateway,
    ticket_id: Name,
    pool: Name | None = None,
    last_event_id: EventId | None = None,
) -> Events[Status]:
    """A ticket's statuses, from the first or from after `Last-Event-ID`, on any gateway.

    They go on through an abort, and end after `assigned` or any ending but `matched`. After
    `matched` they end soon after a lobby that was given no server finishes.
    """
    last_id = -1 if last_event_id is None else last_event_id
    try:
        known = await gateway.find_by("such ticket", lambda: gateway.trails.ask((ticket_id, pool)))
    except (BehindError, DatabaseError):
        # A browser gives up on a stream that is answered with an error.
        return Events(events.of_ticket(gateway, ticket_id, pool, None, last_id))
    if known.has_ended and all(each.id <= last_id for each in known.events):
        return Events(None)
    return Events(events.of_ticket(gateway, ticket_id, pool, known, last_id))


async def _pool_of(gateway: Gateway, ticket_id: str, pool: str | None) -> str:
    gateway.outbox.require_kafka()
    return pool or (await gateway.find("such ticket", tickets.find, ticket_id, None)).pool
