"""Tokens for SASL's OAUTHBEARER: from the operator's own function, or from an OIDC provider."""

import base64
import json
import pkgutil
import ssl
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import msgspec

from evenmatch.schemas.errors import SettingsError

OIDC_TIMEOUT_SEC = 10
MAX_ANSWER_BYTES = 1 << 20


class Token(NamedTuple):
    """What confluent-kafka's `oauth_cb` returns. It may leave out the last two."""

    text: str
    expires_at: float
    principal: str = ""
    extensions: dict[str, str] = {}


def provided_token(provider: str, config: str | None = None) -> Token:
    """`config` is `sasl.oauthbearer.config`."""
    try:
        text, expires_at, *rest = pkgutil.resolve_name(provider)(config)
        return msgspec.convert((text, float(expires_at), *rest), Token)
    except Exception as error:
        cause = f"{type(error).__name__}: {error!s:.300}"
        raise SettingsError(f"kafka.token_provider {provider} gave no token: {cause}") from None


def oidc_token(properties: Mapping[str, Any]) -> str:
    """The client-credentials grant, as librdkafka makes it for its own clients. Raises OSError."""

    def given(name: str) -> str:
        return str(properties.get(f"sasl.oauthbearer.{name}", ""))

    form = {"grant_type": "client_credentials"} | (
        {"scope": given("scope")} if given("scope") else {}
    )
    login = base64.b64encode(f"{given('client.id')}:{given('client.secret')}".encode()).decode()
    request = Request(given("token.endpoint.url"), urlencode(form).encode())
    request.add_unredirected_header("Authorization", f"Basic {login}")
    authority = properties.get("https.ca.location", "probe")
    where = "capath" if Path(authority).is_dir() else "cafile"
    trusted = {} if authority == "probe" else {where: authority}
    context = ssl.create_default_context(cadata=properties.get("https.ca.pem"), **trusted)
    try:
        with urlopen(request, timeout=OIDC_TIMEOUT_SEC, context=context) as answer:
            return str(json.loads(answer.read(MAX_ANSWER_BYTES))["access_token"])
    except (ValueError, KeyError, TypeError, HTTPException):
        raise OSError("the token endpoint's answer holds no token") from None
