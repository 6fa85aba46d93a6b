"""Turns tickets that get on into a legal lineup, and a legal lineup into its best split.

A small lobby is split exactly (`split.py`). A large one is dealt out and then mended (`mend.py`).
The methods that take an attempt add their work to it, and mark it as given up where a lobby that
they turn down might have a legal split after all.
"""

from evenmatch.kernel.arrays import Floats, whole
from evenmatch.matcher.engine.columns import SEATS
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.goal import Attempt
from evenmatch.matcher.engine.mend import Mender
from evenmatch.matcher.engine.plans import Lineup, rung_of
from evenmatch.matcher.engine.split import ANY_LEGAL, ANY_PACKING, MOST_EVEN, THE_BEST, Splitter
from evenmatch.matcher.store.entry import Entry

# Up to this many tickets are split exactly, unless that takes more placings than these.
MOST_EXACT_UNITS = 16
MOST_PLACINGS = 60_000
PACKING_PLACINGS = 8_000
MENDING_STEPS = 2_000
POLISHING_STEPS = 20_000


class Finisher:
    def __init__(self, demands: Demands) -> None:
        self.mender: Mender = Mender(demands)
        self._demands: Demands = demands
        self._splitter: Splitter = Splitter(demands)
        # Finds how evenly the seats can be shared, without the rules that must yield to that.
        self._sharer: Splitter | None = None
        if demands.yield_to_even_teams:
            self._sharer = Splitter(demands.without(demands.yield_to_even_teams))

    def lineup_of(self, entries: list[Entry], attempt: Attempt) -> Lineup | None:
        columns = self._demands.columns
        total = columns.new()
        for entry in entries:
            columns.add(total, total, entry.kind.numbers)
        return self.finish(entries, whole(total.at[SEATS]), total, attempt)

    def finish(
        self, entries: list[Entry], size: int, total: Floats, attempt: Attempt
    ) -> Lineup | None:
        """`total` is the tally of these tickets, which get on two by two."""
        lineup = self._unsplit(entries, size, total, attempt)
        return lineup if lineup is not None and self._split(lineup, attempt) else None

    def finish_teams(self, draft: Lineup, attempt: Attempt) -> Lineup | None:
        """Of a draft whose teams are legal, or nearly so."""
        lineup = self._unsplit(draft.entries, draft.plan.size, draft.total, attempt)
        if lineup is None:
            return None
        if not self._limit_unevenness(lineup, attempt):
            return None
        for n in range(len(lineup.units)):
            lineup.team_of.at[n] = draft.team(n)
        lineup.retally(self._demands.columns)
        # The draft may follow the plan of a later rung than its picks have reached.
        if not lineup.fits_its_plan():
            return lineup if self._split(lineup, attempt) else None
        return lineup if self._mend(lineup, attempt) else None

    def polish(self, lineup: Lineup, is_final: bool) -> int:
        """Give a legal lineup its best split, and return the steps that took. Unless `is_final`,
        a large lobby gets only a fair one, which is far quicker."""
        is_small: bool = _is_small(lineup)
        # A large lobby is only evened, and teams of one are as even in any order.
        if lineup.plan.teams == 1 or (lineup.plan.largest_team == 1 and not is_small):
            return 0
        legal = [lineup.team(n) for n in range(len(lineup.units))]
        steps: int = len(legal)
        is_best: bool = False
        if is_small:
            best = self._splitter.split(lineup, THE_BEST, MOST_PLACINGS)
            has_gained: bool = best.lineup is not None
            steps, is_best = steps + best.steps, not best.gave_up
        else:
            gap: float = lineup.gap()
            has_gained = self.mender.deal(lineup) and lineup.gap() < gap
            has_gained = has_gained and self.mender.is_legal(lineup)
        if not has_gained:
            for n in range(len(legal)):
                lineup.team_of.at[n] = legal[n]
            lineup.retally(self._demands.columns)
        if not is_best:
            steps += self.mender.mend(lineup, False, POLISHING_STEPS if is_final else MENDING_STEPS)
        return steps

    def _unsplit(
        self, entries: list[Entry], size: int, total: Floats, attempt: Attempt
    ) -> Lineup | None:
        """A lineup that meets all that is asked of the lobby as a whole."""
        demands = self._demands
        rung: int = rung_of(entries, demands.by_newest)
        plan = demands.plan(entries[0].kind, size, rung)
        if plan is None:
            return None
        for constraint in demands.bounds(plan).constraints:
            if constraint.excess(total, rung):
                return None
        own_total = Floats(demands.columns.count)
        demands.columns.copy(own_total, total)
        lineup = Lineup(entries[:], plan, demands.by_newest, own_total)
        for check in demands.lobby_checks:
            attempt.steps += check.steps
            if check.excess(lineup):
                return None
        return lineup

    def _split(self, lineup: Lineup, attempt: Attempt) -> bool:
        if not self._demands.needs_split:
            lineup.tallies = [lineup.total]
            return True
        if not self._limit_unevenness(lineup, attempt):
            return False
        if _is_small(lineup):
            exact = self._splitter.split(lineup, ANY_LEGAL, MOST_PLACINGS)
            attempt.steps += exact.steps
            if exact.lineup is not None or not exact.gave_up:
                return exact.lineup is not None
        if self.mender.deal(lineup) and self._mend(lineup, attempt):
            return True
        packing = self._splitter.split(lineup, ANY_PACKING, PACKING_PLACINGS)
        attempt.steps += packing.steps
        if packing.lineup is not None and self._mend(lineup, attempt):
            return True
        attempt.gave_up = attempt.gave_up or packing.lineup is not None or packing.gave_up
        return False

    def _mend(self, lineup: Lineup, attempt: Attempt) -> bool:
        attempt.steps += self.mender.mend(lineup, True, MENDING_STEPS)
        return self.mender.is_legal(lineup)

    def _limit_unevenness(self, lineup: Lineup, attempt: Attempt) -> bool:
        """False if the lineup has no split at all."""
        if self._sharer is None or lineup.plan.is_exact:
            return True
        if _is_small(lineup):
            most_even = self._sharer.split(lineup, MOST_EVEN, MOST_PLACINGS)
            attempt.steps += most_even.steps
            if most_even.lineup is None:
                return most_even.gave_up
        elif not self.mender.deal(lineup):
            return True
        lineup.most_unevenness = lineup.unevenness()
        return True


def _is_small(lineup: Lineup) -> bool:
    return len(lineup.units) - lineup.pinned <= MOST_EXACT_UNITS
