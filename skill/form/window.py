"""One player's recent samples, each scored against the baselines of its time."""

from math import inf, nan

from evenmatch.kernel.arrays import Floats
from evenmatch.skill.form.baseline import Baseline
from evenmatch.skill.form.config import Config
from evenmatch.skill.form.verdict import Evidence

# So many wild values on each side are ignored as glitches. Any more are how the player plays.
WILD_ALLOWANCE = 5
# Room is added in small steps, since windows are most of a worker's memory.
_ROWS_AT_ONCE = 16


def is_usual(score: float) -> bool:
    """Whether `Baseline.score` gave a number: the value was there, scored and not wild."""
    return -inf < score < inf


class Window:
    """A row for each sample, oldest first: its time, and then each signal's value and score.

    A missing value is NaN.
    """

    __slots__ = ("_capacity", "_cells", "_config", "_width", "baselines", "size")

    def __init__(self, config: Config) -> None:
        self._config: Config = config
        self._width: int = 1 + 2 * len(config.signals)
        self._capacity: int = 0
        self._cells: Floats = Floats(0)
        self.size: int = 0
        self.baselines: list[Baseline] = [Baseline() for _ in config.signals]

    def time_of(self, row: int) -> float:
        return self._cells.at[row * self._width]

    def value_of(self, row: int, signal: int) -> float:
        return self._cells.at[row * self._width + 1 + 2 * signal]

    def score_of(self, row: int, signal: int) -> float:
        return self._cells.at[row * self._width + 2 + 2 * signal]

    def put(self, row: int, signal: int, value: float, score: float) -> None:
        cell: int = row * self._width + 1 + 2 * signal
        self._cells.at[cell], self._cells.at[cell + 1] = value, score

    def rows_until(self, at: float) -> int:
        """How many samples are of this time or earlier."""
        low: int = 0
        high: int = self.size
        while low < high:
            middle: int = (low + high) // 2
            if at < self.time_of(middle):
                high = middle
            else:
                low = middle + 1
        return low

    def insert(self, row: int, at: float) -> None:
        """Make a row for a sample, with all its values missing."""
        if self.size == self._capacity:
            self._grow()
        cells: Floats = self._cells
        width: int = self._width
        for cell in range(self.size * width - 1, row * width - 1, -1):
            cells.at[cell + width] = cells.at[cell]
        cells.at[row * width] = at
        for cell in range(row * width + 1, (row + 1) * width):
            cells.at[cell] = nan
        self.size += 1

    def fill(self, row: int, values: dict[str, float | None]) -> bool:
        """Supply the values that a row lacks. Returns whether there were any."""
        is_filled: bool = False
        for signal in range(len(self.baselines)):
            value = values.get(self._config.signals[signal])
            held: float = self.value_of(row, signal)
            if value is not None and held != held:
                baseline: Baseline = self.baselines[signal]
                number: float = value
                self.put(row, signal, number, baseline.score(number))
                is_filled = True
        return is_filled

    def evidence_from(self, start: int) -> list[Evidence]:
        """What the rows from this one on say, in each signal that has a score there."""
        evidence: list[Evidence] = []
        cells: Floats = self._cells
        width: int = self._width
        for signal in range(len(self.baselines)):
            total: float = 0.0
            count: int = 0
            high: int = -WILD_ALLOWANCE
            low: int = -WILD_ALLOWANCE
            for row in range(start, self.size):
                score: float = cells.at[row * width + 2 + 2 * signal]
                if -inf < score < inf:
                    total += score
                    count += 1
                elif score > 0:
                    high += 1
                elif score < 0:
                    low += 1
            high, low = max(high, 0), max(low, 0)
            if count := count + high + low:
                baseline: Baseline = self.baselines[signal]
                total += (high - low) * baseline.top_score
                variance: float = baseline.inflation * (1 / count + 1 / baseline.samples)
                mean: float = self._config.signs.at[signal] * total / count
                evidence.append(Evidence(mean, variance, count))
        return evidence

    def joint_squares(self, count: int) -> float:
        """Over the oldest rows, the sum of (a row's scores added up, better ones positive)²."""
        squares: float = 0.0
        for row in range(count):
            joint: float = 0.0
            for signal in range(len(self.baselines)):
                score: float = self.score_of(row, signal)
                if is_usual(score):
                    joint += self._config.signs.at[signal] * score
            squares += joint * joint
        return squares

    def own_squares(self, count: int) -> float:
        """Over the oldest rows, the sum of each score²."""
        squares: float = 0.0
        for signal in range(len(self.baselines)):
            for row in range(count):
                score: float = self.score_of(row, signal)
                if is_usual(score):
                    squares += score * score
        return squares

    def retire(self, count: int, weight: float, keep: float) -> None:
        """Move the oldest rows into the baselines. `weight` and `keep` are as for `learn`."""
        for signal in range(len(self.baselines)):
            self._teach(signal, count, weight, keep)
        self.size -= count
        cells: Floats = self._cells
        gone: int = count * self._width
        for cell in range(self.size * self._width):
            cells.at[cell] = cells.at[cell + gone]

    def _teach(self, signal: int, count: int, weight: float, keep: float) -> None:
        baseline: Baseline = self.baselines[signal]
        values: list[float] = []
        wild: list[float] = []
        scores: Floats = Floats(count)
        scored: int = 0
        for row in range(count):
            value: float = self.value_of(row, signal)
            score: float = self.score_of(row, signal)
            if score == inf or score == -inf:
                wild.append(value)
            elif value == value:
                values.append(value)
            if is_usual(score):
                scores.at[scored] = score
                scored += 1
        # To a signal that has never varied every new value is wild, and it has to learn them.
        if len(wild) > WILD_ALLOWANCE or not baseline.has_varied():
            values += wild
        if values:
            # A signal that is seldom sent forgets as slowly as it learns.
            keep = keep ** (len(values) / count)
            baseline.learn(values, weight, keep)
            baseline.learn_echo(scores, scored, weight, keep)

    def _grow(self) -> None:
        self._capacity += max(_ROWS_AT_ONCE, self._capacity // 4)
        cells: Floats = Floats(self._capacity * self._width)
        for cell in range(self.size * self._width):
            cells.at[cell] = self._cells.at[cell]
        self._cells = cells
