from contextlib import closing

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.settings import Settings
from evenmatch.streams.client import Client
from evenmatch.streams.cluster.connection import ClusterError, admin_config, require_broker
from evenmatch.streams.cluster.topics import ensure_topics
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.schema_topic import publish_schemas
from tests.streams.secure import WITH_ACLS, SecureBroker

# What docs/integration.md says that a service which submits tickets needs.
FRONT_END = {
    "tickets": AclOperation.WRITE,
    **dict.fromkeys(["statuses", "lobbies", "backfills", "schemas"], AclOperation.READ),
}


@pytest.fixture(scope="module")
def secure(no_shared_broker, tmp_path_factory):
    with SecureBroker(tmp_path_factory.mktemp("tls"), properties=WITH_ACLS) as broker:
        open_door = KafkaSettings(broker.address, partitions=1)
        ensure_topics(open_door)
        publish_schemas(open_door)
        admin = AdminClient(admin_config(open_door))
        rules = [
            AclBinding(
                *(ResourceType.TOPIC, f"evenmatch.{topic}", ResourcePatternType.LITERAL),
                *("User:evenmatch", "*", operation, AclPermissionType.ALLOW),
            )
            for topic, operation in FRONT_END.items()
        ]
        for created in admin.create_acls(rules).values():
            created.result()
        yield broker


def signed_in(secure, changes=None):
    properties = secure.client_properties() | (changes or {})
    return KafkaSettings(secure.secure_address, properties=properties)


def test_a_client_works_with_the_least_rights_and_is_told_what_it_lacks(secure):
    with Client(Settings(kafka=signed_in(secure))) as client:
        ticket = client.submit({"players": ["ann"]})
        with pytest.raises(TimeoutError):
            ticket.lobby(0.3)
        with pytest.raises(ClusterError, match="evenmatch.ratings.*authorization"):
            client.ratings()
        with pytest.raises(ClusterError, match="evenmatch.telemetry.*authorization"):
            client.report_samples([{"player": "ann", "at": 1}])
    with closing(Codec(signed_in(secure))) as codec, pytest.raises(RecordError, match="no usable"):
        codec.decode("evenmatch.statuses", b"\xc3\x01" + b"unknown schema")


def test_a_wrong_password_is_said_and_not_shown(secure, capfd):
    with pytest.raises(ClusterError, match="cannot sign in.*credentials") as failure:
        require_broker(signed_in(secure, {"sasl.password": "hunter2"}))
    assert "hunter2" not in str(failure.value) and capfd.readouterr().err == ""


def test_an_untrusted_certificate_is_said(secure):
    with pytest.raises(ClusterError, match="certificate verify failed"):
        require_broker(signed_in(secure, {"ssl.ca.location": "probe"}))
