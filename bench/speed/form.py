"""Telemetry into form: `evenmatch form` on a file, and the form service on Kafka."""

import csv
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial

import msgspec
from confluent_kafka import Consumer, Producer, TopicPartition

from bench.form import INTERVAL_SEC, SIGNALS, Scenario, SimulatedPlayer
from bench.speed.deployment import PARTITIONS, Deployment, cpu_sec_of, waiting
from bench.speed.measure import Measure, Rivals, Workshop, cpu_of, evenmatch_command
from evenmatch.schemas.records import Sample
from evenmatch.streams.cluster.connection import producer_config
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.wire.codec import Codec

# The first 75 make a player's baseline, and the rest are scored against it.
SAMPLES_EACH = 200
SAMPLES_IN_A_BATCH = 5


def plays(samples: int, seed: int) -> list[list[Sample]]:
    """Each player's samples, up to now. A third of the players end hot, and a third cold."""
    seconds = SAMPLES_EACH * INTERVAL_SEC
    origin = float(int(time.time() - seconds))
    return [
        SimulatedPlayer(seed * 1_000_000 + n, Scenario(), seconds, f"player-{n}").samples(
            n % 3 - 1, seconds * 0.75, origin=origin
        )
        for n in range(samples // SAMPLES_EACH)
    ]


def check_forms(forms: Sequence[dict], played: list[list[Sample]]) -> None:
    """Every player was read until near their end, and some were found hot."""
    near_end = played[0][-1].at - 30
    players = {form["player"] for form in forms if form["at"] >= near_end}
    if len(players) != len(played) or not any(form["state"] == "hot" for form in forms):
        raise SystemExit(f"{len(players)} of {len(played)} players were read, or none was hot")


def on_a_file(suffix: str, workshop: Workshop, size: int) -> Rivals:
    played = plays(size, workshop.seed)
    samples = [sample for moment in zip(*played) for sample in moment]
    path, output = workshop.folder / f"samples.{suffix}", workshop.folder / "forms.jsonl"
    if suffix == "csv":
        with path.open("w", newline="") as file:
            rows = ([each.player, each.at, *each.signals.values()] for each in samples)
            csv.writer(file).writerows([["player", "at", *SIGNALS], *rows])
    else:
        path.write_bytes(msgspec.json.Encoder().encode_lines(samples))

    def product(python: str) -> float:
        seconds = cpu_of(evenmatch_command(python, "form", path), output)
        check_forms(msgspec.json.Decoder().decode_lines(output.read_bytes()), played)
        return seconds

    def floor() -> float:
        began = time.process_time()
        if suffix == "csv":
            with path.open(newline="") as file:
                next(rows := csv.reader(file))
                read = [[float(cell) for cell in row[1:]] for row in rows]
        else:
            read = msgspec.json.Decoder(Sample).decode_lines(path.read_bytes())
        assert len(read) == size
        return time.process_time() - began

    return Rivals(product, floor)


def send(
    deployment: Deployment,
    played: Sequence[Sequence[Sample]],
    per_record: int,
    records_per_sec: float | None = None,
) -> None:
    """All players in turn, as they would come: at this pace, or else as fast as can be."""
    codec = Codec(deployment.kafka)
    producer = Producer(producer_config(deployment.kafka, queue_buffering_max_messages=0))
    began = time.monotonic()
    turns = ((start, play) for start in range(0, len(played[0]), per_record) for play in played)
    for sent, (start, play) in enumerate(turns):
        if records_per_sec and (early_sec := began + sent / records_per_sec - time.monotonic()) > 0:
            time.sleep(early_sec)
        topic, key, value = codec.encode_samples(play[start : start + per_record])
        producer.produce(topic, value, key)
    producer.flush()


def wait_until_read(deployment: Deployment) -> None:
    """Until the form service has committed all of `telemetry`, and so written all its forms."""
    topic = deployment.prefix + "telemetry"
    ends = Cluster(deployment.kafka).offsets(topic, range(PARTITIONS), "stable")
    wanted = [TopicPartition(topic, number) for number in ends]
    group = {"bootstrap.servers": deployment.kafka.brokers, "group.id": deployment.prefix + "form"}
    with closing(Consumer(group)) as consumer:
        for _ in waiting("the form service to read every sample"):
            committed = consumer.committed(wanted, 30)
            if all(max(each.offset, 0) >= ends[each.partition] for each in committed):
                return
            time.sleep(0.1)


def on_kafka(per_record: int, workshop: Workshop, size: int) -> Rivals:
    played = plays(size, workshop.seed)

    def product(python: str) -> float:
        """The CPU time of a running worker's whole process."""
        with Deployment(workshop) as deployment:
            worker = deployment.start(python, "form")
            began = cpu_sec_of(worker)
            send(deployment, played, per_record)
            wait_until_read(deployment)
            seconds = cpu_sec_of(worker) - began
            codec, topic = Codec(deployment.kafka), deployment.prefix + "form"
            check_forms([codec.decode(topic, m.value()) for m in deployment.read("form")], played)
            return seconds

    def floor() -> float:
        with Deployment(workshop) as deployment:
            send(deployment, played, per_record)
            codec, topic = Codec(deployment.kafka), deployment.prefix + "telemetry"
            began = time.process_time()
            read = sum(len(codec.read(topic, m.value())) for m in deployment.read("telemetry"))
            assert read == size
            return time.process_time() - began

    return Rivals(product, floor)


_PARSE, _CONSUME = "parse the file", "consume with librdkafka, and decode"
MEASURES = [
    Measure(name, interface, "sample", floor, 10_000, 200_000, prepare)
    for name, interface, floor, prepare in (
        ("form, JSON Lines", "file", _PARSE, partial(on_a_file, "jsonl")),
        ("form, CSV", "file", _PARSE, partial(on_a_file, "csv")),
        ("form, a sample a record", "Kafka", _CONSUME, partial(on_kafka, 1)),
        ("form, five samples a record", "Kafka", _CONSUME, partial(on_kafka, SAMPLES_IN_A_BATCH)),
    )
]
