"""`rules`: the studio's own measures.

`figures.py` says what a measure means. `lowering.py` turns each rule, as far as it can, into the
engine's constraints, which guide the picks. Unless those say all that the rule does, it is also
checked on each full lobby, and the search swaps tickets until it holds.
"""

from math import inf, isfinite
from typing import Any

from evenmatch.matcher.engine.constraints import Check
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.rules.figures import Figure, Player, RuleFigure, Scene
from evenmatch.matcher.rules.prices import Cost
from evenmatch.matcher.rules.region import Regions
from evenmatch.matcher.rules.rule import Party, Rule, Rungs, shown_name
from evenmatch.matcher.rules.skill import SkillReader
from evenmatch.matcher.rules.writers import Writer
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.schemas.loosening import Loosening, Rung
from evenmatch.schemas.measures.rulebook import Rulebook
from evenmatch.schemas.queue_settings import QueueSettings

# As a cost, a figure goes no further from zero, so that no weight or sum overflows.
MOST_FIGURE = 1e12


class Measures(Rule):
    """`lower_rules` is `lowering.lower_rules`, which runs once and so is not compiled."""

    def __init__(
        self, settings: QueueSettings, skill: SkillReader, regions: Regions, lower_rules: Any
    ) -> None:
        self._settings: QueueSettings = settings
        self._book: Rulebook = settings.rulebook
        loosenings: dict[str, Loosening] = {}
        for name, rule in self._book.rules.items():
            for side, steps in (("min", rule.min), ("max", rule.max)):
                if steps:
                    loosenings[f"{name}.{side}"] = tuple([Rung(*step) for step in steps])
        Rule.__init__(self, "rules", loosenings)
        self.has_arithmetic: bool = self._book.has_arithmetic
        self.size_gaps: list[float] = []  # by rung, the most that teams may differ in size
        self._skill: SkillReader = skill
        self._regions: Regions = regions
        self._lower_rules: Any = lower_rules
        self._reads_rating: bool = not self._book.builtins.isdisjoint(("rating", "is_new"))
        self._reads_role: bool = "role" in self._book.builtins
        self._costs: list[MeasureCost] = [
            MeasureCost(self._book, name, settings.lobby_size)
            for name in settings.costs
            if name in self._book.rules
        ]

    def lower(self, demands: Demands, rungs: Rungs) -> None:
        self._times: list[float] = rungs.times
        self._scene: Scene = Scene(demands.columns.claim_fact())
        lowered = self._lower_rules(self._settings, demands, rungs, self._regions, self._scene)
        self._judge: Any = lowered.judge
        self._own_numbers: list[Figure] = lowered.judge.own_numbers
        self._writers: list[Writer] = lowered.writers
        self._by_ping: list[str] = lowered.by_ping
        self._lists: dict[str, Figure] = lowered.lists
        self.size_gaps = lowered.size_gaps
        for cost in self._costs:
            cost.judge_by(lowered.judge.rules[cost.name], self._scene)

    def check(self, party: Party) -> None:
        party.entry.values = self._values_of(party.entry)

    def write(self, party: Party, kind: Kind) -> Any:
        """Raises ArithmeticError if a value that guides the search cannot be worked out."""
        entry, scene = party.entry, self._scene
        known: dict[str, dict[str, Any]] = entry.values
        players: list[Player] = []
        for n in range(len(party.players)):
            values = known[party.players[n]]
            if party.roles:
                values = values.copy()  # Each casting has its own.
            if self._reads_role:
                values["role"] = party.roles[n] if party.roles else None
            if self._reads_rating and party.ratings:
                values["rating"] = party.ratings[n]
                values["is_new"] = self._skill.is_new(entry, party.players[n])
            players.append(scene.new_player(values, entry.pings, self._own_numbers))
        kind.facts[scene.fact] = players
        scene.has_failed = False
        shelved_by: Any = None
        for writer in self._writers:
            written = writer.write(scene, entry, players, kind)
            if written is not None:
                shelved_by = (shelved_by, written)
        if scene.has_failed:
            raise ArithmeticError
        return shelved_by

    def costs(self) -> list[Cost]:
        return [cost for cost in self._costs]

    def shared(self, lineup: Lineup, region: str | None) -> dict[str, list[str]]:
        """For the lobby's record: by rule, the values that everyone whom it covers lists."""
        self._scene.show(lineup.units, lineup.team_of, region, lineup.rung)
        lists: dict[str, list[str]] = {}
        for name, figure in self._lists.items():
            lists[name] = sorted(figure.value(self._scene) or ())
        return lists

    def failure(self, name: str, lineup: Lineup, among: str) -> str:
        name = shown_name(name)
        region = self._regions.choose(lineup)
        self._scene.show(lineup.units, lineup.team_of, region, lineup.rung)
        for each in self._by_ping if name in self._by_ping else [name]:
            verdict = self._judge.verdict(each, self._scene)
            if not verdict.holds:
                words = self._book.failure_in_words(verdict, self._times[lineup.rung])
                return f"the best lobby found breaks {words}"
        return f"{among} cannot meet rule {name}: {self._book.rules[name].text}"

    def _values_of(self, entry: Entry) -> dict[str, dict[str, Any]]:
        values_of = self._book.values_of
        if entry.backfill is None:
            own = values_of(entry.players, entry.attributes, entry.properties)
            return dict(zip(entry.players, own))
        known: dict[str, dict[str, Any]] = {}
        for seated in entry.backfill.details or ():
            own = values_of(seated.players, seated.attributes, seated.properties)
            known.update(zip(seated.players, own))
        for player in entry.players:
            if player in known:
                continue
            if player in (entry.attributes or ()):
                known[player] = values_of([player], entry.attributes, entry.properties)[0]
            else:
                known[player] = self._book.undescribed(player, entry.properties)
        return known


class Judged(Check):
    """Some of the studio's rules, on a full lobby. With `regions` they read pings, and so hold if
    they all do in one region that is open to the lobby."""

    def __init__(
        self, rules: list[RuleFigure], scene: Scene, regions: Regions | None, needs_teams: bool,
        steps: int,
    ) -> None:  # fmt: skip
        Check.__init__(self, needs_teams, steps)
        self._rules: list[RuleFigure] = rules
        self._scene: Scene = scene
        self._regions: Regions | None = regions

    def excess(self, lineup: Lineup) -> float:
        if self._regions is None or lineup.region is not None:
            return self.excess_in(lineup, lineup.region)
        least: float = inf
        for region in self._regions.measured_by_all(lineup.entries):
            least = min(least, self.excess_in(lineup, region))
            if not least:
                break
        return least

    def excess_in(self, lineup: Lineup, region: str | None) -> float:
        self._scene.show(lineup.units, lineup.team_of, region, lineup.rung)
        total: float = 0.0
        for rule in self._rules:
            total += rule.shortfall(self._scene)
        return total


class MeasureCost(Cost):
    """A measure's figure, or under `per = "team"` that of the team furthest outside its limits. A
    condition's is 1 where it fails."""

    def __init__(self, book: Rulebook, name: str, lobby_size: int | None) -> None:
        Cost.__init__(self, name, book.needs_teams([name]))
        self.steps = steps_to_judge(book, [name], lobby_size)
        self._is_condition: bool = book.rules[name].is_condition

    def judge_by(self, rule: RuleFigure, scene: Scene) -> None:
        self._rule: RuleFigure = rule
        self._scene: Scene = scene

    def figure(self, lineup: Lineup) -> float:
        scene = self._scene
        scene.show(lineup.units, lineup.team_of, lineup.region, lineup.rung)
        figure: float = self._rule.figure_of(scene, self._rule.worst_team(scene))
        if not isfinite(figure):
            return 0.0
        return min(max(1 - figure if self._is_condition else figure, -MOST_FIGURE), MOST_FIGURE)


def steps_to_judge(book: Rulebook, names: list[str], lobby_size: int | None) -> int:
    """A step is about two functions over ten players."""
    functions: int = book.functions_in(names)
    seats: int = lobby_size or 10
    return 1 + functions * seats // 24
