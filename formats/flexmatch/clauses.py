"""One FlexMatch rule, at one wait, as the measures and limits that say the same."""

import json
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from evenmatch.formats.flexmatch.document import Rule, RuleSetError, converted
from evenmatch.formats.flexmatch.expressions import Expressions, Value
from evenmatch.schemas.records import Real

EQUAL_SIZES = "spread(teams.count())"


class InexpressibleError(Exception):
    """A valid rule that no measure says."""


@dataclass(frozen=True)
class Clause:
    """A measure with its limits, or with neither a condition."""

    of: str
    min: float | None = None
    max: float | None = None


def plain(number: float) -> float:
    return int(number) if number % 1 == 0 and abs(number) < 2**53 else number


class Clauses:
    def __init__(self, expressions: Expressions, may_be_empty: set[str], are_equal: bool) -> None:
        self.expressions, self.over, self.extreme = (
            expressions,
            expressions.over,
            expressions.extreme,
        )
        self.may_be_empty, self.teams_are_equal = may_be_empty, are_equal

    def of(self, rule: Rule) -> list[Clause]:
        if rule.type == "latency":
            distance = "spread(ping)" if rule.distance_reference == "min" else "deviation(ping)"
            return _within("max(ping)", None, rule.max_latency) + _within(
                distance, None, rule.max_distance
            )
        if rule.type == "batchDistance":
            (value,) = self.measured(rule)
            if value.kind != "number":
                return [Clause(self.over("distinct", value), max=1)]
            return _within(self.over("spread", value), None, rule.max_distance)
        kinds = {
            "distance": self._distance,
            "comparison": self._comparison,
            "collection": self._collection,
        }
        return [clause for value in self.measured(rule) for clause in kinds[rule.type](rule, value)]

    def measured(self, rule: Rule) -> list[Value]:
        if rule.type == "batchDistance":
            return [self.expressions.attribute(_required(rule.batch_attribute, "batchAttribute"))]
        texts = _required(rule.measurements or None, "measurements")
        return [
            self.expressions.read(text) for text in ([texts] if isinstance(texts, str) else texts)
        ]

    def attributes(self, rule: Rule) -> set[str]:
        if rule.type == "latency":
            return set()
        values = self.measured(rule)
        if _is_expression(rule.reference_value):
            values.append(self.expressions.read(rule.reference_value))
        return {name for value in values for name in value.attributes}

    def _reference(self, rule: Rule, value: Value) -> Value:
        written = _required(rule.reference_value, "referenceValue")
        if _is_expression(written):
            return self.expressions.read(written)
        if value.kind == "number":
            return Value("lobby", repr(_number(written)), "number")
        if isinstance(written, str) and written.lstrip().startswith("["):
            written = _list_in_quotes(written)
        if isinstance(written, list | tuple):
            return Value("lobby", repr([str(each) for each in written]), "list")
        return Value("lobby", repr(str(written)), "text")

    def _distance(self, rule: Rule, value: Value) -> list[Clause]:
        reference = self._reference(rule, value)
        _need_numbers(value, reference)
        low, high = rule.min_distance, rule.max_distance
        if value.per == reference.per == "lobby":
            gap = self._spread(value, reference) or f"abs({value.text} - {reference.text})"
            return _within(gap, low, high)
        clauses = _within(self._furthest(value, reference), None, high)
        if low is not None:
            clauses.append(Clause(self._pairs("min", value, reference, "abs({} - {})"), min=low))
        return clauses

    def _spread(self, first: Value, second: Value) -> str | None:
        """A plainer way to say how far apart two figures are, if there is one."""
        functions = {first.function, second.function}
        if functions == {"min", "max"} and first.of and first.of == second.of:
            return self.over("spread", first.of)
        are_both_teams = sorted(first.teams + second.teams) == sorted(
            self.expressions.roster.everyone
        )
        if functions == {"count"} and are_both_teams and len(first.teams) == len(second.teams) == 1:
            return EQUAL_SIZES
        return None

    def _furthest(self, value: Value, reference: Value) -> str:
        for many, mean in ((value, reference), (reference, value)):
            if mean.per == "lobby" and mean.function == "mean" and mean.of:
                pooled = many
                if many.function == "mean" and many.per == "team" and self.teams_are_equal:
                    # Only among equal teams is the mean of their means the lobby's mean.
                    pooled = many.of or many
                if mean.of in (many, replace(pooled, per="player")):
                    return self.over("deviation", many)
        if "lobby" in (value.per, reference.per):
            return self._pairs("max", value, reference, "abs({} - {})")
        return f"max({self._lead(value, reference, 'max')}, {self._lead(reference, value, 'max')})"

    def _lead(self, value: Value, reference: Value, end: str) -> str:
        """The most or the least by which any of the values is over any of the references."""
        other_end = "min" if end == "max" else "max"
        return f"{self.extreme(end, value)} - {self.extreme(other_end, reference)}"

    def _pairs(self, end: str, value: Value, reference: Value, pattern: str) -> str:
        """The highest or lowest of a pattern over every pair of a value and a reference."""
        if value.is_of_players and reference.is_of_players:
            raise InexpressibleError("it sets each player's value against each other player's")
        if value.per == reference.per == "team":
            parts = [
                self._pairs(end, value, one, pattern)
                for one in self.expressions.for_each_team(reference)
            ]
            return reduce(lambda first, second: f"{end}({first}, {second})", parts)
        inner, outer = sorted((value, reference), key=lambda each: not each.is_of_players)
        return self.extreme(
            end, outer, self.extreme(end, inner, pattern.format(value.text, reference.text))
        )

    def _comparison(self, rule: Rule, value: Value) -> list[Clause]:
        operation = _required(rule.operation, "operation").strip()
        if operation not in ("=", "!=", "<", "<=", ">", ">="):
            raise RuleSetError(f"unknown operation {operation}")
        if rule.reference_value is None:
            return self._alike(operation, value)
        reference = self._reference(rule, value)
        if operation in ("=", "!="):
            return self._equality(operation, value, reference)
        _need_numbers(value, reference)
        end, other_end = ("min", "max") if operation[0] == ">" else ("max", "min")
        if operation in ("<", ">"):
            return [
                Clause(
                    f"{self.extreme(end, value)} {operation} {self.extreme(other_end, reference)}"
                )
            ]
        if _is_expression(rule.reference_value):
            return [Clause(self._lead(value, reference, end), **{end: 0})]
        return [Clause(self.extreme(end, value), **{end: _number(rule.reference_value)})]

    def _alike(self, operation: str, value: Value) -> list[Clause]:
        if operation not in ("=", "!="):
            raise RuleSetError(f"{operation} needs a referenceValue")
        if value.per == "lobby":
            return []
        if operation == "!=":
            return [Clause(self.over("repeats", value), max=0)]
        if value.per == "team" and value.kind == "number":
            return [Clause(self.over("spread", value), max=0)]
        return [Clause(self.over("distinct", value), max=1)]

    def _equality(self, operation: str, value: Value, reference: Value) -> list[Clause]:
        is_equal = operation == "="
        if value.per == reference.per == "lobby":
            if is_equal and (spread := self._spread(value, reference)):
                return [Clause(spread, max=0)]
            return [Clause(f"{value.text} {'==' if is_equal else '!='} {reference.text}")]
        breach = "{} != {}" if is_equal else "{} == {}"
        if "lobby" in (value.per, reference.per):
            many = reference if value.per == "lobby" else value
            return [
                Clause(self.over("count", many, breach.format(value.text, reference.text)), max=0)
            ]
        if value.kind == reference.kind == "text":
            ours, theirs = self.over("union", value), self.over("union", reference)
            if is_equal:
                return [Clause(f"{ours} * {theirs} == overlap({ours}, {theirs}) == 1")]
            return [Clause(f"overlap({ours}, {theirs})", max=0)]
        if is_equal and value.kind == reference.kind == "number":
            return [Clause(self._furthest(value, reference), max=0)]
        return [Clause(self._pairs("max", value, reference, breach), max=0)]

    def _collection(self, rule: Rule, value: Value) -> list[Clause]:
        operation, low, high = (
            _required(rule.operation, "operation"),
            rule.min_count,
            rule.max_count,
        )
        if value.kind == "number":
            raise RuleSetError(f"a collection needs lists, and {value.text} is a number")
        if operation == "intersection":
            return _within(self.extreme("shared", value), low, high)
        if operation not in ("contains", "reference_intersection_count"):
            raise RuleSetError(f"unknown operation {operation}")
        reference = self._reference(rule, value)
        if operation == "contains":
            return self._contains(value, reference, low, high)
        wanted = self.extreme("union", reference)
        overlap = f"overlap({value.text}, {wanted})"
        if value.per == "lobby":
            return _within(overlap, low, high)
        return _within(self.over("min", value, overlap), low, None) + _within(
            self.over("max", value, overlap), None, high
        )

    def _contains(
        self, value: Value, reference: Value, low: float | None, high: float | None
    ) -> list[Clause]:
        if reference.per != "lobby" or reference.kind != "text":
            raise RuleSetError("contains needs one string as its referenceValue")
        if value.per == "lobby":
            return _within(f"overlap({value.text}, {reference.text})", low, high)
        clauses = _within(self.over("count", value, f"{reference.text} in {value.text}"), low, high)
        scope = self.expressions.roster.together(value.teams)
        if low is not None and scope and self.may_be_empty.issuperset(value.teams):
            # A measure of an empty team holds, but nobody there has the string.
            clauses.append(Clause(f"{scope}count()", min=min(low, 1)))
        return clauses


def _within(of: str, low: float | None, high: float | None) -> list[Clause]:
    return [] if low is None and high is None else [Clause(of, low, high)]


def _required(value: Any, key: str) -> Any:
    if value is None:
        raise RuleSetError(f"it needs {key}")
    return value


def _is_expression(reference: Any) -> bool:
    return isinstance(reference, str) and "teams[" in reference.replace(" ", "")


def _number(written: Any) -> float:
    try:
        return plain(converted(written.strip() if isinstance(written, str) else written, Real))
    except RuleSetError:
        raise RuleSetError(f"the referenceValue {written!r} is not a number") from None


def _list_in_quotes(written: str) -> Any:
    try:
        return json.loads(written)
    except (ValueError, RecursionError):
        return written


def _need_numbers(*values: Value) -> None:
    for value in values:
        if value.kind != "number":
            raise RuleSetError(f"it needs numbers, and {value.text} is not one")
