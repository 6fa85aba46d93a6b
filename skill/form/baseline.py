"""What is usual for one player in one signal.

A value is scored by its rank in the player's own history, so a signal's unit and shape do not
matter: milliseconds, rates and yes/no signals all read alike. The history is a sketch of at most
16 weighted points, finer in the tails, in the manner of a t-digest.
"""

from math import inf, nan, sqrt

from evenmatch.kernel.arrays import Floats
from evenmatch.skill.form.columns import DOUBLE, SINGLE, from_column, to_column

# The ranks at which one point of the sketch ends and the next begins.
_EDGES = (
    0.01, 0.04, 0.1, 0.17, 0.25, 0.33, 0.41, 0.5, 0.59, 0.67, 0.75, 0.83, 0.9, 0.96, 0.99, inf,
)  # fmt: skip
_MOST_POINTS = 16
# One array holds the points, from 0, and then their scores, their weights and the lagged sums.
_SCORES = 16
_WEIGHTS = 32
_LAGGED = 48
_LAGS = 3
_TAIL = 0.02
# A value is wild this far outside the middle 96% of history, as a share of that span. For a
# bell curve that is about 4 standard deviations from the mean.
_WILD_MARGIN = 0.5
# Keeps a signal that has hardly ever varied from scoring without bound.
_MIN_RANK_DEVIATION = 0.05
_MIN_HISTORY_SAMPLES = 30
# Until history says otherwise, each sample is taken to repeat half of the one before.
_ASSUMED_ECHO = 0.5
_ASSUMED_SAMPLES = 30.0
_MAX_ECHO = 0.97
_SINGLE_SPLITTER = 536_870_913.0  # 2**29 + 1: a double has 29 more bits than a single
_SMALLEST_SINGLE = 1.2e-38


class Baseline:
    __slots__ = ("_ceiling", "_cells", "_floor", "_size", "inflation", "samples", "top_score")

    def __init__(self) -> None:
        self._cells: Floats = Floats(_LAGGED + _LAGS)
        self._size: int = 0
        self._floor: float = -inf
        self._ceiling: float = inf
        self.samples: float = 0.0
        self.top_score: float = 0.0
        self.inflation: float = _inflation(0.0, 0.0, 0.0)

    def score(self, value: float) -> float:
        """The value's rank, scaled so that the player's history has mean 0 and deviation 1.

        It is infinite for a wild value, and NaN for a missing one or with too little history.
        """
        if self.samples < _MIN_HISTORY_SAMPLES or value != value:
            return nan
        if value > self._ceiling:
            return inf
        if value < self._floor:
            return -inf
        return _single(self._rank_score(value))

    def has_varied(self) -> bool:
        return self._floor != self._ceiling

    def learn(self, values: list[float], weight: float, keep: float) -> None:
        """Add values to the history. Each counts `weight`, and what was there counts `keep`."""
        values.sort()
        cells: Floats = self._cells
        count: int = len(values)
        points: Floats = Floats(self._size + count)
        weights: Floats = Floats(self._size + count)
        size: int = 0
        old: int = 0
        new: int = 0
        while old < self._size or new < count:
            point: float = values[new] if new < count else inf
            share: float = weight
            if old < self._size and (new == count or cells.at[old] <= point):
                point, share = cells.at[old], cells.at[_WEIGHTS + old] * keep
                old += 1
            else:
                new += 1
            if size and points.at[size - 1] == point:
                weights.at[size - 1] += share
            elif share:
                points.at[size], weights.at[size] = point, share
                size += 1
        self._compress(points, weights, size)
        self._rank_points()

    def learn_echo(self, scores: Floats, count: int, weight: float, keep: float) -> None:
        """Add to the sums of each score times itself, the one before, and the one before that."""
        cells: Floats = self._cells
        for lag in range(_LAGS):
            fresh: float = weight * _lagged_sum(scores, count, lag)
            cells.at[_LAGGED + lag] = _single(cells.at[_LAGGED + lag] * keep + fresh)
        self._weigh_echo()

    def packed(self) -> tuple[bytes, bytes, bytes]:
        """The points, their weights and the lagged sums: all that `restore` needs."""
        return (
            to_column(self._cells, 0, self._size, DOUBLE),
            to_column(self._cells, _WEIGHTS, self._size, SINGLE),
            to_column(self._cells, _LAGGED, _LAGS, SINGLE),
        )

    def restore(self, points: bytes, weights: bytes, lagged: bytes) -> None:
        """Raises ValueError for damage."""
        cells: Floats = self._cells
        self._size = len(points) // DOUBLE
        if self._size > _MOST_POINTS:
            raise ValueError(f"a baseline has {self._size} points")
        from_column(points, cells, 0, self._size, DOUBLE)
        from_column(weights, cells, _WEIGHTS, self._size, SINGLE)
        from_column(lagged, cells, _LAGGED, _LAGS, SINGLE)
        for index in range(_WEIGHTS, _WEIGHTS + self._size):
            if not 0 <= cells.at[index] < inf:
                raise ValueError(f"a baseline has a weight of {cells.at[index]}")
        self._rank_points()
        self._weigh_echo()

    def _append(self, point: float, weight: float) -> None:
        self._cells.at[self._size] = point
        self._cells.at[_WEIGHTS + self._size] = _single(weight)
        self._size += 1

    def _rank_score(self, value: float) -> float:
        cells: Floats = self._cells
        # Counting all the lower points is quicker than a search, whose end the CPU cannot predict.
        index: int = 0
        for point in range(self._size):
            index += cells.at[point] < value
        if index == self._size:
            return self.top_score
        above: float = cells.at[index]
        if value == above:
            return cells.at[_SCORES + index]
        if not index:
            return -self.top_score
        below: float = cells.at[index - 1]
        base: float = cells.at[_SCORES + index - 1]
        return base + (cells.at[_SCORES + index] - base) * ((value - below) / (above - below))

    def _compress(self, points: Floats, weights: Floats, size: int) -> None:
        """Points whose ranks lie between the same two edges become one, at their weighted mean."""
        self._size = 0
        if size <= _MOST_POINTS:
            for index in range(size):
                self._append(points.at[index], weights.at[index])
            return
        total: float = 0.0
        for index in range(size):
            total += weights.at[index]
        before: float = 0.0
        mean: float = 0.0
        mass: float = 0.0
        edge: float = -inf
        edges_passed: int = 0
        for index in range(size):
            weight: float = weights.at[index]
            rank: float = (before + weight * 0.5) / total
            before += weight
            if index and not rank > edge:
                mass += weight
                mean += (points.at[index] - mean) * (weight / mass)
                continue
            if index:
                self._append(mean, mass)
            mean, mass = points.at[index], weight
            while edge < rank:
                edge = _EDGES[edges_passed]
                edges_passed += 1
        self._append(mean, mass)

    def _rank_points(self) -> None:
        cells: Floats = self._cells
        self.samples = 0.0
        for index in range(self._size):
            self.samples += cells.at[_WEIGHTS + index]
        if not self.samples:
            return
        upto: float = 0.0
        variance: float = 0.0
        low: float = 0.0
        high: float = 0.0
        for index in range(self._size):
            if upto < _TAIL:
                low = cells.at[index]
            if upto < 1 - _TAIL:
                high = cells.at[index]
            share: float = cells.at[_WEIGHTS + index] / self.samples
            upto += share
            rank: float = upto - share * 0.5 - 0.5
            variance += share * (rank * rank)
            cells.at[_SCORES + index] = rank
        deviation: float = max(sqrt(variance), _MIN_RANK_DEVIATION)
        for index in range(_SCORES, _SCORES + self._size):
            cells.at[index] = _single(cells.at[index] / deviation)
        self.top_score = 0.5 / deviation
        margin: float = _WILD_MARGIN * (high - low)
        self._floor, self._ceiling = low - margin, high + margin

    def _weigh_echo(self) -> None:
        cells: Floats = self._cells
        self.inflation = _inflation(cells.at[_LAGGED], cells.at[_LAGGED + 1], cells.at[_LAGGED + 2])


def _single(number: float) -> float:
    """Rounded to single precision, by Veltkamp's splitting.

    Scores and weights are stored so, and a restored player must go on exactly as the live one.
    """
    if -_SMALLEST_SINGLE < number < _SMALLEST_SINGLE:
        return 0.0
    scaled: float = number * _SINGLE_SPLITTER
    return scaled - (scaled - number)


def _lagged_sum(scores: Floats, count: int, lag: int) -> float:
    """Scaled up for the pairs that a batch's edge cuts off."""
    total: float = 0.0
    for index in range(count - lag):
        total += scores.at[index] * scores.at[index + lag]
    return total * count / (count - lag) if count > lag else 0.0


def _inflation(squares: float, lag_one: float, lag_two: float) -> float:
    """How many samples it takes to say as much as one independent sample would.

    Correlation is taken to decay geometrically from its value at lag one, at the slower of the
    rates that the first two lags suggest.
    """
    squares += _ASSUMED_SAMPLES
    echo: float = min((lag_one + _ASSUMED_SAMPLES * _ASSUMED_ECHO) / squares, _MAX_ECHO)
    if echo <= 0:
        return 1.0
    second: float = (lag_two + _ASSUMED_SAMPLES * _ASSUMED_ECHO * _ASSUMED_ECHO) / squares
    decay: float = min(max(echo, second / max(echo, _ASSUMED_ECHO / 2)), _MAX_ECHO)
    return 1 + 2 * echo / (1 - decay)
