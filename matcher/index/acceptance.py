"""Which kinds accept each other, by their queries and the queue's bracket."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from evenmatch.matcher.index.bits import Bools, Packed, pack, transpose
from evenmatch.matcher.index.queries import Test, affordable, compare, compile_test
from evenmatch.matcher.index.table import Askers, Table
from evenmatch.matcher.query.tree import Literals, Node, Shape
from evenmatch.matcher.rules import Rules
from evenmatch.matcher.split.units import TOLERANCE

# Matrices are worked in strips of about this many cells, to stay in the processor's cache.
_STRIP_CELLS = 1 << 18


def mutual(rows: Table, columns: Table, rules: Rules) -> Packed:
    """A bit for each pair of kinds: set where each accepts the other."""
    forward = _accepts(rows, columns, rules)
    backward = forward if rows is columns else _accepts(columns, rows, rules)
    forward &= transpose(backward, len(rows))
    return forward


def matching(node: Node, shape: Shape, literals: Literals, table: Table) -> Bools:
    """The kinds that match one part of one query."""
    seen = affordable(shape, table)
    found = np.zeros(len(table), np.bool_)
    found[: len(seen)] = compile_test(node, Askers([literals]), seen)(slice(None))[0]
    return found


def _accepts(askers: Table, candidates: Table, rules: Rules) -> Packed:
    width = len(candidates)
    accepts = np.zeros((len(askers), -(-width // 8)), np.uint8)
    for shape, rows, literals in askers.by_shape:
        seen = affordable(shape, candidates)
        test = compile_test(shape.root, literals, seen)
        for strip in _strips(len(rows), width):
            found = test(strip)
            if found.shape[1] != len(seen):
                found = np.repeat(found, len(seen), axis=1)
            accepts[rows[strip], : -(-len(seen) // 8)] = pack(found)
    if rules.has_bracket:
        for either in _bracket_tests(askers, candidates, rules):
            for strip in _strips(len(askers), width):
                accepts[strip] &= np.bitwise_or.reduce([pack(test(strip)) for test in either])
    return accepts


def _bracket_tests(askers: Table, candidates: Table, rules: Rules) -> list[list[Test]]:
    """Not too weak, and not too strong: each a list of tests of which one must hold."""
    rating, shift, bracket = askers.skill
    their_rating, their_shift, their_bracket = candidates.skill
    floor, their_best = rating + shift, their_rating + np.maximum(their_shift, 0)
    their_worst = their_rating + np.minimum(their_shift, 0)
    strong_enough = [_at_most(floor - bracket, their_best)]
    weak_enough = [_at_most(-(rating + bracket), -their_worst)]
    # Brackets only widen, so the longer wait's is the wider of the two.
    if rules.bracket_by_longer and their_bracket.max() > bracket.min():
        strong_enough.append(_at_most(floor, their_best + their_bracket))
        weak_enough.append(_at_most(-rating, their_bracket - their_worst))
    return [strong_enough, weak_enough]


def _at_most(asked: NDArray[np.float64], held: NDArray[np.float64]) -> Test:
    """`asked <= held` on ranks, which compare four times as fast as floats."""
    ascending = np.sort(held)
    dtype = np.int16 if len(held) < 2**15 else np.int32
    asked_ranks = ascending.searchsorted(asked - TOLERANCE).astype(dtype)
    return compare(np.less_equal, asked_ranks, ascending.searchsorted(held).astype(dtype))


def _strips(rows: int, width: int) -> Iterator[slice]:
    step = max(_STRIP_CELLS // width, 1)
    return (slice(start, start + step) for start in range(0, rows, step))
