"""Topics of a benchmark's own, and services that run on them as a user's would."""

import os
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from confluent_kafka import OFFSET_BEGINNING, Message
from confluent_kafka.admin import AdminClient

from bench.speed.measure import Workshop, evenmatch_command, python_command
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.wire import SINGLE_OBJECT
from evenmatch.schemas.wire_schemas import OwnSchema
from evenmatch.streams.cluster.connection import admin_config
from evenmatch.streams.cluster.groupless import GrouplessConsumer
from evenmatch.streams.cluster.topics import ensure_topics
from evenmatch.streams.loop.cluster import Cluster

PARTITIONS = 12
PATIENCE_SEC = 600
_PRINT_SCHEMA = """
import importlib.resources, sys
print(importlib.resources.files("evenmatch.schemas").joinpath(sys.argv[1] + ".avsc").read_text())
"""


class Deployment:
    """On leaving, its services are stopped and its topics deleted."""

    def __init__(self, workshop: Workshop, toml: str = "") -> None:
        self.prefix = f"bench-{uuid.uuid4().hex[:8]}."
        self.config = workshop.folder / f"{self.prefix}toml"
        self.config.write_text(
            f'{toml}\n[kafka]\nbrokers = "{workshop.brokers}"\nprefix = "{self.prefix}"\n'
            f"partitions = {PARTITIONS}\n"
        )
        self.settings = Settings.load(self.config)
        self.kafka = self.settings.kafka
        self._services: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        ensure_topics(self.kafka)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        admin = AdminClient(admin_config(self.kafka))
        ours = [name for name in admin.list_topics(timeout=30).topics if self.prefix in name]
        for deleted in admin.delete_topics(ours).values():
            deleted.result()

    def start(self, python: str, service: str) -> int:
        """Gives the id of its process, once it is ready."""
        log_file = self.config.with_suffix(f".{service}.log")
        with log_file.open("wb") as log:
            command = evenmatch_command(python, "run", service, "--config", self.config)
            self._services.append(process := subprocess.Popen(command, stderr=log))
        for _ in waiting(f"the {service} to be ready"):
            if '"message": "ready"' in log_file.read_text():
                break
            if process.poll() is not None:
                raise SystemExit(f"the {service} failed:\n{log_file.read_text()}")
        return process.pid

    def stop(self) -> None:
        while self._services:
            process = self._services.pop()
            process.terminate()
            process.wait()

    def read(self, name: str) -> Iterator[Message]:
        """All that has been committed to a topic."""
        topic = self.prefix + name
        ends = Cluster(self.kafka).offsets(topic, range(PARTITIONS), "stable")
        spans = {(topic, number): range(OFFSET_BEGINNING, end) for number, end in ends.items()}
        with closing(GrouplessConsumer.connect(self.kafka)) as consumer:
            for _, fetched in consumer.read_spans(spans):
                yield from fetched.messages


def waiting(what: str) -> Iterator[None]:
    """Yields every hundredth of a second, and gives up in the end."""
    deadline = time.monotonic() + PATIENCE_SEC
    while time.monotonic() < deadline:
        yield
        time.sleep(0.01)
    raise SystemExit(f"waited {PATIENCE_SEC} s for {what}")


def encoded_for(python: str, kind: str, records: Sequence[dict[str, Any]]) -> list[bytes]:
    """Under the schema of that Python's evenmatch: a later one would be slower for it to read."""
    schema = _schema_of(python, kind)
    header = SINGLE_OBJECT + schema.fingerprint
    return [schema.write(parse_record(fields, kind), header) for fields in records]


@cache
def _schema_of(python: str, kind: str) -> OwnSchema:
    command = python_command(python, "-c", _PRINT_SCHEMA, kind)
    return OwnSchema(subprocess.check_output(command, text=True))


def cpu_sec_of(pid: int) -> float:
    """What a running process has used so far. NaN where there is no /proc."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return float("nan")
