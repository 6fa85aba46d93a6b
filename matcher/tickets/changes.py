"""Moves a pool's open tickets under new settings. Each keeps its wait."""

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.events import Events
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.lane import Lane
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.queued import searches_of
from evenmatch.matcher.tickets.reasons import EXPIRED, INVALID, Reason
from evenmatch.matcher.tickets.sent import Rejection

NO_QUEUE_LEFT = Reason(INVALID, "none of its queues is left to it")


def follow_settings(lifecycle: Lifecycle, changed: set[str], now: float, events: Events) -> None:
    """`changed` are the queues that are new, gone or different. A ticket that no queue of its own
    would take any more is rejected."""
    book = lifecycle.book
    tickets = [entry for entry in book.open.values() if not changed.isdisjoint(entry.queues())]
    reads = dict(zip(tickets, book.queues.intake.read([each.ticket() for each in tickets])))
    told = {each: _codes(book, each, now) for each in book.flexible.values()} if tickets else {}
    # Whatever ends or leaves a queue does so while the old lanes still hold it.
    moves: list[tuple[Entry, Entry]] = []
    regrouped: list[tuple[Flexible, Flexible]] = []
    for entry, read in reads.items():
        if isinstance(read, Entry):
            moves.append((entry, read))
        elif isinstance(read, Rejection):
            lifecycle.end([entry], "rejected", read.reason, now, events)
        elif _regroup(lifecycle, book.flexible[entry.ticket_id], read, now, events):
            regrouped.append((book.flexible[entry.ticket_id], read))
    old = {queue: book.lanes.pop(queue) for queue in changed.intersection(book.lanes)}
    for flexible, read in regrouped:
        for entry in flexible.entries:
            if (queue := entry.terms.schedule.queue) in changed:
                moves.append((entry, read.entry_in(queue) or entry))
    for entry, read in moves:
        _move(book, entry, read, old[entry.terms.schedule.queue])
    for flexible, _ in regrouped:
        if flexible.is_routed() and flexible.parked():
            lifecycle.router.take_in(flexible)
        if _codes(book, flexible, now) != told[flexible]:
            book.touch(flexible.entries[0])
            lifecycle.tell_again(flexible.entries[0], now, events)


def _codes(book: Book, flexible: Flexible, now: float) -> list[str | None]:
    return [search.code for search in searches_of(book, flexible, now)]


def _regroup(
    lifecycle: Lifecycle, flexible: Flexible, read: Flexible, now: float, events: Events
) -> bool:
    """It joins the queues that now take it, and leaves those that do not. False if it ends."""
    book, first = lifecycle.book, flexible.entries[0]
    expired = {queue: why for queue, why in flexible.left_out.items() if why.code == EXPIRED}
    flexible.left_out = read.left_out | expired
    read.entries = [e for e in read.entries if e.terms.schedule.queue not in expired]
    gone = [e for e in flexible.entries if e.terms.schedule.queue in flexible.left_out]
    if not read.entries:
        lifecycle.end([first], "rejected", NO_QUEUE_LEFT, now, events)
        return False
    for entry in read.entries:
        if flexible.entry_in(entry.terms.schedule.queue) is None:
            book.add_entry(flexible, entry)
    lifecycle.leave_queues(flexible, gone, now, events)
    return True


def _move(book: Book, entry: Entry, read: Entry, old: Lane) -> None:
    old.release(entry)
    entry.terms, entry.values, entry.rating = read.terms, read.values, read.rating
    entry.home, entry.home_ms = read.home, read.home_ms
    entry.roles, entry.role_ratings = read.roles, read.role_ratings
    lane = book.lane(entry)
    lane.succeed(old)
    lane.arrive(entry)
    lane.resume(entry)
    lane.excuse(entry)
