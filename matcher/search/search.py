"""Serves the tickets of one frame, longest wait first.

For the ticket being served, and each lobby size from the largest down:

1. The candidates are the tickets that have mutual acceptance with it and allow that size.
2. It picks the one that it prefers. The candidates shrink to those who get on with that one too.
3. At a dead end the last pick is taken back, with every ticket of its kind, and `Bounds` is asked
   whether the rest could still do.

Finding a clique is NP-hard, so the work is counted in steps. A ticket that runs out stays a
candidate for the others.
"""

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from evenmatch.matcher.index.bits import members, to_set
from evenmatch.matcher.kinds import Kind
from evenmatch.matcher.search.bounds import Bounds
from evenmatch.matcher.search.frame import Frame, Lazy, union
from evenmatch.matcher.search.plans import Match, Plan, evening_rating, fill_plans, roster_teams
from evenmatch.matcher.search.preference import Picker, Preferences
from evenmatch.matcher.search.steering import Draft, Steering
from evenmatch.matcher.split import Unit
from evenmatch.matcher.tickets.entry import FRESH, Entry

# One frame may waste this many tickets' budgets. After that, tickets get only a few steps a seat.
BUDGETS_PER_FRAME = 5
STEPS_PER_SEAT = 4
# A split costs about as much as this many picks.
SPLIT_STEPS = 5
# Looking for a lobby in which every party faces its like gets this share of a budget.
LIKE_PARTIES_SHARE = 0.05


class OutOfStepsError(Exception):
    pass


class Search:
    def __init__(
        self,
        frame: Frame,
        holders: Mapping[str, tuple[Entry, ...]],
        rosters: Callable[[Entry], tuple[Unit, ...]],
        budget: int,
        owed: Collection[Entry],
    ) -> None:
        """`owed` are resting tickets that have yet to be searched for with a whole budget."""
        self.frame = frame
        self.matches: list[Match] = []
        self.cut_short: list[Entry] = []
        self._holders, self._rosters, self._owed = holders, rosters, owed
        self._budget, self._allowance, self._steps = budget, budget * BUDGETS_PER_FRAME, 0
        self.bounds = bounds = Bounds(frame)
        self._preferences = Preferences(frame)
        plain = frame.rules.is_plain
        self._steering = None if plain else Steering(frame, bounds, self._preferences)
        self._candidates = ((1 << len(frame)) - 1) ^ bounds.backfills
        self._fresh = to_set(np.array([entry.state == FRESH for entry in frame.entries]))
        self.taken = bytearray(len(frame))
        self._given_up = bytearray(len(frame.table))
        self._has_exhausted = False
        by_sizes = frame.grouped(lambda kind: kind.sizes)
        self.allowing = Lazy[int, int](lambda size: union(by_sizes, lambda each: each >> size & 1))
        self._plans = Lazy[int, Plan](lambda size: _new_lobby(size, frame))
        # What the search under way is after.
        self._plan = Plan(0, (), ())
        self._best: Picker = int.bit_length
        self._strictly = False

    def line(self) -> list[int]:
        """Positions in the order of service: backfills, then by wait."""
        frame = self.frame
        if not self.bounds.backfills:
            return list(frame.by_wait)
        return sorted(frame.by_wait, key=lambda position: not frame.kinds[position].is_backfill)

    def serve(self, anchor: int) -> Match | None:
        frame = self.frame
        row = frame.rows[anchor]
        if self.taken[anchor] or self._given_up[row]:
            return None
        kind, entry = frame.kinds[anchor], frame.entries[anchor]
        candidates = frame.neighbours[row] & self._candidates
        own = self._own(anchor) if entry.shares_player else 1 << anchor
        candidates ^= candidates & own
        # Resting tickets have no lobby among themselves.
        needs_fresh = entry.state != FRESH and entry not in self._owed
        try:
            if kind.is_backfill:
                chosen = self._fill(anchor, kind, candidates, needs_fresh)
            else:
                chosen = self._form(anchor, kind, candidates, needs_fresh)
        except OutOfStepsError:
            self._given_up[row] = self._has_exhausted = True
            return None
        if chosen is None:
            self._candidates ^= self._candidates & 1 << anchor
            if own == 1 << anchor and not (needs_fresh and self._owed):
                self._given_up[row] = True
                if candidates and frame.has_twins[row]:
                    self._candidates ^= self._candidates & frame.twins[row]
            return None
        match, picks = chosen
        gone, taken, entries = 0, self.taken, frame.entries
        for pick in picks:
            taken[pick] = True
            gone |= 1 << pick
            if entries[pick].shares_player:
                for position in self._siblings(entries[pick]):
                    taken[position] = True
                    gone |= 1 << position
        self._candidates ^= self._candidates & gone
        self.matches.append(match)
        return match

    def withdraw(self, entry: Entry) -> None:
        """Another queue has seated this ticket's players."""
        for position in self._siblings(entry):
            self.taken[position] = True
            self._candidates ^= self._candidates & 1 << position

    def pair(self, first: int, second: int) -> Match | None:
        """Two solos who accept each other, as a lobby, if the queue's rules allow it."""
        frame, plan = self.frame, self._plans[2]
        picks = sorted((first, second), key=frame.ranks.__getitem__)
        if self._steering is None:
            return self._finish(picks, plan)
        regions = [frame.kinds[pick].regions for pick in picks]
        reach = [each for each in regions if each is not None]
        if reach and not frozenset.intersection(*reach):
            return None
        return self._finish(picks, plan)

    def _form(
        self, anchor: int, kind: Kind, candidates: int, needs_fresh: bool
    ) -> tuple[Match, list[int]] | None:
        sizes, party = kind.sizes, kind.party_size
        if needs_fresh and not candidates & self._fresh:
            return None
        if not candidates:
            sizes &= 1 << party
        elif sizes & sizes - 1:
            sizes &= (2 << party + self.bounds.players(candidates)) - 1
        if not sizes:
            return None
        self._best = self._preferences.picker(kind, kind.rating)
        if self._steering and not self._has_exhausted:
            self._steering.serve_with_limits_of(kind)
        elif self._steering is None:
            size = sizes.bit_length() - 1
            if picks := self._first_choices(anchor, candidates & self.allowing[size], size - party):
                return self._match(picks), picks
        plans = ([self._plans[size]] for size in members(sizes))
        return self._search(anchor, plans, candidates, needs_fresh)

    def _fill(
        self, anchor: int, kind: Kind, candidates: int, needs_fresh: bool
    ) -> tuple[Match, list[int]] | None:
        if not candidates & (self._fresh if needs_fresh else candidates):
            return None
        entry, rules = self.frame.entries[anchor], self.frame.rules
        roster, teams = self._rosters(entry), len(roster_teams(entry, rules))
        self._best = self._preferences.picker(kind, kind.rating)
        leavers = 0
        for player in entry.leavers:
            for position in map(self.frame.positions.get, self._holders.get(player, ())):
                leavers |= 0 if position is None else 1 << position
        # A player is put back in the lobby that they left only if no one else will do.
        for allowed in dict.fromkeys((candidates & ~leavers, candidates)):
            plans = (list(fill_plans(size, roster, teams, rules)) for size in members(kind.sizes))
            if found := self._search(anchor, plans, allowed, needs_fresh):
                return found
        return None

    def _first_choices(self, anchor: int, candidates: int, seats: int) -> list[int] | None:
        """The search without its bookkeeping, for the usual case in which nothing is taken back."""
        frame, best, largest = self.frame, self._best, self.bounds.largest_party
        rows, neighbours, sizes, entries = (
            frame.rows,
            frame.neighbours,
            frame.party_sizes,
            frame.entries,
        )
        picks = [anchor]
        while seats:
            if seats < largest:
                candidates &= self.bounds.up_to[seats]
            if not candidates:
                return None
            pick = best(candidates) - 1
            picks.append(pick)
            seats -= sizes[pick]
            if seats:
                candidates = (candidates ^ 1 << pick) & neighbours[rows[pick]]
                if entries[pick].shares_player:
                    candidates ^= candidates & self._own(pick)
        return picks

    def _search(
        self, anchor: int, plans_by_size: Iterator[list[Plan]], candidates: int, needs_fresh: bool
    ) -> tuple[Match, list[int]] | None:
        entry = self.frame.entries[anchor]
        is_whole = self._allowance >= self._budget or entry in self._owed
        steps, ran_out = self._budget if is_whole else 0, False
        for plans in plans_by_size:
            found: list[tuple[Match, list[int]]] = []
            for plan in plans:
                for strictly in self._strictness(anchor, plan, candidates):
                    share = int(steps * LIKE_PARTIES_SHARE) if strictly else steps
                    self._steps = given = max(share, 0) + STEPS_PER_SEAT * plan.size + SPLIT_STEPS
                    try:
                        chosen = self._attempt(anchor, plan, candidates, needs_fresh, strictly)
                    except OutOfStepsError:
                        chosen, ran_out = None, ran_out or not strictly
                    steps -= given - self._steps
                    self._allowance -= max(given - self._steps - STEPS_PER_SEAT * plan.size, 0)
                    if chosen:
                        found.append(chosen)
                        break
            if found:
                return min(found, key=lambda each: each[0].split.gap if each[0].split else 0.0)
        if ran_out:
            if not is_whole and not needs_fresh:
                self.cut_short.append(entry)
            raise OutOfStepsError
        return None

    def _strictness(self, anchor: int, plan: Plan, candidates: int) -> tuple[bool, ...]:
        solos = self.bounds.up_to[1]
        if len(plan.rooms) == 1 or plan.roster or self.bounds.largest_party == 1:
            return (False,)
        return (False,) if candidates & solos == candidates else (True, False)

    def _attempt(
        self, anchor: int, plan: Plan, candidates: int, needs_fresh: bool, strictly: bool
    ) -> tuple[Match, list[int]] | None:
        kind, allowing = self.frame.kinds[anchor], self.allowing[plan.size]
        if plan.roster:
            # A ticket that names no range of its own leaves a partial fill to the backfill.
            allowing |= self.frame.taking_queue_size
        candidates &= allowing
        draft = None
        if self._steering:
            draft, candidates = self._steering.start(anchor, plan, candidates)
            if draft is None:
                return None
        self._plan, self._strictly = plan, strictly
        seats, picks = plan.size - kind.party_size, [anchor]
        if seats and self.bounds.players(candidates) < seats:
            return None
        match = self._grow(picks, draft, candidates, seats, needs_fresh, self._steering is None)
        return None if match is None else (match, picks)

    def _grow(
        self,
        picks: list[int],
        draft: Draft | None,
        candidates: int,
        seats: int,
        needs_fresh: bool,
        doubtful: bool = False,
    ) -> Match | None:
        frame, steering, plan = self.frame, self._steering, self._plan
        if not seats:
            self._steps -= SPLIT_STEPS
            if needs_fresh or (self._strictly and draft and draft.unanswered):
                return None
            return self._finish(picks, plan)
        if seats < self.bounds.largest_party:
            candidates &= self.bounds.up_to[seats]
        best = self._best
        if plan.roster and frame.rules.ladder:
            aim = evening_rating(plan, [frame.kinds[pick] for pick in picks[1:]])
            best = self._preferences.picker(frame.kinds[picks[0]], aim)
        while True:
            choice = candidates
            if needs_fresh and not choice & self._fresh:
                return None
            if steering and draft and not plan.roster and (self._strictly or draft.unanswered):
                choice = steering.like_parties(draft, candidates, seats, self._strictly)
            if not choice or (doubtful and not self._may_fill(picks, draft, candidates, seats)):
                return None
            self._steps -= 1
            if self._steps < 0:
                raise OutOfStepsError
            pick = best(choice) - 1
            row, entry, bit = frame.rows[pick], frame.entries[pick], 1 << pick
            candidates ^= bit
            siblings = candidates & self._own(pick) if entry.shares_player else 0
            others, grown = (candidates ^ siblings) & frame.neighbours[row], None
            if steering and draft:
                grown, others = steering.add(draft, pick, plan, others)
                if grown is None:
                    candidates ^= candidates & others
                    continue
            picks.append(pick)
            still_needs = needs_fresh and entry.state != FRESH
            if match := self._grow(
                picks, grown, others, seats - frame.party_sizes[pick], still_needs
            ):
                return match
            picks.pop()
            if frame.has_twins[row] and not siblings:
                candidates ^= candidates & frame.twins[row]
            doubtful = True

    def _may_fill(self, picks: list[int], draft: Draft | None, candidates: int, seats: int) -> bool:
        bounds = self.bounds
        if not bounds.can_sum_to(candidates, seats):
            return False
        if seats == 1:
            return True
        self._steps -= 1
        steering = self._steering
        if (
            steering
            and draft
            and not steering.may_fill(draft, picks, self._plan, candidates, seats)
        ):
            return False
        bounds.steps = 0
        possible = bounds.can_accept_each_other(candidates, seats)
        self._steps -= bounds.steps // 8
        return possible

    def _finish(self, picks: list[int], plan: Plan) -> Match | None:
        if self._steering:
            return self._steering.finish(picks, plan)
        return self._match(picks, plan.roster)

    def _match(self, picks: list[int], roster: tuple[Unit, ...] = ()) -> Match:
        frame = self.frame
        entries, kinds = map(frame.entries.__getitem__, picks), map(frame.kinds.__getitem__, picks)
        return Match(list(entries), list(kinds), None, roster)

    def _own(self, position: int) -> int:
        """The ticket, and every other that has one of its players."""
        own = 0
        for each in self._siblings(self.frame.entries[position]):
            own |= 1 << each
        return own

    def _siblings(self, entry: Entry) -> list[int]:
        positions, holders = self.frame.positions, self._holders
        return [positions[e] for p in entry.players for e in holders[p] if e in positions]


def _new_lobby(size: int, frame: Frame) -> Plan:
    teams = frame.rules.team_sizes(size) or (size,)
    return Plan(size, teams, teams)
