"""How far a ladder's players differ between roles, and between modes.

A few guesses, from "not at all" upward, are each weighted by how well their offsets would have
predicted. Where roles make no difference, the first wins and offsets shrink to nothing.
"""

import numpy as np

from evenmatch.skill.ratings.filters import Floats, ones
from evenmatch.skill.ratings.offsets.keys import KINDS

# Standard deviations of an offset. For results they are in log-odds: up to 225 points. For
# statistics they are in one game's noise, in which whole players differ by about 0.6.
OF_RESULTS = np.array([0.001, 0.25, 0.5, 0.8, 1.3])
OF_STATISTICS = np.array([0.001, 0.1, 0.2, 0.35, 0.6])
MEMORY_MATCHES = 20_000
# A guess is judged against ratings that were made under the others too, so it counts for less.
TEMPERING = 0.5
# A studio that has a ladder read them expects some difference, so the middling guesses lead.
_CHANCES = np.array([0.1, 0.15, 0.3, 0.35, 0.1])
# Roles are mostly played in big teams, whose results say little. Until they have said enough, what
# modes have shown is taken for a hint: with this chance, one guess is right for both.
ALIKE = 0.8
_PRIOR = ALIKE * np.diag(_CHANCES) + (1 - ALIKE) * np.outer(_CHANCES, _CHANCES)


class Spreads:
    def __init__(self, deviations: Floats) -> None:
        self.guesses = deviations**2  # as variances
        self.take(np.zeros((len(deviations), len(KINDS))))

    def take(self, record: Floats) -> None:
        """`record` is each guess's faded log likelihood, for each kind of key."""
        self.record = record
        likelihoods = np.exp(record - record.max(axis=0))
        weights = likelihoods * _PRIOR.dot(likelihoods[:, ::-1])
        self.variances: Floats = self.guesses.dot(weights) / ones(len(weights)).dot(weights)

    def learn(self, differences: Floats, push: Floats, information: Floats) -> None:
        """`differences` is what each guess would have added to each prediction, by kind of key."""
        gains = push @ differences - 0.5 * (information @ (differences * differences))
        self.take((1 - 1 / MEMORY_MATCHES) * self.record + TEMPERING * gains)
