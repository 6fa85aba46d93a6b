"""The `rules` and `attributes` of a queue as they are written, and their Rulebook."""

from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Literal, TypeAlias

from msgspec import Struct

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.loosening import SignedRung, check_ladder
from evenmatch.schemas.measures import tree
from evenmatch.schemas.measures.attributes import kind_of
from evenmatch.schemas.measures.parser import Kinds, Vocabulary, is_condition, kinds_in_words, parse
from evenmatch.schemas.measures.rulebook import Rulebook
from evenmatch.schemas.measures.syntax import MeasureError
from evenmatch.schemas.measures.tree import Kind, Merge, Node, Rule
from evenmatch.schemas.records import AttributeValue, Real
from evenmatch.schemas.team_settings import TeamShape

MAX_RULES = 64

Bound: TypeAlias = Real | tuple[SignedRung, ...] | None


class AttributeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    default: AttributeValue | None = None
    type: Kind | None = None
    party: Merge = "each"


class RuleSettings(Struct, frozen=True, forbid_unknown_fields=True):
    of: str
    min: Bound = None
    max: Bound = None
    per: Literal["lobby", "team"] = "lobby"
    party: Merge | None = None


def read_rules(
    rules: Mapping[str, RuleSettings],
    attributes: Mapping[str, AttributeSettings],
    shapes: Sequence[TeamShape],
    roles: Collection[str] = (),
) -> Rulebook:
    """Raises SettingsError, which starts with a key of the queue's."""
    if len(rules) > MAX_RULES:
        raise SettingsError(f"rules: a queue has at most {MAX_RULES}")
    vocabulary = Vocabulary(
        len(shapes),
        _teams_by_name(shapes),
        rules.keys(),
        {name: attribute.party for name, attribute in attributes.items()},
        _declared_kinds(attributes),
        roles,
    )
    measures: dict[str, Node] = {}
    for name, rule in rules.items():
        try:
            measures[name] = parse(
                rule.of, vocabulary, per_team=rule.per == "team", party=rule.party
            )
        except MeasureError as error:
            raise SettingsError(f"rules.{name}.of: {error}") from None
    for name, kinds in vocabulary.kinds.items():
        default = attributes[name].default if name in attributes else None
        if default is not None and kind_of(default) not in kinds:
            raise SettingsError(f"attributes.{name}.default must be {kinds_in_words(kinds)}")
    parts = _parts(measures)
    named = {part for each in parts.values() for part in each}
    return Rulebook(
        {name: _rule(name, rules[name], measures[name], parts[name], named) for name in rules},
        vocabulary.kinds,
        {name: attribute.default for name, attribute in attributes.items()},
        [shape.name for shape in shapes],
    )


def check_limits(where: str, book: Rulebook, costed: Collection[str], limits: Limits) -> None:
    named = {part for rule in book.rules.values() for part in rule.parts}
    for name, rule in book.rules.items():
        key = f"{where}.{name}"
        has_limit = bool(rule.min or rule.max)
        if not has_limit and not rule.is_condition and (name in named or name not in costed):
            raise SettingsError(f"{key} needs min, max or both")
        # Under `not`, a part loosens the whole by tightening, so a part's ladder may go either way.
        if low_rungs := [SignedRung(*step) for step in rule.min]:
            check_ladder(f"{key}.min", low_rungs, limits, "down" if rule.binds else None)
        if high_rungs := [SignedRung(*step) for step in rule.max]:
            check_ladder(f"{key}.max", high_rungs, limits, "up" if rule.binds else None)
        low, high = rule.limits_at(float("inf"))
        if low > high:
            raise SettingsError(f"{key} can never hold: min {low:g} is over max {high:g}")


def _rule(
    name: str, written: RuleSettings, measure: Node, parts: tuple[str, ...], named: set[str]
) -> Rule:
    low, high = _steps(f"rules.{name}.min", written.min), _steps(f"rules.{name}.max", written.max)
    has_limit = bool(low or high)
    if has_limit and is_condition(measure):
        raise SettingsError(f"rules.{name} is true or false, so it takes no min or max")
    return Rule(
        name,
        " ".join(written.of.split()),
        measure,
        is_condition(measure),
        low,
        high,
        written.per == "team",
        name not in named and (has_limit or is_condition(measure)),
        parts,
    )


def _steps(where: str, bound: Bound) -> tree.Steps:
    if bound == ():
        raise SettingsError(f"{where} must start with a rung at at_sec = 0")
    if isinstance(bound, tuple):
        return tuple((rung.at_sec, rung.value) for rung in bound)
    return () if bound is None else ((0.0, bound),)


def _teams_by_name(shapes: Sequence[TeamShape]) -> dict[str, tuple[int, ...]]:
    teams: dict[str, tuple[int, ...]] = {}
    for index, shape in enumerate(shapes):
        for name in dict.fromkeys(filter(None, (shape.group, shape.name))):
            teams[name] = (*teams.get(name, ()), index)
    return teams


def _declared_kinds(attributes: Mapping[str, AttributeSettings]) -> dict[str, Kinds]:
    return {name: frozenset({each.type}) for name, each in attributes.items() if each.type}


def _parts(measures: Mapping[str, Node]) -> dict[str, tuple[str, ...]]:
    named = {
        name: [node.rule for node in tree.walk(measure) if isinstance(node, tree.Holds)]
        for name, measure in measures.items()
    }
    parts: dict[str, tuple[str, ...]] = {}
    try:
        for name in TopologicalSorter(named).static_order():
            parts[name] = tuple(
                dict.fromkeys(p for each in named[name] for p in (*parts[each], each))
            )
    except CycleError as error:
        circle = error.args[1][::-1]
        raise SettingsError(f"rules.{circle[0]} rests on itself: {' -> '.join(circle)}") from None
    return parts
