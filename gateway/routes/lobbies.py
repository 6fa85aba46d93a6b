"""A lobby: its server, its empty seats, and giving it up."""

from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from evenmatch.gateway.questions import tickets
from evenmatch.gateway.questions.tickets import LobbyView
from evenmatch.gateway.routes.bodies import ACCEPTED, Receipt, record, shaped_like
from evenmatch.gateway.routes.tickets import TicketReceipt, submit
from evenmatch.gateway.state import Gateway
from evenmatch.gateway.web.routing import Fields, Routes
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Abort, Assignment, Backfill, Lobby, Name, Ticket
from evenmatch.streams.client.building import backfill_ticket

routes = Routes()

LobbyAssignment: Any = shaped_like(Assignment, "LobbyAssignment", {"lobby_id", "pool"})
LobbyAbort: Any = shaped_like(Abort, "LobbyAbort", {"lobby_id", "pool"})
LobbyBackfill: Any = shaped_like(
    Ticket, "LobbyBackfill", {"ticket_id", "players", "pool", "queue"}, left=tuple[Name, ...]
)


@routes.add("GET /v1/lobbies/{lobby_id}", "read", refusals=(404,))
async def get_lobby(gateway: Gateway, lobby_id: Name) -> LobbyView:
    """A lobby as it formed, with its server, backfills and result."""
    return await gateway.find("such lobby", tickets.lobby_view, lobby_id)


@routes.add("POST /v1/lobbies/{lobby_id}/assignment", "service", 202, (404,))
async def assign_server(gateway: Gateway, lobby_id: Name, body: Fields[LobbyAssignment]) -> Receipt:
    """Tell a lobby's tickets where to connect."""
    return await _send_to_its_pool(gateway, record(Assignment, body, lobby_id=lobby_id), body)


@routes.add("POST /v1/lobbies/{lobby_id}/abort", "service", 202, (404,))
async def abort_lobby(gateway: Gateway, lobby_id: Name, body: Fields[LobbyAbort]) -> Receipt:
    """Give a lobby up. Its tickets return with their wait, but for those of `except`."""
    return await _send_to_its_pool(gateway, record(Abort, body, lobby_id=lobby_id), body)


@routes.add("POST /v1/lobbies/{lobby_id}/backfill", "service", 202, (404,))
async def request_backfill(
    gateway: Gateway, lobby_id: Name, body: Fields[LobbyBackfill]
) -> TicketReceipt:
    """Ask for players to take the seats of those who `left`.

    Any other field is laid over the backfill ticket that is made from the lobby. The default
    `ticket_id` comes from the request, so give your own to ask the same thing a second time.
    """
    asked = sha256(msgspec.json.encode([lobby_id, body], order="sorted")).hexdigest()[:24]
    fields = {"ticket_id": f"backfill-{asked}"} | {k: v for k, v in body.items() if v is not None}
    try:
        left = msgspec.convert(fields.pop("left", ()), tuple[Name, ...])
        ticket_id = msgspec.convert(fields["ticket_id"], Name)
    except msgspec.ValidationError as error:
        raise RecordError(f"invalid `left` or `ticket_id`: {error}") from None
    if "backfill" not in fields or "players" not in fields:
        known = await _seatings(gateway, lobby_id)
        # The request that this repeats may have been met, and the leavers' seats taken.
        if await gateway.database.read(tickets.find, ticket_id, known[0].pool):
            return TicketReceipt(ticket_id, known[0].pool)
        fields = msgspec.to_builtins(backfill_ticket(known[-1], left, fields))
    ticket = record(Ticket, fields)
    if ticket.backfill is None or ticket.backfill.lobby_id != lobby_id:
        raise RecordError(f"`backfill.lobby_id` must be {lobby_id!r}")
    return await submit(gateway, ticket)


async def _send_to_its_pool(
    gateway: Gateway, news: Assignment | Abort, body: dict[str, Any]
) -> Receipt:
    if body.get("pool") is None:
        news = replace(news, pool=(await _seatings(gateway, news.lobby_id))[0].pool)
    await gateway.outbox.send([news])
    return ACCEPTED


async def _seatings(gateway: Gateway, lobby_id: str) -> list[Lobby | Backfill]:
    gateway.outbox.require_kafka()
    return await gateway.find("such lobby", lambda db: tickets.seatings(db, lobby_id) or None)
