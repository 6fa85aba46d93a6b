"""Whether a lobby counts each player at the right rating, and keeps its queue's limits on them.

Every simulated player brings their own ratings and sends no telemetry. So all that a team's rating
may hold beyond those is the party bonus that the lobby states.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean

from evenmatch.schemas.queue_settings import Loosening, QueueSettings, rungs
from evenmatch.schemas.records import Backfill, Lobby, Team, Ticket

ROUNDING_POINTS = 0.05
ROUNDING_SEC = 0.01


def miscounted(seating: Lobby | Backfill, tickets: Mapping[str, Ticket]) -> Iterator[str]:
    """`tickets` are by the id under which each was seated."""
    name = f"lobby {seating.lobby_id}"
    role_of = {player: role for team in seating.teams for player, role in team.roles.items()}
    for seat in seating.details:
        if len(seat.players) == 1 and seat.party_bonus:
            yield f"{name} gives a party's bonus to {seat.players[0]}, who came alone"
        if (ticket := tickets.get(seat.ticket_id)) is None:
            continue
        for player, counted in seat.ratings.items():
            own = _rating_in_role(ticket, player, role_of.get(player))
            if own is not None and abs(counted - own) > ROUNDING_POINTS:
                role = f" as {role_of[player]}" if player in role_of else ""
                yield f"{name} counts {player}{role} at {counted:g}, and their ticket says {own:g}"
    if isinstance(seating, Lobby):
        for team, strength in _strengths(seating):
            if team.rating is None or abs(team.rating - strength) > ROUNDING_POINTS:
                yield f"{name} rates a team {team.rating}, and its players come to {strength:g}"


def over_its_limits(lobby: Lobby, queue: QueueSettings) -> Iterator[str]:
    name = f"lobby {lobby.lobby_id}"
    if lobby.mode != queue.mode:
        yield f"{name} has the mode {lobby.mode}, and its queue has {queue.mode}"
    waited_sec = max(seat.waited_sec for seat in lobby.details)
    gap = _gap([strength for _, strength in _strengths(lobby)])
    if _exceeds(gap, queue.max_team_gap, waited_sec):
        yield f"the teams of {name} are {gap:.0f} apart, over max_team_gap"
    for role, means in _means_by_role(lobby).items():
        if _exceeds(gap := _gap(means), queue.max_role_gap, waited_sec):
            yield f"the teams of {name} are {gap:.0f} apart as {role}, over max_role_gap"


def _rating_in_role(ticket: Ticket, player: str, role: str | None) -> float | None:
    by_role = (ticket.role_ratings or {}).get(player, {})
    return by_role[role] if role in by_role else (ticket.ratings or {}).get(player)


def _counted(lobby: Lobby) -> dict[str, float]:
    """By player. It is empty in a queue with no ratings."""
    return {
        player: rating + seat.party_bonus
        for seat in lobby.details
        for player, rating in seat.ratings.items()
    }


def _strengths(lobby: Lobby) -> list[tuple[Team, float]]:
    counted = _counted(lobby)
    rated = (team for team in lobby.teams if team.players and counted.keys() >= {*team.players})
    return [(team, fmean(counted[player] for player in team.players)) for team in rated]


def _means_by_role(lobby: Lobby) -> dict[str, list[float]]:
    ratings = _counted(lobby)
    means = defaultdict(list)
    for team in lobby.teams:
        in_role = defaultdict(list)
        for player in team.roles.keys() & ratings.keys():
            in_role[team.roles[player]].append(ratings[player])
        for role in sorted(in_role):
            means[role].append(fmean(in_role[role]))
    return means


def _gap(means: list[float]) -> float:
    return max(means) - min(means) if means else 0.0


def _exceeds(gap: float, limit: Loosening, waited_sec: float) -> bool:
    reached = [rung.value for rung in rungs(limit) if rung.at_sec <= waited_sec + ROUNDING_SEC]
    return bool(reached) and gap > reached[-1] + ROUNDING_POINTS
