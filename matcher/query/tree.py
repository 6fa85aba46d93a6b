"""What a query means, with its literals left out so that one tree serves many queries.

`Term` and `Range` name their literals by slot. A `field` is a property's name, without
`properties.`.
"""

from collections.abc import Callable
from math import inf
from typing import Any

from evenmatch.matcher.query.operands import BOOLEANS, Literals, Profile, as_number

NO_SLOT = -1


class Node:
    """A test of one property's value, unless it is a `ClauseGroup`."""

    def __init__(self, field: str) -> None:
        self.field: str = field
        self._is_property: bool = field not in ("player", "rating")  # as `Profile.value` has it

    def matches(self, literals: Literals, candidate: Profile) -> bool:
        field = self.field
        value = candidate.properties.get(field) if self._is_property else candidate.value(field)
        if isinstance(value, str):
            return self.matches_text(literals, value)
        if isinstance(value, (tuple, list)):
            return self.matches_any(literals, value)
        return isinstance(value, (int, float)) and self.matches_scalar(literals, value)

    def matches_any(self, literals: Literals, texts: Any) -> bool:
        for text in texts:
            if self.matches_text(literals, text):
                return True
        return False

    def matches_text(self, literals: Literals, text: str) -> bool:
        return False

    def matches_scalar(self, literals: Literals, value: Any) -> bool:
        return False


class Term(Node):
    """Equal text, any member of a list, a number by value, a boolean as true/T or false/F."""

    def __init__(self, field: str, slot: int) -> None:
        Node.__init__(self, field)
        self.slot: int = slot

    def matches_text(self, literals: Literals, text: str) -> bool:
        literal = literals.texts[self.slot]
        if isinstance(literal, str):
            return text == literal
        return text in literal

    def matches_any(self, literals: Literals, texts: Any) -> bool:
        literal = literals.texts[self.slot]
        return literal in texts if isinstance(literal, str) else not literal.isdisjoint(texts)

    def matches_scalar(self, literals: Literals, value: Any) -> bool:
        literal = literals.texts[self.slot]
        for text in literal if isinstance(literal, frozenset) else (literal,):
            if BOOLEANS.get(text) is value if isinstance(value, bool) else as_number(text) == value:
                return True
        return False


class Range(Node):
    """Numbers compare by value if every bound is a number; text compares by code point.

    At least one bound has a slot. A boolean is in no range.
    """

    def __init__(
        self, field: str, low: int, high: int, includes_low: bool, includes_high: bool
    ) -> None:
        Node.__init__(self, field)
        self.low: int = low
        self.high: int = high
        self.includes_low: bool = includes_low
        self.includes_high: bool = includes_high

    def matches_text(self, literals: Literals, text: str) -> bool:
        if self.low != NO_SLOT and not _is_before(
            literals.texts[self.low], text, self.includes_low
        ):
            return False
        return self.high == NO_SLOT or _is_before(
            text, literals.texts[self.high], self.includes_high
        )

    def matches_scalar(self, literals: Literals, value: Any) -> bool:
        if isinstance(value, bool):
            return False
        if self.low != NO_SLOT and not _is_before(
            literals.number(self.low), value, self.includes_low
        ):
            return False
        return self.high == NO_SLOT or _is_before(
            value, literals.number(self.high), self.includes_high
        )


def _is_before(first: Any, second: Any, or_equal: bool) -> bool:
    if first is None or second is None:
        return False
    return bool(first <= second) if or_equal else bool(first < second)


class Pattern(Node):
    """A wildcard, regular expression or fuzzy term. It sees text values only."""

    def __init__(self, field: str, test: Callable[[str], bool]) -> None:
        Node.__init__(self, field)
        self.test: Callable[[str], bool] = test

    def matches_text(self, literals: Literals, text: str) -> bool:
        return self.test(text)


class Exists(Node):
    """Any value but an empty list."""

    def matches_text(self, literals: Literals, text: str) -> bool:
        return True

    def matches_scalar(self, literals: Literals, value: Any) -> bool:
        return True


class Clause:
    def __init__(self, node: Node, boost: float = 1.0) -> None:
        self.node: Node = node
        self.boost: float = boost


class ClauseGroup(Node):
    """Matches when every required clause does and no prohibited one does.

    With none required, one optional clause must match, if there are any. So the empty group
    accepts anyone, and prohibited clauses alone accept everyone else.
    """

    def __init__(
        self, required: list[Clause], optional: list[Clause], prohibited: list[Clause]
    ) -> None:
        Node.__init__(self, "")
        self.required: list[Clause] = required
        self.optional: list[Clause] = optional
        self.prohibited: list[Clause] = prohibited

    def matches(self, literals: Literals, candidate: Profile) -> bool:
        for clause in self.required:
            if not clause.node.matches(literals, candidate):
                return False
        for clause in self.prohibited:
            if clause.node.matches(literals, candidate):
                return False
        if self.required or not self.optional:
            return True
        for clause in self.optional:
            if clause.node.matches(literals, candidate):
                return True
        return False


class Must:
    """A clause that a candidate must match, or must not, whatever the rest of the query says."""

    def __init__(self, node: Node, is_required: bool) -> None:
        self.node: Node = node
        self.is_required: bool = is_required
        self.fields: list[str] = sorted(_fields_read(node))


class Shape:
    """Compared by identity.

    A candidate's score is the sum of the `preferences` that it meets, each a group with its
    weight. There are none where every accepted candidate scores the same.
    """

    def __init__(
        self, root: ClauseGroup, fields: frozenset[str], preferences: list[Clause]
    ) -> None:
        self.root: ClauseGroup = root
        self.fields: frozenset[str] = fields
        self.preferences: list[Clause] = preferences
        self.accepts_anyone: bool = not (root.required or root.optional or root.prohibited)
        self.reads_players: bool = "player" in fields
        self.patterns: int = 0
        self.top_score: float = 0.0
        for preference in preferences:
            self.top_score += max(preference.boost, 0.0)
        # What an index can look up: the terms that a candidate must have, and the first range.
        nodes = [clause.node for clause in root.required if clause.node.field != "player"]
        self.terms: list[Term] = [node for node in nodes if isinstance(node, Term)]
        self.term_fields: tuple[str, ...] = tuple([term.field for term in self.terms])
        ranges = [node for node in nodes if isinstance(node, Range)]
        self.axis: Range | None = ranges[0] if ranges else None
        looked_up: int = len(self.terms) + bool(ranges)
        has_more: bool = bool(root.prohibited or (root.optional and not root.required))
        self.is_all_indexed: bool = looked_up == len(root.required) and not has_more
        others = [c for c in root.required if c.node is not self.axis and c.node not in self.terms]
        optional = [] if root.required else root.optional
        self.unindexed: ClauseGroup = ClauseGroup(others, optional, root.prohibited)
        self.musts: list[Must] = [Must(clause.node, True) for clause in root.required]
        self.musts += [Must(clause.node, False) for clause in root.prohibited]
        if root.optional and not root.required:
            self.musts.append(Must(ClauseGroup([], root.optional, []), True))
        self.musts = [must for must in self.musts if "player" not in must.fields]


def _fields_read(node: Node) -> set[str]:
    if not isinstance(node, ClauseGroup):
        return {node.field}
    fields: set[str] = set()
    for clause in node.required + node.optional + node.prohibited:
        fields |= _fields_read(clause.node)
    return fields


class Asker(Literals):
    """One query, ready to judge candidates."""

    __slots__ = ("shape",)

    def __init__(self, shape: Shape, texts: tuple[Any, ...]) -> None:
        self.texts = texts
        self._numbers = None
        self.shape: Shape = shape

    def accepts(self, candidate: Profile) -> bool:
        return self.shape.accepts_anyone or self.shape.root.matches(self, candidate)

    def accepts_unindexed(self, candidate: Profile) -> bool:
        """Of a candidate who is known to have its terms, and to be in its range."""
        return self.shape.is_all_indexed or self.shape.unindexed.matches(self, candidate)

    def refusal_of_its_like(self, own: Profile) -> Any:
        """Values of the ticket's own for which its query refuses anyone, as a key; or None."""
        for must in self.shape.musts:
            if must.node.matches(self, own) == must.is_required:
                continue
            values = [own.value(field) for field in must.fields]
            if (
                isinstance(must.node, Term)
                and isinstance(values[0], tuple)
                and not must.is_required
            ):
                # A list is refused for one of its members, whatever else is in it.
                values = [[text for text in values[0] if must.node.matches_text(self, text)][0]]
            types = tuple([type(value) for value in values])  # True is not 1 to a query
            # Few tickets have the very same fraction.
            if float not in types:
                return tuple(must.fields), tuple(values), types
        return None

    def list_asked_of_others(self, own: Profile) -> str | None:
        """A property of which the ticket has a list, and asks others for something in it."""
        for must in self.shape.musts:
            if must.is_required and len(must.fields) == 1:
                value = own.value(must.fields[0])
                if isinstance(value, tuple) and len(value) > 1 and must.node.matches(self, own):
                    return must.fields[0]
        return None

    def lowest(self) -> float:
        """No number under this is in its shape's `axis`."""
        along = self.shape.axis
        number = None if along is None or along.low == NO_SLOT else self.number(along.low)
        return -inf if number is None else float(number)

    def highest(self) -> float:
        along = self.shape.axis
        number = None if along is None or along.high == NO_SLOT else self.number(along.high)
        return inf if number is None else float(number)

    def score(self, candidate: Profile) -> float:
        """How much the query prefers a candidate that it accepts."""
        total: float = 0.0
        for preference in self.shape.preferences:
            if preference.node.matches(self, candidate):
                total += preference.boost
        return total


ANYONE: Shape = Shape(ClauseGroup([], [], []), frozenset(), [])
