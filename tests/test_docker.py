"""What can be checked of docker/ without a Docker engine."""

import json
import os
import re
import subprocess
import sys
import tomllib
import urllib.request
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from evenmatch.schemas.settings import Settings
from evenmatch.streams.broker.runtime import free_ports
from tests.container import IMAGE
from tests.faults.rig import MAIN, Rig, duelist, wait_for

ROOT = Path(__file__).parents[1]
DOCKER = ROOT / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
SET_BY_PROMETHEUS_OPERATOR = ("job", "namespace", "service", "pod", "container", "endpoint")
OURS = [name for name, service in SERVICES.items() if "build" in service]


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)


def test_mounted_files_exist_and_parse():
    mounts = [
        mount.split(":")[0] for each in SERVICES.values() for mount in each.get("volumes", [])
    ]
    readers = {".toml": Settings.from_toml, ".yaml": yaml.safe_load, ".json": json.loads}
    for file in (DOCKER / mount for mount in mounts if mount.startswith(".")):
        assert readers[file.suffix](file.read_text())


def test_the_image_is_not_root_and_its_context_holds_the_whole_package():
    *_, user = re.findall(r"^USER (.*)", (DOCKER / "Dockerfile").read_text(), re.MULTILINE)
    assert int(user) > 0
    ignores = (DOCKER / "Dockerfile.dockerignore").read_text()
    admitted = set(re.findall(r"^!(.*)", ignores, re.MULTILINE))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert admitted >= set(project["tool"]["setuptools"]["package-dir"].values())
    assert [name for name in admitted if not (ROOT / name).exists()] == []


def test_the_whole_stack_comes_back_after_a_reboot():
    assert {service.get("restart") for service in SERVICES.values()} == {"unless-stopped"}


def test_the_chart_has_the_packages_version():
    chart = yaml.safe_load((DOCKER / "chart/Chart.yaml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == project["version"]


def test_the_stack_runs_the_kafka_that_the_tests_do():
    assert SERVICES["kafka"]["image"] == IMAGE


def test_prometheus_scrapes_each_service_on_its_port():
    [job] = yaml.safe_load((DOCKER / "prometheus.yaml").read_text())["scrape_configs"]
    [lookup] = job["dns_sd_configs"]
    assert lookup["names"] == OURS == [SERVICES[name]["command"][1] for name in OURS]
    assert {SERVICES[n]["environment"]["EVENMATCH_HTTP_PORT"] for n in OURS} == {
        str(lookup["port"])
    }


def test_the_health_check_passes_and_the_dashboard_names_real_metrics(kafka_settings, tmp_path):
    service, [port, api_port] = SERVICES["gateway"], free_ports(2)
    with Rig(kafka_settings.kafka, tmp_path, (DOCKER / "evenmatch.toml").read_text()) as rig:
        here = {
            "EVENMATCH_BROKERS": rig.kafka.brokers,
            "EVENMATCH_CONFIG": str(rig.config),
            "EVENMATCH_HTTP_HOST": "127.0.0.1",
            "EVENMATCH_HTTP_PORT": str(port),
            "EVENMATCH_GATEWAY_HOST": "127.0.0.1",
            "EVENMATCH_GATEWAY_PORT": str(api_port),
        }
        assert here.keys() == service["environment"].keys()
        check = [sys.executable, *service["healthcheck"]["test"][2:]]
        env = os.environ | here | {"XDG_STATE_HOME": str(tmp_path)}

        def healthy():
            return subprocess.run(check, env=env, capture_output=True).returncode == 0

        def served():
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
                families = text_string_to_metric_families(page.read().decode())
            return {sample.name: sample.labels for each in families for sample in each.samples}

        assert not healthy()
        with subprocess.Popen([sys.executable, "-c", MAIN, "run", *OURS], env=env) as process:
            try:
                request = duelist("ask", backfill={"lobby_id": "running"}, pool="other")
                rig.send("tickets", duelist("ann"), duelist("bob"), request)
                rig.send("tickets", duelist("cho", pool="other"))
                wait_for(lambda: rig.read("lobbies") and rig.read("backfills"), "a lobby")
                wait_for(healthy, "health")
                counted = {"evenmatch_lobbies_total", "evenmatch_backfills_total"}
                wait_for(lambda: counted <= served().keys(), "metrics")
                metrics = served()
            finally:
                process.terminate()

    panels = json.loads((DOCKER / "grafana/dashboard.json").read_text())["panels"]
    for target in (target for panel in panels for target in panel["targets"]):
        [name] = set(re.findall(r"evenmatch_\w+", target["expr"])) - {"evenmatch_service"}
        grouped = set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", target["expr"]))))
        assert grouped.isdisjoint(SET_BY_PROMETHEUS_OPERATOR), target
        assert grouped <= metrics[name].keys(), target
        assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= grouped
