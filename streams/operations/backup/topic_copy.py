"""Reads a topic in several goes, each up to the end that the topic has at that moment."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Message

from evenmatch.streams.cluster.connection import READER_GROUP
from evenmatch.streams.cluster.groupless import GrouplessConsumer
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.operations.direct import ends_of, needing, partition_count

# Outlasts the transaction that a crashed service has left open.
_PATIENCE_SEC = 90.0
_RECORDS_PER_READ = 5000
_CONFIG = {"fetch.wait.max.ms": 10, "queued.max.messages.kbytes": 16 * 1024}


class TopicCopy:
    """A topic that does not exist has no records. Raises ClusterError."""

    def __init__(
        self, cluster: Cluster, prefix: str, name: str, starts: Mapping[int, int] | None = None
    ) -> None:
        self.topic = prefix + name
        self.positions = dict(starts or {})
        self._cluster, self._group = cluster, prefix + READER_GROUP

    def read_on(self) -> Iterator[tuple[int, list[Message]]]:
        """Committed records by partition. It waits for transactions that are open at the end."""
        topic, cluster = self.topic, self._cluster
        with needing("Read", topic):
            numbers = list(range(partition_count(cluster, topic)))
            ends = ends_of(cluster, topic, numbers, "written") if numbers else {}
            spans = {
                (topic, number): range(self.positions.get(number, OFFSET_BEGINNING), end)
                for number, end in ends.items()
                if end > self.positions.get(number, 0)
            }
            if not spans:
                return
            config = _CONFIG | {"group.id": self._group}
            with closing(GrouplessConsumer(cluster.consumer, config)) as consumer:
                for (_, number), got in consumer.read_spans(
                    spans, _RECORDS_PER_READ, _PATIENCE_SEC
                ):
                    yield number, got.messages
        self.positions |= ends

    def records(self) -> Iterator[Message]:
        return (message for _, messages in self.read_on() for message in messages)
