"""Each team and rule of a rule set as it stands at every wait."""

import re
from collections.abc import Collection
from typing import TypeVar

from evenmatch.formats.flexmatch.document import Rule, RuleSet, RuleSetError, Step, Team, with_value
from evenmatch.schemas.team_settings import copy_names

Part = TypeVar("Part", Team, Rule)
MAX_STEPS = 64

_TARGET = re.compile(r"\s*(teams|rules)\s*\[([^\]]+)\]\s*\.\s*(\w+)\s*")


class Expansions:
    def __init__(self, rule_set: RuleSet) -> None:
        known = {
            "rules": {rule.name for rule in rule_set.rules},
            "teams": {
                name
                for team in rule_set.teams
                for name in (team.name, *copy_names(team.name, team.quantity))
            },
        }
        self._targets: list[tuple[str, set[str], str, tuple[Step, ...]]] = []
        for expansion in rule_set.expansions:
            if not (target := _TARGET.fullmatch(expansion.target)):
                raise RuleSetError(
                    f"the target {expansion.target} is not rules[NAME].KEY or teams[NAME].KEY"
                )
            kind, names = target[1], {name.strip() for name in target[2].split(",")}
            for name in sorted(names - known[kind] - {"*"}):
                raise RuleSetError(
                    f"the expansion of {expansion.target} names {name}, which is not in {kind}"
                )
            self._targets.append((kind, names, target[3], expansion.steps))

    def of(self, part: Part, names: Collection[str]) -> list[tuple[float, Part]]:
        """The part from 0 seconds and from each later change, under targets with these names."""
        kind = "teams" if isinstance(part, Team) else "rules"
        steps: list[tuple[float, str, object]] = [
            (step.wait_time_seconds, key, step.value)
            for target_kind, targets, key, written in self._targets
            if target_kind == kind and targets & {"*", *names}
            for step in written
        ]
        if len(steps) > MAX_STEPS:
            raise RuleSetError(f"it has over {MAX_STEPS} expansion steps")
        versions: list[tuple[float, Part]] = []
        for wait_sec in sorted({0.0, *(at for at, _, _ in steps)}):
            version = part
            for key, value in {key: value for at, key, value in steps if at <= wait_sec}.items():
                version = with_value(version, key, value)
            if not versions or version != versions[-1][1]:
                versions.append((wait_sec, version))
        return versions
