"""`[kafka.properties]`, which are in librdkafka's terms, as credentials for Faust's client."""

import asyncio
import ssl
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aiokafka.abc import AbstractTokenProvider
from faust.auth import (
    Credentials,
    GSSAPICredentials,
    OAuthCredentials,
    SASLCredentials,
    SSLCredentials,
)

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.kafka_settings import KafkaSettings, reveal
from evenmatch.streams.cluster.tokens import oidc_token, provided_token

_WITH_PASSWORD = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, provider: str | None, properties: Mapping[str, Any]) -> None:
        self._provider, self._properties = provider, properties
        self._provided_extensions: dict[str, str] = {}
        is_oidc = str(properties.get("sasl.oauthbearer.method")).lower() == "oidc"
        if not provider and not (is_oidc and "sasl.oauthbearer.client.secret" in properties):
            raise SettingsError(
                "for OAUTHBEARER the form service needs kafka.token_provider, or "
                "`sasl.oauthbearer.method = oidc` with `sasl.oauthbearer.client.secret`"
            )

    async def token(self) -> str:
        return await asyncio.to_thread(self._fetch)

    def extensions(self) -> dict[str, str]:
        pairs = str(self._properties.get("sasl.oauthbearer.extensions", "")).split(",")
        given = dict(pair.strip().split("=", 1) for pair in pairs if "=" in pair)
        return given | self._provided_extensions

    def _fetch(self) -> str:
        if not self._provider:
            return oidc_token(self._properties)
        try:
            config = self._properties.get("sasl.oauthbearer.config")
            token = provided_token(self._provider, config)
        except SettingsError as error:  # It worked at the start, so this is an outage.
            raise OSError(str(error)) from None
        self._provided_extensions = token.extensions
        return token.text


def faust_credentials(kafka: KafkaSettings) -> Credentials | None:
    """Raises SettingsError for a way to sign in that Faust's client lacks."""
    properties = reveal(kafka.properties)
    protocol = str(properties.get("security.protocol", "plaintext")).lower()
    context = _tls_context(properties) if protocol.endswith("ssl") else None
    if not protocol.startswith("sasl"):
        return SSLCredentials(context) if context else None
    mechanism = properties.get("sasl.mechanisms") or properties.get("sasl.mechanism", "GSSAPI")
    if mechanism in _WITH_PASSWORD:
        return SASLCredentials(
            username=str(properties.get("sasl.username", "")),
            password=str(properties.get("sasl.password", "")),
            mechanism=mechanism,
            ssl_context=context,
        )
    if mechanism == "OAUTHBEARER":
        tokens = _Tokens(kafka.token_provider, properties)
        return OAuthCredentials(oauth_cb=tokens, ssl_context=context)
    if mechanism == "GSSAPI":
        service = properties.get("sasl.kerberos.service.name", "kafka")
        return GSSAPICredentials(kerberos_service_name=service, ssl_context=context)
    raise SettingsError(
        f"the form service cannot sign in with {mechanism}; "
        f"give it {', '.join(_WITH_PASSWORD)}, OAUTHBEARER or a client certificate"
    )


def _tls_context(properties: Mapping[str, Any]) -> ssl.SSLContext:
    if "ssl.keystore.location" in properties:
        raise SettingsError(
            "the form service cannot read `ssl.keystore.location`; "
            "give `ssl.certificate.location` and `ssl.key.location`, as PEM"
        )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if str(properties.get("ssl.endpoint.identification.algorithm", "https")).lower() == "none":
        context.check_hostname = False
    if str(properties.get("enable.ssl.certificate.verification")).lower() in ("false", "f", "0"):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        _load_authorities(context, properties)
        _load_identity(context, properties)
        if ciphers := properties.get("ssl.cipher.suites"):
            context.set_ciphers(ciphers)
    except OSError as error:
        raise SettingsError(f"[kafka.properties]: cannot set up TLS: {error.strerror}") from None
    return context


def _load_authorities(context: ssl.SSLContext, properties: Mapping[str, Any]) -> None:
    location, pem = properties.get("ssl.ca.location", "probe"), properties.get("ssl.ca.pem")
    if pem:
        context.load_verify_locations(cadata=pem)
    if location != "probe":
        where = "capath" if Path(location).is_dir() else "cafile"
        context.load_verify_locations(**{where: location})
    elif not pem:
        context.load_default_certs()
    if revoked := properties.get("ssl.crl.location"):
        context.load_verify_locations(revoked)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF


def _load_identity(context: ssl.SSLContext, properties: Mapping[str, Any]) -> None:
    # Python's ssl reads a key only from a file. The folder is readable by its owner alone.
    with TemporaryDirectory() as folder:
        paths = []
        for part in ("certificate", "key"):
            path = properties.get(f"ssl.{part}.location")
            if pem := properties.get(f"ssl.{part}.pem"):
                path = Path(folder, part)
                path.write_text(pem)
            paths.append(path)
        certificate, key = paths
        if certificate:
            # With no password at all, OpenSSL would prompt for one.
            context.load_cert_chain(certificate, key, properties.get("ssl.key.password", ""))
