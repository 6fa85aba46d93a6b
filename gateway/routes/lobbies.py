"""A lobby: its server, its leavers and empty seats, and its end."""

import time
from hashlib import sha256
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from evenmatch.gateway import events
from evenmatch.gateway.database.rows import ERASED
from evenmatch.gateway.questions import lobbies, outcomes, tickets
from evenmatch.gateway.questions.lobbies import LobbyView
from evenmatch.gateway.routes.bodies import (
    CommandReceipt,
    EventId,
    Note,
    record,
    send_command,
    send_result,
    shaped_like,
)
from evenmatch.gateway.routes.tickets import TicketReceipt, submit
from evenmatch.gateway.state import Gateway
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.gateway.web.routing import Events, Fields, Routes
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import (
    Abort,
    Assignment,
    Backfill,
    Finish,
    Leave,
    Lobby,
    LobbyCommand,
    Name,
    Result,
    ResultTeam,
    Ticket,
)
from evenmatch.schemas.rehearsals import needs_no_server
from evenmatch.streams.client.building import backfill_ticket, leave_of
from evenmatch.streams.client.results import result_fields

routes = Routes()

# How long a request for a backfill waits to hear which ticket the matcher made for it.
MATCHER_SEC = 10.0
_ADDRESSED = {"lobby_id", "pool"}
LobbyAssignment: Any = shaped_like(Assignment, "LobbyAssignment", _ADDRESSED)
LobbyAbort: Any = shaped_like(Abort, "LobbyAbort", _ADDRESSED)
LobbyLeave: Any = shaped_like(Leave, "LobbyLeave", _ADDRESSED)
LobbyFinish: Any = shaped_like(Finish, "LobbyFinish", _ADDRESSED)
LobbyBackfill: Any = shaped_like(
    Ticket, "LobbyBackfill", {"ticket_id", "players", "pool", "queue"}, left=tuple[Name, ...]
)
LobbyTeam: Any = shaped_like(ResultTeam, "LobbyTeam", {"players"})
LobbyResult: Any = shaped_like(
    Result, "LobbyResult", {"match_id", "ladder"}, teams=tuple[LobbyTeam, ...]
)
S = TypeVar("S", bound=Lobby | Backfill)


@routes.add("GET /v1/lobbies/events", "read")
async def follow_lobbies(
    gateway: Gateway,
    pool: Name | None = None,
    queue: Name | None = None,
    last_event_id: EventId | None = None,
) -> Events[Lobby]:
    """New lobbies, from now or from after `Last-Event-ID`.

    A rehearsal's lobbies come only if `pool` names theirs.
    """

    def is_wanted(its_pool: str, its_queue: str) -> bool:
        in_pool = its_pool == pool if pool else not needs_no_server(its_pool)
        return in_pool and queue in (None, its_queue)

    if last_event_id is None:
        stored = await gateway.database.read(lambda db: db.value("SELECT last_lobby FROM progress"))
        # A database that is far behind has yet to store lobbies that are long over.
        is_behind = gateway.stale_sec > outcomes.SKEW_SEC
        last_event_id = max(stored, int((time.time() - outcomes.SKEW_SEC) * 1e6) * is_behind)
    return Events(events.of_lobbies(gateway, is_wanted, last_event_id))


@routes.add("GET /v1/lobbies/{lobby_id}", "read", refusals=(404,))
async def get_lobby(gateway: Gateway, lobby_id: Name) -> LobbyView:
    """A lobby as it formed, with its state, server, backfills, result and outcomes."""
    return await gateway.find("such lobby", lobbies.lobby_view, lobby_id)


@routes.add("POST /v1/lobbies/{lobby_id}/assignment", "service", 202, (404,))
async def assign_server(
    gateway: Gateway, lobby_id: Name, body: Fields[LobbyAssignment]
) -> CommandReceipt:
    """Tell a lobby's tickets where to connect."""
    return await _send_to_its_pool(gateway, record(Assignment, body, lobby_id=lobby_id), body)


@routes.add("POST /v1/lobbies/{lobby_id}/abort", "service", 202, (404,))
async def abort_lobby(
    gateway: Gateway, lobby_id: Name, body: Fields[LobbyAbort], note: Note | None = None
) -> CommandReceipt:
    """Give a lobby up. Its tickets return with their wait, but for those of `except`."""
    return await _send_to_its_pool(gateway, record(Abort, body, lobby_id=lobby_id), body)


@routes.add("POST /v1/lobbies/{lobby_id}/finish", "service", 202, (404,))
async def finish_lobby(
    gateway: Gateway, lobby_id: Name, body: Fields[LobbyFinish], note: Note | None = None
) -> CommandReceipt:
    """The game is over: no one joins it, and it cannot be aborted.

    A result that names the lobby does this too.
    """
    return await _send_to_its_pool(gateway, record(Finish, body, lobby_id=lobby_id), body)


@routes.add("POST /v1/lobbies/{lobby_id}/result", "service", 202, (404,))
async def report_lobby_result(
    gateway: Gateway, lobby_id: Name, body: Fields[LobbyResult]
) -> CommandReceipt:
    """Rate a lobby's game, and finish it. `teams`, in the lobby's order, need only their `rank`.

    The lobby gives the ladder, the mode, each team's players, roles and parties, and who joined or
    left. The body's fields are laid over those, and its `left` is added to the lobby's. The
    `match_id` is by default the lobby's id.
    """
    gateway.outbox.require_kafka()
    # A backfill that the database has yet to read would be missing from the result for good.
    lobby = await gateway.find_current("such lobby", lobbies.lobby_view, lobby_id)
    given = {name: value for name, value in body.items() if value is not None}
    backfills = [_without_erased(each) for each in lobby.backfills]
    leavers = set(lobby.left).difference(*lobby.roster)
    formed = _without_erased(lobby)
    fields = result_fields(formed, given.get("teams", ()), backfills, given, leavers)
    result = _with_stand_ins(record(Result, fields, lobby_id=lobby_id), lobby, given["teams"])
    return await send_result(gateway, result, lobby.pool)


def _with_stand_ins(result: Result, lobby: LobbyView, given: list[dict[str, Any]]) -> Result:
    """An erased player's seat counts as a bot's, or their team would be rated as a player short."""
    teams = list(result.teams)
    for number, (team, seated) in enumerate(zip(result.teams, _last_seating(lobby).teams)):
        if given[number].get("players") is None:
            teams[number] = replace(team, bots=team.bots + seated.players.count(ERASED))
    return replace(result, teams=tuple(teams))


@routes.add("POST /v1/lobbies/{lobby_id}/leave", "service", 202, (404,))
async def leave_lobby(
    gateway: Gateway, lobby_id: Name, body: Fields[LobbyLeave], note: Note | None = None
) -> CommandReceipt:
    """These players have left a running lobby. With `refill`, the matcher asks for as many."""
    leave = record(Leave, body, lobby_id=lobby_id)
    lobby: LobbyView | None
    if body.get("pool") is None:
        lobby = await _lobby(gateway, lobby_id)
    elif not (
        lobby := await gateway.if_at_hand(gateway.database.read(lobbies.lobby_view, lobby_id))
    ):
        return await send_command(gateway, leave)
    pool = body.get("pool") or lobby.pool
    formation = leave.formation or _leave(lobby, leave.players, leave.refill).formation
    return await send_command(gateway, replace(leave, pool=pool, formation=formation))


@routes.add("POST /v1/lobbies/{lobby_id}/backfill", "service", 202, (404, 409))
async def request_backfill(
    gateway: Gateway, lobby_id: Name, body: Fields[LobbyBackfill]
) -> TicketReceipt:
    """Ask for players to take the seats of those who `left`.

    With only `left` this is a leave, and the answer names the ticket that the matcher made for it.
    Any other field is laid over a backfill ticket that is made from the lobby. Then the default
    `ticket_id` comes from the request, so give your own to ask the same thing a second time.
    """
    asked = sha256(msgspec.json.encode([lobby_id, body], order="sorted")).hexdigest()[:24]
    given = {name: value for name, value in body.items() if value is not None}
    try:
        left = msgspec.convert(given.pop("left", ()), tuple[Name, ...])
        ticket_id = msgspec.convert(given.get("ticket_id", f"backfill-{asked}"), Name)
    except msgspec.ValidationError as error:
        raise RecordError(f"invalid `left` or `ticket_id`: {error}") from None
    if left and not given:
        return await _refill(gateway, await _lobby(gateway, lobby_id), left)
    fields, leaves = given | {"ticket_id": ticket_id}, []
    if "backfill" not in fields or "players" not in fields:
        lobby = await _lobby(gateway, lobby_id)
        # The request that this repeats may have been met, and the leavers' seats taken.
        if await gateway.database.read(tickets.find, ticket_id, lobby.pool):
            return TicketReceipt(ticket_id, lobby.pool)
        seating = _without_erased(_last_seating(lobby))
        fields = msgspec.to_builtins(backfill_ticket(seating, left, fields))
        if left:
            leaves = [_leave(lobby, left, refill=False)]
    ticket = record(Ticket, fields)
    if ticket.backfill is None or ticket.backfill.lobby_id != lobby_id:
        raise RecordError(f"`backfill.lobby_id` must be {lobby_id!r}")
    return await submit(gateway, ticket, leaves)


async def _refill(gateway: Gateway, lobby: LobbyView, left: tuple[str, ...]) -> TicketReceipt:
    sent = await send_command(gateway, _leave(lobby, left, refill=True))
    answers = await gateway.wait_for(MATCHER_SEC, outcomes.of_command, sent.of, sent.id, 0.0)
    if not answers:
        raise RefusalError(503, "Kafka has the leave, and no matcher has answered it yet")
    if not (answer := answers[0]).done:
        status = 422 if answer.code == "not_in_lobby" else 409
        raise RefusalError(status, answer.reason or "the matcher refused it")
    # If it is a repeat, the ticket that was made the first time may have been met since.
    earlier = await gateway.database.read(outcomes.stored, "lobby_id = ?", lobby.lobby_id)
    made = (each for each in reversed(earlier) if not set(left).isdisjoint(each.players))
    for outcome in (answer, *made):
        if outcome.backfill_id:
            return TicketReceipt(outcome.backfill_id, lobby.pool)
    raise RefusalError(409, "they have left, and no one is left to play with those who would join")


def _last_seating(lobby: LobbyView) -> Lobby | Backfill:
    return lobby.backfills[-1] if lobby.backfills else lobby


def _without_erased(seating: S) -> S:
    """The matcher keeps their seats."""
    teams = [
        replace(
            team,
            players=[each for each in team.players if each != ERASED],
            roles={each: role for each, role in team.roles.items() if each != ERASED},
        )
        for team in seating.teams
    ]
    return replace(seating, teams=teams)


def _leave(lobby: LobbyView, players: tuple[str, ...], refill: bool) -> Leave:
    """It quotes the matcher's last roster, for a game that has outlasted the matcher's memory."""
    seating = _without_erased(_last_seating(lobby))
    teams = [
        replace(team, players=[each for each in now if each != ERASED])
        for team, now in zip(seating.teams, lobby.roster)
    ]
    return leave_of(replace(seating, teams=teams), players, refill)


async def _send_to_its_pool(
    gateway: Gateway, command: LobbyCommand, body: dict[str, Any]
) -> CommandReceipt:
    if body.get("pool") is None:
        gateway.outbox.require_kafka()
        pool = await gateway.find_by(
            "such lobby", lambda: gateway.lobby_pools.ask(command.lobby_id)
        )
        command = replace(command, pool=pool)
    return await send_command(gateway, command)


async def _lobby(gateway: Gateway, lobby_id: str) -> LobbyView:
    gateway.outbox.require_kafka()
    return await get_lobby(gateway, lobby_id)
