"""Writes input records outside any transaction, and says what became of each."""

import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Lock, Thread

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from evenmatch.schemas.errors import EvenmatchError, RecordError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.connection import (
    CONNECT_TIMEOUT_SEC,
    ForbiddenError,
    cluster_error,
    new_client,
    producer_config,
)
from evenmatch.streams.cluster.topics import Topics, ensure_topics
from evenmatch.streams.wire.codec import Encoded
from evenmatch.streams.wire.schema_topic import publish_schemas

# Called once, on the sender's thread: with None when Kafka has the record, else with the cause.
Delivered = Callable[[EvenmatchError | None], None]
# Called before that, with the record's timestamp in Unix seconds.
Stamped = Callable[[float], None]

DEFAULTS = {"message.timeout.ms": 30_000, "linger.ms": 1}
QUEUE_FULL_PAUSE_SEC = 0.01
RECORD_FAULTS = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.INVALID_RECORD)


class Sender:
    """Thread-safe. Creates the topics and publishes the schemas, if the ACLs allow it."""

    def __init__(self, kafka: KafkaSettings) -> None:
        with suppress(ForbiddenError):
            ensure_topics(kafka)
        with suppress(ForbiddenError):
            publish_schemas(kafka)
        self._producer = new_client(Producer, DEFAULTS | producer_config(kafka))
        # Unless it is asked for metadata, librdkafka waits half a second to get its producer id.
        with suppress(KafkaException):
            self._producer.list_topics(Topics(kafka).tickets, CONNECT_TIMEOUT_SEC)
        self._closed = Event()
        self._closing = Lock()
        self._thread = Thread(target=self._report, name="evenmatch-sender", daemon=True)
        self._thread.start()

    def offer(self, record: Encoded, outcome: Delivered, stamped: Stamped | None = None) -> bool:
        """Queue the record. False, with nothing done, while the queue is full."""
        topic, key, value = record

        def delivered(error: KafkaError | None, message: Message | None = None) -> None:
            if stamped and error is None and message is not None:
                stamped(message.timestamp()[1] / 1000)
            if error is not None and error.code() in RECORD_FAULTS:
                outcome(RecordError(f"Kafka refused its {len(value)} bytes: {error.str()}"))
            else:
                outcome(None if error is None else cluster_error(f"write to {topic}", error))

        try:
            with self._closing:
                if self._closed.is_set():
                    raise EvenmatchError("the client is closed")
                self._producer.produce(topic, value, key, on_delivery=delivered)
        except BufferError:
            return False
        except KafkaException as error:
            delivered(error.args[0])
        return True

    def send(self, record: Encoded, outcome: Delivered, stamped: Stamped | None = None) -> None:
        while not self.offer(record, outcome, stamped):
            time.sleep(QUEUE_FULL_PAUSE_SEC)

    def flush(self) -> None:
        """Return once Kafka has answered for every record so far."""
        self._producer.flush()

    def close(self) -> None:
        """Return once every record's outcome has been reported."""
        with self._closing:
            self._closed.set()
        self._thread.join()
        self._producer.flush()

    def _report(self) -> None:
        while not self._closed.is_set():
            # A fatal error also fails each record, which is how senders hear of it.
            with suppress(KafkaException):
                self._producer.poll(0.05)
