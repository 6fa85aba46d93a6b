"""Moves one partition's matcher between the arms by the clock, and says when its doings count.

A switch is a change of settings: tickets keep their wait, and a ready check stands. It comes just
before a sweep, so each lobby is proposed under the arm of its moment. The arm in force is stored
with the tickets, so whoever restores the partition goes on under it.
"""

from collections.abc import Mapping
from math import inf
from typing import Literal

from msgspec import Struct

from evenmatch.experiments.arms import Arms
from evenmatch.experiments.paces import ParkedPaces
from evenmatch.experiments.stored import Change, StoredTable
from evenmatch.experiments.tally import Counting, Tally
from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.experiment import Experiment
from evenmatch.schemas.records import Arm
from evenmatch.schemas.settings import Settings

# The guard's word. On `hold` the current settings rule for now, and on `stop` for good.
Clearance = Literal["go", "hold", "stop"]

PUBLISH_SEC = 15.0
PUBLISHED_PER_SLICE = 4
# How often the waiting tickets are counted, between two times of publishing.
LOOKS_PER_PUBLISHING = 3
# A matcher that has missed this many times of publishing was down, and has a backlog to serve.
OUTAGE_PUBLISHINGS = 3
_STATE = "state"


class _State(Struct):
    arm: Arm | None = None
    is_over: bool = False
    seen_at: float = 0.0
    # When waits were last disturbed by an outage or a change of settings.
    upset_at: float = 0.0


def settings_in_force(arms: Arms, entries: Mapping[str, bytes]) -> Settings:
    """Those that a partition's stored tickets are under."""
    return arms.of(StoredTable("arm", _State, entries).rows.get(_STATE, _State()).arm)


def publish_sec(experiment: Experiment | None) -> float:
    slice_sec = inf if experiment is None else experiment.slice_sec
    return min(PUBLISH_SEC, slice_sec / PUBLISHED_PER_SLICE)


class Alternation:
    """`matcher` has been restored under `settings_in_force`. Give `note` all the events that it
    gives, those of `take_up` and `sweep` included."""

    def __init__(
        self, matcher: Matcher, arms: Arms, version: int | None, entries: Mapping[str, bytes]
    ) -> None:
        self.arms, self.tally = arms, Tally(matcher, entries)
        self._matcher, self._version = matcher, version
        self._stored = StoredTable("arm", _State, entries)
        self._state = self._stored.rows.get(_STATE, _State())
        self._paces = ParkedPaces(entries)
        self._looked_at = self._published_at = -inf
        self._is_time_to_publish = False
        if arms.experiment is None:
            self._state.arm = None
        matcher.name_arm(self._state.arm)
        self.tally.begin()

    @property
    def settings(self) -> Settings:
        return self.arms.of(self._state.arm)

    def take_up(self, arms: Arms, version: int | None, now: float) -> Events:
        """Another version of the live settings, which may start, carry on or end an experiment."""
        if arms.experiment != self.arms.experiment:
            is_adopted = arms.current.queues == self.arms.trial.queues
            self._enter("trial" if is_adopted else None, now)
            self._end(now)
            self._state = _State()
            self._stored.clear()
            self._matcher.name_arm(None)
            self.tally.begin()
        self.arms, self._version = arms, version
        if arms.experiment is not None:
            self._state.upset_at = now
            self._save(now)
        return self._matcher.take_up(self.settings, version, now)

    def switch(self, clearance: Clearance, now: float) -> Events:
        """Call before each sweep. It costs nothing unless the arm changes."""
        experiment, state = self._running(), self._state
        if experiment is None:
            return Events()
        self._pass_time(experiment, now)
        # Another process's clock may be behind the last owner's.
        arm = experiment.arm_at(state.seen_at) if clearance == "go" else None
        is_over = clearance == "stop" or state.seen_at >= experiment.ends_at
        if arm == state.arm and not is_over:
            return Events()
        before = self.settings
        self._enter(arm, now)
        state.upset_at = now
        if is_over:
            self._end(now)
        self._save(now)
        if self.settings is before:
            return Events()
        return self._matcher.take_up(self.settings, self._version, now)

    def note(self, events: Events, now: float, is_intake: bool = False) -> None:
        """`is_intake` is for those of new tickets. Any other `queued` is of one already waiting."""
        if (experiment := self._running()) is not None:
            self._pass_time(experiment, now)
            self.tally.note(events, self._counting(experiment), now, is_intake)

    def look(self, now: float) -> None:
        """Call after each sweep."""
        experiment, every_sec = self._running(), publish_sec(self.arms.experiment)
        if experiment is not None and now >= self._look_at():
            if counting := self._counting(experiment):
                self.tally.note_waiting(min(now - self._looked_at, every_sec), counting, now)
            self._looked_at = now
            self.tally.forget(now)
            self.tally.sheets.finish(experiment, now)
        if self.tally.sheets.has_unsent() and now >= self._published_at + every_sec:
            self._published_at, self._is_time_to_publish = now, True
            if experiment is not None:
                self._save(now)

    def next_due(self) -> float:
        """When to sweep, if nothing else calls for it."""
        due = inf
        if self.tally.sheets.has_unsent():
            due = self._published_at + publish_sec(self.arms.experiment)
        if (experiment := self._running()) is not None:
            switch_at = experiment.start_of(experiment.slice_at(self._state.seen_at) + 1)
            due = min(due, switch_at, self._look_at())
        return due

    def take_changes(self) -> list[Change]:
        return self._stored.take_changes() + self._paces.take_changes() + self.tally.take_changes()

    def take_sheets(self, now: float) -> list[tuple[str, bytes]]:
        """To publish once the changes taken so far are committed, and then to `confirm`."""
        is_time, self._is_time_to_publish = self._is_time_to_publish, False
        return self.tally.sheets.unsent(now) if is_time else []

    def _running(self) -> Experiment | None:
        return None if self._state.is_over else self.arms.experiment

    def _look_at(self) -> float:
        return self._looked_at + publish_sec(self.arms.experiment) / LOOKS_PER_PUBLISHING

    def _pass_time(self, experiment: Experiment, now: float) -> None:
        state = self._state
        if now - state.seen_at > OUTAGE_PUBLISHINGS * publish_sec(experiment):
            state.upset_at = now
        state.seen_at = max(state.seen_at, now)

    def _counting(self, experiment: Experiment) -> Counting | None:
        state = self._state
        number = experiment.slice_at(state.seen_at)
        settled_at = max(experiment.start_of(number), state.upset_at) + experiment.settle_sec
        if state.seen_at < settled_at or state.arm != experiment.arm_of(number):
            return None
        return Counting(self.arms, number)

    def _enter(self, arm: Arm | None, now: float) -> None:
        if (entering := self.arms.of(arm)) is not self.settings:
            self._paces.swap(self._matcher, self.settings, entering, now)
        self._state.arm = arm
        self._matcher.name_arm(arm)

    def _end(self, now: float) -> None:
        self._state.is_over = True
        self._paces.clear()
        self.tally.end(now)

    def _save(self, now: float) -> None:
        self._state.seen_at = max(self._state.seen_at, now)
        self._stored.put(_STATE, self._state)
