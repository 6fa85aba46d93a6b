"""Writes to Kafka from the event loop, and refuses at once while Kafka is down."""

import asyncio
from collections.abc import Sequence

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from evenmatch.gateway.handover import Handover, settle
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import Record
from evenmatch.schemas.settings import Settings
from evenmatch.streams.client.session import Session
from evenmatch.streams.cluster.connection import ClusterError, admin_config

PROBE_INTERVAL_SEC = 0.25
PROBE_SEC = 1.5
# A write that has had no answer by now is given up, so that it cannot surface long after its 503.
WRITE_MS = 4000
_DOWN = "Kafka cannot be reached"


class Outbox:
    def __init__(self, settings: Settings) -> None:
        kafka = settings.kafka
        hurried = replace(kafka, properties={"message.timeout.ms": WRITE_MS, **kafka.properties})
        self.is_up = True
        self._session = Session(replace(settings, kafka=hurried))
        self._has_registry = kafka.registry is not None
        self._admin = AdminClient(admin_config(kafka))
        self._loop = asyncio.get_running_loop()
        self._unanswered: set[asyncio.Future[None]] = set()
        self._handover = Handover()

    def require_kafka(self) -> None:
        if not self.is_up:
            raise ClusterError(_DOWN)

    async def send(self, records: Sequence[Record]) -> None:
        """Returns once Kafka has them all."""
        self.require_kafka()
        if self._has_registry:  # Encoding may have to ask it for an id.
            encoded = await asyncio.to_thread(self._session.encode, records)
        else:
            encoded = self._session.encode(records)
        receipt, unwritten = self._loop.create_future(), len(encoded)

        def hear(error: EvenmatchError | None) -> None:
            """On the sender's thread, once for each record."""
            nonlocal unwritten
            if error is None:
                unwritten -= 1
            if error is not None or not unwritten:
                self._handover.give(receipt, error)

        offer = self._session.sender.offer
        self._unanswered.add(receipt)
        try:
            for record in encoded:
                if not offer(record, hear):
                    raise RefusalError(429, "too many writes are waiting for Kafka")
            if encoded:
                await receipt
        finally:
            self._unanswered.remove(receipt)
            receipt.cancel()  # No one is left to hear of a fault.

    async def watch(self) -> None:
        while True:
            try:
                topic = self._session.topics.tickets
                await asyncio.to_thread(self._admin.list_topics, topic, PROBE_SEC)
                self.is_up = True
            except KafkaException:
                self.is_up = False
                for receipt in self._unanswered:
                    settle(receipt, ClusterError(_DOWN))
            self._admin.poll(0)
            await asyncio.sleep(PROBE_INTERVAL_SEC)

    async def close(self) -> None:
        await asyncio.to_thread(self._session.close)
