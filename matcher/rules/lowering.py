"""Lowers each of the studio's rules to what the engine knows.

A rule becomes the constraints that say the same, or else those that it implies, and then also a
check on the full lobby. Beside those it may guide the search: with a choice, where it asks that
everyone share something, and with a start, where it reads a number that tickets can be lined up by.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import ceil, floor, inf
from typing import NamedTuple, TypeAlias

from evenmatch.matcher.engine.choices import AnyOf, Ceiling, DeviationBound, SharedNames, Window
from evenmatch.matcher.engine.columns import HIGHEST, LOWEST, NO_COLUMN, PLAYERS, SHARED_BITS, SUM
from evenmatch.matcher.engine.constraints import (
    Apart,
    Breadth,
    Check,
    Common,
    Constraint,
    Count,
    Gap,
    Limit,
    Load,
    Span,
    Total,
)
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.either import Either
from evenmatch.matcher.engine.goal import Choice
from evenmatch.matcher.engine.scales import ColumnScale, PingScale, Scale
from evenmatch.matcher.engine.starts import AlongScale, CommonestFirst
from evenmatch.matcher.rules.figures import Figure, Scene
from evenmatch.matcher.rules.judge import PING_NODE, Judge, is_own
from evenmatch.matcher.rules.measures import Judged, steps_to_judge
from evenmatch.matcher.rules.region import RegionChoice, Regions
from evenmatch.matcher.rules.rule import MEASURE, Rungs
from evenmatch.matcher.rules.writers import (
    ApartWriter,
    NamesWriter,
    NearRegionsWriter,
    SharedNamesWriter,
    TotalsWriter,
    Writer,
    ZeroWriter,
)
from evenmatch.schemas.measures.tree import (
    Absolute,
    Arithmetic,
    Compare,
    Comparison,
    Constant,
    Holds,
    Logic,
    Node,
    Not,
    Overlap,
    OverPlayers,
    OverTeams,
    Rule,
    walk,
)
from evenmatch.schemas.queue_settings import QueueSettings

OPPOSITES: dict[str, Comparison] = {"<": ">=", ">": "<=", "!=": "=="}
WHOLE_FIGURES = ("count", "distinct", "repeats", "shared", "union")
Teams: TypeAlias = frozenset[int] | None
MOST_STARTS = 4


class Bounds(NamedTuple):
    """The least and the most, at each rung."""

    least: list[float]
    most: list[float]

    @property
    def has_least(self) -> bool:
        return max(self.least) > -inf

    @property
    def has_most(self) -> bool:
        return min(self.most) < inf

    def loosening(self) -> "Bounds":
        """A part of another rule may tighten, but the search takes every limit to loosen."""
        return Bounds(list(accumulate(self.least, min)), list(accumulate(self.most, max)))

    def most_times(self, factor: float) -> "Bounds":
        return Bounds([-inf] * len(self.most), [factor * most for most in self.most])


class Lowered:
    """What a queue's rules need at run time, once they are lowered."""

    def __init__(self, settings: QueueSettings, demands: Demands, rungs: Rungs) -> None:
        book = settings.rulebook
        self.judge = Judge(book, rungs.times, demands.most_seats)
        self.writers: list[Writer] = []
        self.size_gaps = [inf] * len(rungs.times)
        self.by_ping = [
            name
            for name, rule in book.rules.items()
            if rule.binds and PING_NODE in book.nodes([name])
        ]
        # The rules that are a plain `shared(...)`, whose values a lobby's record lists.
        self.lists: dict[str, Figure] = {
            name: self.judge.rules[name].measure
            for name, rule in book.rules.items()
            if isinstance(rule.measure, OverPlayers)
            and rule.measure.function == "shared"
            and not rule.per_team
        }
        self.totals: dict[tuple[Node, bool], int] = {}  # columns, shared by rules that read alike
        self.started_from: set[Node] = set()
        self.has_section = False


def lower_rules(
    settings: QueueSettings, demands: Demands, rungs: Rungs, regions: Regions, scene: Scene
) -> Lowered:
    book, lowered = settings.rulebook, Lowered(settings, demands, rungs)

    def judged(names: list[str], by_region: Regions | None) -> Judged:
        figures = [lowered.judge.rules[name] for name in names]
        steps = steps_to_judge(book, names, settings.lobby_size)
        return Judged(figures, scene, by_region, book.needs_teams(names), steps)

    by_ping = lowered.by_ping
    if by_ping:
        demands.guide(MEASURE + by_ping[0], RegionChoice(regions, True))
        demands.shows_dead_ends = False
    for name, rule in book.rules.items():
        if not rule.binds:
            continue
        lowering = Lowering(name, settings, demands, rungs.times, regions, lowered)
        if lowering.rule(rule):
            continue
        lowering.add_starts(book.nodes([name]), book.needs_teams([name]))
        if name not in by_ping:
            demands.add(MEASURE + name, judged([name], None))
    if by_ping:
        regions.ping_rules = judged(by_ping, regions)
        demands.add(MEASURE + by_ping[0], regions.ping_rules)
    return lowered


class Lowering:
    """Lowers one rule. Its methods return whether what they added says all that the rule does."""

    def __init__(
        self, name: str, settings: QueueSettings, demands: Demands, times: list[float],
        regions: Regions, lowered: Lowered,
    ) -> None:  # fmt: skip
        self._name, self._rules, self._times = MEASURE + name, settings.rulebook.rules, times
        self._demands, self._regions, self._lowered = demands, regions, lowered
        self._judge, self._claim = lowered.judge, demands.columns.claim
        self._shares_seats_evenly = settings.min_players is not None
        self._is_settled_by_choices = False  # so that any lobby of one group meets it
        # While one side of an `or` is lowered, what it asks is gathered here.
        self._side: list[Constraint | Check | Choice] | None = None

    def add_starts(self, nodes: Sequence[Node], needs_teams: bool) -> None:
        """For a rule that is checked on the full lobby: where a repair should start from."""
        if self._is_settled_by_choices and len(nodes) <= 2:
            return
        demands, started_from = self._demands, self._lowered.started_from
        for node in nodes:
            if not isinstance(node, OverPlayers) or node.of is None or node.of in started_from:
                continue
            if len(demands.starts) == MOST_STARTS or node.function in (
                "count",
                "shared",
                "repeats",
            ):
                continue
            if node.function in ("distinct", "union"):
                if not is_own(node.of):
                    continue
                fact, is_of_lists = demands.columns.claim_fact(), node.function == "union"
                self._write(NamesWriter(self._judge.figure(node.of), fact, is_of_lists))
                demands.guide(self._name, CommonestFirst(fact))
            elif node.of == PING_NODE or (is_own(node.of) and not _has_arithmetic(node.of)):
                demands.guide(self._name, AlongScale(self._scale(node.of)))
            else:
                continue
            started_from.add(node.of)
            if not needs_teams:
                demands.needs_repair, demands.shows_dead_ends = True, False

    def rule(self, rule: Rule, holds: bool = True) -> bool:
        if not holds and rule.per_team:
            return False
        if rule.is_condition:
            return self._condition(rule.measure, holds)
        least, most = map(list, zip(*map(rule.limits_at, self._times)))
        return self._bounded(rule.measure, Bounds(least, most), holds)

    def _condition(self, node: Node, holds: bool) -> bool:
        """Of a condition that must be true, or else false."""
        match node:
            case Holds(name):
                return self.rule(self._rules[name], holds)
            case Not(of):
                self._condition(of, not holds)
            case Logic(connective, parts) if connective == ("and" if holds else "or"):
                return all([self._condition(part, holds) for part in parts])
            case Logic(connective, parts) if holds or connective == "and":
                return self._either(parts, holds) and connective == "or"
            case Compare("<=" | ">=" | "==" as order, left, Constant(float() | int() as limit)):
                least = [-inf if order == "<=" else limit] * len(self._times)
                most = [inf if order == ">=" else limit] * len(self._times)
                return self._bounded(left, Bounds(least, most), holds)
            case Compare("<" | ">" | "!=" as order, left, right):
                self._condition(Compare(OPPOSITES[order], left, right), not holds)
        return False

    def _either(self, parts: Sequence[Node], holds: bool) -> bool:
        """Only what each part asks of the lobby's tally can guide the search."""
        outer, is_exact = self._side, True
        options: list[list[Constraint]] = []
        choices: list[list[Choice]] = []
        for part in parts:
            side = self._side = []
            is_exact &= self._condition(part, holds)
            choices.append([each for each in side if isinstance(each, Choice)])
            on_tally = [c for c in side if isinstance(c, Constraint) and not c.is_on_pairs]
            options.append([each for each in on_tally if each.teams is None])
            is_exact &= len(options[-1]) + len(choices[-1]) == len(side)
        self._side = outer
        if all(options):
            self._add(Either(options))
        if all(choices):
            self._add(AnyOf(choices))
        return is_exact and all(options)

    def _bounded(self, figure: Node, bounds: Bounds, holds: bool) -> bool:
        if not holds:
            if bounds.has_least == bounds.has_most:
                return False
            bounds = _opposite(figure, bounds)
        loosening = bounds.loosening()
        return self._measure(figure, loosening) and holds and loosening == bounds

    def _measure(self, node: Node, bounds: Bounds) -> bool:
        match node:
            case OverPlayers(function, of, "lobby"):
                return self._over_players(function, of, None, bounds)
            case OverPlayers(function, of, "own"):
                return self._over_players(function, of, self._demands.every_team, bounds)
            case OverPlayers(function, of, tuple() as teams):
                return self._over_some_teams(function, of, frozenset(teams), bounds)
            case OverTeams():
                return self._over_teams(node, bounds)
        return False

    def _over_some_teams(
        self, function: str, of: Node | None, teams: frozenset[int], bounds: Bounds
    ) -> bool:
        if teams == self._demands.every_team:
            return self._over_players(function, of, None, bounds)
        if len(teams) == 1:
            return self._over_players(function, of, teams, bounds) and of is not None
        # What holds of several teams together holds of each, for these.
        if function in ("max", "spread", "count", "distinct", "repeats"):
            is_exact = self._over_players(function, of, teams, bounds.most_times(1))
            is_none = function == "count" and max(bounds.most) < 1
            return is_exact and not bounds.has_least and (function == "max" or is_none)
        if function in ("min", "shared"):
            self._over_players(function, of, teams, Bounds(bounds.least, [inf] * len(bounds.most)))
        return False

    def _over_teams(self, node: OverTeams, bounds: Bounds) -> bool:
        teams = frozenset(node.teams)
        match node.function, node.of:
            case "max", OverPlayers(function, of, "each"):
                is_exact = self._over_players(function, of, teams, bounds.most_times(1))
                return is_exact and not bounds.has_least
            case "min", OverPlayers(function, of, "each") if of is not None:
                at_least = Bounds(bounds.least, [inf] * len(bounds.most))
                return self._over_players(function, of, teams, at_least) and not bounds.has_most
            case "spread", OverPlayers(_, _, "each") as figure:
                return self._gap(figure, teams, bounds.most) and not bounds.has_least
            case "deviation", OverPlayers(_, _, "each") as figure:
                is_exact = self._gap(figure, teams, bounds.most_times(2).most)
                return is_exact and len(teams) == 2 and not bounds.has_least
            case "max", Absolute(Arithmetic("-", OverPlayers(_, _, "each") as figure, centre)):
                if isinstance(centre, OverPlayers) and centre.scope != "each":
                    self._gap(figure, teams, bounds.most_times(2).most)
        return False

    def _gap(self, figure: OverPlayers, teams: frozenset[int], most: list[float]) -> bool:
        if teams != self._demands.every_team:
            return False
        if figure.of is None:
            if self._side is None:
                self._lowered.size_gaps = list(map(min, self._lowered.size_gaps, most))
            gap = Gap(PLAYERS, PLAYERS, Limit(most))
            gap.is_of_means = False
            self._add(gap)
            return False
        if figure.function not in ("mean", "sum", "count") or not is_own(figure.of):
            return False
        column = self._totals(figure.of, figure.function == "count")
        gap = Gap(column, column + 3, Limit(most))
        gap.is_of_means = figure.function == "mean"
        if gap.is_of_means and self._shares_seats_evenly:
            self._demands.yield_to_even_teams.add(self._name)
        self._add(gap)
        return True

    def _over_players(self, function: str, of: Node | None, teams: Teams, bounds: Bounds) -> bool:
        match function, of:
            case "count", None:
                self._add(Count(teams, PLAYERS, PLAYERS, Limit(bounds.least), Limit(bounds.most)))
                return True
            case _, _ if of == PING_NODE and teams is None and bounds.has_most:
                if function == "max":
                    self._within_ping(bounds.most)
                self._keep_close(function, PingScale(), bounds)
            case "max", Overlap(own, OverPlayers("union", others, "lobby")) if teams is None:
                if others and is_own(own) and is_own(others) and max(bounds.most) < 1:
                    self._apart(None, others, own)
                    return not bounds.has_least
            case "min", Overlap(_, OverPlayers("shared", lists, "lobby")) if teams is None:
                self._over_players(
                    "shared", lists, None, bounds._replace(most=[inf] * len(bounds.most))
                )
            case _, _ if of is not None and is_own(of):
                return self._of_own_values(function, of, teams, bounds)
        return False

    def _of_own_values(self, function: str, of: Node, teams: Teams, bounds: Bounds) -> bool:
        least, most = Limit(bounds.least), Limit(bounds.most)
        if teams is None and bounds.has_most and function in ("spread", "deviation", "stddev"):
            self._keep_close(function, self._scale(of), bounds)
        match function:
            case "count":
                column = self._totals(of, True)
                self._add(Count(teams, column, column + 3, least, most))
                return True
            case "sum" | "mean":
                self._add(Total(teams, self._totals(of), function == "mean", least, most))
                return True
            case "spread":
                self._between(teams, self._totals(of) + 1, self._totals(of) + 2, bounds)
                return True
            case "deviation":
                twice = Bounds(bounds.least, bounds.most_times(2).most)
                self._between(teams, self._totals(of) + 1, self._totals(of) + 2, twice)
            case "stddev" if bounds.has_least:
                twice = Bounds([2 * least for least in bounds.least], [inf] * len(bounds.least))
                self._between(teams, self._totals(of) + 1, self._totals(of) + 2, twice)
            case "max":
                self._between(teams, self._zero(of, LOWEST), self._totals(of) + 2, bounds)
                return True
            case "min":
                negated = Bounds([-most for most in bounds.most], [-x for x in bounds.least])
                self._between(teams, self._totals(of) + 1, self._zero(of, HIGHEST), negated)
                return True
            case "shared" if bounds.has_least:
                self._common(teams, of, True, bounds.least)
            case "distinct" if min(bounds.most) < 2:
                self._common(teams, of, False, [float(most < 2) for most in bounds.most])
            case "repeats" if max(bounds.most) < 1:
                self._apart(teams, of, None)
                return not bounds.has_least
        return False

    def _keep_close(self, function: str, scale: Scale, bounds: Bounds) -> None:
        """A most on how far apart the lobby's values are, or on how high."""
        match function:
            case "spread":
                self._add(Window(scale, Limit(bounds.most)))
            case "deviation":
                self._add(Window(scale, Limit(bounds.most_times(2).most)))
            case "stddev":
                self._add(DeviationBound(scale, Limit(bounds.most)))
            case "max":
                self._add(Ceiling(scale, Limit(bounds.most)))
        self._is_settled_by_choices = function in ("spread", "max") and not bounds.has_least

    def _totals(self, of: Node, is_count: bool = False) -> int:
        """The first of a `TotalsWriter`'s columns."""
        totals = self._lowered.totals
        if (of, is_count) not in totals:
            totals[of, is_count], *_ = [self._claim(fold) for fold in (SUM, LOWEST, HIGHEST, SUM)]
            self._write(TotalsWriter(self._judge.number(of), totals[of, is_count], is_count))
        return totals[of, is_count]

    def _zero(self, of: Node, fold: int) -> int:
        """A column of zeros, so that a lowest or a highest can be limited as a span is."""
        terms, column = self._totals(of) + 3, self._claim(fold)
        self._write(ZeroWriter(column, terms))
        return column

    def _scale(self, of: Node) -> Scale:
        return PingScale() if of == PING_NODE else ColumnScale(self._totals(of))

    def _between(self, teams: Teams, low: int, high: int, bounds: Bounds) -> None:
        """Bounds the highest in one column less the lowest in another."""
        if bounds.has_most:
            self._add(Span(teams, low, high, NO_COLUMN, Limit(bounds.most)))
        if bounds.has_least:
            self._add(Breadth(teams, low, high, Limit(bounds.least)))

    def _common(self, teams: Teams, of: Node, is_of_lists: bool, least: list[float]) -> None:
        column, fact = self._claim(SHARED_BITS), self._demands.columns.claim_fact()
        always_binds = teams is None and self._side is None and min(least) > 0
        is_section = always_binds and not is_of_lists and not self._lowered.has_section
        self._lowered.has_section |= is_section
        self._write(
            SharedNamesWriter(self._judge.figure(of), column, fact, is_of_lists, is_section)
        )
        self._add(Common(teams, column, Limit(least), False))
        if teams is None:
            self._add(SharedNames(fact, column, Limit(least)))
            self._is_settled_by_choices = min(least) > 0

    def _apart(self, teams: Teams, has: Node, shuns: Node | None) -> None:
        """With nothing to shun, no two players have the same value."""
        columns, figure = self._demands.columns, self._judge.figure
        had, clashes = columns.claim_fact(), self._claim(SUM)
        shunned = had if shuns is None else columns.claim_fact()
        demands, shunned_figure = self._demands, None if shuns is None else figure(shuns)
        binds_everyone = self._side is None and teams in (None, demands.every_team)
        tells_index = shuns is None and binds_everyone and not demands.most_alike
        if tells_index:
            demands.limit_alike(self._name, 1 if teams is None else len(teams))
        self._write(ApartWriter(figure(has), shunned_figure, had, clashes, tells_index))
        self._add(Apart(teams, had, shunned))
        self._add(Load(teams, clashes, 0.0))

    def _within_ping(self, most_ms: list[float]) -> None:
        first, *_ = [self._claim(SHARED_BITS) for _ in most_ms]
        self._write(NearRegionsWriter(self._regions, first, most_ms))
        self._add(Common(None, first, Limit([1.0] * len(most_ms)), True))

    def _write(self, writer: Writer) -> None:
        self._lowered.writers.append(writer)

    def _add(self, demand: Constraint | Check | Choice) -> None:
        if self._side is not None:
            self._side.append(demand)
        elif isinstance(demand, Choice):
            self._demands.guide(self._name, demand)
        else:
            self._demands.add(self._name, demand)


def _has_arithmetic(node: Node) -> bool:
    """Its value may fail for some ticket, which a start is no reason to reject."""
    return any(isinstance(each, Arithmetic) and each.operator in "*/" for each in walk(node))


def _opposite(figure: Node, bounds: Bounds) -> Bounds:
    """Where a figure lies that is outside these bounds, which have one side."""
    is_whole = isinstance(figure, OverPlayers) and figure.function in WHOLE_FIGURES
    above = [floor(most) + 1 if is_whole and most < inf else most for most in bounds.most]
    below = [ceil(least) - 1 if is_whole and least > -inf else least for least in bounds.least]
    if bounds.has_most:
        return Bounds(above, [inf] * len(above))
    return Bounds([-inf] * len(below), below)
