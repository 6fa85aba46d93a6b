"""What the ways of picking a lobby are given, and what they give back."""

from __future__ import annotations

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.matcher.engine.budget import CANDIDATES_PER_STEP
from evenmatch.matcher.engine.constraints import Constraint
from evenmatch.matcher.engine.gate import Gate
from evenmatch.matcher.engine.plans import Lineup, Plan
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.matcher.store.states import FRESH


class Goal:
    """A lobby of one size for one anchor."""

    def __init__(
        self, anchor: Entry, plan: Plan, bounds: Gate, first_rung: int,
        loosest_rung: int, needs_fresh: bool, unseen: list[Kind],
    ) -> None:  # fmt: skip
        self.anchor: Entry = anchor
        self.plan: Plan = plan
        self.seats_to_fill: int = plan.size - anchor.kind.seats
        self.gate: Gate = bounds  # all that is asked of the lobby's tally
        self.bounds: list[Constraint] = bounds.constraints
        # The queue allows this size from `first_rung` on. No lobby of these candidates has a later
        # rung than `loosest_rung`, so whatever breaks the limits at that rung is ruled out.
        self.first_rung: int = first_rung
        self.loosest_rung: int = loosest_rung
        self.needs_fresh: bool = needs_fresh  # a lobby of resting tickets alone is not wanted
        self.unseen: list[Kind] = unseen  # a sample of each shelf that had more candidates to give

    def steps_to_fill(self, candidates: int) -> int:
        """What it takes to pick a lobby from so many, if no pick has to be taken back."""
        seats: int = self.seats_to_fill
        return 1 + seats + seats * candidates // (2 * CANDIDATES_PER_STEP)


class Group:
    """Candidates who have something in common with the anchor, such as a map, the best first."""

    def __init__(self, candidates: list[Entry], region: str | None) -> None:
        self.candidates: list[Entry] = candidates
        self.region: str | None = region  # where they would play, once that is chosen
        self.promise: float = 0.0  # of several groups, the one with the most is tried first
        self.is_ranked: bool = False  # whether the selector has set its promise and its order

    def part(self, goal: Goal, is_kept: Ints) -> Group | None:
        """The candidates who are marked, or None if they are too few for a lobby."""
        seats: int = 0
        has_fresh: bool = not goal.needs_fresh
        passed_over: int = 0
        count: int = 0
        for at in range(len(self.candidates)):
            if is_kept.at[at]:
                entry = self.candidates[at]
                seats, count = seats + entry.kind.seats, count + 1
                has_fresh = has_fresh or entry.state == FRESH
            elif seats < goal.seats_to_fill:
                passed_over += 1
        if seats < goal.seats_to_fill or not has_fresh:
            return None
        kept: list[Entry] = self.candidates
        if count < len(kept):
            kept = []
            for at in range(len(self.candidates)):
                if is_kept.at[at]:
                    kept.append(self.candidates[at])
        group = Group(kept, self.region)
        group.promise = -passed_over
        return group


class Choice:
    """Something that everyone in a lobby must share: a region, a map, a window of levels.

    The search settles each before it picks anyone. `choices.py` has the kinds of choice.
    """

    def __init__(self) -> None:
        self.rule: str = ""
        self.comes_first: bool = False  # it gives few groups, and small ones

    def groups(self, goal: Goal, group: Group) -> list[Group]:
        """Parts of the group, such that any legal lobby of its candidates lies within one.

        If some parts are left out to save work, the list also holds SOME_LEFT_OUT.
        """
        raise NotImplementedError


class Start:
    """Something that a rule would have players be alike in. `starts.py` has the kinds of it."""

    def __init__(self) -> None:
        self.rule: str = ""

    def distances(self, goal: Goal, group: Group) -> Floats:
        """How far above the anchor each candidate is in it, or if negative how far below."""
        raise NotImplementedError


class Attempt:
    """One try at a goal. With no lineup, and unless it `gave_up`, its candidates hold none."""

    def __init__(self, lineup: Lineup | None, steps: int, gave_up: bool) -> None:
        self.lineup: Lineup | None = lineup
        self.steps: int = steps
        self.gave_up: bool = gave_up
        self.could_widen: bool = True  # more candidates from the same shelves might give a lobby
        self.kept_order: bool = False  # it took the candidates as they came, the best first
        self.is_personal: bool = False  # a twin of some pick might have done, as under a block list


SOME_LEFT_OUT: Group = Group([], None)
