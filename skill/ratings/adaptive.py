"""The default model: it learns from a ladder's own results how that ladder should be rated.

1. Every player is tracked by a bank of filters that guess differently about the game (`filters`).
2. Before a match, uncertainty grows with the time since each player's last one (`beliefs`).
3. Each filter forecasts the match and is then updated. Those that have forecast well get more
   weight, and each learns what a bigger team and a lack of experience are worth (`lessons`).
4. The rating follows the weighted estimate, but only in the direction of the result (`publishing`).

A player costs 288 bytes of beliefs. Like Glicko, it ignores how players' errors are correlated.
"""

import math
import struct
from collections.abc import Sequence

from msgspec.structs import replace

from evenmatch.schemas.records import Rating
from evenmatch.skill.ratings.beliefs import BELIEFS, Match, blended_log
from evenmatch.skill.ratings.filters import FILTERS, PRIORS, weigh
from evenmatch.skill.ratings.lessons import Lessons
from evenmatch.skill.ratings.model import (
    POINTS_PER_LOGIT,
    START,
    Model,
    bounded,
    evidence_games,
    loosened,
    toward,
)
from evenmatch.skill.ratings.offsets.rows import reset_offsets
from evenmatch.skill.ratings.publishing import Update
from evenmatch.skill.ratings.scoreboard.levels import reset_levels, shifted_levels
from evenmatch.skill.ratings.values import Skill, Teams
from evenmatch.skill.ratings.vectors import floats_of

NEWCOMER_UNCERTAINTY = 350.0
INFORMATION_PER_GAME = 0.2  # behind an imported rating, as a share of a newcomer's
VETERAN_GAMES = 100  # what an import that gives no count of games is taken to have played

_BELIEFS = struct.Struct(f"{BELIEFS}f")


class Adaptive(Model):
    def __init__(self) -> None:
        filters = _BELIEFS.pack(*[0.0] * FILTERS, *PRIORS)
        super().__init__(Skill(START, NEWCOMER_UNCERTAINTY, filters=filters))
        self.minds_absence = True
        self._lessons = Lessons()
        self._unread_scoreboard = b""  # kept for when `reads` is turned on again

    def above(self, teams: Teams, at: float) -> list[list[float]]:
        match = Match(teams, at, self._lessons)
        return match.sides.chances(match.blend, self._lessons.sharpness)

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        match = Match(teams, at, self._lessons)
        evidence = weigh(match.sides, ranks, match.blend)
        return Update(match, ranks, evidence, self._lessons, None).skills(None)

    def play(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        lessons = self._lessons
        match = Match(teams, at, lessons)
        evidence = weigh(match.sides, ranks, match.blend)
        skills = Update(match, ranks, evidence, lessons, None).skills(None)
        lessons.learn(evidence, match.traits, match.gap_sec)
        return skills

    def imported(self, rating: Rating) -> Skill:
        lessons, experience = self._lessons, rating.games or VETERAN_GAMES
        mean = (rating.rating - START) / POINTS_PER_LOGIT
        means = [mean - handicap for handicap in lessons.handicaps(experience)]
        if (uncertainty := rating.uncertainty) is None:
            information = 1 + INFORMATION_PER_GAME * evidence_games(rating)
            variances = [prior / information for prior in PRIORS]
            log_variance = blended_log(floats_of(variances), 0, lessons.weights)
            uncertainty = POINTS_PER_LOGIT * math.exp(log_variance / 2)
        else:
            variance = (max(uncertainty, 1.0) / POINTS_PER_LOGIT) ** 2
            variances = [min(variance, max(PRIORS))] * FILTERS
        filters = _BELIEFS.pack(*means, *variances)
        return Skill(rating.rating, uncertainty, filters=filters, experience=experience)

    def reset(self, skill: Skill, keep: float) -> Skill:
        # It reads nothing that is learned, so it gives the same whenever a season reaches a player.
        beliefs, square = _BELIEFS.unpack(skill.filters), keep**2
        means = [keep * mean for mean in beliefs[:FILTERS]]
        variances = [
            prior + square * (own - prior) for prior, own in zip(PRIORS, beliefs[FILTERS:])
        ]
        return Skill(
            toward(START, skill.rating, keep),
            loosened(skill.uncertainty, NEWCOMER_UNCERTAINTY, keep),
            filters=_BELIEFS.pack(*means, *variances),
            experience=skill.experience,
            levels=skill.levels and reset_levels(skill.levels, keep),
            offsets=skill.offsets and reset_offsets(skill.offsets, keep),
        )

    def shifted(self, skill: Skill, points: float) -> Skill:
        beliefs, log_odds = _BELIEFS.unpack(skill.filters), points / POINTS_PER_LOGIT
        means = [mean + log_odds for mean in beliefs[:FILTERS]]
        return replace(
            skill,
            rating=bounded(skill.rating + points),
            filters=_BELIEFS.pack(*means, *beliefs[FILTERS:]),
            levels=skill.levels and shifted_levels(skill.levels, log_odds),
        )

    def newcomer_at(self, rating: float) -> Skill:
        """The filters allow for a lack of experience already."""
        return replace(self.newcomer, rating=rating)

    def owns(self, skill: Skill) -> bool:
        return len(skill.filters) == _BELIEFS.size and super().owns(skill)

    def learned(self) -> bytes:
        return self._lessons.to_bytes()

    def recall(self, learned: bytes) -> None:
        self._lessons.load(learned)

    def scoreboard(self) -> bytes:
        return self._unread_scoreboard

    def recall_scoreboard(self, stored: bytes) -> None:
        self._unread_scoreboard = stored
