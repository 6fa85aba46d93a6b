"""All that the form service writes. It goes through librdkafka, which reports a failed write."""

import time

from confluent_kafka import KafkaError, KafkaException, Message

from evenmatch.streams.cluster.connection import cluster_error
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.wire.dead_letters import Headers

_FULL_PATIENCE_SEC = 60.0


class Outbox:
    def __init__(self, cluster: Cluster, record_limit: int) -> None:
        self._failure: tuple[str | None, KafkaError] | None = None
        self._producer = cluster.producer(
            {
                # Through an outage, records wait for the broker instead of failing.
                "message.timeout.ms": 0,
                "linger.ms": 20,
                "batch.size": record_limit,
                "delivery.report.only.error": True,
                "on_delivery": self._note_failure,
            }
        )

    def put(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        partition: int = -1,
        headers: Headers | None = None,
    ) -> None:
        """Without a partition, the key decides."""
        deadline = None
        while True:
            try:
                self._producer.produce(
                    topic, value, key, partition, headers=[*headers] if headers else None
                )
                return
            except KafkaException as error:
                raise cluster_error(f"write to {topic}", error.args[0]) from None
            except BufferError:
                deadline = deadline or time.monotonic() + _FULL_PATIENCE_SEC
                if time.monotonic() > deadline:
                    raise KafkaException(KafkaError(KafkaError._QUEUE_FULL)) from None
                self._producer.poll(0.1)

    def flush(self, timeout_sec: float) -> bool:
        """Whether all that was put is written. Raises ClusterError if Kafka refused any of it."""
        waiting = self._producer.flush(timeout_sec)
        if self._failure:
            topic, error = self._failure
            raise cluster_error(f"write to {topic}", error)
        return not waiting

    def close(self) -> None:
        """What is not written yet never will be: the next owner may have stored newer state."""
        self._producer.purge(blocking=False)
        self._producer.close()

    def _note_failure(self, error: KafkaError | None, message: Message) -> None:
        if error and not self._failure:
            self._failure = message.topic(), error
