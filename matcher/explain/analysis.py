"""The full account of why a ticket has no lobby. It is pure, and linear in the queue's size."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from evenmatch.matcher.explain.census import Census
from evenmatch.matcher.explain.obstacles import find_obstacles, players_available, players_needed
from evenmatch.matcher.explain.report import Explanation, NextRung
from evenmatch.matcher.explain.short import count
from evenmatch.matcher.explain.standing import Standing, Waiting, deadline
from evenmatch.matcher.query.shapes import ShapeCache
from evenmatch.schemas.queue_settings import QueueSettings, rungs
from evenmatch.schemas.records import Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.skill.table import SkillTable

LOOSENING_LIMITS = ("bracket", "max_team_gap", "max_team_spread", "max_ping_ms")


def explain(
    subject: Waiting, waiting: Iterable[Waiting], settings: Settings, skills: SkillTable, now: float
) -> Explanation:
    """`waiting` may hold the subject, and tickets of other pools and queues."""
    ticket, queue = subject.ticket, settings.queues[subject.ticket.queue]
    others = [
        each
        for each in waiting
        if (each.ticket.pool, each.ticket.queue) == (ticket.pool, ticket.queue)
        and each.ticket.ticket_id != ticket.ticket_id
        and not each.proposed
    ]
    shapes = ShapeCache(settings.limits)

    def census_at(moment: float) -> Census:
        left = (each for each in others if moment == now or deadline(each, queue) >= moment)
        standings = (Standing(each, queue, shapes, moment) for each in left)
        return Census(Standing(subject, queue, shapes, moment), standings, settings.limits)

    blank = Explanation(
        ticket.ticket_id, ticket.pool, ticket.queue, now, "waiting", "",
        waited_sec=round(now - subject.since, 3),
        expires_in_sec=round(deadline(subject, queue) - now, 3),
    )  # fmt: skip
    if subject.proposed:
        summary = "It has a lobby, which waits for every player to answer the ready check."
        return replace(blank, state="proposed", summary=summary)

    census = census_at(now)
    own, candidates = census.own, census.candidates

    next_rung = None
    if ahead := _next_changes(subject, queue, now):
        at_sec, changes = ahead
        moment = subject.since + at_sec
        fitting = len(census_at(moment).candidates)
        next_rung = NextRung(at_sec, round(moment - now, 3), changes, fitting)

    found = replace(
        blank,
        query=own.query,
        others=census.others,
        candidates=len(candidates),
        players_needed=players_needed(own),
        players_available=players_available(own, candidates),
        clauses=census.clauses(others),
        refused_by=census.refused_by,
        refusals=census.refusals(),
        rules=census.rules(),
        missing_properties=census.missing_properties(),
        obstacles=find_obstacles(own, candidates, settings, skills, now),
        next_rung=next_rung,
    )
    return replace(found, summary=_summary(found))


def _next_changes(
    subject: Waiting, queue: QueueSettings, now: float
) -> tuple[float, dict[str, str]] | None:
    last = deadline(subject, queue)
    ahead = [
        rung for rung in _rungs(subject.ticket, queue) if now < subject.since + rung[0] <= last
    ]
    if not ahead:
        return None
    first = min(at_sec for at_sec, _, _ in ahead)
    return first, {ladder: value for at_sec, ladder, value in ahead if at_sec == first}


def _rungs(ticket: Ticket, queue: QueueSettings) -> Iterator[tuple[float, str, str]]:
    for query in ticket.queries:
        yield query.at_sec, "query", query.query or "*"
    for sizes in ticket.ranges:
        yield sizes.at_sec, "size", f"{sizes.min} to {sizes.max}"
    for name in LOOSENING_LIMITS:
        for limit in rungs(getattr(queue, name)):
            yield limit.at_sec, name, f"{limit.value:g}"


def _summary(found: Explanation) -> str:
    text = "; ".join(obstacle.detail for obstacle in found.obstacles)
    sentences = [text[0].upper() + text[1:] + "."]
    if not found.others:
        sentences.append("No other ticket waits in its pool and queue.")
    elif found.obstacles[0].rule == "players":
        causes = [(c.rules_out, "Its clause " + c.clause) for c in found.clauses]
        causes += [(r.rules_out, f"The {r.rule} rule") for r in found.rules]
        ruled_out, cause = max(causes, key=lambda cause: cause[0], default=(0, ""))
        others = count(found.others, "other ticket")
        if found.refused_by > ruled_out:
            sentences.append(f"It is refused by {found.refused_by:,} of {others}.")
        elif ruled_out:
            sentences.append(f"{cause} rules out {ruled_out:,} of {others}.")
    return " ".join(sentences)
