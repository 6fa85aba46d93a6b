"""The database for the event loop: each piece of work is one transaction, on another thread."""

import asyncio
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import Any, Concatenate, ParamSpec, TypeVar

from evenmatch.gateway.database.connection import Connection, DatabaseError, connect
from evenmatch.gateway.handover import Handover, settle

P = ParamSpec("P")
T = TypeVar("T")
PATIENCE_SEC = 10.0

# The work, whether it writes, and where its outcome goes.
_Job = tuple[Callable[[Connection], object], bool, asyncio.Future[Any]]


class Database:
    def __init__(self, url: str, threads: int) -> None:
        self._url, self._threads = url, threads
        self._loop, self._handover = asyncio.get_running_loop(), Handover()
        self._jobs = SimpleQueue[_Job | None]()
        for _ in range(threads):
            Thread(target=self._work, name="evenmatch-database", daemon=True).start()

    async def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **named: P.kwargs
    ) -> T:
        return await self._run(lambda db: work(db, *args, **named), writes=False)

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **named: P.kwargs
    ) -> T:
        return await self._run(lambda db: work(db, *args, **named), writes=True)

    def close(self) -> None:
        for _ in range(self._threads):
            self._jobs.put(None)

    async def _run(self, work: Callable[[Connection], T], writes: bool) -> T:
        outcome: asyncio.Future[T] = self._loop.create_future()
        deadline = self._loop.call_later(
            PATIENCE_SEC, lambda: settle(outcome, no_answer(PATIENCE_SEC))
        )
        self._jobs.put((work, writes, outcome))
        try:
            return await outcome
        finally:
            deadline.cancel()

    def _work(self) -> None:
        worker = _Worker(self._url)
        for work, writes, outcome in iter(self._jobs.get, None):
            if not outcome.done():  # Or whoever asked has given up.
                try:
                    self._handover.give(outcome, worker.do(work, writes))
                except Exception as error:
                    self._handover.give(outcome, error)
        worker.disconnect()


def no_answer(seconds: float) -> DatabaseError:
    return DatabaseError(f"the database gave no answer in {seconds:g} s")


class _Worker:
    """Keeps one thread's connection from one piece of work to the next."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._kept: Connection | None = None

    def do(self, work: Callable[[Connection], T], writes: bool) -> T:
        is_new = self._kept is None
        db = self._kept = self._kept or connect(self._url)
        try:
            with db.transaction(writes=writes):
                return work(db)
        except DatabaseError:
            self.disconnect()
            if is_new:
                raise
        # The kept connection may date from before the server's restart.
        return self.do(work, writes)

    def disconnect(self) -> None:
        if self._kept:
            self._kept.close()
        self._kept = None
