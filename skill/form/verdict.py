"""From a window's scores to the shares of cold, steady and hot, by Bayes' rule.

Hot means that most signals, not necessarily all, run `STREAK_SIZE` deviations better than usual,
and cold the reverse. Thin evidence barely moves the odds, which favour steady.
"""

from math import exp, sqrt

from evenmatch.schemas.records import FormState

STREAK_SIZE = 0.55
# The chance that any one signal takes part in a streak.
_TAKES_PART = 0.8
# The odds against a streak, before the evidence. They are shorter for a streak that is under way,
# so that a reading near the line does not flicker.
_ODDS_AGAINST_BEGINNING = 8.0
_ODDS_AGAINST_GOING_ON = 6.0
# Fewer independent signals than this cross the line by chance more often, so they get worse odds.
_AMPLE_SIGNALS = 3
# A signal has no say up to the first number of samples, and its full say from the second.
_THIN_SAMPLES = 8
_ENOUGH_SAMPLES = 20
_MAX_LOG_ODDS = 15.0
_LEAD = 0.01


class Shares:
    """Never changed once made."""

    __slots__ = ("cold", "hot", "steady")

    def __init__(self, cold: float, steady: float, hot: float) -> None:
        self.cold: float = cold
        self.steady: float = steady
        self.hot: float = hot

    def state(self) -> FormState:
        if self.steady >= self.cold and self.steady >= self.hot:
            return "steady"
        return "hot" if self.hot > self.cold else "cold"

    def lean(self) -> float:
        return self.hot - self.cold


def certain(state: FormState) -> Shares:
    return Shares(
        1.0 if state == "cold" else 0.0,
        1.0 if state == "steady" else 0.0,
        1.0 if state == "hot" else 0.0,
    )


def between(start: Shares, end: Shares, part: float) -> Shares:
    return Shares(
        start.cold + (end.cold - start.cold) * part,
        start.steady + (end.steady - start.steady) * part,
        start.hot + (end.hot - start.hot) * part,
    )


def held_at(shares: Shares, state: FormState) -> Shares:
    """The nearest shares, on the way to certainty, in which `state` is the largest."""
    own: float = shares.cold if state == "cold" else shares.hot if state == "hot" else shares.steady
    behind: float = max(shares.cold, shares.steady, shares.hot) - own
    return between(shares, certain(state), (behind + _LEAD) / (behind + 1))


class Evidence:
    """A signal's mean score (positive is better), the variance of that mean, and its samples."""

    __slots__ = ("count", "mean", "variance")

    def __init__(self, mean: float, variance: float, count: int) -> None:
        self.mean: float = mean
        self.variance: float = variance
        self.count: int = count


def weigh(evidence: list[Evidence], overlap: float, state: FormState) -> Shares:
    """`overlap` is how many signals it takes to say as much as one independent signal would."""
    hot: float = 1.0
    cold: float = 1.0
    # A streak in which no signal takes part is no streak.
    none: float = 1.0
    signals: int = 0
    each: Evidence
    for each in evidence:
        if each.count > _THIN_SAMPLES:
            say: float = min((each.count - _THIN_SAMPLES) / (_ENOUGH_SAMPLES - _THIN_SAMPLES), 1.0)
            slope: float = say * STREAK_SIZE / (each.variance * overlap)
            hot *= _likelihood(slope * (each.mean - STREAK_SIZE / 2))
            cold *= _likelihood(slope * (-each.mean - STREAK_SIZE / 2))
            none *= 1 - _TAKES_PART
            signals += 1
    trust: float = sqrt(min(signals / overlap / _AMPLE_SIGNALS, 1.0))
    hot = max(hot - none, 0.0) * trust
    cold = max(cold - none, 0.0) * trust
    hot /= _ODDS_AGAINST_GOING_ON if state == "hot" else _ODDS_AGAINST_BEGINNING
    cold /= _ODDS_AGAINST_GOING_ON if state == "cold" else _ODDS_AGAINST_BEGINNING
    total: float = cold + 1.0 + hot
    return Shares(cold / total, 1.0 / total, hot / total)


def _likelihood(log_ratio: float) -> float:
    return 1 - _TAKES_PART + _TAKES_PART * exp(min(log_ratio, _MAX_LOG_ODDS))
