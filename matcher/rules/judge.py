"""Turns a queue's parsed rules into figures, and says in full how a lobby stands by one."""

from math import inf, isnan, nan, nextafter
from typing import Any

from evenmatch.matcher.engine.columns import TOLERANCE
from evenmatch.matcher.rules.figures import (
    EACH_TEAM,
    LISTED_TEAMS,
    NO_TEAM,
    NUMBER_FUNCTIONS,
    OWN_TEAM,
    TEAM_BY_TEAM,
    WHOLE_LOBBY,
    Calculation,
    Connection,
    Equality,
    Figure,
    FixedNumber,
    FixedValue,
    Headcount,
    InCommon,
    ListLength,
    Magnitude,
    MapEntry,
    Membership,
    Negation,
    OfNames,
    OfNumbers,
    Ordering,
    PlayersNumber,
    PlayersPing,
    PlayersValue,
    RuleFigure,
    Scene,
)
from evenmatch.schemas.measures import tree
from evenmatch.schemas.measures.rulebook import Rulebook, Verdict

PING_NODE = tree.Builtin("ping")
# These may differ in the search from what they were at intake.
_CAN_CHANGE = {tree.Builtin("rating"), tree.Builtin("is_new"), tree.Builtin("role")}
_SCOPES = {"lobby": WHOLE_LOBBY, "own": OWN_TEAM, "each": EACH_TEAM}
_CLEAR_LEAD = nextafter(TOLERANCE, inf)
# The limits that a comparison sets on its left side less its right.
_LEADS = {
    "<": (-inf, -_CLEAR_LEAD),
    "<=": (-inf, TOLERANCE),
    ">=": (-TOLERANCE, inf),
    ">": (_CLEAR_LEAD, inf),
}


class Judge:
    """`times` are the waits of the queue's rungs, and no lobby has over `most_players`."""

    def __init__(self, book: Rulebook, times: list[float], most_players: int) -> None:
        # The numbers that one player's values give, in the order of `Player.numbers`.
        self.own_numbers: list[Figure] = []
        self.rules: dict[str, RuleFigure] = {}
        self._book, self._times = book, times
        self._teams = len(book.team_names)
        self._most_terms = max(most_players, self._teams)
        self._slots: dict[tree.Node, PlayersNumber] = {}
        for name in book.rules:
            self._rule(name)

    def number(self, node: tree.Node) -> Figure:
        """The figure of a node that is wanted as a number."""
        reads_player = any(isinstance(n, tree.Attribute | tree.Builtin) for n in tree.walk(node))
        if not (reads_player and is_own(node)):
            return self.figure(node)
        if node not in self._slots:
            # Its own parts get their slots first, and so are worked out before it.
            self.own_numbers.append(self.figure(node))
            self._slots[node] = PlayersNumber(len(self.own_numbers) - 1)
        return self._slots[node]

    def figure(self, node: tree.Node) -> Figure:
        match node:
            case tree.Constant(value):
                return FixedNumber(value) if isinstance(value, int | float) else FixedValue(value)
            case tree.Attribute():
                return PlayersValue(node.key)
            case tree.Builtin(name):
                return PlayersPing() if node == PING_NODE else PlayersValue(name)
            case tree.Arithmetic(operator, left, right):
                return Calculation(operator, self.number(left), self.number(right))
            case tree.Absolute(of):
                return Magnitude(self.number(of))
            case tree.Length(of):
                return ListLength(self.figure(of))
            case tree.Overlap(left, right):
                return InCommon(self.figure(left), self.figure(right))
            case tree.Lookup(table, key):
                return MapEntry(self.figure(table), self.figure(key))
            case tree.Compare():
                return self._comparison(node)
            case tree.Logic(connective, parts):
                return Connection(connective, [self.number(part) for part in parts])
            case tree.Not(of):
                return Negation(self.number(of))
            case tree.Holds(name):
                return self._rule(name)
            case tree.OverTeams(function, of, teams):
                return self._function(function, of, TEAM_BY_TEAM, list(teams))
            case tree.OverPlayers(function, of, scope):
                if isinstance(scope, tuple):
                    return self._function(function, of, LISTED_TEAMS, list(scope))
                return self._function(function, of, _SCOPES[scope], [])

    def verdict(self, name: str, scene: Scene) -> Verdict:
        """Under `per = "team"`, the figure is the worst team's."""
        judged = self.rules[name]
        excess, team = judged.shortfall(scene), judged.worst_team(scene)
        number = judged.figure_of(scene, team)
        figure = nan if number == inf else None if isnan(number) else number
        return Verdict(self._book.rules[name], excess, figure, None if team == NO_TEAM else team)

    def _rule(self, name: str) -> RuleFigure:
        if name not in self.rules:
            rule = self._book.rules[name]
            least, most = map(list, zip(*map(rule.limits_at, self._times)))
            teams = self._teams if rule.per_team else 0
            measure = self.figure(rule.measure)
            self.rules[name] = RuleFigure(measure, rule.is_condition, least, most, teams)
        return self.rules[name]

    def _comparison(self, node: tree.Compare) -> Figure:
        if node.operator in _LEADS:
            return Ordering(self.number(node.left), self.number(node.right), *_LEADS[node.operator])
        left, right = self.figure(node.left), self.figure(node.right)
        if node.operator == "in":
            return Membership(left, right)
        return Equality(left, right) if node.operator == "==" else Negation(Equality(left, right))

    def _function(self, function: str, of: Any, scope: int, teams: list[int]) -> Figure:
        if of is None:
            return Headcount(scope, teams)
        if function in NUMBER_FUNCTIONS:
            return OfNumbers(function, self.number(of), scope, teams, self._most_terms)
        return OfNames(function, self.figure(of), scope, teams)


def is_own(node: tree.Node) -> bool:
    """Whether a player's values alone give it, and go on giving it once intake has tried them."""
    nodes = list(tree.walk(node))
    can_fail = any(isinstance(each, tree.Arithmetic) and each.operator in "*/" for each in nodes)
    if can_fail and not _CAN_CHANGE.isdisjoint(nodes):
        return False
    of_lobby = tree.OverPlayers | tree.OverTeams | tree.Holds
    return not any(isinstance(each, of_lobby) or each == PING_NODE for each in nodes)
