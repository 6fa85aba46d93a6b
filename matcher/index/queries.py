"""Many queries of one shape against a whole table, as a few broadcast comparisons.

A query tree compiles to a function from a slice of the askers to a Boolean matrix: a row for each
asker, a column for each candidate. An axis along which nothing varies keeps length 1, so a clause
that everyone shares costs nothing.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evenmatch.matcher.index.bits import Bools
from evenmatch.matcher.index.columns import Column, equality_codes, order_codes
from evenmatch.matcher.index.table import Askers, Members, Property, Table
from evenmatch.matcher.query.tree import Group, Leaf, Node, Pattern, Range, Shape, Term

Test: TypeAlias = Callable[[slice], Bools]

# Patterns run one value at a time. These bound how many runs one query may cost per table.
PATTERN_RUNS_PER_ROW = 4
MIN_PATTERN_RUNS = 4096
MAX_FOUND_TERMS = 32

_ALL, _NONE = np.ones((1, 1), np.bool_), np.zeros((1, 1), np.bool_)


def compile_test(node: Node, askers: Askers, table: Table) -> Test:
    if not isinstance(node, Group):
        return _leaf(node, askers, table.property(node.field), len(table))
    tests = [compile_test(clause.node, askers, table) for clause in node.required]
    if node.optional and not tests:
        tests = [_any([compile_test(clause.node, askers, table) for clause in node.optional])]
    if node.prohibited:
        barred = _any([compile_test(clause.node, askers, table) for clause in node.prohibited])
        tests.append(lambda rows: ~barred(rows))
    return _all(tests)


def affordable(shape: Shape, table: Table) -> Table:
    """The table, or only its first rows for a query whose patterns would slow everyone else."""
    fields = list(_pattern_fields(shape.root))
    if not fields:
        return table
    allowed = max(PATTERN_RUNS_PER_ROW * len(table), MIN_PATTERN_RUNS)
    runs = sum(table.property(field).distinct_texts for field in fields)
    if runs <= allowed or len(fields) <= PATTERN_RUNS_PER_ROW:
        return table
    return table.head(max(len(table) * allowed // runs, 1))


def compare(operator: np.ufunc, asked: NDArray[Any], held: NDArray[Any]) -> Test:
    column, row = asked[:, None], held[None, :]
    if len(asked) == 1:
        return _constant(operator(column, row))
    return lambda rows: operator(column[rows], row)


def _all(tests: list[Test]) -> Test:
    return _combine(tests, True)


def _any(tests: list[Test]) -> Test:
    return _combine(tests, False)


def _combine(tests: list[Test], neutral: bool) -> Test:
    if len(tests) <= 1:
        return tests[0] if tests else _constant(_ALL if neutral else _NONE)
    operator = np.bitwise_and if neutral else np.bitwise_or

    def join(a: Bools, b: Bools) -> Bools:
        if b.size == 1:
            a, b = b, a
        if a.size == 1:
            return b if a.item() is neutral else a
        joined: Bools = operator(a, b)
        return joined

    return lambda rows: reduce(join, (test(rows) for test in tests))


def _constant(result: Bools) -> Test:
    return lambda rows: result


def _leaf(leaf: Leaf, askers: Askers, held: Property, width: int) -> Test:
    literal = askers.common(leaf.slot) if isinstance(leaf, Term) else None
    if literal is None or (literal not in held.found and len(held.found) >= MAX_FOUND_TERMS):
        return _on_every_type(leaf, askers, held, width)
    if literal not in held.found:
        held.found[literal] = _on_every_type(leaf, askers, held, width)(slice(1))
    return _constant(held.found[literal])


def _on_every_type(leaf: Leaf, askers: Askers, held: Property, width: int) -> Test:
    columns: list[tuple[type, Column | None]] = [(str, held.texts)]
    if not isinstance(leaf, Pattern):
        columns.append((float, held.numbers))
    if not isinstance(leaf, Pattern | Range):
        columns.append((bool, held.flags))
    tests = [_on_column(leaf, askers, reading, column) for reading, column in columns if column]
    if held.more:
        tests.append(_any_member(_on_column(leaf, askers, str, held.more.texts), held.more, width))
    return _any(tests)


def _on_column(leaf: Leaf, askers: Askers, reading: type, held: Column) -> Test:
    if isinstance(leaf, Term):
        return compare(np.equal, *equality_codes(askers.column(leaf.slot, reading), held))
    if isinstance(leaf, Pattern):
        return _constant(held.where(leaf.test)[None, :])
    tests = [] if held.present is None else [_constant(held.present[None, :])]
    if isinstance(leaf, Range):
        for slot, is_low in ((leaf.low, True), (leaf.high, False)):
            if slot is not None:
                strict = not (leaf.includes_low if is_low else leaf.includes_high)
                tests += _bound(askers.column(slot, reading), held, is_low, strict)
    return _all(tests)


def _bound(bound: Column, held: Column, is_low: bool, strict: bool) -> list[Test]:
    if not bound:
        return [_constant(_NONE)]
    if is_low:
        tests = [compare(np.less_equal, *order_codes(bound, held, strict))]
    else:
        tests = [compare(np.greater_equal, *order_codes(held, bound, strict)[::-1])]
    if (present := bound.present) is not None:
        tests.append(lambda rows: present[rows, None])
    return tests


def _any_member(test: Test, more: Members, width: int) -> Test:
    def by_row(rows: slice) -> Bools:
        hits = test(rows)
        if not hits.any():
            return _NONE
        hits = np.broadcast_to(hits, (len(hits), more.total))
        found = np.zeros((len(hits), width), np.bool_)
        found[:, more.rows] = np.logical_or.reduceat(hits, more.starts, axis=1)
        return found

    return by_row


def _pattern_fields(node: Node) -> Iterator[str]:
    if isinstance(node, Pattern):
        yield node.field
    elif isinstance(node, Group):
        for clause in (*node.required, *node.optional, *node.prohibited):
            yield from _pattern_fields(clause.node)
