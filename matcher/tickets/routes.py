"""Where a flexible ticket stands in each of its queues, as the changelog keeps it."""

from math import inf

from msgspec import Struct

from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.reasons import EXPIRED, lapsed


class Route(Struct, gc=False, omit_defaults=True):
    entered: tuple[str, ...]
    paused: tuple[str, ...] = ()
    routed_at: float | None = None
    held_for: str | None = None
    parked: tuple[str, ...] = ()
    expired: dict[str, str] = {}  # by queue, the reason


def route_of(book: Book, flexible: Flexible) -> Route:
    entered = flexible.entered()
    paused = tuple([queue for queue in entered if book.lanes[queue].is_paused])
    routed_at = flexible.routed_at if flexible.is_routed() else None
    expired = {queue: why.words for queue, why in flexible.left_out.items() if why.code == EXPIRED}
    return Route(entered, paused, routed_at, flexible.held_for, flexible.parked(), expired)


def leave_expired(flexible: Flexible, route: Route) -> None:
    """If today's settings leave it no other queue, it is left to expire in those again."""
    if left := [e for e in flexible.entries if e.terms.schedule.queue not in route.expired]:
        flexible.entries = left
        flexible.left_out |= {queue: lapsed(words) for queue, words in route.expired.items()}


def reopen_flexible(pool: Lifecycle, flexible: Flexible, route: Route) -> bool:
    """Returns whether its queues have changed."""
    first = flexible.entries[0]
    first.order += first.preference
    pool.next_order = max(pool.next_order, first.order + len(first.queues()))
    pool.book.enter_flexible(flexible)
    flexible.routed_at = inf if route.routed_at is None else route.routed_at
    flexible.held_for = route.held_for if flexible.entry_in(route.held_for) else None
    for entry in flexible.entries if flexible.is_routed() else ():
        if entry.terms.schedule.queue not in route.parked:
            pool.router.unpark(entry)
            pool.book.lane(entry).resume(entry)
    pool.router.take_in(flexible)
    today = route_of(pool.book, flexible)
    return (today.entered, today.paused) != (route.entered, route.paused)
