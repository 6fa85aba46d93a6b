"""The Python client on a real Kafka, beside a bare producer and consumer.

The times are the CPU's, of the client's process alone. A matcher answers where one is needed. The
bare client writes tickets as JSON, unchecked, and decodes what it reads with evenmatch's decoder.
"""

import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from bench.speed import client_programs, deployment
from bench.speed.client_programs import AT_ONCE, LOBBY_SIZE, tickets
from bench.speed.deployment import Deployment
from bench.speed.measure import Measure, Rivals, Workshop, python_command
from evenmatch.schemas.records import Value
from evenmatch.streams.cluster.connection import consumer_config, producer_config
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.sender import DEFAULTS


class _BareClient:
    def __init__(self, site: Deployment, topics: tuple[str, ...]) -> None:
        self._tickets, self._lobbies = site.prefix + "tickets", site.prefix + "lobbies"
        self._producer = Producer(DEFAULTS | producer_config(site.kafka))
        self._producer.list_topics(self._tickets, 60)
        self._consumer = Consumer(consumer_config(site.kafka, fetch_wait_max_ms=100))
        self._decode = Codec(site.kafka).decode_as
        numbers = range(deployment.PARTITIONS)
        self._places = [(site.prefix + topic, number) for topic in topics for number in numbers]

    def timed(self, count: int, submits: bool, hears: bool) -> float:
        unsent, began = tickets(count), time.process_time()
        self._consumer.assign([TopicPartition(*each, OFFSET_BEGINNING) for each in self._places])
        seated = 0
        for start in range(0, count, AT_ONCE):
            wave = unsent[start : start + AT_ONCE]
            if submits:
                for ticket in wave:
                    self._producer.produce(self._tickets, msgspec.json.encode(ticket), "default")
                self._producer.flush()
            while hears and seated < start + len(wave):
                seated += self._hear()
        return time.process_time() - began

    def close(self) -> None:
        self._consumer.close()

    def _hear(self) -> int:
        seated = 0
        for message in self._consumer.consume(AT_ONCE, 0.01):
            self._decode(Value, topic := message.topic(), message.value())
            seated += LOBBY_SIZE * (topic == self._lobbies)
        return seated


def _run(python: str, program: str, site: Deployment, size: int) -> float:
    command = python_command(python, client_programs.__file__, program, site.config, size)
    return float(subprocess.check_output(command))


def _submitting(program: str, hears: bool, workshop: Workshop, size: int) -> Rivals:
    def product(python: str) -> float:
        with Deployment(workshop) as site:
            if hears:
                site.start(python, "matcher")
            seconds = _run(python, program, site, size)
            if sum(1 for _ in site.read("tickets")) < size:
                raise SystemExit("Kafka does not have every ticket")
            return seconds

    def floor() -> float:
        topics = ("statuses", "lobbies") if hears else ()
        with Deployment(workshop) as site, closing(_BareClient(site, topics)) as bare:
            if hears:
                site.start(sys.executable, "matcher")
            return bare.timed(size, submits=True, hears=hears)

    return Rivals(product, floor)


def _following(workshop: Workshop, size: int) -> Rivals:
    bare_sec = []

    def product(python: str) -> float:
        with Deployment(workshop) as site:
            site.start(python, "matcher")
            _run(python, "play", site, size)
            site.stop()
            if python == sys.executable:
                with closing(_BareClient(site, ("lobbies",))) as bare:
                    bare_sec.append(bare.timed(size, submits=False, hears=True))
            return _run(python, "follow", site, size)

    return Rivals(product, bare_sec.pop)


_PREPARE = {
    "submit tickets": partial(_submitting, "submit", False),
    "submit and hear of lobbies": partial(_submitting, "play", True),
    "submit and hear of lobbies, asyncio": partial(_submitting, "play_async", True),
    "follow lobbies": _following,
}
MEASURES = [
    Measure(name, "client", "ticket", "a bare producer and consumer", 10_000, 100_000, prepare)
    for name, prepare in _PREPARE.items()
]
