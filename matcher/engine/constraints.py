"""The closed set of constraints that rules lower to.

Each binds the whole lobby, or each of some teams. A limit is an array with a value for each rung.
"""

from __future__ import annotations

from math import inf

from evenmatch.kernel.arrays import Floats, whole
from evenmatch.matcher.engine.columns import NO_COLUMN, PLAYERS, SEATS, TOLERANCE
from evenmatch.matcher.engine.plans import Lineup, Plan
from evenmatch.matcher.store.entry import Kind


class Limit:
    def __init__(self, by_rung: list[float]) -> None:
        self.by_rung: list[float] = by_rung
        self.values: Floats = Floats(len(by_rung))
        for rung in range(len(by_rung)):
            self.values.at[rung] = by_rung[rung]


class Constraint:
    """`teams` is None for the lobby. A constraint on an empty team holds."""

    def __init__(self, teams: frozenset[int] | None) -> None:
        self.teams: frozenset[int] | None = teams
        self.rule: str = ""
        self.is_on_pairs: bool = False
        self.supply_columns: list[int] = []  # those that its `could_hold` reads of the supply
        # Whether its limit goes by the longest wait, even where the queue's clock is the newest.
        self.by_oldest: bool = False
        # Whether the kinds of one shelf all serve it alike, so that one of them stands for all.
        self.is_shelved: bool = False
        # Whether it binds only a few of a lobby's players, who are then best picked first.
        self.binds_few: bool = False

    def allows_pair(self, one: Kind, other: Kind) -> bool:
        return True

    def admits(self, tally: Floats, more: Floats, rung: int) -> bool:
        """False if no one who comes later can make up for adding `more`."""
        return True

    def could_hold(self, tally: Floats, supply: Floats, seats_left: int, rung: int) -> bool:
        """False if no choice from `supply`, the tally of all the candidates, can meet it."""
        return True

    def need(self, tally: Floats, seats_left: int, rung: int) -> float:
        """How many of the players to come must be of some sort, such as healers."""
        return 0.0

    def meets_need(self, tally: Floats, more: Floats, rung: int) -> float:
        """How many of the players in `more` are of that sort."""
        return 0.0

    def binds(self, numbers: Floats) -> bool:
        """Asked if it `binds_few`: whether this kind has one of them."""
        return True

    def excess(self, tally: Floats, rung: int) -> float:
        """How far a finished team or lobby is from meeting it."""
        return 0.0

    def implied(self, plan: Plan) -> Constraint | None:
        """What it means for the whole lobby that each of its teams meets it."""
        return None

    def binds_every_team(self, plan: Plan) -> bool:
        return self.teams is not None and self.teams.issuperset(range(plan.teams))


class Within(Constraint):
    """Each of a pair offers what the other asks, to within a limit, at both ends of a scale.

    A kind has four columns in a row: the value that it measures down from, the one that it measures
    up from, and the values that it shows to those below and above it. Without live form all four
    are its rating. Each asks within the limit of its own wait, or with `by_longer` of the longer.
    """

    def __init__(self, column: int, limit: Limit, by_longer: bool) -> None:
        Constraint.__init__(self, None)
        self.is_on_pairs = True
        self._column: int = column
        self._limit: Floats = limit.values
        self._by_longer: bool = by_longer

    def allows_pair(self, one: Kind, other: Kind) -> bool:
        return self._offers(other, one) and self._offers(one, other)

    def _offers(self, kind: Kind, asker: Kind) -> bool:
        rung: int = max(asker.rung, kind.rung) if self._by_longer else asker.rung
        limit: float = self._limit.at[rung] + TOLERANCE
        floor: int = self._column
        return (
            asker.numbers.at[floor] - kind.numbers.at[floor + 2] <= limit
            and kind.numbers.at[floor + 3] - asker.numbers.at[floor + 1] <= limit
        )


class Apart(Constraint):
    """No kind shuns a value that another has. Both are sets among its facts."""

    def __init__(self, teams: frozenset[int] | None, has: int, shuns: int) -> None:
        Constraint.__init__(self, teams)
        self.is_on_pairs = True
        self._has: int = has
        self._shuns: int = shuns

    def allows_pair(self, one: Kind, other: Kind) -> bool:
        if not one.facts[self._shuns].isdisjoint(other.facts[self._has]):
            return False
        return self._has == self._shuns or other.facts[self._shuns].isdisjoint(one.facts[self._has])


class Count(Constraint):
    """The number of players who are something lies within limits.

    It holds of a team none of whose players are in the column `known`.
    """

    def __init__(
        self, teams: frozenset[int] | None, column: int, known: int, least: Limit, most: Limit
    ) -> None:
        Constraint.__init__(self, teams)
        self.supply_columns, self.is_shelved = [SEATS, column], True
        self._known: int = known
        self._column: int = column
        self._least: Limit = least
        self._most: Limit = most

    def admits(self, tally: Floats, more: Floats, rung: int) -> bool:
        return tally.at[self._column] + more.at[self._column] <= self._most.values.at[rung]

    def could_hold(self, tally: Floats, supply: Floats, seats_left: int, rung: int) -> bool:
        who_are: float = supply.at[self._column]
        who_are_not: float = supply.at[SEATS] - who_are
        fewest: float = tally.at[self._column] + max(seats_left - who_are_not, 0.0)
        most: float = tally.at[self._column] + min(who_are, 1.0 * seats_left)
        return fewest <= self._most.values.at[rung] and most >= self._least.values.at[rung]

    def need(self, tally: Floats, seats_left: int, rung: int) -> float:
        lacking: float = self._least.values.at[rung] - tally.at[self._column]
        room: float = self._most.values.at[rung] - tally.at[self._column]
        return lacking if lacking > 0 else seats_left - room

    def meets_need(self, tally: Floats, more: Floats, rung: int) -> float:
        is_lacking: bool = tally.at[self._column] < self._least.values.at[rung]
        return more.at[self._column] if is_lacking else more.at[SEATS] - more.at[self._column]

    def excess(self, tally: Floats, rung: int) -> float:
        if not tally.at[self._known]:
            return 0.0
        return _outside(tally.at[self._column], self._least, self._most, rung)

    def implied(self, plan: Plan) -> Constraint | None:
        rungs: int = len(self._most.by_rung)
        least, most = [0.0] * rungs, [0.0] * rungs
        for team in range(plan.teams):
            is_bound = self.teams is not None and team in self.teams
            seats: float = plan.most.at[team]
            for rung in range(rungs):
                most[rung] += min(seats, self._most.values.at[rung]) if is_bound else seats
                if is_bound and plan.least.at[team] > plan.seated.at[team]:
                    least[rung] += self._least.values.at[rung]
        return Count(None, self._column, self._known, Limit(least), Limit(most))


class Total(Constraint):
    """A sum, or a mean, lies within limits.

    Four columns in a row hold the sum, the lowest and highest of its terms, and their number.
    """

    def __init__(
        self, teams: frozenset[int] | None, column: int, is_mean: bool, least: Limit, most: Limit
    ) -> None:
        Constraint.__init__(self, teams)
        self.supply_columns = [SEATS, PLAYERS, column + 1, column + 2]
        self._column: int = column
        self._is_mean: bool = is_mean
        self._least: Limit = least
        self._most: Limit = most

    def could_hold(self, tally: Floats, supply: Floats, seats_left: int, rung: int) -> bool:
        if supply.at[SEATS] != supply.at[PLAYERS]:
            return True
        among: float = tally.at[self._column + 3] + seats_left if self._is_mean else 1.0
        lowest: float = (tally.at[self._column] + seats_left * supply.at[self._column + 1]) / among
        highest: float = (tally.at[self._column] + seats_left * supply.at[self._column + 2]) / among
        return (
            lowest <= self._most.values.at[rung] + TOLERANCE
            and highest >= self._least.values.at[rung] - TOLERANCE
        )

    def excess(self, tally: Floats, rung: int) -> float:
        terms: float = tally.at[self._column + 3]
        if not terms:
            return 0.0
        figure: float = tally.at[self._column] / (terms if self._is_mean else 1.0)
        return _outside(figure, self._least, self._most, rung)

    def implied(self, plan: Plan) -> Constraint | None:
        if not (self._is_mean and self.binds_every_team(plan)):
            return None
        return Total(None, self._column, True, self._least, self._most)


class Load(Constraint):
    """A sum of terms that are never negative stays within a limit."""

    def __init__(self, teams: frozenset[int] | None, column: int, most: float) -> None:
        Constraint.__init__(self, teams)
        self._column: int = column
        self._most: float = most

    def admits(self, tally: Floats, more: Floats, rung: int) -> bool:
        return tally.at[self._column] + more.at[self._column] <= self._most

    def excess(self, tally: Floats, rung: int) -> float:
        return max(tally.at[self._column] - self._most, 0.0)


class Span(Constraint):
    """The highest of a number less the lowest stays within a limit.

    A party that is wider than the limit by itself raises it to its own width, which is in the
    column `slack`. With NO_COLUMN there, no party does.
    """

    def __init__(
        self, teams: frozenset[int] | None, low: int, high: int, slack: int, limit: Limit
    ) -> None:
        Constraint.__init__(self, teams)
        self._low: int = low
        self._high: int = high
        self._slack: int = slack
        self._limit: Floats = limit.values

    def admits(self, tally: Floats, more: Floats, rung: int) -> bool:
        """The split places the widest parties first, so no later one can raise the limit."""
        high: float = max(tally.at[self._high], more.at[self._high])
        span: float = high - min(tally.at[self._low], more.at[self._low]) - TOLERANCE
        if span <= self._limit.at[rung]:
            return True
        return self._slack != NO_COLUMN and span <= max(tally.at[self._slack], more.at[self._slack])

    def excess(self, tally: Floats, rung: int) -> float:
        limit: float = self._limit.at[rung]
        if self._slack != NO_COLUMN:
            limit = max(limit, tally.at[self._slack])
        return max(tally.at[self._high] - tally.at[self._low] - limit - TOLERANCE, 0.0)

    def binds(self, numbers: Floats) -> bool:
        return numbers.at[self._high] > -inf

    def slack(self, kind: Kind, rung: int) -> float:
        """How far this kind would raise the limit."""
        if self._slack == NO_COLUMN:
            return 0.0
        own: float = kind.numbers.at[self._slack]
        return own if own > self._limit.at[rung] else 0.0


class Breadth(Constraint):
    """The highest of a number less the lowest reaches a limit."""

    def __init__(self, teams: frozenset[int] | None, low: int, high: int, least: Limit) -> None:
        Constraint.__init__(self, teams)
        self.supply_columns = [low, high]
        self._low: int = low
        self._high: int = high
        self._least: Limit = least

    def could_hold(self, tally: Floats, supply: Floats, seats_left: int, rung: int) -> bool:
        low: float = min(tally.at[self._low], supply.at[self._low])
        high: float = max(tally.at[self._high], supply.at[self._high])
        return high - low >= self._least.values.at[rung] - TOLERANCE

    def excess(self, tally: Floats, rung: int) -> float:
        breadth: float = tally.at[self._high] - tally.at[self._low]
        lacking: float = self._least.values.at[rung] - breadth
        return lacking if TOLERANCE < lacking < inf else 0.0

    def implied(self, plan: Plan) -> Constraint | None:
        for team in self.teams or ():
            if team < plan.teams and plan.least.at[team] > plan.seated.at[team]:
                return Breadth(None, self._low, self._high, self._least)
        return None


class Common(Constraint):
    """Everyone has a name in common, at the rungs where `least` is over 0.

    It goes by `bit_of_name`, so it only rules lobbies out: a check must pass those that are left.
    With `per_rung`, each rung has a column of its own.
    """

    def __init__(
        self, teams: frozenset[int] | None, column: int, least: Limit, per_rung: bool
    ) -> None:
        Constraint.__init__(self, teams)
        self._column: int = column
        self._per_rung: bool = per_rung
        self._least: Floats = least.values

    def admits(self, tally: Floats, more: Floats, rung: int) -> bool:
        column: int = self._column + rung * self._per_rung
        return self._least.at[rung] <= 0 or whole(tally.at[column]) & whole(more.at[column]) != 0

    def excess(self, tally: Floats, rung: int) -> float:
        return self._least.at[rung] > 0 and not tally.at[self._column + rung * self._per_rung]


class Check:
    """What can only be told of a whole lineup. It also serves to rank lineups that tie."""

    def __init__(self, needs_teams: bool, steps: int) -> None:
        self.needs_teams: bool = needs_teams
        self.steps: int = steps  # what one look costs the search
        self.rule: str = ""

    def excess(self, lineup: Lineup) -> float:
        return 0.0


class Gap(Check):
    """The teams' means of a column, or else their sums, lie within a limit of one another.

    The column `divisor` holds the number of terms. A team with none is left out.
    """

    def __init__(self, column: int, divisor: int, limit: Limit) -> None:
        Check.__init__(self, True, 0)
        self.is_of_means: bool = True
        self.by_oldest: bool = False  # as for a constraint
        self.column: int = column
        self.divisor: int = divisor
        self.limit: Floats = limit.values

    def excess(self, lineup: Lineup) -> float:
        low: float = inf
        high: float = -inf
        for tally in lineup.tallies:
            among: float = tally.at[self.divisor]
            if among:
                figure: float = tally.at[self.column] / (among if self.is_of_means else 1.0)
                low, high = min(low, figure), max(high, figure)
        return max(high - low - self.limit_for(lineup) - TOLERANCE, 0.0)

    def limit_for(self, lineup: Lineup) -> float:
        return self.limit.at[lineup.rung_for(self.by_oldest)]


def _outside(value: float, least: Limit, most: Limit, rung: int) -> float:
    beyond: float = max(least.values.at[rung] - value, value - most.values.at[rung])
    return beyond if beyond > TOLERANCE else 0.0
