"""The records that the clients send, from what their callers give. No I/O."""

import uuid
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import (
    Abort,
    Backfill,
    BackfillRequest,
    Formation,
    Leave,
    Lobby,
    Record,
    Ticket,
    Value,
)

R = TypeVar("R", bound=Record)
Fields = Mapping[str, Any]


def checked(record: R | Fields, kind: type[R]) -> R:
    """A Struct's constructor checks nothing, so typed records are validated like dicts."""
    name = kind.__name__.lower()
    if not isinstance(record, (dict, Value, Mapping)):
        raise RecordError(f"a {name} must be a dict or a record, not {type(record).__name__}")
    try:
        parsed = parse_record(msgspec.to_builtins(record), name)
    except TypeError as error:
        raise RecordError(f"invalid {name}: {error!s:.300}") from None
    if not isinstance(parsed, kind):
        raise RecordError(f"expected a {name}, not a {type(parsed).__name__.lower()}")
    return parsed


def checked_ticket(ticket: Ticket | Fields) -> Ticket:
    if isinstance(ticket, (dict, Mapping)):  # The first is by far the quicker to tell.
        ticket = {**ticket} if "ticket_id" in ticket else {"ticket_id": uuid.uuid4().hex, **ticket}
    return checked(ticket, Ticket)


def names(players: Iterable[str]) -> tuple[str, ...]:
    """One name alone is not taken for its letters."""
    return (players,) if isinstance(players, str) else tuple(players)


def abort_of(lobby: Lobby | Backfill, except_: Iterable[str], reason: str | None) -> Abort:
    return checked(Abort(lobby.lobby_id, lobby.pool, names(except_), reason), Abort)


def leave_of(
    lobby: Lobby | Backfill, players: Iterable[str], refill: bool, leave_id: str | None = None
) -> Leave:
    """The formation is for a matcher that has forgotten the lobby; any other ignores it."""
    teams = tuple(tuple(team.players) for team in lobby.teams)
    roles = {player: role for team in lobby.teams for player, role in team.roles.items()}
    leave = Leave(
        lobby.lobby_id,
        names(players),
        lobby.pool,
        refill,
        leave_id or uuid.uuid4().hex,
        formation=Formation(lobby.queue, teams, lobby.region, roles),
    )
    return checked(leave, Leave)


def backfill_ticket(lobby: Lobby | Backfill, left: Iterable[str], fields: Fields) -> Fields:
    """A request on the caller's own terms, for the seats of those who left or else the open ones.

    It only lists who is seated. The matcher knows what they asked for.
    """
    gone = set(names(left))
    if strangers := gone.difference(*(team.players for team in lobby.teams)):
        raise RecordError(f"{min(strangers)!r} is not in lobby {lobby.lobby_id}")
    teams = tuple(tuple(p for p in team.players if p not in gone) for team in lobby.teams)
    roles = {p: role for team in lobby.teams for p, role in team.roles.items() if p not in gone}
    revision = lobby.revision if isinstance(lobby, Backfill) else None
    least = most = sum(len(team.players) for team in lobby.teams)
    if not gone and (open_seats := sum(team.open_seats for team in lobby.teams)):
        least, most = least + 1, most + open_seats
    return {
        "players": [player for team in teams for player in team],
        "pool": lobby.pool,
        "queue": lobby.queue,
        "ranges": [{"at_sec": 0, "min": least, "max": most}],
        "backfill": BackfillRequest(lobby.lobby_id, teams, lobby.region, roles or None, revision),
        **fields,
    }


def backfill_records(
    lobby: Lobby | Backfill, left: Iterable[str], fields: Fields
) -> tuple[Leave | None, Ticket | None]:
    """With only `left`, a leave. With terms of the caller's own, a ticket, after any leave."""
    gone = names(left)
    if gone and not fields:
        return leave_of(lobby, gone, refill=True), None
    ticket = checked_ticket(backfill_ticket(lobby, gone, fields))
    return leave_of(lobby, gone, refill=False) if gone else None, ticket
