"""The default model: it learns from a ladder's own results how that ladder should be rated.

1. Every player is tracked by a bank of filters that guess differently about the game (`filters`).
2. Before a match, uncertainty grows with the time since each player's last one.
3. Each filter forecasts the match and is then updated. Those that have forecast well get more
   weight, and each learns what a bigger team and a lack of experience are worth (`lessons`).
4. The published rating follows the weighted estimate, but only in the direction of the result.

A player costs 288 bytes of beliefs. Like Glicko, it ignores how players' errors are correlated.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from evenmatch.schemas.records import MAX_RATING, Rating
from evenmatch.skill.ratings.filters import (
    COUNT,
    DRIFT,
    MAX_OPPONENTS,
    PRIOR,
    PROBIT_TO_LOGIT,
    Evidence,
    Floats,
    Sides,
    capped,
    pack,
    pack_each,
    unpack,
    weigh,
)
from evenmatch.skill.ratings.lessons import BRIEF_GAMES, LONG_GAMES, Lessons, novice
from evenmatch.skill.ratings.model import (
    POINTS_PER_LOGIT,
    START,
    YEAR_SEC,
    Model,
    Skill,
    Teams,
    adaptive_skills,
    bounded,
    evidence_games,
    loosened,
    toward,
)
from evenmatch.skill.ratings.offsets import rows as offset_rows
from evenmatch.skill.ratings.scoreboard import levels

NEWCOMER_UNCERTAINTY = 350.0
# Drift comes mostly with time and partly with play, so that no run of games freezes a rating.
DRIFT_BY_PLAY = 0.15
# Even where skills have looked fixed, this share of a newcomer's variance returns in a year.
DRIFT_PER_YEAR = 0.03
# To catch up with the estimate, a rating moves by between these multiples of a result's worth.
LEAST_STEP, MOST_STEP = 0.25, 3.0
# The same, once statistics have placed a player: they cannot make up for winning under 45%.
LEAST_HELD, MOST_HELD = 0.9, 1.1
LEAST_CHANGE = 0.01  # in points, for a win or a loss that was all but certain
INFORMATION_PER_GAME = 0.2  # behind an imported rating, as a share of a newcomer's
VETERAN_GAMES = 100  # what an import that gives no count of games is taken to have played

_LEAST_WORTH = LEAST_CHANGE / LEAST_STEP
_PACKED_BYTES = 2 * COUNT * 4
_DRIFT_RATES = -np.array([DRIFT, np.full(COUNT, DRIFT_PER_YEAR / YEAR_SEC)])
_LOG_PRIOR, _LOG_POINTS, _HALF = np.log(PRIOR), np.array(math.log(POINTS_PER_LOGIT)), np.array(0.5)


class _Layout(NamedTuple):
    """What follows from the sizes of a match's teams alone."""

    sizes: NDArray[np.intp]
    starts: NDArray[np.intp]  # each team's first row
    shares: Floats  # a player's part in each team's mean, then in its variance, for each filter
    prior: Floats  # a row for each player


@lru_cache(maxsize=32)
def _layout(*team_sizes: int) -> _Layout:
    sizes = np.array(team_sizes)
    share = np.outer(1 / sizes, np.ones(COUNT))
    prior = np.tile(PRIOR, (sizes.sum(), 1))
    return _Layout(sizes, sizes.cumsum() - sizes, np.array([share, share * share]), prior)


class Match(NamedTuple):
    means: Floats  # a row for each player
    variances: Floats  # aged to the time of the match
    team_estimates: Floats  # of `means`
    sides: Sides
    traits: Floats
    gaps_sec: list[float]
    usual_gaps: Floats  # how far each player has aged
    layout: _Layout

    def team_means(self, rows: Floats) -> Floats:
        means: Floats = np.add.reduceat(rows, self.layout.starts) * self.layout.shares[0, :, :1]
        return means


class Bonus(NamedTuple):
    """What statistics make of the filters' estimate. Arrays have an item for each player."""

    kept: float  # the share of that estimate which stays
    added: Floats
    unknown: Floats  # the share of a newcomer's variance that the statistics leave
    levels: list[bytes]
    reach: Floats  # how many points further than its result allows a rating may move
    grip: Floats  # from 0 to 1: how far a rating is held to its result instead
    paces: list[float]  # for each team, the points that are then added to the result's worth


class Adaptive(Model):
    newcomer = Skill(START, NEWCOMER_UNCERTAINTY, filters=pack(0 * PRIOR, PRIOR))
    minds_absence = True

    def __init__(self) -> None:
        self._lessons = Lessons()
        self._unread_scoreboard = b""  # kept for when `reads` is turned on again

    def above(self, teams: Teams, at: float) -> list[list[float]]:
        return self._chances(self._line_up(teams, at).sides)

    def _chances(self, sides: Sides) -> list[list[float]]:
        weights = self._lessons.weights * self._lessons.figures.sharpness
        chances: list[list[float]] = []
        for start in range(0, len(sides.doubt), MAX_OPPONENTS):  # in blocks, to bound the memory
            odds = sides.log_odds(slice(start, start + MAX_OPPONENTS), slice(None))[0] @ weights
            chances += (1 / (1 + np.exp(-capped(odds)))).tolist()
        return chances

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        match = self._line_up(teams, at)
        return self._update(teams, ranks, match, weigh(match.sides, ranks))

    def play(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        match = self._line_up(teams, at)
        evidence = weigh(match.sides, ranks)
        skills = self._update(teams, ranks, match, evidence)
        self._lessons.learn(evidence, match.traits, match.gaps_sec)
        return skills

    def _line_up(self, teams: Teams, at: float) -> Match:
        lessons = self._lessons
        packed, gaps_sec, sizes = [], [], []
        ages: list[float] = []  # two for each player: in usual gaps, and in seconds
        traits: list[float] = []  # three for each team
        by_play, by_sec = _ageing(lessons.usual_gap_sec())
        for team in teams:
            brief = long = 0.0
            for player in team:
                skill, played_at = player.skill, player.played_at
                packed.append(skill.filters)
                if played_at is None:
                    ages += (0.0, 0.0)
                else:
                    gap = at - played_at if at > played_at else 0.0
                    gaps_sec.append(gap)
                    ages += (by_play + by_sec * gap, gap)
                brief += BRIEF_GAMES / (BRIEF_GAMES + skill.experience)
                long += LONG_GAMES / (LONG_GAMES + skill.experience)
            size = len(team)
            sizes.append(size)
            traits += (math.log(size), brief / size, long / size)

        layout, beliefs = _layout(*sizes), unpack(b"".join(packed))
        means, variances = beliefs[0], beliefs[1]
        variances -= layout.prior
        aged = np.fromiter(ages, float, len(ages)).reshape(-1, 2)
        variances *= np.exp(aged.dot(_DRIFT_RATES))
        variances += layout.prior
        if len(packed) > len(teams):
            beliefs = np.add.reduceat(beliefs, layout.starts, 1) * layout.shares
        table = np.array(traits).reshape(-1, 3)
        sides = Sides(beliefs[0] + table.dot(lessons.effects), beliefs[1] * PROBIT_TO_LOGIT)
        return Match(means, variances, beliefs[0], sides, table, gaps_sec, aged[:, 0], layout)

    def _update(
        self,
        teams: Teams,
        ranks: Sequence[int],
        match: Match,
        evidence: Evidence,
        bonus: Bonus | None = None,
    ) -> list[Skill]:
        means, variances, layout = match.means, match.variances, match.layout
        push, information = evidence.push, evidence.information
        if len(means) > len(teams):
            push = (push * layout.shares[0]).repeat(layout.sizes, 0)
            information = (information * layout.shares[1]).repeat(layout.sizes, 0)
        moves = variances * push
        means += moves
        variances -= variances * variances * information

        weights, caution = self._lessons.weights, 1 - len(teams) / len(means)
        step_weights, (per_brief, per_long) = self._lessons.for_publishing(caution)
        estimates, log_variances = means.dot(weights), np.log(variances).dot(weights)
        reaches = grips = paces = [0.0] * len(means)
        rows = [b""] * len(means)
        if bonus:
            estimates = bonus.kept * estimates + bonus.added
            reaches, grips = bonus.reach.tolist(), bonus.grip.tolist()
            paces, rows = bonus.paces, bonus.levels
            told = min(max(1 - bonus.kept, 0.0), 1.0)
            from_levels = np.log(bonus.unknown) + _LOG_PRIOR.dot(weights)
            log_variances += told * np.minimum(from_levels - log_variances, 0.0)
        usual_brief, usual_long = self._lessons.figures.usual_novice
        centre = START - POINTS_PER_LOGIT * (per_brief * usual_brief + per_long * usual_long)
        if_brief, if_long = per_brief * BRIEF_GAMES, per_long * LONG_GAMES
        seats = zip(estimates.tolist(), moves.dot(step_weights).tolist(), reaches, grips)
        best, worst = min(ranks), max(ranks)
        ratings, experiences = [], []
        for team, rank, pace in zip(teams, ranks, paces):
            outcome = (rank == best) - (rank == worst)
            for player, (mean, move, reach, grip) in zip(team, seats):
                rating, games = player.skill.rating, player.skill.experience + 1
                mean += if_brief / (BRIEF_GAMES + games) + if_long / (LONG_GAMES + games)
                behind = centre + POINTS_PER_LOGIT * mean - rating
                rating += _change(behind, POINTS_PER_LOGIT * move, outcome, reach, grip, pace)
                ratings.append(rating if -MAX_RATING < rating < MAX_RATING else bounded(rating))
                experiences.append(games)
        doubts = np.exp(log_variances * _HALF + _LOG_POINTS).tolist()
        skills = adaptive_skills(ratings, doubts, pack_each(means, variances), experiences, rows)
        return with_offsets_of(teams, skills) if self._unread_scoreboard else skills

    def imported(self, rating: Rating) -> Skill:
        lessons, experience = self._lessons, rating.games or VETERAN_GAMES
        handicap = np.subtract(novice(experience), lessons.figures.usual_novice)
        means = (rating.rating - START) / POINTS_PER_LOGIT - handicap @ lessons.effects[1:]
        if (uncertainty := rating.uncertainty) is None:
            variances = PRIOR / (1 + INFORMATION_PER_GAME * evidence_games(rating))
            uncertainty = POINTS_PER_LOGIT * math.exp(np.log(variances) @ lessons.weights / 2)
        else:
            variance = (max(uncertainty, 1.0) / POINTS_PER_LOGIT) ** 2
            variances = np.full(COUNT, min(variance, PRIOR.max()))
        filters = pack(means, variances)
        return Skill(rating.rating, uncertainty, filters=filters, experience=experience)

    def reset(self, skill: Skill, keep: float) -> Skill:
        # It reads nothing that is learned, so it gives the same whenever a season reaches a player.
        means, variances = unpack(skill.filters)[:, 0]
        return Skill(
            toward(START, skill.rating, keep),
            loosened(skill.uncertainty, NEWCOMER_UNCERTAINTY, keep),
            filters=pack(keep * means, PRIOR + keep**2 * (variances - PRIOR)),
            experience=skill.experience,
            levels=skill.levels and levels.reset(skill.levels, keep),
            offsets=skill.offsets and offset_rows.reset(skill.offsets, keep),
        )

    def shifted(self, skill: Skill, points: float) -> Skill:
        means, variances = unpack(skill.filters)[:, 0]
        filters = pack(means + points / POINTS_PER_LOGIT, variances)
        moved = skill.levels and levels.shifted(skill.levels, points / POINTS_PER_LOGIT)
        return replace(skill, rating=bounded(skill.rating + points), filters=filters, levels=moved)

    def newcomer_at(self, rating: float) -> Skill:
        """The filters allow for a lack of experience already."""
        return replace(self.newcomer, rating=rating)

    def owns(self, skill: Skill) -> bool:
        return len(skill.filters) == _PACKED_BYTES and super().owns(skill)

    def learned(self) -> bytes:
        return self._lessons.to_bytes()

    def recall(self, learned: bytes) -> None:
        self._lessons.load(learned)

    def scoreboard(self) -> bytes:
        return self._unread_scoreboard

    def recall_scoreboard(self, stored: bytes) -> None:
        self._unread_scoreboard = stored


def with_offsets_of(teams: Teams, skills: list[Skill]) -> list[Skill]:
    """The new skills with the players' old offsets, after a match that tells nothing of those."""
    held = [player.skill.offsets for team in teams for player in team]
    return [replace(skill, offsets=row) if row else skill for skill, row in zip(skills, held)]


def _ageing(usual_gap_sec: float | None) -> tuple[float, float]:
    """What a game, and each second before it, count for in usual gaps."""
    if usual_gap_sec is None:
        return 1.0, 0.0
    return DRIFT_BY_PLAY, (1 - DRIFT_BY_PLAY) / usual_gap_sec


def _change(
    behind: float, worth: float, outcome: int, reach: float, grip: float, pace: float
) -> float:
    """The move toward the estimate that a result of this worth allows.

    First place (`outcome` 1) always gains and last (-1) always loses. Between them, and in a draw,
    the direction is that of the surprise. The last three are as in `Bonus`.
    """
    direction = outcome or math.copysign(1, worth)
    worth, behind = direction * worth, direction * behind
    if outcome and worth < _LEAST_WORTH:
        worth = _LEAST_WORTH
    least, most = LEAST_STEP * worth, MOST_STEP * worth + reach
    if grip:
        pace *= direction
        held = worth + pace if pace > 0 else worth
        least += grip * (LEAST_HELD * held - least)
        most += grip * (MOST_HELD * held - most)
    return direction * (least if behind < least else most if behind > most else behind)
