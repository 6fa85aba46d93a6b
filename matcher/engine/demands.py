"""All that one queue asks of a lobby, in the engine's terms."""

from __future__ import annotations

from collections.abc import Callable, Collection
from math import inf

from evenmatch.kernel.arrays import Floats
from evenmatch.matcher.engine.columns import PLAYERS, STRENGTH, Columns
from evenmatch.matcher.engine.constraints import Check, Constraint, Count, Gap, Limit, Load, Span
from evenmatch.matcher.engine.gate import Gate
from evenmatch.matcher.engine.goal import Choice, Start
from evenmatch.matcher.engine.plans import Lineup, Plan, Roster
from evenmatch.matcher.index.shelves import in_each_others_range, meet_indexed_clauses
from evenmatch.matcher.store.entry import Entry, Kind

# Queries and sizes are the tickets' own demands. They can be lifted by these names.
QUERIES = "queries"
SIZE = "size"
MOST_VERDICTS = 256


class Demands:
    """A lobby's rung is that of its longest wait, or of its shortest if `by_newest`."""

    def __init__(
        self,
        columns: Columns,
        teams: int,
        most_seats: int,
        last_rung: int,
        by_newest: bool,
        make_plan: Callable[[int, int], Plan | None],
    ) -> None:
        self.columns: Columns = columns
        self.most_seats: int = most_seats
        self.last_rung: int = last_rung
        self.by_newest: bool = by_newest
        self.every_team: frozenset[int] = frozenset(range(teams))
        self.pairs: list[Constraint] = []
        self.lobby: list[Constraint] = []
        self.of_team: list[list[Constraint]] = [[] for _ in range(teams)]
        self.gate: Gate = Gate([])  # of `pairs` and `lobby`
        self.team_gates: list[Gate] = [Gate([]) for _ in range(teams)]
        self.lobby_checks: list[Check] = []
        self.team_checks: list[Check] = []
        self.ties: list[Check] = []  # these choose between splits that are as even
        self.supply_columns: set[int] = set()  # all that any constraint reads of a supply
        self.choices: list[Choice] = []  # in the order in which the search settles them
        self.starts: list[Start] = []
        # Rules that may not be met by sharing the seats unevenly, as a gap is by an empty team.
        self.yield_to_even_teams: set[str] = set()
        self.spans: list[Span] = []
        self.balance: Gap | None = None  # the limit on strength between teams
        self.split_price: Check | None = None  # is added to the gap, to rank splits
        # By the later of their rungs: no two ratings in a lobby are further apart.
        self.reach: Floats = Limit([inf] * (last_rung + 1)).values
        self.needs_split: bool = teams > 1
        # Whether a few picks show that a lobby will break a rule. A rule on pings shows nothing
        # until the region is chosen; and one that `needs_repair`, nothing until the lobby is full.
        self.shows_dead_ends: bool = True
        self.needs_repair: bool = False
        self.has_counts: bool = False
        self.has_castings: bool = False  # whether tickets may have stand-ins
        self.queries_run: int = 0  # a meter, since they are slow enough to be paid for apart
        self.heeds_queries: bool = True
        self.heeds_sizes: bool = True
        self.most_alike: int = 0  # if over 0, the most tickets with one clash that a lobby holds
        self._alike_rule: str = ""
        self._reach_rule: str = ""
        self._added: list[Constraint | Check] = []
        self._guides: list[Choice | Start] = []
        self._make_plan: Callable[[int, int], Plan | None] = make_plan
        self._plans: dict[int, Plan | None] = {}

    def add(self, rule: str, demand: Constraint | Check) -> None:
        demand.rule = rule
        self._added.append(demand)
        if isinstance(demand, Constraint):
            self.supply_columns.update(demand.supply_columns)
        self.has_counts = self.has_counts or isinstance(demand, Count)
        if isinstance(demand, Check):
            (self.team_checks if demand.needs_teams else self.lobby_checks).append(demand)
            self.needs_split = self.needs_split or demand.needs_teams
            if isinstance(demand, Gap) and (demand.column, demand.divisor) == (STRENGTH, PLAYERS):
                self.balance = demand
        elif demand.teams is None:
            self.gate.add(demand)
            constraints = self.pairs if demand.is_on_pairs else self.lobby
            # A `Load` is seldom the reason that two are apart, so it is named last.
            constraints.insert(len(constraints) if isinstance(demand, Load) else 0, demand)
        else:
            self.needs_split = True
            for team in demand.teams:
                self.of_team[team].append(demand)
                self.team_gates[team].add(demand)
            if isinstance(demand, Span):
                self.spans.append(demand)

    def guide(self, rule: str, guide: Choice | Start) -> None:
        """Tell the search where to look for lobbies that meet a rule. It asks nothing more."""
        guide.rule = rule
        self._guides.append(guide)
        if isinstance(guide, Choice):
            self.choices.insert(0 if guide.comes_first else len(self.choices), guide)
        else:
            self.starts.append(guide)

    def limit_reach(self, rule: str, reach: Limit) -> None:
        self._reach_rule, self.reach = rule, reach.values

    def limit_alike(self, rule: str, most: int) -> None:
        self._alike_rule, self.most_alike = rule, most

    def has_enough_like(self, kind: Kind, picks: list[Entry]) -> bool:
        """Whether no team has room for another with this kind's clash, such as its hero."""
        alike: int = 0
        if self.most_alike and kind.clash is not None:
            for entry in picks:
                alike += bool(entry.kind.clash == kind.clash)
        return 0 < self.most_alike <= alike

    def rules(self) -> list[str]:
        return list(dict.fromkeys([demand.rule for demand in self._added]))

    def without(self, rules: Collection[str]) -> Demands:
        fewer = Demands(
            self.columns, len(self.of_team), self.most_seats, self.last_rung, self.by_newest,
            self._make_plan,
        )  # fmt: skip
        for demand in self._added:
            if demand.rule not in rules:
                fewer.add(demand.rule, demand)
        for guide in self._guides:
            if guide.rule not in rules:
                fewer.guide(guide.rule, guide)
        fewer.needs_split, fewer.needs_repair = self.needs_split, self.needs_repair
        fewer.shows_dead_ends, fewer.has_castings = self.shows_dead_ends, self.has_castings
        fewer.ties, fewer.split_price = self.ties, self.split_price
        fewer.yield_to_even_teams = self.yield_to_even_teams.difference(rules)
        if self._reach_rule not in rules:
            fewer._reach_rule, fewer.reach = self._reach_rule, self.reach
        if self._alike_rule not in rules and QUERIES not in rules:
            fewer.limit_alike(self._alike_rule, self.most_alike)
        fewer.heeds_queries, fewer.heeds_sizes = QUERIES not in rules, SIZE not in rules
        return fewer

    def plan(self, leader: Kind, size: int, rung: int) -> Plan | None:
        roster: Roster | None = leader.roster
        if roster is not None:
            return roster.plans.get(size)
        key: int = size << 16 | rung
        plan = self._plans.get(key)
        if plan is None and key not in self._plans:
            plan = self._plans[key] = self._make_plan(size, rung)
        return plan

    def bounds(self, plan: Plan) -> Gate:
        """The constraints on the whole lobby, with those that its teams' constraints imply."""
        if plan.bounds_of is not self._added:
            bounds = Gate(self.lobby)
            for demand in self._added:
                if isinstance(demand, Constraint) and demand.teams is not None:
                    implied = demand.implied(plan)
                    if implied is not None:
                        bounds.add(implied)
            plan.bounds, plan.bounds_of = bounds, self._added
        known: Gate = plan.bounds
        return known

    def lobby_rung(self, one: int, other: int) -> int:
        return min(one, other) if self.by_newest else max(one, other)

    def kinds_could_meet(self, one: Kind, other: Kind, rung: int) -> bool:
        """By the queue's rules, in a lobby at this rung."""
        if not self.gate.admits(one.numbers, other.numbers, rung):
            return False
        return not self.gate.has_pairs or self.gate.allows_pair(one, other)

    def rules_against(self, one: Kind, other: Kind) -> list[str]:
        """Those that keep these two apart at their present rungs, in their best castings."""
        fewest = self._rules_against_casting(one, other)
        if fewest and self.has_castings:
            for own in [one, *(one.other_castings or ())]:
                for theirs in [other, *(other.other_castings or ())]:
                    broken = self._rules_against_casting(own, theirs)
                    fewest = broken if len(broken) < len(fewest) else fewest
        return fewest

    def _rules_against_casting(self, one: Kind, other: Kind) -> list[str]:
        rung: int = self.lobby_rung(one.rung, other.rung)
        broken = [each.rule for each in self.pairs if not each.allows_pair(one, other)]
        broken += [c.rule for c in self.lobby if not c.admits(one.numbers, other.numbers, rung)]
        return broken if len(broken) < 2 else list(dict.fromkeys(broken))

    def accept_each_other(self, one: Entry, other: Entry) -> bool:
        own, kind = one.kind, other.kind
        if not self.heeds_queries:
            return True
        if kind.roster is not None:
            return _may_join(one, other)
        if own.roster is not None:
            return _may_join(other, one)
        is_indexed: bool = meet_indexed_clauses(own, kind)
        if is_indexed and own.asker.shape.is_all_indexed:
            return True
        if not (is_indexed or in_each_others_range(own, kind)):
            return False
        if own.first is own.last or kind.first is kind.last or is_personal(own, kind):
            return self._both_accept(one, other, is_indexed)
        return self._verdict(one, other, is_indexed)

    def _verdict(self, one: Entry, other: Entry, is_indexed: bool) -> bool:
        """Two kinds that each have several tickets meet again and again, so the later of them
        keeps their answer."""
        own, kind = one.kind, other.kind
        if own.order < kind.order:
            own, kind = kind, own
        if not kind.serial:
            self.columns.serials += 1
            kind.serial = self.columns.serials
        if own.verdicts is None or len(own.verdicts) > MOST_VERDICTS:
            own.verdicts = {}
        verdict = own.verdicts.get(kind.serial)
        if verdict is None:
            verdict = own.verdicts[kind.serial] = self._both_accept(one, other, is_indexed)
        return verdict

    def _both_accept(self, one: Entry, other: Entry, is_indexed: bool) -> bool:
        self.queries_run += 1
        own, theirs = one.kind.asker, other.kind.asker
        if is_indexed:
            return own.accepts_unindexed(other) and theirs.accepts_unindexed(one)
        return own.accepts(other) and theirs.accepts(one)

    def rules_out_shelf(self, own: Kind, sample: Kind, rung: int) -> bool:
        """Whether a count keeps a kind from one of some shelf, and so from all of it."""
        if self.has_counts:
            for constraint in self.lobby:
                if constraint.is_shelved and not constraint.admits(
                    own.numbers, sample.numbers, rung
                ):
                    return True
        return False

    def could_meet(self, one: Entry, other: Entry) -> bool:
        """Whether a lobby of the first might have the other in it."""
        rung: int = one.kind.rung if self.by_newest else self.last_rung
        return self.gate.admits(one.kind.numbers, other.kind.numbers, rung) and (
            self.get_on(one, other)
        )

    def get_on(self, one: Entry, other: Entry) -> bool:
        if self.gate.has_pairs and not self.gate.allows_pair(one.kind, other.kind):
            return False
        return self.accept_each_other(one, other) and not share_a_player(one, other)

    def team_excess(self, lineup: Lineup, team: int, tally: Floats) -> float:
        total: float = 0.0
        if tally.at[PLAYERS]:
            for constraint in self.of_team[team]:
                total += constraint.excess(tally, lineup.rung_for(constraint.by_oldest))
        return total

    def team_fault(self, lineup: Lineup, team: int) -> float:
        """Its excess, and one for each pair in it who may not be team-mates."""
        fault: float = self.team_excess(lineup, team, lineup.tallies[team])
        for constraint in self.of_team[team]:
            if constraint.is_on_pairs:
                members = lineup.members(team)
                for n in range(len(members)):
                    for earlier in range(n):
                        fault += not constraint.allows_pair(members[n], members[earlier])
        return fault


def _may_join(ticket: Entry, backfill: Entry) -> bool:
    roster: Roster = backfill.kind.roster
    return backfill.kind.asker.accepts(ticket) and roster.gets_on_with(ticket)


def share_a_player(one: Entry, other: Entry) -> bool:
    if one.principal is None and other.principal is None and not one.shares_player:
        return one is other
    return _tickets_share_a_player(one, other)


def _tickets_share_a_player(one: Entry, other: Entry) -> bool:
    if one.principal is not None:
        one = one.principal
    if other.principal is not None:
        other = other.principal
    if one is other:
        return True
    if one.shares_player and other.shares_player:
        for player in one.players:
            if player in other.players:
                return True
    return False


def is_personal(one: Kind, other: Kind) -> bool:
    """Whether a query of these may treat two tickets of one kind differently."""
    return one.asker.shape.reads_players or other.asker.shape.reads_players
