"""Counts commands that were done and refused, for the two services that answer them."""

from collections import Counter
from collections.abc import Iterable

import prometheus_client

from evenmatch.schemas.records import Outcome


class OutcomeTally:
    def __init__(self, metric: prometheus_client.Counter) -> None:
        self._metric = metric
        self._counts = Counter[tuple[str, bool]]()

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._counts[outcome.of, outcome.done] += 1

    def publish(self) -> None:
        """Once they are committed."""
        for (command, is_done), count in self._counts.items():
            self._metric.labels(command, "done" if is_done else "refused").inc(count)
