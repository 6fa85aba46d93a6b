"""An explanation as data. `evenmatch explain --json` prints these fields."""

from typing import Literal

from msgspec import Struct

from evenmatch.schemas.records import Lobby, Status


class ClauseCount(Struct, frozen=True):
    """One demand of the ticket's own query."""

    clause: str
    rules_out: int
    # Those for whom it is the only obstacle.
    alone: int
    # If it rules out everyone: the commonest values of its properties, as JSON text.
    values_seen: dict[str, list[str]]


class Refusal(Struct, frozen=True):
    """Other tickets' clauses on the same properties, of which `example` is the first."""

    properties: list[str]
    tickets: int
    example: str
    # The explained ticket's values of those properties. None is a missing one.
    own_values: dict[str, object]


class RuleCount(Struct, frozen=True):
    rule: str
    rules_out: int
    alone: int
    detail: str


class MissingProperty(Struct, frozen=True):
    name: str
    nearest: str | None


class Obstacle(Struct, frozen=True):
    """What keeps the ticket and its candidates from being a lobby."""

    rule: str
    detail: str


class NextRung(Struct, frozen=True):
    at_sec: float
    in_sec: float
    # The new value of each ladder that moves: query, size, or a queue's limit.
    changes: dict[str, str]
    candidates: int


class Explanation(Struct, frozen=True):
    ticket_id: str
    pool: str
    queue: str
    at: float
    state: Literal["waiting", "proposed", "ended", "lobby", "left_out"]
    summary: str
    waited_sec: float = 0.0
    expires_in_sec: float = 0.0
    query: str = ""
    others: int = 0
    # The others that fit this ticket in every way, taken two at a time.
    candidates: int = 0
    players_needed: int = 0
    players_available: int = 0
    clauses: list[ClauseCount] = []
    refused_by: int = 0
    refusals: list[Refusal] = []
    rules: list[RuleCount] = []
    missing_properties: list[MissingProperty] = []
    obstacles: list[Obstacle] = []
    next_rung: NextRung | None = None
    # How the wait ends: by the rest of the file or, live, if nothing else arrives.
    outcome: Status | None = None
    # Where the id was a lobby's.
    lobby: Lobby | None = None
    # Of a ticket with `queues`: the one that it is held for, and an explanation for each of them.
    # The fields above are then of the one that it is held for, or else of the first.
    held_for: str | None = None
    queues: list["Explanation"] = []
