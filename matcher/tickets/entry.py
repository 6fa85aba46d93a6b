"""An open ticket, as the matcher holds it."""

from typing import TYPE_CHECKING, Any, Final, cast

from msgspec import Struct, field

from evenmatch.schemas.records import (
    DEFAULT,
    BackfillRequest,
    Name,
    Players,
    Points,
    Seconds,
    Size,
    Status,
    StatusName,
    Ticket,
)

if TYPE_CHECKING:
    from evenmatch.matcher.tickets.terms import Terms
else:
    Terms = Any  # msgspec must not look for a way to read it from a ticket

# FRESH --no lobby--> RESTING --a rung, rating or roster changes--> FRESH
# FRESH or RESTING --a ready check for it or one of its players--> HELD --it fails--> FRESH
# Any state --> ENDED
FRESH: Final = 0
RESTING: Final = 1
HELD: Final = 2
ENDED: Final = 3


class Entry(Struct, eq=False, gc=False, tag="ticket", forbid_unknown_fields=True):
    """A ticket's fields and the matcher's own, so that one conversion checks and builds it.

    The three fields typed Any are checked as part of `terms`, which then stands for them.
    """

    ticket_id: Name
    players: Players
    owner: Name = ""
    party_id: Name | None = None
    pool: Name = DEFAULT
    queue: Name = DEFAULT
    queries: Any = None
    ranges: Any = None
    multiple_of: Size = 1
    properties: Any = None
    patience_sec: Seconds | None = None
    waited_sec: Seconds = 0.0
    ratings: dict[Name, Points] | None = None
    roles: dict[Name, tuple[Name, ...]] | None = None
    pings: dict[Name, Seconds] | None = None
    backfill: BackfillRequest | None = None
    at: Seconds | None = None

    # The matcher's own, renamed so that a ticket with a field such as `state` is still refused.
    terms: Terms = field(default=cast(Terms, None), name="#terms")
    since: float = field(default=0.0, name="#since")
    order: int = field(default=0, name="#order")
    state: int = field(default=FRESH, name="#state")
    shares_player: bool = field(default=False, name="#shares_player")
    due: float = field(default=0.0, name="#due")
    # Of a backfill: the players dropped from its roster because they queued again.
    leavers: tuple[str, ...] = field(default=(), name="#leavers")

    def status(self, name: StatusName, now: float, **details: Any) -> Status:
        return Status(
            self.ticket_id, self.players, self.owner, self.pool, self.queue, now, name, **details
        )

    def ticket(self) -> Ticket:
        terms = self.terms
        return Ticket(
            self.ticket_id,
            self.players,
            self.owner,
            self.party_id,
            self.pool,
            self.queue,
            terms.queries,
            terms.schedule.ranges,
            self.multiple_of,
            dict(terms.properties),
            self.patience_sec,
            self.waited_sec,
            self.ratings,
            self.roles,
            self.pings,
            self.backfill,
            self.at,
        )
