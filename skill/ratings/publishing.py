"""From the filters' beliefs to the ratings that players see.

A rating follows the weighted estimate, but only in the direction of the result.
"""

from collections.abc import Sequence
from math import exp, log

from evenmatch.kernel.arrays import Floats
from evenmatch.skill.ratings.beliefs import BELIEFS, Match, blended_log
from evenmatch.skill.ratings.filters import COLUMNS, FILTERS, PRIOR, SPREADS, Evidence
from evenmatch.skill.ratings.lessons import (
    BRIEF,
    BRIEF_GAMES,
    LONG,
    LONG_GAMES,
    Lessons,
    newness,
)
from evenmatch.skill.ratings.model import POINTS_PER_LOGIT, START, bounded
from evenmatch.skill.ratings.values import Skill
from evenmatch.skill.ratings.vectors import floats_of, weighted

# To catch up with the estimate, a rating moves by between these multiples of a result's worth.
LEAST_STEP = 0.25
MOST_STEP = 3.0
# The same, once statistics have placed a player: they cannot make up for winning under 45%.
LEAST_HELD = 0.9
MOST_HELD = 1.1
LEAST_CHANGE = 0.01  # in points, for a win or a loss that was all but certain
_CHANCE_EFFECT = 4.0  # times its variance: the square of an effect that chance often gives
_LOG_SPREAD = floats_of([log(spread) for spread in SPREADS])


class Bonus:
    """What statistics make of the filters' estimate. Arrays have an item for each seat."""

    def __init__(self, seats: int, kept: float, paces: list[float]) -> None:
        self.kept: float = kept  # the share of that estimate which stays
        self.added: Floats = Floats(seats)
        self.unknown: Floats = Floats(seats)  # the share of a newcomer's variance that they leave
        # How many points further than its result allows a rating may move.
        self.reach: Floats = Floats(seats)
        self.grip: Floats = Floats(seats)  # from 0 to 1: how far it is held to its result instead
        self.paces: list[float] = paces  # for each team, what is then added to the result's worth
        self.levels: list[bytes] = []


class Update:
    """The players of a match after its result. Making it moves the match's beliefs."""

    def __init__(
        self,
        match: Match,
        ranks: Sequence[int],
        evidence: Evidence,
        lessons: Lessons,
        bonus: Bonus | None,
    ) -> None:
        self._match: Match = match
        self._bonus: Bonus | None = bonus
        self.ratings: Floats = Floats(match.seats)
        self._uncertainties: Floats = Floats(match.seats)
        # A result in big teams says little of one player, so a step that is too long adds more
        # error than it removes. Caution leans toward the narrower of the spreads that are still
        # likely, and leaves out an effect of being new that may be chance.
        caution: float = 1 - match.teams / match.seats
        weights: Floats = _leaning(match.blend, caution)
        per_brief: float = _clear_effect(lessons, BRIEF, weights, caution)
        per_long: float = _clear_effect(lessons, LONG, weights, caution)
        best: int = min(ranks)
        worst: int = max(ranks)
        for team in range(match.teams):
            rank: int = ranks[team]
            outcome: int = (1 if rank == best else 0) - (1 if rank == worst else 0)
            for seat in range(match.starts.at[team], match.starts.at[team + 1]):
                worth: float = self._worth(seat, team, evidence.push, weights)
                match.take_result(seat, evidence.push, evidence.information, team)
                games: int = match.skills[seat].experience
                handicap: float = per_brief * (
                    newness(BRIEF_GAMES, games + 1) - lessons.usual_brief
                ) + per_long * (newness(LONG_GAMES, games + 1) - lessons.usual_long)
                self._follow(seat, team, handicap, worth, outcome)

    def _worth(self, seat: int, team: int, push: Floats, weights: Floats) -> float:
        """How many points the result is about to move a player's estimate."""
        beliefs = self._match.beliefs
        move: float = 0.0
        for column in range(FILTERS):
            variance: float = beliefs.at[seat * BELIEFS + FILTERS + column]
            move += variance * push.at[team * COLUMNS + column] * weights.at[column]
        return POINTS_PER_LOGIT * move / self._match.size_of(team)

    def _follow(self, seat: int, team: int, handicap: float, worth: float, outcome: int) -> None:
        match, bonus = self._match, self._bonus
        estimate: float = match.mean_of(seat)
        log_variance: float = match.log_variance_of(seat)
        reach: float = 0.0
        grip: float = 0.0
        pace: float = 0.0
        if bonus is not None:
            estimate = bonus.kept * estimate + bonus.added.at[seat]
            reach, grip, pace = bonus.reach.at[seat], bonus.grip.at[seat], bonus.paces[team]
            from_levels: float = log(bonus.unknown.at[seat]) + blended_log(PRIOR, 0, match.blend)
            told: float = min(max(1 - bonus.kept, 0.0), 1.0)
            log_variance += told * min(from_levels - log_variance, 0.0)
        start: float = START
        rating: float = match.skills[seat].rating
        behind: float = start + POINTS_PER_LOGIT * (estimate + handicap) - rating
        self.ratings.at[seat] = bounded(rating + _change(behind, worth, outcome, reach, grip, pace))
        self._uncertainties.at[seat] = POINTS_PER_LOGIT * exp(log_variance / 2)

    def skills(self, offsets: list[bytes] | None) -> list[Skill]:
        """Without new `offsets` each player keeps their own, as for when `reads` is on again."""
        match, bonus = self._match, self._bonus
        skills: list[Skill] = []
        for seat in range(match.seats):
            old = match.skills[seat]
            skills.append(Skill(
                self.ratings.at[seat], self._uncertainties.at[seat], None, None, 0.0,
                match.packed(seat), old.experience + 1, None,
                b"" if bonus is None else bonus.levels[seat],
                old.offsets if offsets is None else offsets[seat],
            ))  # fmt: skip
        return skills


def _leaning(blend: Floats, caution: float) -> Floats:
    if not caution:
        return blend
    log_spread: Floats = _LOG_SPREAD
    weights: Floats = Floats(FILTERS)
    total: float = 0.0
    for column in range(FILTERS):
        weights.at[column] = blend.at[column] * exp(-2 * caution * log_spread.at[column])
        total += weights.at[column]
    for column in range(FILTERS):
        weights.at[column] /= total
    return weights


def _clear_effect(lessons: Lessons, trait: int, weights: Floats, caution: float) -> float:
    effect: float = weighted(lessons.effects, trait * FILTERS, weights, FILTERS)
    if not caution:
        return effect
    doubt: float = weighted(lessons.effect_doubt, trait * FILTERS, weights, FILTERS)
    return effect * effect * effect / (effect * effect + _CHANCE_EFFECT * caution * doubt)


def _change(
    behind: float, worth: float, outcome: int, reach: float, grip: float, pace: float
) -> float:
    """The move toward the estimate that a result of this worth allows.

    First place (`outcome` 1) always gains and last (-1) always loses. Between them, and in a draw,
    the direction is that of the surprise. The last three are as in `Bonus`.
    """
    direction: int = outcome or (-1 if worth < 0 else 1)
    worth, behind, pace = direction * worth, direction * behind, direction * pace
    if outcome:
        worth = max(worth, LEAST_CHANGE / LEAST_STEP)
    least: float = LEAST_STEP * worth
    most: float = MOST_STEP * worth + reach
    if grip:
        held: float = worth + max(pace, 0.0)
        least += grip * (LEAST_HELD * held - least)
        most += grip * (MOST_HELD * held - most)
    return direction * (least if behind < least else most if behind > most else behind)
