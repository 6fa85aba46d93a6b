"""Questions that take a matcher to answer. It is given stored tickets, and disturbs no service."""

import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from evenmatch.gateway.database.connection import Connection, connect
from evenmatch.gateway.database.rows import (
    ACCEPTED,
    SELECT_TICKETS,
    WAITING,
    StoredTicket,
    from_json,
    stored_tickets,
)
from evenmatch.gateway.questions import lobbies, tickets
from evenmatch.gateway.questions.queue_members import longest_waiting
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.matcher.core import Matcher
from evenmatch.matcher.explain.analysis import explain
from evenmatch.matcher.explain.report import Explanation
from evenmatch.matcher.explain.wording import ending
from evenmatch.matcher.tickets.events import WaitingTicket
from evenmatch.schemas.records import Cancel, Form, Rating, Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.sim.replay import replay
from evenmatch.skill.table import SkillTable

EXPLAINED_AMONG = 50_000
PREVIEW_TICKETS = 5000
PREVIEW_SEC = 20.0


class Replayed(Struct):
    figures: dict[str, float]
    notes: list[str]


class Preview(Struct):
    """The same recent tickets, matched again under the settings in force and under the new.

    The tickets of `other_queues` are matched too, as some search both. The figures are `queue`'s.
    """

    queue: str
    other_queues: list[str]
    tickets: int
    span_sec: float
    before: Replayed
    after: Replayed


def without_a_wait(view: tickets.TicketView) -> Explanation | None:
    """The explanation of a ticket that is in no pool."""
    names = view.ticket_id, view.pool, view.queue, view.at
    if view.status == ACCEPTED:
        summary = "Kafka has it, and no matcher has answered yet. If that lasts, see that one runs."
        return Explanation(*names, "waiting", summary)
    if view.status in WAITING:
        return None
    last = view.history[-1]
    return Explanation(*names, "ended", f"It is not waiting: {ending(last)}.", outcome=last)


def explanation(url: str, settings: Settings, view: tickets.TicketView) -> Explanation | None:
    """None if it has stopped waiting meanwhile."""
    now = time.time()
    with _reading(url) as db:
        own = tickets.find(db, view.ticket_id, view.pool)
        if own is None or own.status not in WAITING:
            return None
        rows = {own.ticket_id: own}
        for queue in own.searched:
            oldest = longest_waiting(db, (own.pool, queue), EXPLAINED_AMONG // len(own.searched))
            rows |= {row.ticket_id: row for row in oldest}
        sent = [_with_roster(db, each) for each in _as_sent(db, rows.values())]
        skills = SkillTable(settings.form, settings.ladders)
        for record in _skills(db, sent):
            skills.update(record)
    matcher = Matcher(settings, skills=skills)
    aged = [
        replace(each, at=None, waited_sec=max(now - rows[each.ticket_id].since, 0.0))
        for each in sent
    ]
    refusals = {each.ticket_id: each.reason for each in matcher.add_many(aged, now).statuses}
    waiting = {
        each.ticket.ticket_id: _as_it_stands(each, rows[each.ticket.ticket_id])
        for each in matcher.waiting()
    }
    if own.ticket_id in waiting:
        # What it hopes for depends on past arrivals, which this matcher has not seen.
        subject = replace(waiting[own.ticket_id], hopes_for=None, hopes_by_queue={})
        if subject.searching:  # The live matcher has said why it left those queues.
            told = {each.queue: each for each in view.searches if each.queue in subject.parked}
            searches = tuple(told.get(each.queue, each) for each in subject.searches)
            subject = replace(subject, searches=searches)
        queued = next((each for each in reversed(view.history) if each.status == "queued"), view)
        if (cools_until := queued.cools_until or 0.0) > now:
            subject = replace(subject, cools_until=cools_until)
        return explain(subject, waiting.values(), settings, skills, now)
    cause = refusals.get(own.ticket_id) or "it was sent before the oldest record that is kept"
    summary = f"It waits, but the gateway cannot say why: {cause}."
    return Explanation(own.ticket_id, own.pool, own.queue, now, "waiting", summary)


def preview(url: str, before: Settings, after: Settings, queue: str) -> Preview:
    with _reading(url) as db:
        queues = _sharing_tickets_with(db, queue)
        sql = (
            f"{SELECT_TICKETS} WHERE queue IN ({', '.join('?' * len(queues))}) "
            "AND sent_at IS NOT NULL ORDER BY id DESC LIMIT ?"
        )
        rows = stored_tickets(db.all(sql, *queues, PREVIEW_TICKETS))
        arrivals = {(row.ticket_id, row.pool): row.sent_at or 0.0 for row in rows}
        # A backfill is for a lobby that would not have formed.
        sent = [each for each in _as_sent(db, rows) if not each.backfill]
        skills = [replace(each, at=0.0) for each in _skills(db, sent) if isinstance(each, Rating)]
    start, end = min(arrivals.values(), default=0.0), max(arrivals.values(), default=0.0)
    records: list[Ticket | Cancel | Rating] = [
        *skills,
        *(replace(each, at=arrivals[each.ticket_id, each.pool] - start) for each in sent),
        *(
            Cancel(row.ticket_id, row.pool, max(row.at - start, 0.0))
            for row in rows
            if row.status == "cancelled"
        ),
    ]
    give_up = time.monotonic() + PREVIEW_SEC

    def keep_time(_: float) -> None:
        if time.monotonic() > give_up:
            cause = f"the preview took over {PREVIEW_SEC:g} s; use `evenmatch simulate`"
            raise RefusalError(422, cause)

    measured = [replay(each, records, keep_time) for each in (before, after)]
    # Figures are given by queue only where there are several.
    sides = (Replayed(each.queues.get(queue, each.figures), each.notes) for each in measured)
    others = [each for each in queues if each != queue]
    return Preview(queue, others, len(sent), end - start, *sides)


@contextmanager
def _reading(url: str) -> Iterator[Connection]:
    with closing(connect(url)) as db, db.transaction(writes=False):
        yield db


def _as_sent(db: Connection, rows: Collection[StoredTicket]) -> list[Ticket]:
    sent = tickets.as_sent(db, [row.id for row in rows])
    found = (sent.get(row.id) or _returned(db, row) for row in rows)
    return [each for each in found if each]


def _returned(db: Connection, row: StoredTicket) -> Ticket | None:
    """A ticket that returned from an abort was never sent, nor was one of the matcher's."""
    earlier: StoredTicket | None = row
    seen = set()
    while earlier and earlier.replaces and earlier.id not in seen:
        seen.add(earlier.id)
        earlier = tickets.find(db, earlier.replaces, row.pool)
        if earlier and (ticket := tickets.as_sent(db, [earlier.id]).get(earlier.id)):
            return replace(ticket, ticket_id=row.ticket_id)
    return None if row.size else lobbies.matchers_backfill(db, row)


def _with_roster(db: Connection, ticket: Ticket) -> Ticket:
    """The live matcher remembers who sits in a lobby, and this one has to be told."""
    if not ticket.backfill or ticket.backfill.details:
        return ticket
    lobby_id = ticket.backfill.lobby_id
    seated = {
        each.ticket_id: each
        for seating in tickets.seatings(db, [lobby_id]).get(lobby_id, ())
        for each in seating.details
        if not set(each.players).isdisjoint(ticket.players)
    }
    return replace(
        ticket, backfill=replace(ticket.backfill, details=tuple(seated.values()) or None)
    )


def _as_it_stands(waiting: WaitingTicket, row: StoredTicket) -> WaitingTicket:
    """A matcher that has not swept holds no ready check, and has dropped no one from a queue."""
    dropped = tuple(each.queue for each in waiting.searches if each.queue not in row.searched)
    return replace(waiting, proposed=row.status == "proposed", parked=dropped)


def _sharing_tickets_with(db: Connection, queue: str) -> list[str]:
    """This queue, and those that recent tickets link to it, directly or through another."""
    sql = (
        "SELECT queue_ratings FROM tickets WHERE queue_ratings IS NOT NULL ORDER BY id DESC LIMIT ?"
    )
    choices = {frozenset(from_json(it, dict[str, Any])) for it in db.column(sql, PREVIEW_TICKETS)}
    linked = {queue}
    while touching := {each for each in choices if not each.isdisjoint(linked)}:
        linked, choices = linked.union(*touching), choices - touching
    return sorted(linked)


def _skills(db: Connection, sent: list[Ticket]) -> list[Rating | Form]:
    players = {player for ticket in sent for player in ticket.players}
    ratings = db.among("SELECT body FROM ratings WHERE player IN", players)
    forms = db.among("SELECT body FROM forms WHERE player IN", players)
    return [
        *(from_json(body, Rating) for [body] in ratings),
        *(from_json(body, Form) for [body] in forms),
    ]
