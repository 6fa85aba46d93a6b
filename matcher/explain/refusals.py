"""Which clauses of a query refuse a candidate."""

from collections.abc import Iterator
from typing import NamedTuple

from evenmatch.matcher.query import Query
from evenmatch.matcher.query.operands import Literals, Profile
from evenmatch.matcher.query.tree import ClauseGroup, Node


class Demand(NamedTuple):
    """A required or prohibited top-level clause, or else all the optional ones as one."""

    occur: str
    place: int
    node: Node

    def is_met(self, literals: Literals, candidate: Profile) -> bool:
        return self.node.matches(literals, candidate) != (self.occur == "prohibited")

    def text(self, query: Query) -> str:
        texts = [clause.text for clause in query.clauses if clause.occur == self.occur]
        return " OR ".join(texts) if self.occur == "optional" else texts[self.place]


def demands(root: ClauseGroup) -> list[Demand]:
    found = [Demand("required", n, clause.node) for n, clause in enumerate(root.required)]
    if root.optional and not root.required:
        found.append(Demand("optional", 0, ClauseGroup([], root.optional, [])))
    found += [Demand("prohibited", n, clause.node) for n, clause in enumerate(root.prohibited)]
    return found


def fields_of(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_fields(node))) if isinstance(node, ClauseGroup) else (node.field,)


def _fields(node: Node) -> Iterator[str]:
    if isinstance(node, ClauseGroup):
        for clause in node.required + node.optional + node.prohibited:
            yield from _fields(clause.node)
    else:
        yield node.field
