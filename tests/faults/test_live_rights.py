"""Live operations under ACLs: no new right until one is used, and then a message that names it."""

import json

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
from evenmatch.streams.cluster.rights import ROLES
from evenmatch.streams.cluster.topics import REQUIRED
from evenmatch.streams.operations import live_settings
from tests.faults.rig import Rig, duelist, wait_for
from tests.faults.test_security import acls
from tests.streams.secure import WITH_ACLS, SecureBroker

READ, WRITE, CREATE = AclOperation.READ, AclOperation.WRITE, AclOperation.CREATE
LOOK = AclOperation.DESCRIBE, AclOperation.DESCRIBE_CONFIGS
EXPLAIN = "matcher-changelog ratings form schemas"


def rights(user, operations, names, kind=ResourceType.TOPIC, pattern=ResourcePatternType.LITERAL):
    return [
        AclBinding(kind, f"evenmatch.{n}", pattern, f"User:{user}", "*", o, AclPermissionType.ALLOW)
        for o in operations
        for n in names.split(" ")
    ]


@pytest.mark.usefixtures("no_shared_broker")
def test_a_missing_right_is_named_and_stops_no_service(tmp_path):
    with (
        SecureBroker(tmp_path, ["strict", "matcher", "operator"], WITH_ACLS) as broker,
        Rig(KafkaSettings(broker.address, partitions=2), tmp_path) as rig,
    ):
        admin = AdminClient({"bootstrap.servers": broker.address})

        def grant(*bindings):
            for granted in admin.create_acls(list(set().union(*bindings))).values():
                granted.result()

        def sign_in(user):
            properties = broker.client_properties(user).items()
            rig.config = tmp_path / f"{user}.toml"
            rig.config.write_text(
                f'[queues.new]\n[kafka]\nbrokers = "{broker.secure_address}"\n[kafka.properties]\n'
                + "".join(f'"{name}" = {json.dumps(value)}\n' for name, value in properties)
            )

        reads = tuple(name for name in ROLES["matcher"].reads if name in REQUIRED)
        released = ROLES["matcher"]._replace(reads=reads)
        # This matcher may not even see any topic that the first release did not have.
        grant(
            [acl for acl in acls("strict", released) if acl.name != "evenmatch."],
            rights("strict", LOOK, " ".join(REQUIRED)),
            acls("matcher", released),
            rights("operator", LOOK, "", pattern=ResourcePatternType.PREFIXED),
            rights("operator", LOOK[:1], "reader matcher ratings form", ResourceType.GROUP),
            rights("operator", [READ], f"{EXPLAIN} ratings-changelog settings"),
        )
        sign_in("strict")
        strict = rig.start("matcher").wait_for_log("ready")
        rig.send("tickets", duelist("a"), duelist("b"))
        wait_for(lambda: rig.entries("lobbies"), "a lobby")
        assert "lacks the right Describe on topic evenmatch.settings" in strict.log
        assert '"level": "error"' not in strict.log and strict.end() == 0
        assert "evenmatch.settings" not in admin.list_topics(timeout=30).topics

        sign_in("matcher")
        matcher = rig.start("matcher").wait_for_log("ready")
        sign_in("operator")
        for command, needs in (
            (["settings", "apply", str(rig.config)], [(CREATE, "settings"), (WRITE, "settings")]),
            (
                ["erase", "a"],
                [(CREATE, "erasures"), (WRITE, "tickets results telemetry ratings form erasures")],
            ),
        ):
            for operation, names in needs:
                refusal = f"needs {operation.name.title()} on topic evenmatch.{names.split()[0]}"
                assert refusal in rig.command(*command).stderr
                grant(rights("operator", [operation], names))
            assert (done := rig.command(*command)).returncode == 0, done.stderr
        assert "recent lobbies): erased" in done.stdout
        assert len(live_settings.history(rig.settings)) == 1

        matcher.wait_for_log("cannot follow live settings")
        assert "lacks the right Read on topic evenmatch.settings" in matcher.log
        rig.send("tickets", duelist("c"), duelist("d"))
        wait_for(lambda: len(rig.entries("lobbies")) == 2, "another lobby")
