"""Notices a topic that is deleted or recreated under running services.

Their clients would wait for ever at offsets and in a group that are gone. Only a new start reads
what is there now, and it says what has been lost.
"""

import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.connection import ClusterError, admin_config

INTERVAL_SEC = 2.0
# A broker may not have heard yet of a topic that was just created.
MISSES_ALLOWED = 4


class TopicGuard:
    def __init__(self, kafka: KafkaSettings, topics: Iterable[str]) -> None:
        self._admin = AdminClient(admin_config(kafka))
        self._topics = list(topics)
        self._ids: dict[str, str] = {}
        self._misses = Counter[str]()
        self._asked: dict[str, Future[Any]] = {}
        self._next_at = 0.0

    def check(self) -> None:
        """Never waits. Raises ClusterError, which names the topic."""
        for topic in [topic for topic, answer in self._asked.items() if answer.done()]:
            if change := self._change(topic, self._asked.pop(topic)):
                raise ClusterError(
                    f"topic {topic} was {change} while the services ran, so they have stopped; "
                    "start them again. (A local broker without --data-dir keeps no topics.)"
                )
        if not self._asked and (now := time.monotonic()) >= self._next_at:
            self._next_at = now + INTERVAL_SEC
            asked = TopicCollection(self._topics)
            self._asked = dict(self._admin.describe_topics(asked, request_timeout=INTERVAL_SEC))

    def _change(self, topic: str, answer: Future[Any]) -> str | None:
        try:
            topic_id = str(answer.result().topic_id)
        except KafkaException as error:  # An outage is the services' to ride out.
            self._misses[topic] += error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART
            return "deleted" if self._misses[topic] > MISSES_ALLOWED else None
        self._misses[topic] = 0
        return "recreated" if self._ids.setdefault(topic, topic_id) != topic_id else None
