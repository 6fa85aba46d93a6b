"""A lobby's cost on one scale for both arms: that of the current settings' weights.

A lobby's own `costs` would not do. They are in its arm's weights, count live form as its arm does,
and are empty with no target wait. So the main terms are measured from who plays where. The rest
count only where both arms price them, and by the same rule.
"""

from collections.abc import Sequence

from evenmatch.matcher.rules.region import UNMEASURED_LAG_MS
from evenmatch.schemas.concessions import deviation_of, lag_ms, places_down
from evenmatch.schemas.counted import counted_ratings
from evenmatch.schemas.queue_settings import COST_WEIGHTS, QueueSettings
from evenmatch.schemas.records import Lobby, Ticket

_MEASURED = ("spread", "gap", "ping", "off_role", "open_seat")


class Yardstick:
    """For one queue."""

    def __init__(self, current: QueueSettings, trial: QueueSettings) -> None:
        self._weights = weights = COST_WEIGHTS | current.costs
        self._roles = {*current.roles, *trial.roles}
        self._is_rated = bool(current.rated_by and trial.rated_by)
        trials = COST_WEIGHTS | trial.costs
        # By term, what turns the trial's points into the current's.
        self._rescaled = {
            term: weight / trials[term]
            for term, weight in weights.items()
            if current.target_wait_sec and trial.target_wait_sec
            if weight and trials.get(term) and term not in _MEASURED
            if current.rules.get(term) == trial.rules.get(term)
        }

    def cost(self, lobby: Lobby, tickets: Sequence[Ticket]) -> float:
        """In rating points for the mean player."""
        players = sum(len(team.players) for team in lobby.teams)
        figures = {
            "ping": sum(_total_lag_ms(each, lobby.region) for each in tickets) / players,
            "off_role": sum(places_down(lobby, tickets, self._roles)) / players,
            "open_seat": float(sum(team.open_seats for team in lobby.teams)),
        }
        if self._is_rated:
            figures["spread"], figures["gap"] = _spread_and_gap(lobby)
        measured = sum(self._weights[term] * figure for term, figure in figures.items())
        return measured + sum(
            lobby.costs.get(term, 0.0) * (factor if lobby.arm == "trial" else 1.0)
            for term, factor in self._rescaled.items()
        )


def _spread_and_gap(lobby: Lobby) -> tuple[float, float]:
    rating_of = counted_ratings(lobby)
    teams = [team.players for team in lobby.teams if team.players]
    means = [sum(rating_of[player] for player in team) / len(team) for team in teams]
    return deviation_of(rating_of.values()), max(means) - min(means)


def _total_lag_ms(ticket: Ticket, region: str | None) -> float:
    """Over all its players, as the matcher prices it."""
    if not ticket.pings:
        return 0.0
    lag = lag_ms(ticket, region)
    return len(ticket.players) * (UNMEASURED_LAG_MS if lag is None else lag)
