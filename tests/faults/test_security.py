"""Each role signs in with SCRAM over TLS, and has only the rights in docs/clusters.md."""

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

from evenmatch import Client, Settings
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.rights import ROLES, WATCHED_TOPICS
from evenmatch.streams.cluster.topics import SPECS, ensure_topics
from evenmatch.streams.operations.check import missing
from tests.faults.rig import Instance, Rig, duelist, wait_for, win
from tests.gateway.harness import Api, free_port
from tests.streams.http_server import serving
from tests.streams.secure import PASSWORD, WITH_ACLS, SecureBroker

SERVICES = [name for name, role in ROLES.items() if role.is_service]
TOPIC, GROUP = ResourceType.TOPIC, ResourceType.GROUP


def acls(user, role):
    def allow(operation, kind, name, pattern=ResourcePatternType.LITERAL):
        who = f"User:{user}", "*"
        return AclBinding(
            kind, f"evenmatch.{name}", pattern, *who, operation, AclPermissionType.ALLOW
        )

    prefixed = ResourcePatternType.PREFIXED
    if role.is_service:
        yield allow(AclOperation.DESCRIBE, TOPIC, "", prefixed)
        yield from (allow(AclOperation.DESCRIBE_CONFIGS, TOPIC, name) for name in role.writes)
    yield from (allow(AclOperation.READ, TOPIC, name) for name in role.reads)
    yield from (allow(AclOperation.WRITE, TOPIC, name) for name in role.writes)
    yield from (allow(AclOperation.READ, GROUP, name) for name in role.groups)
    yield from (allow(AclOperation.DESCRIBE, GROUP, name) for name in ("reader", *role.watches))
    yield from (allow(AclOperation.DESCRIBE, TOPIC, WATCHED_TOPICS[name]) for name in role.watches)
    if role.transactions:
        yield allow(AclOperation.WRITE, ResourceType.TRANSACTIONAL_ID, role.transactions, prefixed)


@pytest.fixture(scope="module")
def secured(no_shared_broker, tmp_path_factory):
    """The rig, and a function that gives a user's settings file."""
    folder = tmp_path_factory.mktemp("secured")
    users = ROLES | {"limited": ROLES["ratings"]._replace(transactions=None)}
    with (
        SecureBroker(folder, users, WITH_ACLS) as broker,
        Rig(KafkaSettings(broker.address, partitions=2), folder) as rig,
        serving(lambda *_: (200, b'{"connection": "game.example.com:7777"}')) as webhook,
    ):
        ensure_topics(rig.kafka, SPECS)
        admin = AdminClient({"bootstrap.servers": broker.address})
        granted = [acl for user, role in users.items() for acl in acls(user, role)]
        for grant in admin.create_acls(granted).values():
            grant.result()

        def config_of(user, **wrong):
            config = folder / f"{user}{len(wrong)}.toml"
            properties = broker.client_properties(user) | wrong
            config.write_text(
                f'[allocator]\nsecret = "whsec_{"hook" * 8}"\nurl = "{webhook}"\n'
                f'[kafka]\nbrokers = "{broker.secure_address}"\n[kafka.properties]\n'
                + "".join(f'"{name}" = {json.dumps(value)}\n' for name, value in properties.items())
            )
            return config

        yield rig, config_of


def test_check_passes_each_role_and_names_the_rights_that_another_lacks(secured):
    _, config_of = secured
    for name in ROLES:
        assert missing(Settings.load(config_of(name)), [name]) == [], name
    lacking = missing(Settings.load(config_of("form")), ["ratings"])
    assert sorted(
        line.removeprefix("the right ").replace("evenmatch.", "") for line in lacking
    ) == [
        *(
            f"DescribeConfigs on topic {name}"
            for name in ("outcomes", "ratings", "ratings-changelog", "results")
        ),
        "Read on group ratings",
        *(f"Read on topic {name}" for name in ("ratings-changelog", "results", "settings")),
        *(
            f"Write on topic {name}"
            for name in ("outcomes", "ratings", "ratings-changelog", "results")
        ),
        "Write on transactional ids that start with ratings-",
    ]
    assert "the right Describe on topic evenmatch.tickets" in missing(
        Settings.load(config_of("game-server")), ["backend"]
    )


def test_each_role_works_with_its_rights(secured):
    rig, config_of = secured

    def start(user, *command, **wrong):
        arguments = [*command, "--config", str(config_of(user, **wrong))]
        rig.instances.append(Instance(arguments, rig.directory / f"{len(rig.instances)}.log"))
        return rig.instances[-1]

    debug = "--log-level", "debug"
    impostor = start("matcher", "run", "matcher", *debug, **{"sasl.password": "wrong-horse"})
    limited = start("limited", "run", "ratings", *debug)
    assert impostor.process.wait(60) == 2 and "cannot sign in" in impostor.log
    assert limited.process.wait(60) == 2 and "TRANSACTIONAL_ID_AUTHORIZATION" in limited.log

    api = Api(free_port(), "secret")
    (rig.directory / "gateway.key").write_text(api.key)
    for_gateway = f"--gateway-port={api.port}", f"--database={rig.directory / 'gateway.db'}"
    services = [start(name, "run", name, *debug, *for_gateway) for name in SERVICES]
    for instance in services:
        instance.wait_for_log("ready")
    sample = {"player": "a", "at": time.time(), "signals": {"utility_timing": 1}}
    for partition, name in enumerate("ab"):  # One of the two must be forwarded.
        rig.send("tickets", duelist(name), partition=partition)
        rig.send("results", win(name), partition=partition)
        rig.send("telemetry", sample, partition=partition)
    for name in ("tickets", "results", "telemetry"):
        rig.send(name, {"type": "nonsense"})
    with Client(Settings.load(config_of("game-server"))) as client:
        client.report_result(win("c"))
    expected = {"lobbies": 1, "ratings": 6, "form": 1, "dead-letters": 3}
    for name, count in expected.items():
        wait_for(lambda name=name, count=count: len(rig.entries(name)) >= count, name, 45)
    with Client(Settings.load(config_of("backend"))) as client:
        tickets = client.submit_many([duelist("c"), duelist("d"), duelist("e", pool="lonely")])
        assert tickets[0].connection(60) == "game.example.com:7777"
    api.post("/v1/tickets", duelist("f", pool="over HTTP"))
    api.reaches("f", "queued")
    commands = "viewer explain e", "viewer top --once", "replay replay tickets"
    commands += f"operator settings apply {rig.directory / 'live.toml'}", "operator erase a"
    commands += (f"backup backup {rig.directory / 'backup'}",)
    (rig.directory / "live.toml").write_text("[queues.new]")
    for command in [start(*each.split()) for each in commands]:
        assert command.process.wait(60) == 0, command.log
    assert [instance.end() for instance in services] == [0] * len(services)
    for instance in rig.instances:
        assert "hookhook" not in instance.log
        assert PASSWORD not in instance.log and "wrong-horse" not in instance.log
