"""Finds the shifts whose count is plainly small enough for a 64-bit integer.

A count is bounded by being a constant, by `% 52`, `& 31` or `min(n, 62)`, or by a comparison in an
enclosing `if`, `while`, `and` or conditional expression, such as `if seats < 30`.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

from evenmatch.kernel.program import literal

MOST_BITS = 63


class _AtMost(NamedTuple):
    """The expression with this text is at most `limit` less `gap`."""

    text: str
    limit: ast.expr
    gap: int


def small_shifts(function: ast.FunctionDef, numbers: Mapping[str, float]) -> set[ast.AST]:
    return set(_small_shifts(function, list(_set_once(function)), numbers))


def _small_shifts(
    node: ast.AST, known: list[_AtMost], numbers: Mapping[str, float]
) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(value, ast.LShift() | ast.RShift() as operator, count) | ast.AugAssign(
            value, ast.LShift() | ast.RShift() as operator, count
        ):
            constant = _constant(value, numbers) if isinstance(operator, ast.LShift) else None
            if _most(count, known, numbers) + int(constant or 1).bit_length() <= MOST_BITS:
                yield node
    guards: dict[ast.AST, list[_AtMost]] = {}
    match node:
        case ast.If(test, body) | ast.While(test, body):
            for at, statement in enumerate(body):
                guards[statement] = known + _still_true(list(_implied(test)), body[: at + 1])
        case ast.IfExp(test, value):
            guards[value] = [*known, *_implied(test)]
        case ast.BoolOp(ast.And(), values):
            for at, value in enumerate(values):
                guards[value] = known + [fact for each in values[:at] for fact in _implied(each)]
    for child in ast.iter_child_nodes(node):
        yield from _small_shifts(child, guards.get(child, known), numbers)


def _implied(test: ast.expr) -> Iterator[_AtMost]:
    match test:
        case ast.BoolOp(ast.And(), values):
            for value in values:
                yield from _implied(value)
        case ast.Compare(first, operators, others):
            for operator, (left, right) in zip(operators, pairwise([first, *others])):
                if isinstance(operator, ast.Lt | ast.LtE):
                    yield _AtMost(ast.unparse(left), right, isinstance(operator, ast.Lt))
                elif isinstance(operator, ast.Gt | ast.GtE):
                    yield _AtMost(ast.unparse(right), left, isinstance(operator, ast.Gt))


def _still_true(known: list[_AtMost], statements: Sequence[ast.stmt]) -> list[_AtMost]:
    """Leaves out the bounds on whatever these statements assign."""
    assigned = set(_assigned(statements))
    return [
        fact
        for fact in known
        if assigned.isdisjoint(ast.unparse(part) for part in ast.walk(ast.parse(fact.text)))
    ]


def _set_once(function: ast.FunctionDef) -> Iterator[_AtMost]:
    """A local that is assigned in one place has the bound of what it is given there."""
    assigned = _assigned([function])
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=value):
                if value is not None and assigned.count(name) == 1:
                    yield _AtMost(name, value, 0)


def _assigned(statements: Sequence[ast.stmt]) -> list[str]:
    return [
        node.arg if isinstance(node, ast.arg) else ast.unparse(node)
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, ast.arg) or isinstance(getattr(node, "ctx", None), ast.Store)
    ]


def _most(node: ast.expr, known: list[_AtMost], numbers: Mapping[str, float]) -> float:
    if (constant := _constant(node, numbers)) is not None:
        return constant
    text = ast.unparse(node)
    others = [fact for fact in known if fact.text != text]
    bounds = [_most(fact.limit, others, numbers) - fact.gap for fact in known if fact.text == text]
    match node:
        case ast.BinOp(_, ast.Mod(), divisor):
            bounds.append(_most(divisor, others, numbers) - 1)
        case ast.BinOp(_, ast.BitAnd(), mask) if (_constant(mask, numbers) or 0) > 0:
            bounds.append(_most(mask, others, numbers))
        case ast.Call(ast.Name("min"), values) if len(values) > 1:
            bounds += [_most(value, others, numbers) for value in values]
    return min(bounds, default=inf)


def _constant(node: ast.expr, numbers: Mapping[str, float]) -> float | None:
    return numbers.get(node.id) if isinstance(node, ast.Name) else literal(node)
