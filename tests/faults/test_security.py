"""Each service signs in with SCRAM over TLS, and has only the ACLs in docs/operations.md."""

import json
import time

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from evenmatch.schemas.kafka_settings import KafkaSettings
from tests.faults.rig import Instance, Rig, duelist, wait_for, win
from tests.streams.secure import PASSWORD, WITH_ACLS, SecureBroker

READS = {
    "matcher": "tickets ratings form matcher-changelog schemas",
    "ratings": "results ratings-changelog schemas",
    "form": "telemetry form-changelog schemas",
}
WRITES = {
    "matcher": "tickets lobbies backfills statuses matcher-changelog dead-letters schemas",
    "ratings": "results ratings ratings-changelog dead-letters schemas",
    "form": "telemetry form form-changelog dead-letters schemas",
}


def acls(user, service, transactions=True):
    def allow(operation, kind, name, pattern=ResourcePatternType.LITERAL):
        who = f"User:{user}", "*"
        return AclBinding(
            kind, f"evenmatch.{name}", pattern, *who, operation, AclPermissionType.ALLOW
        )

    prefixed = ResourcePatternType.PREFIXED
    yield allow(AclOperation.DESCRIBE, ResourceType.TOPIC, "", prefixed)
    yield allow(AclOperation.DESCRIBE_CONFIGS, ResourceType.TOPIC, "", prefixed)
    yield from (allow(AclOperation.READ, ResourceType.TOPIC, t) for t in READS[service].split())
    yield from (allow(AclOperation.WRITE, ResourceType.TOPIC, t) for t in WRITES[service].split())
    yield allow(AclOperation.READ, ResourceType.GROUP, service)
    yield allow(AclOperation.DESCRIBE, ResourceType.GROUP, "reader")
    if transactions and service != "form":
        yield allow(AclOperation.WRITE, ResourceType.TRANSACTIONAL_ID, f"{service}-", prefixed)


@pytest.mark.usefixtures("no_shared_broker")
def test_the_services_work_with_the_documented_rights_and_no_fewer(tmp_path):
    with (
        SecureBroker(tmp_path, [*READS, "limited"], WITH_ACLS) as broker,
        Rig(KafkaSettings(broker.address, partitions=2), tmp_path) as rig,
    ):

        def start(service, user, **wrong):
            config = tmp_path / f"{len(rig.instances)}.toml"
            properties = broker.client_properties(user) | wrong
            config.write_text(
                f'[kafka]\nbrokers = "{broker.secure_address}"\n[kafka.properties]\n'
                + "".join(f'"{name}" = {json.dumps(value)}\n' for name, value in properties.items())
            )
            arguments = ["run", service, "--config", str(config), "--log-level", "debug"]
            rig.instances.append(Instance(arguments, config.with_suffix(".log")))
            return rig.instances[-1]

        admin = AdminClient({"bootstrap.servers": broker.address})
        granted = [acl for service in READS for acl in acls(service, service)]
        for grant in admin.create_acls([*granted, *acls("limited", "ratings", False)]).values():
            grant.result()
        impostor = start("matcher", "matcher", **{"sasl.password": "wrong-horse"})
        limited = start("ratings", "limited")
        assert impostor.process.wait(60) == 2 and "cannot sign in" in impostor.log
        assert limited.process.wait(60) == 2 and "TRANSACTIONAL_ID_AUTHORIZATION" in limited.log

        for instance in [start(service, service) for service in READS]:
            instance.wait_for_log("ready")
        sample = {"player": "a", "at": time.time(), "signals": {"utility_timing": 1}}
        for partition, name in enumerate("ab"):  # One of the two must be forwarded.
            rig.send("tickets", duelist(name), partition=partition)
            rig.send("results", win(name), partition=partition)
            rig.send("telemetry", sample, partition=partition)
        for name in ("tickets", "results", "telemetry"):
            rig.send(name, {"type": "nonsense"})
        expected = {"lobbies": 1, "ratings": 4, "form": 1, "dead-letters": 3}
        for name, count in expected.items():
            wait_for(lambda name=name, count=count: len(rig.entries(name)) >= count, name, 45)
        assert [instance.end() for instance in rig.instances[2:]] == [0, 0, 0]
    for instance in rig.instances:
        assert PASSWORD not in instance.log and "wrong-horse" not in instance.log
