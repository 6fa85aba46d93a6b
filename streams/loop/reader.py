"""Reads committed records from chosen partitions of one topic, outside any consumer group."""

from collections.abc import Iterable, Iterator, Mapping

from confluent_kafka import TopicPartition

from evenmatch.streams.cluster.groupless import RECORDS_PER_READ, Fetched, GrouplessConsumer
from evenmatch.streams.loop.cluster import Cluster


class Reader:
    """A GrouplessConsumer for those who have one topic, and know its partitions by number."""

    def __init__(self, cluster: Cluster, topic: str, group: str) -> None:
        self.topic = topic
        self._consumer = GrouplessConsumer(cluster.consumer, {"group.id": group})

    def start(self, partition: int, offset: int) -> None:
        self._consumer.start({(self.topic, partition): offset})

    def stop(self, partition: int) -> None:
        self._consumer.stop([(self.topic, partition)])

    def read(self, limit: int, wait_sec: float = 0.0) -> dict[int, Fetched]:
        slices = self._consumer.read(limit, wait_sec)
        return {number: fetched for (_, number), fetched in slices.items()}

    def read_spans(
        self, spans: Mapping[int, range], limit: int = RECORDS_PER_READ
    ) -> Iterator[tuple[int, Fetched]]:
        by_place = {(self.topic, number): span for number, span in spans.items()}
        for (_, number), fetched in self._consumer.read_spans(by_place, limit):
            yield number, fetched

    def committed(self, topic: str, partitions: Iterable[int]) -> list[TopicPartition]:
        return self._consumer.committed((topic, number) for number in partitions)

    def lag(self, partition: int, position: int) -> int:
        return max(self._consumer.end_last_seen((self.topic, partition)) - position, 0)

    def close(self) -> None:
        self._consumer.close()
