"""Reads the lobbies in a changelog of format 1, which kept them on its pages.

Such pages stay stored until they are forgotten, so an upgrade rewrites nothing. A lobby gets an
entry of its own when it changes, and that entry then counts in place of the pages.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from evenmatch.matcher.tickets.pages import PageLobbies
from evenmatch.matcher.tickets.seats import KnownLobby, Origin, TakenSeat
from evenmatch.matcher.tickets.stored import JsonValue
from evenmatch.schemas.records import DEFAULT, Status, Ticket

# Each abort added one such ending to the id of a ticket that it returned.
_RETURN = re.compile(r"~[0-9a-f]{12}(?=(?:~[0-9a-f]{12})*$)")


class LobbyNote(Struct, gc=False):
    lobby_id: str
    seats: list[Status]  # the `matched` status of each ticket that plays in it
    revision: int = 0
    connection: str | None = None
    is_aborted: bool = False


class NotesPage(Struct, gc=False):
    at: float
    lobbies: list[LobbyNote] = []
    seated: list[Ticket] = []


class StoredNotes(JsonValue):
    page: NotesPage


def lobbies_on(pages: Sequence[NotesPage]) -> tuple[list[KnownLobby], list[PageLobbies]]:
    """Each lobby as its last note has it, and what each page tells of."""
    tickets = {ticket.ticket_id: ticket for page in pages for ticket in page.seated}
    lobbies: dict[str, KnownLobby] = {}
    lobby_of: dict[str, str] = {}
    told = [PageLobbies() for _ in pages]
    for page, tells in zip(pages, told):
        for note in page.lobbies:
            lobbies[note.lobby_id] = _lobby(note, page.at, lobbies.get(note.lobby_id), tickets)
            tells.lobby_ids.add(note.lobby_id)
            for seat in note.seats:
                lobby_of[seat.ticket_id] = note.lobby_id
                tells.names.update(seat.players, [seat.owner or ""])
    for page, tells in zip(pages, told):
        for ticket in page.seated:
            tells.names.update(ticket.players, [ticket.owner or ""])
            if ticket.ticket_id in lobby_of:
                tells.lobby_ids.add(lobby_of[ticket.ticket_id])
    return list(lobbies.values()), told


def origin_by_id(ticket_id: str) -> Origin | None:
    """Only its id tells that a ticket took another's place."""
    earlier = [ticket_id[: found.start()] for found in _RETURN.finditer(ticket_id)]
    if not (earlier and earlier[0]):
        return None
    return Origin((earlier[0],), tuple(earlier[1:]), len(earlier), 0.0, 0.0)


def _lobby(
    note: LobbyNote, at: float, earlier: KnownLobby | None, tickets: dict[str, Ticket]
) -> KnownLobby:
    queue = note.seats[0].queue if note.seats else DEFAULT
    if note.is_aborted:
        return KnownLobby(note.lobby_id, queue, at, state="aborted")
    seats = tuple(_seat(status, tickets.get(status.ticket_id)) for status in note.seats)
    lobby = KnownLobby(note.lobby_id, queue, at, seats, revision=note.revision)
    if note.connection is not None:
        lobby.state, lobby.connection = "assigned", note.connection
        lobby.assigned_at = at if earlier is None or not earlier.connection else earlier.assigned_at
    return lobby


def _seat(status: Status, ticket: Ticket | None) -> TakenSeat:
    if ticket is not None:
        return TakenSeat(ticket, status.at, origin_by_id(ticket.ticket_id))
    bare = Ticket(status.ticket_id, status.players, status.owner, None, status.pool, status.queue)
    return TakenSeat(bare, status.at, bar="untold")
