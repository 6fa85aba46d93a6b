"""Recorded tickets, matched again under other settings.

Players arrive as they did, whatever the new lobbies. Ratings and form are the recorded ones, and
every ready check is accepted at once, since the recorded answers were to other lobbies. A
recorded game still asks for substitutes, from a `leave` with its `formation` until it finishes.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from math import inf
from typing import Any

from msgspec.structs import replace

from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.records import Cancel, Finish, Form, Leave, Rating, Ready, Result, Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.sim.clock import next_whole_second
from evenmatch.sim.measures import Measures, Tally
from evenmatch.sim.recorded_answers import stand_in
from evenmatch.sim.workers import Progress
from evenmatch.skill.table import SkillTable

Recorded = Ticket | Cancel | Leave | Finish | Result | Rating | Form
_SKILLS = (Rating, Form)


def queues_named(records: Iterable[Recorded]) -> set[str]:
    tickets = (record for record in records if isinstance(record, Ticket))
    return {name for ticket in tickets for name in ticket.queues or [ticket.queue]}


def only_in(queues: Collection[str], records: Iterable[Recorded]) -> Iterator[Recorded]:
    """Without the other queues' tickets. A ticket of several queues searches those that remain."""
    for record in records:
        if not isinstance(record, Ticket):
            yield record
        elif record.queues:
            if kept := tuple(name for name in record.queues if name in queues):
                yield replace(record, queues=kept)
        elif record.queue in queues:
            yield record


def replay(
    settings: Settings, records: Sequence[Recorded], progress: Progress | None = None
) -> Measures:
    skills = SkillTable(settings.form, settings.ladders)
    matcher, tally = (
        Matcher(settings, skills=skills, notes_obstacles=False),
        Tally(settings, skills, 0.0, inf),
    )
    tally.arrivals_end = max(
        (each.at or 0.0 for each in records if isinstance(each, Ticket | Cancel)), default=0.0
    )
    # At one moment, a ticket sees the ratings and form of that moment.
    records = sorted(records, key=lambda each: (each.at or 0.0, not isinstance(each, _SKILLS)))
    seen: set[tuple[str, str]] = set()

    def take(events: Events, now: float) -> None:
        for lobby in (*events.lobbies, *events.backfills):
            tally.formed(lobby)
        for status in events.statuses:
            tally.heard(status)
        for status in events.statuses:
            if status.status == "proposed":
                for player in status.players:
                    answer = Ready(status.ticket_id, player, True, status.pool, status.lobby_id)
                    take(stand_in(matcher, answer, now), now)

    def enter(kind: type, run: list[Any], now: float) -> None:
        """Records of one kind that came one after another."""
        if kind is Ticket:
            for ticket in run:
                if (key := (ticket.pool, ticket.ticket_id)) not in seen:
                    seen.add(key)
                    tally.entered(ticket, ticket.at or 0.0)
            take(matcher.add_many(run, now), now)
        elif issubclass(kind, _SKILLS):
            for record in run:
                skills.update(record)
            matcher.refresh([record.player for record in run], now)
        else:
            for record in run:
                take(matcher.apply(record, now), now)

    arrivals = [record.at or 0.0 for record in records] + [inf]
    now, place = -1.0, 0
    while (now := next_whole_second(matcher, now, arrivals[place])) < inf:
        first, place = place, bisect_right(arrivals, now, place)
        for kind, run in groupby(records[first:place], type):
            enter(kind, list(run), now)
        take(matcher.sweep(now), now)
        if progress:
            progress(place / len(records))
    return tally.measures(sorted(queues_named(records) & settings.queues.keys()))
