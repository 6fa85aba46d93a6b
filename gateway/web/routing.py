"""A route is a typed function. Its signature says how to read a request, and documents it too.

The first parameter is the application's own state. Of the others, `body` is the JSON body, `caller`
the key's holder, `last_event_id` that header, and the rest come from the path or else the query.
An operator's changes, and routes that take a `note`, go to the log of actions.
"""

import inspect
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from typing import (
    Annotated,
    Any,
    Generic,
    NamedTuple,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec
from aiohttp import web

from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.gateway_settings import Role

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])
HEADERS = {"last_event_id": "Last-Event-ID"}


class Fields(dict[str, Any], Generic[T]):
    """The type of a body that is shaped like T, and that the route will check for itself."""


@dataclass
class Events(Generic[T]):
    """An answer in server-sent events: ids with T as JSON, or None to show that the line is alive.

    An id with no text only says where to resume. With no `source` there will never be any more.
    """

    source: AsyncGenerator[tuple[int, str] | None, None] | None


class Parameter(NamedTuple):
    name: str
    place: str  # as OpenAPI has it
    kind: Any
    default: Any

    @property
    def spelling(self) -> str:
        return HEADERS.get(self.name, self.name)

    @property
    def is_list(self) -> bool:
        kind = without_none(self.kind)
        return get_origin(get_args(kind)[0] if get_origin(kind) is Annotated else kind) is list

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty


class Route:
    def __init__(
        self,
        line: str,
        role: Role,
        status: int,
        refusals: tuple[int, ...],
        changes_nothing: bool,
        handler: Callable[..., Awaitable[Any]],
    ) -> None:
        self.method, self.path = line.split()
        self.role, self.status, self.refusals, self.handler = role, status, refusals, handler
        hints = get_type_hints(handler, include_extras=True)
        is_operators = role == "operator" and self.method != "GET" and not changes_nothing
        self.is_logged = is_operators or "note" in hints
        self.answer, self.body = hints["return"], hints.get("body")
        self._checks_own_body = get_origin(self.body) is Fields
        if self._checks_own_body:
            [self.body] = get_args(self.body)
        self.takes_caller = "caller" in hints
        self.parameters = [
            Parameter(name, self._place_of(name), hints[name], each.default)
            for name, each in list(inspect.signature(handler).parameters.items())[1:]
            if name not in ("body", "caller")
        ]
        self._asked = {each.name for each in self.parameters if each.place == "query"}

    @property
    def pattern(self) -> str:
        """By default aiohttp would not take a name with braces in it."""
        return re.sub(r"\{(\w+)\}", r"{\1:[^/]+}", self.path)

    def arguments(self, request: web.Request) -> dict[str, Any]:
        if request.query_string and (unknown := request.query.keys() - self._asked):
            known = ", ".join(sorted(self._asked)) or "none"
            raise RefusalError(422, f"unknown parameter {min(unknown)!r:.80}; this takes {known}")
        arguments = {}
        for each in self.parameters:
            given = _texts(request, each)
            if (len(given) > 1 and not each.is_list) or (each.is_required and not given):
                raise RefusalError(422, f"give `{each.spelling}` once")
            try:
                if given:
                    "".join(given).encode()  # Half of a surrogate pair could not be stored.
                    value = _items(given) if each.is_list else given[0]
                    arguments[each.name] = msgspec.convert(
                        value, without_none(each.kind), strict=False
                    )
            except (msgspec.ValidationError, UnicodeError) as error:
                raise RefusalError(422, f"invalid `{each.spelling}`: {error!s:.200}") from None
        return arguments

    def read_body(self, raw: bytes) -> Any:
        if not raw:
            raise RefusalError(422, "the body is empty; send a JSON object, if only {}")
        try:
            fields = msgspec.json.decode(raw)
            if not self._checks_own_body:
                return msgspec.convert(fields, self.body)
        except (ValueError, RecursionError) as error:
            raise RefusalError(422, f"invalid body: {error!s:.300}") from None
        if not isinstance(fields, dict):
            raise RefusalError(422, "the body must be a JSON object")
        return fields

    def _place_of(self, name: str) -> str:
        return "path" if f"{{{name}}}" in self.path else "header" if name in HEADERS else "query"


class Routes(list[Route]):
    def add(
        self,
        line: str,
        role: Role,
        status: int = 200,
        refusals: tuple[int, ...] = (),
        changes_nothing: bool = False,
    ) -> Callable[[Handler], Handler]:
        """`line` is like `GET /v1/things/{name}`. `refusals` are beyond those of every route."""

        def register(handler: Handler) -> Handler:
            self.append(Route(line, role, status, refusals, changes_nothing, handler))
            return handler

        return register


def without_none(kind: Any) -> Any:
    """A parameter that may be left out still cannot be given as null."""
    choices = get_args(kind)
    return choices[0] if type(None) in choices else kind


def _items(given: list[str]) -> list[str]:
    """`?a=1,2` is two items. `?a=1,2&a=3` is two as well, so that one may hold a comma."""
    return given if len(given) > 1 else [each for each in given[0].split(",") if each]


def _texts(request: web.Request, parameter: Parameter) -> list[str]:
    if parameter.place == "path":
        return [request.match_info[parameter.name]]
    if parameter.place == "header":
        return [each for each in request.headers.getall(parameter.spelling, ()) if each]
    return request.query.getall(parameter.name, [])
