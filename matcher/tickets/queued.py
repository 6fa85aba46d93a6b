"""What a `queued` status tells: the wait to expect, each queue of a flexible ticket, a cooldown."""

from math import floor, inf
from typing import Any

from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.needs import hold_sec_of
from evenmatch.matcher.tickets.reasons import QUEUE_IS_PAUSED
from evenmatch.schemas.records import QueueSearch, Status


def queued_status(book: Book, entry: Entry, now: Any, waited_sec: Any) -> Status:
    """Of any entry of an open ticket."""
    if entry.flexible is None:
        status = Status(
            entry.ticket_id, entry.players, entry.owner, entry.pool, entry.terms.schedule.queue,
            now, "queued", None, book.lane(entry).estimate(entry, now), waited_sec,
        )  # fmt: skip
    else:
        flexible = book.flexible[entry.ticket_id]
        searches = searches_of(book, flexible, now)
        status = Status(
            entry.ticket_id, entry.players, entry.owner, entry.pool,
            flexible.entries[0].terms.schedule.queue, now, "queued", None,
            _wait_in_any(book, flexible, searches), waited_sec, searches=searches,
        )  # fmt: skip
    if entry.origin is not None:
        status = replace(status, stands_for=entry.origin.ids)
    if entry.backfill is None and book.memory.knows_of_cooldowns():
        return _with_cooldown(book, status, now)
    return status


def searches_of(book: Book, flexible: Flexible, now: float) -> tuple[QueueSearch, ...]:
    """For each of its queues, as they were sent."""
    searches: list[Any] = []
    for queue in flexible.entries[0].queues():
        entry = flexible.entry_in(queue)
        if entry is None or queue in flexible.left_out:
            reason = flexible.left_out[queue]
            searches.append(QueueSearch(queue, None, reason.code, reason.words))
        elif book.lane(entry).is_paused:
            searches.append(QueueSearch(queue, None, QUEUE_IS_PAUSED.code, QUEUE_IS_PAUSED.words))
        else:
            searches.append(QueueSearch(queue, book.lane(entry).estimate(entry, now)))
    return tuple(searches)


def _wait_in_any(book: Book, flexible: Flexible, searches: tuple[QueueSearch, ...]) -> float | None:
    """It may be held for any of its queues, by their shares, but only until that hold runs out."""
    estimates: list[Any] = [search.estimated_wait_sec for search in searches]
    soonest: float = inf
    for estimate in estimates:
        if estimate is not None:
            soonest = min(soonest, estimate)
    if soonest == inf:
        return None
    waits: float = 0.0
    shares: float = 0.0
    for entry in flexible.entries:
        if estimates[entry.preference] is not None:
            wait_sec: float = estimates[entry.preference]
            share: float = book.shares.share_of(entry.terms.schedule.queue)
            waits += share * min(wait_sec, hold_sec_of(book.lane(entry)) + soonest)
            shares += share
    return floor(waits / shares * 10 + 0.5) / 10 if shares else soonest


def _with_cooldown(book: Book, status: Status, now: float) -> Status:
    until: float = now
    cooling: list[str] = []
    for player in status.players:
        own: float = book.memory.cooldown_of(player)
        if own > now:
            until = max(until, own)
            cooling.append(player)
    if not cooling:
        return status
    wait_sec = status.estimated_wait_sec
    if wait_sec is not None:
        wait_sec = floor((wait_sec + until - now) * 10 + 0.5) / 10
    return replace(status, estimated_wait_sec=wait_sec, cools_until=until, at_fault=tuple(cooling))
