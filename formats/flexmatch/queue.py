"""A whole rule set as one queue's settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from evenmatch.formats.flexmatch.clauses import (
    EQUAL_SIZES,
    Clause,
    Clauses,
    InexpressibleError,
    plain,
)
from evenmatch.formats.flexmatch.document import (
    Attribute,
    Rule,
    RuleSet,
    RuleSetError,
    Team,
    converted,
)
from evenmatch.formats.flexmatch.expansions import Expansions
from evenmatch.formats.flexmatch.expressions import Expressions, Roster, spelt
from evenmatch.formats.flexmatch.rules import ALWAYS, Rules, Table, ladder, read_statement
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.measures.tree import Kind
from evenmatch.schemas.queue_settings import DEFAULT_PATIENCE_SEC
from evenmatch.schemas.records import Real
from evenmatch.schemas.team_settings import copy_names

_TYPES: dict[str, tuple[Kind, Any]] = {
    "number": ("number", Real),
    "string": ("text", str),
    "string_list": ("list", list[str]),
    "string_number_map": ("map", dict[str, Real]),
}
_DEFAULT_MERGES = {"number": "mean", "list": "union"}
_MERGES = {
    "avg": ("number", "mean"), "min": ("number", "min"), "max": ("number", "max"),
    "union": ("list", "union"), "intersection": ("list", "intersection"),
}  # fmt: skip


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except RuleSetError as error:
        raise RuleSetError(f"{what}: {error}") from None


class Queue:
    """`keys`, `teams`, `attributes` and `rules.tables` are the settings, and `notes` the rest.

    `lost` names the rules that bind in FlexMatch, and that no setting can say.
    """

    def __init__(self, rule_set: RuleSet, notes: list[str]) -> None:
        self.rule_set, self.notes = rule_set, notes
        self.keys: Table = {}
        self.lost: set[str] = set()
        self.teams: dict[str, Table] = {}
        self.attributes = {each.name: _attribute(each) for each in rule_set.player_attributes}
        self.kinds = {each.name: _TYPES[each.type][0] for each in rule_set.player_attributes}
        self.expansions = Expansions(rule_set)
        seats = sum(max(team.max_players, 1) * team.quantity for team in rule_set.teams)
        if seats > (most := Limits().lobby_players):
            raise RuleSetError(f"its teams have {seats} seats, and a lobby holds at most {most}")
        self.rules = Rules({rule.name for rule in rule_set.rules}, most)
        self._add_rules(self._add_teams())
        self._add_balance()
        self._add_clock()
        self._note_idle_keys()
        self._note_algorithm()

    def _add_teams(self) -> Clauses:
        groups, written, sizes, moving = {}, {}, {}, {}
        for team in self.rule_set.teams:
            with _reading(f"team {team.name}"):
                names = copy_names(team.name, team.quantity)
                copies = {name: self.expansions.of(team, (team.name, name)) for name in names}
                are_alike = all(versions == copies[names[0]] for versions in copies.values())
                for name, versions in copies.items():
                    if name in groups:
                        raise RuleSetError(f"two teams would be named {name}")
                    groups[name], written[name] = team.name if are_alike else name, team.name
                    sizes[name] = {n for _, v in versions for n in (v.min_players, v.max_players)}
                    table, moving[groups[name]] = _team(versions, len(names) if are_alike else 1)
                    self.teams[groups[name]] = table
        roster = Roster(groups, written)
        for group, limits in moving.items():
            each = roster.each(roster.named(group))
            for side, steps in limits.items():
                versions_of_size = [
                    (at, [Clause(f"{side}({each}count())", **{side: n})]) for at, n in steps
                ]
                self.rules.add(
                    self.rules.fresh(f"{group}_size"), versions_of_size, {}, is_part=False
                )
        are_equal = len({size for each in sizes.values() for size in each}) == 1
        may_be_empty = {name for name, each in sizes.items() if 0 in each}
        return Clauses(Expressions(roster, self.kinds), may_be_empty, are_equal)

    def _add_rules(self, clauses: Clauses) -> None:
        statements, parts = {}, set()
        for rule in self.rule_set.rules:
            if rule.type == "compound":
                with _reading(f"rule {rule.name}"):
                    statements[rule.name] = read_statement(rule.statement or "")
                    for name in statements[rule.name][1]:
                        if all(name != other.name for other in self.rule_set.rules):
                            raise RuleSetError(f"no rule is named {name}")
                        parts.add(name)
        plain_rules = [rule for rule in self.rule_set.rules if rule.type != "compound"]
        # Rules on team sizes come first: equal teams let others be said more plainly.
        for rule in sorted(plain_rules, key=lambda rule: "count(" not in str(rule.measurements)):
            with _reading(f"rule {rule.name}"):
                try:
                    self._add_rule(rule, clauses, is_part=rule.name in parts)
                except InexpressibleError as error:
                    self.notes.append(f"Rule {rule.name} is LEFT OUT: {error}.")
                    self.lost.add(rule.name)
        self._add_compounds(statements)

    def _add_rule(self, rule: Rule, clauses: Clauses, *, is_part: bool) -> None:
        if rule.type.endswith("Sort"):
            self.notes.append(
                f"Rule {rule.name} only orders candidates by {rule.sort_attribute}, and is left "
                "out. To prefer some lobbies, set target_wait_sec and weigh a measure in costs."
            )
            self.rules.add(rule.name, [(0, [])], {}, is_part=is_part)
            return
        versions = self.expansions.of(rule, [rule.name])
        for key in ("min_distance", "min_count"):
            if not any(getattr(version, key) for _, version in versions):
                versions = [(at, replace(version, **{key: None})) for at, version in versions]
        said = [(at, clauses.of(version)) for at, version in versions]
        if not any(each for _, each in said):
            self.notes.append(f"Rule {rule.name} sets no limit, so it always holds.")
        self._note_readings(rule, clauses)
        if rule.type == "latency":
            # Otherwise a ticket with no pings would pass the rule in every region.
            self.keys["require_pings"] = True
        if not is_part and all(Clause(EQUAL_SIZES, max=0) in each for _, each in said):
            clauses.teams_are_equal = True
        match said:
            case [(_, [Clause("max(ping)", None, float(limit))])] if not is_part:
                self.keys["max_ping_ms"] = plain(min(limit, self.keys.get("max_ping_ms", limit)))
            case _:
                self.rules.add(rule.name, said, self._party(rule, clauses), is_part=is_part)

    def _add_compounds(self, statements: dict[str, tuple[str, list[str]]]) -> None:
        """A compound goes with any part that is lost, and its other parts must not bind alone."""
        lost = self.lost
        for _ in statements:
            lost |= {name for name, (_, named) in statements.items() if lost.intersection(named)}
        for name, (condition, named) in statements.items():
            if name in lost:
                self.notes.append(f"Rule {name} is LEFT OUT, and so are {', '.join(named)} in it.")
                # It still names its parts, so that they do not bind, but always holds.
                kept = [
                    spelt(part, "rule") for part in named if part in statements or part not in lost
                ]
                condition = " or ".join([ALWAYS, *kept])
            self.rules.tables[name] = {"of": condition}

    def _party(self, rule: Rule, clauses: Clauses) -> Table:
        """A rule's `party` key, where its merge is not the attribute's own."""
        kinds = {self.kinds[name] for name in clauses.attributes(rule)}
        if rule.operation == "!=" and rule.reference_value is None and kinds - {"text"}:
            # A merged value would repeat within the party, and no party could ever play.
            return {"party": "each"}
        if not rule.party_aggregation or not kinds:
            return {}
        kind, merge = _MERGES[rule.party_aggregation]
        if kinds != {kind}:
            self.notes.append(
                f"Rule {rule.name}: partyAggregation {rule.party_aggregation} does not fit its "
                "attributes, and is left out."
            )
        return {"party": merge} if kinds == {kind} and merge != _DEFAULT_MERGES[kind] else {}

    def _note_readings(self, rule: Rule, clauses: Clauses) -> None:
        if rule.type == "latency":
            self.notes.append(
                f"Rule {rule.name}: a ticket has one set of pings, so send a party's "
                f"{rule.party_aggregation or 'avg'} latency."
            )
            return
        measured = clauses.measured(rule)
        if len(measured) > 1:
            self.notes.append(
                f"Rule {rule.name} has several measurements, which FlexMatch leaves open. "
                "Here each must pass."
            )
        is_pooled = rule.type == "collection" or rule.reference_value is None
        if is_pooled and any(value.per == "by_team" for value in measured):
            self.notes.append(
                f"Rule {rule.name} measures several teams without flatten, which FlexMatch leaves "
                'open. Here they count together; add per = "team" to judge each alone.'
            )

    def _add_balance(self) -> None:
        """Teams are evened by rating, so the attribute stands for the rating."""
        algorithm = self.rule_set.algorithm
        name = algorithm.balanced_attribute
        if algorithm.strategy != "balanced":
            if name:
                self.notes.append("algorithm.balancedAttribute does nothing in this strategy.")
        elif name is None:
            self.notes.append("algorithm has no balancedAttribute, so teams are evened by rating.")
        elif self.kinds.get(name) != "number":
            raise RuleSetError(f"the balancedAttribute {name} is not a number in playerAttributes")
        else:
            self.keys["rating_attribute"] = name

    def _add_clock(self) -> None:
        waits = [step.wait_time_seconds for each in self.rule_set.expansions for step in each.steps]
        if waits and self.rule_set.algorithm.expansion_age_selection == "newest":
            self.keys["clock"] = "newest"
        if waits and max(waits) >= DEFAULT_PATIENCE_SEC:
            self.keys["patience_sec"] = plain(max(waits) + DEFAULT_PATIENCE_SEC)
            self.notes.append(
                "patience_sec outlasts the last expansion. Set it to your RequestTimeoutSeconds."
            )

    def _note_idle_keys(self) -> None:
        for rule in self.rule_set.rules:
            versions = self.expansions.of(rule, [rule.name])
            for key in dict.fromkeys(key for _, each in versions for key in each.idle_keys()):
                self.notes.append(f"Rule {rule.name}: {key} does nothing in a {rule.type} rule.")

    def _note_algorithm(self) -> None:
        algorithm = self.rule_set.algorithm
        if algorithm.batching_preference or algorithm.sort_by_attributes:
            order = ", ".join(algorithm.sort_by_attributes)
            self.notes.append(
                f"algorithm.batchingPreference {algorithm.batching_preference}"
                f"{f' (sortByAttributes {order})' if order else ''} is left out: "
                "the whole pool is searched, the longest wait first."
            )
        if algorithm.backfill_priority in ("normal", "low"):
            self.notes.append(
                f"algorithm.backfillPriority {algorithm.backfill_priority} is left out: "
                "backfills are served before new lobbies."
            )


def _attribute(attribute: Attribute) -> Table:
    kind, default_type = _TYPES[attribute.type]
    table: Table = {"type": kind}
    if (default := attribute.default) is not None:
        if kind == "list" and isinstance(default, str):
            default = [default]
        with _reading(f"the default of {attribute.name}"):
            table["default"] = converted(default, default_type)
    return table | ({"party": _DEFAULT_MERGES[kind]} if kind in _DEFAULT_MERGES else {})


def _team(
    versions: list[tuple[float, Team]], copies: int
) -> tuple[Table, dict[str, list[tuple[float, int]]]]:
    """A team's table, and the limits on its size that only a rule can say."""
    lows = [(at, team.min_players) for at, team in versions]
    highs = [(at, team.max_players) for at, team in versions]
    size, fewest = max(high for _, high in highs), [low for _, low in lows]
    if not size or max(fewest) > size:
        raise RuleSetError("maxPlayers must be at least 1, and at least minPlayers")
    moving = {"max": highs} if any(high != size for _, high in highs) else {}
    if fewest != sorted(fewest, reverse=True):
        moving["min"], lows = lows, [(0, min(fewest))]
    table: Table = {"size": size} | ({"count": copies} if copies > 1 else {})
    return table | ({"min_size": ladder(lows)} if ladder(lows) != size else {}), moving
