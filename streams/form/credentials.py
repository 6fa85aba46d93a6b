"""`[kafka.properties]`, which are in librdkafka's terms, as credentials for Faust's client."""

import ssl
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from faust.auth import Credentials, GSSAPICredentials, SASLCredentials, SSLCredentials

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.kafka_settings import KafkaSettings, reveal

_WITH_PASSWORD = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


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
    if mechanism == "GSSAPI":
        service = properties.get("sasl.kerberos.service.name", "kafka")
        return GSSAPICredentials(kerberos_service_name=service, ssl_context=context)
    raise SettingsError(
        f"the form service cannot sign in with {mechanism}; "
        f"give it {', '.join(_WITH_PASSWORD)} or a client certificate"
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
