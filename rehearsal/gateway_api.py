"""HTTP requests to a gateway, retried as its manual asks."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

import aiohttp
import msgspec
from yarl import URL

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.text import printable

FIRST_PAUSE_SEC = 0.1
LONGEST_PAUSE_SEC = 2.0
WORTH_RETRYING = (429, 502, 503, 504)
# Streams are apart from this, since each waiting ticket holds one open.
MOST_REQUESTS_AT_ONCE = 256
# Over twice the time between the comments that keep a stream alive.
SILENCE_SEC = 40.0
MOST_EVENT_BYTES = 2**20
CONNECTION_FAULTS = (aiohttp.ClientError, TimeoutError)


class GatewayError(EvenmatchError):
    """The gateway refused a request, or did not take it in time."""


class _Refusal(msgspec.Struct):
    error: str


@dataclass(slots=True)
class Stream:
    path: str
    last_id: str | None = None
    has_opened: bool = False
    # The gateway has said that there is nothing after `last_id`.
    has_ended: bool = False


def part(name: str) -> str:
    return quote(name, safe="")


class GatewayApi:
    """Use it in `async with`. A request is tried for up to `patience_sec`."""

    def __init__(self, url: str, key: str | None, patience_sec: float) -> None:
        self._root = f"{url.rstrip('/').removesuffix('/v1')}/v1/"
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._patience_sec = patience_sec
        self._turns = asyncio.Semaphore(MOST_REQUESTS_AT_ONCE)
        # By cause.
        self.retries = Counter[str]()

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(sock_connect=self._patience_sec, sock_read=SILENCE_SEC),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=MOST_EVENT_BYTES,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def ask(self, method: str, path: str, body: object = None) -> bytes:
        async with self._turns, self._answer(method, path, body, {}) as answer:
            return await answer.read()

    async def events(self, stream: Stream) -> AsyncIterator[bytes]:
        """The data of each server-sent event, from where the stream last ended or broke."""
        headers = {"Last-Event-ID": stream.last_id} if stream.last_id else {}
        with suppress(*CONNECTION_FAULTS):
            async with self._answer("GET", stream.path, None, headers) as answer:
                stream.has_opened, stream.has_ended = True, answer.status == 204
                event_id, data = stream.last_id, None
                async for line in answer.content:
                    if line.startswith(b"id: "):
                        event_id = line[4:].decode().strip()
                    elif line.startswith(b"data: "):
                        data = line[6:]
                    elif not line.strip():  # Only now is the event whole.
                        stream.last_id = event_id
                        if data:
                            yield data
                        data = None

    @asynccontextmanager
    async def _answer(
        self, method: str, path: str, body: object, headers: Mapping[str, str]
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url, data = URL(self._root + path, encoded=True), None
        if body is not None:
            data, headers = msgspec.json.encode(body), {"Content-Type": "application/json"}
        deadline, pause_sec = time.monotonic() + self._patience_sec, FIRST_PAUSE_SEC
        while True:
            try:
                answer = await self._session.request(
                    method, url, data=data, headers=headers, allow_redirects=False
                )
                if answer.status < 300:
                    break
                async with answer:
                    cause = f"{answer.status} {_words(await answer.read())}"
                may_pass = answer.status in WORTH_RETRYING
            except CONNECTION_FAULTS as error:
                cause, may_pass = str(error) or "no answer in time", True
            if not may_pass or time.monotonic() + pause_sec > deadline:
                raise GatewayError(f"{method} {url}: {cause}")
            self.retries[cause] += 1
            await asyncio.sleep(pause_sec)
            pause_sec = min(2 * pause_sec, LONGEST_PAUSE_SEC)
        async with answer:
            yield answer


def _words(body: bytes) -> str:
    try:
        return printable(msgspec.json.decode(body, type=_Refusal).error, 200)
    except msgspec.DecodeError:
        return printable(body.decode(errors="replace"), 80)
