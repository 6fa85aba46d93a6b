"""The model of Herbrich, Minka and Graepel, "TrueSkill: A Bayesian Skill Rating System" (2007).

A team performs at the sum of its players' skills, plus luck. Two teams have a closed form. More
are put in finishing order, and beliefs pass up and down the chain of neighbours until they settle.
There is no partial play.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist

from evenmatch.skill.ratings.gaussian import GaussianModel
from evenmatch.skill.ratings.model import Skill, Teams
from evenmatch.skill.ratings.truncation import drew, won

DRAW_PROBABILITY = 0.1
MAX_ROUNDS = 10
SETTLED = 1e-4
MAX_EVENING = 0.005  # in mu

Performance = tuple[float, float, int]  # mean, variance, number of players
# Times a player's variance, the first is their change of mean and the second the share it loses.
Update = tuple[float, float]


class TrueSkill(GaussianModel):
    points_per_beta = 200.0  # either lead wins 76% of duels

    def __init__(
        self,
        beta: float | None = None,
        tau: float | None = None,
        draw_probability: float | None = None,
    ) -> None:
        super().__init__(beta, tau)
        if draw_probability is None:
            draw_probability = DRAW_PROBABILITY
        self._margin = NormalDist().inv_cdf((1 + draw_probability) / 2) * self.beta
        self._luck, self._drift = self.beta**2, self.tau**2

    def above(self, teams: Teams, at: float) -> list[list[float]]:
        return self.chances(teams, per_player=self._luck, per_team=0.0)

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        drift, per_player = self._drift, self._drift + self._luck
        performances = []
        for team in teams:
            mean = variance = 0.0
            for player in team:
                sigma = player.skill.sigma or 0.0
                mean += player.skill.mu or 0.0
                variance += sigma * sigma + per_player
            performances.append((mean, variance, len(team)))
        solve = _pair if len(teams) == 2 else _chain
        skills, skill = [], self.skill
        for team, (shift, shrink) in zip(teams, solve(performances, ranks, self._margin)):
            for player in team:
                sigma = player.skill.sigma or 0.0
                variance = sigma * sigma + drift
                mu = (player.skill.mu or 0.0) + variance * shift
                skills.append(skill(mu, sqrt(abs(variance * (1 - variance * shrink)))))
        return skills


def _pair(teams: list[Performance], ranks: Sequence[int], margin: float) -> Sequence[Update]:
    (a, a_variance, a_size), (b, b_variance, b_size) = teams
    variance = a_variance + b_variance
    spread = sqrt(variance)
    side = 1.0 if ranks[0] <= ranks[1] else -1.0
    outcome = drew if ranks[0] == ranks[1] else won
    v, w = outcome(side * (a - b) / spread, margin * sqrt(a_size + b_size) / spread)
    shift, shrink = side * v / spread, w / variance
    return (shift, shrink), (-shift, shrink)


def _chain(teams: list[Performance], ranks: Sequence[int], margin: float) -> Sequence[Update]:
    order = sorted(range(len(teams)), key=ranks.__getitem__)
    count = len(order)
    # Beliefs are a precision and a precision-weighted mean, so that to combine them is to add.
    prior_p = [1 / teams[i][1] for i in order]
    prior_m = [teams[i][0] / teams[i][1] for i in order]
    above_p, above_m = [0.0] * count, [0.0] * count  # what the place above says about each team
    below_p, below_m = [0.0] * count, [0.0] * count
    links = [
        (k, drew if ranks[i] == ranks[j] else won, margin * sqrt(teams[i][2] + teams[j][2]))
        for k, (i, j) in enumerate(zip(order, order[1:]))
    ]
    gaps = [0.0] * count
    down_and_up = links + links[-2::-1]
    for _ in range(MAX_ROUNDS):
        moved = 0.0
        for k, outcome, link_margin in down_and_up:
            a_variance = 1 / (prior_p[k] + above_p[k])
            b_variance = 1 / (prior_p[k + 1] + below_p[k + 1])
            a = (prior_m[k] + above_m[k]) * a_variance
            b = (prior_m[k + 1] + below_m[k + 1]) * b_variance
            variance = a_variance + b_variance
            spread = sqrt(variance)
            v, w = outcome((a - b) / spread, link_margin / spread)
            pull = v * spread
            rest = variance - w * a_variance
            below_p[k], below_m[k] = w / rest, (w * a + pull) / rest
            rest = variance - w * b_variance
            above_p[k + 1], above_m[k + 1] = w / rest, (w * b - pull) / rest
            gap = a - b + pull
            moved += abs(gap - gaps[k])
            gaps[k] = gap
        if moved < SETTLED * count:
            break

    updates = [(0.0, 0.0)] * count
    for k, i in enumerate(order):
        mean, variance, _ = teams[i]
        precision, weighted = above_p[k] + below_p[k], above_m[k] + below_m[k]
        scale = 1 + precision * variance
        updates[i] = (weighted - precision * mean) / scale, precision / scale
    return _even_out(updates, teams, ranks)


def _even_out(
    updates: list[Update], teams: list[Performance], ranks: Sequence[int]
) -> list[Update]:
    """A chain puts tied teams in some order, which teams that are alike should not feel.

    In a long tie the order is part of the published model's answer, and is left in.
    """
    if len(set(ranks)) == len(ranks):
        return updates
    alike = defaultdict(list)
    for i, rank in enumerate(ranks):
        alike[rank, teams[i]].append(i)
    for (_, (_, variance, size)), group in alike.items():
        shift, shrink = (sum(part) / len(group) for part in zip(*(updates[i] for i in group)))
        if all(abs(updates[i][0] - shift) * variance / size <= MAX_EVENING for i in group):
            for i in group:
                updates[i] = shift, shrink
    return updates
