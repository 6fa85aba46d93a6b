"""What TrueSkill and Weng-Lin share: a skill is a normal belief, and a team is the sum."""

import math
from math import sqrt

from evenmatch.schemas.records import Rating
from evenmatch.skill.ratings.model import START, Model, bounded, evidence_games, loosened, toward
from evenmatch.skill.ratings.values import Skill, Teams

MU = 25.0
SIGMA = MU / 3
BETA = SIGMA / 2
TAU = SIGMA / 100


class GaussianModel(Model):
    def __init__(
        self, beta: float | None, tau: float | None, points_per_beta: float, duel_noise: float
    ) -> None:
        """`points_per_beta` is the Elo points that a lead of one `beta` is worth in a duel.

        `duel_noise` is the variance of a duel as a measurement of skill, in `beta` squared.
        """
        self.beta: float = float(beta or BETA)
        self.tau: float = float(tau or TAU)
        self.points_per_mu: float = points_per_beta / self.beta
        self.duel_noise: float = duel_noise
        super().__init__(self.skill(MU, SIGMA))

    def skill(self, mu: float, sigma: float) -> Skill:
        start: float = START
        rating: float = bounded(start + self.points_per_mu * (mu - MU))
        return Skill(rating, bounded(self.points_per_mu * sigma), bounded(mu), bounded(sigma))

    def imported(self, rating: Rating) -> Skill:
        """`mu` and `sigma` are taken as they are; what is missing comes from the Elo scale."""
        # Beside an uncertainty and no `mu`, it is Glicko-2's volatility.
        if rating.sigma is not None and (rating.mu is not None or rating.uncertainty is None):
            sigma = rating.sigma
        elif rating.uncertainty is not None:
            sigma = rating.uncertainty / self.points_per_mu
        else:
            sigma = (SIGMA**-2 + evidence_games(rating) / (self.duel_noise * self.beta**2)) ** -0.5
        if rating.mu is not None:
            return self.skill(rating.mu, sigma)
        skill = self.skill(MU + (rating.rating - START) / self.points_per_mu, sigma)
        return Skill(rating.rating, skill.uncertainty, skill.mu, skill.sigma)

    def reset(self, skill: Skill, keep: float) -> Skill:
        mu, sigma = belief(skill)
        return self.skill(toward(MU, mu, keep), loosened(sigma, SIGMA, keep))

    def shifted(self, skill: Skill, points: float) -> Skill:
        mu, sigma = belief(skill)
        return self.skill(mu + points / self.points_per_mu, sigma)

    def owns(self, skill: Skill) -> bool:
        return skill.mu is not None and skill.sigma is not None and super().owns(skill)

    def chances(self, teams: Teams, per_player: float, per_team: float) -> list[list[float]]:
        """`above`, where luck adds these variances to a team's performance."""
        totals = []
        for team in teams:
            mean, variance = 0.0, per_team
            for player in team:
                mu, sigma = belief(player.skill)
                mean += mu
                variance += sigma * sigma + per_player
            totals.append((mean, variance))
        return [
            [0.5 * math.erfc((b - a) / sqrt(2 * (a_var + b_var))) for b, b_var in totals]
            for a, a_var in totals
        ]


def belief(skill: Skill) -> tuple[float, float]:
    return skill.mu or 0.0, skill.sigma or 0.0
