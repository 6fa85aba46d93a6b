"""Hands what other threads have done to the event loop."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any


class Handover:
    """Waking the loop is dear, so one waking serves all that is handed over meanwhile."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._outcomes: deque[tuple[asyncio.Future[Any], object]] = deque()
        self._is_woken = False

    def give(self, future: asyncio.Future[Any], outcome: object) -> None:
        """As `settle`, from any thread."""
        self._outcomes.append((future, outcome))
        if not self._is_woken:
            self._is_woken = True
            with suppress(RuntimeError):  # The loop has closed, and no one waits.
                self._loop.call_soon_threadsafe(self._settle_all)

    def _settle_all(self) -> None:
        self._is_woken = False
        while self._outcomes:
            settle(*self._outcomes.popleft())


def settle(future: asyncio.Future[Any], outcome: object) -> None:
    """An exception is raised to whoever waits. One who has stopped waiting is passed over."""
    if future.done():
        return
    if isinstance(outcome, Exception):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)
