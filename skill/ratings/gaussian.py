"""What TrueSkill and Weng-Lin share: a skill is a normal belief, and a team is the sum."""

import math

from evenmatch.schemas.records import MAX_RATING, Rating
from evenmatch.skill.ratings.model import (
    START,
    Model,
    Skill,
    Teams,
    bounded,
    evidence_games,
    loosened,
    toward,
)

MU = 25.0
SIGMA = MU / 3
BETA = SIGMA / 2
TAU = SIGMA / 100


class GaussianModel(Model):
    # The Elo points that a lead of one `beta` is worth in a duel.
    points_per_beta: float
    # The variance of a duel's outcome as a measurement of skill, in `beta` squared.
    duel_noise = math.pi

    def __init__(self, beta: float | None, tau: float | None) -> None:
        self.beta = beta or BETA
        self.tau = tau or TAU
        self.points_per_mu = self.points_per_beta / self.beta
        self.newcomer = self.skill(MU, SIGMA)

    def skill(self, mu: float, sigma: float) -> Skill:
        rating, uncertainty = START + self.points_per_mu * (mu - MU), self.points_per_mu * sigma
        if abs(rating) + uncertainty + abs(mu) + sigma < MAX_RATING:
            return Skill(rating, uncertainty, mu, sigma)
        return Skill(bounded(rating), bounded(uncertainty), bounded(mu), bounded(sigma))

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
            [0.5 * math.erfc((b - a) / math.sqrt(2 * (a_var + b_var))) for b, b_var in totals]
            for a, a_var in totals
        ]


def belief(skill: Skill) -> tuple[float, float]:
    return skill.mu or 0.0, skill.sigma or 0.0
