"""The things that a lobby must share, which the search settles before it picks anyone.

Ten players who each share a map with the anchor may share none with one another. So the search
first takes one of the anchor's maps, and then picks among those who have it. Counting who has each
map also shows at once when there can be no lobby.
"""

from math import inf
from typing import Any

from evenmatch.kernel.arrays import Floats, Ints, whole
from evenmatch.matcher.engine.columns import TOLERANCE, bit_of_name
from evenmatch.matcher.engine.constraints import Limit
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS
from evenmatch.matcher.engine.goal import SOME_LEFT_OUT, Choice, Goal, Group
from evenmatch.matcher.engine.ordering import sorted_places
from evenmatch.matcher.engine.scales import Scale
from evenmatch.matcher.store.entry import Entry

# Where there are more groups than this, they overlap so much that a sample will do.
MOST_GROUPS_OF_A_CHOICE = 24
# In a large lobby one seat more or less matters little, and each group is much work.
MOST_SEATS_IN_GROUPS = 640


class SharedNames(Choice):
    """Everyone lists some of the same names. Each kind's are a set among its facts, or None if it
    will take any."""

    def __init__(self, fact: int, column: int, least: Limit) -> None:
        Choice.__init__(self)
        self.comes_first = True
        self._column: int = column  # the same names as bits, which rule most out sooner
        self._fact: int = fact
        self._least: Limit = least

    def groups(self, goal: Goal, group: Group) -> list[Group]:
        least: float = self._least.values.at[goal.loosest_rung]
        own = goal.anchor.kind.facts[self._fact]
        if least <= 0 or own is None:
            return [group]
        names: list[Any] = sorted(own) if len(own) > 1 else list(own)
        found: list[Group] = []
        self._sharing(goal, group, names, 0, least, found)
        return found

    def _sharing(
        self, goal: Goal, group: Group, names: list[Any], start: int, lacking: float,
        found: list[Group],
    ) -> None:  # fmt: skip
        """Adds to `found` the parts of the group that share so many more names from `start` on."""
        has_it: Ints = Ints(len(group.candidates))
        for n in range(start, len(names)):
            if len(found) >= MOST_GROUPS_OF_A_CHOICE and lacking > 1:
                found.append(SOME_LEFT_OUT)
                return
            name = names[n]
            bit: int = bit_of_name(name)
            for at in range(len(group.candidates)):
                kind = group.candidates[at].kind
                has_it.at[at] = whole(kind.numbers.at[self._column]) & bit != 0
                if has_it.at[at] and kind.facts[self._fact] is not None:
                    listed: frozenset[Any] = kind.facts[self._fact]
                    has_it.at[at] = name in listed
            part = group.part(goal, has_it)
            if part is None:
                continue
            if lacking > 1:
                self._sharing(goal, part, names, n + 1, lacking - 1, found)
            else:
                found.append(part)
            # Any group that the later names give lies within one that this name gave.
            if len(part.candidates) == len(group.candidates):
                return


class Window(Choice):
    """Everyone's value lies in one window. Each ticket in turn is taken to be the lowest in the
    lobby, and says how high the others may then be."""

    def __init__(self, scale: Scale, width: Limit) -> None:
        Choice.__init__(self)
        self._scale: Scale = scale
        self._width: Limit = width

    def groups(self, goal: Goal, group: Group) -> list[Group]:
        width: float = self._width.values.at[goal.loosest_rung] + TOLERANCE
        if width == inf:
            return [group]
        line = LineOfValues(goal, group)
        for at in range(line.count):
            entry = line.entry(at)
            low: float = self._scale.low(entry, group.region)
            line.place(at, low, self._scale.high(entry, group.region), low + width)
        return line.windows()


class QueriedRange(Choice):
    """The window that tickets' own queries make, where each asks for a range of one property."""

    def groups(self, goal: Goal, group: Group) -> list[Group]:
        own = goal.anchor.kind
        if own.axis is None or own.roster is not None:
            return [group]
        line = LineOfValues(goal, group)
        for at in range(line.count):
            kind = line.entry(at).kind
            if kind.axis is own.axis:
                line.place(at, kind.value, kind.value, kind.high)
            else:
                line.place(at, inf, -inf, inf)
        return line.windows()


class QueriedNames(Choice):
    """For queries such as "speaks one of my languages". Those who share one name surely get on, and
    make a group. Others may get on by a different name for each pair, so everyone is a group too.
    """

    def groups(self, goal: Goal, group: Group) -> list[Group]:
        anchor = goal.anchor
        field = anchor.kind.asker.list_asked_of_others(anchor)
        if field is None or anchor.kind.roster is not None:
            return [group]
        found: list[Group] = []
        has_it: Ints = Ints(len(group.candidates))
        for name in anchor.value(field)[:MOST_GROUPS_OF_A_CHOICE]:
            for at in range(len(group.candidates)):
                listed = group.candidates[at].value(field)
                has_it.at[at] = name in listed if isinstance(listed, tuple) else name == listed
            part = group.part(goal, has_it)
            if part is not None:
                found.append(part)
        if goal.plan.size > MOST_EXACT_UNITS and goal.anchor.searches_given_up < 2:
            # A large lobby with no name in common is unlikely, and slow to look for.
            return found + [SOME_LEFT_OUT]
        everyone = Group(group.candidates, group.region)
        everyone.promise = -inf
        return found + [everyone] if found else [group]


class LineOfValues:
    """A group's candidates on one scale, and after them the anchor."""

    def __init__(self, goal: Goal, group: Group) -> None:
        self.count: int = len(group.candidates) + 1
        self._goal: Goal = goal
        self._group: Group = group
        self._low: Floats = Floats(self.count)
        self._high: Floats = Floats(self.count)
        self._ceiling: Floats = Floats(self.count)
        self._highest: float = -inf
        self._lowest_ceiling: float = inf
        self._widest_party: float = 0.0

    def entry(self, at: int) -> Entry:
        return self._goal.anchor if at == self.count - 1 else self._group.candidates[at]

    def place(self, at: int, low: float, high: float, ceiling: float) -> None:
        """`ceiling` is the highest value allowed in a lobby whose lowest is this ticket's."""
        self._low.at[at], self._high.at[at], self._ceiling.at[at] = low, high, ceiling
        self._highest = max(self._highest, high)
        self._lowest_ceiling = min(self._lowest_ceiling, ceiling)
        self._widest_party = max(self._widest_party, high - low)

    def windows(self) -> list[Group]:
        if self._highest <= self._lowest_ceiling:
            return [self._group]
        floors: list[int] = self._floors_worth_trying()
        most: int = min(MOST_GROUPS_OF_A_CHOICE, MOST_SEATS_IN_GROUPS // self._goal.plan.size + 1)
        taken: int = min(len(floors), most)
        found: list[Group] = []
        is_inside: Ints = Ints(self.count)
        for n in range(taken):
            lowest: int = floors[(2 * n + 1) * len(floors) // (2 * taken)]
            for at in range(self.count - 1):
                is_inside.at[at] = (
                    self._low.at[at] >= self._low.at[lowest]
                    and self._high.at[at] <= self._ceiling.at[lowest]
                )
            part = self._group.part(self._goal, is_inside)
            if part is not None:
                found.append(part)
        return found + [SOME_LEFT_OUT] if taken < len(floors) else found

    def _floors_worth_trying(self) -> list[int]:
        """The tickets whose window holds the anchor, enough seats, and someone who is new to it.

        It goes up the line from the lowest ticket. A window that reaches no ticket beyond the last
        one's ceiling lies within that one, and is passed over.
        """
        order: Ints = sorted_places(self._low, self.count)
        seats_before: Ints = Ints(self.count + 1)
        valued: int = 0
        for n in range(self.count):
            seats_before.at[n + 1] = seats_before.at[n] + self.entry(order.at[n]).kind.seats
            valued += self._low.at[order.at[n]] < inf
        # Those with no value fit any window.
        needed: int = self._goal.plan.size - (seats_before.at[self.count] - seats_before.at[valued])
        anchor: int = self.count - 1
        floors: list[int] = []
        covered: float = -inf  # the highest ceiling so far
        end: int = 0
        for n in range(valued):
            lowest: int = order.at[n]
            ceiling: float = self._ceiling.at[lowest]
            if self._low.at[lowest] > self._low.at[anchor]:
                break
            if ceiling < self._high.at[anchor] or ceiling <= covered:
                continue
            while end < valued and self._low.at[order.at[end]] <= ceiling:
                end += 1
            is_enough: bool = seats_before.at[end] - seats_before.at[n] >= needed
            if is_enough and (not floors or self._has_anyone_between(order, end, covered, ceiling)):
                floors.append(lowest)
            covered = ceiling
        return floors

    def _has_anyone_between(self, order: Ints, end: int, above: float, up_to: float) -> bool:
        while end and self._low.at[order.at[end - 1]] + self._widest_party + TOLERANCE > above:
            end -= 1
            if above < self._high.at[order.at[end]] <= up_to:
                return True
        return False


class Ceiling(Choice):
    """No one's value is over a limit. It is for a value that depends on the region chosen."""

    def __init__(self, scale: Scale, most: Limit) -> None:
        Choice.__init__(self)
        self._scale: Scale = scale
        self._most: Limit = most

    def groups(self, goal: Goal, group: Group) -> list[Group]:
        most: float = self._most.values.at[goal.loosest_rung] + TOLERANCE
        if self._scale.high(goal.anchor, group.region) > most:
            return []
        is_under: Ints = Ints(len(group.candidates))
        for at in range(len(group.candidates)):
            is_under.at[at] = self._scale.high(group.candidates[at], group.region) <= most
        part = group.part(goal, is_under)
        return [] if part is None else [part]


class DeviationBound(Choice):
    """A limit on a standard deviation. It leaves a group whole, or shows that it holds no lobby.

    The players who deviate least are neighbours on the scale. So if no run of neighbours will do,
    with parties broken up and each player at their party's mean, then nothing will.
    """

    def __init__(self, scale: Scale, most: Limit) -> None:
        Choice.__init__(self)
        self._scale: Scale = scale
        self._most: Limit = most

    def groups(self, goal: Goal, group: Group) -> list[Group]:
        own: float = self._scale.mean(goal.anchor, group.region)
        seats: int = 0
        for entry in group.candidates:
            seats += entry.kind.seats
        if seats < goal.seats_to_fill:
            return []
        # Distances from the anchor, which are small enough to square without loss.
        values: Floats = Floats(seats)
        seats = 0
        for entry in group.candidates:
            distance: float = self._scale.mean(entry, group.region) - own
            if not abs(distance) < 1e100:
                return [group]
            for _ in range(entry.kind.seats):
                values.at[seats] = distance
                seats += 1
        most: float = self._most.values.at[goal.loosest_rung] + TOLERANCE
        least: float = _least_variance(values, seats, goal.seats_to_fill, goal.plan.size)
        return [group] if least <= most * most * (1 + 1e-6) else []


def _least_variance(values: Floats, count: int, run: int, size: int) -> float:
    """Of a lobby of `size` that has a run of these values, and whose other values are 0."""
    order: Ints = sorted_places(values, count)
    least: float = inf
    # Each run is summed afresh: a running sum would keep the rounding of a far-off value.
    for start in range(count - run + 1):
        total: float = 0.0
        squares: float = 0.0
        for n in range(start, start + run):
            value: float = values.at[order.at[n]]
            total, squares = total + value, squares + value * value
        least = min(least, squares / size - total * total / (size * size))
    return least


class AnyOf(Choice):
    """For `or`: the groups of each of its sides, where a side is all of some choices."""

    def __init__(self, sides: list[list[Choice]]) -> None:
        Choice.__init__(self)
        self._sides: list[list[Choice]] = sides

    def groups(self, goal: Goal, group: Group) -> list[Group]:
        found: list[Group] = []
        for side in self._sides:
            parts: list[Group] = [group]
            for choice in side:
                parts = _parts_of_each(choice, goal, parts)
            if group in parts:
                return [group]
            found += parts
        return found


def _parts_of_each(choice: Choice, goal: Goal, groups: list[Group]) -> list[Group]:
    parts: list[Group] = []
    for group in groups:
        is_left_out: bool = group is SOME_LEFT_OUT or len(parts) > MOST_GROUPS_OF_A_CHOICE
        parts += [SOME_LEFT_OUT] if is_left_out else choice.groups(goal, group)
    return parts
