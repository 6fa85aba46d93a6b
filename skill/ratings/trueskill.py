"""The model of Herbrich, Minka and Graepel, "TrueSkill: A Bayesian Skill Rating System" (2007).

A team performs at the sum of its players' skills, plus luck. Two teams have a closed form. More
are put in finishing order, and beliefs pass up and down the chain of neighbours until they settle.
There is no partial play.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import pi, sqrt
from statistics import NormalDist

from evenmatch.kernel.arrays import Floats
from evenmatch.skill.ratings.gaussian import GaussianModel
from evenmatch.skill.ratings.truncation import truncated
from evenmatch.skill.ratings.values import Skill, Teams
from evenmatch.skill.ratings.vectors import floats_of

DRAW_PROBABILITY = 0.1
POINTS_PER_BETA = 200.0  # either lead wins 76% of duels
MAX_ROUNDS = 10
SETTLED = 1e-4
MAX_EVENING = 0.005  # in mu

Performance = tuple[float, float, int]  # mean, variance, number of players
# Times a player's variance, the first is their change of mean and the second the share it loses.
TeamUpdate = tuple[float, float]


class TrueSkill(GaussianModel):
    def __init__(
        self,
        beta: float | None = None,
        tau: float | None = None,
        draw_probability: float | None = None,
    ) -> None:
        super().__init__(beta, tau, POINTS_PER_BETA, pi)
        if draw_probability is None:
            draw_probability = DRAW_PROBABILITY
        self._margin: float = NormalDist().inv_cdf((1 + draw_probability) / 2) * self.beta
        self._luck: float = self.beta**2
        self._drift: float = self.tau**2

    def above(self, teams: Teams, at: float) -> list[list[float]]:
        return self.chances(teams, self._luck, 0.0)

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        performances: list[Performance] = []
        for team in teams:
            mean: float = 0.0
            variance: float = 0.0
            for player in team:
                mu: float = player.skill.mu or 0.0
                sigma: float = player.skill.sigma or 0.0
                mean += mu
                variance += sigma * sigma + (self._drift + self._luck)
            performances.append((mean, variance, len(team)))
        solve = _pair if len(teams) == 2 else _chain
        skills = []
        shift: float
        shrink: float
        for team, (shift, shrink) in zip(teams, solve(performances, ranks, self._margin)):
            for player in team:
                mu, sigma = player.skill.mu or 0.0, player.skill.sigma or 0.0
                variance = sigma * sigma + self._drift
                sigma = sqrt(abs(variance * (1 - variance * shrink)))
                skills.append(self.skill(mu + variance * shift, sigma))
        return skills


def _pair(teams: list[Performance], ranks: Sequence[int], margin: float) -> Sequence[TeamUpdate]:
    (a, a_variance, a_size), (b, b_variance, b_size) = teams
    variance = a_variance + b_variance
    spread = sqrt(variance)
    side = 1.0 if ranks[0] <= ranks[1] else -1.0
    margin *= sqrt(a_size + b_size)
    v, w = truncated(side * (a - b) / spread, margin / spread, ranks[0] == ranks[1])
    shift, shrink = side * v / spread, w / variance
    return (shift, shrink), (-shift, shrink)


def _chain(teams: list[Performance], ranks: Sequence[int], margin: float) -> Sequence[TeamUpdate]:
    order = sorted(range(len(teams)), key=ranks.__getitem__)
    count: int = len(order)
    # Beliefs are a precision and a precision-weighted mean, so that to combine them is to add.
    prior_p: Floats = floats_of([1 / teams[i][1] for i in order])
    prior_m: Floats = floats_of([teams[i][0] / teams[i][1] for i in order])
    above_p, above_m = Floats(count), Floats(count)  # what the place above says about each team
    below_p, below_m = Floats(count), Floats(count)
    links = [
        (n, ranks[i] == ranks[j], margin * sqrt(teams[i][2] + teams[j][2]))
        for n, (i, j) in enumerate(zip(order, order[1:]))
    ]
    gaps: Floats = Floats(count)
    k: int
    link_margin: float
    v: float
    w: float
    for _ in range(MAX_ROUNDS):
        moved: float = 0.0
        for k, is_draw, link_margin in links + links[-2::-1]:  # down, and up again
            a_variance: float = 1 / (prior_p.at[k] + above_p.at[k])
            b_variance: float = 1 / (prior_p.at[k + 1] + below_p.at[k + 1])
            a: float = (prior_m.at[k] + above_m.at[k]) * a_variance
            b: float = (prior_m.at[k + 1] + below_m.at[k + 1]) * b_variance
            variance: float = a_variance + b_variance
            spread: float = sqrt(variance)
            v, w = truncated((a - b) / spread, link_margin / spread, is_draw)
            pull: float = v * spread
            rest: float = variance - w * a_variance
            below_p.at[k], below_m.at[k] = w / rest, (w * a + pull) / rest
            rest = variance - w * b_variance
            above_p.at[k + 1], above_m.at[k + 1] = w / rest, (w * b - pull) / rest
            moved += abs(a - b + pull - gaps.at[k])
            gaps.at[k] = a - b + pull
        if moved < SETTLED * count:
            break

    updates = [(0.0, 0.0)] * count
    for k, i in enumerate(order):
        mean, variance, _ = teams[i]
        precision, pulled = above_p.at[k] + below_p.at[k], above_m.at[k] + below_m.at[k]
        scale = 1 + precision * variance
        updates[i] = (pulled - precision * mean) / scale, precision / scale
    return _even_out(updates, teams, ranks)


def _even_out(
    updates: list[TeamUpdate], teams: list[Performance], ranks: Sequence[int]
) -> list[TeamUpdate]:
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
