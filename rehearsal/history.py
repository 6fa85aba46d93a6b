"""All that was asked and heard of one ticket, and of one lobby.

Times that end in `_at` are on the rehearsal's clock. A record's own `at` is on the matcher's, and
the two are never compared.
"""

from dataclasses import dataclass, field
from math import inf
from typing import TypeAlias

from evenmatch.rehearsal.messages import Request
from evenmatch.schemas.records import Abort, Backfill, Lobby, Outcome, Status, Ticket


@dataclass(slots=True, eq=False)
class Asked:
    request: Request
    sent_at: float
    # From here on it is in Kafka, ahead of anything that is sent to its pool later.
    received_at: float = inf
    outcome: Outcome | None = None


@dataclass(slots=True, eq=False)
class TicketHistory:
    """A ticket, with the replacements that aborts gave it."""

    ticket: Ticket
    sent_at: float
    blocked: frozenset[str]
    latest: Status | None = None
    heard_at: float = inf
    # The first status that ended it without a seat.
    ending: Status | None = None
    # By lobby, the `matched` status.
    seats: dict["LobbyHistory", Status] = field(default_factory=dict)
    cancel: Asked | None = None
    has_connected: bool = False
    # None until Kafka or the gateway has answered.
    was_taken: bool | None = None
    later_ids: tuple[str, ...] = ()
    # Its `queued` statuses, from the first that had a `cools_until`.
    told_to_sit_out: tuple[Status, ...] = ()


@dataclass(slots=True, eq=False)
class LobbyHistory:
    lobby_id: str
    opened_at: float
    # The lobby and its backfills, each with the time at which it was heard.
    seatings: list[tuple[Lobby | Backfill, float]] = field(default_factory=list)
    # By the id in the `matched` status, the tickets that were told of their seat.
    told: dict[str, TicketHistory] = field(default_factory=dict)
    connections: list[Status] = field(default_factory=list)
    # By command, the first outcome that was done and the time at which it was heard.
    done: dict[str, tuple[Outcome, float]] = field(default_factory=dict)
    # By command, the first that the rehearsal sent.
    asked: dict[str, Asked] = field(default_factory=dict)
    leaves: dict[TicketHistory, Asked] = field(default_factory=dict)
    shown_state: str | None = None

    @property
    def is_aborted(self) -> bool:
        return "abort" in self.done

    @property
    def is_finished(self) -> bool:
        return "finish" in self.done or "result" in self.done

    @property
    def has_record(self) -> bool:
        return any(isinstance(seating, Lobby) for seating, _ in self.seatings)

    def heard_at(self, command: str) -> float:
        return self.done[command][1] if command in self.done else inf

    def was_left_by(self, history: TicketHistory) -> bool:
        leave = self.leaves.get(history)
        return bool(leave and leave.outcome and leave.outcome.done)

    def leaves_out(self, history: TicketHistory) -> bool:
        """Whether the rehearsal's abort said that this ticket is not to return."""
        abort = self.asked["abort"].request if "abort" in self.asked else None
        return isinstance(abort, Abort) and bool({*abort.except_} & {*history.ticket.players})


History: TypeAlias = TicketHistory | LobbyHistory
