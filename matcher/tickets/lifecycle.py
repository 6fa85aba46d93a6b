"""What happens to one pool's tickets as records arrive: admission, cancels, answers and endings."""

from typing import Any

from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import HOLD, RESTING
from evenmatch.matcher.tickets import reasons
from evenmatch.matcher.tickets.backfills import Backfills, as_asked
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.events import Events
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.lane import LAST_SWEEP_SEC
from evenmatch.matcher.tickets.lobby_table import LobbyTable
from evenmatch.matcher.tickets.memory import Memory, entry_mark, mark_of
from evenmatch.matcher.tickets.queued import queued_status, searches_of
from evenmatch.matcher.tickets.ready import ReadyCheck, ReadyChecks
from evenmatch.matcher.tickets.reasons import Reason
from evenmatch.matcher.tickets.routing import Router
from evenmatch.matcher.tickets.seating import Seater
from evenmatch.matcher.tickets.seats import without_players
from evenmatch.matcher.tickets.sent import Rejection
from evenmatch.matcher.tickets.used_ids import has_other_players, is_another
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Ready, Status, StatusName, Ticket

# A ticket or a cancel made this soon after a lobby formed crossed it on the wire.
STRAGGLER_SEC = 2.0


class Lifecycle:
    def __init__(self, book: Book) -> None:
        limits = book.queues.settings.limits
        self.book: Book = book
        self.checks: ReadyChecks = ReadyChecks(book)
        self.backfills: Backfills = Backfills(book)
        self.seater: Seater = Seater(book, self.backfills)
        self.router: Router = Router(book, self.checks)
        self.next_order: int = 0
        self._most_held: int = limits.tickets_per_player
        self._most_open: int = limits.pool_tickets
        self._memory: Memory = book.memory
        self._lobbies: LobbyTable = book.lobbies

    def take_in_run(self, reads: list[Any], start: int, now: Any, events: Events) -> int:
        """Those from `start` up to the first that is of another pool, whose place it returns."""
        for n in range(start, len(reads)):
            read = reads[n]
            entry: Entry | None = read if isinstance(read, Entry) else None
            if (read.pool if entry is None else entry.pool) != self.book.pool:
                return n
            self.take_in(read, now, events)
        return len(reads)

    def take_in(self, read: Any, now: Any, events: Events) -> None:
        """What the intake made of a ticket."""
        if isinstance(read, Entry):
            self._admit(read, None, now, events)
        elif isinstance(read, Flexible):
            self._admit(read.entries[0], read, now, events)
        else:
            self._refuse(read, now, events)

    def _admit(self, entry: Entry, flexible: Flexible | None, now: Any, events: Events) -> None:
        self.next_order += 1
        if entry.ticket_id in self.book.open or self._memory.has_ended(entry.ticket_id):
            if is_another(self.book, entry):
                events.statuses.append(entry.ending("rejected", now, reasons.ID_IS_USED))
            return
        arrived: float = now
        made: float = arrived if entry.at is None else min(entry.at, arrived)
        entry.since, entry.order = made - entry.waited_sec, self.next_order
        if not self._reconcile(entry, made, now, events):
            return
        if self._memory.head_starts and entry.backfill is None:
            self._give_head_start(entry)
        if flexible is None:
            self.book.enter(entry)
            self.book.lane(entry).learn_of(entry, arrived)
        else:
            # Where waits are equal, its favourite is served first.
            entry.order += entry.preference
            self.next_order += len(entry.queues()) - 1
            self.book.enter_flexible(flexible)
            self.router.take_in(flexible)
        if entry.waited_sec and made >= arrived - LAST_SWEEP_SEC:
            # However much wait it brings, it came in time for a sweep.
            for each in self.book.entries_of(entry):
                self.book.lane(each).excuse(each)
        waited_sec = None if arrived == entry.since else arrived - entry.since
        status = queued_status(self.book, entry, now, waited_sec)
        if (
            entry.backfill is not None
            and not entry.backfill.region
            and self.book.lane(entry).rules.regions.has_limit
        ):
            status = reasons.NO_REGION.on(status)
        events.statuses.append(status)

    def _give_head_start(self, entry: Entry) -> None:
        for player in entry.players:
            given = self._memory.head_starts.get(player)
            if given is not None and not self._lobbies.has_sat_since(player, given.seated_at):
                entry.head_start_sec = max(entry.head_start_sec, given.seconds)

    def admit_all(self, tickets: list[Any], now: Any, events: Events) -> None:
        """Tickets of the matcher's own making."""
        for read in self.book.queues.intake.read(tickets):
            self.take_in(read, now, events)

    def _refuse(self, rejection: Rejection, now: Any, events: Events) -> None:
        ticket_id, reason = rejection.ticket_id, rejection.reason
        mark: int = mark_of(rejection.players, "".join(rejection.queues))
        if ticket_id in self.book.open or self._memory.has_ended(ticket_id):
            if not has_other_players(self.book, ticket_id, mark):
                return
            reason = reasons.ID_IS_USED
        elif ticket_id:
            self._memory.end(ticket_id, mark, now)
        who = (ticket_id, rejection.players, rejection.owner, rejection.pool, rejection.queues[0])
        events.statuses.append(reason.on(Status(*who, now, "rejected")))

    def cancel(self, ticket_id: str, made_at: float, now: Any, events: Events) -> None:
        entry = self.book.meant_by(ticket_id)
        if entry is not None:
            if entry.is_automatic():
                self.backfills.stop_asking(self.backfills.lobby_of(entry, now))
            self._cancel_all([*self._earlier_of_party(entry), entry], made_at, now, events)
            return
        seat = self._lobbies.seat_meant_by(ticket_id)
        if seat is not None:
            # It has had its ending, so this only keeps an abort from returning it.
            if seat.bar is None:
                seat.bar = "cancelled"
                self._lobbies.save(self._lobbies.by_ticket()[ticket_id])
        elif not (self._memory.has_ended(ticket_id) or self._memory.was_cancelled(ticket_id)):
            self._memory.cancel_early(ticket_id, now)

    def answer(self, ready: Ready, now: Any, events: Events) -> None:
        """An answer to no open check is a repeat or too late, and changes nothing."""
        entry = self.book.meant_by(ready.ticket_id)
        if entry is None:
            return
        check = self.checks.of_ticket.get(entry.ticket_id)
        if check is None or ready.lobby_id not in (None, check.record.lobby_id):
            return
        if entry.backfill:
            raise RecordError(
                f"ticket {entry.ticket_id!r} is a backfill, whose players are already seated; "
                "only those who join answer"
            )
        if ready.player not in entry.players:
            raise RecordError(
                f"ticket {entry.ticket_id!r} has no player {ready.player!r} to answer"
            )
        if not ready.accept:
            words = "a player declined the ready check"
            self._fail(
                [check.entry_of(entry)],
                Reason(reasons.DECLINED, words, (ready.player,)),
                now,
                events,
            )
            return
        check.silent.discard(ready.player)
        self.checks.touch(check)
        if not check.silent:
            self.checks.close(check)
            self.seater.seat(replace(check.record, at=now), check.entries, now, events)
            self.after_seating(check.entries, now, events)

    def fail_overdue_checks(self, now: Any, events: Events) -> None:
        for check in self.checks.overdue(now):
            silent = [e for e in check.entries if not check.silent.isdisjoint(e.players)]
            reason = reasons.NO_ANSWER._replace(at_fault=tuple(sorted(check.silent)))
            self._fail(silent, reason, now, events)

    def follow_cooldowns(self, players: list[str], now: Any, events: Events) -> None:
        """Those of these players have begun or been lifted, and they may already have queued."""
        for ticket in dict.fromkeys([e for player in players for e in self.book.held_by(player)]):
            for entry in self.book.entries_of(ticket):
                if entry.state == RESTING:
                    self.book.lane(entry).wake(entry)
            self.tell_again(ticket, now, events)

    def tell_again(self, ticket: Entry, now: Any, events: Events) -> None:
        """Of a change in its wait, unless it is about to expire. During its ready check, a
        `queued` would be taken for the check's failure."""
        last: float = max([entry.deadline() for entry in self.book.entries_of(ticket)])
        goes_on: bool = last > now or self.checks.is_asking(ticket)
        if goes_on and ticket.ticket_id not in self.checks.of_ticket:
            events.statuses.append(queued_status(self.book, ticket, now, now - ticket.since))

    def leave_queues(self, flexible: Flexible, gone: list[Entry], now: Any, events: Events) -> None:
        """An open ticket goes on without these entries, and without a ready check for one."""
        check = self.checks.of_ticket.get(flexible.entries[0].ticket_id)
        asked = None if check is None else check.entry_of(flexible.entries[0])
        for entry in gone:
            self.book.drop_entry(flexible, entry)
        if check is not None and asked in gone:
            self._call_off(check, (), now, events)

    def lapse(self, causes: dict[Entry, Reason], now: Any, events: Events) -> None:
        """Flexible tickets' entries have run out of patience. A ticket expires with its last."""
        for ticket_id in dict.fromkeys([entry.ticket_id for entry in causes]):
            flexible = self.book.flexible[ticket_id]
            first, gone = flexible.entries[0], [e for e in flexible.entries if e in causes]
            for entry in gone:
                flexible.left_out[entry.terms.schedule.queue] = reasons.lapsed(causes[entry].words)
            if len(gone) < len(flexible.entries):
                self.leave_queues(flexible, gone, now, events)
                self.tell_again(flexible.entries[0], now, events)
                continue
            status = first.ending("expired", now, causes[first])
            events.statuses.append(replace(status, searches=searches_of(self.book, flexible, now)))
            self.book.close(first, now, False)

    def follow_seated_rungs(self, now: Any, events: Events) -> None:
        for backfill in self.backfills.at_a_new_rung(now):
            refusal = self.backfills.complete(backfill, as_asked(backfill), now)
            if refusal is not None:
                self.end([backfill], "rejected", refusal, now, events)

    def end(
        self,
        entries: list[Entry],
        name: StatusName,
        reason: Reason | None,
        now: Any,
        events: Events,
    ) -> None:
        """End tickets that get no seat. Whoever shared a ready check with one goes back."""
        of_ticket = self.checks.of_ticket
        broken: dict[ReadyCheck, None] = {}
        for entry in entries:
            if of_ticket and entry.ticket_id in of_ticket:
                broken[of_ticket[entry.ticket_id]] = None
            self.book.close(entry, now, False)
            events.statuses.append(entry.ending(name, now, reason))
        for check in broken:
            self._call_off(check, () if reason is None else reason.at_fault, now, events)

    def after_seating(self, seated: list[Entry], now: Any, events: Events) -> None:
        """Follows a run of one queue's lobbies, each given to `seater.seat`."""
        self.seater.learn_from(seated, now)
        self.end(self.seater.take_siblings(), "superseded", reasons.SEATED_ELSEWHERE, now, events)
        backfills = self.seater.take_backfills(now)
        if backfills:
            self.admit_all(backfills, now, events)

    def change_roster(self, backfill: Entry, asked: Ticket, now: Any, events: Events) -> None:
        """An open backfill goes on as this ticket, which lists no one new."""
        if not asked.players:
            self.end([backfill], "cancelled", reasons.ALL_LEFT, now, events)
            return
        most: int = self.backfills.most_players(self.backfills.lobby_of(backfill, now))
        if backfill.is_automatic() and most <= len(asked.players):
            self.end([backfill], "cancelled", reasons.NO_SEAT_WANTED, now, events)
            return
        gone = tuple([player for player in backfill.players if player not in asked.players])
        refusal = self.backfills.complete(backfill, asked, now)
        if refusal is not None:
            self.end([backfill], "rejected", refusal, now, events)
            return
        for player in gone:
            self.book.unlist(player, backfill)
        backfill.leavers += gone
        self.book.touch(backfill)
        check = self.checks.of_ticket.get(backfill.ticket_id)
        if check is not None:
            self._call_off(check, (), now, events)

    def _fail(self, entries: list[Entry], reason: Reason, now: Any, events: Events) -> None:
        for player in reason.at_fault:
            self._memory.punish(player, self.book.lane(entries[0]).rules.settings, None, now)
        first: int = len(events.statuses)
        self.end(entries, "cancelled", reason, now, events)
        for n in range(first, first + len(entries)):
            status = events.statuses[n]
            until: float = max([self._memory.cooldown_of(player) for player in status.players])
            if until > now:
                events.statuses[n] = replace(status, cools_until=until)
        cooling = [each for each in reason.at_fault if self._memory.cooldown_of(each) > now]
        self.follow_cooldowns(cooling, now, events)

    def _cancel_all(self, entries: list[Entry], made_at: float, now: Any, events: Events) -> None:
        """Where offences are counted, a cancel is no way round a ready check."""
        dodging: list[Entry] = []
        for entry in entries if self.checks.of_ticket else []:
            check = self.checks.of_ticket.get(entry.ticket_id)
            if check is not None and entry.backfill is None:
                asked = check.entry_of(entry)
                is_counted: bool = self.book.lane(asked).rules.settings.counts_offences
                if is_counted and made_at > check.record.at + STRAGGLER_SEC:
                    dodging.append(asked)
        ids = [entry.ticket_id for entry in dodging]
        self.end([e for e in entries if e.ticket_id not in ids], "cancelled", None, now, events)
        for entry in dodging:
            at_fault = (entry.owner,) if entry.owner in entry.players else entry.players
            words = "it was cancelled during the ready check"
            self._fail([entry], Reason(reasons.DECLINED, words, at_fault), now, events)

    def _call_off(
        self, check: ReadyCheck, at_fault: tuple[str, ...], now: Any, events: Events
    ) -> None:
        self.checks.close(check)
        reason = reasons.CHECK_FAILED._replace(at_fault=at_fault)
        self.checks.release(check.entries)
        for entry in check.entries:
            if entry.ticket_id in self.book.open:
                events.statuses.append(reason.on(queued_status(self.book, entry, now, None)))

    def _reconcile(self, entry: Entry, made: float, now: Any, events: Events) -> bool:
        """Square a new ticket with what the pool knows. False if that ends it."""
        book = self.book
        ending = self._ending_on_arrival(entry, made)
        if ending is None and entry.backfill is not None:
            ending = self.backfills.admit(entry, now)
        if ending is not None:
            name, reason = ending
            if name == "cancelled":
                self.end(self._earlier_of_party(entry), "cancelled", None, now, events)
            self._memory.end(entry.ticket_id, entry_mark(entry), now)
            events.statuses.append(entry.ending(name, now, reason))
            return False
        if entry.backfill is not None:
            older = book.backfills.get(entry.backfill.lobby_id)
            if older is not None:
                self.end([older], "superseded", reasons.NEWER_BACKFILL, now, events)
            return True
        for player in entry.players if book.backfills else ():
            for backfill in book.rosters_with(player):
                asked = without_players(as_asked(backfill), entry.players)
                self.change_roster(backfill, asked, now, events)
        if self.checks.is_asking(entry):
            entry.move(HOLD)
        return True

    def _ending_on_arrival(
        self, entry: Entry, made: float
    ) -> tuple[StatusName, Reason | None] | None:
        memory, book = self._memory, self.book
        if memory.was_cancelled(entry.ticket_id):
            return "cancelled", None
        if len(book.open) >= self._most_open:
            words = f"the pool holds {self._most_open} tickets (limits.pool_tickets)"
            return "rejected", Reason(reasons.POOL_FULL, words)
        if entry.backfill is not None:
            return None
        for player in entry.players:
            seat = self._lobbies.seat_of.get(player)
            if seat is not None and made <= seat.at + STRAGGLER_SEC and not entry.waited_sec:
                return "superseded", reasons.SEATED_ELSEWHERE
            if player in book.players.holders and len(book.held_by(player)) >= self._most_held:
                words = f"player {player!r} already holds {self._most_held} tickets"
                words += " (limits.tickets_per_player)"
                return "rejected", Reason(reasons.TOO_MANY_TICKETS, words)
        return None

    def _earlier_of_party(self, entry: Entry) -> list[Entry]:
        listed: list[Entry] = list(self.book.parties.get(entry.party_id or "", ()))
        return [other for other in listed if other.order < entry.order]
