"""What a lobby costs the mean player in it, in rating points. Each term is one small class."""

from math import sqrt
from typing import Any

from evenmatch.matcher.engine.columns import NOT_TALLIED, PLAYERS, SUM
from evenmatch.matcher.engine.constraints import Check
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.rules.region import HomeChoice, nearest_region, total_lag
from evenmatch.matcher.rules.roles import RoleGiver
from evenmatch.matcher.rules.rule import Party, Rule, Rungs
from evenmatch.matcher.store.entry import Kind
from evenmatch.schemas.queue_settings import QueueSettings

LEAST_SCALE = 1e-6
APPRAISAL_COLUMNS = 6  # costs/worth.py names and fills them


class Cost:
    """`of_teams` is whether it depends on the split."""

    def __init__(self, name: str, of_teams: bool) -> None:
        self.name: str = name
        self.of_teams: bool = of_teams
        self.weight: float = 0.0
        self.steps: int = 0
        self.guides_swaps: bool = False

    def figure(self, lineup: Lineup) -> float:
        raise NotImplementedError

    def least(self, lineup: Lineup) -> float:
        """Of a cost `of_teams`: a figure that no other split of these tickets goes under."""
        return 0.0

    def after_swap(self, lineup: Lineup, unit: int, other: Kind) -> float:
        """Asked if it `guides_swaps`: its figure with another in one ticket's seats, and the teams
        as they are. Infinite if the other cannot take them."""
        raise NotImplementedError


class SpreadCost(Cost):
    """The standard deviation of the lobby's ratings."""

    def __init__(self) -> None:
        Cost.__init__(self, "spread", False)
        self.ratings: int = 0
        self.squares: int = 0

    def figure(self, lineup: Lineup) -> float:
        total = lineup.total
        return deviation(total.at[PLAYERS], total.at[self.ratings], total.at[self.squares])


class GapCost(Cost):
    def figure(self, lineup: Lineup) -> float:
        return lineup.gap()


class PingCost(Cost):
    """Milliseconds above each player's best region."""

    def figure(self, lineup: Lineup) -> float:
        lag: float = total_lag(lineup.entries, lineup.region)
        if lineup.region is None and lineup.entries[0].backfill is None:
            lag = _lag_with_no_shared_region(lineup)
        return lag / lineup.total.at[PLAYERS]


class OffRoleCost(Cost):
    """Places down each player's list of roles."""

    def __init__(self, giver: RoleGiver) -> None:
        Cost.__init__(self, "off_role", True)
        self._giver: RoleGiver = giver

    def least(self, lineup: Lineup) -> float:
        return lineup.total.at[self._giver.places] / lineup.total.at[PLAYERS]

    def figure(self, lineup: Lineup) -> float:
        return self._giver.excess(lineup) / lineup.total.at[PLAYERS]


class PartyMismatchCost(Cost):
    def __init__(self, mismatch: Check) -> None:
        Cost.__init__(self, "party_mismatch", True)
        self._mismatch: Check = mismatch

    def figure(self, lineup: Lineup) -> float:
        return self._mismatch.excess(lineup)


class OpenSeatCost(Cost):
    """Seats short of the largest lobby that the ticket being served allows."""

    def figure(self, lineup: Lineup) -> float:
        return lineup.entries[0].kind.stage.largest_first[0] - lineup.plan.size


class BoostCost(Cost):
    """The boosts of each player's query that the others miss, on average."""

    def figure(self, lineup: Lineup) -> float:
        missed: float = 0.0
        for entry in lineup.entries:
            asker = entry.kind.asker
            if asker.shape.preferences:
                for other in lineup.entries:
                    if other is not entry:
                        missed += len(entry.players) * (asker.shape.top_score - asker.score(other))
        return missed / lineup.total.at[PLAYERS] / max(len(lineup.entries) - 1, 1)


class SplitPrice(Check):
    """What a split costs besides its gap, in points of gap."""

    def __init__(self, costs: list[Cost], gap_weight: float) -> None:
        Check.__init__(self, True, sum([cost.steps for cost in costs]))
        self._costs: list[Cost] = costs
        self._gap_weight: float = max(gap_weight, 1e-6)

    def excess(self, lineup: Lineup) -> float:
        return _points(self._costs, lineup) / self._gap_weight


class Prices(Rule):
    """`others` are the costs that other rules measure."""

    def __init__(self, settings: QueueSettings, others: list[Cost]) -> None:
        Rule.__init__(self, "costs", {})
        self.spread: SpreadCost = SpreadCost()
        self.gap: Cost = GapCost("gap", True)
        self.ping: Cost = PingCost("ping", False)
        self.open_seat: Cost = OpenSeatCost("open_seat", False)
        every: list[Cost] = [self.spread, self.gap, self.ping, self.open_seat]
        every += [BoostCost("boost", False), *others]
        weights = settings.cost_weights
        for cost in every:
            cost.weight = weights[cost.name]
        self._costs: list[Cost] = [cost for cost in every if cost.weight]
        self._guides: list[Cost] = [cost for cost in self._costs if cost.guides_swaps]
        self.guides_swaps: bool = bool(self._guides)
        self._of_lobby: list[Cost] = [cost for cost in self._costs if not cost.of_teams]
        self._of_teams: list[Cost] = [cost for cost in self._costs if cost.of_teams]

    def lower(self, demands: Demands, rungs: Rungs) -> None:
        demands.guide(self.name, HomeChoice())
        self.spread.ratings = demands.columns.claim(SUM)
        self.spread.squares = demands.columns.claim(SUM)
        self.appraisal: int = demands.columns.claim_several([NOT_TALLIED] * APPRAISAL_COLUMNS)
        besides_gap = [cost for cost in self._of_teams if cost is not self.gap]
        if besides_gap:
            demands.split_price = SplitPrice(besides_gap, self.gap.weight)

    def write(self, party: Party, kind: Kind) -> Any:
        for each in party.ratings:
            rating: float = each
            kind.numbers.at[self.spread.ratings] += rating
            kind.numbers.at[self.spread.squares] += rating * rating
        return nearest_region(party.entry)

    def scale(self) -> float:
        """About how many times the default weights these are, for a first guess at a lobby's cost.

        Most players can be seated near home, so a high weight on ping does not raise that cost.
        """
        scale: float = max(self.spread.weight, self.gap.weight, min(self.ping.weight, 1.0))
        return scale if scale >= LEAST_SCALE else 1.0

    def of_lobby(self, lineup: Lineup) -> float:
        """The part that no split changes."""
        return _points(self._of_lobby, lineup)

    def least_of_teams(self, lineup: Lineup) -> float:
        total: float = 0.0
        for cost in self._of_teams:
            total += cost.weight * cost.least(lineup)
        return total

    def of_teams(self, lineup: Lineup) -> float:
        return _points(self._of_teams, lineup)

    def after_swap(self, lineup: Lineup, unit: int, other: Kind) -> float:
        """Of the costs that can tell it without a new split."""
        total: float = 0.0
        for cost in self._guides:
            total += cost.weight * cost.after_swap(lineup, unit, other)
        return total

    def total(self, lineup: Lineup) -> float:
        return _points(self._costs, lineup)

    def by_term(self, lineup: Lineup) -> dict[str, float]:
        return {cost.name: round(cost.weight * cost.figure(lineup), 2) for cost in self._costs}


def deviation(players: float, ratings: float, squares: float) -> float:
    mean: float = ratings / players
    return sqrt(max(squares / players - mean * mean, 0.0))


def _points(costs: list[Cost], lineup: Lineup) -> float:
    total: float = 0.0
    for cost in costs:
        total += cost.weight * cost.figure(lineup)
    return total


def _lag_with_no_shared_region(lineup: Lineup) -> float:
    """It will be played somewhere: at best, in the home of one of its players."""
    lags: dict[str, float] = {}
    for entry in lineup.entries:
        home = nearest_region(entry)
        if home is not None and home not in lags:
            lags[home] = total_lag(lineup.entries, home)
    return min(lags.values()) if lags else 0.0
