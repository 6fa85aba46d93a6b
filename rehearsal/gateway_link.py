"""A deployment reached through its gateway, as a backend with no Kafka client reaches it.

Each ticket's statuses come on a stream of its own, and new lobbies on one stream for each pool.
Backfills and outcomes are read from a lobby's page, for as long as one is expected there.
"""

import asyncio
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import Any, Self

import msgspec
from msgspec import Struct

from evenmatch.rehearsal.deployed import Deployed
from evenmatch.rehearsal.gateway_api import (
    CONNECTION_FAULTS,
    FIRST_PAUSE_SEC,
    LONGEST_PAUSE_SEC,
    GatewayApi,
    GatewayError,
    Stream,
    part,
)
from evenmatch.rehearsal.messages import (
    Command,
    News,
    Receipt,
    Request,
    ShownState,
    Unreadable,
    outcome_key,
)
from evenmatch.schemas.experiment import Experiment
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import (
    Backfill,
    Cancel,
    Lobby,
    Outcome,
    Ready,
    Result,
    Status,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import lay_over

# A page is read again after this share of the time that its news has been awaited, which bounds
# both the load and the error in a measured delay.
REREAD_SHARE = 0.5
# An ended lobby is kept this long, so that its page can be read again without repeating its news.
KEEP_SEC = 300.0

# The gateway does not tell its `[limits]`, and has checked its queues against them already.
_ANY_LIMITS = Limits(**dict.fromkeys(Limits.__struct_fields__, 2**31 - 1))

_read_status = msgspec.json.Decoder(Status).decode
_read_lobby = msgspec.json.Decoder(Lobby).decode


class _InForce(Struct):
    toml: str
    version: int


class _Standing(Struct):
    experiment: Experiment
    state: str


class _Page(Struct):
    state: str
    backfills: list[Backfill]
    outcomes: list[Outcome]


@dataclass(slots=True)
class _Watch:
    """What has been passed on of one lobby, and what is expected of it."""

    page: _Page = field(default_factory=lambda: _Page("formed", [], []))
    # Outcomes by `of` and `id`, and seats as ("seat", ticket id), each with its time of asking.
    expected: dict[tuple[str, str], float] = field(default_factory=dict)
    answered: set[tuple[str, str]] = field(default_factory=set)
    is_being_read: bool = False
    ended_at: float = inf
    has_ended: asyncio.Event = field(default_factory=asyncio.Event)


async def deployed_behind(api: GatewayApi) -> Deployed:
    try:
        in_force = msgspec.json.decode(await api.ask("GET", "settings"), type=_InForce)
        newest = msgspec.json.decode(
            await api.ask("GET", "experiments?limit=1"), type=list[_Standing]
        )
    except msgspec.DecodeError:
        raise GatewayError("--gateway answers, but not as an evenmatch gateway does") from None
    own = Settings(limits=_ANY_LIMITS)
    trials = (lay_over(own, it.experiment.toml).queues for it in newest if it.state == "running")
    return Deployed(
        lay_over(own, in_force.toml).queues, in_force.version or None, next(trials, None)
    )


class GatewayLink:
    """Use it in `async with`. It stops expecting a piece of news after `news_sec`."""

    def __init__(self, api: GatewayApi, pools: Sequence[str], news_sec: float) -> None:
        self._api, self._pools, self._news_sec = api, pools, news_sec
        self._news: list[News] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._followed: set[str] = set()
        self._watches: dict[str, _Watch] = {}
        self._crash: BaseException | None = None

    async def __aenter__(self) -> Self:
        streams = [Stream(f"lobbies/events?pool={part(pool)}") for pool in self._pools]
        for stream in streams:
            self._start(self._follow_lobbies(stream))
        # A lobby that formed before its stream opened would be missed.
        while not all(stream.has_opened for stream in streams):
            await asyncio.sleep(FIRST_PAUSE_SEC)
            for refusal in (each for each in self.take_news() if isinstance(each, Unreadable)):
                raise GatewayError(refusal.cause)
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def send(self, request: Request) -> None:
        if isinstance(request, Command):
            # A command that is sent again is answered again.
            self._watch(request.lobby_id or "").answered.discard(outcome_key(request))
        self._start(self._send(request))

    def take_news(self) -> list[News]:
        if self._crash:
            raise self._crash
        news, self._news = self._news, []
        return news

    def read_again(self, lobby_id: str) -> None:
        watch = self._watch(lobby_id)
        if not watch.is_being_read:
            watch.is_being_read = True
            self._start(self._read_page(lobby_id, watch))

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, GatewayError | msgspec.DecodeError):
            self._news.append(Unreadable(str(error)))
        elif error:
            self._crash = error

    async def _send(self, request: Request) -> None:
        try:
            # This can only be a 202 whose body was cut short.
            with suppress(*CONNECTION_FAULTS):
                await self._api.ask(*_as_http(request))
        except GatewayError as error:
            return self._news.append(Receipt(request, str(error)))
        self._news.append(Receipt(request))
        if isinstance(request, Ticket):
            if request.ticket_id not in self._followed:
                self._followed.add(request.ticket_id)
                await self._follow_ticket(request)
        elif isinstance(request, Command):
            self._expect(request.lobby_id or "", outcome_key(request))
            if isinstance(request, Result) and request.lobby_id:
                self._expect(request.lobby_id, ("finish", request.lobby_id))

    async def _follow_lobbies(self, stream: Stream) -> None:
        while True:
            try:
                async for data in self._api.events(stream):
                    self._news.append(lobby := _read_lobby(data))
                    self._watch(lobby.lobby_id).answered.update(_seats(lobby))
            except GatewayError as error:
                self._news.append(Unreadable(str(error)))
                await asyncio.sleep(LONGEST_PAUSE_SEC)
            await asyncio.sleep(FIRST_PAUSE_SEC)

    async def _follow_ticket(self, ticket: Ticket) -> None:
        stream = Stream(f"tickets/{part(ticket.ticket_id)}/events?pool={part(ticket.pool)}")
        latest: Status | None = None
        pause_sec = FIRST_PAUSE_SEC
        while True:
            async for data in self._api.events(stream):
                before, latest, pause_sec = latest, _read_status(data), FIRST_PAUSE_SEC
                self._pass_on(latest, before)
            if latest and latest.status == "assigned":
                # The stream has ended, but the server may yet crash, and the ticket return.
                watch = self._watch(latest.lobby_id or "")
                await watch.has_ended.wait()
                # A leaver does not return, and for them there is no more to hear.
                if (
                    watch.page.state != "aborted"
                    or time.monotonic() > watch.ended_at + self._news_sec
                ):
                    break
            elif stream.has_ended or (
                latest and latest.status not in ("queued", "proposed", "matched")
            ):
                break
            await asyncio.sleep(pause_sec)
            pause_sec = min(2 * pause_sec, LONGEST_PAUSE_SEC)
        asyncio.get_running_loop().call_later(KEEP_SEC, self._followed.discard, ticket.ticket_id)

    def _pass_on(self, status: Status, before: Status | None) -> None:
        self._news.append(status)
        if before and before.lobby_id and before.ticket_id != status.ticket_id:
            self._expect(before.lobby_id, ("abort", before.lobby_id))
        if status.lobby_id and status.status == "matched":
            self._expect(status.lobby_id, ("seat", status.ticket_id))
        elif status.lobby_id and status.status == "assigned":
            self._expect(status.lobby_id, ("assignment", status.lobby_id))

    def _expect(self, lobby_id: str, news: tuple[str, str]) -> None:
        watch = self._watch(lobby_id)
        if news not in watch.answered:
            watch.expected.setdefault(news, time.monotonic())
            self.read_again(lobby_id)

    async def _read_page(self, lobby_id: str, watch: _Watch) -> None:
        try:
            await asyncio.sleep(FIRST_PAUSE_SEC)
            if watch.expected and not self._still_expected(watch):
                return  # It has come on the stream of new lobbies meanwhile.
            while True:
                with suppress(*CONNECTION_FAULTS):
                    page = await self._api.ask("GET", f"lobbies/{part(lobby_id)}")
                    self._take_in(lobby_id, watch, msgspec.json.decode(page, type=_Page))
                if not self._still_expected(watch):
                    return
                waited_sec = time.monotonic() - max(watch.expected.values())
                await asyncio.sleep(min(REREAD_SHARE * waited_sec, LONGEST_PAUSE_SEC))
        finally:
            watch.is_being_read = False

    def _still_expected(self, watch: _Watch) -> bool:
        late = time.monotonic() - self._news_sec
        watch.expected = {
            news: since
            for news, since in watch.expected.items()
            if news not in watch.answered and since > late
        }
        return bool(watch.expected)

    def _take_in(self, lobby_id: str, watch: _Watch, page: _Page) -> None:
        for backfill in page.backfills[len(watch.page.backfills) :]:
            self._news.append(backfill)
            watch.answered.update(_seats(backfill))
        for outcome in page.outcomes:
            if outcome not in watch.page.outcomes:
                self._news.append(outcome)
                watch.answered.add((outcome.of, outcome.id))
        self._news.append(ShownState(lobby_id, page.state))
        watch.page = page
        if page.state not in ("formed", "assigned") and not watch.has_ended.is_set():
            watch.has_ended.set()
            watch.ended_at = time.monotonic()
            asyncio.get_running_loop().call_later(KEEP_SEC, self._watches.pop, lobby_id, None)

    def _watch(self, lobby_id: str) -> _Watch:
        if lobby_id not in self._watches:
            self._watches[lobby_id] = _Watch()
        return self._watches[lobby_id]


def _seats(seating: Lobby | Backfill) -> list[tuple[str, str]]:
    return [("seat", ticket_id) for ticket_id in seating.tickets]


def _as_http(request: Request) -> tuple[str, str, object]:
    """The method, the path and the body."""
    match request:
        case Ticket():
            return "POST", "tickets", request
        case Cancel():
            return "DELETE", f"tickets/{part(request.ticket_id)}?pool={part(request.pool)}", None
        case Ready():
            return "POST", f"tickets/{part(request.ticket_id)}/ready", request
        case Result():
            return "POST", "results", request
    return "POST", f"lobbies/{part(request.lobby_id)}/{request.__struct_config__.tag}", request
