"""`Matcher`: tickets and the time in, lobbies and statuses out. No I/O, no clock, no threads."""

import gc
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from math import inf
from typing import Any

from evenmatch.matcher import journal as stored
from evenmatch.matcher.events import Events, WaitingTicket
from evenmatch.matcher.pool import Pool
from evenmatch.matcher.rules import Rules
from evenmatch.matcher.tickets.intake import Intake, Refusal, TicketLike, runs_of
from evenmatch.matcher.timers import Timers
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import (
    MAX_SECONDS,
    Assignment,
    Cancel,
    Form,
    Rating,
    Ready,
    Record,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.skill.table import SkillTable

__all__ = ["Events", "Matcher", "WaitingTicket"]

# Tickets are read this many at a time, so that a stream of them is never held whole.
_READ_AT_ONCE = 256


class Matcher:
    """Every call returns the events that it caused. Time never goes back: an earlier `now` counts
    as the latest one seen."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        skills: SkillTable | None = None,
        journal: bool = False,
    ) -> None:
        self._settings = settings = settings or Settings()
        self.skills = SkillTable(settings.form) if skills is None else skills
        self._rules = {name: Rules(queue) for name, queue in settings.queues.items()}
        self._intake = Intake(self._rules, settings.limits)
        self._pools: dict[str, Pool] = {}
        self._touched: set[str] = set()
        self._alarms = Timers[str]()
        self._alarm_of: dict[str, float] = {}
        self._has_journal = journal
        self._journals: dict[str, stored.PoolJournal] = {}
        self._unsaved: set[str] = set()
        self._unreported = Events()
        self._now = -inf

    def __len__(self) -> int:
        """How many tickets are open."""
        return sum(len(pool.book.open) for pool in self._pools.values())

    def add_many(self, tickets: Iterable[TicketLike], now: float) -> Events:
        """Queue tickets. An invalid one gets a `rejected` status, and a repeated id nothing."""
        now, events, source = self._advance(now), self._new_events(), iter(tickets)
        with _collector_paused():
            while chunk := list(islice(source, _READ_AT_ONCE)):
                for run in runs_of(self._intake.read(chunk)):
                    if isinstance(run, Refusal):
                        self._pool(run.pool).lifecycle.refuse(run, now, events)
                    else:
                        self._pool(run[0].pool).lifecycle.admit(run, now, events)
        return events

    def apply(self, record: Record | Mapping[str, Any], now: float) -> Events:
        """Take a ticket, cancel, ready, assignment, rating or form, typed or as a dict.

        Raises RecordError, having changed nothing, for an invalid record other than a ticket.
        """
        if isinstance(record, Mapping):
            if record.get("type", "ticket") == "ticket":
                return self.add_many([record], now)
            record = parse_record(record)
        now, events = self._advance(now), Events()
        match record:
            case Ticket():
                return self.add_many([record], now)
            case Cancel():
                self._pool(record.pool).lifecycle.cancel(record.ticket_id, now, events)
            case Ready():
                self._pool(record.pool).lifecycle.answer(record, now, events)
            case Assignment():
                self._pool(record.pool).lifecycle.assign(record, now, events)
            case Rating() | Form():
                self.skills.update(record)
                self.refresh([record.player], now)
            case _:
                raise RecordError(f"the matcher takes no {type(record).__name__.lower()}")
        return events

    def sweep(self, now: float) -> Events:
        """Climb ladders, form every lobby and backfill that can be had, and expire the rest."""
        now, events = self._advance(now), self._new_events()
        names, self._touched = self._touched, set()
        for due, name in self._alarms.take(now):
            if self._alarm_of.get(name) == due:
                del self._alarm_of[name]
                names.add(name)
        if names:
            with _collector_paused():
                for name in sorted(names):
                    self._sweep_pool(name, now, events)
        return events

    def next_due(self) -> float | None:
        """The earliest time at which a sweep may do something, or None if no ticket is open."""
        if not (self._unreported.statuses or any(p.book.open for p in self._pools.values())):
            return None
        return self._now if self._touched else max(self._alarms.next_due, self._now)

    def waiting(self) -> list[WaitingTicket]:
        """Every open ticket."""
        pools = self._pools.values()
        return [pool.describe(e, self._now) for pool in pools for e in pool.book.open.values()]

    def refresh(self, players: Iterable[str], now: float) -> None:
        """Say that a shared skill table has changed for these players."""
        self._advance(now)
        players = list(players)
        self._touched.update(name for name, pool in self._pools.items() if pool.refresh(players))

    def reject(self, ticket_id: str, pool: str, reason: str, now: float) -> Events:
        """End a ticket as `rejected`, whether it is open or yet unseen."""
        now, events, lifecycle = self._advance(now), Events(), self._pool(pool).lifecycle
        if entry := lifecycle.book.open.get(ticket_id):
            lifecycle.end([entry], "rejected", reason, now, events)
        else:
            lifecycle.refuse(Refusal(ticket_id, (), None, pool, "default", reason), now, events)
        return events

    def take_changes(self) -> list[tuple[str, bytes | None]]:
        """With `journal`, the changelog entries since the last call. None is a tombstone."""
        names, self._unsaved = sorted(self._unsaved), set()
        changes = [change for name in names for change in self._journals[name].take_changes()]
        for name in names:
            self._drop_if_empty(name)
        return changes

    def restore(self, entries: Mapping[str, bytes], now: float) -> None:
        """Fill a fresh matcher from a changelog. The next add or sweep reports any endings."""
        with _collector_paused():
            self._unreported = stored.restore(
                entries,
                lambda name: (self._pool(name), self._journals[name]),
                self._intake,
                self._advance(now),
            )

    def _new_events(self) -> Events:
        events, self._unreported = self._unreported, Events()
        return events

    def _advance(self, now: float) -> float:
        if not -MAX_SECONDS <= now <= MAX_SECONDS:
            raise ValueError(f"now is in seconds, at most {MAX_SECONDS:g}; got {now!r}")
        self._now = max(self._now, float(now))
        return self._now

    def _pool(self, name: str) -> Pool:
        """The pool of that name, which is about to change."""
        if (pool := self._pools.get(name)) is None:
            shapes = self._intake.terms.shapes
            pool = Pool(self._settings, self._rules, self.skills, shapes, self._has_journal)
            self._pools[name], self._journals[name] = pool, stored.PoolJournal(name, pool)
        self._touched.add(name)
        if self._has_journal:
            self._unsaved.add(name)
        return pool

    def _sweep_pool(self, name: str, now: float, events: Events) -> None:
        pool = self._pools[name]
        pool.sweep(now, events)
        due = pool.next_due
        if due == -inf:
            self._touched.add(name)
        elif due < self._alarm_of.get(name, inf):
            self._alarm_of[name] = due
            self._alarms.add(due, name)
        if self._has_journal:
            self._unsaved.add(name)
        else:
            self._drop_if_empty(name)

    def _drop_if_empty(self, name: str) -> None:
        if self._pools[name].is_empty:
            del self._pools[name], self._journals[name]
            self._alarm_of.pop(name, None)
            self._touched.discard(name)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Bulk work makes no garbage cycles, and would otherwise rescan the whole pool many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
