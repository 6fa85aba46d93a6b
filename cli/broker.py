"""`evenmatch broker`: a local Apache Kafka in the foreground."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from evenmatch.cli.parameters import PATH, Command


@click.command(cls=Command)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=9092,
    help="The port on 127.0.0.1; 0 takes a free one.",
)
@click.option(
    "--data-dir",
    type=PATH,
    help="Keep topics here between runs. Without it they go with the broker.",
)
def command(port: int, data_dir: Path | None) -> None:
    """Run Apache Kafka on this machine, without Docker, until Ctrl-C.

    The first run fetches Kafka's jars into your cache. It is for development: one node, on
    loopback only, with no authentication.
    """
    from evenmatch.streams.broker import BrokerError, LocalBroker

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt), LocalBroker(port, data_dir) as broker:
        print(f"Kafka is ready at {broker.address}. Ctrl-C stops it.", file=sys.stderr)
        while broker.running:
            time.sleep(0.2)
        raise BrokerError(f"Kafka stopped by itself: {broker.last_error()}")
