"""Watches the database for new statuses, and hands each to the streams of its ticket.

One question serves every stream, so the time to an event does not grow with their number.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from evenmatch.gateway.database.connection import Connection, DatabaseError, Row
from evenmatch.gateway.database.pool import Database
from evenmatch.gateway.web.problems import RefusalError

STREAMING_INTERVAL_SEC = 0.02
IDLE_INTERVAL_SEC = 0.1
ROWS_PER_READ = 5000


class Event(NamedTuple):
    id: int
    body: str


# None tells a stream to end, so that its client resumes.
Inbox = asyncio.Queue[Event | None]


class News:
    def __init__(self, database: Database, most_streams: int) -> None:
        self.as_of = 0.0
        self.is_reading = True
        self.streams = 0
        self._database, self._most_streams = database, most_streams
        self._inboxes: dict[int, set[Inbox]] = {}
        self._last_seen = 0

    @property
    def stale_sec(self) -> float:
        return max(time.time() - self.as_of, 0.0)

    @contextmanager
    def listening(self, ticket: int) -> Iterator[Inbox]:
        """The inbox gets every status that a read begun after this could miss, and maybe more."""
        if self.streams >= self._most_streams:
            raise RefusalError(429, f"{self.streams:,} streams are open (gateway.streams)")
        inbox = Inbox()
        self._inboxes.setdefault(ticket, set()).add(inbox)
        self.streams += 1
        try:
            yield inbox
        finally:
            self.streams -= 1
            self._inboxes[ticket].remove(inbox)
            if not self._inboxes[ticket]:
                del self._inboxes[ticket]

    def end_streams(self) -> None:
        for inboxes in self._inboxes.values():
            for inbox in inboxes:
                inbox.put_nowait(None)

    async def watch(self) -> None:
        while True:
            try:
                while await self.look():
                    pass
                self.is_reading = True
            except DatabaseError:
                self.is_reading = False
            await asyncio.sleep(STREAMING_INTERVAL_SEC if self.streams else IDLE_INTERVAL_SEC)

    async def look(self) -> bool:
        """Returns whether there is more to see at once."""
        after = self._last_seen if self.streams else None
        self.as_of, last, rows = await self._database.read(_since, after)
        if last < self._last_seen:  # It was restored from a backup, and its rows have new numbers.
            self.end_streams()
        elif after is None and self.streams:  # The first stream opened meanwhile.
            return True
        for _, ticket, event_id, body in rows:
            for inbox in self._inboxes.get(ticket, ()):
                inbox.put_nowait(Event(event_id, body))
        has_more = len(rows) == ROWS_PER_READ
        self._last_seen = rows[-1][0] if has_more else last
        return has_more


def _since(db: Connection, after: int | None) -> tuple[float, int, list[Row]]:
    [(as_of, last)] = db.all("SELECT as_of, last_status FROM progress")
    if after is None or after >= last:
        return as_of, last, []
    sql = "SELECT id, ticket, event_id, body FROM statuses WHERE id > ? ORDER BY id LIMIT ?"
    return as_of, last, db.all(sql, after, ROWS_PER_READ)
