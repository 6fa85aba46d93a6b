"""What holds for all a ladder's players, by online Bayesian logistic regression on who won.

There is a set of effects for each way in which the model estimates a team: each filter, the whole
estimate, and the published ratings. The last is what a rating's `party_bonus` reports. It moves
until parties win half of the lobbies that are even by published numbers, so it stays right when a
matcher evens teams by those very numbers.
"""

import numpy as np

from evenmatch.skill.ratings.filters import COLUMNS, WHOLE, Floats, ones
from evenmatch.skill.ratings.offsets.keys import KINDS

# A party's bonus is a sum of steps, one for each size up to its own. So a size that is seldom seen
# gets about what its neighbours do.
PARTY_SIZES = np.arange(2, 7)
STEPS = slice(0, len(PARTY_SIZES))
# Then come two traits of a player in a key, each for roles and then for modes: the share of their
# games that were in it, and the offset that their statistics show.
TRAITS = slice(STEPS.stop, STEPS.stop + 2 * len(KINDS))
COUNT = TRAITS.stop
# Of a step and of each trait's effect, before any result: in log-odds, and their deviations.
_FIRST, _DEVIATIONS = np.repeat(
    [[0.0, 0.0, 0.7], [0.2, 0.25, 0.4]], [len(PARTY_SIZES), len(KINDS), len(KINDS)], axis=1
)
_FIRST_PRECISION = np.diag(_DEVIATIONS**-2.0)
_TOGETHER = np.eye(COUNT)  # 1 for two effects that are believed or doubted as one
_TOGETHER[STEPS, STEPS] = 1
# An effect's evidence fades as more of it comes, so a rare party size is not forgotten meanwhile.
# Ratings settle along with it, so at first it fades fast: over this much, plus twice what is held.
LEAST_MEMORY = 20.0
MOST_MEMORY = 1000.0  # some 4,000 matches of a full party against solos, for 4 points of error


class Effects:
    """Arrays have a row for each effect."""

    def __init__(self) -> None:
        self.take(np.zeros((COUNT, COLUMNS)), _FIRST_PRECISION)

    def take(self, fitted: Floats, precision: Floats) -> None:
        """`fitted` is how far each lies from its first value, if it differs at all.

        It is believed by the chance that it does, so that luck gives parties no bonus. The odds
        are the Savage-Dickey ratio, with a determinant taken as the product of its diagonal.
        """
        self.fitted, self.precision = fitted, precision
        narrowing = np.log(precision.diagonal() * _DEVIATIONS**2)[:, None]
        twice_log_odds = _TOGETHER.dot(fitted * (precision * _TOGETHER).dot(fitted) - narrowing)
        self._believed = fitted * (0.5 + 0.5 * np.tanh(0.25 * twice_log_odds))
        self.values: Floats = _FIRST[:, None] + self._believed

    def learn(self, features: Floats, push: Floats, information: Floats) -> None:
        """Each has a row for each team."""
        teams = len(features)
        apart = (features - ones(teams).dot(features) / teams).T
        curvature = (apart * (information[:, WHOLE] * (teams / (teams - 1)))).dot(apart.T)
        learned = self.precision - _FIRST_PRECISION
        memory = np.minimum(LEAST_MEMORY + 2 * learned.diagonal(), MOST_MEMORY)
        kept = np.exp(-0.5 * curvature.diagonal() / memory)
        precision = _FIRST_PRECISION + learned * kept * kept[:, None] + curvature
        slope = apart.dot(push) - curvature.dot(self.fitted - self._believed)
        self.take(self.fitted + np.linalg.inv(precision).dot(slope), precision)
