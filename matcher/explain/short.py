"""The short form of an explanation, which an `expired` status carries.

It names properties and rules, never a value: a status may be shown to the player.
"""

from collections.abc import Sequence

from evenmatch.matcher.explain.refusals import demands, fields_of, nearest_spelling
from evenmatch.matcher.explain.standing import RULES, Standing, Waiting
from evenmatch.matcher.query.shapes import ShapeCache
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.text import printable

MAX_CAUSES = 3
MAX_NAME_CHARS = 60


def short_reason(
    subject: Waiting,
    sample: Sequence[Waiting],
    others: int,
    settings: Settings,
    now: float,
    shapes: ShapeCache | None = None,
) -> str:
    """`sample` is some of the `others` in the subject's pool and queue. It bounds the work."""
    opening = f"no lobby in {max(now - subject.since, 0):.0f} s"
    if not others:
        return f"{opening}: no other ticket was in its pool and queue"
    if not sample:
        return f"{opening}, among {count(others, 'other ticket')}"
    queue, shapes = settings.queues[subject.ticket.queue], shapes or ShapeCache(settings.limits)
    own = Standing(subject, queue, shapes, now)
    standings = [Standing(each, queue, shapes, now) for each in sample]
    causes: dict[str, int] = {}
    players: set[str] = set(subject.ticket.players)
    for other in standings:
        if cause := _first_obstacle(own, other):
            causes[cause] = causes.get(cause, 0) + 1
        else:
            players.update(other.ticket.players)
    worst = sorted(causes, key=causes.__getitem__, reverse=True)[:MAX_CAUSES]
    parts = [f"{causes[cause]} {cause}" for cause in worst]
    if fitting := len(sample) - sum(causes.values()):
        too_few = len(sample) >= others and len(players) < own.least
        why = f"giving {len(players)} of {own.least} players" if too_few else "but formed no lobby"
        parts.append(f"{fitting} fitted it, {why}")
    scope = f"{len(sample)} sampled from " if len(sample) < others else ""
    reason = f"{opening}; of {scope}{count(others, 'other ticket')}: {', '.join(parts)}"
    return reason + (_misspelling(own, standings) if not fitting else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _first_obstacle(own: Standing, other: Standing) -> str | None:
    for asker, asked, words in ((own, other, "refused by its query"), (other, own, "refused it")):
        if not asker.accepts(asked):
            unmet = next(
                demand
                for demand in demands(asker.shape.root)
                if not demand.is_met(asker.literals, asked.properties)
            )
            fields = printable("/".join(fields_of(unmet.node)), MAX_NAME_CHARS)
            return f"{words} on {fields}" if fields else words
    rule = next(own.rules_broken(other), None)
    return rule and f"ruled out ({RULES[rule]})"


def _misspelling(own: Standing, others: list[Standing]) -> str:
    known = {name: None for other in others for name in other.properties}
    missing = min(own.shape.fields.difference(known), default=None)
    if missing is None:
        return ""
    nearest = nearest_spelling(missing, list(known))
    hint = f" (nearest: {printable(nearest, MAX_NAME_CHARS)})" if nearest else ""
    return f"; none had the property {printable(missing, MAX_NAME_CHARS)}{hint}"
