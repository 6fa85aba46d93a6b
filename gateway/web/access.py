"""Who is asking, whether they may, and whether they ask too often."""

import os
import time
from hashlib import sha256
from typing import get_args

from aiohttp import web

from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.gateway_settings import GatewaySettings, KeySettings, Role

KEY_VARIABLE = "EVENMATCH_API_KEY"
MADE_KEY = "first-start"
ROLES: tuple[Role, ...] = get_args(Role)


class Caller:
    """A key's holder. They may send a second's worth of requests at once."""

    def __init__(self, name: str, role: Role, per_sec: int) -> None:
        self.name, self.role = name, role
        self._roles = frozenset(ROLES[: ROLES.index(role) + 1])
        self._per_sec, self._allowance, self._asked_at = per_sec, float(per_sec), time.monotonic()

    def admit(self, needed: Role) -> None:
        now = time.monotonic()
        earned = (now - self._asked_at) * self._per_sec
        self._allowance, self._asked_at = min(self._allowance + earned, self._per_sec), now
        if self._allowance < 1:
            raise RefusalError(
                429, f"over {self._per_sec:,} requests a second (gateway.requests_per_sec)"
            )
        self._allowance -= 1
        if needed not in self._roles:
            raise RefusalError(403, f"this needs the role {needed}; the key has {self.role}")


def keys_set(settings: GatewaySettings) -> dict[str, KeySettings]:
    keys = dict(settings.keys)
    if KEY_VARIABLE in os.environ:
        keys[KEY_VARIABLE] = KeySettings("operator", env=KEY_VARIABLE)
    return keys


class Access:
    def __init__(self, settings: GatewaySettings, made_key: str | None = None) -> None:
        """`made_key` is the operator's key of a gateway that has none set."""
        self._per_sec = settings.requests_per_sec
        # By digest, so that the time a look-up takes says nothing of a key.
        self._callers: dict[bytes, Caller] = {}
        for name, key in keys_set(settings).items():
            self._add(name, key.role, key.secret.reveal(f"gateway.keys.{name}").strip())
        if made_key is not None:
            self._add(MADE_KEY, "operator", made_key)

    def caller(self, request: web.BaseRequest) -> Caller:
        headers = request.headers
        # Behind a proxy Host may be rewritten, so the browser's own word comes first.
        if (site := headers.get("Sec-Fetch-Site")) is not None:
            is_foreign = site not in ("same-origin", "none")
        else:
            origin = headers.get("Origin")
            is_foreign = origin is not None and origin.partition("://")[2] != headers.get("Host")
        if is_foreign:
            raise RefusalError(403, "pages of another origin may not use the API")
        scheme, _, secret = headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (caller := self._callers.get(_digest(secret.strip()))):
            return caller
        raise RefusalError(401, "send a known key, as `Authorization: Bearer KEY`")

    def _add(self, name: str, role: Role, secret: str) -> None:
        if not (secret and secret.isascii() and secret.isprintable()):
            raise SettingsError(f"the key {name} must be printable ASCII, and not empty")
        if twin := self._callers.get(_digest(secret)):
            raise SettingsError(f"the keys {twin.name} and {name} are the same")
        self._callers[_digest(secret)] = Caller(name, role, self._per_sec)


def _digest(secret: str) -> bytes:
    return sha256(secret.encode(errors="replace")).digest()
