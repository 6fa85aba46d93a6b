"""Against Apicurio Registry, through its Confluent-compatible API."""

import hashlib
import json
import subprocess
import tarfile
import urllib.request
from contextlib import suppress

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from evenmatch import Client
from evenmatch.schemas.kafka_settings import KafkaSettings, RegistrySettings
from evenmatch.schemas.wire_schemas import own_schemas
from evenmatch.streams.broker.runtime import free_ports
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError
from tests.faults.rig import DUEL, Rig, wait_for
from tests.schemas.sample_records import FULL, unpacked

ARTIFACT = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"
SHA256 = "be3a1b4358cf0e4a1b11a8a4dca04ea9c25f575fb70a9fc93d3f2df0f8fbbfd8"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    fetch = ["mvn", "-q", "-B", "dependency:copy", f"-Dartifact={ARTIFACT}", "-DoutputDirectory=."]
    subprocess.run(fetch, cwd=folder, check=True)
    [archive] = folder.glob("*.tar.gz")
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == SHA256
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    [port] = free_ports(1)
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    options = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    options += ["-Dquarkus.oidc.tenant-enabled=false", "-XX:TieredStopAtLevel=1"]

    def answers():
        with suppress(OSError):
            return urllib.request.urlopen(url + "/subjects", timeout=10).read()

    with subprocess.Popen(["java", *options, "-jar", *folder.glob("*.jar")], cwd=folder) as server:
        try:
            wait_for(answers, "the registry")
            yield url
        finally:
            server.kill()


def test_every_record_is_registered_and_then_found_without_registering(registry):
    def codec(auto_register):
        return Codec(KafkaSettings(registry=RegistrySettings(registry, auto_register)))

    with pytest.raises(SchemaUnavailableError, match="auto_register is off"):
        codec(False).encode(FULL["lobby"])
    writer, reader = codec(True), codec(False)
    for record in FULL.values():
        topic, _, value = writer.encode(record)
        assert value[0] == 0 and reader.read(topic, value) == unpacked(record)
        assert reader.encode(record)[2] == value


def test_the_matcher_works_with_confluents_own_serializers(registry, kafka_settings, tmp_path):
    theirs = SchemaRegistryClient({"url": registry})
    later_release = json.loads(own_schemas()["ticket"].text)
    later_release["fields"].append({"name": "added", "type": "long", "default": 0})
    by_topic = {"subject.name.strategy.type": "TOPIC"}
    with Rig(kafka_settings.kafka, tmp_path, f'[kafka.registry]\nurl = "{registry}"') as rig:
        rig.start(
            "matcher", prelude="from evenmatch.streams.wire import registry; registry.DOUBT_SEC = 2"
        )
        tickets, lobbies = (rig.kafka.prefix + name for name in ("tickets", "lobbies"))
        value = AvroSerializer(theirs, json.dumps(later_release), conf=by_topic)(
            {"ticket_id": "bob", "players": ["bob"], "ranges": DUEL},
            SerializationContext(tickets, MessageField.VALUE),
        )
        for each in b"\0\x7f\0\0\0 no such id", value:
            rig.producer.produce(tickets, each, b"default")
        rig.producer.flush()
        with Client(rig.settings) as client:
            lobby = client.submit({"ticket_id": "ann", "players": ["ann"], "ranges": DUEL}).lobby(
                60
            )
        assert sorted(lobby.tickets) == ["ann", "bob"]
        context = SerializationContext(lobbies, MessageField.VALUE)
        read = AvroDeserializer(theirs, conf=by_topic)(rig.entries("lobbies")[0].value, context)
        assert read["lobby_id"] == lobby.lobby_id
        [letter] = rig.entries("dead-letters")
        assert b"no schema with id" in letter.headers["evenmatch.errors.message"]
