"""One player's form: a window of recent samples, the baselines behind it, and a calm state.

A sample is scored against the baseline that it finds, counts toward readings for `window_sec`, and
only then joins the baseline, so the window is never compared with itself. By then we know whether
it was part of a streak. If so it counts for little, until the streak has lasted long enough to be
the new normal.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from math import exp, inf
from operator import add, mul

from msgspec import Struct

from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.records import Sample
from evenmatch.skill.form.baseline import Baseline
from evenmatch.skill.form.verdict import CERTAIN, Shares, weigh
from evenmatch.skill.form.window import SignalWindow

MAX_WINDOW_SAMPLES = 2000
# Samples join the baseline in batches of this share of a window, which is far cheaper.
_BATCH = 2 / 3
_STREAK_WEIGHT = 0.05
# A streak counts in full once it has lasted this share of `baseline_sec`.
_NEW_NORMAL = 0.5
# With fewer samples than this, an apparent streak is as likely to be the baseline's own error.
_YOUNG_SAMPLES = 120
_ASSUMED_SQUARES = 30.0


class Standing(Struct, gc=False):
    """All that is known of a player besides samples and baselines. Times are event times."""

    newest_at: float = -inf
    learnt_until: float = -inf
    read_at: float = -inf
    shares: Shares = CERTAIN["steady"]
    changed_at: float = -inf
    # The form that the player came back with, which gives way as the window fills.
    carried: Shares = CERTAIN["steady"]
    resumed_at: float = -inf
    streak_at: float = -inf
    streak_sec: float = 0.0
    # Sums over history of (a sample's scores added up) squared, and of each score squared.
    joint_squares: float = 0.0
    own_squares: float = 0.0
    published_at: float = -inf
    published_lean: float = 0.0


class Player:
    __slots__ = (
        "ahead", "fresh", "heard_at", "settings", "standing", "times", "unsaved", "windows",
    )  # fmt: skip

    def __init__(self, settings: FormSettings, standing: Standing | None = None) -> None:
        self.settings = settings
        self.standing = standing or Standing()
        self.times = array("d")
        self.windows = {name: SignalWindow(_NO_HISTORY) for name in settings.signals}
        # The newest samples' values, row after row. They wait until the windows are next needed,
        # since several are scored for little more than the cost of one.
        self.fresh: list[float | None] = []
        self.unsaved = False
        # Samples dated so far ahead that they wait for others to bear them out.
        self.ahead: list[Sample] = []
        self.heard_at = 0.0

    def add(self, sample: Sample) -> bool:
        """Whether the sample was used: it is not if repeated, too late, or one too many."""
        at, standing, times = sample.at, self.standing, self.times
        if at <= standing.newest_at:
            return self._add_late(at, sample.signals)
        window_sec = self.settings.window_sec
        if not times or at - standing.newest_at > window_sec:
            self._resume(at)
        elif at - times[0] >= window_sec * (1 + _BATCH):
            self._retire(bisect_right(times, at - window_sec))
        standing.newest_at = at
        if len(times) >= MAX_WINDOW_SAMPLES:
            return False
        times.append(at)
        self.fresh += map(sample.signals.get, self.settings.signals)
        return True

    def score_fresh(self) -> None:
        """Bring the windows into line with `times`. It must come before any use of them."""
        if fresh := self.fresh:
            width = len(self.windows)
            for column, window in enumerate(self.windows.values()):
                window.insert(len(window.values), fresh[column::width])
            fresh.clear()

    def read(self) -> bool:
        """Bring the shares up to the newest sample. Returns whether the state changed."""
        standing, settings = self.standing, self.settings
        at, state = standing.newest_at, standing.shares.state
        shares = self._weigh_window()
        filled = (at - standing.resumed_at) / settings.window_sec
        if filled < 1:
            shares = standing.carried.toward(shares, filled)
        changed = shares.state != state
        if changed and at - standing.changed_at < settings.hold_sec:
            shares, changed = shares.held_at(state), False
        if changed:
            standing.changed_at, self.unsaved = at, True
        if changed or state != "steady":
            standing.streak_at = at
        standing.shares, standing.read_at = shares, at
        return changed

    def rest(self) -> None:
        """Play has stopped: all that is in the window becomes history."""
        if self.times:
            self._retire(len(self.times))

    def _add_late(self, at: float, signals: Mapping[str, float | None]) -> bool:
        standing, times = self.standing, self.times
        if at <= standing.newest_at - self.settings.window_sec or at <= standing.learnt_until:
            return False
        self.score_fresh()
        index = bisect_left(times, at)
        if index < len(times) and times[index] == at:
            return any([w.fill(index, signals.get(name)) for name, w in self.windows.items()])
        if len(times) >= MAX_WINDOW_SAMPLES:
            return False
        times.insert(index, at)
        for name, window in self.windows.items():
            window.insert(index, (signals.get(name),))
        return True

    def _weigh_window(self) -> Shares:
        self.score_fresh()
        standing, directions = self.standing, self.settings.signals
        start = bisect_right(self.times, standing.newest_at - self.settings.window_sec)
        evidence = []
        for name, window in self.windows.items():
            total, count = window.total_from(start)
            if count:
                baseline = window.baseline
                variance = baseline.inflation * (1 / count + 1 / baseline.samples)
                mean = total / count if directions[name] == "higher" else -total / count
                evidence.append((mean, variance, count))
        overlap = (standing.joint_squares + _ASSUMED_SQUARES) / (
            standing.own_squares + _ASSUMED_SQUARES
        )
        return weigh(evidence, max(min(overlap, len(evidence)), 1.0), standing.shares.state)

    def _resume(self, at: float) -> None:
        self.rest()
        standing, settings = self.standing, self.settings
        if standing.newest_at == -inf:
            return
        idle_sec = at - standing.newest_at
        if idle_sec > settings.long_break_days * 86_400:
            standing.carried = CERTAIN["cold"]
        else:
            left = 0.5 ** (idle_sec / settings.half_life_sec)
            standing.carried = CERTAIN["steady"].toward(standing.shares, left)
        standing.resumed_at = at

    def _retire(self, count: int) -> None:
        self.score_fresh()
        standing, times = self.standing, self.times
        played_sec = times[count - 1] - times[0]
        played_sec += played_sec / max(count - 1, 1)
        weight = self._weight_of_batch(played_sec)
        # A baseline shorter than the window would forget faster than it learns.
        keep = exp(-weight * played_sec / max(self.settings.baseline_sec, self.settings.window_sec))
        joint, own = [0.0] * count, 0.0
        for name, window in self.windows.items():
            scores = window.scores[:count].tolist()
            if self.settings.signals[name] == "lower":
                scores = [-score for score in scores]
            joint = list(map(add, joint, scores))
            own += sum(map(mul, scores, scores))
            window.retire(count, weight, keep)
        standing.joint_squares = standing.joint_squares * keep + weight * sum(
            map(mul, joint, joint)
        )
        standing.own_squares = standing.own_squares * keep + weight * own
        standing.learnt_until = times[count - 1]
        del times[:count]
        self.unsaved = True

    def _weight_of_batch(self, played_sec: float) -> float:
        standing = self.standing
        if standing.streak_at < self.times[0]:
            standing.streak_sec = max(standing.streak_sec - played_sec, 0.0)
            return 1.0
        new_normal_sec = _NEW_NORMAL * self.settings.baseline_sec
        standing.streak_sec = min(standing.streak_sec + played_sec, new_normal_sec)
        if max(window.baseline.samples for window in self.windows.values()) < _YOUNG_SAMPLES:
            return 1.0
        return max((standing.streak_sec / new_normal_sec) ** 2, _STREAK_WEIGHT)


_NO_HISTORY = Baseline()
