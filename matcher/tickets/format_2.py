"""Reads the tickets and lobbies in a changelog of format 1 or 2, which kept them as JSON.

They stay as they are until they change, so an upgrade rewrites nothing.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from evenmatch.matcher.tickets.routes import Route
from evenmatch.matcher.tickets.seats import KnownLobby, Origin, TakenSeat
from evenmatch.matcher.tickets.stored import JsonValue, damaged, decode_stored
from evenmatch.schemas.records import Ticket


class JsonTicket(JsonValue):
    ticket: Any  # left to the intake, which rejects one that is no longer valid
    since: float
    order: int
    leavers: tuple[str, ...] = ()
    origin: Origin | None = None
    head_start_sec: float | None = None
    route: Route | None = None


class _JsonLobby(JsonValue):
    lobby: KnownLobby


class _JsonSeats(JsonValue):
    seats: list[TakenSeat]


def lobby_in_json(value: bytes, seat_parts: Iterable[bytes]) -> KnownLobby:
    lobby = decode_stored(value, _JsonLobby).lobby
    for part in seat_parts:
        lobby.seats += tuple(decode_stored(part, _JsonSeats).seats)
    for seat in lobby.seats:
        seat.ticket = as_ticket(seat.ticket)
    return lobby


def as_ticket(stored: object) -> Ticket:
    try:
        return msgspec.convert(stored, Ticket)
    except msgspec.ValidationError as error:
        raise damaged(error) from None
