"""Where newcomers belong: the rating at which their first games go as Elo's formula expects."""

import math
from collections.abc import Sequence

from msgspec import Struct

from evenmatch.skill.ratings.model import (
    POINTS_PER_LOGIT,
    START,
    bounded,
    mean_rating,
    score_against,
)
from evenmatch.skill.ratings.values import Teams

FIRST_DOUBT = 100.0**2  # in points squared
# What a first game gives back of it, so that the start follows a changing intake.
RELEARNING = 1e-3 * FIRST_DOUBT


class LearnedStart(Struct, array_like=True):
    """A Kalman filter of one number."""

    rating: float = START
    doubt: float = FIRST_DOUBT

    def learn(self, teams: Teams, ranks: Sequence[int], newcomers: Sequence[int]) -> None:
        """`teams` are as before the match, and `newcomers` counts those of each who are new."""
        shares = [new / len(team) for new, team in zip(newcomers, teams)]
        means = [mean_rating(team) for team in teams]
        # The newest team against each other, which together count as one game.
        own = shares.index(max(shares))
        slope = curvature = 0.0
        for share, mean, rank in zip(shares, means, ranks):
            lever = (shares[own] - share) / POINTS_PER_LOGIT
            expected = 0.5 + 0.5 * math.tanh((means[own] - mean) / (2 * POINTS_PER_LOGIT))
            score = score_against(ranks[own], rank)
            slope += lever * (score - expected) / (len(teams) - 1)
            curvature += lever * lever * expected * (1 - expected) / (len(teams) - 1)
        lead = shares[own] - min(shares)
        doubt = 1 / (1 / self.doubt + curvature)
        self.rating = bounded(self.rating + doubt * slope)
        self.doubt = min(doubt + RELEARNING * lead * lead, FIRST_DOUBT)
