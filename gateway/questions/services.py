"""Which of the services behind the figures are down."""

from collections.abc import Collection

from msgspec import Struct

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import ACCEPTED

# A matcher answers within a moment, and one that takes another's place within several seconds.
ANSWER_SEC = 10.0
MOST_COUNTED = 10_000


class Outage(Struct):
    """`silent_sec` is the time since the service last wrote anything, if that is known."""

    service: str
    has_process: bool
    silent_sec: float | None


class Services(Struct):
    """`unanswered` counts tickets sent since the matcher last wrote, up to 10,000."""

    down: list[Outage]
    unanswered: int


def services(db: Connection, absent: Collection[str], as_of: float, now: float) -> Services:
    """`as_of` is how far the database has read: its own lag is not the matcher's silence."""
    answered_at = db.value(
        "SELECT at FROM tickets WHERE id = (SELECT ticket FROM statuses ORDER BY id DESC LIMIT 1)"
    )
    unanswered = db.column(
        f"SELECT at FROM tickets WHERE at > ? AND status = ? ORDER BY at LIMIT {MOST_COUNTED}",
        *(answered_at or 0.0, ACCEPTED),
    )
    down = []
    if "matcher" in absent or (unanswered and as_of - unanswered[0] > ANSWER_SEC):
        down.append(Outage("matcher", "matcher" not in absent, _since(answered_at, now)))
    # A deployment need not run these two, so they are missed only once they have written.
    if "ratings" in absent and db.value("SELECT 1 FROM ratings LIMIT 1"):
        rated_at = db.value("SELECT max(at) FROM rating_changes")
        down.append(Outage("ratings", False, _since(rated_at, now)))
    if "form" in absent and db.value("SELECT 1 FROM forms LIMIT 1"):
        down.append(Outage("form", False, None))
    if "allocator" in absent:
        down.append(Outage("allocator", False, None))
    return Services(down, len(unanswered))


def _since(at: float | None, now: float) -> float | None:
    return None if at is None else round(max(now - at, 0.0), 1)
