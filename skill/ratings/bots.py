"""What a bot is worth on a ladder, learned from matches in which one team had more of them."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from evenmatch.skill.ratings.model import (
    POINTS_PER_LOGIT,
    START,
    Model,
    bounded,
    mean_rating,
    score_against,
)
from evenmatch.skill.ratings.values import Player, Teams

FIRST_LEAD_DOUBT = 200.0**2  # in points squared
FIRST_LAG_DOUBT = 0.4**2
RELEARNING = 1e-4  # the share of a first doubt that each match gives back, since bots get patched


class BotStrength(Struct, array_like=True):
    """A Kalman filter of each of two numbers. At first a bot is as good as its lobby's mean."""

    lead: float = 0.0  # over a lobby whose mean is `START`
    lag: float = 0.0  # 0 if bots play at the level of their lobby, and 1 if at one level in all
    lead_doubt: float = FIRST_LEAD_DOUBT
    lag_doubt: float = FIRST_LAG_DOUBT

    def stand_in(self, model: Model, humans: Sequence[Player]) -> Player:
        """A player to rate in a bot's place: the best known of the lobby, at a bot's rating."""
        mean = mean_rating(humans)
        rating = mean + self.lead - self.lag * (mean - START)
        known = min(humans, key=lambda player: (player.skill.uncertainty, player.skill.rating))
        skill = model.shifted(known.skill, rating - known.skill.rating)
        return replace(known, skill=skill, played_at=None)

    def learn(
        self, model: Model, teams: Teams, ranks: Sequence[int], at: float, stand_in: Player
    ) -> None:
        """From the team with the largest share of bots against that with the smallest."""
        shares = [sum(player is stand_in for player in team) / len(team) for team in teams]
        most, fewest = shares.index(max(shares)), shares.index(min(shares))
        if most == fewest:
            return
        expected = model.above([teams[most], teams[fewest]], at)[0][1]
        score = score_against(ranks[most], ranks[fewest])
        humans = [player for team in teams for player in team if player is not stand_in]
        lead_lever = (shares[most] - shares[fewest]) / POINTS_PER_LOGIT
        lag_lever = lead_lever * (START - mean_rating(humans))
        lead_gain, lag_gain = self.lead_doubt * lead_lever, self.lag_doubt * lag_lever
        information = expected * (1 - expected)
        damping = 1 + information * (lead_gain * lead_lever + lag_gain * lag_lever)

        self.lead = bounded(self.lead + lead_gain * (score - expected) / damping)
        self.lag = min(max(self.lag + lag_gain * (score - expected) / damping, 0.0), 1.0)
        self.lead_doubt -= lead_gain**2 * information / damping
        self.lag_doubt -= lag_gain**2 * information / damping
        self.lead_doubt += RELEARNING * (FIRST_LEAD_DOUBT - self.lead_doubt)
        self.lag_doubt += RELEARNING * (FIRST_LAG_DOUBT - self.lag_doubt)
