"""One question to the database for all the requests that ask the same thing at about one time.

A statement costs much the same for a hundred tickets as for one. So the busier the gateway is,
the less each request costs, and a request that is alone waits for no other.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.pool import PATIENCE_SEC, Database, no_answer
from evenmatch.gateway.handover import settle

Subject = TypeVar("Subject")
Answer = TypeVar("Answer")
# Once requests overlap, this long is left between two questions, for more of them to gather.
GATHER_SEC = 0.005


class SharedQuestion(Generic[Subject, Answer]):
    def __init__(
        self,
        database: Database,
        question: Callable[[Connection, list[Subject]], Sequence[Answer | Exception]],
        patience_sec: float = PATIENCE_SEC,
    ) -> None:
        """`question` gives an answer for each subject, in order, or an exception to raise for it.

        Once it has taken `patience_sec`, all who ask get DatabaseError, until it returns.
        """
        self._database, self._question, self._patience_sec = database, question, patience_sec
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[Subject, asyncio.Future[Answer]]] = []
        self._asking: asyncio.Task[None] | None = None
        self._is_overdue = False

    def ask(self, subject: Subject) -> asyncio.Future[Answer]:
        """The answer comes from a read that begins after this call."""
        answer = self._loop.create_future()
        if self._is_overdue:
            answer.set_exception(no_answer(self._patience_sec))
        else:
            self._waiting.append((subject, answer))
            self._asking = self._asking or self._loop.create_task(self._ask_for_all())
        return answer

    async def _ask_for_all(self) -> None:
        while self._waiting:
            asked, self._waiting = self._waiting, []
            deadline = self._loop.call_later(self._patience_sec, self._give_up, asked)
            outcomes: Sequence[object]
            try:
                outcomes = await self._database.read(self._question, [each for each, _ in asked])
            except Exception as error:  # Whatever it is, those who wait must hear of it.
                outcomes = [error] * len(asked)
            deadline.cancel()
            self._is_overdue = False
            for (_, answer), outcome in zip(asked, outcomes):
                settle(answer, outcome)
            if self._waiting or len(asked) > 1:
                await asyncio.sleep(GATHER_SEC)
        self._asking = None

    def _give_up(self, asked: list[tuple[Subject, asyncio.Future[Answer]]]) -> None:
        self._is_overdue = True
        for _, answer in (*asked, *self._waiting):
            settle(answer, no_answer(self._patience_sec))
        self._waiting = []
