"""One pool and its sweep: ready-check deadlines, the search of each queue, seating and expiry."""

from typing import Any

from msgspec.structs import replace

from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.turn import ShortLobby, Turn, serve_all
from evenmatch.matcher.explain.short import ExpiryReasons
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.events import Events, WaitingTicket
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.hold_ups import HoldUpWatch
from evenmatch.matcher.tickets.journal import PoolJournal
from evenmatch.matcher.tickets.lane import Lane
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.lobbies import record_of
from evenmatch.matcher.tickets.queued import searches_of
from evenmatch.matcher.tickets.ready import ReadyCheck
from evenmatch.matcher.tickets.reasons import MISSED_SWEEP, Reason, no_server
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
        if self.book.flexible:
            due = min(due, self.lifecycle.router.next_due())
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
        if lifecycle.router.is_busy():
            lifecycle.router.route(now)
            self._search(lanes, now, events)
            # A queue has a last look at those held for it before their other queues get them.
            if lifecycle.router.end_holds(now):
                self._search(lanes, now, events)
            if lifecycle.router.find_company(now):
                self._search(lanes, now, events)
        else:
            self._search(lanes, now, events)
        lifecycle.checks.announce(now, events)
        lapsed: dict[Entry, Reason] = {}
        for lane in lanes:
            expired = lane.end()
            if expired:
                lapsed.update(self._expire(expired, lane, now, events))
        if lapsed:
            lifecycle.lapse(lapsed, now, events)

    def describe(self, entry: Entry, now: float) -> WaitingTicket:
        lane = self.book.lane(entry)
        rules, checks = lane.rules, self.lifecycle.checks
        party = rules.skill.party(entry, entry.players, now)
        cools_until: float = self.book.memory.cools_until(entry)
        is_backing_off: bool = entry.origin is not None and entry.origin.not_before > now
        waiting = WaitingTicket(
            entry.ticket(),
            entry.since,
            party.rating if rules.is_rated else None,
            party.shift,
            entry.ticket_id in checks.of_ticket or checks.is_asking(entry),
            cools_until if cools_until > now and not is_backing_off else None,
            None if lane.wait_target is None else lane.wait_target.hope_of(entry, now),
            cools_until if is_backing_off else None,
        )
        flexible = self.book.flexible.get(entry.ticket_id)
        return waiting if flexible is None else self._in_each_queue(waiting, flexible, now)

    def _in_each_queue(self, waiting: Any, flexible: Flexible, now: float) -> WaitingTicket:
        hopes: dict[str, float] = {}
        for entry in flexible.entries:
            target = self.book.lane(entry).wait_target
            if target is not None:
                hopes[entry.terms.schedule.queue] = target.hope_of(entry, now)
        parked = flexible.parked() if flexible.is_routed() else ()
        described: WaitingTicket = replace(
            waiting,
            searches=searches_of(self.book, flexible, now),
            held_for=flexible.held_for if parked else None,
            held_until=flexible.held_until if parked else None,
            parked=parked,
            hopes_by_queue=hopes,
        )
        return described

    def _search(self, lanes: list[Lane], now: Any, events: Events) -> None:
        late: list[Entry] = []
        for lane in lanes:
            late += lane.begin(now)
        if late:
            plain = [entry for entry in late if entry.flexible is None]
            self.lifecycle.end(plain, "expired", MISSED_SWEEP, now, events)
            causes = {entry: MISSED_SWEEP for entry in late if entry.flexible is not None}
            self.lifecycle.lapse(causes, now, events)
        while self._take_turns(lanes, now, events):
            pass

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
                lifecycle.seater.seat(record, lineup.entries, now, events)
                seated += lineup.entries
        if seated:
            lifecycle.after_seating(seated, now, events)

    def _expire(
        self, expired: list[Entry], lane: Lane, now: Any, events: Events
    ) -> dict[Entry, Reason]:
        """Returns the entries of flexible tickets, which may have time left in other queues."""
        lapsed: dict[Entry, Reason] = {}
        reasons = ExpiryReasons(lane, self.book.memory, now)
        for entry in expired:
            # After a single abort, whatever kept it from a second lobby is the cause.
            if entry.origin is not None and entry.origin.returns > 1:
                reason = no_server(entry.origin.returns, now - entry.since)
            else:
                reason = reasons.of(entry)
            if entry.flexible is None:
                events.statuses.append(entry.ending("expired", now, reason))
            else:
                lapsed[entry] = reason
        lane.estimates.learn(expired, now)
        for entry in expired:
            if entry.flexible is None:
                self.book.close(entry, now, False)
        return lapsed
