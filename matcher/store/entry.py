"""An open ticket, and the kind that stands for it in the search."""

from __future__ import annotations

from math import inf
from typing import Any

from msgspec.structs import replace

from evenmatch.kernel.arrays import Floats
from evenmatch.matcher.query.operands import Profile
from evenmatch.matcher.query.tree import ANYONE, Asker
from evenmatch.matcher.store.states import FRESH, MOVES, NEVER
from evenmatch.matcher.store.terms import Sizes, Stage, Terms
from evenmatch.schemas.records import DEFAULT, BackfillRequest, Status, StatusName, Ticket

# The start of the id of a backfill that the matcher made.
AUTOMATIC = "auto-backfill:"
# The changelog leaves out a field only if it holds the very object that is its default.
_NO_WAIT = Ticket("", ()).waited_sec
_NO_PRIORITY = Ticket("", ()).priority_sec


class AsSent:
    """What a flexible ticket's entries hold differently from the ticket."""

    def __init__(self, sent: Any) -> None:
        self.queues: tuple[str, ...] = sent.queues
        self.roles: dict[str, tuple[str, ...]] | None = sent.roles
        self.role_ratings: dict[str, dict[str, Any]] | None = sent.role_ratings


class Entry(Profile):
    __slots__ = (
        "ahead", "asked", "at", "attributes", "backfill", "behind", "due", "flexible", "form_due",
        "head_start_sec", "hold_ups", "holds_out", "home", "home_ms", "is_fallback", "is_in_line",
        "is_leaving", "is_stored", "kind", "leavers", "order", "origin", "owner", "party_id",
        "pings", "pool", "preference", "principal", "priority_sec", "ratings", "role_ratings",
        "roles", "searched_in_turn", "searches_given_up", "seated", "shares_player", "since",
        "state", "terms", "ticket_id", "values", "waited_sec",
    )  # fmt: skip

    def __init__(self, sent: Any, terms: Terms) -> None:
        self.properties = terms.properties
        self.players = sent.players
        self.rating = None
        # First come the fields that a search reads of each candidate: they then lie together.
        self.kind: Kind = NO_KIND
        self.state: int = FRESH
        self.since: float = 0.0
        # In the line alone: its `priority_sec`, or more if its players' last game failed.
        self.head_start_sec: float = sent.priority_sec
        self.order: int = 0
        self.shares_player: bool = False
        self.is_in_line: bool = False
        self.is_stored: bool = False  # in a changelog entry of its own
        self.principal: Entry | None = None  # of a stand-in: the ticket itself
        # Its neighbours among the tickets of its kind, by wait.
        self.behind: Entry | None = None
        self.ahead: Entry | None = None
        self.terms: Terms = terms
        self.ticket_id: str = sent.ticket_id
        self.owner: str = sent.owner or self.players[0]
        self.party_id: str | None = sent.party_id
        self.pool: str = sent.pool
        self.waited_sec: float = sent.waited_sec
        self.priority_sec: float = self.head_start_sec
        self.flexible: AsSent | None = None  # if the ticket has `queues`
        self.preference: int = 0  # the place of this entry's queue among those
        self.at: float | None = sent.at
        self.ratings: dict[str, Any] | None = sent.ratings
        self.role_ratings: dict[str, dict[str, Any]] | None = sent.role_ratings
        self.roles: dict[str, tuple[str, ...]] | None = sent.roles
        self.pings: dict[str, Any] | None = sent.pings
        self.home: str | None = None  # its nearest region, once that has been asked
        self.home_ms: float = 0.0
        self.attributes: dict[str, dict[str, Any]] | None = sent.attributes
        self.backfill: BackfillRequest | None = sent.backfill
        # Of a backfill: the players dropped from its roster because they queued again.
        self.leavers: tuple[str, ...] = ()
        self.seated: tuple[tuple[Profile, Asker], ...] = ()  # from its `details`
        # Of a backfill that the matcher has completed from its lobby: the ticket before that.
        self.asked: Ticket | None = None
        self.origin: Any = None  # an `Origin`, if it took another's place after an abort
        self.hold_ups: Any = None  # `HoldUps`, once it has waited long
        self.values: Any = None  # its players, as the queue's measures read them
        self.due: float = 0.0
        self.searched_in_turn: int = 0  # the last in which it was searched for in vain
        self.holds_out: bool = False  # its last search passed over a lobby for its cost
        self.is_fallback: bool = False  # its hold has run out, and this is its smallest lobby
        self.is_leaving: bool = False  # its hold runs out in this sweep, and any lobby will do
        self.form_due: float = inf  # when its form will have faded enough to be read again
        self.searches_given_up: int = 0  # in a row; each is tried again, and differently

    def move(self, step: int) -> None:
        """The only way that a ticket's state changes."""
        state: int = MOVES[self.state][step]
        if state == NEVER:
            raise AssertionError(f"{self.ticket_id!r} cannot take step {step} from {self.state}")
        self.state = state
        if self.kind.other_castings is not None:
            for kind in self.kind.other_castings:
                if kind.first is not None:
                    kind.first.state = state

    def stand_in(self, kind: Kind) -> Entry:
        """This ticket in another of its castings, for the search alone (engine/stand_ins.py)."""
        other = Entry(self, self.terms)
        other.principal, other.kind, other.state = self, kind, self.state
        other.since, other.order, other.head_start_sec = self.since, self.order, self.head_start_sec
        other.rating = None if self.rating is None else kind.place
        return other

    def leave_search(self) -> None:
        """For good. A seated ticket is kept for an abort, which needs only what was sent."""
        self.kind, self.values = NO_KIND, None

    def in_line_since(self) -> float:
        return self.since - self.head_start_sec

    def is_before(self, other: Entry) -> bool:
        own: float = self.since - self.head_start_sec
        theirs: float = other.since - other.head_start_sec
        return own < theirs or (own == theirs and self.order < other.order)

    def queues(self) -> tuple[str, ...]:
        """All that its ticket asked for."""
        return (self.terms.schedule.queue,) if self.flexible is None else self.flexible.queues

    def sizes_with(self, leader: Entry) -> Sizes:
        """The sizes of lobby that it allows, where this ticket or backfill leads."""
        return self.kind.stage.sizes if leader.backfill is None else self.kind.stage.fill_sizes

    def deadline(self) -> float:
        return self.since + self.terms.schedule.patience_sec

    def is_automatic(self) -> bool:
        """Whether it is a backfill that the matcher made."""
        return self.backfill is not None and self.ticket_id.startswith(AUTOMATIC)

    def shows_seated(self) -> bool:
        """Whether joiners' queries are asked of each seated ticket, and not of this backfill."""
        return self.asked is not None or self.is_automatic()

    def players_alone(self) -> list[str]:
        """Those in a backfill's lobby who keep their team to themselves.

        Where its details describe the players, its own `attributes` are free to say so.
        """
        if not (self.attributes and self.shows_seated()):
            return []
        return [player for player, own in self.attributes.items() if own.get("fill") is False]

    def profile(self) -> Profile:
        profile = Profile(self.properties)
        profile.players, profile.rating = self.players, self.rating
        return profile

    def status(self, name: StatusName, now: Any, lobby_id: str | None) -> Status:
        queue = self.terms.schedule.queue
        status = Status(
            self.ticket_id, self.players, self.owner, self.pool, queue, now, name, lobby_id
        )
        return status if self.origin is None else replace(status, stands_for=self.origin.ids)

    def ending(self, name: StatusName, now: Any, reason: Any) -> Status:
        """The status of a ticket that gets no seat, with a `Reason` or None."""
        if reason is None:
            return self.status(name, now, None)
        code, words, at_fault = reason
        return Status(
            self.ticket_id, self.players, self.owner, self.pool, self.terms.schedule.queue, now,
            name, None, None, None, words, None, None, code, at_fault, None,
            () if self.origin is None else self.origin.ids,
        )  # fmt: skip

    def ticket(self) -> Ticket:
        return self.ticket_with(self.properties.copy())

    def ticket_with(self, properties: dict[str, Any]) -> Ticket:
        """Other tickets share its own properties, so only the matcher may hold those uncopied."""
        schedule, sent = self.terms.schedule, self.flexible
        return Ticket(
            self.ticket_id,
            self.players,
            self.owner,
            self.party_id,
            self.pool,
            schedule.queue if sent is None else DEFAULT,
            self.terms.queries,
            schedule.ranges,
            schedule.multiple_of,
            properties,
            schedule.own_patience_sec,
            self.waited_sec or _NO_WAIT,
            self.ratings,
            self.roles if sent is None else sent.roles,
            self.pings,
            self.backfill,
            self.at,
            self.attributes,
            schedule.fill,
            self.role_ratings if sent is None else sent.role_ratings,
            self.priority_sec or _NO_PRIORITY,
            () if sent is None else sent.queues,
        )


class Kind:
    """Tickets that no rule and no query on properties tells apart, longest wait first.

    Where a queue's rules read the players, as ratings do, each ticket is a kind of its own.
    """

    __slots__ = (
        "after", "asker", "asks_only_for", "axis", "before", "clash", "facts", "first", "high",
        "hopeless_in_turn", "last", "low", "numbers", "off_role_points", "order", "other_castings",
        "party_bonus", "place", "roster", "rung", "searched_in_turn", "seats", "section", "serial",
        "shelf", "shelf_key", "since", "sole_seat", "stage", "value", "verdicts",
    )  # fmt: skip

    def __init__(self, asker: Asker, stage: Stage, seats: int, numbers: Floats) -> None:
        # Where it stands in the index. These come first, to lie together for a walk along a shelf.
        self.after: Kind | None = None
        self.place: float = 0.0  # its rating or, in a queue with none, its `value`
        self.before: Kind | None = None
        self.first: Entry | None = None
        self.hopeless_in_turn: int = 0  # the last in which it was shown to have no lobby
        self.roster: Any = None  # of a backfill
        # The ticket's other ways to take roles, and how much further off this one counts as being.
        self.other_castings: list[Kind] | None = None
        self.off_role_points: float = 0.0
        # If its query asks for a range of a number: that property, its own value, and the range.
        self.axis: str | None = None
        self.value: float = 0.0
        self.low: float = 0.0
        self.high: float = 0.0
        # What the rules wrote of it: a number for each column, and whatever else they keep.
        self.numbers: Floats = numbers
        self.seats: int = seats
        self.rung: int = stage.rung
        self.asker: Asker = asker
        # The label of its term group, if its query asks only for that group's terms and its range.
        # Two such kinds of one group need not have their queries run.
        self.asks_only_for: Any = None
        # If it cannot play with its own like, as index/clashes.py tells.
        self.clash: Any = None
        self.sole_seat: int = 0
        self.stage: Stage = stage
        self.last: Entry | None = None
        self.facts: list[Any] = NO_FACTS
        self.shelf_key: Any = None  # tells apart the kinds that cannot fill the same seats
        self.section: Any = (
            None  # what a rule makes it share with anyone whom it meets: a mode, say
        )
        self.shelf: Any = None
        self.since: float = 0.0
        self.order: int = 0
        # Whether it and each kind that it has met, by `serial`, accept each other.
        self.verdicts: dict[int, bool] | None = None
        self.serial: int = 0
        self.party_bonus: float = 0.0
        self.searched_in_turn: int = 0  # the last in which it was searched for in vain

    def append(self, entry: Entry) -> None:
        entry.kind = self
        self._link(self.last, entry)
        self.last = entry

    def remove(self, entry: Entry) -> None:
        self._link(entry.ahead, entry.behind)
        entry.ahead = entry.behind = None

    def holds(self, entry: Entry) -> bool:
        return self.first is entry or entry.ahead is not None

    def _link(self, ahead: Entry | None, behind: Entry | None) -> None:
        if ahead is None:
            self.first = behind
        else:
            ahead.behind = behind
        if behind is None:
            self.last = ahead
        else:
            behind.ahead = ahead


NO_FACTS: list[Any] = []
NO_KIND: Kind = Kind(Asker(ANYONE, ()), Stage(0.0, 0, 0, 0, 0), 0, Floats(1))
