"""What to send to a web hook or to Agones, and what the answer means. No I/O."""

import base64
import hashlib
import hmac
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Annotated, NamedTuple, Protocol, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from evenmatch.schemas.allocator_settings import AllocatorSettings
from evenmatch.schemas.errors import RecordError, SettingsError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Assignment, Lobby

MIN_SECRET_BYTES = 24
MAX_RETRY_AFTER_SEC = 600.0
LOBBY_LABEL = "evenmatch/lobby"
# A busy or broken server may do better next time. Any other refusal would only be repeated.
_PASSING = frozenset({408, 409, 425, 429, *range(500, 600)})
# With these, `Retry-After` is about the provider, and not only about one lobby.
_BUSY = (429, 503)

_T = TypeVar("_T")


class NoServerError(Exception):
    """The message reaches players' statuses, so it holds no address and nothing of an answer."""

    is_busy = False
    retry_after_sec = 0.0

    def __init__(self, cause: str, *, is_final: bool = False, detail: str = "") -> None:
        super().__init__(cause)
        self.is_final, self.detail = is_final, detail


class RefusalError(NoServerError):
    def __init__(self, answer: "Answer", now: float) -> None:
        detail, is_final = answer.body.decode(errors="replace"), answer.status not in _PASSING
        super().__init__(f"HTTP {answer.status}", is_final=is_final, detail=detail)
        self.is_busy = answer.status in _BUSY
        self.retry_after_sec = min(_seconds_until(answer.retry_after, now), MAX_RETRY_AFTER_SEC)


class UnusableAnswerError(NoServerError):
    """The provider may have taken a server, to which no one can be sent."""

    def __init__(self, detail: str) -> None:
        super().__init__("an unusable answer", is_final=True, detail=detail)


class Answer(NamedTuple):
    status: int
    body: bytes
    retry_after: str


class Request(NamedTuple):
    url: str
    headers: dict[str, str]
    body: bytes


class Provider(Protocol):
    def request(self, lobby: Lobby, now: float) -> Request: ...

    def connection(self, answer: bytes) -> str:
        """Raises NoServerError."""


def lobby_key(lobby: Lobby) -> str:
    """The same in every attempt, and fit for a header or a Kubernetes label whatever the ids."""
    return hashlib.sha256(msgspec.json.encode((lobby.pool, lobby.lobby_id))).hexdigest()[:32]


def provider_for(settings: AllocatorSettings) -> Provider:
    return Agones(settings) if settings.kind == "agones" else WebHook(settings)


def fleet_and_address(settings: AllocatorSettings, lobby: Lobby) -> tuple[str, str]:
    """Whom a lobby's call goes to. A web hook has no fleet."""
    return settings.fleets.get(lobby.queue, settings.fleet or ""), _url(settings, lobby)


def name_in_logs(fleet: str, url: str) -> str:
    """Without the path, which may hold a token."""
    return f"fleet {fleet} at {urlsplit(url).netloc}" if fleet else urlsplit(url).netloc


def assignment(provider: Provider, lobby: Lobby, answer: Answer, now: float) -> Assignment:
    """Raises NoServerError."""
    if not 200 <= answer.status < 300:
        raise RefusalError(answer, now)
    connection = provider.connection(answer.body)
    try:
        fields = {"lobby_id": lobby.lobby_id, "connection": connection, "pool": lobby.pool}
        record = parse_record(fields, "assignment")
    except RecordError as error:
        raise UnusableAnswerError(str(error)) from None
    assert isinstance(record, Assignment)
    return record


class _HookAnswer(Struct):
    connection: Annotated[str, Meta(min_length=1)]


class WebHook:
    """Signs as the Standard Webhooks specification says, so that its libraries can verify."""

    def __init__(self, settings: AllocatorSettings) -> None:
        self._settings = settings
        self._key = _signing_key(settings.secret.reveal("allocator.secret"))

    def request(self, lobby: Lobby, now: float) -> Request:
        name, stamp, body = lobby_key(lobby), str(int(now)), msgspec.json.encode(lobby)
        digest = hmac.digest(self._key, f"{name}.{stamp}.".encode() + body, "sha256")
        headers = {
            "webhook-id": name,
            "webhook-timestamp": stamp,
            "webhook-signature": "v1," + base64.b64encode(digest).decode(),
        }
        return Request(_url(self._settings, lobby), headers, body)

    def connection(self, answer: bytes) -> str:
        return _decode(answer, _HookAnswer).connection


class _Port(Struct):
    port: Annotated[int, Meta(ge=1, le=65535)]
    name: str = ""


class _GameServer(Struct):
    address: Annotated[str, Meta(min_length=1)]
    ports: list[_Port] = []


class Agones:
    def __init__(self, settings: AllocatorSettings) -> None:
        self._settings = settings

    def request(self, lobby: Lobby, now: float) -> Request:
        settings, ours = self._settings, {LOBBY_LABEL: lobby_key(lobby)}
        fleet = {"agones.dev/fleet": fleet_and_address(settings, lobby)[0]}
        facts = {"lobby-id": lobby.lobby_id, "pool": lobby.pool, "queue": lobby.queue}
        body = {
            "namespace": settings.namespace,
            # Agones has no request key. Asking first for a server that already bears this lobby's
            # label lets a retry find the one whose answer was lost.
            "gameServerSelectors": [
                {"matchLabels": fleet | ours, "gameServerState": "ALLOCATED"},
                {"matchLabels": fleet, "gameServerState": "READY"},
            ],
            "metadata": {
                "labels": ours,
                "annotations": {f"evenmatch/{name}": fact for name, fact in facts.items()},
            },
        }
        host = _url(settings, lobby).rstrip("/").removesuffix("/gameserverallocation")
        return Request(f"{host}/gameserverallocation", {}, msgspec.json.encode(body))

    def connection(self, answer: bytes) -> str:
        server, wanted = _decode(answer, _GameServer), self._settings.port_name
        host = f"[{server.address}]" if ":" in server.address else server.address
        for port in server.ports:
            if wanted in (None, port.name):
                return f"{host}:{port.port}"
        names = ", ".join(repr(port.name) for port in server.ports)
        raise UnusableAnswerError(
            f"allocator.port_name is {wanted!r}, but the game server's ports are {names}"
            if names
            else "the game server has no port"
        )


def _url(settings: AllocatorSettings, lobby: Lobby) -> str:
    """A region comes from tickets, so it only ever chooses among the settings' addresses."""
    return settings.regions.get(lobby.region or "", settings.url)


def _decode(answer: bytes, kind: type[_T]) -> _T:
    try:
        return msgspec.json.decode(answer, type=kind)
    except (ValueError, RecursionError) as error:
        raise UnusableAnswerError(str(error)) from None


def _seconds_until(retry_after: str, now: float) -> float:
    """The header holds seconds or a date. One that cannot be read asks for nothing."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(retry_after).timestamp() - now, 0.0)
    return 0.0


def _signing_key(secret: str) -> bytes:
    """The libraries read any secret as base64, so they would refuse a plain text's signature."""
    encoded = secret.removeprefix("whsec_")
    if encoded == secret:
        raise SettingsError(
            "allocator.secret must be whsec_ and the key in base64, as Standard Webhooks has it. "
            "Make one with `echo whsec_$(openssl rand -base64 32)`, or keep the key that your hook "
            'has with `echo whsec_$(printf %s "$KEY" | openssl base64 -A)`'
        )
    try:
        encoded = encoded.strip().rstrip("=")
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise SettingsError("allocator.secret starts with whsec_ but is not base64") from None
    if len(key) < MIN_SECRET_BYTES:
        raise SettingsError(f"allocator.secret must have at least {MIN_SECRET_BYTES} bytes")
    return key
