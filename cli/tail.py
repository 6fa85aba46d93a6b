"""`evenmatch tail`: a topic's committed records as JSON Lines."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import PATH, Command, Number, argument
from evenmatch.schemas.errors import EvenmatchError, RecordError

if TYPE_CHECKING:
    from confluent_kafka import Message

    from evenmatch.cli.bookmark import Bookmark
    from evenmatch.schemas.kafka_settings import KafkaSettings
    from evenmatch.streams.cluster.follower import Follower

POLL_SEC = 0.1
# A reader that is behind and hears nothing for this long asks whether Kafka is still there.
STALLED_SEC = 2.0
SAVE_SEC = 1.0


@click.command(cls=Command)
@argument(
    "topic",
    help="Without the prefix: tickets, results, telemetry, lobbies, backfills, statuses, "
    "outcomes, ratings, form, schemas, dead-letters, settings, experiments or erasures.",
)
@click.option("--from-start", is_flag=True, help="Begin with the oldest record, not the next one.")
@click.option(
    "--idle-exit",
    type=Number(min=0),
    metavar="SEC",
    help="Exit after this long with nothing to read.",
)
@click.option(
    "--resume",
    type=PATH,
    metavar="FILE",
    help="Keep the place in this file, and go on from there if it exists.",
)
@config_option
@brokers_option
def command(
    topic: str,
    from_start: bool,
    idle_exit: float | None,
    resume: Path | None,
    config: Path | None,
    brokers: str | None,
) -> None:
    """Print a topic's committed records, one a line, until Ctrl-C.

    It waits for a topic that does not exist yet, and joins no consumer group, so it disturbs
    nothing. Records keep their order within a partition.
    """
    from evenmatch.cli.bookmark import Bookmark
    from evenmatch.cli.output import Output
    from evenmatch.cli.tail_records import shown
    from evenmatch.formats.notices import warn
    from evenmatch.streams.cluster.connection import require_broker
    from evenmatch.streams.cluster.follower import Follower
    from evenmatch.streams.cluster.topics import SPECS
    from evenmatch.streams.wire.codec import Codec

    settings = load_settings(config, brokers)
    name = topic if topic in SPECS else topic.removeprefix(settings.kafka.prefix)
    if name not in SPECS:
        raise EvenmatchError(f"no topic is called {topic!r}; choose from {', '.join(SPECS)}")
    kafka, topic = settings.kafka, settings.kafka.prefix + name
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    is_incomplete = False
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        require_broker(kafka)
        bookmark = resume and Bookmark(resume, kafka, topic)
        starts, missed = bookmark.starts() if bookmark else (None, [])
        for gap in missed:
            is_incomplete = True
            warn(gap)
        since = 0 if from_start or starts is not None else None
        follower = stack.enter_context(closing(Follower(kafka, [topic], since, starts)))
        codec = stack.enter_context(closing(Codec(kafka, settings.limits, looks_on=True)))
        output, batches = stack.enter_context(Output()), _batches(kafka, follower, idle_exit)
        for batch in _bookmarked(batches, follower, bookmark) if bookmark else batches:
            records: list[object] = []
            for message in batch:
                try:
                    records += shown(codec, name, message)
                except RecordError as error:
                    is_incomplete = True
                    warn(f"partition {message.partition()}, offset {message.offset()}: {error}")
            output.write(records)
            output.flush()
    if is_incomplete:
        raise SystemExit(1)


def _batches(
    kafka: "KafkaSettings", follower: "Follower", idle_exit: float | None
) -> "Iterator[list[Message]]":
    """One that is empty comes whenever there has been nothing to read for a moment."""
    from evenmatch.formats.notices import warn
    from evenmatch.streams.cluster.connection import require_broker

    for topic in follower.missing:
        warn(f"waiting for topic {topic} to be created")
    while follower.missing:
        yield follower.poll(POLL_SEC)
    heard_at = time.monotonic()
    while True:
        yield (batch := follower.poll(POLL_SEC))
        if batch:
            heard_at = time.monotonic()
        elif idle_exit is not None and (idle_sec := time.monotonic() - heard_at) >= idle_exit:
            if follower.connection_lost or (idle_sec > STALLED_SEC and not follower.caught_up):
                require_broker(kafka)
            if follower.caught_up:
                return


def _bookmarked(
    batches: "Iterator[list[Message]]", follower: "Follower", bookmark: "Bookmark"
) -> "Iterator[list[Message]]":
    """Moves the bookmark past a batch only when the next is asked for, so once it is printed.

    A signal ends it between two batches, so that the next run repeats nothing.
    """
    is_stopping = False

    def stop(*_: object) -> None:
        nonlocal is_stopping
        if is_stopping:  # A second signal does not wait for a reader that is stuck.
            raise KeyboardInterrupt
        is_stopping = True

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    bookmark.save(follower.positions)
    saved_at = time.monotonic()
    for batch in batches:
        yield batch
        if is_stopping:
            break
        if time.monotonic() - saved_at > SAVE_SEC:
            bookmark.save(follower.positions)
            saved_at = time.monotonic()
    bookmark.save(follower.positions)
