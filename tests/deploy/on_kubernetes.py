"""A real API server takes the chart, and what it then holds is run as processes on real Kafka."""

import os
import re
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import yaml
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.kubernetes import ApiServer, Node
from tests.faults.rig import Rig, duelist, wait_for, win
from tests.gateway.harness import Api, Postgres
from tests.streams.http_server import serving

CHART = Path(__file__).parents[2] / "docker/chart"
RULES = yaml.safe_load((CHART / "alerts.yaml").read_text())
KINDS = "deployments,cronjobs,jobs,services,pdb,pvc,configmaps,secrets"
SERVICES = ("matcher", "ratings", "form", "allocator", "gateway")
FROM_PROMETHEUS = {"namespace", "job"}


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with ExitStack() as stack:
        server = ApiServer(tmp_path_factory.mktemp("kubernetes"), stack)
        strictest = (
            f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")
        )
        server.run("kubectl", "label", "namespace", "default", *strictest)
        server.run("kubectl", "create", "serviceaccount", "default")
        yield server


def install(kubernetes, values):
    kubernetes.run("helm", "upgrade", "--install", "evenmatch", CHART, "--values=-", given=values)
    return kubernetes.objects(KINDS)


def templates_in(objects):
    """By the part that each is for."""
    specs = (each.get("spec", {}) for each in objects.values())
    specs = (spec.get("jobTemplate", {}).get("spec", spec) for spec in specs)
    found = (spec["template"] for spec in specs if "template" in spec)
    return {template["spec"]["containers"][0]["name"]: template for template in found}


def admit(kubernetes, templates):
    """Only a pod is held to the namespace's security standard; what makes pods is just warned."""
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": template["spec"]}
        for name, template in templates.items()
    ]
    given = {"apiVersion": "v1", "kind": "List", "items": pods}
    kubernetes.run("kubectl", "create", "--dry-run=server", "--filename=-", given=given)
    for template in templates.values():
        [container] = template["spec"]["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}


def selected_by(selector, templates):
    labels = {name: each["metadata"]["labels"] for name, each in templates.items()}
    return [name for name, own in labels.items() if selector.items() <= own.items()]


def assert_alerts_name_real_series(containers):
    """Each must be there before anything has gone wrong, or its first rise would be missed."""
    pages = (each.get("metrics", "/metrics") for each in containers)
    families = (family for page in pages for family in text_string_to_metric_families(page))
    samples = [sample for family in families for sample in family.samples]
    for rule in RULES["groups"][0]["rules"]:
        grouped = set(re.search(r"by \((.*?)\)", rule["expr"])[1].split(", ")) - FROM_PROMETHEUS
        named = re.findall(r'(evenmatch_(?!service\b)\w+)(?:{(\w+)=~?"(.*?)"})?', rule["expr"])
        assert named, rule
        for name, label, values in named:
            served = [each.labels for each in samples if each.name == name]
            assert served and all(grouped <= labels.keys() for labels in served), name
            if label:
                assert set(values.split("|")) <= {labels[label] for labels in served}, name


def test_every_container_passes_its_probes_and_a_scheduled_backup_is_restored(
    kubernetes, kafka_settings, tmp_path
):
    with ExitStack() as stack:
        database = stack.enter_context(closing(Postgres())).new_database()
        hook = stack.enter_context(serving(lambda *_: (200, b'{"connection": "game:7777"}')))
        rig = stack.enter_context(Rig(kafka_settings.kafka, tmp_path))
        secrets = {"database": database, "api-key": "sesame", "hook": f"whsec_{'hook' * 8}"}
        literals = (f"--from-literal={key}={value}" for key, value in secrets.items())
        kubernetes.run("kubectl", "create", "secret", "generic", "evenmatch", *literals)

        def values_for(kafka):
            settings = (
                f'[allocator]\nurl = "{hook}"\nsecret = {{ env = "HOOK" }}\n'
                f'[kafka]\nprefix = "{kafka.prefix}"\npartitions = {kafka.partitions}\n'
            )
            hook_secret = {"HOOK": {"name": "evenmatch", "key": "hook"}}
            allocator = {"replicas": 2, "secretEnv": hook_secret, "secretFiles": ["evenmatch"]}
            return {"brokers": kafka.brokers, "settings": settings, "allocator": allocator}

        objects = install(kubernetes, values_for(rig.kafka))
        admit(kubernetes, templates := templates_in(objects))
        assert templates.keys() == {*SERVICES, "backup"}
        ours = str([each for (kind, _), each in objects.items() if kind != "Secret"])
        assert not any(secret in ours for secret in secrets.values())
        for name in SERVICES:
            budget = objects["PodDisruptionBudget", f"evenmatch-{name}"]["spec"]
            assert selected_by(budget["selector"]["matchLabels"], templates) == [name]
        front = objects["Service", "evenmatch-gateway"]["spec"]
        assert selected_by(front["selector"], templates) == ["gateway"]

        node = stack.enter_context(Node(tmp_path, objects))
        services = {name: node.start(templates[name]) for name in SERVICES}
        for name, service in services.items():
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                wait_for(lambda s=service, probe=probe: s.passes(probe), f"{name}'s {probe}")
        wait_for(
            lambda: "open_tickets{" in services["matcher"].get("metrics", "/metrics"), "gauges"
        )
        assert_alerts_name_real_series(services.values())
        api = Api(services["gateway"].ports[front["ports"][0]["targetPort"]], "sesame")
        for name in ("ann", "bob"):
            api.post("/v1/tickets", duelist(name))
        api.post("/v1/results", win("m"))
        api.reaches("ann", "assigned")
        wait_for(lambda: len(rig.read("ratings")) == 2, "ratings")

        (volume := tmp_path / "evenmatch-backups").mkdir()
        for name, days in {"recentZ.backup": 5, "oldZ.backup": 7, "by-hand.backup": 99}.items():
            (volume / name).touch()
            os.utime(volume / name, (time.time() - days * 86_400,) * 2)
        node.start(templates["backup"]).ends_well()
        made, *kept = sorted(file.name for file in volume.iterdir())
        assert kept == ["by-hand.backup", "recentZ.backup"]
        for service in services.values():
            service.process.terminate()

        kafka = replace(rig.kafka, prefix=f"{rig.kafka.prefix}new.", partitions=3)
        node.objects = objects = install(
            kubernetes, values_for(kafka) | {"restore": {"file": made}}
        )
        replicas = [objects["Deployment", f"evenmatch-{n}"]["spec"]["replicas"] for n in SERVICES]
        assert not any(replicas) and objects["CronJob", "evenmatch-backup"]["spec"]["suspend"]
        admit(kubernetes, templates := {"restore": templates_in(objects)["restore"]})
        for container in [node.start(templates["restore"]), *services.values()]:
            container.ends_well()
        restored = stack.enter_context(Rig(kafka, tmp_path)).read("ratings")
        assert sorted(map(str, restored)) == sorted(map(str, rig.read("ratings")))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"settings": '[kafka.properties]\n"sasl.password" = "sesame"'}, "spells out a secret"),
        ({"matcher": {"replica": 3}}, "replica"),
        ({"gateway": {"secretEnv": {"EVENMATCH_API_KEY": "sesame"}}}, "EVENMATCH_API_KEY"),
        ({"backup": {"keepDays": 0}}, "keepDays"),
    ],
)
def test_values_that_would_do_harm_are_refused(kubernetes, values, cause):
    done = kubernetes.attempt("helm", "template", CHART, "--values=-", given=values)
    assert done.returncode and cause in done.stderr


def test_prometheus_operator_is_given_the_alerts_and_the_services_ports(kubernetes):
    values = {"monitoring": {"enabled": True}}
    rendered = kubernetes.run("helm", "template", CHART, "--values=-", given=values)
    objects = {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(rendered)}
    specs = {kind: each.get("spec") for (kind, _), each in objects.items()}
    assert specs["PrometheusRule"] == RULES
    [endpoint], templates = specs["PodMonitor"]["podMetricsEndpoints"], templates_in(objects)
    scraped = [
        name
        for name in selected_by(specs["PodMonitor"]["selector"]["matchLabels"], templates)
        for port in templates[name]["spec"]["containers"][0].get("ports", [])
        if port["name"] == endpoint["port"]
    ]
    assert scraped == ["matcher", "ratings", "form", "gateway"]
