"""A lobby's life, from outcomes and from what was committed with them. A request proves nothing."""

from collections.abc import Sequence

from msgspec.structs import asdict

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import StoredTicket, from_json
from evenmatch.gateway.questions import outcomes
from evenmatch.gateway.questions.matches import MatchView, RatingChange, match_view
from evenmatch.gateway.questions.tickets import seatings
from evenmatch.schemas.counted import counted_ratings, role_means
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import (
    Abort,
    Assignment,
    Backfill,
    BackfillRequest,
    Lobby,
    LobbyState,
    Outcome,
    RangeRung,
    Result,
    Ticket,
)

LOBBIES_PER_READ = 500
_ABORT_SEC = Limits().abort_sec


class LobbyView(Lobby, frozen=True, tag="lobby", kw_only=True):
    """The lobby as it formed, and what has become of it.

    `roster` is each team's players now. `outcomes` are oldest first, and include refusals.
    `role_means` has each team's mean rating in each role, with party bonuses, as it formed.
    """

    state: LobbyState
    roster: list[list[str]]
    left: list[str]
    role_means: dict[str, list[float]]
    connection: str | None
    backfills: list[Backfill]
    abort: Abort | None
    result: Result | None
    rating_changes: list[RatingChange]
    outcomes: list[Outcome]


def lobby_view(db: Connection, lobby_id: str) -> LobbyView | None:
    known = seatings(db, [lobby_id]).get(lobby_id)
    if not known or not isinstance(lobby := known[0], Lobby):
        return None
    own, matches = outcomes.stored(db, "lobby_id = ?", lobby_id), _matches(db, lobby_id)
    refunds = [each for match in matches for each in match.outcomes if each.lobby_id is None]
    leaves = [each for each in own if each.of == "leave" and each.done and not each.repeat]
    assigned = db.value("SELECT body FROM lobby_news WHERE lobby_id = ?", lobby_id)
    connections = [from_json(assigned, Assignment).connection] if assigned else []
    connections += [each.connection or "" for each in own if each.of == "assignment" and each.done]
    abort = _abort(db, lobby, own)
    return LobbyView(
        **asdict(lobby),
        state="aborted" if abort else _state(own, matches, bool(connections)),
        roster=_roster(known[-1], leaves),
        left=[player for each in leaves for player in each.players],
        role_means=role_means(lobby.teams, counted_ratings(lobby)),
        connection=connections[-1] if connections else None,
        backfills=[each for each in known if isinstance(each, Backfill)],
        abort=abort,
        result=matches[0].result if matches else None,
        rating_changes=matches[0].rating_changes if matches else [],
        outcomes=sorted(own + refunds, key=lambda each: each.at),
    )


def pools_of(db: Connection, lobby_ids: Sequence[str]) -> list[str | None]:
    pools = dict(db.among("SELECT lobby_id, pool FROM seatings WHERE lobby_id IN", set(lobby_ids)))
    return [pools.get(lobby_id) for lobby_id in lobby_ids]


def matchers_backfill(db: Connection, row: StoredTicket) -> Ticket | None:
    """No topic has a backfill that the matcher made itself. This is enough to explain it."""
    players = from_json(row.players, tuple[str, ...])
    lobby_id = db.value(
        "SELECT lobby_id FROM mentions WHERE player = ? AND lobby_id IS NOT NULL "
        "AND is_theirs = 1 AND at <= ? ORDER BY at DESC LIMIT 1",
        *(players[0], row.at),
    )
    if row.size or not lobby_id or (lobby := lobby_view(db, lobby_id)) is None:
        return None
    teams = tuple(tuple(team) for team in lobby.roster)
    seated = tuple(player for team in teams for player in team)
    seats = sum(len(team.players) + team.open_seats for team in lobby.teams)
    return Ticket(
        row.ticket_id,
        seated,
        pool=row.pool,
        queue=row.queue,
        ranges=(RangeRung(0.0, len(seated) + 1, max(seats, len(seated) + 1)),),
        backfill=BackfillRequest(lobby_id, teams, lobby.region),
    )


def formed_after(db: Connection, event_id: int) -> list[tuple[int, str, str, str]]:
    """The next few lobbies: each one's id in the stream, pool, queue and record."""
    return db.all(
        "SELECT event_id, pool, queue, body FROM seatings WHERE event_id > ? "
        f"ORDER BY event_id LIMIT {LOBBIES_PER_READ}",
        event_id,
    )


def _matches(db: Connection, lobby_id: str) -> list[MatchView]:
    """Those whose result counted, and named this lobby."""
    sql = "SELECT match_id, ladder FROM results WHERE lobby_id = ? ORDER BY at, event_id LIMIT 100"
    found = (match_view(db, *name) for name in dict.fromkeys(db.all(sql, lobby_id)))
    return [each for each in found if each and each.lobby_id == lobby_id]


def _abort(db: Connection, lobby: Lobby, own: list[Outcome]) -> Abort | None:
    for each in own:
        if each.of == "abort" and each.done:
            return Abort(lobby.lobby_id, lobby.pool, each.players, each.note)
    # Tickets that returned prove it too, unless so late that it may be others under the same ids.
    returned = db.among("SELECT pool, at FROM stand_ins WHERE ticket_id IN", lobby.tickets)
    if any(pool == lobby.pool and 0 <= at - lobby.at <= _ABORT_SEC for pool, at in returned):
        return Abort(lobby.lobby_id, lobby.pool)
    return None


def _state(own: list[Outcome], matches: list[MatchView], has_server: bool) -> LobbyState:
    if matches and all(each.state == "void" for each in matches):
        return "void"
    if matches or any(each.state == "finished" for each in own):
        return "finished"
    return "assigned" if has_server else "formed"


def _roster(last_seating: Lobby | Backfill, leaves: list[Outcome]) -> list[list[str]]:
    """As the matcher last told it."""
    for leave in reversed(leaves):
        if leave.teams is not None and leave.at > last_seating.at:
            return [list(team) for team in leave.teams]
    return [team.players for team in last_seating.teams]
