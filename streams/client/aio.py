"""The asyncio client. It has the methods of the blocking one, where they are described."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from concurrent.futures import Future
from itertools import count
from typing import Any, Generic, Self, TypeVar

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import (
    ENDINGS,
    Assignment,
    Backfill,
    Cancel,
    Finish,
    Lobby,
    Outcome,
    Rating,
    Ready,
    Record,
    Refund,
    Result,
    Sample,
    Season,
    Status,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.streams.client.building import (
    Fields,
    R,
    abort_of,
    backfill_records,
    checked,
    checked_ticket,
    leave_of,
)
from evenmatch.streams.client.commands import Command, SentCommand
from evenmatch.streams.client.progress import Progress
from evenmatch.streams.client.session import (
    REFILL_ID_SEC,
    Feed,
    Receipt,
    Session,
    is_real,
    settings_for,
)
from evenmatch.streams.client.waker import Waker
from evenmatch.streams.wire.sender import QUEUE_FULL_PAUSE_SEC, Stamped

T = TypeVar("T")


class AsyncClient:
    """Use it in `async with`. Network waits never block the event loop."""

    def __init__(self, target: Settings | str | None = None) -> None:
        self._settings = settings_for(target)
        self._opened: Session | None = None
        self._starting: dict[Callable[[], None], asyncio.Task[None]] = {}
        self._waker: Waker | None = None

    async def __aenter__(self) -> Self:
        self._opened = await asyncio.to_thread(Session, self._settings)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._opened:
            await asyncio.to_thread(self._opened.close)

    async def submit(self, ticket: Ticket | Fields) -> "AsyncTicketHandle":
        return (await self.submit_many([ticket]))[0]

    async def submit_many(self, tickets: Iterable[Ticket | Fields]) -> list["AsyncTicketHandle"]:
        valid = [checked_ticket(ticket) for ticket in tickets]
        await self._listen()
        handles = [AsyncTicketHandle(self, self._session.tracker.track(each)) for each in valid]
        await self._send(valid)
        return handles

    async def request_backfill(
        self,
        lobby: Lobby | Backfill,
        left: Iterable[str] = (),
        *,
        details: bool = False,
        **fields: Any,
    ) -> "AsyncTicketHandle":
        leave, ticket = backfill_records(lobby, left, fields)
        if ticket is not None:
            await self._send([leave] if leave else [])
            return await self.submit(ticket)
        assert leave is not None
        await self._listen()
        await self._listen_for_outcomes()
        sent = self._session.commands.track(leave)
        handle = AsyncTicketHandle(self, self._session.tracker.track_refill(leave, sent))
        await self._send([leave], sent.stamp)
        return handle

    async def cancel(self, ticket_id: str, pool: str | None = None) -> None:
        pool = self._session.tracker.pool_of_ticket(ticket_id) if pool is None else pool
        await self._send([checked(Cancel(ticket_id, pool), Cancel)])

    async def answer(self, proposal: Status, player: str, accept: bool = True) -> None:
        ready = Ready(proposal.ticket_id, player, accept, proposal.pool, proposal.lobby_id)
        await self._send([checked(ready, Ready)])

    async def assign(self, lobby: Lobby | Backfill, connection: str) -> "AsyncCommandHandle":
        assignment = Assignment(lobby.lobby_id, connection, lobby.pool)
        return await self._command(checked(assignment, Assignment))

    async def abort(
        self, lobby: Lobby | Backfill, except_: Iterable[str] = (), reason: str | None = None
    ) -> "AsyncCommandHandle":
        return await self._command(abort_of(lobby, except_, reason))

    async def leave(
        self,
        lobby: Lobby | Backfill,
        players: Iterable[str],
        refill: bool = True,
        leave_id: str | None = None,
    ) -> "AsyncCommandHandle":
        return await self._command(leave_of(lobby, players, refill, leave_id))

    async def finish(self, lobby: Lobby | Backfill) -> "AsyncCommandHandle":
        return await self._command(checked(Finish(lobby.lobby_id, lobby.pool), Finish))

    async def report_result(self, result: Result | Fields) -> "AsyncCommandHandle":
        valid = checked(result, Result)
        handle = await self._command(valid)
        await self._send(self._session.finish_for(valid))
        return handle

    async def refund(self, refund: Refund | Fields) -> "AsyncCommandHandle":
        return await self._command(checked(refund, Refund))

    async def start_season(self, season: Season | Fields) -> "AsyncCommandHandle":
        return await self._command(checked(season, Season))

    async def report_samples(self, samples: Iterable[Sample | Fields]) -> None:
        await self._send([checked(sample, Sample) for sample in samples])

    async def import_ratings(self, ratings: Iterable[Rating | Fields]) -> None:
        await self._send([checked(rating, Rating) for rating in ratings])

    async def ratings(self, since: float | None = None) -> "AsyncSubscription[Rating]":
        return await self._subscribe(Rating, self._session.topics.ratings, since)

    async def lobbies(
        self, since: float | None = None, rehearsals: bool = False
    ) -> "AsyncSubscription[Lobby]":
        topic, wanted = self._session.topics.lobbies, None if rehearsals else is_real
        return await self._subscribe(Lobby, topic, since, wanted)

    async def backfills(self, since: float | None = None) -> "AsyncSubscription[Backfill]":
        return await self._subscribe(Backfill, self._session.topics.backfills, since)

    async def outcomes(self, since: float | None = None) -> "AsyncSubscription[Outcome]":
        return await self._subscribe(Outcome, self._session.topics.outcomes, since)

    async def statuses(self, since: float | None = None) -> "AsyncSubscription[Status]":
        return await self._subscribe(Status, self._session.topics.statuses, since)

    @property
    def _session(self) -> Session:
        if self._opened is None:
            raise EvenmatchError("connect first: `async with AsyncClient(...) as client`")
        return self._opened

    async def _listen(self) -> None:
        if not self._session.hears(self._session.tracker):
            await self._start(self._session.listen)

    async def _listen_for_outcomes(self) -> None:
        if not self._session.hears(self._session.commands):
            await self._start(self._session.listen_for_outcomes)

    async def _start(self, listener: Callable[[], None]) -> None:
        """All who come meanwhile share one thread's work."""
        if (starting := self._starting.get(listener)) is None or starting.done():
            starting = self._starting[listener] = asyncio.create_task(asyncio.to_thread(listener))
        await asyncio.shield(starting)

    async def _command(self, command: Command) -> "AsyncCommandHandle":
        sent = self._session.track(command)
        await self._send([command], sent.stamp)
        return AsyncCommandHandle(self, sent)

    async def _subscribe(
        self,
        kind: type[R],
        topic: str,
        since: float | None,
        wanted: Callable[[R], bool] | None = None,
    ) -> "AsyncSubscription[R]":
        feed = await asyncio.to_thread(self._session.feed, kind, topic, since, wanted)
        return AsyncSubscription(feed)

    async def _send(self, records: Sequence[Record], stamped: Stamped | None = None) -> None:
        session = self._session
        if self._settings.kafka.registry:  # encoding may have to ask it for an id
            encoded = await asyncio.to_thread(session.encode, records)
        else:
            encoded = session.encode(records)
        receipt = Receipt(len(encoded))
        for record in encoded:
            while not session.sender.offer(record, receipt, stamped):
                await asyncio.sleep(QUEUE_FULL_PAUSE_SEC)
        await self._own_waker().result(receipt.future)

    async def _result(
        self, future: Future[T], timeout: float | None, still_waiting: Callable[[], str]
    ) -> T:
        if future.done():
            return future.result()
        try:
            return await self._own_waker().result(future, timeout)
        except TimeoutError:
            raise TimeoutError(still_waiting()) from None

    def _own_waker(self) -> Waker:
        waker, loop = self._waker, asyncio.get_running_loop()
        if waker is None or waker.loop is not loop:
            waker = self._waker = Waker(loop)
        return waker


class AsyncTicketHandle:
    def __init__(self, client: AsyncClient, progress: Progress) -> None:
        self._client = client
        self._progress = progress

    @property
    def ticket(self) -> Ticket:
        """As it was submitted, but after an abort under the id of its replacement."""
        return self._progress.ticket

    async def lobby(self, timeout: float | None = None) -> Lobby | Backfill:
        return await self._wait(self._progress.lobby(), timeout)

    async def connection(self, timeout: float | None = None) -> str:
        return await self._wait(self._progress.connection(), timeout)

    async def statuses(self, timeout: float | None = None) -> AsyncIterator[Status]:
        for index in count():
            yield (status := await self._wait(self._progress.status(index), timeout))
            if status.status in ENDINGS and status.ticket_id == self.ticket.ticket_id:
                return

    async def answer(self, accept: bool = True, player: str | None = None) -> None:
        answers = self._progress.answers(accept, player)
        await self._client._send([checked(ready, Ready) for ready in answers])

    async def cancel(self) -> None:
        ticket_id = await self._wait(self._progress.ticket_id(), REFILL_ID_SEC)
        await self._client.cancel(ticket_id, self.ticket.pool)

    def _wait(self, future: Future[T], timeout: float | None) -> Awaitable[T]:
        return self._client._result(future, timeout, self._progress.still_waiting)


class AsyncCommandHandle:
    def __init__(self, client: AsyncClient, sent: SentCommand) -> None:
        self._client, self._sent = client, sent

    async def outcome(self, timeout: float | None = None) -> Outcome:
        await self._client._listen_for_outcomes()
        return await self._client._result(self._sent.outcome(), timeout, self._sent.still_waiting)


class AsyncSubscription(Generic[R]):
    def __init__(self, feed: Feed[R]) -> None:
        self._feed = feed

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def __aiter__(self) -> AsyncIterator[R]:
        while (record := await self.get()) is not None:
            yield record

    async def get(self, timeout: float | None = None) -> R | None:
        start = time.monotonic()
        while not self._feed.ready and not self._feed.closed:
            await asyncio.to_thread(self._feed.fill)
            if timeout is not None and time.monotonic() - start >= timeout:
                break
        return self._feed.ready.popleft() if self._feed.ready else None

    async def close(self) -> None:
        await asyncio.to_thread(self._feed.close)
