"""Sets one ticket against each other ticket in its queue, and counts what keeps them apart."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from evenmatch.matcher.explain.refusals import Demand, demands, fields_of, nearest_spelling
from evenmatch.matcher.explain.report import ClauseCount, MissingProperty, Refusal, RuleCount
from evenmatch.matcher.explain.standing import RULES, Standing, Waiting, properties_of
from evenmatch.matcher.query import Query
from evenmatch.schemas.limits import Limits

MAX_REFUSALS = 10
MAX_VALUES = 5
# The commonest values are taken from this many tickets.
VALUE_SAMPLE = 2000


class Census:
    """One pass, in which every obstacle of a pair is counted, not only the first."""

    def __init__(self, own: Standing, others: Iterable[Standing], limits: Limits) -> None:
        self.own = own
        self.others = 0
        self.refused_by = 0
        self.candidates: list[Standing] = []
        self._limits = limits
        self._demands = demands(own.shape.root)
        # An obstacle is a place among the ticket's own demands, or a rule's name.
        self._ruled_out: Counter[int | str] = Counter()
        self._alone: Counter[int | str] = Counter()
        self._refusals: Counter[tuple[str, ...]] = Counter()
        self._examples: dict[tuple[str, ...], tuple[str, Demand]] = {}
        self._names: dict[str, object] = {}
        for other in others:
            self._count(other)

    def clauses(self, others: list[Waiting]) -> list[ClauseCount]:
        query = Query(self.own.query, self._limits)
        counts = []
        for place, demand in enumerate(self._demands):
            ruled_out = self._ruled_out[place]
            fields = fields_of(demand.node) if ruled_out == self.others else ()
            seen = {name: _commonest(name, others) for name in fields if name in self._names}
            counts.append(ClauseCount(demand.text(query), ruled_out, self._alone[place], seen))
        return counts

    def refusals(self) -> list[Refusal]:
        found = []
        for fields, tickets in self._refusals.most_common(MAX_REFUSALS):
            text, demand = self._examples[fields]
            example = demand.text(Query(text, self._limits))
            own_values = {name: self.own.properties.get(name) for name in fields}
            found.append(Refusal(list(fields), tickets, example, own_values))
        return found

    def rules(self) -> list[RuleCount]:
        return [
            RuleCount(rule, self._ruled_out[rule], self._alone[rule], words + self._own_side(rule))
            for rule, words in RULES.items()
            if self._ruled_out[rule]
        ]

    def missing_properties(self) -> list[MissingProperty]:
        """Alone in its queue, a ticket is checked against its own properties."""
        had = self._names if self.others else self.own.properties
        known = list({**had, **self.own.properties})
        return [
            MissingProperty(name, nearest_spelling(name, [each for each in known if each != name]))
            for name in sorted(self.own.shape.fields.difference(had))
        ]

    def _count(self, other: Standing) -> None:
        own = self.own
        self.others += 1
        self._names.update(other.properties)
        obstacles: list[int | str] = [
            place
            for place, demand in enumerate(self._demands)
            if not demand.is_met(own.literals, other.properties)
        ]
        obstacles += own.rules_broken(other)
        for obstacle in obstacles:
            self._ruled_out[obstacle] += 1
        if not other.accepts(own):
            self._count_refusal(other)
        elif len(obstacles) == 1:
            self._alone[obstacles[0]] += 1
        elif not obstacles:
            self.candidates.append(other)

    def _count_refusal(self, other: Standing) -> None:
        self.refused_by += 1
        unmet = {
            fields_of(demand.node): demand
            for demand in demands(other.shape.root)
            if not demand.is_met(other.literals, self.own.properties)
        }
        for fields, demand in unmet.items():
            self._refusals[fields] += 1
            self._examples.setdefault(fields, (other.query, demand))

    def _own_side(self, rule: str) -> str:
        own = self.own
        if rule == "size":
            return f"; it takes {own.least} to {own.most} players"
        if rule == "bracket":
            form = f", form {own.waiting.shift:+.0f}" if round(own.waiting.shift) else ""
            return (
                f"; its rating is {own.waiting.rating:.0f}{form}, and its bracket {own.bracket:g}"
            )
        if rule == "ping" and own.regions is not None:
            return f"; it reaches {', '.join(sorted(own.regions)) or 'no region'}"
        return ""


def _commonest(name: str, others: list[Waiting]) -> list[str]:
    values = (properties_of(other).get(name) for other in others)
    sample = islice((value for value in values if value is not None), VALUE_SAMPLE)
    spelled = Counter(json.dumps(value, ensure_ascii=False) for value in sample)
    return [value for value, _ in spelled.most_common(MAX_VALUES)]
