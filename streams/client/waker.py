"""Lets tasks wait for futures that the client's threads settle."""

import asyncio
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TypeVar

T = TypeVar("T")


class Waker:
    """As `asyncio.wrap_future`, but it rouses the event loop once for a batch of news.

    Each rousing is a system call and a switch of threads, which cost more than a ticket does.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._due: deque[asyncio.Future[None]] = deque()
        self._is_roused = False

    async def result(self, future: Future[T], timeout_sec: float | None = None) -> T:
        """Raises TimeoutError. The future is cancelled if no one waits for it any more."""
        woken: asyncio.Future[None] = self.loop.create_future()
        future.add_done_callback(partial(self._note_done, woken))
        timer = None if timeout_sec is None else self.loop.call_later(timeout_sec, _wake, woken)
        try:
            await woken
        finally:
            if timer:
                timer.cancel()
            is_unanswered = future.cancel()
        if is_unanswered:
            raise TimeoutError
        return future.result()

    def _note_done(self, woken: asyncio.Future[None], _: object) -> None:
        self._due.append(woken)
        if not self._is_roused:
            self._is_roused = True
            with suppress(RuntimeError):  # The loop has closed.
                self.loop.call_soon_threadsafe(self._wake_all)

    def _wake_all(self) -> None:
        self._is_roused = False  # First, so that news which comes meanwhile is not left waiting.
        while self._due:
            _wake(self._due.popleft())


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)
