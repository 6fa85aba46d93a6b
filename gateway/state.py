"""What every route is given."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from evenmatch.gateway.database.connection import Connection, DatabaseError
from evenmatch.gateway.database.pool import Database
from evenmatch.gateway.live import FollowedSettings
from evenmatch.gateway.news import News
from evenmatch.gateway.outbox import Outbox
from evenmatch.gateway.presence import Presence
from evenmatch.gateway.sideline import Sideline
from evenmatch.gateway.web.access import Access
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.settings import Settings

log = logging.getLogger("evenmatch.gateway")

P = ParamSpec("P")
T = TypeVar("T")
READING_THREADS = 4
# How long a read waits for the database to catch up with what was written before it was asked.
CATCH_UP_SEC = 3.0
RECHECK_SEC = 0.03
# What names the target of an operator's action. A player's id is not among them: it may be erased.
_TARGETS = ("queue", "refund_id", "version", "note")


class Gateway:
    def __init__(self, settings: Settings, url: str, made_key: str | None) -> None:
        self.url = url
        self.access = Access(settings.gateway, made_key)
        self.live = FollowedSettings(settings)
        self.outbox = Outbox(settings)
        self.presence = Presence(settings.kafka)
        self.database = Database(url, READING_THREADS)
        # With a thread of its own, so that no slow page holds up the streams.
        self._news_database = Database(url, 1)
        self.news = News(self._news_database, settings.gateway.streams)
        self.explanations = Sideline("explanations", most_waiting=16)
        self.changes = Sideline("changes", most_waiting=4)
        self.erasures = Sideline("erasures", most_waiting=4)
        self.previews = Sideline("previews", most_waiting=2)

    @property
    def stale_sec(self) -> float:
        return self.news.stale_sec

    async def read_fresh(
        self, is_whole: Callable[[T], object], question: Callable[[Connection], T]
    ) -> T:
        """Asks again until the answer is whole, or has all that Kafka had at the start."""
        asked_at, give_up = time.time(), time.monotonic() + CATCH_UP_SEC
        while True:
            is_last = self.news.as_of >= asked_at or time.monotonic() > give_up
            answer = await self.database.read(question)
            if is_whole(answer) or is_last or not self.outbox.is_up:
                return answer
            await asyncio.sleep(RECHECK_SEC)

    async def find(
        self,
        what: str,
        question: Callable[Concatenate[Connection, P], T | None],
        *args: P.args,
        **named: P.kwargs,
    ) -> T:
        return self.require(
            what, await self.read_fresh(bool, lambda db: question(db, *args, **named))
        )

    def require(self, what: str, found: T | None) -> T:
        if found is None:
            behind = self.stale_sec > CATCH_UP_SEC
            raise RefusalError(
                404, f"no {what} is known{'; the database is behind Kafka' * behind}"
            )
        return found

    async def log_action(
        self, key: str, action: str, asked: Mapping[str, Any], status: int
    ) -> None:
        body = asked.get("body")
        given = {**asked, **(body if isinstance(body, dict) else {})}
        named = ((name, given.get(name, getattr(body, name, None))) for name in _TARGETS)
        parts = (f"{name} {value!s:.256}" for name, value in named if value not in (None, ""))
        facts = {"key": key, "action": action, "target": ", ".join(parts) or None, "status": status}
        log.info("operator's action", extra=facts)
        with suppress(DatabaseError):  # Pausing a queue must work without it.
            sql = "INSERT INTO actions VALUES (?, ?, ?, ?, ?)"
            await self.database.write(lambda db: db.run(sql, time.time(), *facts.values()))

    async def close(self) -> None:
        for sideline in (self.explanations, self.changes, self.erasures, self.previews):
            sideline.close()
        for database in (self.database, self._news_database):
            database.close()
        self.live.close()
        await self.outbox.close()
