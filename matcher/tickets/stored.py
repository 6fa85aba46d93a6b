"""The format of the matcher's changelog.

A key is a JSON list: the sort of entry, the pool, and an id. There is an entry for each ticket that
has had to wait, each ready check, each lobby, each page of what a pool remembers, what each queue
with a target wait has learned, and what a pool's queues are owed of flexible players. A large lobby
has further entries for its seats.

Tickets, lobbies and seats are the bulk, and are MessagePack arrays that start with the format's
version. The other values are JSON objects, whose `v` is that version. An array leaves out the
defaults at its end, so the order of its fields is part of the format.
"""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from evenmatch.matcher.tickets.pages import Page
from evenmatch.matcher.tickets.routes import Route
from evenmatch.matcher.tickets.seats import KnownLobby, Origin, encode_stored
from evenmatch.schemas.errors import StateError
from evenmatch.schemas.records import (
    DEFAULT,
    Attributes,
    Backfill,
    BackfillRequest,
    Lobby,
    Players,
    PropertyValue,
    QueryRung,
    RangeRung,
    Ticket,
)

FORMAT_VERSION = 3
SORTS = ("ticket", "check", "lobby", "seats", "page", "pace", "shares")

Change = tuple[str, bytes | None]
Value = TypeVar("Value", bound="JsonValue | PackedValue")

# A name may be of a subclass of str, such as NumPy's.
pack_stored = msgspec.msgpack.Encoder(enc_hook=str.__str__).encode


class JsonValue(Struct, gc=False):
    v: int


class PackedValue(Struct, gc=False, array_like=True, omit_defaults=True):
    v: int


class TicketRow(Struct, gc=False, array_like=True, omit_defaults=True):
    """What does not change as a ticket waits and is seated, with the commonest fields first."""

    ticket_id: str
    players: Players
    ratings: dict[str, float] | None = None
    pings: dict[str, float] | None = None
    queue: str | None = None  # if not the default
    roles: dict[str, tuple[str, ...]] | None = None
    queries: tuple[QueryRung, ...] = ()
    ranges: tuple[RangeRung, ...] = ()
    properties: dict[str, PropertyValue] = {}
    owner: str | None = None  # if not its first player
    party_id: str | None = None
    attributes: Attributes | None = None
    patience_sec: float | None = None
    queues: tuple[str, ...] = ()
    multiple_of: int = 1
    fill: bool = True
    role_ratings: dict[str, dict[str, float]] | None = None
    priority_sec: float = 0
    backfill: BackfillRequest | None = None

    def ticket(self, pool: str, waited_sec: float, at: float | None) -> Ticket:
        return Ticket(
            self.ticket_id, self.players, self.owner or self.players[0], self.party_id, pool,
            self.queue or DEFAULT, self.queries, self.ranges, self.multiple_of, self.properties,
            self.patience_sec, waited_sec, self.ratings, self.roles, self.pings, self.backfill, at,
            self.attributes, self.fill, self.role_ratings, self.priority_sec, self.queues,
        )  # fmt: skip


class StoredTicket(PackedValue):
    """It is open, unless a lobby's seat refers to it."""

    row: TicketRow
    since: float
    order: int
    at: float | None = None
    waited_sec: float = 0
    leavers: tuple[str, ...] = ()
    origin: Origin | None = None
    head_start_sec: float | None = None  # if that is not its `priority_sec`
    route: Route | None = None


class StoredSeat(Struct, gc=False, array_like=True, omit_defaults=True):
    row: TicketRow | str  # or the id of the entry that the ticket had while it waited
    waited_sec: float
    at: float | None = None  # if not the lobby's
    origin: Origin | None = None
    gone: tuple[str, ...] = ()
    bar: Literal["cancelled", "untold"] | None = None


class StoredLobby(PackedValue):
    lobby: KnownLobby  # without its seats
    seats: list[StoredSeat] = []


class StoredSeats(PackedValue):
    seats: list[StoredSeat]


class StoredCheck(JsonValue):
    record: Lobby | Backfill
    tickets: list[str]
    silent: list[str]
    duration_sec: float


class StoredPage(JsonValue):
    page: Page


class StoredPace(JsonValue):
    pace: list[Any]


class StoredShares(JsonValue):
    players_seen: float
    accounts: dict[str, list[Any]]


def stored_key(sort: str, pool: str, name: str | int) -> str:
    return encode_stored((sort, pool, name)).decode()


def part_name(lobby_id: str, number: int) -> str:
    return f"{number}:{lobby_id}"


def is_json(value: bytes) -> bool:
    return value.startswith(b"{")


def decode_stored(value: bytes, kind: type[Value]) -> Value:
    """Raises StateError for a value that is damaged, or of a later format."""
    is_packed = issubclass(kind, PackedValue)
    decode: Any = msgspec.msgpack.decode if is_packed else msgspec.json.decode
    try:
        try:
            stored: Value = decode(value, type=kind)
            version = stored.v
        except msgspec.ValidationError:
            version = decode(value, type=PackedValue if is_packed else JsonValue).v
            if version <= FORMAT_VERSION:
                raise
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(error) from None
    if version > FORMAT_VERSION:
        raise StateError(
            f"the matcher's changelog is in format {version}, and this release reads up to "
            f"{FORMAT_VERSION}: run a later release"
        )
    return stored


def damaged(cause: object) -> StateError:
    return StateError(f"the matcher's changelog has a damaged entry: {cause}")
