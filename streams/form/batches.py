"""Faust's consumer, changed to hand its agent whole fetches.

Faust spends far longer on each event than form spends on each sample, so one event carries all
that a fetch brought from a partition. Offsets are then ours to commit, which also lets us wait
for outputs first; Faust would commit past a write that failed.
"""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

from faust.transport.drivers import aiokafka
from faust.types import TP, Message
from mode.threads import WorkerThread


class _DaemonThread(WorkerThread):
    def start(self) -> None:
        self.daemon = True
        super().start()


class BatchConsumer(aiokafka.Consumer):
    # Makes outputs durable, and returns the offsets that may then be committed.
    settle: Callable[[], Mapping[TP, int]]

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        # A short wait, because a rebalance and a stop both have to sit it out.
        async for tp, message in super().getmany(timeout=0.2):
            yield tp, message

    def _new_consumer_thread(self) -> aiokafka.AIOKafkaConsumerThread:
        # Faust's own would keep the process from ending for as long as Kafka is out of reach.
        return aiokafka.AIOKafkaConsumerThread(
            self, loop=self.loop, beacon=self.beacon, Worker=_DaemonThread
        )

    def _to_message(self, tp: TP, record: Any) -> Any:
        message = super()._to_message(tp, record[-1])
        message.key, message.value, message.headers = None, record, None
        return message

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        offsets = self.settle()
        return await self._commit(offsets) if offsets else False

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would log an idle partition as an error."""


class WholeFetches:
    """Faust's scheduler: the order in which fetched records go to agents."""

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, list[Any]]]:
        return ((tp, fetched) for tp, fetched in records.items() if fetched)
