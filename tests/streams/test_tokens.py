"""OAUTHBEARER in every service, on a broker that takes Kafka's unsigned test tokens."""

import base64
import json
import time
from pathlib import Path

import pytest

from evenmatch import Client, Settings, SettingsError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.broker import LocalBroker
from evenmatch.streams.broker.node import Quorum
from evenmatch.streams.broker.runtime import LOOPBACK, free_ports
from evenmatch.streams.cluster.connection import require_broker
from evenmatch.streams.cluster.tokens import oidc_token
from tests.faults.rig import Instance, Rig, duelist, wait_for, win
from tests.streams.http_server import serving

JSON = {"Content-Type": "application/json"}
LOGIN = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"


def token(_config=None):
    now = int(time.time())
    parts = {"alg": "none"}, {"sub": "evenmatch", "iat": now - 5, "exp": now + 600}
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
    return b".".join(encoded).decode() + ".", now + 600, "evenmatch", {"region": "eu"}


@pytest.fixture(scope="module")
def addresses(no_shared_broker):
    plain, controller, sasl = ports = free_ports(3)
    names = "PLAINTEXT", "CONTROLLER", "TOKENS"
    properties = {
        "listeners": ",".join(f"{name}://{LOOPBACK}:{port}" for name, port in zip(names, ports)),
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TOKENS:SASL_PLAINTEXT"
        ),
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.tokens.oauthbearer.sasl.jaas.config": (
            f'{LOGIN} unsecuredLoginStringClaim_sub="broker";'
        ),
    }
    with LocalBroker(plain, properties=properties, quorum=Quorum([controller])) as broker:
        yield broker.address, f"{LOOPBACK}:{sasl}"


def answer_with_a_token(request, body):
    login = base64.b64decode(request.headers["Authorization"].split()[1])
    if login != b"game:hush" or b"grant_type=client_credentials" not in body:
        return 401, b"{}"
    return 200, json.dumps({"access_token": token()[0]}).encode(), JSON


@pytest.mark.parametrize("source", ["provider", "oidc"])
def test_every_service_and_the_client_sign_in_with_tokens(addresses, source, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    kafka = KafkaSettings(addresses[0], prefix=f"{source}.", partitions=1)
    with Rig(kafka, tmp_path) as rig, serving(answer_with_a_token) as url:
        ways = {
            "provider": 'token_provider = "tests.streams.test_tokens:token"',
            "oidc": 'properties.sasl.oauthbearer = { method = "oidc", client.id = "game", '
            f'client.secret = "hush", token.endpoint.url = "{url}" }}',
        }
        config = tmp_path / "tokens.toml"
        config.write_text(
            f'[kafka]\nbrokers = "{addresses[1]}"\nprefix = "{kafka.prefix}"\n{ways[source]}\n'
            'properties.security.protocol = "SASL_PLAINTEXT"\n'
            'properties.sasl.mechanism = "OAUTHBEARER"\n'
        )
        services = Instance(
            ["run", "matcher", "ratings", "form", "--config", str(config)], tmp_path / "log"
        )
        rig.instances.append(services)
        services.wait_for_log("ready")
        with Client(Settings.load(config)) as client:
            client.report_result(win("m"))
            client.report_samples(
                [{"player": "a", "at": time.time(), "signals": {"utility_timing": 1}}]
            )
            assert client.submit_many([duelist("ann"), duelist("bob")])[0].lobby(60)
        wait_for(lambda: rig.entries("ratings") and rig.entries("form"), "ratings and form")
        assert services.end() == 0 and "hush" not in services.log


@pytest.mark.parametrize(
    ("provider", "cause"), [("no_such_module:token", "No module"), ("builtins:print", "TypeError")]
)
def test_a_provider_that_gives_no_token_is_named(provider, cause):
    with pytest.raises(SettingsError, match=f"token_provider {provider} .*{cause}"):
        require_broker(KafkaSettings(f"{LOOPBACK}:{free_ports(1)[0]}", token_provider=provider))


def test_the_token_endpoints_authorities_may_be_a_folder_as_for_librdkafka(tmp_path):
    with serving(answer_with_a_token) as url:
        login = {"client.id": "game", "client.secret": "hush", "token.endpoint.url": url}
        properties = {f"sasl.oauthbearer.{name}": value for name, value in login.items()}
        assert oidc_token(properties | {"https.ca.location": str(tmp_path)}).count(".") == 2


def test_kerberos_is_refused_by_name_where_librdkafka_lacks_it():
    properties = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "GSSAPI"}
    with pytest.raises(SettingsError, match="GSSAPI"):
        require_broker(KafkaSettings(f"{LOOPBACK}:{free_ports(1)[0]}", properties=properties))
