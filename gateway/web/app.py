"""Routes as an aiohttp application: access, then the arguments, the handler and the answer."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any, NamedTuple, Protocol

import msgspec
from aiohttp import web

from evenmatch.gateway.web.access import Access, Caller
from evenmatch.gateway.web.openapi import STALE_HEADER, document
from evenmatch.gateway.web.problems import Problem, RefusalError
from evenmatch.gateway.web.routing import Events, Route
from evenmatch.schemas.errors import EvenmatchError, RecordError, SettingsError
from evenmatch.schemas.text import printable

log = logging.getLogger("evenmatch.gateway")

BODY_SEC = 10.0
_JSON = "application/json"
_API_HEADERS = {
    "Content-Type": _JSON,
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
_encode = msgspec.json.Encoder().encode

Endpoint = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Deed(NamedTuple):
    """A request to a logged route. It has an `answer`, or else the `cause` of its refusal."""

    at: float
    key: str
    action: str
    arguments: Mapping[str, Any]
    status: int
    answer: object = None
    cause: str | None = None


class State(Protocol):
    """What the handlers are given first."""

    access: Access

    @property
    def stale_sec(self) -> float: ...

    def log_action(self, deed: Deed) -> None: ...


def application(routes: Sequence[Route], state: State, body_bytes: int) -> web.Application:
    app = web.Application(client_max_size=body_bytes)
    by_pattern: dict[str, list[Route]] = {}
    for route in routes:
        by_pattern.setdefault(route.pattern, []).append(route)
    for pattern, own in by_pattern.items():
        resource = app.router.add_resource(pattern)
        for route in own:
            resource.add_route(route.method, _endpoint(route, state, body_bytes))
        resource.add_route("*", _refusing(state, [route.method for route in own]))
    app.router.add_route("*", "/v1/{rest:(?s:.*)}", _refusing(state, []))
    spec = _encode(document(routes))

    async def openapi(_: web.Request) -> web.Response:
        return web.Response(body=spec, headers=_API_HEADERS)

    app.router.add_get("/openapi.json", openapi)
    return app


def _endpoint(route: Route, state: State, body_bytes: int) -> Endpoint:
    async def act(caller: Caller, arguments: dict[str, Any]) -> Any:
        asked = time.time(), caller.name, route.handler.__name__, arguments
        try:
            answer = await route.handler(state, **arguments)
        except Exception as error:
            state.log_action(Deed(*asked, _status_of(error), cause=_cause_of(error)))
            raise
        state.log_action(Deed(*asked, route.status, answer))
        return answer

    async def endpoint(request: web.Request) -> web.StreamResponse:
        headers = _API_HEADERS
        try:
            caller = state.access.caller(request)
            caller.admit(route.role)
            if route.method == "GET":
                headers = headers | {STALE_HEADER: f"{state.stale_sec:.1f}"}
            arguments = route.arguments(request)
            if route.body:
                arguments["body"] = route.read_body(await _body(request, body_bytes))
            if route.takes_caller:
                arguments["caller"] = caller
            if route.is_logged:  # It is finished and logged even if the operator hangs up.
                answer = await asyncio.shield(act(caller, arguments))
            else:
                answer = await route.handler(state, **arguments)
            if isinstance(answer, Events):
                return await _stream(request, answer, headers)
        except Exception as error:
            return _refusal(error, headers)
        return web.Response(body=_encode(answer), status=route.status, headers=headers)

    return endpoint


def _refusing(state: State, allowed: list[str]) -> Endpoint:
    async def endpoint(request: web.Request) -> web.Response:
        try:
            state.access.caller(request)
        except RefusalError as error:
            return _refusal(error, _API_HEADERS)
        if not allowed:
            return _refusal(RefusalError(404, "no such route; see /openapi.json"), _API_HEADERS)
        wrong = RefusalError(405, f"this takes {' or '.join(allowed)}")
        return _refusal(wrong, _API_HEADERS | {"Allow": ", ".join(allowed)})

    return endpoint


async def _body(request: web.Request, most: int) -> bytes:
    # No form can declare this, and no other origin's script without the browser asking first.
    declared = request.headers.get("Content-Type", "")
    if declared != _JSON and declared.partition(";")[0].strip().lower() != _JSON:
        raise RefusalError(415, f"send the body with `Content-Type: {_JSON}`")
    try:
        if (content := request.content).is_eof():  # A small body comes with its headers.
            if len(body := content.read_nowait()) <= most:
                return body
        elif (request.content_length or 0) <= most:
            async with asyncio.timeout(BODY_SEC):
                return await request.read()
    except web.HTTPRequestEntityTooLarge:
        pass
    except TimeoutError:
        raise RefusalError(408, f"the body took over {BODY_SEC:g} s") from None
    except web.RequestPayloadError:
        raise RefusalError(422, "the body is cut short or wrongly chunked") from None
    raise RefusalError(413, f"the body is over {most:,} bytes (limits.record_bytes)")


async def _stream(
    request: web.Request, events: Events[Any], headers: dict[str, str]
) -> web.StreamResponse:
    if events.source is None:
        return web.Response(status=204)
    own = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=headers | own)
    async with aclosing(events.source) as source:
        event = await anext(source)  # Until then, the source may still refuse.
        with suppress(ConnectionError, StopAsyncIteration):
            await response.prepare(request)
            while True:
                await response.write(_event_text(event).encode())
                event = await anext(source)
    return response


def _event_text(event: tuple[int, str] | None) -> str:
    if event is None:
        return ":\n\n"
    event_id, data = event
    return f"id: {event_id}\ndata: {data}\n\n" if data else f"id: {event_id}\n\n"


def _status_of(error: Exception) -> int:
    if isinstance(error, RefusalError):
        return error.status
    if isinstance(error, RecordError | SettingsError):
        return 422
    return 503 if isinstance(error, EvenmatchError) else 500


def _cause_of(error: Exception) -> str:
    if _status_of(error) == 500:
        return "a fault of evenmatch's own, which its log describes"
    return printable(error.cause if isinstance(error, RefusalError) else str(error), 2000)


def _refusal(error: Exception, headers: dict[str, str]) -> web.Response:
    if (status := _status_of(error)) == 500:
        log.error("internal error", exc_info=error)
    body = _encode(Problem(_cause_of(error)))
    return web.Response(
        body=body, status=status, headers=headers | _REFUSAL_HEADERS.get(status, {})
    )
