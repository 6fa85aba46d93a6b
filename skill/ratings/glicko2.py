"""Glicko-2, by the steps in Mark Glickman's "Example of the Glicko-2 system".

Within a rating period, everyone plays at the values that they began it with, and a player's rating
is what it would be if the period ended now. With no `period_sec`, each game is a period, and so is
each week away after the first.

The method takes a period's games to tell much the same at the rating that the player began with as
at the one that they reach. Where that fails, a win can cost points, or six upsets pay thousands.
Then the player's period ends early, and the game is the first of a new one.

A team plays at its players' mean, and a match of many teams is the average of its pairs.
"""

from collections.abc import Sequence
from math import exp, log, sqrt

from msgspec.structs import replace

from evenmatch.schemas.records import Rating
from evenmatch.skill.ratings.model import (
    POINTS_PER_LOGIT,
    START,
    Model,
    bounded,
    capped,
    evidence_games,
    loosened,
    toward,
)
from evenmatch.skill.ratings.values import Period, Player, Skill, Teams

NEWCOMER_DEVIATION = 350.0
VOLATILITY = 0.06
VOLATILITY_RANGE = (1e-4, 1.0)
SYSTEM_TAU = 0.5
TOLERANCE = 1e-6
MAX_STEPS = 100
IDLE_PERIOD_SEC = 7 * 86_400
# A period ends early if a game in it would pay this many points more, or fewer, than on its own.
MOST_STRAY = 100.0

_PI_SQUARED = 9.869604401089358
_MOST_VARIANCE = (NEWCOMER_DEVIATION / POINTS_PER_LOGIT) ** 2


class Glicko2(Model):
    def __init__(self, tau: float | None = None, period_sec: float | None = None) -> None:
        super().__init__(Skill(START, NEWCOMER_DEVIATION, sigma=VOLATILITY))
        self.minds_absence = True
        self._tau: float = float(tau or SYSTEM_TAU)
        self._period_sec: float | None = period_sec

    def imported(self, rating: Rating) -> Skill:
        """`sigma` is the volatility, unless a `mu` shows that it is another model's."""
        deviation = rating.uncertainty
        if deviation is None:
            deviation = POINTS_PER_LOGIT / sqrt(1 / _MOST_VARIANCE + evidence_games(rating) / 4)
        volatility = rating.sigma if rating.sigma and rating.mu is None else VOLATILITY
        return Skill(rating.rating, deviation, sigma=_in_range(volatility))

    def above(self, teams: Teams, at: float) -> list[list[float]]:
        sides = [_side([self._standing(player, at) for player in team]) for team in teams]
        return [
            [_expected(a - b, _flattening(a_variance + b_variance)) for b, b_variance in sides]
            for a, a_variance in sides
        ]

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        periods = [[self._period(player, at) for player in team] for team in teams]
        sides = [(mean, _flattening(variance)) for mean, variance in map(_side, periods)]
        skills = []
        for own, begun in enumerate(periods):
            in_period = self._played(begun, sides[own][0], own, sides, ranks)
            if self._period_sec is None:
                skills += in_period
                continue
            standing = [self._standing(player, at) for player in teams[own]]
            alone = self._played(standing, _side(standing)[0], own, sides, ranks)
            direction = (ranks[own] == min(ranks)) - (ranks[own] == max(ranks))
            for player, usual, afresh in zip(teams[own], in_period, alone):
                is_backward = direction * (usual.rating - player.skill.rating) < 0
                has_strayed = abs(usual.rating - afresh.rating) > MOST_STRAY
                skills.append(afresh if is_backward or has_strayed else usual)
        return skills

    def _played(
        self,
        team: Sequence[Period],
        own_mean: float,
        own: int,
        sides: Sequence[tuple[float, float]],
        ranks: Sequence[int],
    ) -> list[Skill]:
        """`sides` has each team's mean and flattening, and `own` is this team's place in it."""
        information = push = 0.0  # steps 3 and 4: 1 / v, and delta / v
        for other, (mean, flattening) in enumerate(sides):
            if other != own:
                expected = _expected(own_mean - mean, flattening)
                score = 0.5 if ranks[own] == ranks[other] else ranks[own] < ranks[other]
                information += flattening**2 * expected * (1 - expected) / (len(sides) - 1)
                push += flattening * (score - expected) / (len(sides) - 1)
        skills = []
        for was in team:
            now = replace(was, information=was.information + information, push=was.push + push)
            skills.append(self._closed(now))
        return skills

    def reset(self, skill: Skill, keep: float) -> Skill:
        deviation = loosened(skill.uncertainty, NEWCOMER_DEVIATION, keep)
        return Skill(toward(START, skill.rating, keep), deviation, sigma=skill.sigma)

    def shifted(self, skill: Skill, points: float) -> Skill:
        period = skill.period
        if period:
            period = replace(period, mean=period.mean + points / POINTS_PER_LOGIT)
        return replace(skill, rating=bounded(skill.rating + points), period=period)

    def _period(self, player: Player, at: float) -> Period:
        """The player's open period, or a new one. A late result counts in the open one."""
        period = player.skill.period
        if self._period_sec and period and self._periods_since(player, at) <= 0:
            return period
        return self._standing(player, at)

    def _standing(self, player: Player, at: float) -> Period:
        skill = player.skill
        volatility = skill.sigma or VOLATILITY
        variance = (skill.uncertainty / POINTS_PER_LOGIT) ** 2
        variance += max(self._periods_since(player, at) - 1, 0) * volatility**2
        mean = (skill.rating - START) / POINTS_PER_LOGIT
        return Period(mean, min(variance, _MOST_VARIANCE), volatility)

    def _periods_since(self, player: Player, at: float) -> float:
        if player.played_at is None:
            return 0.0
        if self._period_sec is None:
            return (at - player.played_at) / IDLE_PERIOD_SEC
        return at // self._period_sec - player.played_at // self._period_sec

    def _closed(self, period: Period) -> Skill:
        """Steps 6 to 8."""
        volatility = _volatility(period, self._tau)
        variance = 1 / (1 / (period.variance + volatility**2) + period.information)
        return Skill(
            bounded(START + POINTS_PER_LOGIT * (period.mean + variance * period.push)),
            POINTS_PER_LOGIT * sqrt(variance),
            sigma=volatility,
            period=period if self._period_sec else None,
        )


def _volatility(period: Period, tau: float) -> float:
    """Step 5: the root of the paper's f, by the Illinois method."""
    known: float = period.variance + 1 / period.information
    excess: float = (period.push / period.information) ** 2 - known
    before: float = 2 * log(period.volatility)
    b: float = before - tau
    if excess > 0:
        b = log(excess)
    else:
        while _f(b, known, excess, before, tau) < 0:
            b -= tau
    a: float = before
    f_a: float = _f(a, known, excess, before, tau)
    f_b: float = _f(b, known, excess, before, tau)
    for _ in range(MAX_STEPS):
        if abs(b - a) <= TOLERANCE or f_a == f_b:
            break
        c: float = a + (a - b) * f_a / (f_b - f_a)
        f_c: float = _f(c, known, excess, before, tau)
        if f_c * f_b <= 0:
            a, f_a = b, f_b
        else:
            f_a /= 2
        b, f_b = c, f_c
    return _in_range(exp(a / 2))


def _f(x: float, known: float, excess: float, before: float, tau: float) -> float:
    variance: float = exp(x)
    fit: float = variance * (excess - variance) / (2 * (known + variance) ** 2)
    return fit - (x - before) / tau**2


def _side(team: Sequence[Period]) -> tuple[float, float]:
    return sum(p.mean for p in team) / len(team), sum(p.variance for p in team) / len(team)


def _flattening(variance: float) -> float:
    """The paper's g."""
    return 1 / sqrt(1 + 3 * variance / _PI_SQUARED)


def _expected(lead: float, flattening: float) -> float:
    """The cap keeps the information in a game above 0."""
    return 1 / (1 + exp(-capped(flattening * lead)))


def _in_range(volatility: float) -> float:
    least, most = VOLATILITY_RANGE
    return min(max(volatility, least), most)
