"""Assignments, aborts, leaves and finishes. Each is done or refused whole, and gets an outcome."""

from typing import Any

from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets import reasons
from evenmatch.matcher.tickets.aborts import return_tickets
from evenmatch.matcher.tickets.backfills import as_asked
from evenmatch.matcher.tickets.conduct import give_head_starts, pardon_leavers, punish_leavers
from evenmatch.matcher.tickets.events import Events
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.lobby_states import LOBBY_MOVES
from evenmatch.matcher.tickets.lobby_table import MOST_LEAVERS
from evenmatch.matcher.tickets.memory import veiled
from evenmatch.matcher.tickets.seats import KnownLobby, teams_without, without_players
from evenmatch.schemas.records import (
    Abort,
    Assignment,
    Finish,
    Formation,
    Leave,
    LobbyCommand,
    LobbyState,
    Outcome,
    Result,
)

# Why a command is refused, besides the state of its lobby.
UNKNOWN_LOBBY = "unknown_lobby"
TOO_LATE = "too_late"
ASSIGNED = "assigned"
NOT_IN_LOBBY = "not_in_lobby"
TEAMS_UNKNOWN = "teams_unknown"

# What a command adds to its outcome, by field.
Facts = dict[str, Any]
_REPEAT: Facts = {"repeat": True}


class _RefusedError(Exception):
    """Raised before anything has changed."""

    def __init__(self, code: str, words: str) -> None:
        self.facts: Facts = {"done": False, "code": code, "reason": words}


def obey(lifecycle: Lifecycle, command: LobbyCommand, now: float, events: Events) -> None:
    try:
        facts = _do(lifecycle, command, now, events)
    except _RefusedError as refusal:
        facts = refusal.facts
    lobby = lifecycle.book.lobbies.by_id.get(command.lobby_id)
    events.outcomes.append(replace(_outcome(command, now), state=lobby and lobby.state, **facts))


def hear_result(lifecycle: Lifecycle, result: Result, now: float, events: Events) -> None:
    """It finishes its lobby, and tells who left. The result itself is answered by ratings."""
    lobby: KnownLobby = lifecycle.book.lobbies.by_id[result.lobby_id or ""]
    played = {*lobby.players(), *dict(lobby.played)}.difference(lobby.left)
    leavers = [player for player in result.left if player in played]
    cools_until = punish_leavers(lifecycle, lobby, leavers, now, events)
    if result.void:
        give_head_starts(lifecycle, lobby, result.left, now)
    if lobby.is_running() or cools_until:
        obey(lifecycle, Finish(lobby.lobby_id, lifecycle.book.pool, result.at), now, events)
        told = {"match_id": result.match_id or None, "cools_until": cools_until}
        events.outcomes[-1] = replace(events.outcomes[-1], **told)


def _outcome(command: LobbyCommand, now: float) -> Outcome:
    facts: Facts = {"id": command.lobby_id, "sent_at": command.at, "pool": command.pool}
    match command:
        case Assignment():
            facts["connection"] = command.connection
        case Abort():
            facts |= {"players": command.except_, "note": command.reason}
        case Leave():
            facts["id"] = command.leave_id or command.lobby_id
    return Outcome(_name_of(command), at=now, done=True, lobby_id=command.lobby_id, **facts)


def _name_of(command: LobbyCommand) -> Any:
    return command.__struct_config__.tag


def _do(lifecycle: Lifecycle, command: LobbyCommand, now: float, events: Events) -> Facts:
    book = lifecycle.book
    lobby: KnownLobby | None = book.lobbies.by_id.get(command.lobby_id)
    if lobby is None:
        if not (isinstance(command, Leave) and command.formation):
            window_sec = book.queues.settings.limits.ticket_memory_sec
            raise _RefusedError(
                UNKNOWN_LOBBY,
                f"pool {book.pool!r} has heard of no lobby {command.lobby_id!r} "
                f"in the last {window_sec:g} s (limits.ticket_memory_sec)",
            )
        lobby = KnownLobby(command.lobby_id, command.formation.queue, now)
    if isinstance(command, Leave) and _has_acted(command, lobby):
        return _REPEAT | _roster(lifecycle, lobby)
    state = LOBBY_MOVES[lobby.state].get(_name_of(command))
    if state is None:
        ended = "has finished" if lobby.state == "finished" else "was aborted"
        raise _RefusedError(lobby.state, f"the lobby {ended}")
    if not lobby.is_running():
        return _REPEAT
    match command:
        case Assignment():
            return _assign(lifecycle, lobby, command, now, events)
        case Abort():
            return _abort(lifecycle, lobby, command, state, now, events)
        case Leave():
            return _leave(lifecycle, lobby, command, now, events)
        case Finish():
            _end(lifecycle, lobby, state, now, events)
            return {}


def _has_acted(leave: Leave, lobby: KnownLobby) -> bool:
    """An id that held an erased player's name is kept as its digest."""
    if leave.leave_id is None:
        return False
    return leave.leave_id in lobby.leave_ids or veiled(leave.leave_id) in lobby.leave_ids


def _assign(
    lifecycle: Lifecycle, lobby: KnownLobby, assignment: Assignment, now: float, events: Events
) -> Facts:
    if assignment.connection == lobby.connection:
        return _REPEAT
    _need_no_server(lobby, assignment)
    lobby.assign(assignment.connection, now)
    lifecycle.book.lobbies.keep(lobby, now)
    lifecycle.book.memory.note_server(lobby.lobby_id, assignment.connection, now)
    events.statuses += [seat.status("assigned", lobby, now) for seat in lobby.seats]
    return {}


def _need_no_server(lobby: KnownLobby, command: Assignment | Abort) -> None:
    if command.if_unassigned and lobby.state == "assigned":
        raise _RefusedError(ASSIGNED, "the lobby already has a server")


def _abort(
    lifecycle: Lifecycle,
    lobby: KnownLobby,
    abort: Abort,
    state: LobbyState,
    now: float,
    events: Events,
) -> Facts:
    _need_no_server(lobby, abort)
    abort_sec = lifecycle.book.queues.settings.limits.abort_sec
    seated_at = [seat.at for seat in lobby.seats] + [at for _, at in lobby.played]
    if max(seated_at, default=now) + abort_sec < now:
        words = f"its last seat was taken over {abort_sec:g} s ago (limits.abort_sec)"
        raise _RefusedError(TOO_LATE, f"the lobby can no longer be aborted: {words}")
    _end(lifecycle, lobby, state, now, events)
    cools_until = pardon_leavers(lifecycle, lobby, abort.except_, now, events)
    give_head_starts(lifecycle, lobby, abort.except_, now)
    returned = return_tickets(lifecycle, lobby, abort, now, events)
    return {"counts": {"returned": returned}, "cools_until": cools_until}


def _end(
    lifecycle: Lifecycle, lobby: KnownLobby, state: LobbyState, now: float, events: Events
) -> None:
    if backfill := lifecycle.book.backfills.get(lobby.lobby_id):
        lifecycle.end([backfill], "cancelled", reasons.lobby_ended(state), now, events)
    lifecycle.book.lobbies.end(lobby, state, now)


def _leave(
    lifecycle: Lifecycle, lobby: KnownLobby, leave: Leave, now: float, events: Events
) -> Facts:
    table = lifecycle.book.lobbies
    formation = _formation_to_learn(lifecycle, lobby, leave)
    present = {*lobby.players(), *(p for team in formation.teams for p in team)}
    # A name that the lobby does not know may be that of a player who was erased.
    unnamed = len(set(leave.players).difference(present, lobby.left, dict(lobby.played)))
    if unnamed > len(lobby.nameless):
        raise _RefusedError(NOT_IN_LOBBY, "it names a player who was never in the lobby")
    if lobby.lobby_id not in table.by_id:
        table.add(lobby)
    if formation.teams:
        lobby.teams = teams_without(formation.teams, lobby.left)
        lobby.region, lobby.roles = formation.region, formation.roles or None
    leavers = [p for p in dict.fromkeys(leave.players) if p in present and p not in lobby.left]
    if leave.leave_id is not None:
        lobby.leave_ids = (*lobby.leave_ids, leave.leave_id)[-MOST_LEAVERS:]
    table.touch(lobby, now)
    if not (leavers or unnamed):
        return _REPEAT | _roster(lifecycle, lobby)
    if leave.refill:
        lobby.wanted = max(lobby.wanted, lobby.size()) + unnamed
    else:
        lobby.wanted = max(lobby.wanted - len(leavers), 0)
    lobby.nameless = lobby.nameless[unnamed:]
    lobby.left = (*lobby.left, *leavers)[-MOST_LEAVERS:]
    table.unseat(lobby, set(leavers))
    cools_until = punish_leavers(lifecycle, lobby, leavers, now, events)
    if not lobby.players():
        _end(lifecycle, lobby, "finished", now, events)
    elif backfill := lifecycle.book.backfills.get(lobby.lobby_id):
        _shorten_roster(lifecycle, backfill, leave, now, events)
    elif leave.refill and (ticket := lifecycle.backfills.own_ticket(lobby, None, now)):
        lifecycle.admit_all([ticket], now, events)
    return {"players": tuple(leavers), "cools_until": cools_until} | _roster(lifecycle, lobby)


def _formation_to_learn(lifecycle: Lifecycle, lobby: KnownLobby, leave: Leave) -> Formation:
    """One with no teams, if there is nothing to learn."""
    nothing = Formation(lobby.queue, ())
    if lobby.teams is not None:
        return nothing
    settings = lifecycle.book.queues.settings
    if leave.formation and leave.formation.teams:
        most, teams = settings.limits.lobby_players, leave.formation.teams
        if max(len(teams), sum(map(len, teams)), len(leave.formation.roles)) > most:
            words = f"its formation lists over {most} players (limits.lobby_players)"
            raise _RefusedError(reasons.INVALID, words)
        return leave.formation
    if not leave.refill:
        return nothing
    queue = settings.queues.get(lobby.queue)
    if queue and queue.team_count == 1 and not queue.roles and queue.max_ping_ms is None:
        return Formation(lobby.queue, (tuple(lobby.players()),))
    raise _RefusedError(TEAMS_UNKNOWN, "the lobby's teams are not known: send its `formation` too")


def _shorten_roster(
    lifecycle: Lifecycle, backfill: Entry, leave: Leave, now: float, events: Events
) -> None:
    """The open backfill goes on under its id. The matcher's own gets its whole patience anew."""
    asked = without_players(as_asked(backfill), leave.players)
    if backfill.is_automatic() and leave.refill:
        settings = lifecycle.book.queues.settings
        patience_sec = now - backfill.since + settings.queues[asked.queue].patience_sec
        asked = replace(asked, patience_sec=min(patience_sec, settings.limits.patience_sec))
    lifecycle.change_roster(backfill, asked, now, events)


def _roster(lifecycle: Lifecycle, lobby: KnownLobby) -> Facts:
    backfill = lifecycle.book.backfills.get(lobby.lobby_id)
    return {"teams": lobby.teams, "backfill_id": backfill and backfill.ticket_id}
