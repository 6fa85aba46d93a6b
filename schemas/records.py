"""Every record that goes in or comes out, as frozen values. The `.avsc` files mirror these.

`at` is in seconds: Unix time on Kafka, a virtual clock from 0 in files.
"""

from datetime import date, datetime
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct, field

from evenmatch.schemas.errors import RecordError

DEFAULT = "default"
MAX_NAME_CHARS = 256
MAX_SECONDS = 1e11
# An `at` from here on, which is 2001, is Unix time and not a virtual clock.
UNIX_TIME = 1e9
MAX_RATING = 1e6
# The `code` of the status that rejects another ticket under an id that is taken.
USED_ID = "used_id"

# Bounds on floats also keep NaN and infinity out, at no cost on the hot path.
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Points = Annotated[float, Meta(ge=-MAX_RATING, le=MAX_RATING)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Size = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Real = Annotated[float, Meta(ge=-1e300, le=1e300)]
Players = Annotated[tuple[Name, ...], Meta(min_length=1)]

PropertyValue: TypeAlias = str | bool | Integer | Real | tuple[str, ...]
AttributeValue: TypeAlias = PropertyValue | dict[str, Real]
Attributes: TypeAlias = dict[Name, dict[str, AttributeValue]]
FormState = Literal["cold", "steady", "hot"]
StatusName = Literal[
    "queued", "proposed", "assigned", "matched", "cancelled", "superseded", "expired", "rejected"
]
ENDINGS = frozenset({"matched", "cancelled", "superseded", "expired", "rejected"})
LobbyState = Literal["formed", "assigned", "aborted", "finished", "void"]
Arm = Literal["current", "trial"]
CommandName = Literal["abort", "leave", "finish", "assignment", "result", "refund", "season"]


class Value(Struct, frozen=True, gc=False):
    """Records hold no cycles, so the garbage collector need not track them."""


class QueryRung(Value, frozen=True, forbid_unknown_fields=True):
    at_sec: Seconds
    query: str


class RangeRung(Value, frozen=True, forbid_unknown_fields=True):
    at_sec: Seconds
    min: Size
    max: Size


class TicketDetails(Value, frozen=True):
    """A seated ticket, as a lobby tells of it and a backfill request quotes it."""

    ticket_id: str
    players: tuple[str, ...]
    party_id: str | None = None
    properties: dict[str, PropertyValue] = {}
    query: str = "*"
    attributes: Attributes = {}
    ratings: dict[str, Real] = {}
    waited_sec: Real = 0.0
    party_bonus: Real = 0.0


class BackfillRequest(Value, frozen=True, forbid_unknown_fields=True):
    lobby_id: Name
    teams: tuple[tuple[Name, ...], ...] | None = None
    region: Name | None = None
    roles: dict[Name, Name] | None = None
    revision: Count | None = None
    details: tuple[TicketDetails, ...] | None = None


# A misspelt field would silently widen whom a ticket accepts, so unknown fields are refused.
class Ticket(Value, frozen=True, tag="ticket", omit_defaults=True, forbid_unknown_fields=True):
    ticket_id: Name
    players: Players
    owner: Name | None = None
    party_id: Name | None = None
    pool: Name = DEFAULT
    queue: Name = DEFAULT
    queries: tuple[QueryRung, ...] = ()
    ranges: tuple[RangeRung, ...] = ()
    multiple_of: Size = 1
    properties: dict[str, PropertyValue] = {}
    patience_sec: Seconds | None = None
    waited_sec: Seconds = 0.0
    ratings: dict[Name, Points] | None = None
    roles: dict[Name, tuple[Name, ...]] | None = None
    pings: dict[Name, Seconds] | None = None
    backfill: BackfillRequest | None = None
    at: Seconds | None = None
    attributes: Attributes | None = None
    fill: bool = True
    role_ratings: dict[Name, dict[Name, Points]] | None = None
    priority_sec: Seconds = 0.0
    queues: tuple[Name, ...] = ()


class Cancel(Value, frozen=True, tag="cancel", forbid_unknown_fields=True):
    ticket_id: Name
    pool: Name = DEFAULT
    at: Seconds | None = None


class Ready(Value, frozen=True, tag="ready", forbid_unknown_fields=True):
    ticket_id: Name
    player: Name
    accept: bool
    pool: Name = DEFAULT
    lobby_id: Name | None = None
    at: Seconds | None = None


class Assignment(Value, frozen=True, tag="assignment", forbid_unknown_fields=True):
    lobby_id: Name
    connection: Annotated[str, Meta(max_length=8192)]
    pool: Name = DEFAULT
    at: Seconds | None = None
    if_unassigned: bool = False


class Abort(Value, frozen=True, tag="abort", forbid_unknown_fields=True):
    """The lobby will not be played. Its tickets return, but for those with a player in `except`."""

    lobby_id: Name
    pool: Name = DEFAULT
    except_: tuple[Name, ...] = field(default=(), name="except")
    reason: Annotated[str, Meta(max_length=1024)] | None = None
    at: Seconds | None = None
    if_unassigned: bool = False


# Avro's writers look a field up by its name on the wire, which here is a keyword of Python's.
setattr(Abort, "except", Abort.except_)


class Formation(Value, frozen=True, forbid_unknown_fields=True):
    """Who plays where, copied from a lobby or its latest backfill."""

    queue: Name
    teams: tuple[tuple[Name, ...], ...]
    region: Name | None = None
    roles: dict[Name, Name] = {}


class Leave(Value, frozen=True, tag="leave", forbid_unknown_fields=True):
    """These players have left a running lobby. With `refill`, the matcher asks for as many."""

    lobby_id: Name
    players: Players
    pool: Name = DEFAULT
    refill: bool = True
    leave_id: Name | None = None
    at: Seconds | None = None
    # Read only if the matcher does not know the lobby's teams, as once it has forgotten them.
    formation: Formation | None = None


class Finish(Value, frozen=True, tag="finish", forbid_unknown_fields=True):
    """The game is over: no one joins it, and it cannot be aborted."""

    lobby_id: Name
    pool: Name = DEFAULT
    at: Seconds | None = None


class Erase(Value, frozen=True, tag="erase", forbid_unknown_fields=True):
    player: Name
    at: Seconds | None = None


class ResultTeam(Value, frozen=True):
    players: tuple[Name, ...]  # empty only in a team of bots
    rank: Size
    side: Name | None = None
    score: Real | None = None
    stats: dict[Name, dict[str, Real]] = {}
    roles: dict[Name, Name] = {}
    parties: tuple[tuple[Name, ...], ...] = ()
    bots: Count = 0
    joined: tuple[Name, ...] = ()


class Result(Value, frozen=True, tag="result"):
    match_id: Name
    teams: tuple[ResultTeam, ...]
    ended_at: datetime | None = None
    ladder: Name = DEFAULT
    lobby_id: Name | None = None
    left: tuple[Name, ...] = ()
    void: bool = False
    at: Seconds | None = None
    mode: Name | None = None
    duration_sec: Seconds | None = None


class Refund(Value, frozen=True, tag="refund", forbid_unknown_fields=True):
    """Takes back a match, or gives a player's opponents what they lost, once per `refund_id`."""

    refund_id: Name
    ladder: Name = DEFAULT
    match_id: Name | None = None
    player: Name | None = None
    at: Seconds | None = None

    def __post_init__(self) -> None:
        if (self.match_id is None) == (self.player is None):
            raise RecordError("a refund needs exactly one of `match_id` and `player`")


class Season(Value, frozen=True, tag="season", forbid_unknown_fields=True):
    """Starts a season on a ladder, once per `season`: ratings keep this share of their lead."""

    season: Name
    ladder: Name = DEFAULT
    keep: Share = 0.5
    at: Seconds | None = None


class Sample(Value, frozen=True, tag="sample"):
    player: Name
    at: Seconds
    signals: dict[Name, Real | None] = {}


class Team(Value, frozen=True):
    players: list[str]
    rating: float | None = None
    roles: dict[str, str] = {}
    win_chance: float | None = None
    name: str | None = None
    open_seats: int = 0


class Seating(Value, frozen=True):
    """What a new lobby and a backfill have in common."""

    lobby_id: str
    at: float
    pool: str
    queue: str
    tickets: list[str]
    teams: list[Team]
    region: str | None
    quality: float
    ladder: str | None
    details: list[TicketDetails]


class Lobby(Seating, frozen=True, tag="lobby"):
    shared: dict[str, list[str]] = {}
    costs: dict[str, float] = {}
    settings_version: int | None = None
    mode: str | None = None
    arm: Arm | None = None


class Backfill(Seating, frozen=True, tag="backfill"):
    revision: int
    shared: dict[str, list[str]] = {}
    costs: dict[str, float] = {}
    settings_version: int | None = None


class QueueSearch(Value, frozen=True):
    """One of a ticket's `queues`. With a `code`, the ticket cannot enter it."""

    queue: str
    estimated_wait_sec: float | None = None
    code: str | None = None
    reason: str | None = None


class Status(Value, frozen=True, tag="status", omit_defaults=True):
    ticket_id: str
    players: tuple[str, ...]
    owner: str | None
    pool: str
    queue: str
    at: float
    status: StatusName
    lobby_id: str | None = None
    estimated_wait_sec: float | None = None
    waited_sec: float | None = None
    reason: str | None = None
    deadline: float | None = None
    connection: str | None = None
    code: str | None = None
    at_fault: tuple[str, ...] = ()
    replaces: str | None = None
    stands_for: tuple[str, ...] = ()
    held_by: str | None = None
    held_reason: str | None = None
    held_until: float | None = None
    cools_until: float | None = None
    searches: tuple[QueueSearch, ...] = ()

    @property
    def is_of_a_second_ticket(self) -> bool:
        """It refuses another ticket under this id, and says nothing of the first."""
        return self.code == USED_ID


class Outcome(Value, frozen=True, tag="outcome"):
    """What became of a command. It is committed with the command's effect."""

    of: CommandName
    id: str
    at: float
    done: bool
    lobby_id: str | None = None
    code: str | None = None
    reason: str | None = None
    repeat: bool = False
    sent_at: float | None = None
    state: LobbyState | None = None
    pool: str | None = None
    players: tuple[str, ...] = ()
    teams: tuple[tuple[str, ...], ...] | None = None
    backfill_id: str | None = None
    connection: str | None = None
    note: str | None = None
    ladder: str | None = None
    match_id: str | None = None
    counts: dict[str, int] = {}
    cools_until: dict[str, float] = {}


class Rank(Value, frozen=True):
    """What a player is shown. It never affects matching."""

    tier: Name
    division: Size
    points: Count
    change: int = 0


class RankDetails(Value, frozen=True):
    """Why an update did what it did to a rank, and what comes next. `schemas.ranks` words it."""

    cause: str | None = None
    total: Count | None = None
    base: int = 0
    pull: int = 0
    exception: str | None = None
    moved: str | None = None
    placement_left: Count = 0
    shield_left: Count = 0
    decays_at: Real | None = None


class Rating(Value, frozen=True, tag="rating"):
    player: Name
    rating: Points
    ladder: Name = DEFAULT
    uncertainty: Points | None = None
    change: float = 0.0
    games: Count = 0
    match_id: Name | None = None
    mu: Points | None = None
    sigma: Points | None = None
    birth_date: date | None = None
    at: Seconds | None = None
    provisional: bool = False
    tier: Name | None = None
    refund_id: Name | None = None
    start_rating: Points | None = None
    by_role: dict[Name, Points] = {}
    by_mode: dict[Name, Points] = {}
    party_bonus: tuple[Points, ...] = ()
    rank: Rank | None = None
    rank_details: RankDetails | None = None


class Form(Value, frozen=True, tag="form"):
    player: Name
    at: Seconds = 0.0
    cold: Share = 0.0
    steady: Share = 0.0
    hot: Share = 0.0
    state: FormState = "steady"


LobbyCommand: TypeAlias = Assignment | Abort | Leave | Finish
MatcherInput: TypeAlias = Ticket | Cancel | Ready | LobbyCommand
Input: TypeAlias = MatcherInput | Result | Refund | Season | Sample | Rating | Form | Erase
Output: TypeAlias = Lobby | Backfill | Status | Outcome | Rating | Form
Record: TypeAlias = Input | Output
