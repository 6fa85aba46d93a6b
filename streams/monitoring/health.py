"""`/metrics`, `/healthz` and `/readyz`, for all the services of one `evenmatch run`."""

import json
import socket
import time
from collections.abc import Callable, Iterable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, NamedTuple

from prometheus_client import Metric, generate_latest

from evenmatch.schemas.errors import EvenmatchError

# Well above the longest wait for Kafka, so that an outage does not get the process restarted.
HUNG_SEC = 300.0
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Report(NamedTuple):
    ready: bool
    turned_at: float  # By `time.monotonic`, which the processes of one machine share.
    metrics: list[Metric]


class _Merged:
    """Every service's metrics as one collector, told apart by labels."""

    def __init__(self, reports: Mapping[str, Report]) -> None:
        self._reports = reports

    def collect(self) -> Iterable[Metric]:
        ready = Metric("evenmatch_ready", "1 if the service has joined and restored.", "gauge")
        merged = {ready.name: ready}
        for service, report in self._reports.items():
            # Prometheus Operator overwrites `service` with the name of the Kubernetes Service.
            whose = {"service": service, "evenmatch_service": service}
            ready.add_sample(ready.name, whose, float(report.ready))
            for family in report.metrics:
                blank = Metric(family.name, family.documentation, family.type)
                into = merged.setdefault(family.name, blank)
                for sample in family.samples:
                    into.add_sample(sample.name, sample.labels | whose, sample.value)
        return merged.values()


def answer(path: str, reports: Mapping[str, Report]) -> tuple[int, str, bytes]:
    """The status, content type and body for a path."""
    if path == "/metrics":
        return 200, _METRICS_TYPE, generate_latest(_Merged(reports))
    if path == "/healthz":
        now = time.monotonic()
        checks = {name: now - each.turned_at < HUNG_SEC for name, each in reports.items()}
    elif path == "/readyz":
        checks = {name: each.ready for name, each in reports.items()}
    else:
        return 404, "text/plain", b"Try /metrics, /healthz or /readyz.\n"
    return 200 if all(checks.values()) else 503, "application/json", json.dumps(checks).encode()


def serve(host: str, port: int, reports: Callable[[], Mapping[str, Report]]) -> ThreadingHTTPServer:
    """Answers from a background thread until the process ends or the server is shut down."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            self.wfile.write(self._begin())

        def do_HEAD(self) -> None:
            self._begin()

        def _begin(self) -> bytes:
            status, kind, body = answer(self.path.partition("?")[0], reports())
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def log_message(self, format: str, *args: Any) -> None:
            """Probes would drown the log."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, request: Any, client_address: Any) -> None:
            """A client that hangs up is no news."""

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise EvenmatchError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    Thread(target=server.serve_forever, name="http", daemon=True).start()
    return server
