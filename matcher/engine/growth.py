"""Grows a lobby one pick at a time, and takes a pick back at a dead end.

Given the steps it tries every lobby, so it can prove that there is none. After each pick it keeps
only the candidates who can follow it, and stops as soon as those cannot fill the lobby.

That looking ahead is most of the work, and most lobbies are found with no pick taken back. So a
search first *dives*: it goes down the same path without looking ahead, and stops at a dead end.
"""

from math import inf

from evenmatch.kernel.arrays import Floats
from evenmatch.matcher.engine.budget import CANDIDATES_PER_STEP
from evenmatch.matcher.engine.constraints import Constraint
from evenmatch.matcher.engine.demands import Demands, is_personal, share_a_player
from evenmatch.matcher.engine.finish import Finisher
from evenmatch.matcher.engine.goal import Attempt, Goal
from evenmatch.matcher.engine.packings import one_party
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.supply import WORD_BITS, Supply
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.matcher.store.states import FRESH

# How picks are made.
IN_ORDER = 0  # as the candidates come, so the first lobby found is the one preferred
LIKE_PARTIES = 1  # the same, but each size of party must come an even number of times
SCARCE_FIRST = 2  # those whom the lobby is shortest of come first, which meets fewest dead ends
# A dive stops once so many full lobbies have been turned down.
MOST_LOBBIES_IN_A_DIVE = 3


class Picks:
    """What the picks so far add up to."""

    def __init__(self, tally: Floats) -> None:
        self.tally: Floats = tally
        self.seats_left: int = 0
        self.rung: int = 0
        self.has_fresh: bool = False
        self.sole_seats: int = 0  # a bit for each that is taken; see clashes.py
        self.unpaired: int = 0  # a bit for each size of party that has come an odd number of times
        self.parties: int = 0  # as packings.py counts them


class Growth:
    """It keeps its working space between calls of `grow`, and nothing else."""

    def __init__(self, demands: Demands, finisher: Finisher) -> None:
        self._demands: Demands = demands
        self._finisher: Finisher = finisher
        self._supply: Supply = Supply(demands)
        self._by_depth: list[Picks] = [Picks(demands.columns.new())]
        self._entries: list[Entry] = []
        self._manner: int = IN_ORDER
        self._most_steps: int = 0

    def grow(self, goal: Goal, candidates: list[Entry], manner: int, most_steps: int) -> Attempt:
        attempt = self._begin(goal, manner)
        self._most_steps = most_steps
        attempt.lineup = self._take(goal, attempt, goal.anchor, candidates, 0, goal.loosest_rung)
        attempt.could_widen = attempt.could_widen or attempt.gave_up
        return attempt

    def dive(self, goal: Goal, candidates: list[Entry], manner: int) -> Attempt:
        """A lobby that it finds is the one that `grow` would find in order. If it finds none, that
        proves nothing."""
        attempt = self._begin(goal, manner)
        entries, left = self._entries, self._supply.parties
        left.clear()
        if goal.plan.packings is not None:
            for entry in candidates:
                left.add(entry.kind.seats)
        picks = self._with(goal.anchor)
        if not (picks.seats_left and self._can_pack(goal, picks.parties, left.word)):
            return attempt
        entries.append(goal.anchor)
        turned_down: int = 0
        looks: int = 0
        for entry in candidates:
            looks += 1
            if not self._can_be_next(goal, picks, entry):
                continue
            grown = self._with(entry)
            entries.append(entry)
            attempt.steps += 1
            if grown.seats_left:
                picks = grown
                continue
            if not grown.unpaired:
                attempt.lineup = self._finisher.finish(
                    entries, goal.plan.size, grown.tally, attempt
                )
                turned_down += 1
            entries.pop()
            is_over: bool = attempt.gave_up or turned_down == MOST_LOBBIES_IN_A_DIVE
            if attempt.lineup is not None or is_over:
                break
        attempt.steps += looks // CANDIDATES_PER_STEP
        entries.clear()
        return attempt

    def _begin(self, goal: Goal, manner: int) -> Attempt:
        self._manner = manner
        while len(self._by_depth) <= goal.plan.size:
            self._by_depth.append(Picks(self._demands.columns.new()))
        none_yet = self._by_depth[0]
        none_yet.seats_left, none_yet.rung = goal.plan.size, goal.anchor.kind.rung
        none_yet.has_fresh = not goal.needs_fresh
        attempt = Attempt(None, 0, False)
        attempt.could_widen, attempt.kept_order = False, True
        return attempt

    def _can_be_next(self, goal: Goal, picks: Picks, entry: Entry) -> bool:
        """In a dive, where no candidate has yet been tried against the picks."""
        demands, kind = self._demands, entry.kind
        if goal.plan.packings is not None and not self._packs_as_next_pick(goal, picks, kind):
            return False
        if kind.sole_seat & picks.sole_seats and demands.heeds_queries:
            return False
        if kind.seats == picks.seats_left and not (picks.has_fresh or entry.state == FRESH):
            return False
        if not self._fits(goal, picks, kind, goal.loosest_rung):
            return False
        if demands.most_alike and demands.has_enough_like(kind, self._entries):
            return False
        for pick in self._entries:
            if pick is not goal.anchor and not demands.get_on(pick, entry):
                return False
        return True

    def _take(
        self, goal: Goal, attempt: Attempt, pick: Entry, candidates: list[Entry], start: int,
        loosest_rung: int,
    ) -> Lineup | None:  # fmt: skip
        """Add a pick, and complete the lobby from the candidates from `start` on."""
        picks = self._with(pick)
        self._entries.append(pick)
        attempt.steps += 1
        lineup: Lineup | None = None
        if picks.seats_left:
            left = self._who_can_follow(goal, attempt, pick, candidates, start, loosest_rung)
            lineup = self._complete(goal, attempt, left)
        elif picks.has_fresh and not picks.unpaired:
            lineup = self._finisher.finish(self._entries, goal.plan.size, picks.tally, attempt)
        self._entries.pop()
        return lineup

    def _with(self, pick: Entry) -> Picks:
        kind = pick.kind
        before, picks = self._by_depth[len(self._entries)], self._by_depth[len(self._entries) + 1]
        self._demands.columns.add(picks.tally, before.tally, kind.numbers)
        picks.seats_left = before.seats_left - kind.seats
        picks.rung = self._demands.lobby_rung(before.rung, kind.rung)
        picks.has_fresh = before.has_fresh or pick.state == FRESH
        picks.sole_seats = before.sole_seats | kind.sole_seat
        picks.parties = before.parties + one_party(kind.seats)
        picks.unpaired = before.unpaired ^ (_party_bit(pick) if self._manner == LIKE_PARTIES else 0)
        return picks

    def _who_can_follow(
        self, goal: Goal, attempt: Attempt, pick: Entry, candidates: list[Entry], start: int,
        loosest_rung: int,
    ) -> list[Entry]:  # fmt: skip
        demands, picks = self._demands, self._by_depth[len(self._entries)]
        attempt.steps += (len(candidates) - start) // CANDIDATES_PER_STEP
        has_enough_alike: bool = demands.has_enough_like(pick.kind, self._entries)
        left: list[Entry] = []
        for at in range(start, len(candidates)):
            entry = candidates[at]
            kind = entry.kind
            if has_enough_alike and kind.clash == pick.kind.clash:
                continue
            if not self._fits(goal, picks, kind, loosest_rung):
                continue
            # The shortlist holds only those who get on with the anchor.
            if pick is goal.anchor or demands.get_on(pick, entry):
                left.append(entry)
            elif is_personal(pick.kind, kind) or share_a_player(pick, entry):
                attempt.is_personal = True
        return left

    def _fits(self, goal: Goal, picks: Picks, kind: Kind, loosest_rung: int) -> bool:
        rung: int = min(picks.rung, kind.rung) if self._demands.by_newest else loosest_rung
        if kind.seats > picks.seats_left or rung < goal.first_rung:
            return False
        return goal.gate.admits(picks.tally, kind.numbers, rung)

    def _can_pack(self, goal: Goal, parties: int, to_choose_from: int) -> bool:
        packings = goal.plan.packings
        if packings is None or parties + to_choose_from < one_party(2):  # Solos fill any teams.
            return True
        return packings.allow(parties, to_choose_from, self._manner == LIKE_PARTIES)

    def _packs_as_next_pick(self, goal: Goal, picks: Picks, kind: Kind) -> bool:
        """Takes it out of the parties that are left to choose from."""
        left = self._supply.parties
        left.remove(kind.seats)
        return self._can_pack(goal, picks.parties + one_party(kind.seats), left.word)

    def _complete(self, goal: Goal, attempt: Attempt, candidates: list[Entry]) -> Lineup | None:
        """Try each candidate as the next pick, for as long as the rest could still do."""
        picks = self._by_depth[len(self._entries)]
        at: int = 0
        is_first_pick: bool = True
        while self._could_complete(goal, attempt, candidates, at):
            if attempt.steps >= self._most_steps:
                attempt.gave_up = True
                break
            rung: int = self._loosest_rung(picks)
            if is_first_pick and self._manner == SCARCE_FIRST:
                in_order, candidates = candidates, self._scarce_first(goal, picks, candidates, rung)
                attempt.kept_order = attempt.kept_order and candidates is in_order
            while at + 1 < len(candidates) and (
                not self._packs_as_next_pick(goal, picks, candidates[at].kind)
            ):
                # With those who are unseen, it might have.
                attempt.could_widen = attempt.could_widen or len(goal.unseen) > 0
                at += 1
            pick = candidates[at]
            at, is_first_pick = at + 1, False
            lineup = self._take(goal, attempt, pick, candidates, at, rung)
            if lineup is not None or attempt.gave_up:
                return lineup
            attempt.steps += (len(candidates) - at) // (2 * CANDIDATES_PER_STEP)
            has_twins: bool = pick.kind.first is not pick.kind.last
            if has_twins and not (attempt.is_personal or pick.shares_player):
                candidates, at = _without_twins(candidates, at, pick), 0
        return None

    def _loosest_rung(self, picks: Picks) -> int:
        return picks.rung if self._demands.by_newest else max(picks.rung, self._supply.latest_rung)

    def _could_complete(
        self, goal: Goal, attempt: Attempt, candidates: list[Entry], start: int
    ) -> bool:
        """Leaves the candidates from `start` on in `_supply`."""
        supply, picks = self._supply, self._by_depth[len(self._entries)]
        supply.clear()
        has_fresh: bool = picks.has_fresh
        for at in range(start, len(candidates)):
            entry = candidates[at]
            supply.add(entry.kind)
            has_fresh = has_fresh or entry.state == FRESH
        rung: int = self._loosest_rung(picks)
        can_pair: bool = not picks.unpaired or (
            not picks.unpaired & ~supply.party_sizes
            and _seats_of(picks.unpaired) <= picks.seats_left
        )
        is_open: bool = has_fresh and can_pair and rung >= goal.first_rung
        if is_open and self._supply_suffices(goal, picks, rung, False):
            return True
        if goal.unseen and not attempt.could_widen:
            attempt.could_widen = self._unseen_might_help(goal, picks)
        return False

    def _supply_suffices(self, goal: Goal, picks: Picks, rung: int, by_shelves: bool) -> bool:
        if not self._supply.can_fill(picks.seats_left):
            return False
        if not self._can_pack(goal, picks.parties, self._supply.parties.word):
            return False
        for constraint in goal.bounds:
            if (
                constraint.supply_columns
                and (constraint.is_shelved or not by_shelves)
                and not constraint.could_hold(
                    picks.tally, self._supply.tally, picks.seats_left, rung
                )
            ):
                return False
        return True

    def _unseen_might_help(self, goal: Goal, picks: Picks) -> bool:
        """Not if the lobby lacks tanks, say, and only the shelves of dps had more to give.

        It adds a lobby's worth of each such shelf to `_supply`, which is of no more use anyway.
        """
        for kind in goal.unseen:
            if not kind.sole_seat & picks.sole_seats:
                for _ in range(picks.seats_left // kind.seats):
                    self._supply.add(kind)
        return self._supply_suffices(goal, picks, self._demands.last_rung, True)

    def _scarce_first(
        self, goal: Goal, picks: Picks, candidates: list[Entry], rung: int
    ) -> list[Entry]:
        tightest: Constraint | None = None
        fewest_spare: float = inf
        for constraint in goal.bounds:
            if constraint.binds_few:
                bound = [each for each in candidates if constraint.binds(each.kind.numbers)]
                if bound:
                    return bound + [e for e in candidates if not constraint.binds(e.kind.numbers)]
            need: float = constraint.need(picks.tally, picks.seats_left, rung)
            if need > 0:
                spare: float = constraint.meets_need(picks.tally, self._supply.tally, rung) - need
                if spare < fewest_spare:
                    tightest, fewest_spare = constraint, spare
        rarest_seat: int = 0
        if tightest is None:
            if not self._supply.sole_seats:
                return candidates
            rarest_seat = _rarest_sole_seat(candidates, self._supply.sole_seats)
        scarce: list[Entry] = []
        others: list[Entry] = []
        for entry in candidates:
            if tightest is None:
                is_scarce: bool = entry.kind.sole_seat == rarest_seat
            else:
                is_scarce = tightest.meets_need(picks.tally, entry.kind.numbers, rung) > 0
            (scarce if is_scarce else others).append(entry)
        return scarce + others


def has_like_parties(entries: list[Entry]) -> bool:
    unpaired: int = 0
    for entry in entries:
        unpaired ^= _party_bit(entry)
    return unpaired == 0


def _party_bit(entry: Entry) -> int:
    seats: int = entry.kind.seats
    return 1 << seats if 1 < seats < WORD_BITS else 0


def _seats_of(party_sizes: int) -> int:
    total: int = 0
    size: int = 0
    while party_sizes:
        total += size * (party_sizes & 1)
        party_sizes, size = party_sizes >> 1, size + 1
    return total


def _without_twins(candidates: list[Entry], start: int, failed: Entry) -> list[Entry]:
    """A ticket of the same kind would fail in the same way, unless it is fresh and that was not."""
    left: list[Entry] = []
    for at in range(start, len(candidates)):
        entry = candidates[at]
        if entry.kind is not failed.kind or entry.state < failed.state:
            left.append(entry)
    return left


def _rarest_sole_seat(candidates: list[Entry], sole_seats: int) -> int:
    rarest: int = 0
    fewest: int = len(candidates) + 1
    while sole_seats:
        seat: int = sole_seats & -sole_seats
        sole_seats ^= seat
        takers: int = 0
        for entry in candidates:
            takers += entry.kind.sole_seat == seat
        if takers < fewest:
            rarest, fewest = seat, takers
    return rarest
