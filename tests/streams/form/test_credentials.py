import asyncio
import ssl

import pytest

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.connection import admin_config
from evenmatch.streams.services.form.credentials import faust_credentials
from tests.streams.secure import self_signed

TLS = {"security.protocol": "ssl"}


def credentials(properties):
    return faust_credentials(KafkaSettings(properties=properties))


def test_tls_checks_the_broker_unless_told_not_to():
    assert credentials({}) is None
    context = credentials(TLS).context
    assert (context.check_hostname, context.verify_mode) == (True, ssl.CERT_REQUIRED)
    context = credentials(TLS | {"ssl.endpoint.identification.algorithm": "none"}).context
    assert (context.check_hostname, context.verify_mode) == (False, ssl.CERT_REQUIRED)
    context = credentials(TLS | {"enable.ssl.certificate.verification": False}).context
    assert context.verify_mode == ssl.CERT_NONE


def test_certificates_may_be_given_in_place():
    key, certificate = (pem.decode() for pem in self_signed())
    given = TLS | {"ssl.ca.pem": certificate, "ssl.certificate.pem": certificate}
    assert credentials(given | {"ssl.key.pem": key}).context.cert_store_stats()["x509"] == 1
    with pytest.raises(SettingsError, match="cannot set up TLS"):
        credentials(given | {"ssl.key.pem": self_signed()[0].decode()})


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"security.protocol": "sasl_ssl", "sasl.mechanism": "OAUTHBEARER"}, "OAUTHBEARER"),
        (TLS | {"ssl.keystore.location": "keys.p12"}, "ssl.keystore.location"),
    ],
)
def test_what_faust_cannot_do_is_refused_by_name(properties, message):
    with pytest.raises(SettingsError, match=message):
        credentials(properties)


def token_of_four_values(_config):
    return "a-token", 2_000_000_000, "game", {"logicalCluster": "lkc-1"}


def test_a_providers_extensions_reach_both_kinds_of_client():
    kafka = KafkaSettings(
        properties={
            "security.protocol": "sasl_plaintext",
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.extensions": "pool=p-1",
        },
        token_provider=f"{__name__}:token_of_four_values",
    )
    assert admin_config(kafka)["oauth_cb"](None) == token_of_four_values(None)
    tokens = faust_credentials(kafka).oauth_cb
    assert asyncio.run(tokens.token()) == "a-token"
    assert tokens.extensions() == {"pool": "p-1", "logicalCluster": "lkc-1"}
