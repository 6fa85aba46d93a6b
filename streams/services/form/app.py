"""The Faust app: one agent, and what it does when partitions come and go."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

import faust
from confluent_kafka import KafkaException
from faust.app.base import BootStrategy
from faust.types import TP

from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import refuse_if_denied
from evenmatch.streams.services.form.batches import BatchConsumer, WholeFetches
from evenmatch.streams.services.form.credentials import faust_credentials
from evenmatch.streams.services.form.partitions import Incoming, Partitions, Stats
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError

log = logging.getLogger("evenmatch.form")

SESSION_TIMEOUT_MS = 8000
RETRY_SEC = 1.0
FLUSH_SEC = 3.0
_TICK_SEC = 1.0
_WATCH_SEC = 0.05
_RECORDS_PER_FETCH = 5000


class _WithoutProducer(BootStrategy):
    enable_kafka_producer = False


class FormApp(faust.App):
    """Baselines are not in a Faust table: its recovery can hang, and it ignores failed writes."""

    BootStrategy = _WithoutProducer
    logger = logging.getLogger("faust.form")

    def __init__(self, settings: Settings, work: Partitions, stats: Stats, ready: Event) -> None:
        kafka = settings.kafka
        self._session_sec = float(kafka.properties.get("session.timeout.ms", SESSION_TIMEOUT_MS))
        self._session_sec /= 1000
        addresses = [part.strip().rpartition("://")[2] for part in kafka.brokers.split(",")]
        super().__init__(
            f"{kafka.prefix}form",
            loop=asyncio.get_running_loop(),
            broker=[f"kafka://{address}" for address in addresses if address],
            broker_credentials=faust_credentials(kafka),
            broker_client_id=str(kafka.properties.get("client.id", "evenmatch")),
            broker_session_timeout=self._session_sec,
            broker_request_timeout=max(90.0, self._session_sec),
            broker_heartbeat_interval=0.5,
            broker_commit_interval=1.0,
            broker_max_poll_records=_RECORDS_PER_FETCH,
            ConsumerScheduler=WholeFetches,
            # Otherwise BROKER_URL and the like, set for another program, would override these.
            env_prefix="EVENMATCH_FAUST_",
            stream_buffer_maxsize=16,
            stream_recovery_delay=0,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        self._work, self._stats, self._ready = work, stats, ready
        self._telemetry = Topics(kafka).telemetry
        # The group's generation that our partitions belong to, or None during a rebalance.
        self._generation: int | None = None
        self._last_generation: int | None = None
        self._assigned: set[int] = set()
        self._loading: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        telemetry = self.topic(
            self._telemetry, key_serializer="raw", value_serializer="raw", acks=False
        )
        self.agent(telemetry, name="form")(self._read_form)
        self.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]
        self.on_partitions_revoked.connect(self._on_revoked)

    async def serve(self, stop: Event, on_failure: Callable[[BaseException], None]) -> None:
        """A failure is told at once, and raised when Faust has stopped, which can take long."""
        starting = asyncio.create_task(self.start())
        next_tick = 0.0
        while not (stop.is_set() or self._failure or self.crashed):
            if starting.done() and starting.exception():
                break
            await asyncio.sleep(_WATCH_SEC)
            if time.monotonic() >= next_tick:
                next_tick = time.monotonic() + _TICK_SEC
                with self._failing_loudly():
                    self._tick()
        failure = self._failure or self.crash_reason or (starting.done() and starting.exception())
        if failure:
            self._ready.clear()
            on_failure(failure)
        else:
            self._pause()
        self._generation = None
        try:
            await self.stop()
        except Exception as error:
            # After a crash, Faust trips over its own closed parts. The first cause is the news.
            log.debug("Faust did not stop cleanly", exc_info=error)
        if failure := failure or self._failure:
            raise failure

    async def _read_form(self, stream: Any) -> None:
        async for event in stream.events():
            message = event.message
            with self._failing_loudly():
                await self._take(message.generation_id, message.partition, message.value)

    async def _take(self, generation: int, partition: int, records: list[Incoming]) -> None:
        """What is dropped here was not committed, and comes again to the partition's next owner."""
        while generation == self.consumer_generation_id and not (self._failure or self.should_stop):
            if generation != self._generation or not self._ready.is_set():
                await asyncio.sleep(_WATCH_SEC)
                continue
            try:
                self._work.take(partition, records)
                return
            except SchemaUnavailableError as error:
                log.warning("waiting for a schema", extra={"cause": str(error)})
                await asyncio.sleep(RETRY_SEC)

    async def _on_assigned(self, _: Any, assigned: set[TP], **__: Any) -> None:
        numbers, generation = {tp.partition for tp in assigned}, self.consumer_generation_id
        # Across a generation that we missed, someone else may have had our partitions.
        kept = numbers if self._last_generation == generation - 1 else set()
        self._work.held = {n: held for n, held in self._work.held.items() if n in kept}
        self._generation = self._last_generation = generation
        self._assigned, self._stats.partitions = numbers, len(numbers)
        self._start_loading()

    def _start_loading(self) -> None:
        if self._loading:
            self._loading.cancel()
        self._loading = asyncio.create_task(self._load(self._assigned - self._work.held.keys()))

    async def _load(self, numbers: set[int]) -> None:
        generation, began = self._generation, time.monotonic()

        def wanted() -> bool:
            self._stats.last_beat = time.monotonic()
            return self._generation == generation

        with self._failing_loudly():
            while wanted() and not numbers <= self._work.held.keys():
                try:
                    loaded = await asyncio.to_thread(self._work.load, numbers, wanted)
                    self._work.held |= loaded if wanted() else {}
                except KafkaException as error:
                    refuse_if_denied(error.args[0])
                    log.warning("cannot load baselines yet", extra={"cause": error.args[0].str()})
                    await asyncio.sleep(RETRY_SEC)
            if wanted():
                self._ready.set()
                seconds = round(time.monotonic() - began, 2)
                log.info(
                    "restored", extra={"partitions": sorted(self._work.held), "seconds": seconds}
                )

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        self._pause()

    def _pause(self) -> None:
        self._ready.clear()
        self._generation = None
        with self._failing_loudly():
            self._drop_if_stalled()
            self._work.hand_over()
            self._work.flush(FLUSH_SEC)

    def _tick(self) -> None:
        if self._drop_if_stalled() and self._generation is not None:
            self._start_loading()
        self._stats.last_beat = time.monotonic()
        if self._ready.is_set():
            self._work.tick()

    def _drop_if_stalled(self) -> bool:
        """After a freeze, what we hold may be older than what a new owner has stored."""
        if time.monotonic() - self._stats.last_beat <= self._session_sec or not self._work.held:
            return False
        log.warning("stood still for longer than a session; loading baselines again")
        self._ready.clear()
        self._work.held = {}
        return True

    def _settle(self) -> dict[TP, int]:
        with self._failing_loudly():
            if not self._failure:
                settled = self._work.settle(FLUSH_SEC)
                return {TP(self._telemetry, number): end for number, end in settled.items()}
        return {}

    @contextmanager
    def _failing_loudly(self) -> Iterator[None]:
        """Faust would log an error, skip the records that caused it, and carry on."""
        try:
            yield
        except Exception as error:
            self._failure = self._failure or error

    def _new_consumer(self) -> BatchConsumer:
        consumer = BatchConsumer(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            beacon=self.beacon,
            loop=self.loop,
        )
        consumer.settle, consumer.read_from = self._settle, self._work.read_from
        return consumer

    def _create_directories(self) -> None:
        """Nothing is kept on disk."""
