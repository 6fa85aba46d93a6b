"""A bank of Kalman-style skill filters, run side by side, one per column of each table.

Every filter holds a normal belief about each player, in log-odds, and a team plays at its players'
mean. Filters differ in two guesses about the game: how far skills spread, and how fast they drift.
The update is assumed-density filtering of a logistic outcome, as in Glickman's Glicko (1999).
"""

from collections.abc import Sequence
from math import exp, log, sqrt

from evenmatch.kernel.arrays import Floats, pack_floats, unpack_floats
from evenmatch.skill.ratings.model import capped
from evenmatch.skill.ratings.vectors import DOUBLE, floats_of, weighted

# Stored beliefs are laid out by this grid: to change it is to change the stored format.
# From a game of nearly pure luck to one of nearly pure skill, each with three rates of drift,
# staggered. A drift is the share of a newcomer's variance that comes back between two games.
FILTERS = 36
SPREADS = [0.25 * sqrt(2) ** (n // 3) for n in range(FILTERS)]
PRIORS = [spread * spread for spread in SPREADS]  # a newcomer's variances
PRIOR = floats_of(PRIORS)
DRIFTS = 6  # after so many filters they come round again
DRIFT = floats_of((0.0001, 0.004, 0.05, 0.0005, 0.015, 0.15))
# A ladder that `reads` has two more columns: its whole estimate, and the published ratings.
WHOLE = 36
PUBLISHED = 37
COLUMNS = 38

PROBIT_TO_LOGIT = 0.39269908169872414  # pi / 8


class Sides:
    """The teams of one match: a row of `COLUMNS` each, of which the first `columns` are in use."""

    __slots__ = ("columns", "doubt", "strength", "teams")

    def __init__(self, teams: int) -> None:
        self.teams: int = teams
        self.columns: int = FILTERS
        self.strength: Floats = Floats(teams * COLUMNS)
        # The variance of `strength`, times `PROBIT_TO_LOGIT`.
        self.doubt: Floats = Floats(teams * COLUMNS)

    def lift(self, team: int, log_odds: float) -> None:
        for column in range(self.columns):
            self.strength.at[team * COLUMNS + column] += log_odds

    def chances(self, weights: Floats, sharpness: float) -> list[list[float]]:
        """[i][j] is the chance that team i finishes above team j, by a blend of the filters."""
        strength, doubt = self.strength, self.doubt
        chances: list[list[float]] = [[0.5] * self.teams for _ in range(self.teams)]
        for team in range(self.teams):
            for other in range(team):
                odds: float = 0.0
                for column in range(FILTERS):
                    own: int = team * COLUMNS + column
                    theirs: int = other * COLUMNS + column
                    deviation: float = sqrt(1 + doubt.at[own] + doubt.at[theirs])
                    lead: float = strength.at[own] - strength.at[theirs]
                    odds += capped(lead / deviation) * weights.at[column]
                against: float = exp(-capped(sharpness * odds))
                chances[team][other] = 1 / (1 + against)
                chances[other][team] = against / (1 + against)
        return chances


class Evidence:
    """What a result says about each team's strength, and how well each filter had expected it."""

    __slots__ = ("information", "leads", "losses", "pairs", "push", "teams")

    def __init__(self, teams: int, pairs: int) -> None:
        self.teams: int = teams
        # The slope of the log likelihood, and its curvature. They are laid out as `Sides` is.
        self.push: Floats = Floats(teams * COLUMNS)
        self.information: Floats = Floats(teams * COLUMNS)
        self.pairs: int = pairs  # of teams that were compared and did not draw
        self.leads: Floats = Floats(pairs)  # the log-odds that the blend gave each pair's winner
        self.losses: Floats = Floats(FILTERS)  # the log loss over those pairs

    def apart_information(self, team: int) -> float:
        """By the whole estimate, about how far a team lies from the mean of the match's teams."""
        return self.information.at[team * COLUMNS + WHOLE] * (self.teams / (self.teams - 1))

    def pushes_in(self, column: int) -> list[float]:
        return [self.push.at[team * COLUMNS + column] for team in range(self.teams)]

    def blended(self, weights: Floats) -> tuple[list[float], list[float]]:
        """Each team's push, and each team's information."""
        pushes, informations = [], []
        for team in range(self.teams):
            pushes.append(weighted(self.push, team * COLUMNS, weights, FILTERS))
            informations.append(weighted(self.information, team * COLUMNS, weights, FILTERS))
        return pushes, informations


def weigh(sides: Sides, ranks: Sequence[int], weights: Floats) -> Evidence:
    """`weights` is the blend of the filters."""
    if sides.teams == 2:
        return _weigh_two(sides, 1 if ranks[1] < ranks[0] else 0, ranks[0] == ranks[1], weights)
    # It needs NumPy, which is slow to import.
    from evenmatch.skill.ratings.many_teams import weigh_many

    push, information, leads, losses = weigh_many(
        pack_floats(sides.strength, 0, sides.teams * COLUMNS, DOUBLE),
        pack_floats(sides.doubt, 0, sides.teams * COLUMNS, DOUBLE),
        ranks,
        pack_floats(weights, 0, FILTERS, DOUBLE),
    )
    evidence: Evidence = Evidence(sides.teams, len(leads) // DOUBLE)
    unpack_floats(evidence.push, 0, push, DOUBLE)
    unpack_floats(evidence.information, 0, information, DOUBLE)
    unpack_floats(evidence.leads, 0, leads, DOUBLE)
    unpack_floats(evidence.losses, 0, losses, DOUBLE)
    return evidence


def _weigh_two(sides: Sides, winner: int, is_draw: bool, weights: Floats) -> Evidence:
    """In a draw, either team may be given as the `winner`."""
    evidence: Evidence = Evidence(2, 0 if is_draw else 1)
    strength, doubt, push = sides.strength, sides.doubt, evidence.push
    losers_score: float = 0.5 if is_draw else 0.0
    for column in range(sides.columns):
        first: int = winner * COLUMNS + column
        second: int = (1 - winner) * COLUMNS + column
        flattening: float = 1 / sqrt(1 + doubt.at[first] + doubt.at[second])
        odds: float = capped((strength.at[first] - strength.at[second]) * flattening)
        against: float = exp(-odds)
        upset: float = against / (1 + against)
        push.at[first] = (upset - losers_score) * flattening
        push.at[second] = -push.at[first]
        evidence.information.at[first] = upset * (1 - upset) * flattening * flattening
        evidence.information.at[second] = evidence.information.at[first]
        if column < FILTERS and not is_draw:
            evidence.leads.at[0] += odds * weights.at[column]
            evidence.losses.at[column] = log(1 + against)
    return evidence
