"""One queue's rules, gathered from its settings and lowered for the engine."""

from bisect import bisect_right
from math import inf
from typing import Any

from evenmatch.kernel.arrays import Floats
from evenmatch.matcher.engine.choices import QueriedNames, QueriedRange
from evenmatch.matcher.engine.columns import PLAYERS, SEATS, STRENGTH, Columns
from evenmatch.matcher.engine.demands import QUERIES, Demands
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS
from evenmatch.matcher.engine.plans import Plan, Roster
from evenmatch.matcher.engine.search import Search
from evenmatch.matcher.engine.turn import Searches
from evenmatch.matcher.query.operands import Profile
from evenmatch.matcher.query.tree import Asker
from evenmatch.matcher.rules.bracket import Bracket
from evenmatch.matcher.rules.castings import Castings
from evenmatch.matcher.rules.gap import TeamGap
from evenmatch.matcher.rules.lowering import lower_rules
from evenmatch.matcher.rules.measures import Measures
from evenmatch.matcher.rules.parties import Parties
from evenmatch.matcher.rules.prices import Cost, OffRoleCost, PartyMismatchCost, Prices
from evenmatch.matcher.rules.region import PING, Region, Regions
from evenmatch.matcher.rules.rematch import REMATCH, Rematch
from evenmatch.matcher.rules.role_gap import OffRoleGapCost, RoleGapCost, RoleGaps
from evenmatch.matcher.rules.roles import Roles
from evenmatch.matcher.rules.rule import Party, Rule, Rungs
from evenmatch.matcher.rules.size import Seats
from evenmatch.matcher.rules.skill import SkillReader
from evenmatch.matcher.rules.spread import TeamSpread
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.matcher.store.terms import Stage
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.loosening import Loosening, rungs
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.skill.table import SkillTable

# Where rules read several numbers that only a repair can bring into line.
HARDNESS_OF_REPAIR = 1.5
# Where each casting of a ticket is searched for its cheapest lobby.
HARDNESS_OF_PRICED_ROLES = 2.5
# With no target wait: a place down a player's list of roles counts as this far off in rating.
POINTS_PER_PLACE = 50.0


class QueueRules:
    """`rules` are in the order in which they break ties between splits."""

    def __init__(self, settings: QueueSettings, limits: Limits, table: SkillTable) -> None:
        self.ready_check_sec: float = settings.ready_check_sec
        self.settings: QueueSettings = settings
        self.search_steps: int = limits.search_steps
        self.skill: SkillReader = SkillReader(settings, table)
        self.is_rated: bool = self.skill.ladder is not None
        self.regions: Regions = Regions(settings)
        self.measures: Measures | None = None
        if settings.rules:
            self.measures = Measures(settings, self.skill, self.regions, lower_rules)
        named_in = [settings.rulebook.naming(n) for n in range(settings.team_count)]
        self.seats: Seats = Seats(settings, limits, named_in, self._size_gap)
        self._role_gaps: RoleGaps | None = RoleGaps(settings) if _evens_roles(settings) else None
        self.roles: Roles | None = None
        self._castings: Castings | None = None
        if settings.roles:
            reads_roles: bool = self._role_gaps is not None or "role" in settings.rulebook.builtins
            self.roles = Roles(settings, reads_roles)
            self._castings = Castings(settings, self.roles, self.skill)
        self.parties: Parties = Parties(settings, self.seats.pads)
        self.spread: TeamSpread = TeamSpread(settings)
        has_regions = settings.max_ping_ms is not None or settings.closed_regions
        limits_parties = self.is_rated or settings.max_party_size
        self.prices: Prices | None = None
        self._points_per_place: float = POINTS_PER_PLACE
        if settings.target_wait_sec is not None:
            self.prices = Prices(settings, self._costs_of_rules())
            self._points_per_place = settings.cost_weights["off_role"]
        wanted = [
            self.parties if limits_parties else None,
            self.roles,
            Region(settings, self.regions) if has_regions else None,
            None if settings.bracket is None else Bracket(settings),
            self.measures,
            Rematch() if settings.avoid_rematch_sec else None,
            self.spread if self.is_rated else None,
            None if settings.max_team_gap is None else TeamGap(settings),
            self._role_gaps,
            self.prices,
        ]
        self.rules: list[Rule] = [rule for rule in wanted if rule is not None]
        self.loosenings: dict[str, Loosening] = dict(self.seats.loosenings)
        for rule in self.rules:
            self.loosenings.update(rule.loosenings)
        times = {rung.at_sec for each in self.loosenings.values() for rung in rungs(each)}
        self.rungs: Rungs = Rungs(sorted(times | {0.0}))
        self.regions.limit = self.rungs.limit(settings.max_ping_ms)
        self.demands: Demands = Demands(
            Columns(), settings.team_count, limits.lobby_players, len(self.rungs.times) - 1,
            settings.clock == "newest", self._plan,
        )  # fmt: skip
        for rule in self.rules:
            rule.lower(self.demands, self.rungs)
        self.demands.guide(QUERIES, QueriedRange())
        self.demands.guide(QUERIES, QueriedNames())
        self._numbers_by_party: dict[Any, Floats] = {}
        strict = Search(self.demands)
        lenient = Search(self.demands.without([REMATCH])) if settings.avoid_rematch_sec else strict
        anywhere = Search(self.demands.without([REMATCH, PING])) if has_regions else lenient
        self.searches: Searches = Searches(strict, lenient, anywhere)

    def hardness(self) -> float:
        """How many times the usual budget its searches get."""
        settings = self.settings
        hardness: float = HARDNESS_OF_REPAIR if len(self.demands.starts) > 1 else 1.0
        if settings.max_team_gap is not None or settings.max_team_spread is not None:
            # A large lobby whose teams must be even is far slower to find than any other.
            hardness = max((settings.lobby_size or 0) / MOST_EXACT_UNITS, 1.0)
        if self.roles is not None and self.prices is not None:
            return max(hardness, HARDNESS_OF_PRICED_ROLES)
        return hardness

    def named(self, name: str) -> Rule:
        """The rule that lowered the constraints of that name."""
        return [rule for rule in self.rules if name.split(".")[0] == rule.name][0]

    def rung_at(self, wait_sec: float) -> int:
        return bisect_right(self.rungs.times, wait_sec) - 1

    def check(self, entry: Entry) -> None:
        """Raises RecordError for a ticket that the queue can never seat."""
        if entry.backfill is not None:
            self.seats.check_roster(entry.backfill, entry.players)
        if self.rules:
            party = self.skill.party(entry, entry.players, 0.0)
            entry.rating = party.rating if self.is_rated else None
            if self.roles is not None:
                self.roles.check(party)
            if self._castings is not None and self.settings.max_party_spread is not None:
                party = self._castings.of(party)[0]  # It is within the limit, if any casting is.
            for rule in self.rules:
                if rule is not self.roles:
                    rule.check(party)
            if self.measures is not None and self.measures.has_arithmetic:
                try:
                    self._describe(party, entry.terms.schedule.stages[0])
                except ArithmeticError:
                    raise RecordError("a rule divides by zero or overflows on its values") from None

    def plain_kind(self, entry: Entry, stage: Stage) -> Kind:
        """Where no rule reads the players, tickets of one size have the same numbers."""
        seats: int = entry.terms.schedule.seats
        numbers = self._numbers_by_party.get((seats, len(entry.players)))
        if numbers is None:
            numbers = self._numbers_by_party[seats, len(entry.players)] = self.demands.columns.new()
            numbers.at[SEATS], numbers.at[PLAYERS] = seats, len(entry.players)
        return Kind(entry.terms.askers[stage.query], stage, seats, numbers)

    def kind_of(self, party: Party, stage: Stage, now: float) -> Kind:
        if self._castings is None:
            kind = self._describe(party, stage)
        else:
            party, *others = self._castings.of(party)
            kind = self._describe(party, stage)
            if others:
                kind.other_castings = [self._describe(other, stage) for other in others]
        party.entry.rating = party.rating if self.is_rated else None
        if party.entry.backfill is not None:
            kind.roster = self._roster(party.entry, stage, now)
        return kind

    def _costs_of_rules(self) -> list[Cost]:
        costs: list[Cost] = [] if self.measures is None else self.measures.costs()
        if self.roles is not None:
            costs.append(OffRoleCost(self.roles.giver))
        if self._role_gaps is not None:
            costs += [RoleGapCost(self._role_gaps), OffRoleGapCost(self._role_gaps)]
        if self.settings.team_count > 1:
            costs.append(PartyMismatchCost(self.parties.mismatch))
        return costs

    def _describe(self, party: Party, stage: Stage) -> Kind:
        entry, columns = party.entry, self.demands.columns
        players: int = len(party.players)
        seats: int = entry.terms.schedule.seats if entry.backfill is None else players
        kind = Kind(entry.terms.askers[stage.query], stage, seats, columns.new())
        kind.numbers.at[SEATS], kind.numbers.at[PLAYERS] = seats, players
        kind.numbers.at[STRENGTH] = (party.rating + party.shift) * players
        kind.place, kind.party_bonus = party.rating, party.bonus
        if party.places:
            kind.off_role_points = self._points_per_place * party.places / players
        if columns.facts:
            kind.facts = [None] * columns.facts
        kind.shelf_key = stage.rung if self.demands.by_newest else None
        for rule in self.rules:
            key = rule.write(party, kind)
            if key is not None:
                kind.shelf_key = (kind.shelf_key, key)
        return kind

    def _roster(self, entry: Entry, stage: Stage, now: float) -> Roster:
        assert entry.backfill is not None
        teams = self.seats.teams_of(entry.backfill, entry.players)
        kinds = [self._describe(self.skill.party(entry, team, now), stage) for team in teams]
        plans = self.seats.fill_plans(teams, entry.players_alone(), stage.largest_first)
        askers: list[Asker] = []
        shown: list[Profile] = []
        for profile, asker in entry.seated:
            if not set(profile.players).isdisjoint(entry.players):
                askers.append(asker)
                shown.append(profile)
        # The matcher's own backfills have no properties but those of the seated.
        return Roster(kinds, askers, shown if entry.shows_seated() else [entry.profile()], plans)

    def _plan(self, size: int, rung: int) -> Plan | None:
        return self.seats.plan(size, self.rungs.times[rung])

    def _size_gap(self, wait_sec: float) -> float:
        gap: float = (
            inf if self.measures is None else self.measures.size_gaps[self.rung_at(wait_sec)]
        )
        return gap


def _evens_roles(settings: QueueSettings) -> bool:
    weights = settings.cost_weights
    is_priced = settings.target_wait_sec and (weights["role_gap"] or weights["off_role_gap"])
    has_opposing_roles = settings.roles and settings.team_count > 1
    return bool(has_opposing_roles and (is_priced or settings.max_role_gap is not None))
