"""FlexMatch's property expressions, as pieces of a measure."""

import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

from evenmatch.formats.flexmatch.document import RuleSetError
from evenmatch.schemas.measures.tree import BuiltinName, Kind

MAX_NESTING = 16

_CALL = re.compile(r"(\w+)\s*\((.*)\)", re.DOTALL)
_PLAYERS = re.compile(
    r"teams\s*\[([^\]]+)\]\s*\.players"
    r"(?:\s*\[\s*playerI[dD]\s*\]|\.(?:a|playerA)ttributes\s*\[([^\]]+)\])?"
)
_NUMERIC = {"avg": "mean"} | {name: name for name in ("min", "max", "median", "sum", "stddev")}
_RESERVED = {*get_args(BuiltinName), "true", "false", "xor", "teams", "lobby"}


def spelt(name: str, function: str) -> str:
    """A name as a measure has it: bare if it can be, or else quoted in that function."""
    is_bare = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if is_bare and name not in _RESERVED else f"{function}({name!r})"


class Roster:
    """The lobby's teams, each with the name under which the settings list it."""

    def __init__(self, groups: Mapping[str, str], written: Mapping[str, str]) -> None:
        self.groups, self.written = groups, written
        self.everyone = tuple(groups)

    def named(self, names: str) -> tuple[str, ...]:
        wanted = {name.strip() for name in names.split(",")}
        for name in sorted(wanted - {"*", *self.written, *self.written.values()}):
            raise RuleSetError(f"no team is named {name}")
        return tuple(team for team in self.everyone if wanted & {"*", team, self.written[team]})

    def together(self, teams: tuple[str, ...]) -> str:
        if teams == self.everyone:
            return ""
        names = self._briefly(teams)
        return f"{spelt(names[0], 'team')}." if len(names) == 1 else f"team({_quoted(names)})."

    def each(self, teams: tuple[str, ...]) -> str:
        return "teams." if teams == self.everyone else f"teams({_quoted(self._briefly(teams))})."

    def _briefly(self, teams: tuple[str, ...]) -> list[str]:
        broken = {group for team, group in self.groups.items() if team not in teams}
        names = (team if self.groups[team] in broken else self.groups[team] for team in teams)
        return list(dict.fromkeys(names))


def _quoted(names: list[str]) -> str:
    return ", ".join(map(repr, names))


@dataclass(frozen=True)
class Value:
    """What an expression gives: one value, one for each team, or one for each player.

    `text` is how a measure spells one of them. The players' values are still `by_team` until they
    are flattened, and a function then gives one value for each team.
    """

    per: Literal["lobby", "team", "player", "by_team"]
    text: str
    kind: Kind
    teams: tuple[str, ...] = ()
    # The function that made it, and what that was applied to.
    function: str | None = None
    of: "Value | None" = None
    attribute: str | None = None

    @property
    def is_of_players(self) -> bool:
        return self.per in ("player", "by_team")

    @property
    def attributes(self) -> set[str]:
        return self.of.attributes if self.of else {self.attribute} if self.attribute else set()


class Expressions:
    def __init__(self, roster: Roster, kinds: Mapping[str, Kind]) -> None:
        self.roster, self.kinds = roster, kinds

    def read(self, text: str, depth: int = 0) -> Value:
        if depth > MAX_NESTING:
            raise RuleSetError(f"an expression nests over {MAX_NESTING} deep")
        if call := _CALL.fullmatch(text.strip()):
            return self._apply(call[1], self.read(call[2], depth + 1))
        if not (players := _PLAYERS.fullmatch(text.strip())):
            raise RuleSetError(f"cannot read the expression {text.strip()[:200]}")
        teams = self.roster.named(players[1])
        value = (
            self.attribute(players[2].strip()) if players[2] else Value("player", "player", "text")
        )
        return replace(value, per="by_team" if len(teams) > 1 else "player", teams=teams)

    def attribute(self, name: str) -> Value:
        if name not in self.kinds:
            raise RuleSetError(f"the attribute {name} is not in playerAttributes")
        text = spelt(name, "attr")
        return Value("player", text, self.kinds[name], self.roster.everyone, attribute=name)

    def over(self, function: str, value: Value, text: str | None = None) -> str:
        """A function of all of the values, or of some text that holds one of them."""
        scope = self.roster.together(value.teams) if value.is_of_players else ""
        return f"{scope}{function}({value.text if text is None else text})"

    def extreme(self, function: str, value: Value, text: str | None = None) -> str:
        """As `over`, for `min` and `max`, which a single value is already."""
        return (text or value.text) if value.per == "lobby" else self.over(function, value, text)

    def for_each_team(self, value: Value) -> list[Value]:
        assert value.of
        assert value.function
        if value.function == "len":
            return [self._apply("count", team) for team in self.for_each_team(value.of)]
        teams = (replace(value.of, per="player", teams=(team,)) for team in value.teams)
        return [self._figure(value.function, team, value.kind) for team in teams]

    def _apply(self, name: str, value: Value) -> Value:
        if name == "flatten":
            return replace(value, per="player") if value.per == "by_team" else value
        if name == "count":
            if value.is_of_players:
                return self._figure("count", value, "number")
            if value.kind == "list":
                return Value(value.per, f"len({value.text})", "number", value.teams, "len", value)
            return Value("lobby", str(len(value.teams) if value.per == "team" else 1), "number")
        if name == "set_intersection":
            if value.kind == "number":
                raise RuleSetError(f"set_intersection needs lists, and {value.text} is a number")
            if value.per == "by_team" and value.kind == "text":
                # Each team's strings are one list, so this gives those that every team has.
                value = self._figure("union", value, "list")
            return value if value.per == "lobby" else self._figure("shared", value, "list")
        if name not in _NUMERIC:
            raise RuleSetError(f"unknown function {name}")
        if value.kind != "number":
            raise RuleSetError(f"{name} needs numbers, and {value.text} is not one")
        if value.per == "lobby":
            return (
                Value("lobby", f"0 * {value.text}", "number", of=value)
                if name == "stddev"
                else value
            )
        return self._figure(_NUMERIC[name], value, "number")

    def _figure(self, function: str, value: Value, kind: Kind) -> Value:
        inner = "" if function == "count" else value.text
        if value.per == "by_team":
            text = f"{self.roster.each(value.teams)}{function}({inner})"
            return Value("team", text, kind, value.teams, function, value)
        return Value("lobby", self.over(function, value, inner), kind, value.teams, function, value)
