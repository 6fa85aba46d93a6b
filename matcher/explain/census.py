"""Sets one ticket against each other ticket in its queue, and counts what keeps them apart."""

import json
from collections import Counter
from itertools import islice

from evenmatch.matcher.engine.demands import SIZE
from evenmatch.matcher.explain.pairs import (
    apart_in_words,
    rules_between,
    sizes_asked,
    unmet_demands,
)
from evenmatch.matcher.explain.refusals import Demand, demands, fields_of
from evenmatch.matcher.explain.report import ClauseCount, MissingProperty, Refusal, RuleCount
from evenmatch.matcher.query import Query
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.rules.rule import shown_name
from evenmatch.matcher.store.entry import Entry
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.misspellings import HINT_LIKENESS, meant_name

MAX_REFUSALS = 10
MAX_VALUES = 5
# The commonest values are taken from this many tickets.
VALUE_SAMPLE = 2000


class Census:
    """One pass, in which every obstacle of a pair is counted, not only the first."""

    def __init__(self, own: Entry, others: list[Entry], rules: QueueRules, limits: Limits) -> None:
        self.own = own
        self.others = others
        self.refused_by = 0
        self.candidates: list[Entry] = []
        self._rules, self._limits = rules, limits
        # An obstacle is one of the ticket's own demands, by sort and place, or a rule's name.
        self._ruled_out: Counter[tuple[str, int] | str] = Counter()
        self._alone: Counter[tuple[str, int] | str] = Counter()
        self._refusals: Counter[tuple[str, ...]] = Counter()
        self._examples: dict[tuple[str, ...], tuple[str, Demand]] = {}
        self._names: dict[str, object] = {}
        for other in others:
            self._count(other)

    def clauses(self) -> list[ClauseCount]:
        query = Query(query_of(self.own), self._limits)
        counts = []
        for demand in demands(self.own.kind.asker.shape.root):
            ruled_out, alone = self._ruled_out[demand[:2]], self._alone[demand[:2]]
            fields = fields_of(demand.node) if ruled_out == len(self.others) else ()
            seen = {name: _commonest(name, self.others) for name in fields if name in self._names}
            counts.append(ClauseCount(demand.text(query), ruled_out, alone, seen))
        return counts

    def refusals(self) -> list[Refusal]:
        found = []
        for fields, tickets in self._refusals.most_common(MAX_REFUSALS):
            text, demand = self._examples[fields]
            example = demand.text(Query(text, self._limits))
            own_values = {name: self.own.value(name) for name in fields}
            found.append(Refusal(list(fields), tickets, example, own_values))
        return found

    def rules(self) -> list[RuleCount]:
        return [
            RuleCount(shown_name(rule), tickets, self._alone[rule], self._detail(rule))
            for rule, tickets in self._ruled_out.most_common()
            if isinstance(rule, str)
        ]

    def missing_properties(self) -> list[MissingProperty]:
        """Alone in its queue, a ticket is checked against its own properties."""
        had = self._names if self.others else self.own.shown()
        known = list({**had, **self.own.shown()})
        return [
            MissingProperty(
                name, meant_name(name, [each for each in known if each != name], HINT_LIKENESS)
            )
            for name in sorted(self.own.kind.asker.shape.fields.difference(had))
        ]

    def _count(self, other: Entry) -> None:
        self._names.update(other.shown())
        obstacles: list[tuple[str, int] | str] = [d[:2] for d in unmet_demands(self.own, other)]
        obstacles += rules_between(self.own, other, self._rules)
        self._ruled_out.update(obstacles)
        if refusing := unmet_demands(other, self.own):
            self._count_refusal(other, refusing)
        elif len(obstacles) == 1:
            self._alone[obstacles[0]] += 1
        elif not obstacles:
            self.candidates.append(other)

    def _count_refusal(self, other: Entry, refusing: list[Demand]) -> None:
        self.refused_by += 1
        for fields, demand in {fields_of(each.node): each for each in refusing}.items():
            self._refusals[fields] += 1
            self._examples.setdefault(fields, (query_of(other), demand))

    def _detail(self, rule: str) -> str:
        words = apart_in_words(rule, self._rules)
        if rule == SIZE:
            least, most = sizes_asked(self.own, self._rules)
            return f"{words}; it takes {least} to {most} players"
        return words + "".join(r.own_side(self.own) for r in self._rules.rules if r.name == rule)


def query_of(entry: Entry) -> str:
    queries = entry.terms.queries
    return queries[entry.kind.stage.query].query if queries else ""


def _commonest(name: str, others: list[Entry]) -> list[str]:
    values = (other.value(name) for other in others)
    sample = islice((value for value in values if value is not None), VALUE_SAMPLE)
    spelled = Counter(json.dumps(value, ensure_ascii=False) for value in sample)
    return [value for value, _ in spelled.most_common(MAX_VALUES)]
