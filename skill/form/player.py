"""One player's form: a window of recent samples, the baselines behind it, and a calm state.

A sample is scored against the baseline that it finds, counts toward readings for `window_sec`, and
only then joins the baseline, so the window is never compared with itself. By then we know whether
it was part of a streak. If so it counts for little, until the streak has lasted long enough to be
the new normal.
"""

from math import exp, inf

from evenmatch.schemas.records import Sample
from evenmatch.skill.form.baseline import Baseline
from evenmatch.skill.form.config import Config
from evenmatch.skill.form.verdict import Evidence, Shares, between, certain, held_at, weigh
from evenmatch.skill.form.window import Window

MAX_WINDOW_SAMPLES = 2000
# Samples join the baseline in batches of two thirds of a window, which is far cheaper.
_BATCH = 0.6666666666666666
_STREAK_WEIGHT = 0.05
# A streak counts in full once it has lasted this share of `baseline_sec`.
_NEW_NORMAL = 0.5
# With fewer samples than this, an apparent streak is as likely to be the baseline's own error.
_YOUNG_SAMPLES = 120
_ASSUMED_SQUARES = 30.0


class Player:
    """Times are event times, but for `heard_at`."""

    __slots__ = (
        "_config", "ahead", "carried", "changed_at", "heard_at", "joint_squares", "learnt_until",
        "name", "newest_at", "own_squares", "published_at", "published_lean", "read_at",
        "resumed_at", "shares", "streak_at", "streak_sec", "unsaved", "window", "window_unsaved",
    )  # fmt: skip

    def __init__(self, name: str, config: Config) -> None:
        self.name: str = name
        self._config: Config = config
        self.window: Window = Window(config)
        self.newest_at: float = -inf
        self.learnt_until: float = -inf
        self.read_at: float = -inf
        self.shares: Shares = certain("steady")
        self.changed_at: float = -inf
        # The form that the player came back with, which gives way as the window fills.
        self.carried: Shares = self.shares
        self.resumed_at: float = -inf
        self.streak_at: float = -inf
        self.streak_sec: float = 0.0
        # The window's sums of these names, over all history. Their ratio says how far the signals
        # repeat one another.
        self.joint_squares: float = 0.0
        self.own_squares: float = 0.0
        self.published_at: float = -inf
        self.published_lean: float = 0.0
        # The rest is not stored. These samples are dated so far ahead that they wait for others
        # to bear them out.
        self.ahead: list[Sample] = []
        self.heard_at: float = 0.0
        self.unsaved: bool = False
        self.window_unsaved: bool = False

    def add(self, at: float, values: dict[str, float | None]) -> bool:
        """Whether the sample was used: it is not if repeated, too late, or one too many."""
        window: Window = self.window
        window_sec: float = self._config.window_sec
        row: int
        if at > self.newest_at:
            if not window.size or at - self.newest_at > window_sec:
                self._resume(at)
            elif at - window.time_of(0) >= window_sec * (1 + _BATCH):
                self._retire(window.rows_until(at - window_sec))
            self.newest_at, row = at, window.size
        elif at <= self.newest_at - window_sec or at <= self.learnt_until:
            return False
        else:
            row = window.rows_until(at)
            if row and window.time_of(row - 1) == at:
                return window.fill(row - 1, values)
        if window.size >= MAX_WINDOW_SAMPLES:
            return False
        window.insert(row, at)
        window.fill(row, values)
        return True

    def read(self) -> bool:
        """Bring the shares up to the newest sample. Returns whether the state changed."""
        at: float = self.newest_at
        state = self.shares.state()
        shares: Shares = self._weigh_window()
        filled: float = (at - self.resumed_at) / self._config.window_sec
        if filled < 1:
            shares = between(self.carried, shares, filled)
        changed: bool = shares.state() != state
        if changed and at - self.changed_at < self._config.hold_sec:
            shares, changed = held_at(shares, state), False
        if changed:
            self.changed_at, self.unsaved = at, True
        if changed or state != "steady":
            self.streak_at = at
        self.shares, self.read_at = shares, at
        return changed

    def rest(self) -> None:
        """Play has stopped: all that is in the window becomes history."""
        self._retire(self.window.size)

    def _weigh_window(self) -> Shares:
        start: int = self.window.rows_until(self.newest_at - self._config.window_sec)
        evidence: list[Evidence] = self.window.evidence_from(start)
        overlap: float = self.joint_squares + _ASSUMED_SQUARES
        overlap /= self.own_squares + _ASSUMED_SQUARES
        signals: float = len(evidence)
        return weigh(evidence, max(min(overlap, signals), 1.0), self.shares.state())

    def _resume(self, at: float) -> None:
        self.rest()
        if self.newest_at == -inf:
            return
        idle_sec: float = at - self.newest_at
        if idle_sec > self._config.long_break_sec:
            self.carried = certain("cold")
        else:
            left: float = 0.5 ** (idle_sec / self._config.half_life_sec)
            self.carried = between(certain("steady"), self.shares, left)
        self.resumed_at = at

    def _retire(self, count: int) -> None:
        if not count:
            return
        window: Window = self.window
        self.learnt_until = window.time_of(count - 1)
        played_sec: float = self.learnt_until - window.time_of(0)
        played_sec += played_sec / max(count - 1, 1)
        weight: float = self._weight_of_batch(played_sec)
        # A baseline shorter than the window would forget faster than it learns.
        memory_sec: float = max(self._config.baseline_sec, self._config.window_sec)
        keep: float = exp(-weight * played_sec / memory_sec)
        self.joint_squares = self.joint_squares * keep + weight * window.joint_squares(count)
        self.own_squares = self.own_squares * keep + weight * window.own_squares(count)
        window.retire(count, weight, keep)
        self.unsaved = True

    def _weight_of_batch(self, played_sec: float) -> float:
        if self.streak_at < self.window.time_of(0):
            self.streak_sec = max(self.streak_sec - played_sec, 0.0)
            return 1.0
        new_normal_sec: float = _NEW_NORMAL * self._config.baseline_sec
        self.streak_sec = min(self.streak_sec + played_sec, new_normal_sec)
        lasted: float = self.streak_sec / new_normal_sec
        baseline: Baseline
        for baseline in self.window.baselines:
            if baseline.samples >= _YOUNG_SAMPLES:
                return max(lasted * lasted, _STREAK_WEIGHT)
        return 1.0
