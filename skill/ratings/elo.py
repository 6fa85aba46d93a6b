"""Elo's system on team means. A match of many teams is the average of its pairs."""

import math
from collections.abc import Sequence
from math import sqrt

from evenmatch.schemas.records import Rating
from evenmatch.skill.ratings.model import (
    POINTS_PER_LOGIT,
    START,
    Model,
    bounded,
    loosened,
    mean_rating,
    score_against,
    toward,
)
from evenmatch.skill.ratings.values import Player, Skill, Teams

DEFAULT_K = 20.0
NEWCOMER_ERROR = 350.0


def error_after(error: float, k: float, games: int) -> float:
    """The standard error of an Elo rating after even games. It informs, and moves no rating.

    Each game removes the share k / (4 * POINTS_PER_LOGIT) of the error, and adds k / 2 of noise.
    """
    kept: float = (1 - k / (4 * POINTS_PER_LOGIT)) ** 2
    settled: float = k * k / 4 / (1 - kept) if kept < 1 else 0.0
    return sqrt(settled + (error * error - settled) * kept**games)


class Elo(Model):
    def __init__(self, k: float | None = None) -> None:
        super().__init__(Skill(START, NEWCOMER_ERROR, peak=START))
        self._k: float = float(k or DEFAULT_K)

    def k(self, player: Player, at: float) -> float:
        return self._k

    def expected(self, own: float, other: float) -> float:
        return 0.5 + 0.5 * math.tanh((own - other) / (2 * POINTS_PER_LOGIT))

    def imported(self, rating: Rating) -> Skill:
        error = rating.uncertainty
        if error is None:
            error = error_after(NEWCOMER_ERROR, self._k, rating.games)
        return Skill(rating.rating, error, peak=rating.rating)

    def above(self, teams: Teams, at: float) -> list[list[float]]:
        means = [mean_rating(team) for team in teams]
        # Taken from the weaker side, so that a pair's two chances add up to 1 under any table.
        return [
            [self.expected(a, b) if a <= b else 1 - self.expected(b, a) for b in means]
            for a in means
        ]

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        means = [mean_rating(team) for team in teams]
        skills = []
        for team, mean, rank in zip(teams, means, ranks):
            surprise: float = 0.0  # a team draws with itself, as expected, which adds nothing
            for other_mean, other_rank in zip(means, ranks):
                surprise += score_against(rank, other_rank) - self.expected(mean, other_mean)
            surprise /= len(teams) - 1
            for player in team:
                old = player.skill
                k: float = self.k(player, at)
                rating: float = bounded(old.rating + k * surprise)
                error: float = error_after(old.uncertainty, k, 1)
                skills.append(Skill(rating, error, None, None, max(float(old.peak), rating)))
        return skills

    def reset(self, skill: Skill, keep: float) -> Skill:
        error = loosened(skill.uncertainty, NEWCOMER_ERROR, keep)
        return Skill(toward(START, skill.rating, keep), error, peak=skill.peak)

    def shifted(self, skill: Skill, points: float) -> Skill:
        rating = bounded(skill.rating + points)
        # A peak that was reached by what is now taken back does not count.
        peak = rating if skill.peak == skill.rating else max(skill.peak, rating)
        return Skill(rating, skill.uncertainty, peak=peak)
