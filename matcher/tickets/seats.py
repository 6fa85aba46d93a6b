"""A seated lobby, as it is kept and stored. A field with a default is left out while it has it."""

from collections.abc import Collection, Iterable
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.lobby_states import RUNNING
from evenmatch.schemas.records import LobbyState, Status, StatusName, Ticket
from evenmatch.schemas.seated import still_seated


class Origin(Struct, frozen=True, gc=False, array_like=True):
    """How a ticket came to take another's place after an abort."""

    ids: tuple[str, ...]  # those that senders chose, and that now mean this ticket
    between: tuple[str, ...]  # the latest replacements before it, whose ids mean it too
    returns: int
    lost_sec: float  # waiting for servers, and sitting out after aborts
    not_before: float  # it sits out until then


class PackedTicket:
    """A ticket as JSON, which takes a fraction of the memory, and what its statuses need."""

    __slots__ = ("json", "owner", "players", "pool", "ticket_id")

    def __init__(self, ticket: Ticket) -> None:
        self.ticket_id, self.players = ticket.ticket_id, ticket.players
        self.owner, self.pool = ticket.owner, ticket.pool
        self.json = bytes(memoryview(encode_stored(ticket)))  # The encoder leaves room to spare.


def _plain(value: Entry | PackedTicket | str) -> Ticket | Raw | str:
    if isinstance(value, Entry):
        return value.ticket()
    # A name may be of a subclass of str, such as NumPy's.
    return Raw(value.json) if isinstance(value, PackedTicket) else str.__str__(value)


encode_stored = msgspec.json.Encoder(enc_hook=_plain).encode
_decode_ticket = msgspec.json.Decoder(Ticket).decode


class TakenSeat(Struct, gc=False, eq=False, array_like=True, omit_defaults=True):
    # An `Entry`, a `Ticket` or a `PackedTicket`. Its `waited_sec` is its wait until it was seated.
    ticket: Any
    at: float
    origin: Origin | None = None
    gone: tuple[str, ...] = ()  # those of its players who have left
    # Why an abort cannot return it. Of an `untold` ticket, only its id and its players are known.
    bar: Literal["cancelled", "untold"] | None = None

    def players(self) -> tuple[str, ...]:
        """Those who are still there."""
        return tuple([player for player in self.ticket.players if player not in self.gone])

    def as_sent(self) -> Ticket:
        if isinstance(self.ticket, PackedTicket):
            return _decode_ticket(self.ticket.json)
        ticket: Ticket = self.ticket.ticket() if isinstance(self.ticket, Entry) else self.ticket
        return ticket

    def pack(self) -> None:
        if not isinstance(self.ticket, PackedTicket):
            self.ticket = PackedTicket(self.as_sent())

    def ids(self) -> tuple[str, ...]:
        """Every id that means this seat."""
        earlier = () if self.origin is None else self.origin.ids + self.origin.between
        return (self.ticket.ticket_id, *earlier)

    def status(self, name: StatusName, lobby: "KnownLobby", now: float) -> Status:
        ticket = self.ticket
        return Status(
            ticket.ticket_id,
            self.players() if self.gone else ticket.players,
            ticket.owner,
            ticket.pool,
            lobby.queue,
            now,
            name,
            lobby.lobby_id,
            connection=lobby.connection,
            stands_for=() if self.origin is None else self.origin.ids,
        )


class KnownLobby(Struct, gc=False, eq=False, omit_defaults=True):
    """It holds tuples, since the garbage collector would keep walking the lists of them all."""

    lobby_id: str
    queue: str
    at: float  # when it last changed
    seats: tuple[TakenSeat, ...] = ()
    # Who is on each team now. Players whom a backfill ticket listed may be here with no seat.
    teams: tuple[tuple[str, ...], ...] | None = None
    region: str | None = None
    roles: dict[str, str] | None = None
    state: LobbyState = "formed"
    revision: int = 0
    connection: str | None = None
    assigned_at: float | None = None
    wanted: int = 0  # the matcher asks for players until there are this many
    left: tuple[str, ...] = ()  # whom a `leave` named
    leave_ids: tuple[str, ...] = ()
    # Those who had a seat here and have it no more, with when they took it.
    played: tuple[tuple[str, float], ...] = ()
    # The team of each player who was erased and has not left. They play on, outside `teams`.
    nameless: tuple[int, ...] = ()
    # The `shared` of its latest record: the game took its map, say, from among these.
    shared: dict[str, tuple[str, ...]] | None = None

    def is_running(self) -> bool:
        return self.state in RUNNING

    def assign(self, connection: str, now: float) -> None:
        if self.assigned_at is None:
            self.assigned_at = now
        self.state, self.connection = "assigned", connection

    def players(self) -> list[str]:
        listed = [player for team in self.teams or () for player in team]
        seated = [player for seat in self.seats for player in seat.players()]
        return list(dict.fromkeys(listed + seated))

    def size(self) -> int:
        return len(self.players()) if self.teams is None else sum(map(len, self.teams))


def teams_without(
    teams: Iterable[Iterable[str]], gone: Collection[str]
) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(player for player in team if player not in gone) for team in teams)


def without_players(ticket: Ticket, gone: Collection[str]) -> Ticket:
    if not gone:
        return ticket
    if request := ticket.backfill:
        teams = request.teams and teams_without(request.teams, gone)
        details = request.details and still_seated(request.details, gone)
        request = replace(request, teams=teams, roles=_but(request.roles, gone), details=details)
    return replace(
        ticket,
        players=tuple(player for player in ticket.players if player not in gone),
        ratings=_but(ticket.ratings, gone),
        roles=_but(ticket.roles, gone),
        role_ratings=_but(ticket.role_ratings, gone),
        attributes=_but(ticket.attributes, gone),
        backfill=request,
    )


def _but(by_player: dict[str, Any] | None, gone: Collection[str]) -> dict[str, Any] | None:
    return by_player and {p: value for p, value in by_player.items() if p not in gone}
