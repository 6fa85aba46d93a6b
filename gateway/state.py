"""What every route is given."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Concatenate, ParamSpec, TypeVar

from evenmatch.gateway.action_log import ActionLog
from evenmatch.gateway.database.connection import Connection, DatabaseError
from evenmatch.gateway.database.pool import Database
from evenmatch.gateway.database.shared_question import SharedQuestion
from evenmatch.gateway.live import FollowedSettings
from evenmatch.gateway.news import News
from evenmatch.gateway.outbox import Outbox
from evenmatch.gateway.presence import Presence
from evenmatch.gateway.questions import lobbies, tickets
from evenmatch.gateway.sideline import Sideline
from evenmatch.gateway.used_ids import UsedIds
from evenmatch.gateway.web.access import Access
from evenmatch.gateway.web.app import Deed
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")
READING_THREADS = 4
# How long a read waits for the database to catch up with what was written before it was asked.
CATCH_UP_SEC = 3.0
RECHECK_SEC = 0.03
# How long a write waits for what it could do without.
AT_HAND_SEC = 0.5


class BehindError(RefusalError):
    """Nothing was found, and the database may not have read it yet."""

    def __init__(self, what: str) -> None:
        super().__init__(503, f"no {what} is known yet, and the database is behind Kafka")


class Gateway:
    def __init__(self, settings: Settings, url: str, made_key: str | None) -> None:
        self.url = url
        self.access = Access(settings.gateway, made_key)
        self.live = FollowedSettings(settings)
        self.outbox = Outbox(settings)
        self.presence = Presence(settings.kafka)
        self.database = Database(url, READING_THREADS)
        # Each has a thread of its own, so that no slow page holds it up.
        self._own_threads = [Database(url, 1) for _ in range(4)]
        for_news, for_streams, for_ids, for_actions = self._own_threads
        self.news = News(for_news, settings.gateway.streams)
        self.used_ids = UsedIds(for_ids, self.news, settings.limits.ticket_memory_sec)
        self.trails = SharedQuestion[tickets.TicketName, tickets.Trail | None](
            for_streams, tickets.trails
        )
        self.ticket_views = SharedQuestion[tickets.TicketName, tickets.TicketView | None](
            self.database, tickets.ticket_views
        )
        self.lobby_pools = SharedQuestion[str, str | None](self.database, lobbies.pools_of)
        self.actions = ActionLog(for_actions)
        self.explanations = Sideline("explanations", most_waiting=16)
        self.changes = Sideline("changes", most_waiting=4)
        self.erasures = Sideline("erasures", most_waiting=4)
        self.previews = Sideline("previews", most_waiting=2)
        self.reports = Sideline("reports", most_waiting=8)

    @property
    def stale_sec(self) -> float:
        return self.news.stale_sec

    async def find(
        self,
        what: str,
        question: Callable[Concatenate[Connection, P], T | None],
        *args: P.args,
        **named: P.kwargs,
    ) -> T:
        return await self.find_by(what, lambda: self.database.read(question, *args, **named))

    async def find_current(
        self,
        what: str,
        question: Callable[Concatenate[Connection, P], T | None],
        *args: P.args,
        **named: P.kwargs,
    ) -> T:
        """As `find`, but only an answer with all that Kafka had at the start will do."""
        asked_at, give_up = time.time(), time.monotonic() + CATCH_UP_SEC
        while self.news.as_of < asked_at:
            if time.monotonic() > give_up:
                raise RefusalError(503, "the database is behind Kafka, so nothing was sent")
            await asyncio.sleep(RECHECK_SEC)
        if (answer := await self.database.read(question, *args, **named)) is None:
            raise RefusalError(404, f"no {what} is known")
        return answer

    async def find_by(
        self,
        what: str,
        ask: Callable[[], Awaitable[T | None]],
        is_whole: Callable[[T], object] = bool,
    ) -> T:
        """Asks again until the answer is whole, or has all that Kafka had at the start.

        Only then is it sure that there is no such thing. Until then the caller should try again.
        """
        asked_at, give_up = time.time(), time.monotonic() + CATCH_UP_SEC
        while True:
            has_caught_up = self.news.as_of >= asked_at
            answer = await ask()
            is_last = has_caught_up or time.monotonic() > give_up or not self.outbox.is_up
            if answer is not None and (is_last or is_whole(answer)):
                return answer
            if has_caught_up:
                raise RefusalError(404, f"no {what} is known")
            if is_last:
                raise BehindError(what)
            await asyncio.sleep(RECHECK_SEC)

    async def wait_for(
        self,
        seconds: float,
        question: Callable[Concatenate[Connection, P], T],
        *args: P.args,
        **named: P.kwargs,
    ) -> T:
        """The first answer that is not empty, or else the last."""
        give_up = time.monotonic() + seconds
        while not (answer := await self.database.read(question, *args, **named)):
            if time.monotonic() > give_up:
                break
            await asyncio.sleep(RECHECK_SEC)
        return answer

    async def if_at_hand(self, answer: Awaitable[T]) -> T | None:
        """For a write that must go on without the database."""
        with suppress(DatabaseError, TimeoutError):
            async with asyncio.timeout(AT_HAND_SEC):
                return await answer
        return None

    def require(self, what: str, found: T | None) -> T:
        """For what is not worth waiting for."""
        if found is not None:
            return found
        if self.stale_sec > CATCH_UP_SEC:
            raise BehindError(what)
        raise RefusalError(404, f"no {what} is known")

    def log_action(self, deed: Deed) -> None:
        self.actions.add(deed)

    async def close(self) -> None:
        with suppress(DatabaseError):
            await self.actions.write()
        sidelines = self.explanations, self.changes, self.erasures, self.previews, self.reports
        for sideline in sidelines:
            sideline.close()
        for database in (self.database, *self._own_threads):
            database.close()
        self.live.close()
        await self.outbox.close()
