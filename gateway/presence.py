"""Which services have a process, by Kafka's consumer groups."""

import time
from contextlib import suppress
from math import inf
from threading import Lock, Thread

from confluent_kafka import KafkaException

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.loop.cluster import Cluster

SERVICES = ("matcher", "ratings", "form", "allocator")
LOOK_SEC = 1.0
# An answer is trusted for this long: nobody looks while no console is open.
TRUSTED_SEC = 15.0


class Presence:
    """Looks in the background, and only while someone asks, so that asking never waits."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._cluster: Cluster | None = None
        self._looking = Lock()
        self._looked_at = -inf
        self._absent: set[str] = set()

    def absent(self) -> set[str]:
        """Those known to have no process. Without the right to describe its group, none is."""
        age_sec = time.monotonic() - self._looked_at
        if age_sec > LOOK_SEC and self._looking.acquire(blocking=False):
            Thread(target=self._look, name="evenmatch-presence", daemon=True).start()
        return self._absent if age_sec < TRUSTED_SEC else set()

    def _look(self) -> None:
        try:
            cluster = self._cluster = self._cluster or Cluster(self._kafka)
            absent = set()
            for service in SERVICES:
                with suppress(KafkaException, EvenmatchError):
                    if not cluster.group_size(self._kafka.prefix + service):
                        absent.add(service)
            self._absent, self._looked_at = absent, time.monotonic()
        finally:
            self._looking.release()
