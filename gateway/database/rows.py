"""What the filler and the questions must agree on about a row."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from evenmatch.gateway.database.connection import Row
from evenmatch.schemas.records import Backfill, Lobby

T = TypeVar("T")

# A ticket's status from when Kafka has it until the matcher answers.
ACCEPTED = "accepted"
WAITING = ("queued", "proposed")
SEATED = ("matched", "assigned")
# Spelt as the partial index is, or the index would go unused.
IS_WAITING = "status IN ('queued', 'proposed')"
AS_FORMED = -1
# The `region` of a whole ladder's board.
EVERYWHERE = ""
# What stands for the name of an erased player.
ERASED = "(erased)"

_encode = msgspec.json.Encoder().encode
_decode_seating = msgspec.json.Decoder(Lobby | Backfill).decode


class StoredTicket(Struct, gc=False):
    """A row of `tickets`."""

    id: int
    ticket_id: str
    pool: str
    queue: str
    players: str  # as JSON
    size: int  # how many need a seat, which for a backfill is none
    status: str
    since: float
    at: float
    waited_sec: float | None = None
    lobby_id: str | None = None
    reason: str | None = None
    replaces: str | None = None
    sent_at: float | None = None
    rating: float | None = None
    region: str | None = None
    role: str | None = None
    code: str | None = None
    first_id: str | None = None
    held_by: str | None = None
    held_reason: str | None = None
    held_until: float | None = None
    queues: str | None = None  # as JSON, if it searches several
    queue_ratings: str | None = None  # as JSON, if it named several

    @property
    def searched(self) -> dict[str, str | None]:
        """The queues in which it waits or waited, favourite first, each with its `code` there."""
        if self.queues is None:
            return {self.queue: self.code}
        return from_json(self.queues, dict[str, str | None])

    def rating_in(self, queue: str) -> float | None:
        if self.queue_ratings is None:
            return self.rating
        return from_json(self.queue_ratings, dict[str, float | None]).get(queue)


SELECT_TICKETS = f"SELECT {', '.join(StoredTicket.__struct_fields__)} FROM tickets"


def stored_tickets(rows: list[Row]) -> list[StoredTicket]:
    return [StoredTicket(*row) for row in rows]


def to_json(value: object) -> str:
    return _encode(value).decode()


def from_json(body: str, kind: type[T]) -> T:
    return msgspec.json.decode(body, type=kind)


def seating_from(body: str) -> Lobby | Backfill:
    seating: Lobby | Backfill = _decode_seating(body)
    return seating
