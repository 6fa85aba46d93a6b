"""Real services on topics of their own, and the CPU time that they take. That needs Linux."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from confluent_kafka.admin import AdminClient

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.connection import admin_config
from evenmatch.streams.services.supervisor import REPORT_INTERVAL_SEC
from tests.gateway.harness import KEYS, Api, Site, free_port, fresh

HEADERS = f"Host: localhost\r\nAuthorization: Bearer {KEYS['service']}\r\n"
NO_RATE_LIMIT = "[gateway]\nrequests_per_sec = 1000000"
PARTITIONS = 4
_TICKS_PER_SEC = os.sysconf("SC_CLK_TCK")


@contextmanager
def fresh_site(brokers: str, toml: str) -> Iterator[Site]:
    kafka = KafkaSettings(brokers, fresh("bench") + ".", partitions=PARTITIONS)
    with tempfile.TemporaryDirectory() as folder, Site(kafka, folder, toml) as site:
        try:
            yield site
        finally:
            for each in site.running:
                each.kill()
            admin = AdminClient(admin_config(kafka))
            own = [name for name in admin.list_topics().topics if name.startswith(kafka.prefix)]
            for deleted in admin.delete_topics(own).values():
                deleted.result()


class Services:
    """One `evenmatch run` that has a gateway among its services."""

    def __init__(
        self, site: Site, *names: str, database: str, python: str = sys.executable
    ) -> None:
        self._metrics = Api(free_port())
        arguments = *names, f"--http-port={self._metrics.port}"
        running = site.run(*arguments, database=database, python=python).ready()
        self.port, self.api, self.pid = running.port, running.api, running.process.pid

    def metric(self, name: str) -> dict[str, float]:
        """By service, from reports made after this call."""
        time.sleep(2 * REPORT_INTERVAL_SEC)
        text = self._metrics.get("/metrics").decode()
        found = re.findall(rf'^{name}{{.*\bservice="(\w+)".*}} (\S+)$', text, re.MULTILINE)
        return {service: float(value) for service, value in found}

    def cpu_sec(self) -> dict[str, float]:
        return self.metric("process_cpu_seconds_total")


def family_cpu_sec(pid: int) -> float:
    """Of a process and all that descend from it, whether or not they have ended."""
    return sum(_ticks_by_descendant(pid).values()) / _TICKS_PER_SEC


def family_bytes(pid: int) -> int:
    """Their resident memory. A page that several share, as PostgreSQL's do, counts once."""
    total = 0
    for each in _ticks_by_descendant(pid):
        with suppress(OSError):
            found = re.search(
                r"^Pss: +(\d+) kB", Path(f"/proc/{each}/smaps_rollup").read_text(), re.M
            )
            total += int(found[1]) * 1024 if found else 0
    return total


def machine_cpu_sec() -> float:
    """All the time that any core was not idle."""
    user, nice, system, _idle, _disk, *rest = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + sum(rest)) / _TICKS_PER_SEC


def _ticks_by_descendant(pid: int) -> dict[int, int]:
    ticks, children = {}, {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            ticks[own := int(path.parent.name)] = sum(map(int, fields[11:15]))
            children.setdefault(int(fields[1]), []).append(own)
    family = [pid]
    for each in family:
        family += children.get(each, ())
    return {each: ticks[each] for each in family}
