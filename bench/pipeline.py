"""A closer look at the services on a real Kafka: python -m bench.pipeline

The rates are those of bench/speed/kafka.py, which defines the bare loop. This adds each rival's CPU
time, what the service wrote, a second bare loop that reads the next batch while the broker commits
the last, and the matcher's latency. All inputs are simulated.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from bench.speed import deployment
from bench.speed.deployment import Deployment, encoded_for
from bench.speed.kafka import Cost, Stream, plain_tickets, ranked_tickets, results_5v5
from bench.speed.measure import Workshop
from bench.workloads import SCENARIOS, generate
from evenmatch.streams.cluster.connection import consumer_config, producer_config
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.wire.codec import Codec

LATENCY_SEC = 8  # Before any scenario's second rung, so that only an arrival completes a lobby.


def rates(title: str, stream: Stream, rounds: int, other_python: str | None) -> None:
    rivals = {
        "the service": partial(stream.through_service, sys.executable),
        "the bare loop": stream.through_bare_loop,
        "the bare loop that reads while it commits": partial(stream.through_bare_loop, True),
    }
    if other_python:
        rivals["the other evenmatch"] = partial(stream.through_service, other_python)
    turns = [[rival() for rival in rivals.values()] for _ in range(rounds)]
    medians = [Cost(*map(statistics.median, zip(*costs))) for costs in zip(*turns)]
    print(f"{stream.count:,} {title}; medians of {rounds}")
    for name, (wall_sec, cpu_sec) in zip(rivals, medians):
        print(
            f"  {name}: {stream.count / wall_sec:,.0f} a second, "
            f"{cpu_sec / stream.count * 1e6:.1f} us of CPU; "
            f"the service is at {wall_sec / medians[0].wall_sec:.2f} of this rate"
        )
    read_bytes = sum(map(len, stream.values_for(sys.executable)))
    for topic, written in stream.written.items():
        all_bytes = written.value_bytes + written.key_bytes
        print(
            f"  {topic}: {written.records / stream.count:.2f} records for each one read, and with "
            f"their keys {all_bytes / read_bytes:.2f} times the bytes"
        )


def latency(workshop: Workshop, scenario: str, rate: float, python: str) -> str:
    """From sending a lobby's last ticket until a read_committed consumer holds the lobby."""
    tickets = generate(scenario, int(rate * LATENCY_SEC))
    values = encoded_for(python, "ticket", tickets)
    with Deployment(workshop) as site, closing(Consumer(consumer_config(site.kafka))) as consumer:
        topics = Topics(site.kafka)
        site.start(python, "matcher")
        numbers = range(deployment.PARTITIONS)
        consumer.assign([TopicPartition(topics.lobbies, n, OFFSET_BEGINNING) for n in numbers])
        producer = Producer(producer_config(site.kafka, linger_ms=1))
        producer.produce(topics.tickets, b'{"type": "cancel", "ticket_id": "warm-up"}', "default")
        producer.flush()
        consumer.poll(1)
        sent_at, arrivals, began = [], [], time.perf_counter()
        last_news = began
        while (now := time.perf_counter()) < last_news + 1 or len(sent_at) < len(values):
            for value in values[len(sent_at) : int((now - began) * rate)]:
                producer.produce(topics.tickets, value, "default")
                sent_at.append(last_news := now)
            producer.poll(0)
            for message in consumer.consume(10_000, 0.001):
                arrivals.append((last_news := time.perf_counter(), message.value()))
        sent = dict(zip((ticket["ticket_id"] for ticket in tickets), sent_at))
        with closing(Codec(site.kafka)) as codec:
            delays_ms = [
                1000 * (at - max(map(sent.get, codec.decode(topics.lobbies, value)["tickets"])))
                for at, value in arrivals
            ]
    if len(delays_ms) < 2:
        return "too few lobbies form to be timed"
    cuts = statistics.quantiles(delays_ms, n=100, method="inclusive")
    return (
        f"median {cuts[49]:.0f} ms, 99th percentile {cuts[98]:.0f} ms, {len(delays_ms):,} lobbies"
    )


def main() -> None:
    parts = ("plain", "ranked", "results", "latency")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", choices=SCENARIOS, default="ranked5v5", help="of the plain")
    parser.add_argument("--players", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--rates", type=int, nargs="+", default=[20_000, 200], help="for latency")
    parser.add_argument("--against", metavar="PYTHON", help="one that has another evenmatch")
    options = parser.parse_args()
    with ExitStack() as stack:
        workshop = Workshop(Path(stack.enter_context(tempfile.TemporaryDirectory())), 1, stack)
        streams = {
            "plain": partial(plain_tickets, workshop, options.players, options.scenario),
            "ranked": partial(ranked_tickets, workshop, options.players // 4),
            "results": partial(results_5v5, workshop, options.players // 10),
        }
        for name, make in streams.items():
            if name in options.only:
                title = "5 v 5 results on one ladder" if name == "results" else f"{name} tickets"
                rates(title, make(), options.rounds, options.against)
        for rate in options.rates if "latency" in options.only else ():
            print(f"from a lobby's last ticket to the lobby, at {rate:,} tickets a second")
            for python in filter(None, (sys.executable, options.against)):
                name = "the matcher" if python == sys.executable else "the other evenmatch"
                print(f"  {name}: {latency(workshop, options.scenario, rate, python)}")


if __name__ == "__main__":
    main()
