"""Parses a skeleton with luqum, and reads the tree as Lucene would.

Lucene has no precedence. Within each pair of parentheses it lists the clauses in text order:
`+` is required, `-` is prohibited, AND makes both neighbours required unless prohibited, and the
rest are optional. One departure: a `+` in a plain chain of ORs requires the chain as a whole.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

Occur = Literal["required", "optional", "prohibited"]

_loading = threading.Lock()


class Part(NamedTuple):
    """A clause, by its place among the scan's items. A chain of ORs has no item of its own."""

    occur: Occur
    item: int | None
    parts: tuple["Part", ...]


def outline(skeleton: str) -> tuple[Part, ...]:
    if not skeleton:
        return ()
    with _loading:
        parse = _luqum_parser()
    return _read_group(parse(skeleton))


@functools.cache
def _luqum_parser() -> Callable[[str], Any]:
    # Importing luqum runs PLY, which prints, and writes into luqum's folder, whenever it finds the
    # shipped tables stale. On Python 3.13 it always does.
    from ply import yacc  # type: ignore[import-untyped]

    build = yacc.yacc
    yacc.yacc = functools.partial(
        build, debug=False, write_tables=False, errorlog=yacc.NullLogger()
    )
    try:
        from luqum.thread import parse
    finally:
        yacc.yacc = build
    parser: Callable[[str], Any] = parse
    return parser


def _read_group(expression: Any) -> tuple[Part, ...]:
    joiners, parts = zip(*((joiner, _read_clause(node)) for joiner, node in _in_order(expression)))
    joiners += ("",)
    clauses: list[Part] = []
    first = 0
    for after in range(1, len(joiners)):
        if joiners[after] == "OR":
            continue
        chain = list(parts[first:after])
        ends = [end for end, joiner in ((0, first), (-1, after)) if joiners[joiner] == "AND"]
        occurs = {part.occur for part in chain}
        if len(chain) > 1 and not ends and "required" in occurs and "prohibited" not in occurs:
            either = tuple(part._replace(occur="optional") for part in chain)
            chain = [Part("required", None, either)]
        for end in ends:
            if chain[end].occur == "optional":
                chain[end] = chain[end]._replace(occur="required")
        clauses += chain
        first = after
    return tuple(clauses)


def _in_order(expression: Any) -> Iterator[tuple[str, Any]]:
    """Undoes luqum's precedence: each operand, with the operator written before it."""
    from luqum.tree import BaseOperation

    pending = [("", expression)]
    while pending:
        joiner, node = pending.pop()
        if isinstance(node, BaseOperation):
            first, *rest = node.operands
            pending += [(node.op, operand) for operand in reversed(rest)]
            pending.append((joiner, first))
        else:
            yield joiner, node


def _read_clause(node: Any) -> Part:
    from luqum.tree import Plus, Prohibit, SearchField

    occur: Occur = "optional"
    if isinstance(node, Plus | Prohibit):
        occur, node = "required" if isinstance(node, Plus) else "prohibited", node.a
    if isinstance(node, SearchField):
        return Part(occur, int(node.name[1:]), _read_group(node.expr.expr))
    return Part(occur, int(node.value[1:]), ())
