"""One pool and its sweep: ready-check deadlines, the search of each queue, seating and expiry."""

from typing import Any

from msgspec.structs import replace

from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.turn import ShortLobby, Turn, serve_all
from evenmatch.matcher.explain.short import ExpiryReasons
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import HELD
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.events import Events, WaitingTicket
from evenmatch.matcher.tickets.hold_ups import HoldUpWatch
from evenmatch.matcher.tickets.journal import PoolJournal
from evenmatch.matcher.tickets.lane import Lane
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.lobbies import record_of
from evenmatch.matcher.tickets.ready import ReadyCheck
from evenmatch.matcher.tickets.reasons import MISSED_SWEEP, no_server
from evenmatch.schemas.records import Lobby


class Pool:
    def __init__(self, book: Book) -> None:
        self.book: Book = book
        self.lifecycle: Lifecycle = Lifecycle(self.book)
        self.journal: PoolJournal = PoolJournal(self.lifecycle)
        self.hold_ups: HoldUpWatch = HoldUpWatch(self.book, ExpiryReasons)

    def next_due(self) -> float:
        due: float = min(self.book.memory.next_due(), self.lifecycle.checks.next_due())
        due = min(due, self.book.lobbies.next_due(), self.lifecycle.backfills.next_due())
        for lane in self.book.lanes.values():
            due = min(due, lane.next_due())
        return due

    def sweep(self, now: Any, events: Events) -> None:
        book, lifecycle = self.book, self.lifecycle
        book.memory.forget(now)
        book.lobbies.forget(now, book.backfills)
        lifecycle.fail_overdue_checks(now, events)
        lifecycle.follow_seated_rungs(now, events)
        lanes: list[Lane] = [book.lanes[queue] for queue in sorted(book.lanes)]
        for lane in lanes:
            late = lane.begin(now)
            if late:
                lifecycle.end(late, "expired", MISSED_SWEEP, now, events)
        while self._take_turns(lanes, now, events):
            pass
        lifecycle.checks.announce(now, events)
        for lane in lanes:
            expired = lane.end()
            if expired:
                self._expire(expired, lane, now, events)

    def describe(self, entry: Entry, now: float) -> WaitingTicket:
        lane = self.book.lane(entry)
        rules = lane.rules
        party = rules.skill.party(entry, entry.players, now)
        cools_until: float = self.book.memory.cools_until(entry)
        is_backing_off: bool = entry.origin is not None and entry.origin.not_before > now
        return WaitingTicket(
            entry.ticket(),
            entry.since,
            party.rating if rules.is_rated else None,
            party.shift,
            entry.state == HELD,
            cools_until if cools_until > now and not is_backing_off else None,
            None if lane.wait_target is None else lane.wait_target.hope_of(entry, now),
            cools_until if is_backing_off else None,
        )

    def _take_turns(self, lanes: list[Lane], now: Any, events: Events) -> bool:
        """False if no queue had anyone left to serve."""
        turns: list[Turn] = []
        busy: list[Lane] = []
        for lane in lanes:
            turn = lane.next_turn(now, self._short_lobbies(lane, now), self.book.set_aside_siblings)
            if turn is not None:
                turns.append(turn)
                busy.append(lane)
        if turns:
            serve_all(turns)
        for n in range(len(turns)):
            if turns[n].lineups:
                self._offer(turns[n].lineups, busy[n], now, events)
        for n in range(len(turns)):
            busy[n].end_turn(turns[n])
        return len(turns) > 0

    def _short_lobbies(self, lane: Lane, now: float) -> list[ShortLobby]:
        """Those of the lane's ready checks whose lobby will be backfilled once they pass."""
        found: list[ShortLobby] = []
        if not (lane.rules.ready_check_sec and lane.rules.settings.auto_backfill):
            return found
        for ticket_id, check in self.lifecycle.checks.of_ticket.items():
            if ticket_id != check.key or self.book.lane(check.entries[0]) is not lane:
                continue
            open_seats: int = sum([team.open_seats for team in check.record.teams])
            if open_seats:
                for entry in check.entries:
                    # A restart, or new settings, may have left it no kind under these rules.
                    entry.kind = lane.kind_of(entry, now)
                found.append(ShortLobby(check.entries, open_seats, check.record.at))
        return found

    def _offer(self, lineups: list[Lineup], lane: Lane, now: Any, events: Events) -> None:
        rules, lifecycle = lane.rules, self.lifecycle
        seated: list[Entry] = []
        for lineup in lineups:
            record = record_of(lineup, rules, now, self.book.queues.version)
            if self.book.queues.arm is not None and isinstance(record, Lobby):
                record = replace(record, arm=self.book.queues.arm)
            if rules.ready_check_sec:
                asked = {p for e in lineup.entries if e.backfill is None for p in e.players}
                lifecycle.checks.open(
                    ReadyCheck(record, lineup.entries, asked, rules.ready_check_sec)
                )
            else:
                lifecycle.seat(record, lineup.entries, now, events)
                seated += lineup.entries
        if seated:
            lifecycle.after_seating(seated, now, events)

    def _expire(self, expired: list[Entry], lane: Lane, now: Any, events: Events) -> None:
        reasons = ExpiryReasons(lane, self.book.memory, now)
        for entry in expired:
            # After a single abort, whatever kept it from a second lobby is the cause.
            if entry.origin is not None and entry.origin.returns > 1:
                reason = no_server(entry.origin.returns, now - entry.since)
            else:
                reason = reasons.of(entry)
            events.statuses.append(reason.on(entry.status("expired", now, None)))
        lane.estimates.learn(expired, now)
        self.book.close(expired, now)
