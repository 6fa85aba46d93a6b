"""Asks the matcher's own judge about teams that a test has laid out."""

from evenmatch.matcher.engine.plans import ints_of
from evenmatch.matcher.rules.figures import Scene
from evenmatch.matcher.rules.judge import Judge
from evenmatch.matcher.store.entry import (
    NO_KIND,
    Floats,  # The matcher's own, which may be C's.
    Kind,
)


class Judgement:
    """`teams` holds each player's values, as `Rulebook.values_of` gives them, with any `ping`."""

    def __init__(self, book, teams, wait_sec=0):
        self.rules = book.rules
        self._judge, self._scene = Judge(book, [wait_sec], sum(map(len, teams))), Scene(0)
        units = [Kind(NO_KIND.asker, NO_KIND.stage, len(team), Floats(1)) for team in teams]
        for unit, team in zip(units, teams):
            numbers, pings = self._judge.own_numbers, lambda each: {"here": each.get("ping")}
            unit.facts = [[self._scene.new_player(each, pings(each), numbers) for each in team]]
        self._scene.show(units, ints_of(list(range(len(teams)))), "here", 0)

    def verdict(self, name):
        return self._judge.verdict(name, self._scene)

    def listed(self, name):
        return sorted(self._judge.rules[name].measure.value(self._scene))

    def broken(self):
        verdicts = (self.verdict(name) for name, rule in self.rules.items() if rule.binds)
        return [verdict for verdict in verdicts if not verdict.holds]
