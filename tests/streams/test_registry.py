"""A registry's failures, against a stand-in. examples/tests runs against a real one."""

import base64
import json
import sys
from types import SimpleNamespace

import pytest

from evenmatch.schemas.errors import RecordError, SettingsError
from evenmatch.schemas.kafka_settings import KafkaSettings, RegistrySettings
from evenmatch.schemas.records import Cancel
from evenmatch.schemas.wire_schemas import own_schemas
from evenmatch.streams.broker.runtime import free_ports
from evenmatch.streams.wire import registry as client
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError
from tests.streams.http_server import serving

TICKETS = "evenmatch.tickets"
SCHEMA = {"schema": own_schemas()["cancel"].text}
FRAMED = own_schemas()["cancel"].write(Cancel("t"), b"\0\0\0\0\x07")


@pytest.fixture
def registry():
    """Gives its `reply` to every request."""
    state = SimpleNamespace(reply=(200, SCHEMA), requests=[])

    def answer(request, _):
        state.requests.append(request)
        status, body = state.reply
        return status, body if isinstance(body, bytes) else json.dumps(body).encode()

    with serving(answer) as state.url:
        yield state


def codec_for(url, auto_register=True):
    properties = {"basic.auth.user.info": "ann:hunter2", "max.retries": 0}
    return Codec(KafkaSettings(registry=RegistrySettings(url, auto_register, properties)))


def test_a_schema_is_asked_for_once_with_the_login(registry):
    codec = codec_for(registry.url)
    assert codec.read(TICKETS, FRAMED) == codec.read(TICKETS, FRAMED) == [Cancel("t")]
    [request] = registry.requests
    assert request.path == "/schemas/ids/7"
    assert base64.b64decode(request.headers["Authorization"].split()[1]) == b"ann:hunter2"


@pytest.mark.parametrize(
    "reply",
    [
        (401, {"error_code": 401, "message": "Unauthorized"}),
        (403, {"error_code": 40301, "message": "Forbidden"}),
        (404, {"error_code": 404, "message": "no such path"}),
        (404, b"<html>a proxy's page</html>"),
        (500, {"error_code": 50001, "message": "store error"}),
        (200, b"<html>sign in</html>"),
        (200, {}),
    ],
    ids=str,
)
def test_a_failing_registry_is_not_the_records_fault(registry, reply):
    codec = codec_for(registry.url)
    registry.reply = reply
    for attempt in lambda: codec.decode(TICKETS, FRAMED), lambda: codec.encode(Cancel("t")):
        with pytest.raises(SchemaUnavailableError, match="the registry at") as failure:
            attempt()
        assert "hunter2" not in str(failure.value)
    registry.reply = 200, SCHEMA | {"id": 7}
    assert codec.read(TICKETS, FRAMED) == [Cancel("t")]
    assert codec.encode(Cancel("t"))[2] == FRAMED


def test_nor_is_a_registry_that_is_down():
    with pytest.raises(SchemaUnavailableError, match="refused"):
        codec_for(f"http://127.0.0.1:{free_ports(1)[0]}").decode(TICKETS, FRAMED)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, {"error_code": 40403, "message": "Schema not found"}), "no schema with id 7"),
        ((200, {"schema": "message A {}", "schemaType": "PROTOBUF"}), "PROTOBUF, not Avro"),
    ],
)
def test_a_bad_id_is_the_records_fault_and_is_remembered(registry, reply, cause, monkeypatch):
    monkeypatch.setattr(client, "DOUBT_SEC", 0)
    codec, registry.reply = codec_for(registry.url), reply
    for _ in range(50):
        with pytest.raises(RecordError, match=cause):
            codec.decode(TICKETS, FRAMED)
    assert len(registry.requests) < 5


def test_not_found_is_doubted_for_each_id_and_junk_holds_a_reader_up_rarely(registry, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(client, "time", SimpleNamespace(monotonic=lambda: clock.now))
    codec, not_found = codec_for(registry.url), (404, {"error_code": 40403, "message": "Not found"})

    def meet(schema_id, at, error):
        registry.reply, clock.now = not_found, at
        with pytest.raises(error):
            codec.decode(TICKETS, b"\0" + schema_id.to_bytes(4) + FRAMED[5:])

    meet(7, 0, SchemaUnavailableError)
    meet(7, 29, SchemaUnavailableError)
    registry.reply = 200, SCHEMA
    assert codec.read(TICKETS, FRAMED) == [Cancel("t")]
    meet(8, 40, SchemaUnavailableError)
    meet(8, 70, RecordError)
    meet(9, 71, SchemaUnavailableError)  # A new id, just after junk.
    meet(8, 72, RecordError)
    meet(2**30, 80, SchemaUnavailableError)
    for random_bytes in range(2**30, 2**30 + 20):
        meet(random_bytes, 110, RecordError)
    meet(10, 111, SchemaUnavailableError)
    meet(11, 112, RecordError)
    meet(11, 341, SchemaUnavailableError)


def test_an_incompatible_schema_is_explained_once(registry, caplog):
    fields = [{"name": "ticket_id", "type": "long"}]
    registry.reply = (
        200,
        {"schema": json.dumps({"type": "record", "name": "Cancel", "fields": fields})},
    )
    codec = codec_for(registry.url)
    for _ in range(2):
        with pytest.raises(RecordError):
            codec.read(TICKETS, FRAMED[:5] + b"\x02")
    [said] = [each for each in caplog.records if each.name == "evenmatch.codec"]
    assert said.faults == ["`ticket_id`: reader type: string not compatible with writer type: long"]


def test_without_auto_registration_schemas_are_only_looked_up(registry):
    registry.reply = 404, {"error_code": 40401, "message": "Subject not found"}
    with pytest.raises(SchemaUnavailableError, match="evenmatch.lobbies-value .*lobby.avsc"):
        codec_for(registry.url, auto_register=False).prepare("evenmatch.lobbies")
    [request] = registry.requests
    assert request.path.partition("?")[0] == "/subjects/evenmatch.lobbies-value"


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka.schema_registry", None)
    with pytest.raises(SettingsError, match="`registry` extra"):
        codec_for("http://127.0.0.1")
