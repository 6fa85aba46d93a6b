"""Where a repair starts from: runs of candidates who are alike in what the rules read.

Most rules on a number ask that players be close in it. So the candidates are lined up by each such
number, and lobbies are filled outward from a few places in the line. Where the rules read several
numbers, each line holds only those who are nearest to the anchor in the others.
"""

from math import inf

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.matcher.engine.goal import Goal, Group, Start
from evenmatch.matcher.engine.ordering import sorted_places
from evenmatch.matcher.engine.scales import Scale
from evenmatch.matcher.store.entry import Entry

# The middles that are tried in a line: so many around the anchor's place, and so many all along it.
MIDDLES_AT_THE_ANCHOR = 3
MIDDLES_ELSEWHERE = 7
# Of several numbers, the lines hold the candidates for so many lobbies, and then for so many.
NEAREST_LOBBIES = 2
NEARER_LOBBIES = 4


class AlongScale(Start):
    def __init__(self, scale: Scale) -> None:
        Start.__init__(self)
        self._scale: Scale = scale

    def distances(self, goal: Goal, group: Group) -> Floats:
        own: float = self._scale.high(goal.anchor, group.region)
        own = own if own > -inf else 0.0
        distances: Floats = Floats(len(group.candidates))
        for at in range(len(group.candidates)):
            value: float = self._scale.high(group.candidates[at], group.region)
            distances.at[at] = min(max(value - own, -1e100), 1e100) if value > -inf else 0.0
        return distances


class CommonestFirst(Start):
    """For a limit on how many different names a lobby has: the anchor's own, then the commonest.

    The names are a set among each kind's facts.
    """

    def __init__(self, fact: int) -> None:
        Start.__init__(self)
        self._fact: int = fact

    def distances(self, goal: Goal, group: Group) -> Floats:
        seats_by_names: dict[object, int] = {}
        for entry in group.candidates:
            names = entry.kind.facts[self._fact]
            seats_by_names[names] = seats_by_names.get(names, 0) + entry.kind.seats
        commonest = sorted(seats_by_names, key=seats_by_names.__getitem__, reverse=True)
        ranks = dict(zip(commonest, range(1, len(commonest) + 1)))
        own = goal.anchor.kind.facts[self._fact]
        distances: Floats = Floats(len(group.candidates))
        for at in range(len(group.candidates)):
            names = group.candidates[at].kind.facts[self._fact]
            distances.at[at] = 0.0 if names <= own else ranks[names]
        return distances


class Row:
    """Some of a group's candidates, in order of their distance from the anchor along one number."""

    def __init__(self, candidates: list[Entry], places: Ints, count: int, along: Floats) -> None:
        """It takes the candidates at the first `count` of these places."""
        unsorted: Floats = Floats(count)
        for n in range(count):
            unsorted.at[n] = along.at[places.at[n]]
        order: Ints = sorted_places(unsorted, count)
        self.entries: list[Entry] = []
        self._distances: Floats = Floats(count)
        self._anchor_at: int = 0
        for n in range(count):
            self.entries.append(candidates[places.at[order.at[n]]])
            self._distances.at[n] = unsorted.at[order.at[n]]
            self._anchor_at += self._distances.at[n] < 0

    def middles(self, run: int, is_quick: bool) -> list[int]:
        """Places from which to fill a run of this length, the likeliest first."""
        last: int = len(self.entries) - 1
        found: list[int] = []
        elsewhere: int = min(MIDDLES_ELSEWHERE, last // run) if is_quick else MIDDLES_ELSEWHERE
        for n in range(MIDDLES_AT_THE_ANCHOR + elsewhere):
            steps_away: int = (n + 1) // 2 * (1 if n % 2 else -1)
            middle: int = self._anchor_at + steps_away * run // (MIDDLES_AT_THE_ANCHOR - 1)
            if n >= MIDDLES_AT_THE_ANCHOR:
                middle = last * (n - MIDDLES_AT_THE_ANCHOR + 1) // (elsewhere + 1)
            middle = min(max(middle, 0), last)
            if middle not in found:
                found.append(middle)
        return found

    def outward_from(self, middle: int, most: int) -> list[Entry]:
        found: list[Entry] = []
        centre: float = self._distances.at[middle]
        down: int = middle - 1
        up: int = middle
        while len(found) < min(most, len(self.entries)):
            below: float = centre - self._distances.at[down] if down >= 0 else inf
            if up < len(self.entries) and self._distances.at[up] - centre <= below:
                found.append(self.entries[up])
                up += 1
            else:
                found.append(self.entries[down])
                down -= 1
        return found


def rows_of(starts: list[Start], goal: Goal, group: Group) -> list[Row]:
    count: int = len(group.candidates)
    distances: list[Floats] = [start.distances(goal, group) for start in starts]
    rows: list[Row] = []
    for along in distances:
        nearest: Ints = sorted_places(_furthest_in_the_others(distances, along, count), count)
        held: int = count if len(distances) == 1 else NEAREST_LOBBIES * goal.seats_to_fill
        rows.append(Row(group.candidates, nearest, min(held, count), along))
        if held < count:
            held = NEARER_LOBBIES * goal.seats_to_fill
            rows.append(Row(group.candidates, nearest, min(held, count), along))
    return rows


def _furthest_in_the_others(distances: list[Floats], along: Floats, count: int) -> Floats:
    """Each number counts relative to the candidates' mean distance in it."""
    furthest: Floats = Floats(count)
    for other in distances:
        if other is along:
            continue
        total: float = 1e-9
        for at in range(count):
            total += abs(other.at[at])
        for at in range(count):
            furthest.at[at] = max(furthest.at[at], abs(other.at[at]) / total)
    return furthest
