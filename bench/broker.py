"""The Kafka that a benchmark runs on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from evenmatch.streams.broker import LocalBroker


@contextmanager
def broker_address() -> Iterator[str]:
    """The broker at EVENMATCH_TEST_BROKER, as in the tests, or else a local one for this run."""
    if ":" in (chosen := os.environ.get("EVENMATCH_TEST_BROKER", "")):
        yield chosen
    else:
        with LocalBroker() as broker:
            yield broker.address
