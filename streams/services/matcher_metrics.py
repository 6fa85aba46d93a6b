"""The matcher's metrics, queue by queue."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Protocol, get_args

from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.records import Outcome, StatusName
from evenmatch.streams.monitoring import metrics
from evenmatch.streams.monitoring.queue_labels import OTHER_QUEUES, QueueLabels
from evenmatch.streams.services.outcome_metrics import OutcomeTally
from evenmatch.streams.services.settings_feed import InForce

log = logging.getLogger("evenmatch.matcher")

GAUGE_INTERVAL_SEC = 0.5
_labels = QueueLabels()  # One for the process, as the metrics are.
_queue_and_status = attrgetter("queue", "status")


class Tally:
    """What the metrics need of some events, until those are committed."""

    def __init__(self) -> None:
        self._statuses, self._backfills = Counter[tuple[str, str]](), Counter[str]()
        self._qualities: defaultdict[str, list[float]] = defaultdict(list)
        self._waits: defaultdict[str, list[float]] = defaultdict(list)
        self._outcomes = OutcomeTally(metrics.MATCHER_OUTCOMES)
        self.miskeyed_cancels = 0

    def add(self, events: Events) -> None:
        self._statuses.update(map(_queue_and_status, events.statuses))
        self._backfills.update(map(attrgetter("queue"), events.backfills))
        self.add_outcomes(events.outcomes)
        for lobby in events.lobbies:
            self._qualities[lobby.queue].append(lobby.quality)
        if events.waits:
            self._add_waits(events)

    def add_outcomes(self, outcomes: Iterable[Outcome]) -> None:
        self._outcomes.add(outcomes)

    def publish(self) -> None:
        for (queue, status), count in self._statuses.items():
            metrics.STATUSES.labels(_labels.of(queue), status).inc(count)
        for queue, count in self._backfills.items():
            metrics.BACKFILLS.labels(_labels.of(queue)).inc(count)
        for queue, qualities in self._qualities.items():
            metrics.LOBBIES.labels(_labels.of(queue)).inc(len(qualities))
            histogram = metrics.QUALITY.labels(_labels.of(queue))
            for quality in qualities:
                histogram.observe(quality)
        for queue, waits in self._waits.items():
            metrics.WAIT_SECONDS.observe(_labels.of(queue), waits)
        self._outcomes.publish()
        if count := self.miskeyed_cancels:
            metrics.MISKEYED_CANCELS.inc(count)
            log.warning("cancels had a pool as their key, but no `pool`", extra={"count": count})

    def _add_waits(self, events: Events) -> None:
        """There is a wait for each `matched` status, in the same order."""
        queues = {each.queue for each in (*events.lobbies, *events.backfills)}
        if len(queues) == 1:  # The usual case, which needs no look at each ticket.
            self._waits[queues.pop()] += events.waits
            return
        matched = (each.queue for each in events.statuses if each.status == "matched")
        for queue, wait in zip(matched, events.waits):
            self._waits[queue].append(wait)


class _Partition(Protocol):
    in_force: InForce
    matcher: Matcher


class QueueGauges:
    def __init__(self) -> None:
        self._reported_at = -GAUGE_INTERVAL_SEC

    def report(self, partitions: Sequence[_Partition]) -> None:
        if (now := time.monotonic()) - self._reported_at < GAUGE_INTERVAL_SEC:
            return
        self._reported_at = now
        open_tickets, paused = Counter[str](), set[str]()
        for partition in partitions:
            queues = partition.in_force.settings.queues
            label_queues(queues)
            paused.update(name for name, queue in queues.items() if queue.paused)
            for queue, count in partition.matcher.open_by_queue().items():
                open_tickets[_labels.of(queue)] += count
        for label in (*_labels.labelled, OTHER_QUEUES):
            metrics.OPEN_TICKETS.labels(label).set(open_tickets[label])
            metrics.QUEUE_PAUSED.labels(label).set(label in paused)


def label_queues(queues: Iterable[str]) -> None:
    """Starts each new queue's series at 0: Prometheus sees no rise in one that begins at 1."""
    for queue in _labels.admit(queues):
        for status in get_args(StatusName):
            metrics.STATUSES.labels(queue, status)
        metrics.WAIT_SECONDS.observe(queue, ())
