"""The full account of why a ticket has no lobby. It is pure, and linear in the queue's size."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from evenmatch.matcher.explain.census import Census, query_of
from evenmatch.matcher.explain.obstacles import find_obstacles, players_available, players_needed
from evenmatch.matcher.explain.report import Explanation, NextRung, Obstacle
from evenmatch.matcher.explain.short import count
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.events import WaitingTicket
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.hold_ups import OTHER_QUEUE
from evenmatch.matcher.tickets.intake import Intake
from evenmatch.matcher.tickets.lane import stage_of
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.loosening import rungs
from evenmatch.schemas.records import Ticket
from evenmatch.schemas.searches import searched_queues
from evenmatch.schemas.settings import Settings
from evenmatch.skill.table import SkillTable


def explain(
    subject: WaitingTicket,
    waiting: Iterable[WaitingTicket],
    settings: Settings,
    skills: SkillTable,
    now: float,
) -> Explanation:
    """`waiting` may hold the subject, and tickets of other pools and queues."""
    if not subject.searches:
        return _explain_in(subject.ticket.queue, subject, waiting, settings, skills, now)
    ticket, everyone, found = subject.ticket, list(waiting), []
    searched = searched_queues(subject.searches)
    for search in subject.searches:
        if search.queue in searched:
            own = replace(subject, hopes_for=subject.hopes_by_queue.get(search.queue))
            found.append(_explain_in(search.queue, own, everyone, settings, skills, now))
        else:
            names = ticket.ticket_id, ticket.pool, search.queue
            found.append(Explanation(*names, now, "left_out", f"It is left out: {search.reason}."))
    entered = [each for each in found if each.state != "left_out"]
    main = next((each for each in entered if each.queue == subject.held_for), entered[0])
    summary = " ".join(f"In {each.queue}: {each.summary}" for each in found)
    return replace(
        main,
        summary=main.summary if subject.proposed else summary,
        expires_in_sec=max(each.expires_in_sec for each in entered),
        held_for=subject.held_for,
        queues=found,
    )


def _explain_in(
    queue: str,
    subject: WaitingTicket,
    waiting: Iterable[WaitingTicket],
    settings: Settings,
    skills: SkillTable,
    now: float,
) -> Explanation:
    ticket = subject.ticket
    rules = QueueRules(settings.queues[queue], settings.limits, skills)
    free = [
        each
        for each in waiting
        if each.ticket.pool == ticket.pool
        and queue in each.searching
        and each.ticket.ticket_id != ticket.ticket_id
        and not (each.proposed or each.cools_until or each.backs_off_until)
    ]
    own, *others = _entries([subject, *free], Intake({queue: rules}, settings.limits))

    def census_at(moment: float) -> Census:
        left = [each for each in others if moment == now or each.deadline() >= moment]
        for entry in (own, *left):
            party = rules.skill.party(entry, entry.players, now)
            rules.kind_of(party, stage_of(entry, moment), now).append(entry)
        return Census(own, left, rules, settings.limits)

    blank = Explanation(
        ticket.ticket_id, ticket.pool, queue, now, "waiting", "",
        waited_sec=round(now - subject.since, 3),
        expires_in_sec=round(own.deadline() - now, 3),
    )  # fmt: skip
    if subject.proposed:
        summary = "It has a lobby, which waits for every player to answer the ready check."
        return replace(blank, state="proposed", summary=summary)

    next_rung = None
    if ahead := _next_changes(own, rules, now):
        at_sec, changes = ahead
        moment = subject.since + at_sec
        fitting = len(census_at(moment).candidates)
        next_rung = NextRung(at_sec, round(moment - now, 3), changes, fitting)

    census = census_at(now)
    candidates = census.candidates
    obstacles = _holds(subject, rules, now) or find_obstacles(
        own, candidates, rules, subject.hopes_for
    )
    if queue in subject.parked:
        left = f"{max((subject.held_until or now) - now, 0):.0f} s"
        held = Obstacle(OTHER_QUEUE, f"it is held for {subject.held_for} for up to {left} more")
        obstacles = [held, *(each for each in obstacles if each.rule != "search")]
    found = replace(
        blank,
        query=query_of(own),
        others=len(census.others),
        candidates=len(candidates),
        players_needed=players_needed(own, candidates, rules),
        players_available=players_available(own, candidates),
        clauses=census.clauses(),
        refused_by=census.refused_by,
        refusals=census.refusals(),
        rules=census.rules(),
        missing_properties=census.missing_properties(),
        obstacles=obstacles,
        next_rung=next_rung,
    )
    return replace(found, summary=_summary(found))


def _entries(waiting: list[WaitingTicket], intake: Intake) -> list[Entry]:
    """Others that the settings would no longer take are left out."""
    entries = []
    for each, read in zip(waiting, intake.read([each.ticket for each in waiting])):
        if isinstance(read, Flexible):
            [read] = read.entries
        if isinstance(read, Entry):
            read.since = each.since
            entries.append(read)
        elif not entries:
            raise RecordError(read.reason.words)
    return entries


def _holds(subject: WaitingTicket, rules: QueueRules, now: float) -> list[Obstacle]:
    """What keeps it out of the search altogether."""
    found = [Obstacle("paused", "its queue is paused")] if rules.settings.paused else []
    if subject.cools_until:
        left = f"{subject.cools_until - now:.0f} s"
        found.append(Obstacle("cooldown", f"a player who dodged or left has {left} to wait"))
    if subject.backs_off_until:
        left = f"{subject.backs_off_until - now:.0f} s"
        found.append(
            Obstacle("no_server", f"its last lobbies got no server, so it sits out {left}")
        )
    return found


def _next_changes(own: Entry, rules: QueueRules, now: float) -> tuple[float, dict[str, str]] | None:
    reached, last = stage_of(own, now).at_sec, own.terms.schedule.patience_sec
    ahead = [rung for rung in _rungs(own.ticket(), rules) if reached < rung[0] <= last]
    if not ahead:
        return None
    first = min(at_sec for at_sec, _, _ in ahead)
    return first, {ladder: value for at_sec, ladder, value in ahead if at_sec == first}


def _rungs(ticket: Ticket, rules: QueueRules) -> Iterator[tuple[float, str, str]]:
    for query in ticket.queries:
        yield query.at_sec, "query", query.query or "*"
    for sizes in ticket.ranges:
        yield sizes.at_sec, "size", f"{sizes.min} to {sizes.max}"
    for name, ladder in rules.loosenings.items():
        for limit in rungs(ladder):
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
