"""The matcher and the ratings service on a real Kafka, transactions on. Times are by the clock.

The input is written beforehand in an open transaction, and the clock starts when that commits. So
no feeder competes for the cores, and the service, which is already running, takes the records as
live traffic and sweeps after every batch. The bare loop reads the same way, decodes each record
with the same decoder, and commits as many records of the same sizes to the same topics, from
constant bytes.
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from bench import live, workloads
from bench.speed import deployment
from bench.speed.deployment import Deployment, cpu_sec_of, encoded_for, waiting
from bench.speed.measure import Measure, Rivals, Workshop
from evenmatch.schemas.records import Result, Ticket
from evenmatch.streams.cluster.connection import consumer_config, producer_config
from evenmatch.streams.cluster.topics import SOURCES, partition_for
from evenmatch.streams.loop.changelog import fold
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.loop import BATCH_RECORDS
from evenmatch.streams.loop.transactions import producer_tuning
from evenmatch.streams.services.worker import collect_garbage_rarely
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.dead_letters import MAX_RECORD_BYTES

Fields = dict[str, Any]


class Work(NamedTuple):
    """What a service reads and writes."""

    service: str
    kind: type
    id_field: str
    answers: str  # the topic that has at least one record for each that is read
    others: tuple[str, ...]


MATCHING = Work("matcher", Ticket, "ticket_id", "statuses", ("lobbies", "matcher-changelog"))
RATING = Work("ratings", Result, "match_id", "ratings", ("outcomes", "ratings-changelog"))


class Cost(NamedTuple):
    wall_sec: float
    cpu_sec: float


class Written(NamedTuple):
    """What a service wrote to one topic."""

    records: int
    value_bytes: int
    key_bytes: int


class Stream:
    """One pool's or one ladder's records, for a service or the bare loop to work through."""

    def __init__(self, workshop: Workshop, work: Work, records: Sequence[Fields], toml: str = ""):
        self.work, self.count = work, len(records)
        self.written: dict[str, Written] = {}  # by this checkout's service
        self._deploy = partial(Deployment, workshop, toml)
        self._home = partition_for(b"default", deployment.PARTITIONS)
        tag = work.kind.__struct_config__.tag
        self.values_for = cache(lambda python: encoded_for(python, tag, records))

    def through_service(self, python: str) -> Cost:
        with self._deploy() as site:
            cost = self.drain(site, python)
            names = (self.work.answers, *self.work.others)
            written = {name: _written(site, name) for name in names}
        if written[self.work.answers].records < self.count:
            raise SystemExit(f"the {self.work.service} did not answer every record: {written}")
        if python == sys.executable:
            self.written = written
        return cost

    def drain(self, site: Deployment, python: str) -> Cost:
        """Runs the service until it has committed every record."""
        pid = site.start(python, self.work.service)
        place = TopicPartition(site.prefix + SOURCES[self.work.service], self._home)
        # One that reads only committed records would wait out each open transaction.
        group = {"group_id": site.prefix + self.work.service, "isolation_level": "read_uncommitted"}
        with closing(Consumer(consumer_config(site.kafka, **group))) as watcher:
            watcher.committed([place], 60)

            def until_done() -> None:
                for _ in waiting(f"the {self.work.service} to commit"):
                    if watcher.committed([place], 60)[0].offset >= self.count:
                        break

            cost = _timed(self._feed(site, python), until_done, partial(cpu_sec_of, pid))
        site.stop()
        return cost

    def through_bare_loop(self, overlaps: bool = False) -> Cost:
        """One that `overlaps` reads the next batch while the broker commits, as a service does."""
        with self._deploy() as site, closing(_BareLoop(site, self, self._home, overlaps)) as loop:
            feeder = self._feed(site, sys.executable)
            collect_garbage_rarely()
            for _ in range(5):
                loop.read(0.05)
            return _timed(feeder, loop.run, time.process_time)

    def _feed(self, site: Deployment, python: str) -> Producer:
        config = producer_config(site.kafka, transactional_id=site.prefix + "feeder")
        feeder = Producer(config | {"queue.buffering.max.messages": 0})
        feeder.init_transactions(60)
        feeder.begin_transaction()
        topic = site.prefix + SOURCES[self.work.service]
        for value in self.values_for(python):
            feeder.produce(topic, value, b"default")
        feeder.flush()
        return feeder


class _BareLoop:
    def __init__(self, site: Deployment, stream: Stream, home: int, overlaps: bool) -> None:
        self._stream, self._prefix, self._home = stream, site.prefix, home
        self._source = site.prefix + SOURCES[stream.work.service]
        self._while_waiting = Cluster(site.kafka).while_waiting if overlaps else None
        self._decode = Codec(site.kafka).decode_as
        self._consumer = Consumer(consumer_config(site.kafka, group_id=site.prefix + "bare"))
        self._consumer.assign([TopicPartition(self._source, home, OFFSET_BEGINNING)])
        config = producer_config(site.kafka, transactional_id=site.prefix + "bare")
        self._producer = Producer(config | producer_tuning(MAX_RECORD_BYTES))
        self._producer.init_transactions(60)
        self._keys: list[str] = []

    def read(self, wait_sec: float) -> None:
        first = self._consumer.poll(wait_sec)
        batch = [] if first is None else [first, *self._consumer.consume(BATCH_RECORDS, 0)]
        decode, source, work = self._decode, self._source, self._stream.work
        kind, id_field = work.kind, work.id_field
        self._keys = [getattr(decode(kind, source, each.value()), id_field) for each in batch]

    def run(self) -> None:
        producer, done, sent = self._producer, 0, Counter[str]()
        while done < self._stream.count:
            while not self._keys:
                self.read(0.05)
            keys, self._keys = self._keys, []
            done += len(keys)
            producer.begin_transaction()
            reached = [TopicPartition(self._source, self._home, done)]
            group = self._consumer.consumer_group_metadata()
            producer.send_offsets_to_transaction(reached, group, 60)
            for name, written in self._stream.written.items():
                owed = written.records * done // self._stream.count - sent[name]
                sent[name] += owed
                self._write(name, written, (keys * (owed // len(keys) + 1))[:owed])
            if self._while_waiting:
                self._while_waiting(partial(producer.commit_transaction, 60), partial(self.read, 0))
            else:
                producer.commit_transaction(60)

    def close(self) -> None:
        self._consumer.close()

    def _write(self, name: str, written: Written, keys: list[str]) -> None:
        topic, produce = self._prefix + name, self._producer.produce
        value = bytes(written.value_bytes // max(written.records, 1))
        partition = self._home if name.endswith("changelog") else -1
        for key in keys:
            try:
                produce(topic, value, key, partition)
            except BufferError:
                self._producer.flush()
                produce(topic, value, key, partition)


def _timed(feeder: Producer, until_done: Callable[[], None], cpu: Callable[[], float]) -> Cost:
    wall_before, cpu_before = time.perf_counter(), cpu()
    feeder.commit_transaction(60)
    until_done()
    return Cost(time.perf_counter() - wall_before, cpu() - cpu_before)


def _written(site: Deployment, name: str) -> Written:
    records = value_bytes = key_bytes = 0
    for message in site.read(name):
        records += 1
        value_bytes += len(message)
        key_bytes += len(message.key() or b"")
    return Written(records, value_bytes, key_bytes)


def plain_tickets(workshop: Workshop, size: int, scenario: str = "ranked5v5") -> Stream:
    return Stream(workshop, MATCHING, workloads.generate(scenario, size, workshop.seed))


def ranked_tickets(workshop: Workshop, size: int) -> Stream:
    rng = random.Random(workshop.seed)
    tickets = [live.ranked(rng, number) for number in range(size)]
    return Stream(workshop, MATCHING, tickets, f"[queues.default]\n{live.RANKED}")


def results_5v5(workshop: Workshop, size: int) -> Stream:
    rng, results = random.Random(workshop.seed), []
    for number in range(size):
        players = [f"p{n}" for n in rng.sample(range(100_000), 10)]
        teams = [{"players": players[side::2], "rank": side + 1} for side in (0, 1)]
        results.append({"match_id": f"m{number}", "teams": teams})
    return Stream(workshop, RATING, results)


def _rates(make: Callable[[Workshop, int], Stream], workshop: Workshop, size: int) -> Rivals:
    stream = make(workshop, size)
    return Rivals(
        lambda python: stream.through_service(python).wall_sec,
        lambda: stream.through_bare_loop().wall_sec,
    )


def _restore(workshop: Workshop, size: int) -> Rivals:
    """From the start of a matcher's process until it is ready, less that of one with no tickets."""
    stuck = workloads.generate("stuck", size, workshop.seed)
    stream = Stream(workshop, MATCHING, [ticket | {"patience_sec": 3600} for ticket in stuck])
    reading_sec = []

    def start_sec(site: Deployment, python: str) -> float:
        began = time.perf_counter()
        site.start(python, "matcher")
        taken = time.perf_counter() - began
        site.stop()
        return taken

    def product(python: str) -> float:
        with Deployment(workshop) as site:
            empty_sec = start_sec(site, python)
            stream.drain(site, python)
            began, entries = time.perf_counter(), {}
            fold(entries, site.read("matcher-changelog"))
            reading_sec.append(time.perf_counter() - began)
            if sum(map(len, entries.values())) < size:
                raise SystemExit("the matcher did not store its tickets")
            return start_sec(site, python) - empty_sec

    return Rivals(product, reading_sec.pop)


BARE = "a loop that decodes, and commits as much"
MEASURES = [
    Measure(
        "plain tickets", "Kafka", "ticket", BARE, 20_000, 200_000, partial(_rates, plain_tickets)
    ),
    Measure(
        "ranked tickets", "Kafka", "ticket", BARE, 5000, 50_000, partial(_rates, ranked_tickets)
    ),
    Measure("5 v 5 results", "Kafka", "result", BARE, 2000, 20_000, partial(_rates, results_5v5)),
    Measure("restore a pool", "Kafka", "ticket", "read the changelog", 20_000, 200_000, _restore),
]
