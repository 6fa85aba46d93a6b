"""What one lobby adds to a run's figures: how even it is, and what it costs its players."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from evenmatch.schemas.concessions import deviation_of, lag_ms, places_down
from evenmatch.schemas.counted import counted_ratings, role_means
from evenmatch.schemas.records import Lobby, Team, Ticket
from evenmatch.sim.game import Game

Values = dict[str, list[float]]


def lobby_values(lobby: Lobby, tickets: Sequence[Ticket], game: Game | None) -> Values:
    """By name, a value for the lobby or one for each player of `tickets`. A replay has no game."""
    values: Values = defaultdict(list)
    values["quality"] = [lobby.quality]
    values["open_seats"] = [sum([team.open_seats for team in lobby.teams])]
    teams = [team for team in lobby.teams if team.players]
    roles = {role for team in teams for role in team.roles.values()}
    means = [team.rating for team in teams if team.rating is not None]
    values["gap"] = _gap(means)
    if game:
        values["true_gap"] = _gap(game.strengths)
    if game and roles:
        levels = {p.name: level for side in game.sides for p, level in side.levels.items()}
        values["true_role_gap"] = _role_gap(teams, levels)
    if means:
        ratings = counted_ratings(lobby)
        by_team = [[ratings[player] for player in team.players] for team in teams]
        values["spread"] = [max([max(team) - min(team) for team in by_team])]
        if roles:
            values["role_gap"] = _role_gap(teams, ratings)
        _add_costs(values, lobby, tickets, deviation_of(ratings.values()) + max(means) - min(means))
        if roles:
            values["off_role"] = [places > 0 for places in places_down(lobby, tickets, roles)]
    return values


def _gap(means: Sequence[float]) -> list[float]:
    return [max(means) - min(means)] if len(means) > 1 else []


def _role_gap(teams: Sequence[Team], levels: Mapping[str, float]) -> list[float]:
    """The gap between the teams' means in one role, averaged over the roles."""
    gaps = [gap for each in role_means(teams, levels).values() for gap in _gap(each)]
    return [fmean(gaps)] if gaps else []


def _add_costs(values: Values, lobby: Lobby, tickets: Sequence[Ticket], unevenness: float) -> None:
    """One yardstick for all settings, whatever weights their own `costs` have."""
    for ticket in tickets:
        lag = lag_ms(ticket, lobby.region)
        if lag is not None:
            values["lag"] += [lag] * len(ticket.players)
        values["cost"] += [unevenness + (lag or 0.0)] * len(ticket.players)
