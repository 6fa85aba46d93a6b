"""What a service's process measures. Outcomes are counted once they are committed.

The service's name is added when the metrics are served. No label holds a pool, ticket or player.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import product
from math import inf

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]

LOOP = CollectorRegistry()
MATCHER = CollectorRegistry()
RATINGS = CollectorRegistry()
ALLOCATOR = CollectorRegistry()
OF_SERVICE = {"matcher": MATCHER, "ratings": RATINGS, "allocator": ALLOCATOR}


class QueueHistogram(Collector):
    """A histogram by queue that takes a batch at once, for a value that every ticket has."""

    def __init__(self, name: str, text: str, buckets: Sequence[float]) -> None:
        self._name, self._text, self._bounds = name, text, (*buckets, inf)
        # A queue's totals are replaced whole, since a scrape reads them from another thread.
        self._totals: dict[str, tuple[list[int], float]] = {}

    def observe(self, queue: str, values: Sequence[float]) -> None:
        counts, total = self._totals.get(queue) or ([0] * len(self._bounds), 0.0)
        ascending = sorted(values)
        counts = [n + bisect_right(ascending, bound) for n, bound in zip(counts, self._bounds)]
        self._totals[queue] = (counts, total + sum(values))

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(self._name, self._text, labels=["queue"])
        for queue, (counts, total) in self._totals.copy().items():
            family.add_metric([queue], list(zip(map(floatToGoString, self._bounds), counts)), total)
        yield family


def _counter(name: str, text: str, registry: CollectorRegistry, *labels: str) -> Counter:
    return Counter(f"evenmatch_{name}", text, labels, registry=registry)


def _gauge(name: str, text: str, registry: CollectorRegistry, *labels: str) -> Gauge:
    return Gauge(f"evenmatch_{name}", text, labels, registry=registry)


def _from_zero(counter: Counter, *choices: Sequence[str]) -> Counter:
    """Starts every series at 0, since Prometheus sees no rise in one that begins at 1."""
    for labels in product(*choices):
        counter.labels(*labels)
    return counter


def _outcomes(registry: CollectorRegistry, *commands: str) -> Counter:
    counter = _counter("outcomes", "Commands answered.", registry, "of", "outcome")
    return _from_zero(counter, commands, ("done", "refused"))


RECORDS = _counter("records", "Input records handled.", LOOP)
FORWARDED = _counter("forwarded", "Records moved to the partition of their pool or ladder.", LOOP)
DEAD_LETTERS = _counter("dead_letters", "Dead letters written.", LOOP)
COMMITS = _counter("commits", "Transactions committed.", LOOP)
ABORTS = _counter("aborts", "Batches thrown away, to be done again after a restore.", LOOP)
CRASHES = _counter("core_crashes", "Internal errors that a restore recovered from.", LOOP)
RESTORED = _counter("restored_records", "Changelog records read by restores.", LOOP)
RESTORE_REMAINING = _gauge("restore_remaining_offsets", "Changelog offsets still to read.", LOOP)
PARTITIONS = _gauge("partitions", "Partitions in service.", LOOP)
LAG = _gauge("lag_offsets", "Input offsets not yet read, over the partitions in service.", LOOP)
SETTINGS_VERSION = _gauge("settings_version", "The oldest live settings in force, or 0.", LOOP)
SETTINGS_OVERRIDDEN = _gauge("settings_overridden", "Keys of the file that are overridden.", LOOP)
SETTINGS_REFUSED = _counter("settings_refused", "Live settings that could not be taken up.", LOOP)
SETTINGS_DIFFERENCES = _counter(
    "settings_differences", "Partitions taken over from a process with other settings.", LOOP
)
COMMIT_SECONDS = Histogram(
    "evenmatch_commit_seconds",
    "Time to write and commit a transaction.",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30),
    registry=LOOP,
)

OPEN_TICKETS = _gauge("open_tickets", "Tickets waiting or in a ready check.", MATCHER, "queue")
QUEUE_PAUSED = _gauge("queue_paused", "1 while the queue is paused.", MATCHER, "queue")
MISSED_TARGETS = _gauge("missed_targets", "Queues of a pool over their target wait.", MATCHER)
STATUSES = _counter("statuses", "Ticket statuses sent.", MATCHER, "queue", "status")
LOBBIES = _counter("lobbies", "Lobbies formed.", MATCHER, "queue")
BACKFILLS = _counter("backfills", "Backfills served.", MATCHER, "queue")
SKIPPED_SKILLS = _counter("skipped_skills", "Unreadable rating and form records.", MATCHER)
MISKEYED_CANCELS = _counter("miskeyed_cancels", "Cancels with no pool and a key of one.", MATCHER)
WAIT_SECONDS = QueueHistogram(
    "evenmatch_wait_seconds",
    "How long matched tickets waited.",
    buckets=(0.1, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600),
)
MATCHER.register(WAIT_SECONDS)
QUALITY = Histogram(
    "evenmatch_lobby_quality",
    "The quality of new lobbies, from 0 to 1.",
    ["queue"],
    buckets=(0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
    registry=MATCHER,
)
MATCHER_OUTCOMES = _outcomes(MATCHER, "abort", "assignment", "finish", "leave")

RATINGS_OUTCOMES = _outcomes(RATINGS, "refund", "result", "season")
RATING_CHANGES = _counter("rating_changes", "Ratings published.", RATINGS)
DOUBTFUL_RESULTS = _counter(
    "doubtful_results", "Results rated, but perhaps not as they were meant.", RATINGS, "field"
)

ALLOCATIONS = _from_zero(
    _counter("allocations", "What came of asking for servers.", ALLOCATOR, "outcome"),
    ("assigned", "aborted", "retried", "unneeded"),
)
STOPPED_PROVIDERS = _gauge("stopped_providers", "Fleets or hooks no longer asked.", ALLOCATOR)
AWAITING_SERVER = _gauge("awaiting_server", "Lobbies that have no server yet.", ALLOCATOR)
