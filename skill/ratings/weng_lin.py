"""Weng and Lin's Plackett-Luce update (JMLR 12, 2011), as the openskill package computes it."""

import math
from collections.abc import Sequence

from openskill.models import PlackettLuce

from evenmatch.skill.ratings.gaussian import GaussianModel, belief
from evenmatch.skill.ratings.model import POINTS_PER_LOGIT
from evenmatch.skill.ratings.values import Skill, Teams

# openskill takes exp() of each team's strength in log-odds, so a deficit is cut off here.
MAX_DEFICIT = 300.0
# The update expects a lead of beta * sqrt(2) between known players to be worth one log-odds.
POINTS_PER_BETA = POINTS_PER_LOGIT / math.sqrt(2)
DUEL_NOISE = 8.0


class WengLin(GaussianModel):
    def __init__(self, beta: float | None = None, tau: float | None = None) -> None:
        super().__init__(beta, tau, POINTS_PER_BETA, DUEL_NOISE)
        self._library = PlackettLuce(beta=self.beta, tau=self.tau)

    def above(self, teams: Teams, at: float) -> list[list[float]]:
        return self.chances(teams, per_player=0.0, per_team=self.beta**2)

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        beliefs = [[belief(player.skill) for player in team] for team in teams]
        totals = [sum(mu for mu, _ in team) for team in beliefs]
        variance = sum(sigma**2 + self.tau**2 for team in beliefs for _, sigma in team)
        floor = -MAX_DEFICIT * math.sqrt(variance + len(teams) * self.beta**2)
        # Only differences between teams count, so each player stands in with a share of theirs.
        best = max(totals)
        shares = [max(total - best, floor) / len(team) for total, team in zip(totals, teams)]
        stand_ins = [
            [self._library.rating(share, sigma) for _, sigma in team]
            for share, team in zip(shares, beliefs)
        ]
        places = {rank: float(place) for place, rank in enumerate(sorted(set(ranks)), 1)}
        rated = self._library.rate(stand_ins, ranks=[places[rank] for rank in ranks])
        return [
            self.skill(mu + (after.mu - share), after.sigma)
            for team, share, team_after in zip(beliefs, shares, rated)
            for (mu, _), after in zip(team, team_after)
        ]
