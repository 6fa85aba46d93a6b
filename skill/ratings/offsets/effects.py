"""What holds for all a ladder's players, by online Bayesian logistic regression on who won.

There is a set of effects for each way in which the model estimates a team: each filter, the whole
estimate, and the published ratings. The last is what a rating's `party_bonus` reports. It moves
until parties win half of the lobbies that are even by published numbers, so it stays right when a
matcher evens teams by those very numbers.
"""

from math import exp, log

from evenmatch.kernel.arrays import Floats
from evenmatch.skill.ratings.filters import COLUMNS, Evidence
from evenmatch.skill.ratings.vectors import centred, floats_of

# A party's bonus is a sum of steps, one for each size from 2 up to its own. So a size that is
# seldom seen gets about what its neighbours do.
PARTY_STEPS = 5
# Then come two traits of a player in a key, each for roles and then for modes: the share of their
# games that were in it, and the offset that their statistics show.
FAMILIARITY = 5
SHOWN_BY_STATISTICS = 7
EFFECTS = 9
# Of each effect before any result: in log-odds, and one over its variance.
_FIRST_EFFECT = floats_of([0.0] * PARTY_STEPS + [0.0, 0.0, 0.7, 0.7])
_FIRST_PRECISION = floats_of([each**-2.0 for each in [0.2] * PARTY_STEPS + [0.25, 0.25, 0.4, 0.4]])
# An effect's evidence fades as more of it comes, so a rare party size is not forgotten meanwhile.
# Ratings settle along with it, so at first it fades fast: over this much, plus twice what is held.
LEAST_MEMORY = 20.0
MOST_MEMORY = 1000.0  # some 4,000 matches of a full party against solos, for 4 points of error


class Effects:
    """Tables have a row for each effect."""

    def __init__(self) -> None:
        # How far each lies from its first value, if it differs at all.
        self.fitted: Floats = Floats(EFFECTS * COLUMNS)
        self.precision: Floats = Floats(EFFECTS * EFFECTS)
        self.values: Floats = Floats(EFFECTS * COLUMNS)
        self._doubted: Floats = Floats(EFFECTS * COLUMNS)  # the part of `fitted` that they lack
        first: Floats = _FIRST_PRECISION
        for effect in range(EFFECTS):
            self.precision.at[effect * EFFECTS + effect] = first.at[effect]
        self.take(self.fitted, self.precision)

    def take(self, fitted: Floats, precision: Floats) -> None:
        self.fitted, self.precision = fitted, precision
        self._believe(0, PARTY_STEPS)
        for effect in range(PARTY_STEPS, EFFECTS):
            self._believe(effect, effect + 1)

    def _believe(self, start: int, stop: int) -> None:
        """Some effects, as one, by the chance that they differ. So luck gives parties no bonus.

        The odds are the Savage-Dickey ratio, with a determinant taken as its diagonal's product.
        """
        fitted, precision = self.fitted, self.precision
        first_effect: Floats = _FIRST_EFFECT
        first_precision: Floats = _FIRST_PRECISION
        narrowing: float = 0.0
        for effect in range(start, stop):
            narrowing += log(precision.at[effect * EFFECTS + effect] / first_precision.at[effect])
        for column in range(COLUMNS):
            distance: float = 0.0
            for effect in range(start, stop):
                pull: float = 0.0
                for other in range(start, stop):
                    pull += (
                        precision.at[effect * EFFECTS + other] * fitted.at[other * COLUMNS + column]
                    )
                distance += pull * fitted.at[effect * COLUMNS + column]
            chance: float = 1 / (1 + exp((narrowing - distance) / 2))
            for effect in range(start, stop):
                cell: int = effect * COLUMNS + column
                self.values.at[cell] = first_effect.at[effect] + chance * fitted.at[cell]
                self._doubted.at[cell] = (1 - chance) * fitted.at[cell]

    def learn(self, features: Floats, evidence: Evidence) -> None:
        """`features` has a row for each team."""
        teams: int = evidence.teams
        apart: Floats = centred(features, teams, EFFECTS)
        information: Floats = Floats(teams)
        for team in range(teams):
            information.at[team] = evidence.apart_information(team)
        self._sharpen(apart, information, teams)
        gains: Floats = _solved(self.precision, apart, teams)
        fitted, doubted = self.fitted, self._doubted
        for team in range(teams):
            for column in range(COLUMNS):
                withheld: float = 0.0
                for effect in range(EFFECTS):
                    withheld += (
                        apart.at[team * EFFECTS + effect] * doubted.at[effect * COLUMNS + column]
                    )
                push: float = evidence.push.at[team * COLUMNS + column]
                push -= information.at[team] * withheld
                for effect in range(EFFECTS):
                    fitted.at[effect * COLUMNS + column] += gains.at[team * EFFECTS + effect] * push
        self.take(fitted, self.precision)

    def _sharpen(self, apart: Floats, information: Floats, teams: int) -> None:
        """What the precision has learned fades, and the match's curvature is added."""
        precision = self.precision
        first: Floats = _FIRST_PRECISION
        curvature: Floats = Floats(EFFECTS * EFFECTS)
        for team in range(teams):
            for effect in range(EFFECTS):
                for other in range(EFFECTS):
                    both: float = (
                        apart.at[team * EFFECTS + effect] * apart.at[team * EFFECTS + other]
                    )
                    curvature.at[effect * EFFECTS + other] += both * information.at[team]
        kept: Floats = Floats(EFFECTS)
        for effect in range(EFFECTS):
            cell: int = effect * EFFECTS + effect
            memory: float = LEAST_MEMORY + 2 * (precision.at[cell] - first.at[effect])
            kept.at[effect] = exp(-0.5 * curvature.at[cell] / min(memory, MOST_MEMORY))
        for effect in range(EFFECTS):
            for other in range(EFFECTS):
                cell = effect * EFFECTS + other
                prior: float = first.at[effect] if effect == other else 0.0
                learned: float = (precision.at[cell] - prior) * (kept.at[effect] * kept.at[other])
                precision.at[cell] = prior + learned + curvature.at[cell]


def _solved(precision: Floats, table: Floats, rows: int) -> Floats:
    """Each row of the table, times the inverse of the precision.

    That is positive definite, so Gaussian elimination needs no pivoting.
    """
    matrix: Floats = Floats(EFFECTS * EFFECTS)
    for cell in range(EFFECTS * EFFECTS):
        matrix.at[cell] = precision.at[cell]
    solved: Floats = Floats(rows * EFFECTS)
    for cell in range(rows * EFFECTS):
        solved.at[cell] = table.at[cell]
    for pivot in range(EFFECTS):
        for other in range(EFFECTS):
            if other != pivot:
                factor: float = (
                    matrix.at[other * EFFECTS + pivot] / matrix.at[pivot * EFFECTS + pivot]
                )
                for n in range(pivot + 1, EFFECTS):
                    matrix.at[other * EFFECTS + n] -= factor * matrix.at[pivot * EFFECTS + n]
                for row in range(rows):
                    solved.at[row * EFFECTS + other] -= factor * solved.at[row * EFFECTS + pivot]
    for row in range(rows):
        for effect in range(EFFECTS):
            solved.at[row * EFFECTS + effect] /= matrix.at[effect * EFFECTS + effect]
    return solved
