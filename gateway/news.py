"""Watches the database for new statuses and lobbies, and wakes the streams that want them.

One question serves every stream, so the time to an event does not grow with their number.
"""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from evenmatch.gateway.database.connection import Connection, DatabaseError, Row
from evenmatch.gateway.database.pool import Database
from evenmatch.gateway.database.rows import from_json
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.records import Status

STREAMING_INTERVAL_SEC = 0.02
IDLE_INTERVAL_SEC = 0.1
ROWS_PER_READ = 5000
HEARTBEAT_SEC = 15.0
# A client that still wants to hear reconnects, as browsers do by themselves.
STREAM_SEC = 3600.0

# A ticket's row, for its statuses. Its id, for those that stand in for it. None, for new lobbies.
Subject = int | str | None


class NewStatus(NamedTuple):
    ticket: int
    offset: int
    body: str


Signal = NewStatus | Literal["look again", "quiet", "end"]


class Inbox:
    def __init__(self) -> None:
        self.subjects: set[Subject] = set()
        self._signals = asyncio.Queue[Signal]()
        self._closes_at = time.monotonic() + STREAM_SEC

    def put(self, signal: Signal) -> None:
        # The stream of a client that has stopped reading must not pile these up.
        if signal != "look again" or self.subjects != {None} or self._signals.empty():
            self._signals.put_nowait(signal)

    async def get(self, wait_sec: float = HEARTBEAT_SEC) -> Signal:
        if time.monotonic() > self._closes_at:
            return "end"
        try:
            async with asyncio.timeout(wait_sec):
                return await self._signals.get()
        except TimeoutError:
            return "quiet"


class News:
    def __init__(self, database: Database, most_streams: int) -> None:
        self.as_of = 0.0
        self.is_reading = True
        self._database, self._most_streams = database, most_streams
        self._open: set[Inbox] = set()
        self._inboxes: dict[Subject, set[Inbox]] = {}
        self._last_status = self._last_lobby = 0

    @property
    def stale_sec(self) -> float:
        return max(time.time() - self.as_of, 0.0)

    @property
    def streams(self) -> int:
        return len(self._open)

    @contextmanager
    def listening(self) -> Iterator[Inbox]:
        if self.streams >= self._most_streams:
            raise RefusalError(429, f"{self.streams:,} streams are open (gateway.streams)")
        self._open.add(inbox := Inbox())
        try:
            yield inbox
        finally:
            self._open.remove(inbox)
            for subject in inbox.subjects:
                self._inboxes[subject].remove(inbox)
                if not self._inboxes[subject]:
                    del self._inboxes[subject]

    def subscribe(self, inbox: Inbox, subjects: Iterable[Subject]) -> bool:
        """The inbox gets all that a read begun after this could miss. True if a subject is new."""
        new = set(subjects) - inbox.subjects
        for subject in new:
            self._inboxes.setdefault(subject, set()).add(inbox)
        inbox.subjects |= new
        return bool(new)

    def end_streams(self) -> None:
        """Their clients resume."""
        for inbox in self._open:
            inbox.put("end")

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
        after, was_as_of = self._last_status if self.streams else None, self.as_of
        self.as_of, last, last_lobby, rows = await self._database.read(_since, after)
        if last < self._last_status or self.as_of < was_as_of:
            self.end_streams()  # It was restored or emptied, and its rows have new numbers.
        elif after is None and self.streams:  # The first stream opened meanwhile.
            return True
        if last_lobby != self._last_lobby:
            self._last_lobby = last_lobby
            self._tell(None, "look again")
        for _, ticket, offset, body in rows:
            self._tell(ticket, NewStatus(ticket, offset, body))
            if '"replaces":' in body or '"stands_for":' in body:  # Few do, and decoding is dear.
                status = from_json(body, Status)
                for name in {status.replaces, *status.stands_for} - {None}:
                    self._tell(name, "look again")
        has_more = len(rows) == ROWS_PER_READ
        self._last_status = rows[-1][0] if has_more else last
        return has_more

    def _tell(self, subject: Subject, signal: Signal) -> None:
        for inbox in self._inboxes.get(subject, ()):
            inbox.put(signal)


def _since(db: Connection, after: int | None) -> tuple[float, int, int, list[Row]]:
    [(as_of, last, last_lobby)] = db.all("SELECT as_of, last_status, last_lobby FROM progress")
    if after is None or after >= last:
        return as_of, last, last_lobby, []
    sql = "SELECT id, ticket, event_id, body FROM statuses WHERE id > ? ORDER BY id LIMIT ?"
    return as_of, last, last_lobby, db.all(sql, after, ROWS_PER_READ)
