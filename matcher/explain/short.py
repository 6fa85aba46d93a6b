"""The short form of an explanation, which an `expired` status carries.

It names properties and rules, never a value: a status may be shown to the player.
"""

from evenmatch.matcher.explain.pairs import (
    apart_in_words,
    leave_a_size,
    rules_between,
    sizes_asked,
    unmet_demands,
)
from evenmatch.matcher.explain.refusals import fields_of
from evenmatch.matcher.explain.trial import Trial
from evenmatch.matcher.rules.rule import shown_name
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets import reasons
from evenmatch.matcher.tickets.lane import Lane
from evenmatch.matcher.tickets.memory import Memory
from evenmatch.matcher.tickets.reasons import Reason
from evenmatch.schemas.misspellings import HINT_LIKENESS, meant_name
from evenmatch.schemas.searches import PAUSED
from evenmatch.schemas.text import printable

MAX_CAUSES = 3
MAX_NAME_CHARS = 60
# A ticket is compared with a sample of the others. These bound that work.
SAMPLE = 24
# For a wait that is still going on, the sample is this small unless it would be everyone.
QUICK_SAMPLE = 8
COMPARISONS_PER_SWEEP = 1200
COMPARISONS_PER_TRIAL = 400


class ExpiryReasons:
    """For the tickets that expire in one sweep of one queue."""

    def __init__(self, lane: Lane, memory: Memory, now: float, is_quick: bool = False) -> None:
        self._rules, self._memory, self._now = lane.rules, memory, now
        self._others = max(lane.room.line.waiting - 1, 0)
        self._sample = lane.room.line.oldest(
            (QUICK_SAMPLE if is_quick and self._others > SAMPLE else SAMPLE) + 1
        )
        self._comparisons = COMPARISONS_PER_SWEEP
        self._by_rule: dict[str, tuple[str, str]] = {}

    def of(self, entry: Entry) -> Reason:
        code, words = self._cause(entry)
        return Reason(code, f"no lobby in {max(self._now - entry.since, 0):.0f} s{words}")

    def _cause(self, own: Entry) -> tuple[str, str]:
        if self._rules.settings.paused:
            return PAUSED, ": the queue is paused"
        if self._memory.cools_until(own) >= min(self._now, own.deadline()):
            return reasons.COOLDOWN, ": one of its players is in cooldown"
        if not self._others:
            return reasons.NO_OTHER_TICKETS, ": no other ticket was in its pool and queue"
        if self._comparisons <= 0:
            return reasons.NO_LOBBY, f", among {count(self._others, 'other ticket')}"
        sample = [each for each in self._sample if each is not own]
        self._comparisons -= len(sample)
        code, counts = self._compare(own, sample)
        scope = f"{len(sample)} sampled from " if len(sample) < self._others else ""
        return code, f"; of {scope}{count(self._others, 'other ticket')}: {counts}"

    def _compare(self, own: Entry, sample: list[Entry]) -> tuple[str, str]:
        causes: dict[tuple[str, str], int] = {}
        fitting: list[Entry] = []
        for other in sample:
            if cause := self._first_obstacle(own, other):
                causes[cause] = causes.get(cause, 0) + 1
            else:
                fitting.append(other)
        worst = sorted(causes, key=causes.__getitem__, reverse=True)[:MAX_CAUSES]
        parts = [f"{causes[cause]} {cause[1]}" for cause in worst]
        if not fitting:
            code = worst[0][0] if worst else reasons.NO_LOBBY
            return code, ", ".join(parts) + _misspelling(own, sample)
        code, why = reasons.NO_LOBBY, "but formed no lobby"
        if len(sample) >= self._others:
            code, why = self._why_not_enough(own, fitting) or (code, why)
        return code, ", ".join([*parts, f"{len(fitting)} fitted it, {why}"])

    def _why_not_enough(self, own: Entry, fitting: list[Entry]) -> tuple[str, str] | None:
        players = len({player for each in (own, *fitting) for player in each.players})
        least, _ = sizes_asked(own, self._rules)
        if players < least:
            return reasons.TOO_FEW_PLAYERS, f"giving {players} of {least} players"
        self._comparisons -= COMPARISONS_PER_TRIAL
        trial = Trial(own, [each for each in fitting if not each.backfill], self._rules)
        binding, lineup = trial.binding_rules()
        if not (binding and lineup):
            return None
        names = " and ".join(map(shown_name, binding))
        return reasons.QUEUE_RULES, f"but formed no lobby because of {names}"

    def _first_obstacle(self, own: Entry, other: Entry) -> tuple[str, str] | None:
        """Its code and its words."""
        demands = self._rules.searches.loosest_for(own).demands
        is_plain = not (own.backfill or other.backfill or own.shares_player)
        if is_plain and demands.accept_each_other(own, other) and leave_a_size(own, other):
            return self._ruled_out(next(iter(demands.rules_against(own.kind, other.kind)), None))
        for asker, asked, words in (
            (own, other, "refused by its query"),
            (other, own, "refused it"),
        ):
            if unmet := unmet_demands(asker, asked):
                fields = printable("/".join(fields_of(unmet[0].node)), MAX_NAME_CHARS)
                return reasons.REFUSED_BY_QUERIES, f"{words} on {fields}" if fields else words
        return self._ruled_out(next(rules_between(own, other, self._rules), None))

    def _ruled_out(self, rule: str | None) -> tuple[str, str] | None:
        if rule is not None and rule not in self._by_rule:
            words = f"ruled out ({apart_in_words(rule, self._rules)})"
            self._by_rule[rule] = reasons.QUEUE_RULES, words
        return self._by_rule.get(rule or "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def costs_in_words(costs: dict[str, float]) -> str:
    terms = ", ".join(f"{name} {points:.1f}" for name, points in costs.items() if points)
    return f"{sum(costs.values()):.0f} points" + (f" ({terms})" if terms else "")


def _misspelling(own: Entry, others: list[Entry]) -> str:
    asked = own.kind.asker.shape.fields
    known = {name: None for other in others for name in other.shown()} if asked else {}
    missing = min(asked.difference(known), default=None)
    if missing is None:
        return ""
    nearest = meant_name(missing, known, HINT_LIKENESS)
    hint = f" (nearest: {printable(nearest, MAX_NAME_CHARS)})" if nearest else ""
    return f"; none had the property {printable(missing, MAX_NAME_CHARS)}{hint}"
