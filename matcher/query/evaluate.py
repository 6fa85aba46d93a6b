"""What a query says of one candidate. The pool's index must give the same answers."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

from evenmatch.matcher.query.tree import Exists, Group, Literals, Node, Range, Shape, Term

Ordered = TypeVar("Ordered", str, float)

BOOLEANS = {"true": True, "T": True, "false": False, "F": False}


def as_number(literal: str) -> int | float | None:
    """A finite decimal number. One without a point or an exponent stays an exact integer."""
    if literal.strip("0123456789+-.eE"):
        return None
    try:
        number = float(literal)
        if not math.isfinite(number):
            return None
        return number if "." in literal or "e" in literal or "E" in literal else int(literal)
    except ValueError:
        return None


def matches(node: Node, literals: Literals, properties: Mapping[str, object]) -> bool:
    if isinstance(node, Group):
        return _group_matches(node, literals, properties)
    value = properties.get(node.field)
    texts: Sequence[str]
    if isinstance(value, str):
        texts = (value,)
    elif isinstance(value, list | tuple):
        texts = value
    elif isinstance(value, int | float):
        return _scalar_matches(node, literals, value)
    else:
        return False
    if isinstance(node, Term):
        return literals[node.slot] in texts
    if isinstance(node, Range):
        low = None if node.low is None else literals[node.low]
        high = None if node.high is None else literals[node.high]
        return any(_within(node, text, low, high) for text in texts)
    return bool(texts) if isinstance(node, Exists) else any(map(node.test, texts))


def score(shape: Shape, literals: Literals, properties: Mapping[str, object]) -> float:
    """How much the query prefers a candidate that it accepts."""
    total = 0.0
    for weight, nodes in shape.preferences:
        if all(matches(node, literals, properties) for node in nodes):
            total += weight
    return total


def _group_matches(group: Group, literals: Literals, properties: Mapping[str, object]) -> bool:
    for clause in group.required:
        if not matches(clause.node, literals, properties):
            return False
    for clause in group.prohibited:
        if matches(clause.node, literals, properties):
            return False
    if group.required or not group.optional:
        return True
    return any(matches(clause.node, literals, properties) for clause in group.optional)


def _scalar_matches(node: Node, literals: Literals, value: float) -> bool:
    if isinstance(node, Term):
        literal = literals[node.slot]
        return (
            BOOLEANS.get(literal) is value
            if isinstance(value, bool)
            else as_number(literal) == value
        )
    if isinstance(node, Range) and not isinstance(value, bool):
        low = -math.inf if node.low is None else as_number(literals[node.low])
        high = math.inf if node.high is None else as_number(literals[node.high])
        return low is not None and high is not None and _within(node, value, low, high)
    return isinstance(node, Exists)


def _within(node: Range, value: Ordered, low: Ordered | None, high: Ordered | None) -> bool:
    above = low is None or (low <= value if node.includes_low else low < value)
    return above and (high is None or (value <= high if node.includes_high else value < high))
