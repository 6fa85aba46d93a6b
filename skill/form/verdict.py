"""From a window's scores to the shares of cold, steady and hot, by Bayes' rule.

Hot means that most signals, not necessarily all, run `STREAK_SIZE` deviations better than usual,
and cold the reverse. Thin evidence barely moves the odds, which favour steady.
"""

from collections.abc import Iterable
from math import exp, sqrt
from typing import NamedTuple

from evenmatch.schemas.records import FormState

STREAK_SIZE = 0.55
_HALFWAY = STREAK_SIZE / 2
# The chance that any one signal takes part in a streak.
_TAKES_PART = 0.8
_SITS_OUT = 1 - _TAKES_PART
# The odds of a streak against steady, before the evidence. They are better for a streak that is
# under way, so that a reading near the line does not flicker.
_ODDS_TO_BEGIN = 1 / 8
_ODDS_TO_GO_ON = 1 / 6
# Fewer independent signals than this cross the line by chance more often, so they get worse odds.
_AMPLE_SIGNALS = 3
# A signal has no say up to the first number of samples, and its full say from the second.
_THIN_SAMPLES, _ENOUGH_SAMPLES = 8, 20
_MAX_LOG_ODDS = 15.0
_LEAD = 0.01


class Shares(NamedTuple):
    cold: float
    steady: float
    hot: float

    @property
    def state(self) -> FormState:
        cold, steady, hot = self
        if steady >= cold and steady >= hot:
            return "steady"
        return "hot" if hot > cold else "cold"

    @property
    def lean(self) -> float:
        return self.hot - self.cold

    def toward(self, other: "Shares", part: float) -> "Shares":
        return Shares(*(mine + (theirs - mine) * part for mine, theirs in zip(self, other)))

    def held_at(self, state: FormState) -> "Shares":
        """The nearest shares, on the way to certainty, in which `state` is the largest."""
        behind = max(self) - getattr(self, state)
        return self.toward(CERTAIN[state], (behind + _LEAD) / (behind + 1))


CERTAIN: dict[FormState, Shares] = {
    "cold": Shares(1.0, 0.0, 0.0),
    "steady": Shares(0.0, 1.0, 0.0),
    "hot": Shares(0.0, 0.0, 1.0),
}

# A signal's mean score (positive is better), the variance of that mean, and its sample count.
Evidence = tuple[float, float, int]


def weigh(evidence: Iterable[Evidence], overlap: float, state: FormState) -> Shares:
    """`overlap` is how many signals it takes to say as much as one independent signal would."""
    hot = cold = 1.0
    signals = 0
    for mean, variance, count in evidence:
        if count > _THIN_SAMPLES:
            say = 1.0
            if count < _ENOUGH_SAMPLES:
                say = (count - _THIN_SAMPLES) / (_ENOUGH_SAMPLES - _THIN_SAMPLES)
            slope = say * STREAK_SIZE / (variance * overlap)
            hot *= _likelihood(slope * (mean - _HALFWAY))
            cold *= _likelihood(slope * (-mean - _HALFWAY))
            signals += 1
    # A streak in which no signal takes part is no streak.
    none = _SITS_OUT**signals
    ampleness = signals / overlap / _AMPLE_SIGNALS
    trust = sqrt(ampleness) if ampleness < 1.0 else 1.0
    hot = (hot - none) * trust if hot > none else 0.0
    cold = (cold - none) * trust if cold > none else 0.0
    hot *= _ODDS_TO_GO_ON if state == "hot" else _ODDS_TO_BEGIN
    cold *= _ODDS_TO_GO_ON if state == "cold" else _ODDS_TO_BEGIN
    total = cold + 1.0 + hot
    return Shares(cold / total, 1.0 / total, hot / total)


def _likelihood(log_ratio: float) -> float:
    return _SITS_OUT + _TAKES_PART * exp(_MAX_LOG_ODDS if log_ratio > _MAX_LOG_ODDS else log_ratio)
