"""Whom a ticket takes first: the higher sum of boosts, the closer rating, the longer wait."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import TypeAlias

from evenmatch.matcher.index.acceptance import matching
from evenmatch.matcher.index.queries import affordable
from evenmatch.matcher.kinds import Kind
from evenmatch.matcher.query.tree import Node, Term
from evenmatch.matcher.search.frame import Frame

# Takes a set of candidates, and gives one more than the position of the best, as bit_length does.
Picker: TypeAlias = Callable[[int], int]


class Preferences:
    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._ratings = [kind.rating for kind in frame.kinds] if frame.rules.ladder else None
        self._matching: dict[object, int] = {}
        self._levels: dict[Kind, list[int]] = {}

    def picker(self, kind: Kind, rating: float) -> Picker:
        """The choice of a ticket of this kind that looks for players near this rating."""
        among_equals = int.bit_length if self._ratings is None else self._nearest(rating)
        if not kind.shape.preferences:
            return among_equals
        levels = self.levels(kind)

        def best(candidates: int) -> int:
            for level in levels:
                if equals := candidates & level:
                    return among_equals(equals)
            return among_equals(candidates)

        return best

    def levels(self, kind: Kind) -> list[int]:
        if (levels := self._levels.get(kind)) is None:
            levels = self._levels[kind] = self._by_score(kind)
        return levels

    def between(self, low: float, high: float) -> int:
        """The tickets whose rating is from low to high, in a rated queue."""
        ratings = self._ratings or []
        return (1 << bisect_right(ratings, high)) - (1 << bisect_left(ratings, low))

    def _nearest(self, rating: float) -> Picker:
        ratings, ranks = self._ratings or [], self._frame.ranks
        border = bisect_right(ratings, rating)
        not_above = (1 << border) - 1

        def nearest(candidates: int) -> int:
            below = (candidates & not_above).bit_length()
            if not (higher := candidates >> border):
                return below
            above = border + (higher ^ (higher - 1)).bit_length()
            closest = ratings[above - 1]
            lead = rating - ratings[below - 1] - (closest - rating) if below else 1.0
            if lead < 0:
                return below
            if above < len(ratings) and ratings[above] == closest:
                above = (candidates & ((1 << bisect_right(ratings, closest)) - 1)).bit_length()
            return above if lead > 0 or ranks[above - 1] < ranks[below - 1] else below

        return nearest

    def _by_score(self, kind: Kind) -> list[int]:
        """The kind's neighbours in sets of equal score, best first and without the worst."""
        frame = self._frame
        levels = {0.0: frame.neighbours[frame.row_of[kind]]}
        rows_seen = len(affordable(kind.shape, frame.table))
        for weight, nodes in kind.shape.preferences:
            earners = -1
            for node in nodes:
                earners &= self._match(node, kind, rows_seen)
            parted: dict[float, int] = {}
            for score, tickets in levels.items():
                earning = tickets & earners
                for total, part in (
                    (round(score + weight, 9), earning),
                    (score, tickets ^ earning),
                ):
                    if part:
                        parted[total] = parted.get(total, 0) | part
            levels = parted
        return [levels[score] for score in sorted(levels, reverse=True)[:-1]]

    def _match(self, node: Node, kind: Kind, rows_seen: int) -> int:
        table = self._frame.table
        key: object = (id(node), kind.literals)
        if isinstance(node, Term):
            key = (node.field, kind.literals[node.slot], rows_seen)
        if key not in self._matching:
            by_row = matching(node, kind.shape, kind.literals, table)
            self._matching[key] = self._frame.of_kinds(by_row)
        return self._matching[key]
