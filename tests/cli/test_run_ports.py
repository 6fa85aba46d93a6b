"""The ports of `evenmatch run`, beside the variables that Kubernetes sets for each Service."""

import pytest
from click.testing import CliRunner

from evenmatch.cli import run

LINK = "tcp://10.96.0.7:80"


@pytest.fixture
def start(monkeypatch):
    ports = {}
    monkeypatch.setattr(
        "evenmatch.gateway.service.services", lambda *given: ports.update(gateway=given[3]) or {}
    )
    monkeypatch.setattr(
        "evenmatch.streams.services.supervisor.supervise",
        lambda *given: ports.update(http=given[3]),
    )
    return lambda *flags, **env: (CliRunner().invoke(run.command, flags, env=env).exit_code, ports)


def test_a_services_address_counts_as_no_port(start):
    started = start("gateway", EVENMATCH_GATEWAY_PORT=LINK, EVENMATCH_HTTP_PORT=LINK)
    assert started == (0, {"gateway": 8080, "http": None})


def test_a_number_counts(start):
    started = start("gateway", EVENMATCH_GATEWAY_PORT="0", EVENMATCH_HTTP_PORT="9400")
    assert started == (0, {"gateway": 0, "http": ("127.0.0.1", 9400)})


@pytest.mark.parametrize("port", [LINK, "http", "65536", "-1", "0"])
def test_anything_else_is_refused(start, port):
    code, ports = start(f"--http-port={port}")
    assert code != 0 and ports == {}
