"""What keeps two tickets apart: their queries, and the engine's constraints."""

from collections.abc import Iterator, Sequence

from evenmatch.matcher.engine.demands import SIZE
from evenmatch.matcher.explain.refusals import Demand, demands
from evenmatch.matcher.query.operands import Profile
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.store.entry import Entry

# What is said of a ticket that no rule of the queue's keeps out.
_APART = {
    "same_player": "held by one of its own players",
    "backfill": "also a backfill",
    "seated": "refused by someone already seated",
    SIZE: "no lobby size in common",
}


def unmet_demands(asker: Entry, asked: Entry) -> list[Demand]:
    """The clauses of one ticket's query that refuse the other."""
    query, roster = asker.kind.asker, asked.kind.roster
    shown: Sequence[Profile] = [asked] if roster is None else roster.shown
    if all(map(query.accepts, shown)):
        return []
    clauses = demands(query.shape.root)
    return [each for each in clauses if not all(each.is_met(query, one) for one in shown)]


def rules_between(own: Entry, other: Entry, rules: QueueRules) -> Iterator[str]:
    if not set(own.players).isdisjoint(other.players):
        yield "same_player"
    if other.backfill:
        own, other = other, own
    if other.backfill:
        yield "backfill"
    elif own.backfill and not all(asker.accepts(other) for asker in own.kind.roster.askers):
        yield "seated"
    if not leave_a_size(own, other):
        yield SIZE
    yield from rules.searches.loosest_for(own).demands.rules_against(own.kind, other.kind)


def leave_a_size(own: Entry, other: Entry) -> bool:
    """Whether both allow some size of lobby that holds them."""
    sizes = own.kind.stage.sizes & other.sizes_with(own)
    return bool(sizes >> (own.kind.seats + other.kind.seats))


def apart_in_words(name: str, rules: QueueRules) -> str:
    return _APART.get(name) or rules.named(name).apart(name)


def sizes_open(entry: Entry, rung: int, rules: QueueRules) -> list[int]:
    """The sizes of lobby that it could have at a rung, smallest first."""
    allowed = reversed(entry.kind.stage.largest_first)
    return [size for size in allowed if rules.demands.plan(entry.kind, size, rung)]


def sizes_asked(entry: Entry, rules: QueueRules) -> tuple[int, int]:
    """The least and the most, by its own range or else the queue's."""
    kind = entry.kind
    for rung in reversed(entry.terms.schedule.ranges):
        if rung.at_sec <= kind.stage.at_sec:
            return rung.min, rung.max
    most = rules.settings.lobby_size or 0
    return min(sizes_open(entry, kind.rung, rules), default=most), most
