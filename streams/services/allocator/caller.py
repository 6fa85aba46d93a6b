"""Makes the allocator's HTTP calls side by side, on a thread of their own."""

import asyncio
import re
import ssl
import time
from concurrent.futures import Future
from threading import Thread
from urllib.parse import urlsplit

import aiohttp

from evenmatch.schemas.allocator_settings import AllocatorSettings
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.records import Assignment, Lobby
from evenmatch.streams.services.allocator.providers import (
    Answer,
    NoServerError,
    Request,
    UnusableAnswerError,
    assignment,
    provider_for,
)

MAX_ANSWER_BYTES = 1_000_000
_CLOSE_SEC = 2.0
_DETAIL_CHARS = 200


class Caller:
    def __init__(self, settings: AllocatorSettings) -> None:
        self._settings = settings
        self._provider = provider_for(settings)
        tls = _tls(settings)
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="allocator-calls", daemon=True)
        self._thread.start()
        self._session = asyncio.run_coroutine_threadsafe(self._open(tls), self._loop).result()

    def call(self, lobby: Lobby, within_sec: float) -> Future[Assignment]:
        """One attempt, which ends in time: with an assignment, or with NoServerError."""
        return asyncio.run_coroutine_threadsafe(self._call(lobby, within_sec), self._loop)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result(_CLOSE_SEC)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _open(self, tls: ssl.SSLContext) -> aiohttp.ClientSession:
        # For each address apart, so that a region that hangs takes no room from the others.
        connector = aiohttp.TCPConnector(ssl=tls, limit=0, limit_per_host=self._settings.max_calls)
        return aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"content-type": "application/json", "user-agent": "evenmatch"},
            timeout=aiohttp.ClientTimeout(),
        )

    async def _close(self) -> None:
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        await self._session.close()

    async def _call(self, lobby: Lobby, within_sec: float) -> Assignment:
        request = self._provider.request(lobby, time.time())
        try:
            answer = await self._post(request, within_sec)
            return assignment(self._provider, lobby, answer, time.time())
        except NoServerError as error:
            error.detail = _without_path(error.detail, request.url)[:_DETAIL_CHARS]
            raise

    async def _post(self, request: Request, within_sec: float) -> Answer:
        url, headers, body = request
        try:
            async with (
                asyncio.timeout(within_sec),
                # A redirect would lead to an address that is not in the settings.
                self._session.post(url, data=body, headers=headers, allow_redirects=False) as reply,
            ):
                answer = bytearray()
                async for chunk in reply.content.iter_any():
                    answer += chunk
                    if len(answer) > MAX_ANSWER_BYTES:
                        raise UnusableAnswerError(f"it is over {MAX_ANSWER_BYTES:,} bytes")
        except TimeoutError:
            raise NoServerError("no answer in time") from None
        except (aiohttp.ClientError, OSError) as error:
            detail = f"{type(error).__name__}: {error}"
            raise NoServerError("no connection", detail=detail) from None
        return Answer(reply.status, bytes(answer), reply.headers.get("Retry-After", ""))


def _without_path(text: str, url: str) -> str:
    """A path may hold a token. Errors and error pages quote it, each escaped in its own way."""
    parts = urlsplit(url)
    words = re.findall(r"[\w-]{4,}", f"{parts.path} {parts.query}")
    for word in sorted(words, key=len, reverse=True):
        text = text.replace(word, "***")
    return text


def _tls(settings: AllocatorSettings) -> ssl.SSLContext:
    key = "ca_file"
    try:
        tls = ssl.create_default_context(cafile=settings.ca_file)
        # Python 3.13 turns this on, and then refuses private CAs that 3.12 accepts.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if settings.cert_file:
            key = "cert_file or key_file"
            # With no password given, OpenSSL would wait for one on the terminal.
            tls.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except (OSError, ValueError) as error:
        raise SettingsError(f"allocator.{key} cannot be used: {error}") from None
    return tls
