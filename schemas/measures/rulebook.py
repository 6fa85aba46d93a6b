"""A queue's rules, parsed together: what they read from tickets, and how a failure is worded."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from evenmatch.schemas.measures import tree
from evenmatch.schemas.measures.attributes import merged, party_values
from evenmatch.schemas.measures.parser import Kinds
from evenmatch.schemas.measures.tree import Rule
from evenmatch.schemas.records import Attributes, AttributeValue


class Verdict(Struct, frozen=True):
    rule: Rule
    # How far outside its limits, in the measure's units, summed over teams. 0 if it holds.
    excess: float
    # The worst team's, under `per = "team"`. A condition's is 1 or 0; NaN cannot be worked out.
    figure: float | None
    team: int | None = None

    @property
    def holds(self) -> bool:
        return not self.excess


class Rulebook:
    def __init__(
        self,
        rules: Mapping[str, Rule],
        kinds: Mapping[str, Kinds],
        defaults: Mapping[str, AttributeValue | None],
        team_names: Sequence[str | None],
    ) -> None:
        self.rules, self.kinds, self.defaults = rules, kinds, defaults
        self.team_names = team_names
        nodes = dict.fromkeys(node for rule in rules.values() for node in tree.walk(rule.measure))
        self.attributes = tuple(node for node in nodes if isinstance(node, tree.Attribute))
        self._readings = [
            (each.name, each.key, each.party, kinds[each.name], defaults.get(each.name))
            for each in self.attributes
        ]
        self.builtins = frozenset(node.name for node in nodes if isinstance(node, tree.Builtin))
        self.has_arithmetic = any(isinstance(node, tree.Arithmetic) for node in nodes)

    def nodes(self, names: Sequence[str]) -> list[tree.Node]:
        """Of these rules, and of the rules that they name."""
        parts = [each for name in names for each in (*self.rules[name].parts, name)]
        return [node for part in parts for node in tree.walk(self.rules[part].measure)]

    def votes(self) -> dict[str, str]:
        """By rule, the attribute of each that is `shared(ATTRIBUTE)` over the whole lobby."""
        votes = {}
        for name, rule in self.rules.items():
            match rule.measure:
                case tree.OverPlayers("shared", tree.Attribute() as listed, "lobby"):
                    votes[name] = listed.name
        return votes

    def needs_teams(self, names: Sequence[str]) -> bool:
        """Whether these rules can only be judged once a lobby is split."""
        return any(
            isinstance(node, tree.OverTeams) or getattr(node, "scope", "lobby") != "lobby"
            for node in self.nodes(names)
        )

    def functions_in(self, names: Sequence[str]) -> int:
        return sum(isinstance(node, tree.OverPlayers) for node in self.nodes(names))

    def naming(self, team: int) -> tuple[bool, ...]:
        """For each part of a rule that lists teams, whether it lists this one."""
        nodes = (node for rule in self.rules.values() for node in tree.walk(rule.measure))
        scopes = (getattr(node, "scope", None) or getattr(node, "teams", "") for node in nodes)
        return tuple(team in scope for scope in scopes if isinstance(scope, tuple))

    def values_of(
        self,
        players: Sequence[str],
        attributes: Attributes | None,
        properties: Mapping[str, AttributeValue],
    ) -> list[dict[str, Any]]:
        """One ticket's players as rules see them, but for `rating`, `is_new`, `role` and `ping`.

        Raises BadAttributeError, by the attribute's name.
        """
        party: list[dict[str, Any]] = [{"player": p, "party_size": len(players)} for p in players]
        for name, key, merge, kinds, default in self._readings:
            own = party_values(name, kinds, default, players, attributes or {}, properties)
            for values, value in zip(party, own if merge == "each" else merged(name, own, merge)):
                values[key] = value
        return party

    def undescribed(self, player: str, properties: Mapping[str, AttributeValue]) -> dict[str, Any]:
        """A seated player of whom a backfill gives only its own properties. No default applies."""
        values: dict[str, Any] = {"player": player, "party_size": None}
        for attribute in self.attributes:
            name = attribute.name
            values[attribute.key] = None
            if name in properties:
                own = party_values(name, self.kinds[name], None, [player], {}, properties)
                [values[attribute.key]] = merged(name, own, attribute.party)
        return values

    def failure_in_words(self, verdict: Verdict, wait_sec: float) -> str:
        rule, figure, whose = verdict.rule, verdict.figure, ""
        if verdict.team is not None:
            whose = f" for team {self.team_names[verdict.team] or verdict.team + 1}"
        if figure is None or math.isnan(figure):
            return f"rule {rule.name}: {rule.text} divides by zero or overflows{whose}"
        if rule.is_condition:
            return f"rule {rule.name}: {rule.text} is false{whose}"
        low, high = rule.limits_at(wait_sec)
        limit = f"at least {low:g}" if figure < low else f"at most {high:g}"
        return f"rule {rule.name}: {rule.text} is {figure:g}{whose}, and must be {limit}"
