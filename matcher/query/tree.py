"""What a query means, with its literals left out so that one tree serves many queries.

A query is a `Shape` and a tuple of literals: text with quotes and escapes already removed.
`Term` and `Range` name their literals by position in that tuple. A `field` is a property's name,
without `properties.`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

Literals: TypeAlias = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Term:
    """Equal text, any member of a list, a number by value, a boolean as true/T or false/F."""

    field: str
    slot: int


@dataclass(frozen=True, slots=True)
class Range:
    """Numbers compare by value if every bound is a number; text compares by code point.

    At least one bound is set. A boolean is in no range.
    """

    field: str
    low: int | None
    high: int | None
    includes_low: bool
    includes_high: bool


@dataclass(frozen=True, slots=True)
class Pattern:
    """A wildcard, regular expression or fuzzy term. It sees text values only."""

    field: str
    test: Callable[[str], bool]


@dataclass(frozen=True, slots=True)
class Exists:
    """Any value but an empty list."""

    field: str


@dataclass(frozen=True, slots=True)
class Group:
    """Matches when every required clause does and no prohibited one does.

    With none required, one optional clause must match, if there are any. So the empty group
    accepts anyone, and prohibited clauses alone accept everyone else.
    """

    required: tuple["Clause", ...] = ()
    optional: tuple["Clause", ...] = ()
    prohibited: tuple["Clause", ...] = ()


Leaf: TypeAlias = Term | Range | Pattern | Exists
Node: TypeAlias = Leaf | Group


@dataclass(frozen=True, slots=True)
class Clause:
    node: Node
    boost: float = 1.0


# Not a dataclass, so that msgspec does not look inside it when a Struct holds one.
class Shape:
    """Compared by identity.

    A candidate's score is the sum of the `preferences` that it meets: each is a weight, and nodes
    that must all match. It is empty where every accepted candidate scores the same.
    """

    __slots__ = ("__weakref__", "fields", "preferences", "root")

    def __init__(
        self,
        root: Group,
        fields: frozenset[str],
        preferences: tuple[tuple[float, tuple[Node, ...]], ...],
    ) -> None:
        self.root = root
        self.fields = fields
        self.preferences = preferences
