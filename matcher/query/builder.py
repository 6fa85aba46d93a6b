"""Builds a shape from a scan and its outline, and works out what it prefers."""

import sys
from collections.abc import Iterable, Iterator

from evenmatch.matcher.query import patterns
from evenmatch.matcher.query.outline import Part
from evenmatch.matcher.query.scanner import ANY_FIELD, MAX_BOOST, Scan
from evenmatch.matcher.query.tree import (
    ANYONE,
    NO_SLOT,
    Clause,
    ClauseGroup,
    Exists,
    Node,
    Pattern,
    Range,
    Shape,
    Term,
)
from evenmatch.schemas.limits import Limits


class Builder:
    def __init__(self, scan: Scan, limits: Limits) -> None:
        self._items = scan.items
        self._compiler = patterns.PatternCompiler(limits)
        self._slots = 0
        self._leaves = [self._leaf(index, span[1]) for index, span in enumerate(scan.spans)]

    def shape(self, parts: Iterable[Part]) -> Shape:
        root = self._group(parts)
        only = root.required + root.optional
        if len(only) == 1 and only[0].node is ANYONE.root and not root.prohibited:
            root = ANYONE.root  # `*`, which then needs no look at a candidate
        fields = frozenset([field for test, field, _ in self._items if test[0] != "group"])
        preferences = [
            Clause(ClauseGroup([Clause(node) for node in nodes], [], []), weight)
            for weight, nodes in _preferences(root, 1.0, (), certain=True)
        ]
        shape = Shape(root, fields - {ANY_FIELD}, preferences)
        shape.patterns = sum(isinstance(leaf, Pattern) for leaf in self._leaves)
        return shape

    def clause(self, part: Part) -> Clause:
        if part.item is None:
            return Clause(self._group(part.parts))
        boost = self._items[part.item][2]
        if not part.parts:
            return Clause(self._leaves[part.item], boost)
        if len(part.parts) == 1 and part.parts[0].occur != "prohibited":
            only = self.clause(part.parts[0])
            return Clause(only.node, _times(only.boost, boost))
        return Clause(self._group(part.parts), boost)

    def _group(self, parts: Iterable[Part]) -> ClauseGroup:
        clauses: dict[str, list[Clause]] = {"required": [], "optional": [], "prohibited": []}
        for part in parts:
            clauses[part.occur].append(self.clause(part))
        return ClauseGroup(*clauses.values())

    def _leaf(self, index: int, position: int) -> Node:
        test, name, _ = self._items[index]
        field = sys.intern(name)
        if test[0] == "term":
            return Term(field, self._next_slot())
        if test[0] == "range":
            low = self._next_slot() if test[1] else NO_SLOT
            high = self._next_slot() if test[2] else NO_SLOT
            return Range(field, low, high, test[3], test[4])
        if test[0] == "exists":
            return Exists(field)
        if test[0] == "prefix":
            return Pattern(field, patterns.prefix(test[1]))
        if test[0] == "wildcard":
            return Pattern(field, self._compiler.wildcard(test[1], position))
        if test[0] == "regex":
            return Pattern(field, self._compiler.regex(test[1], position))
        if test[0] == "fuzzy":
            return Pattern(field, patterns.fuzzy(test[1], test[2]))
        return ANYONE.root

    def _next_slot(self) -> int:
        self._slots += 1
        return self._slots - 1


def _preferences(
    group: ClauseGroup, weight: float, given: tuple[Node, ...], certain: bool
) -> Iterator[tuple[float, tuple[Node, ...]]]:
    """Each optional leaf counts, and so does an optional group that needs no optional clause.

    `given` holds the enclosing groups that must be tested besides. `certain` is whether `group`
    matches every accepted candidate.
    """
    for clause in group.required:
        if isinstance(clause.node, ClauseGroup):
            yield from _preferences(clause.node, _times(weight, clause.boost), given, certain)
    only_way = certain and not group.required and len(group.optional) == 1
    for clause in group.optional:
        node, worth = clause.node, _times(weight, clause.boost)
        if not worth:
            continue
        if not isinstance(node, ClauseGroup):
            if not only_way:
                yield worth, (*given, node)
            continue
        # Any match inside a group of optional clauses alone is a match of the group.
        must_test = not only_way and (node.required or node.prohibited)
        inside = (*given, node) if must_test else given
        if (node.required or not node.optional) and inside:
            yield worth, inside
        yield from _preferences(node, worth, inside, only_way)


def _times(weight: float, boost: float) -> float:
    return min(weight * boost, MAX_BOOST)
