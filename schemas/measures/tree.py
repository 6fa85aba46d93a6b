"""A parsed measure, and a rule made of one. Every node is frozen, hashable and type-checked."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct, structs

Kind = Literal["number", "text", "list", "map"]
Merge = Literal["each", "mean", "min", "max", "union", "intersection"]
BuiltinName = Literal["player", "rating", "party_size", "ping", "is_new", "role"]
Function = Literal[
    "min", "max", "mean", "median", "sum", "stddev", "spread", "deviation",
    "count", "distinct", "repeats", "shared", "union",
]  # fmt: skip
Operator = Literal["+", "-", "*", "/", "min", "max"]
Comparison = Literal["==", "!=", "<", "<=", ">", ">=", "in"]
Connective = Literal["and", "or", "xor"]

# Whose players a function ranges over: the lobby's, those of the team that a `per = "team"` rule is
# judging, those of the team that the enclosing OverTeams has reached, or of these teams together.
Scope: TypeAlias = Literal["lobby", "own", "each"] | tuple[int, ...]


class _Frozen(Struct, frozen=True):
    pass


class Constant(_Frozen, frozen=True):
    value: float | str | tuple[float | str, ...]


class Attribute(_Frozen, frozen=True):
    name: str
    party: Merge = "each"

    @property
    def key(self) -> str:
        """Where a player's values hold it. It is never a built-in's name."""
        return f"{self.party}:{self.name}"


class Builtin(_Frozen, frozen=True):
    name: BuiltinName


class Arithmetic(_Frozen, frozen=True):
    operator: Operator
    left: "Node"
    right: "Node"


class Absolute(_Frozen, frozen=True):
    of: "Node"


class Length(_Frozen, frozen=True):
    of: "Node"


class Overlap(_Frozen, frozen=True):
    """How many values two lists have in common."""

    left: "Node"
    right: "Node"


class Lookup(_Frozen, frozen=True):
    """A map's number for a key, or 0."""

    map: "Node"
    key: "Node"


class Compare(_Frozen, frozen=True):
    operator: Comparison
    left: "Node"
    right: "Node"


class Logic(_Frozen, frozen=True):
    operator: Connective
    parts: tuple["Node", ...]


class Not(_Frozen, frozen=True):
    of: "Node"


class Holds(_Frozen, frozen=True):
    """Whether another rule holds."""

    rule: str


class OverPlayers(_Frozen, frozen=True):
    """A function of each player's `of`, which is None only in `count()`."""

    function: Function
    of: "Node | None"
    scope: Scope = "lobby"


class OverTeams(_Frozen, frozen=True):
    """A function of `of`, worked out for each of these teams."""

    function: Function
    of: "Node"
    teams: tuple[int, ...]


Node: TypeAlias = (
    Constant
    | Attribute
    | Builtin
    | Arithmetic
    | Absolute
    | Length
    | Overlap
    | Lookup
    | Compare
    | Logic
    | Not
    | Holds
    | OverPlayers
    | OverTeams
)


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it."""
    yield node
    for field in structs.astuple(node):
        for part in field if isinstance(field, tuple) else (field,):
            if isinstance(part, Node):
                yield from walk(part)


# (at_sec, value), from 0 and rising in time. No limit has no steps.
Steps: TypeAlias = tuple[tuple[float, float], ...]


class Rule(_Frozen, frozen=True):
    name: str
    text: str
    measure: Node
    # A condition is true or false, and has no `min` or `max`.
    is_condition: bool
    min: Steps
    max: Steps
    per_team: bool
    # False for a part of another rule, and for a measure that only `costs` weighs.
    binds: bool
    # The rules that it names, directly or not, each after its own parts.
    parts: tuple[str, ...]

    def limits_at(self, wait_sec: float) -> tuple[float, float]:
        return _at(self.min, wait_sec, -float("inf")), _at(self.max, wait_sec, float("inf"))


def _at(steps: Steps, wait_sec: float, value: float) -> float:
    for at_sec, later in steps:
        if at_sec <= wait_sec:
            value = later
    return value
