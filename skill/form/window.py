"""One player's recent samples in one signal, scored against the baseline of their time."""

from array import array
from collections.abc import Iterable
from itertools import filterfalse
from math import isnan, nan

from evenmatch.skill.form.baseline import MIN_HISTORY_SAMPLES, Baseline

# So many wild values on each side are ignored as glitches. Any more are how the player plays.
WILD_ALLOWANCE = 5
UNSCORED, USUAL, WILD_HIGH, WILD_LOW = range(4)


class SignalWindow:
    """Columns that line up with the player's sample times. A missing value is NaN."""

    __slots__ = ("baseline", "kinds", "scores", "values")

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        self.values = array("d")
        self.scores = array("f")
        self.kinds = bytearray()

    def insert(self, index: int, values: Iterable[float | None]) -> None:
        baseline = self.baseline
        young = baseline.samples < MIN_HISTORY_SAMPLES
        for value in values:
            score = 0.0
            if value is None:
                value, kind = nan, UNSCORED
            elif young:
                kind = UNSCORED
            elif value > baseline.ceiling:
                kind = WILD_HIGH
            elif value < baseline.floor:
                kind = WILD_LOW
            else:
                score, kind = baseline.score(value), USUAL
            self.values.insert(index, value)
            self.scores.insert(index, score)
            self.kinds.insert(index, kind)
            index += 1

    def fill(self, index: int, value: float | None) -> bool:
        """Supply a value that a sample lacked. One that is there already stays."""
        if value is None or not isnan(self.values[index]):
            return False
        del self.values[index], self.scores[index], self.kinds[index]
        self.insert(index, (value,))
        return True

    def total_from(self, start: int) -> tuple[float, int]:
        """The sum and the number of the scores that count, from this sample on."""
        kinds = self.kinds
        total, count = sum(self.scores[start:]), kinds.count(USUAL, start)
        if count < len(kinds) - start:
            high = max(kinds.count(WILD_HIGH, start) - WILD_ALLOWANCE, 0)
            low = max(kinds.count(WILD_LOW, start) - WILD_ALLOWANCE, 0)
            return total + (high - low) * self.baseline.top_score, count + high + low
        return total, count

    def retire(self, count: int, weight: float, keep: float) -> None:
        """Move the oldest samples into the baseline."""
        values, scores, kinds = self.values[:count], self.scores[:count], self.kinds[:count]
        del self.values[:count], self.scores[:count], self.kinds[:count]
        baseline = self.baseline
        wild = kinds.count(WILD_HIGH) + kinds.count(WILD_LOW)
        # To a signal that has never varied every new value is wild, and it has to learn them.
        if 0 < wild <= WILD_ALLOWANCE and baseline.floor != baseline.ceiling:
            values = array("d", [value for value, kind in zip(values, kinds) if kind <= USUAL])
        if learnt := list(filterfalse(isnan, values)):
            usual = scores.tolist()
            if kinds.count(USUAL) < count:
                usual = [score for score, kind in zip(usual, kinds) if kind == USUAL]
            # A signal that is seldom sent forgets as slowly as it learns.
            self.baseline = baseline.with_more(learnt, usual, weight, keep ** (len(learnt) / count))
