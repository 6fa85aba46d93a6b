"""How far a ladder's players differ between roles, and between modes.

A few guesses, from "not at all" upward, are each weighted by how well their offsets would have
predicted. Where roles make no difference, the first wins and offsets shrink to nothing.
"""

from math import exp, inf

from evenmatch.kernel.arrays import Floats
from evenmatch.skill.ratings.vectors import floats_of

KINDS = 2  # of key: roles, and modes
GUESSES = 5
JUDGED = 10  # each guess, for each kind
# Standard deviations of an offset. For results they are in log-odds: up to 225 points. For
# statistics they are in one game's noise, in which whole players differ by about 0.6.
OF_RESULTS = (0.001, 0.25, 0.5, 0.8, 1.3)
OF_STATISTICS = (0.001, 0.1, 0.2, 0.35, 0.6)
GUESS_MEMORY_MATCHES = 20_000.0
# A guess is judged against ratings that were made under the others too, so it counts for less.
GUESS_TEMPERING = 0.5
# A studio that has a ladder read them expects some difference, so the middling guesses lead.
_GUESS_CHANCE = floats_of((0.1, 0.15, 0.3, 0.35, 0.1))
# Roles are mostly played in big teams, whose results say little. Until they have said enough, what
# modes have shown is taken for a hint: with this chance, one guess is right for both.
ALIKE = 0.8


class Spreads:
    def __init__(self, deviations: tuple[float, ...]) -> None:
        self.guesses: Floats = floats_of([each * each for each in deviations])  # as variances
        self.variances: Floats = Floats(KINDS)
        # Each guess's faded log likelihood, for each kind of key.
        self.record: Floats = Floats(JUDGED)
        self.take(self.record)

    def take(self, record: Floats) -> None:
        self.record = record
        chance: Floats = _GUESS_CHANCE
        likelihoods: Floats = Floats(JUDGED)
        for kind in range(KINDS):
            best: float = -inf
            for guess in range(GUESSES):
                best = max(best, record.at[guess * KINDS + kind])
            for guess in range(GUESSES):
                likelihoods.at[guess * KINDS + kind] = exp(record.at[guess * KINDS + kind] - best)
        for kind in range(KINDS):
            other: int = 1 - kind
            if_apart: float = 0.0
            for guess in range(GUESSES):
                if_apart += chance.at[guess] * likelihoods.at[guess * KINDS + other]
            total: float = 0.0
            variance: float = 0.0
            for guess in range(GUESSES):
                hint: float = ALIKE * likelihoods.at[guess * KINDS + other] + (1 - ALIKE) * if_apart
                weight: float = likelihoods.at[guess * KINDS + kind] * chance.at[guess] * hint
                total += weight
                variance += weight * self.guesses.at[guess]
            self.variances.at[kind] = variance / total

    def learn(self, differences: Floats, push: Floats, information: Floats, rows: int) -> None:
        """Each has a row for each prediction. `differences` is what each guess would have added."""
        record = self.record
        for column in range(JUDGED):
            gain: float = 0.0
            for row in range(rows):
                added: float = differences.at[row * JUDGED + column]
                gain += added * (push.at[row] - 0.5 * information.at[row] * added)
            record.at[column] *= 1 - 1 / GUESS_MEMORY_MATCHES
            record.at[column] += GUESS_TEMPERING * gain
        self.take(record)
