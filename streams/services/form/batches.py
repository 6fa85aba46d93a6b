"""Faust's consumer, changed to hand its agent whole fetches.

Faust spends far longer on each event than form spends on each sample, so one event carries all
that a fetch brought from a partition. Offsets are then ours to commit, which also lets us wait
for outputs first; Faust would commit past a write that failed.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from typing import Any, TypeVar

from aiokafka.consumer import fetcher
from aiokafka.errors import KafkaError
from faust.transport.drivers import aiokafka
from faust.types import TP, ConsumerMessage, Message
from mode.threads import WorkerThread

from evenmatch.streams.cluster.deadlines import log_giving_up

# Under our own name, Faust would narrate every step at `info`.
_FAUST_LOG = logging.getLogger("faust.form")
# aiokafka waits for ever for a coordinator, and Faust has only two workers for all such calls.
CALL_SEC = 15.0
# A fetch costs as much as hundreds of samples, so the broker holds it until either is reached.
_FETCH_BYTES, _FETCH_WAIT_MS = 256 * 1024, 200

_T = TypeVar("_T")


async def _within_deadline(name: str, call: Awaitable[_T], otherwise: _T) -> _T:
    try:
        return await asyncio.wait_for(call, CALL_SEC)
    except TimeoutError:
        log_giving_up(name, CALL_SEC)
        return otherwise


class _DaemonThread(WorkerThread):
    """Faust's own would keep the process from ending for as long as Kafka is out of reach."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class _RecordsAsParsed(fetcher.PartitionRecords):  # type: ignore[misc]
    """Gives the records that aiokafka parses in C, which have all the fields that we read.

    aiokafka would copy each into a Python object, at more cost than scoring its sample.
    """

    def __iter__(self) -> Any:
        return self._records_iterator

    def _consumer_record(self, _: object, record: _T) -> _T:
        return record


class _ConsumerThread(aiokafka.AIOKafkaConsumerThread):
    Worker = _DaemonThread
    logger = _FAUST_LOG

    def _create_worker_consumer(self, *arguments: Any, **options: Any) -> Any:
        # aiokafka has no hook for this, and nothing else in our processes consumes through it.
        fetcher.PartitionRecords = _RecordsAsParsed
        # Faust skips aborted records only for an app that uses transactions itself.
        self.consumer.in_transaction = True
        try:
            consumer = super()._create_worker_consumer(*arguments, **options)
        finally:
            self.consumer.in_transaction = False
        # Faust has no setting for these.
        consumer._fetch_min_bytes, consumer._fetch_max_wait_ms = _FETCH_BYTES, _FETCH_WAIT_MS
        return consumer

    async def _fetch_records(self, *arguments: Any, **options: Any) -> Any:
        return await _within_deadline("fetch", super()._fetch_records(*arguments, **options), {})

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        """One that lands late does no harm: the outputs were written before it was sent."""
        return await _within_deadline("commit", self._try_to_commit(offsets), False)

    async def _try_to_commit(self, offsets: Mapping[TP, int]) -> bool:
        """Faust crashes on a commit that loses a race with a rebalance. A repeat does no harm."""
        try:
            await self._ensure_consumer().commit(
                {aiokafka.ensure_aiokafka_TP(tp): offset for tp, offset in offsets.items()}
            )
        except KafkaError as error:
            _FAUST_LOG.warning("offsets were not committed", extra={"cause": str(error)})
            return False
        return True

    async def on_thread_stop(self) -> None:
        try:
            await super().on_thread_stop()
        except asyncio.CancelledError:
            # aiokafka lets this out if a fetch is waiting to be retried, and Faust would then wait
            # a minute for a thread that has died.
            await self._ensure_consumer()._client.close()


class BatchConsumer(aiokafka.Consumer):
    logger = _FAUST_LOG
    # Makes outputs durable, and returns the offsets that may then be committed.
    settle: Callable[[], Mapping[TP, int]]
    # Reads on from these offsets with another client.
    read_from: Callable[[Mapping[int, int | None]], Mapping[int, list[Any]]]

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        # A short wait, because a rebalance and a stop both have to sit it out.
        async for tp, message in super().getmany(timeout=0.2):
            yield tp, message

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        try:
            return await super()._getmany(active_partitions, timeout)
        except UnicodeDecodeError:
            return await self._read_past_bad_header(set(active_partitions or ()))

    async def _read_past_bad_header(self, tps: set[TP]) -> dict[TP, list[Any]]:
        """aiokafka drops a whole fetch, time after time, over a header name that is not UTF-8."""
        rebalances = self.app.rebalancing_count
        starts = {tp.partition: self._read_offset[tp] for tp in tps}
        read = await asyncio.to_thread(self.read_from, starts)
        if self.app.rebalancing or self.app.rebalancing_count != rebalances:
            return {}
        records = {tp: read[tp.partition] for tp in tps if read.get(tp.partition)}
        await self.seek_wait({tp: fetched[-1].offset + 1 for tp, fetched in records.items()})
        # Faust drops an event from before its last seek.
        self._read_offset.update({tp: starts[tp.partition] for tp in records})
        return records

    def _new_consumer_thread(self) -> aiokafka.AIOKafkaConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        return ConsumerMessage(
            tp.topic,
            tp.partition,
            record[-1].offset,
            timestamp=0.0,
            timestamp_type=0,
            headers=None,
            key=None,
            value=record,
            checksum=None,
            serialized_value_size=0,
            tp=tp,
            generation_id=self.app.consumer_generation_id,
        )

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        offsets = self.settle()
        return await self._commit(offsets) if offsets else False

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would log an idle partition as an error."""


class WholeFetches:
    """Faust's scheduler: the order in which fetched records go to agents."""

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, list[Any]]]:
        return ((tp, fetched) for tp, fetched in records.items() if fetched)
