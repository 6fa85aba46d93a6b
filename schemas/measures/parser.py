"""Reads a measure into a tree, and refuses one that could not give a figure for a lobby.

Each part is read with what it may be (a number, text, a list or a map) and what it still varies
with: the player, the team, or neither. A function over players or teams takes that away, and a
whole measure must vary with nothing. How a measure uses an attribute tells what tickets may send.
"""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import cast, get_args

from evenmatch.schemas.measures import tree
from evenmatch.schemas.measures.syntax import MAX_MEASURE_DEPTH, Source
from evenmatch.schemas.measures.tree import Kind, Merge, Node
from evenmatch.schemas.misspellings import did_you_mean

Kinds = frozenset[Kind]
ANY: Kinds = frozenset(get_args(Kind))
NUMBER: Kinds = frozenset({"number"})
TEXT: Kinds = frozenset({"text"})
LIST: Kinds = frozenset({"list"})
MAP: Kinds = frozenset({"map"})
# Text is a list of one, and a map lists its keys.
LISTED = LIST | TEXT | MAP
MAX_CONSTANT = 1e300

_FUNCTIONS: tuple[str, ...] = get_args(tree.Function)
_PLAIN_FUNCTIONS = ("abs", "len", "overlap", "attr", "rule", "xor")
_TAKES = {"distinct": ANY - MAP, "repeats": ANY - MAP, "shared": LISTED, "union": LISTED}
_OTHER_WORDS = {"avg": "mean", "average": "mean", "std": "stddev", "unique": "distinct"}
_OPERATORS: dict[type, tree.Operator] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_COMPARISONS: dict[type, tree.Comparison] = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.In: "in", ast.NotIn: "in",
}  # fmt: skip
_KIND_WORDS = {"number": "a number", "text": "text", "list": "a list", "map": "a map of numbers"}


def kinds_in_words(kinds: Kinds) -> str:
    return " or ".join(words for kind, words in _KIND_WORDS.items() if kind in kinds)


@dataclass
class Vocabulary:
    """The names that a queue's measures may use. Parsing narrows `kinds`."""

    team_count: int = 1
    teams: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    rules: Collection[str] = ()
    merges: Mapping[str, Merge] = field(default_factory=dict)
    kinds: dict[str, Kinds] = field(default_factory=dict)
    roles: Collection[str] = ()


@dataclass(frozen=True)
class _Part:
    node: Node
    at: ast.expr
    kinds: Kinds = NUMBER
    # Where it first reads a player, and the teams that it is worked out for.
    player_at: ast.expr | None = None
    each: tuple[int, ...] | None = None


def parse(
    text: str, vocabulary: Vocabulary, *, per_team: bool = False, party: Merge | None = None
) -> Node:
    """Raises MeasureError. `party` replaces the merge of every attribute that the measure reads."""
    return _Parser(Source(text), vocabulary, per_team, party).whole()


def is_condition(node: Node) -> bool:
    return isinstance(node, tree.Compare | tree.Logic | tree.Not | tree.Holds)


class _Parser:
    def __init__(
        self, source: Source, vocabulary: Vocabulary, per_team: bool, party: Merge | None
    ) -> None:
        self.source, self.vocabulary, self.party = source, vocabulary, party
        self.error = source.error
        self.scope: tree.Scope = "own" if per_team else "lobby"
        self.depth = 0
        # Outside every function there is no player, so a bare name there is a rule's.
        self.open_functions = 0

    def whole(self) -> Node:
        part = self.read(self.source.parse())
        if part.player_at:
            name = self.source.of(part.player_at)
            advice = (
                did_you_mean(name, self.vocabulary.rules) or f"; write mean({name}) or the like"
            )
            raise self.error(
                f"{name} is no rule, and each player has their own{advice}", part.player_at
            )
        if part.each is not None:
            raise self.error(
                "this gives a figure for each team; put it in a function such as spread() or max()",
                part.at,
            )
        if not any(isinstance(n, tree.OverPlayers | tree.Holds) for n in tree.walk(part.node)):
            raise self.error("this measures nothing about the lobby", part.at)
        return part.node

    def read(self, at: ast.expr) -> _Part:
        self.depth += 1
        if self.depth > MAX_MEASURE_DEPTH:
            raise self.error(f"a measure nests at most {MAX_MEASURE_DEPTH} deep", at)
        part = self._read(at)
        self.depth -= 1
        return part

    def _read(self, at: ast.expr) -> _Part:
        match at:
            case ast.Constant() | ast.UnaryOp(ast.USub() | ast.UAdd(), ast.Constant()):
                value = self.literal(at)
                return _Part(tree.Constant(value), at, TEXT if isinstance(value, str) else NUMBER)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return _Part(tree.Constant(tuple(map(self.literal, items))), at, LIST)
            case ast.Name(name):
                return self.name(name, at)
            case ast.UnaryOp(ast.USub(), operand):
                of = self.number(operand)
                return self.joined(tree.Arithmetic("-", tree.Constant(0), of.node), at, of)
            case ast.UnaryOp(ast.Not(), operand):
                of = self.number(operand)
                return self.joined(tree.Not(of.node), at, of)
            case ast.BinOp(left, ast.BitXor(), right):
                return self.logic("xor", [self.number(left), self.number(right)], at)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return self.arithmetic(_OPERATORS[type(operator)], left, right, at)
            case ast.BoolOp(ast.And(), values):
                return self.logic("and", [self.number(value) for value in values], at)
            case ast.BoolOp(ast.Or(), values):
                return self.alternatives(values, at)
            case ast.Compare(left, operators, others):
                sides = [self.read(side) for side in (left, *others)]
                links = [
                    self.compare(op, sides[n], sides[n + 1], at) for n, op in enumerate(operators)
                ]
                return self.logic("and", links, at)
            case ast.Subscript(value, index):
                table, key = self.need(self.read(value), MAP), self.need(self.read(index), TEXT)
                return self.joined(tree.Lookup(table.node, key.node), at, table, key)
            case ast.Call(keywords=[_, *_]):
                raise self.error("a function's arguments have no names", at)
            case ast.Call(ast.Name(name), arguments):
                return self.call(name, arguments, at)
            case ast.Call(ast.Attribute(owner, name), arguments):
                return self.over(name, arguments, at, owner)
            case ast.Attribute():
                raise self.error('write TEAM.mean(NAME) or the like, or attr("a.name")', at)
        raise self.error("a measure cannot hold this", at)

    def literal(self, at: ast.expr) -> float | str:
        match at:
            case ast.Constant(str(text)):
                return text
            case ast.Constant(int(number) | float(number)) if abs(number) <= MAX_CONSTANT:
                return number
            case ast.UnaryOp(sign, ast.Constant(int() | float()) as digits) if isinstance(
                sign, ast.USub | ast.UAdd
            ):
                return cast(float, self.literal(digits)) * (-1 if isinstance(sign, ast.USub) else 1)
        raise self.error(f"expected text in quotes, or a number up to {MAX_CONSTANT:g}", at)

    def name(self, name: str, at: ast.expr) -> _Part:
        if name in self.vocabulary.rules and not self.open_functions:
            return _Part(tree.Holds(name), at)
        if name in ("true", "false"):
            return _Part(tree.Constant(name == "true"), at)
        # In a queue with no roles, `role` is free to name an attribute.
        if name in get_args(tree.BuiltinName) and (name != "role" or self.vocabulary.roles):
            kinds = TEXT if name in ("player", "role") else NUMBER
            return _Part(tree.Builtin(cast(tree.BuiltinName, name)), at, kinds, at)
        # Python folds the letters of a name, and a ticket's keys are not folded.
        return self.attribute(self.source.of(at), at)

    def attribute(self, name: str, at: ast.expr) -> _Part:
        merge = self.party or self.vocabulary.merges.get(name, "each")
        part = _Part(
            tree.Attribute(name, merge), at, self.vocabulary.kinds.setdefault(name, ANY), at
        )
        if merge == "each":
            return part
        is_listed = merge in ("union", "intersection")
        self.need(part, LISTED if is_listed else NUMBER | MAP, f'party = "{merge}"')
        return _Part(part.node, at, LIST if is_listed else part.kinds, at)

    def need(self, part: _Part, kinds: Kinds, who: str = "this place") -> _Part:
        """The part, if it can be of these kinds. An attribute must be so from now on."""
        node, known = part.node, self.vocabulary.kinds
        is_free = isinstance(node, tree.Attribute) and part.kinds != LIST
        has = known[node.name] if is_free and isinstance(node, tree.Attribute) else part.kinds
        if not has & kinds:
            raise self.error(
                f"{self.source.of(part.at)[:60]} is {kinds_in_words(has)}, "
                f"but {who} needs {kinds_in_words(kinds)}",
                part.at,
            )
        if is_free and isinstance(node, tree.Attribute):
            known[node.name] = has & kinds
        return _Part(node, part.at, has & kinds, part.player_at, part.each)

    def number(self, at: ast.expr) -> _Part:
        return self.as_number(self.read(at))

    def as_number(self, part: _Part) -> _Part:
        if part.kinds == LIST and isinstance(part.node, tree.OverPlayers | tree.OverTeams):
            return self.joined(tree.Length(part.node), part.at, part)
        return self.need(part, NUMBER)

    def joined(self, node: Node, at: ast.expr, *parts: _Part) -> _Part:
        """A number that varies with whatever its parts vary with."""
        ranges = {part.each for part in parts if part.each is not None}
        if len(ranges) > 1:
            raise self.error("one function cannot range over two different sets of teams", at)
        player_at = next((part.player_at for part in parts if part.player_at), None)
        return _Part(node, at, NUMBER, player_at, next(iter(ranges), None))

    def arithmetic(
        self, operator: tree.Operator, left: ast.expr, right: ast.expr, at: ast.expr
    ) -> _Part:
        first, second = self.number(left), self.number(right)
        if operator == "/" and second.node == tree.Constant(0):
            raise self.error("this divides by zero", right)
        return self.joined(tree.Arithmetic(operator, first.node, second.node), at, first, second)

    def logic(self, operator: tree.Connective, parts: list[_Part], at: ast.expr) -> _Part:
        if len(parts) == 1:
            return parts[0]
        return self.joined(tree.Logic(operator, tuple(part.node for part in parts)), at, *parts)

    def alternatives(self, values: list[ast.expr], at: ast.expr) -> _Part:
        """`xor` binds more tightly than `or`, and less than `and`."""
        runs: list[list[_Part]] = []
        for value in values:
            if not runs or not self.source.has_xor_between(runs[-1][-1].at, value):
                runs.append([])
            runs[-1].append(self.number(value))
        return self.logic("or", [self.logic("xor", run, at) for run in runs], at)

    def compare(self, written: ast.cmpop, left: _Part, right: _Part, at: ast.expr) -> _Part:
        if (operator := _COMPARISONS.get(type(written))) is None:
            raise self.error("compare with == or !=", at)
        if operator == "in":
            is_written_out = isinstance(right.node, tree.Constant)
            left = self.need(left, NUMBER | TEXT if is_written_out else TEXT)
            right = self.need(right, LISTED)
        elif operator in ("==", "!=") and NUMBER not in (left.kinds, right.kinds):
            left = self.need(left, (right.kinds - MAP) or ANY - MAP)
            right = self.need(right, left.kinds)
        else:
            left, right = self.as_number(left), self.as_number(right)
        self.check_role_names(left, right)
        self.check_role_names(right, left)
        node = tree.Compare(operator, left.node, right.node)
        return self.joined(
            tree.Not(node) if isinstance(written, ast.NotIn) else node, at, left, right
        )

    def check_role_names(self, role: _Part, names: _Part) -> None:
        """A misspelt role would count no one, and the rule would hold or fail in silence."""
        if role.node != tree.Builtin("role") or not isinstance(names.node, tree.Constant):
            return
        roles, written = self.vocabulary.roles, names.node.value
        for name in written if isinstance(written, tuple) else (written,):
            if name not in roles:
                advice = did_you_mean(str(name), roles) or f"; it has {', '.join(roles)}"
                raise self.error(f"the queue has no role {name!r}{advice}", names.at)

    def call(self, name: str, arguments: list[ast.expr], at: ast.expr) -> _Part:
        match name, arguments:
            case "attr", [ast.Constant(str(attribute))] if attribute:
                return self.attribute(attribute, at)
            case "rule", [ast.Constant(str(rule))]:
                if rule not in self.vocabulary.rules:
                    advice = did_you_mean(rule, self.vocabulary.rules)
                    raise self.error(f"no rule is named {rule!r}{advice}", at)
                return _Part(tree.Holds(rule), at)
            case "abs", [argument]:
                of = self.number(argument)
                return self.joined(tree.Absolute(of.node), at, of)
            case "len", [argument]:
                of = self.need(self.read(argument), LISTED)
                return self.joined(tree.Length(of.node), at, of)
            case "overlap", [_, _]:
                first, second = (self.need(self.read(each), LISTED) for each in arguments)
                return self.joined(tree.Overlap(first.node, second.node), at, first, second)
            case "xor", [_, _]:
                return self.logic("xor", [self.number(each) for each in arguments], at)
            case "min" | "max", [left, right]:
                return self.arithmetic(cast(tree.Operator, name), left, right, at)
            case "attr" | "rule", _:
                raise self.error(f"{name}() takes one name in quotes", at)
            case _ if name in _PLAIN_FUNCTIONS:
                takes = "two arguments" if name in ("overlap", "xor") else "one argument"
                raise self.error(f"{name}() takes {takes}", at)
        return self.over(name, arguments, at, None)

    def over(
        self, name: str, arguments: list[ast.expr], at: ast.expr, owner: ast.expr | None
    ) -> _Part:
        if name not in _FUNCTIONS:
            known = _FUNCTIONS if owner else _FUNCTIONS + _PLAIN_FUNCTIONS
            advice = (
                did_you_mean(_OTHER_WORDS.get(name, name), known) or f"; use {', '.join(known)}"
            )
            raise self.error(f"unknown function {name}{advice}", at)
        function = cast(tree.Function, name)
        scope, each = self.owners(owner) if owner else (self.scope, None)
        if name == "count" and not arguments:
            return _Part(tree.OverPlayers(function, None, scope), at, each=each)
        if len(arguments) != 1:
            raise self.error(f"{name}() takes one argument", at)
        self.open_functions += 1
        of = self.read(arguments[0])
        self.open_functions -= 1
        of = self.need(of, _TAKES[name], f"{name}()") if name in _TAKES else self.as_number(of)
        gives = LIST if name in ("shared", "union") else NUMBER
        if of.player_at:
            each = self.joined(of.node, at, of, _Part(of.node, at, each=each)).each
            return _Part(tree.OverPlayers(function, of.node, scope), at, gives, each=each)
        if of.each is None or owner:
            raise self.error(
                f"{name}() needs a value of each player's, or of each team's as in teams.count()",
                arguments[0],
            )
        return _Part(tree.OverTeams(function, of.node, of.each), at, gives)

    def owners(self, at: ast.expr) -> tuple[tree.Scope, tuple[int, ...] | None]:
        """What stands before a function's dot: its scope, and the teams if it is each in turn."""
        match at:
            case ast.Name("teams"):
                return "each", tuple(range(self.vocabulary.team_count))
            case ast.Name("lobby"):
                return "lobby", None
            case ast.Name():
                return self.teams_named([self.source.of(at)], at), None
            case ast.Call(ast.Name("team" | "teams" as word), [_, *_] as names, []):
                teams = self.teams_named([str(self.literal(name)) for name in names], at)
                return (teams, None) if word == "team" else ("each", teams)
        raise self.error('expected a team\'s name, teams, lobby or team("a-name")', at)

    def teams_named(self, names: list[str], at: ast.expr) -> tuple[int, ...]:
        teams = self.vocabulary.teams
        for name in names:
            if name not in teams:
                advice = (
                    did_you_mean(name, teams) if teams else "; this queue's teams have no names"
                )
                raise self.error(f"no team is named {name!r}{advice}", at)
        return tuple(sorted({index for name in names for index in teams[name]}))
