"""Sends dead letters back to the topics that they came from, each once."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.connection import ClusterError, require_broker
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.wire.dead_letters import error_facts, headers_of, own_headers
from evenmatch.streams.wire.stamps import StampRules, read_stamp

TIMEOUT_SEC = 30.0
_LETTERS_PER_TRANSACTION = 500


@dataclass
class Tally:
    replayed: int = 0
    truncated: int = 0


def replay(
    kafka: KafkaSettings,
    source: str,
    from_start: bool,
    dry_run: bool,
    seen: Callable[[dict[str, str]], None],
) -> Tally:
    """Replays the letters from the topic `source` that are there now and were not replayed before.

    A group's offsets, committed with the records, say how far earlier replays got.
    """
    letters = Topics(kafka).dead_letters
    if letters not in (topics := require_broker(kafka).topics):
        raise ClusterError(f"there is no topic {letters}: no service has run with this prefix")
    try:
        with closing(_Replay(kafka, source, dry_run, seen)) as run:
            return run.run(range(len(topics[letters].partitions)), from_start)
    except KafkaException as error:
        raise ClusterError(f"the replay stopped; run it again: {error.args[0].str()}") from None


class _Replay:
    def __init__(
        self,
        kafka: KafkaSettings,
        source: str,
        dry_run: bool,
        seen: Callable[[dict[str, str]], None],
    ) -> None:
        group = f"{kafka.prefix}replay-{source}"
        self._target = kafka.prefix + source
        self._seen = seen
        self._tally = Tally()
        self._cluster = Cluster(kafka)
        self._reader = Reader(self._cluster, Topics(kafka).dead_letters, group)
        self._group = self._cluster.consumer({"group.id": group})
        self._producer: Producer | None = None
        if not dry_run:
            self._producer = self._cluster.producer({"transactional.id": group})

    def run(self, numbers: range, from_start: bool) -> Tally:
        if self._producer is not None:
            self._producer.init_transactions(TIMEOUT_SEC)  # Stops any other replay first.
        topic = self._reader.topic
        first = self._cluster.offsets(topic, numbers, "first")
        ends = self._cluster.offsets(topic, numbers, "stable")
        spans = {}
        for done in self._group.committed([TopicPartition(topic, n) for n in numbers], TIMEOUT_SEC):
            start = max(first[done.partition], 0 if from_start else done.offset)
            # A letter past the present end may be one of ours, back again.
            spans[done.partition] = range(start, ends[done.partition])
        for number, fetched in self._reader.read_spans(spans, _LETTERS_PER_TRANSACTION):
            self._send(fetched.messages, TopicPartition(topic, number, fetched.position))
        return self._tally

    def close(self) -> None:
        self._reader.close()
        self._group.close()

    @cached_property
    def _stamps(self) -> StampRules:
        try:
            return self._cluster.stamp_rules(self._target)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            return StampRules(keeps_them=False)  # For all we know.

    def _send(self, messages: list[Message], reached: TopicPartition) -> None:
        letters = [(message, error_facts(headers_of(message))) for message in messages]
        ours = [letter for letter in letters if letter[1].get("topic") == self._target]
        whole = [letter for letter in ours if "truncated" not in letter[1]]
        if (producer := self._producer) is not None:
            producer.begin_transaction()
            for message, facts in whole:
                made_ms = read_stamp(facts.get("timestamp", "").encode())
                own = own_headers(headers_of(message))
                stamp, headers = self._stamps.carry(made_ms, own, self._cluster.now())
                value, key = message.value(), message.key()
                producer.produce(self._target, value, key, timestamp=stamp, headers=[*headers])
            metadata = self._group.consumer_group_metadata()
            producer.send_offsets_to_transaction([reached], metadata, TIMEOUT_SEC)
            producer.commit_transaction(TIMEOUT_SEC)
        self._tally.replayed += len(whole)
        self._tally.truncated += len(ours) - len(whole)
        for _, facts in whole:
            self._seen(facts)
