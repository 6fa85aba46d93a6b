"""Works out a measure for a lobby. This is what each part of the rule language means.

A measure is a tree of figures, which `judge.py` builds from the parsed text. A figure over an empty
team, or over players whose values are not known, has no value: NaN as a number, and otherwise None.
That passes up through all that uses it, and a rule with no figure holds.
"""

from __future__ import annotations

from math import inf, nan, sqrt
from typing import Any

from evenmatch.kernel.arrays import Floats, Ints
from evenmatch.matcher.engine.columns import TOLERANCE
from evenmatch.matcher.store.entry import Kind

NO_TEAM = -1
# Whose players a function ranges over, where it is not the teams that it lists.
WHOLE_LOBBY = 0
OWN_TEAM = 1  # the one that a `per = "team"` rule is judging
EACH_TEAM = 2  # the one that an outer function over `teams.` has reached
LISTED_TEAMS = 3
TEAM_BY_TEAM = 4  # not over players at all, but over a figure of each listed team


class Player:
    """`values` has attributes by `Attribute.key`, and built-ins by name. `numbers` has those parts
    of the rules that read this player alone, worked out once."""

    __slots__ = ("numbers", "pings", "values")

    def __init__(self, values: dict[str, Any], pings: dict[str, Any] | None, slots: int) -> None:
        self.values: dict[str, Any] = values
        self.pings: dict[str, Any] | None = pings
        self.numbers: Floats = Floats(slots)


class Scene:
    """A lobby being judged, and the place in it that the judging has reached."""

    def __init__(self, fact: int) -> None:
        self.fact: int = fact  # where each unit's facts have its players
        self.units: list[Kind] = []
        self.team_of: Ints = Ints(1)
        self.region: str | None = None
        self.rung: int = 0
        self.showing: int = 0  # counts the lobbies shown, so that a figure can tell a new one
        self.own_team: int = NO_TEAM
        self.each_team: int = NO_TEAM
        self.player: Player = Player({}, None, 1)
        self.has_failed: bool = False  # something divided by zero, or overflowed

    def show(self, units: list[Kind], team_of: Ints, region: str | None, rung: int) -> None:
        self.units, self.team_of, self.region, self.rung = units, team_of, region, rung
        self.showing += 1

    def new_player(
        self, values: dict[str, Any], pings: dict[str, Any] | None, own_numbers: list[Figure]
    ) -> Player:
        player = self.player = Player(values, pings, len(own_numbers))
        for slot in range(len(own_numbers)):
            self.has_failed = False
            number: float = own_numbers[slot].number(self)
            player.numbers.at[slot] = inf if self.has_failed else number
        return player

    def has_players(self, team: int) -> bool:
        for n in range(len(self.units)):
            if self.team_of.at[n] == team and self.units[n].facts[self.fact]:
                return True
        return False

    def checked(self, number: float) -> float:
        if abs(number) < inf:
            return number
        self.has_failed = True
        return nan


class Figure:
    """A subclass gives either `number` or, if it may be text, a list or a map, `value`."""

    def number(self, scene: Scene) -> float:
        value = self.value(scene)
        if value is None:
            return nan
        number: float = value if isinstance(value, (int, float)) else len(as_names(value))
        return number

    def value(self, scene: Scene) -> Any:
        number: float = self.number(scene)
        return number if number == number else None

    def shortfall(self, scene: Scene) -> float:
        """How far a condition is from true, so that the search can tell nearer from further."""
        return self.number(scene) == 0


class FixedNumber(Figure):
    def __init__(self, number: float) -> None:
        self._number: float = number

    def number(self, scene: Scene) -> float:
        return self._number


class FixedValue(Figure):
    def __init__(self, value: Any) -> None:
        self._value: Any = value

    def value(self, scene: Scene) -> Any:
        return self._value


class PlayersValue(Figure):
    def __init__(self, key: str) -> None:
        self._key: str = key

    def value(self, scene: Scene) -> Any:
        return scene.player.values[self._key]


class PlayersNumber(Figure):
    """One of `Player.numbers`, where infinity stands for one that could not be worked out."""

    def __init__(self, slot: int) -> None:
        self.slot: int = slot

    def number(self, scene: Scene) -> float:
        number: float = scene.player.numbers.at[self.slot]
        return scene.checked(number) if number == inf else number


class PlayersPing(Figure):
    def value(self, scene: Scene) -> Any:
        pings = scene.player.pings
        return None if pings is None or scene.region is None else pings.get(scene.region)


class Calculation(Figure):
    def __init__(self, operator: str, left: Figure, right: Figure) -> None:
        self._operator: int = ("+", "-", "*", "/", "min", "max").index(operator)
        self._left: Figure = left
        self._right: Figure = right

    def number(self, scene: Scene) -> float:
        left: float = self._left.number(scene)
        right: float = self._right.number(scene)
        if left != left or right != right:
            return nan
        if self._operator < 2:
            return scene.checked(left - right if self._operator else left + right)
        if self._operator == 2:
            return scene.checked(left * right)
        if self._operator == 3:
            return scene.checked(left / right if right else inf)
        return min(left, right) if self._operator == 4 else max(left, right)


class Magnitude(Figure):
    def __init__(self, of: Figure) -> None:
        self._of: Figure = of

    def number(self, scene: Scene) -> float:
        return abs(self._of.number(scene))


class ListLength(Figure):
    def __init__(self, of: Figure) -> None:
        self._of: Figure = of

    def number(self, scene: Scene) -> float:
        value = self._of.value(scene)
        return nan if value is None else len(as_names(value))


class OfTwoValues(Figure):
    def __init__(self, left: Figure, right: Figure) -> None:
        self._left: Figure = left
        self._right: Figure = right

    def number(self, scene: Scene) -> float:
        left, right = self._left.value(scene), self._right.value(scene)
        return nan if left is None or right is None else self.of_both(left, right)

    def of_both(self, left: Any, right: Any) -> float:
        raise NotImplementedError


class InCommon(OfTwoValues):
    def of_both(self, left: Any, right: Any) -> float:
        return len(as_names(left) & as_names(right))


class MapEntry(OfTwoValues):
    def of_both(self, left: Any, right: Any) -> float:
        number: float = left.get(right, 0)
        return number


class Membership(OfTwoValues):
    def of_both(self, left: Any, right: Any) -> float:
        return bool(left == right if isinstance(right, str) else left in right)


class Equality(OfTwoValues):
    """Of values that need not be numbers. Lists are equal if they have the same members."""

    def of_both(self, left: Any, right: Any) -> float:
        if isinstance(left, (int, float)) and isinstance(right, (int, float)):
            return bool(abs(left - right) <= TOLERANCE)
        if isinstance(left, (tuple, frozenset)) and isinstance(right, (tuple, frozenset)):
            return bool(as_names(left) == as_names(right))
        return bool(left == right)

    def shortfall(self, scene: Scene) -> float:
        if self.number(scene) != 0:
            return 0.0
        left, right = self._left.value(scene), self._right.value(scene)
        are_numbers: bool = isinstance(left, (int, float)) and isinstance(right, (int, float))
        apart: float = abs(left - right) if are_numbers else 1.0
        return apart


class Ordering(Figure):
    """True where the left less the right lies within limits, which rounding must not break."""

    def __init__(self, left: Figure, right: Figure, least: float, most: float) -> None:
        self._left: Figure = left
        self._right: Figure = right
        self._least: float = least
        self._most: float = most

    def number(self, scene: Scene) -> float:
        lead: float = self._left.number(scene) - self._right.number(scene)
        return nan if lead != lead else 1.0 * (self._least <= lead <= self._most)

    def shortfall(self, scene: Scene) -> float:
        lead: float = self._left.number(scene) - self._right.number(scene)
        return abs(lead) + TOLERANCE if lead < self._least or lead > self._most else 0.0


class Negation(Figure):
    def __init__(self, of: Figure) -> None:
        self._of: Figure = of

    def number(self, scene: Scene) -> float:
        number: float = self._of.number(scene)
        return nan if number != number else 1.0 * (number == 0)


class Connection(Figure):
    """`and`, `or` or `xor`. A part with no figure leaves the whole without one, unless the other
    parts settle it."""

    def __init__(self, connective: str, parts: list[Figure]) -> None:
        self._is_and: bool = connective == "and"
        self._is_or: bool = connective == "or"
        self._parts: list[Figure] = parts

    def number(self, scene: Scene) -> float:
        true: int = 0
        false: int = 0
        for part in self._parts:
            number: float = part.number(scene)
            false += number == 0
            true += number == number and number != 0
        if (self._is_or and true) or (self._is_and and false):
            return self._is_or
        if true + false < len(self._parts):
            return nan
        return self._is_and or (not self._is_or and true % 2 == 1)

    def shortfall(self, scene: Scene) -> float:
        if not (self._is_and or self._is_or):
            return self.number(scene) == 0
        total: float = 0.0
        least: float = inf
        for part in self._parts:
            short: float = part.shortfall(scene)
            total, least = total + short, min(least, short)
        return total if self._is_and else least


class Headcount(Figure):
    """`count()`. The functions over players extend it, for the way that it ranges over them.

    A function is worked out once for each lobby and team, however many players' figures use it.
    """

    def __init__(self, scope: int, teams: list[int]) -> None:
        self._scope: int = scope
        self._teams: list[int] = teams
        self._is_listed: Ints = Ints(max(teams + [0]) + 1)
        self._last_listed: int = max(teams + [NO_TEAM])
        for team in teams:
            self._is_listed.at[team] = 1
        self._terms: int = 0
        # What it was last worked out for.
        self._showing: int = -1
        self._own_team: int = NO_TEAM
        self._each_team: int = NO_TEAM

    def number(self, scene: Scene) -> float:
        self.gather(scene)
        return self._terms

    def start_afresh(self) -> None:
        self._terms = 0

    def take(self, scene: Scene) -> None:
        """Add the term of the player, or the team, that the scene has reached."""
        self._terms += 1

    def gather(self, scene: Scene) -> bool:
        """False if it already has the terms for this place in this lobby."""
        each_team: int = scene.each_team
        depends_on: int = NO_TEAM if self._scope == TEAM_BY_TEAM else each_team
        is_same_place: bool = self._own_team == scene.own_team and self._each_team == depends_on
        if self._showing == scene.showing and is_same_place:
            return False
        self._showing, self._own_team, self._each_team = scene.showing, scene.own_team, depends_on
        self.start_afresh()
        outer_player = scene.player
        if self._scope == TEAM_BY_TEAM:
            for team in self._teams:
                scene.each_team = team
                self.take(scene)
        else:
            for n in range(len(scene.units)):
                if self._scope == WHOLE_LOBBY or self._covers(scene, scene.team_of.at[n]):
                    players: list[Player] = scene.units[n].facts[scene.fact]
                    for player in players:
                        scene.player = player
                        self.take(scene)
        scene.player, scene.each_team = outer_player, each_team
        return True

    def _covers(self, scene: Scene, team: int) -> bool:
        if self._scope == LISTED_TEAMS:
            return team <= self._last_listed and self._is_listed.at[team] == 1
        return team == (scene.own_team if self._scope == OWN_TEAM else scene.each_team)


NUMBER_FUNCTIONS = ("count", "sum", "mean", "min", "max", "spread", "deviation", "stddev", "median")
COUNT_OF = 0
SUM_OF = 1
MEAN_OF = 2
MIN_OF = 3
MAX_OF = 4
SPREAD_OF = 5
DEVIATION_OF = 6
STDDEV_OF = 7


class OfNumbers(Headcount):
    """One of NUMBER_FUNCTIONS."""

    def __init__(self, function: str, of: Figure, scope: int, teams: list[int], most: int) -> None:
        Headcount.__init__(self, scope, teams)
        self._function: int = NUMBER_FUNCTIONS.index(function)
        self._of: Figure = of
        self._numbers: Floats = Floats(most)
        self._result: float = nan

    def number(self, scene: Scene) -> float:
        if self.gather(scene):
            self._result = scene.checked(self._summed_up()) if self._terms else nan
        return self._result

    def take(self, scene: Scene) -> None:
        number: float = self._of.number(scene)
        if number == number:
            self._numbers.at[self._terms] = number
            self._terms += 1

    def _summed_up(self) -> float:
        if self._function > STDDEV_OF:
            return self._median()
        total: float = 0.0
        lowest: float = inf
        highest: float = -inf
        for n in range(self._terms):
            number: float = self._numbers.at[n]
            total += 1.0 if self._function == COUNT_OF and number else number
            lowest, highest = min(lowest, number), max(highest, number)
        mean: float = total / self._terms
        if self._function <= MEAN_OF:
            return mean if self._function == MEAN_OF else total
        if self._function <= MAX_OF:
            return highest if self._function == MAX_OF else lowest
        if self._function == SPREAD_OF:
            return highest - lowest
        furthest: float = max(highest - mean, mean - lowest)
        if self._function == DEVIATION_OF or not 0 < furthest < inf:
            return furthest
        # In units of the furthest distance, so that no square overflows.
        squares: float = 0.0
        for n in range(self._terms):
            distance: float = (self._numbers.at[n] - mean) / furthest
            squares += distance * distance
        return furthest * sqrt(squares / self._terms)

    def _median(self) -> float:
        numbers = self._numbers
        for n in range(1, self._terms):
            number: float = numbers.at[n]
            at: int = n
            while at and numbers.at[at - 1] > number:
                numbers.at[at] = numbers.at[at - 1]
                at -= 1
            numbers.at[at] = number
        return numbers.at[(self._terms - 1) >> 1] / 2 + numbers.at[self._terms >> 1] / 2


class OfNames(Headcount):
    """`distinct` and `repeats`, which count; `shared` and `union`, which give a list."""

    def __init__(self, function: str, of: Figure, scope: int, teams: list[int]) -> None:
        Headcount.__init__(self, scope, teams)
        self._is_of_lists: bool = function in ("shared", "union")
        self._is_shared: bool = function == "shared"
        self._is_repeats: bool = function == "repeats"
        self._of: Figure = of
        self._names: set[Any] = set()
        self._list: Any = None

    def number(self, scene: Scene) -> float:
        if self.gather(scene):
            self._list = None
        if not self._terms:
            return nan
        return self._terms - len(self._names) if self._is_repeats else len(self._names)

    def value(self, scene: Scene) -> Any:
        number: float = self.number(scene)
        if number != number or not self._is_of_lists:
            return number if number == number else None
        if self._list is None:
            self._list = frozenset(self._names)
        return self._list

    def start_afresh(self) -> None:
        self._terms = 0
        self._names.clear()

    def take(self, scene: Scene) -> None:
        value = self._of.value(scene)
        if value is None:
            return
        if not self._is_of_lists:
            self._names.add(value)
        elif self._is_shared and self._terms:
            self._names &= as_names(value)
        else:
            self._names |= as_names(value)
        self._terms += 1


class RuleFigure(Figure):
    """A whole rule. As a part of another, it is whether it holds."""

    def __init__(
        self, measure: Figure, is_condition: bool, least: list[float], most: list[float], teams: int
    ) -> None:
        """`teams` is how many to judge one by one, or 0 to judge the lobby."""
        self.measure: Figure = measure
        self._is_condition: bool = is_condition
        self._least: list[float] = least
        self._most: list[float] = most
        self._teams: int = teams
        self._showing: int = -1
        self._excess: float = 0.0

    def number(self, scene: Scene) -> float:
        return self.shortfall(scene) == 0

    def shortfall(self, scene: Scene) -> float:
        """How far it is outside its limits, in the measure's units, summed over the teams."""
        if self._showing != scene.showing:
            total: float = 0.0 if self._teams else self.excess_of(scene, NO_TEAM)
            for team in range(self._teams):
                if scene.has_players(team):
                    total += self.excess_of(scene, team)
            self._showing, self._excess = scene.showing, total
        return self._excess

    def worst_team(self, scene: Scene) -> int:
        """The first of those furthest outside the limits, or NO_TEAM for a rule on the lobby."""
        worst: int = NO_TEAM
        most: float = -1.0
        for team in range(self._teams):
            excess: float = self.excess_of(scene, team) if scene.has_players(team) else -1.0
            if excess > most:
                worst, most = team, excess
        return worst

    def figure_of(self, scene: Scene, team: int) -> float:
        """Infinite where the measure divides by zero or overflows."""
        scene.showing += 1  # A failure is noticed only where a figure is worked out anew.
        scene.own_team, scene.has_failed = team, False
        figure: float = self.measure.number(scene)
        scene.own_team = NO_TEAM
        return inf if scene.has_failed else figure

    def excess_of(self, scene: Scene, team: int) -> float:
        """Infinite where the measure divides by zero or overflows."""
        own_team: int = scene.own_team
        each_team: int = scene.each_team
        had_failed: bool = scene.has_failed
        scene.own_team, scene.each_team, scene.has_failed = team, NO_TEAM, False
        excess: float = 0.0
        if self._is_condition:
            excess = self.measure.shortfall(scene)
        else:
            figure: float = self.measure.number(scene)
            least: float = self._least[scene.rung]
            most: float = self._most[scene.rung]
            if least - figure > TOLERANCE or figure - most > TOLERANCE:
                excess = max(least - figure, figure - most)
        if scene.has_failed:
            excess = inf
        scene.own_team, scene.each_team, scene.has_failed = own_team, each_team, had_failed
        return excess


def as_names(value: Any) -> Any:
    """A frozenset. Text counts as a list of one, and a map as the list of its keys."""
    if isinstance(value, frozenset):
        return value
    return frozenset((value,) if isinstance(value, str) else value)
