"""`Matcher`: tickets and the time in, lobbies and statuses out. No I/O, no clock, no threads."""

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from math import inf
from typing import Any

from evenmatch.matcher.pool import Pool
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import RESTING
from evenmatch.matcher.store.timers import Timers
from evenmatch.matcher.tickets.book import Book, Players
from evenmatch.matcher.tickets.changes import follow_settings
from evenmatch.matcher.tickets.commands import hear_result, obey
from evenmatch.matcher.tickets.erasure import erase
from evenmatch.matcher.tickets.events import Events, MissedTarget, WaitingTicket
from evenmatch.matcher.tickets.lobby_table import PoolsByLobby
from evenmatch.matcher.tickets.queues import Queues
from evenmatch.matcher.tickets.reasons import INVALID, Reason
from evenmatch.matcher.tickets.restore import restore
from evenmatch.matcher.tickets.sent import Rejection, TicketLike
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import (
    DEFAULT,
    MAX_SECONDS,
    Abort,
    Arm,
    Assignment,
    Cancel,
    Finish,
    Form,
    Leave,
    Rating,
    Ready,
    Record,
    Result,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.skill.table import SkillTable

__all__ = ["Events", "Matcher", "WaitingTicket"]

# Tickets are read this many at a time, so that a stream of them is never held whole.
_READ_AT_ONCE = 256
# The unrated are looked at again once their ladder's start has moved by this many points.
_START_STEP_POINTS = 5.0


class Matcher:
    """Every call returns the events that it caused. Time never goes back: an earlier `now` counts
    as the latest one seen."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        skills: SkillTable | None = None,
        journal: bool = False,
        settings_version: int | None = None,
        notes_obstacles: bool = True,
    ) -> None:
        settings = settings or Settings()
        self.skills = SkillTable(settings.form, settings.ladders) if skills is None else skills
        self._queues = Queues(settings, settings_version, self.skills)
        self._players = Players()
        self._running: PoolsByLobby = {}
        self._pools: dict[str, Pool] = {}
        self._touched: set[str] = set()
        self._alarms = Timers()
        self._alarm_of: dict[str, float] = {}
        self._has_journal = journal
        self._notes_obstacles = notes_obstacles
        self._unsaved: set[str] = set()
        self._unreported = Events()
        self._missed: dict[tuple[str, str], MissedTarget] = {}
        self._start_changes = -1
        self._starts: dict[str, float] = {}
        self._now = -inf

    def __len__(self) -> int:
        """How many tickets are open."""
        return sum(len(pool.book.open) for pool in self._pools.values())

    def add_many(self, tickets: Iterable[TicketLike], now: float) -> Events:
        """Queue tickets. An invalid one gets a `rejected` status, and one sent again nothing."""
        return self._add(tickets, self._queues.intake.read, now)

    def add_checked(self, tickets: Iterable[Ticket], now: float) -> Events:
        """As `add_many`, for tickets that a decoder has made: it has checked every field's type
        and bounds, and no one else holds their dicts."""
        return self._add(tickets, self._queues.intake.read_checked, now)

    def _add(
        self, tickets: Iterable[TicketLike], read: Callable[[list[Any]], list[Any]], now: float
    ) -> Events:
        now, events, source = self._advance(now), self._new_events(), iter(tickets)
        with _CollectorPaused():
            while chunk := list(islice(source, _READ_AT_ONCE)):
                reads, done = read(chunk), 0
                while done < len(reads):
                    lifecycle = self._pool(reads[done].pool).lifecycle
                    done = lifecycle.take_in_run(reads, done, now, events)
        return events

    def apply(self, record: Record | Mapping[str, Any], now: float) -> Events:
        """Take any record of `tickets`, or a result, rating or form, typed or as a dict.

        Raises RecordError, having changed nothing, for an invalid record other than a ticket.
        A valid command that cannot be done gets an outcome that says so.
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
                made_at = now if record.at is None else min(record.at, now)
                self._pool(record.pool).lifecycle.cancel(record.ticket_id, made_at, now, events)
            case Ready():
                self._pool(record.pool).lifecycle.answer(record, now, events)
            case Assignment() | Abort() | Leave() | Finish():
                obey(self._pool(record.pool).lifecycle, record, now, events)
            case Result():
                for name in self._pools_to_hear(record):
                    hear_result(self._pool(name).lifecycle, record, now, events)
            case Rating() | Form():
                self.skills.update(record)
                self.refresh([record.player], now)
            case _:
                raise RecordError(f"the matcher takes no {type(record).__name__.lower()}")
        return events

    def sweep(self, now: float) -> Events:
        """Climb ladders, form every lobby and backfill that can be had, and expire the rest."""
        now, events = self._advance(now), self._new_events()
        if self._start_changes != self.skills.start_changes:
            self._follow_start_ratings()
        names, self._touched = self._touched, set()
        for due, ringing in self._alarms.take(now):
            for name in ringing:
                if self._alarm_of.get(name) == due:
                    del self._alarm_of[name]
                    names.add(name)
        if names:
            with _CollectorPaused():
                for name in sorted(names):
                    self._sweep_pool(name, now, events)
        return events

    def next_due(self) -> float | None:
        """The earliest time at which a sweep may do something, or None if no ticket is open."""
        if not (self._unreported.statuses or self._players.holders or self._players.rosters):
            return None
        return self._now if self._touched else max(self._alarms.next_due(), self._now)

    def waiting(self) -> list[WaitingTicket]:
        """Every open ticket."""
        pools = self._pools.values()
        return [pool.describe(e, self._now) for pool in pools for e in pool.book.open.values()]

    def open_by_queue(self) -> Counter[str]:
        """How many tickets are open in each queue. One with several queues counts in each."""
        counts = Counter[str]()
        for book in self.books():
            for queue, lane in book.lanes.items():
                counts[queue] += lane.open
        return counts

    def books(self) -> Iterator[Book]:
        """Every pool's, for an experiment to measure."""
        return (pool.book for pool in self._pools.values())

    def book(self, pool: str) -> Book | None:
        return self._pools[pool].book if pool in self._pools else None

    def missed_targets(self) -> dict[tuple[str, str], MissedTarget]:
        """By pool and queue, where the mean wait of late is well over `target_wait_sec`."""
        return dict(self._missed)

    def is_open(self, ticket_id: str, pool: str) -> bool:
        return pool in self._pools and ticket_id in self._pools[pool].book.open

    def can_cancel(self, ticket_id: str, pool: str) -> bool:
        """Whether the id means a ticket that is open, or one that an abort could return."""
        if pool not in self._pools:
            return False
        book = self._pools[pool].book
        return book.meant_by(ticket_id) is not None or ticket_id in book.lobbies.by_ticket()

    def heeds(self, result: Result) -> bool:
        """Whether applying it could change anything."""
        return bool(self._pools_to_hear(result))

    def awaits_results(self) -> bool:
        """Whether there is any result that it would heed."""
        return bool(self._running or (self._queues.reads_results and self._pools))

    def check(self, ticket: TicketLike) -> None:
        """Raises RecordError for a ticket that would be rejected as invalid. Changes nothing."""
        [read] = self._queues.intake.read([ticket])
        if isinstance(read, Rejection):
            raise RecordError(read.reason.words)

    def refresh(self, players: Iterable[str], now: float) -> None:
        """Say that a shared skill table has changed for these players."""
        self._advance(now)
        for player in players:
            for ticket in self._players.tickets_of(player):
                for entry in self._pools[ticket.pool].book.entries_of(ticket):
                    self._read_skill_again(entry)

    def reject(self, ticket_id: str, pool: str, reason: str, now: float) -> Events:
        """End a ticket as `rejected`, whether it is open or yet unseen."""
        now, events, lifecycle = self._advance(now), Events(), self._pool(pool).lifecycle
        cause = Reason(INVALID, reason)
        if entry := lifecycle.book.open.get(ticket_id):
            lifecycle.end([entry], "rejected", cause, now, events)
        else:
            lifecycle.take_in(Rejection(ticket_id, (), None, pool, (DEFAULT,), cause), now, events)
        return events

    def take_up(self, settings: Settings, version: int | None, now: float) -> Events:
        """Go by these queues from now on. Open tickets keep their wait, or are `rejected`."""
        now, events = self._advance(now), self._new_events()
        for pool in self._pools.values() if self._notes_obstacles else ():
            pool.hold_ups.look(now)
        changed = self._queues.take_up(settings, version)
        self.skills.take_up(settings.ladders)
        with _CollectorPaused():
            for name in sorted(self._pools):
                follow_settings(self._pool(name).lifecycle, changed, now, events)
        return events

    def name_arm(self, arm: Arm | None) -> None:
        """What lobbies say as their `arm` from now on."""
        self._queues.arm = arm

    def erase(self, player: str, now: float) -> Events:
        """Cancel a player's tickets, and remove them from all that the pools remember."""
        return self.erase_many([player], now)

    def erase_many(self, players: Iterable[str], now: float) -> Events:
        """Costs little more than erasing one, since either reads all that is remembered."""
        now, events, names = self._advance(now), self._new_events(), frozenset(players)
        for name in sorted(self._pools):
            if erase(self._pools[name].lifecycle, names, now, events):
                self._pool(name)
        return events

    def take_changes(self) -> list[tuple[str, bytes | None]]:
        """With `journal`, the changelog entries since the last call. None is a tombstone."""
        names, self._unsaved = sorted(self._unsaved), set()
        changes = [change for name in names for change in self._pools[name].journal.take_changes()]
        for name in names:
            self._drop_if_empty(name)
        return changes

    def restore(self, entries: Mapping[str, bytes], now: float) -> None:
        """Fill a fresh matcher from a changelog. The next add or sweep reports any endings."""
        with _CollectorPaused():
            now = self._advance(now)
            self._unreported = restore(entries, lambda name: self._pool(name).journal, now)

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
            book = Book(name, self._queues, self._players, self._running, self._has_journal)
            pool = self._pools[name] = Pool(book)
        self._touched.add(name)
        if self._has_journal:
            self._unsaved.add(name)
        return pool

    def _pools_to_hear(self, result: Result) -> tuple[str, ...]:
        """Where its lobby runs. Who left it, or that it was void, is news after a `finish` too."""
        lobby_id = result.lobby_id or ""
        if lobby_id in self._running:
            return self._running[lobby_id]
        if not (self._queues.reads_results and (result.left or result.void)):
            return ()
        lobbies = ((book.pool, book.lobbies.by_id.get(lobby_id)) for book in self.books())
        return tuple(name for name, lobby in lobbies if lobby and lobby.state == "finished")

    def _read_skill_again(self, entry: Entry) -> None:
        lane = self._pools[entry.pool].book.lane(entry)
        if entry.state == RESTING and lane.rules.is_rated:
            lane.wake(entry)
            self._touched.add(entry.pool)

    def _follow_start_ratings(self) -> None:
        self._start_changes = self.skills.start_changes
        for queue, rules in self._queues.rules.items():
            ladder = rules.skill.ladder or ""
            start = self.skills.start_rating(ladder)
            if abs(start - self._starts.setdefault(queue, start)) >= _START_STEP_POINTS:
                self._starts[queue], rated = start, self.skills.ratings(ladder)
                self.refresh(
                    [each for each in self._players.holders if each not in rated], self._now
                )

    def _sweep_pool(self, name: str, now: float, events: Events) -> None:
        pool = self._pools[name]
        if self._notes_obstacles:
            pool.hold_ups.look(now)
        pool.sweep(now, events)
        for queue in pool.book.paces:
            lane = None if pool.book.is_empty() else pool.book.lanes.get(queue)
            if missed := lane and lane.missed_target():
                self._missed[name, queue] = missed
            else:
                self._missed.pop((name, queue), None)
        due = pool.next_due()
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
        if self._pools[name].book.is_empty():
            del self._pools[name]
            self._alarm_of.pop(name, None)
            self._touched.discard(name)


class _CollectorPaused:
    """Bulk work makes no garbage cycles, and would otherwise rescan the whole pool many times."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._was_enabled:
            gc.enable()
