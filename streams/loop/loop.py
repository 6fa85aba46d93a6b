"""The transactional loop. Each turn it

1. follows the consumer group, and drops the partitions that were taken away;
2. fences and restores those that it gained, a slice at a time;
3. reads a batch, and lets each partition's core work on it in memory;
4. commits outputs, changelog and offsets in one transaction.

Under a backlog, 3 is done for the next turn while the broker is busy with 4. Nothing of that batch
is sent until the commit has succeeded. Memory runs ahead of Kafka from a batch's 3 to its 4. If
anything fails there, the cores concerned are thrown away and restored, so there is one way to
recover from every fault.
"""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from threading import Event

from confluent_kafka import KafkaException

from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.deadlines import GivenUpError
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import Cluster, refuse_if_denied
from evenmatch.streams.loop.membership import Membership
from evenmatch.streams.loop.partition import CrashError, Partition, Shared, Step, Suspects
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.loop.restorer import Restorer
from evenmatch.streams.loop.service import Service
from evenmatch.streams.loop.transactions import Transactions
from evenmatch.streams.monitoring import metrics
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError

log = logging.getLogger("evenmatch.loop")

BATCH_RECORDS = 5000
IDLE_WAIT_SEC = 0.05
# Timers that fall due this close together share a transaction.
LEAST_WAIT_SEC = 0.005
# A longer gap between turns counts as an outage: what arrived in it is read before any sweep.
STALL_SEC = 2.0
MAX_BACKOFF_SEC = 2.0
QUIET_FAILURES = 5
GAUGE_INTERVAL_SEC = 0.5


@dataclass(slots=True)
class _Batch:
    steps: dict[int, Step] = field(default_factory=dict)
    # The partitions whose memory, or whose reader, is ahead of what is committed.
    ahead: set[int] = field(default_factory=set)
    is_full: bool = False


class Loop:
    def __init__(
        self, service: Service, settings: Settings, cluster: Cluster, accept_loss: bool = False
    ) -> None:
        self.partitions: dict[int, Partition] = {}
        self.ready = False
        self.batch_records = BATCH_RECORDS
        self.turned_at = cluster.monotonic()
        self._service = service
        self._cluster = cluster
        self._codec = Codec(settings.kafka, settings.limits)
        self._codec.prepare(*service.outputs)
        self._dead_letters = Topics(settings.kafka).dead_letters
        self._group = settings.kafka.prefix + service.name
        self._input = Reader(cluster, service.source, self._group)
        self._membership = Membership(cluster, service.source, self._group)
        self._restorer = Restorer(cluster, service, self._membership, self._group, accept_loss)
        self._transactions = Transactions(cluster, self._membership, self._group)
        self._suspects: defaultdict[int, Suspects] = defaultdict(Suspects)
        self._shared: Shared | None = None
        self._waiting = _Batch()  # Worked on during the last commit, and next to be committed.
        self._failures = 0
        self._has_warned = False
        self._stepped_at = self._gauged_at = 0.0

    def run(self, stop: Event) -> None:
        try:
            while not stop.is_set():
                self.turn()
        finally:
            self.close()

    def turn(self) -> None:
        self.turned_at, working = self._cluster.monotonic(), False
        try:
            if self._follow_feeds():
                self._follow_group()
                self._transactions.settle()
                serving = len(self.partitions)
                self._restore()
                # A core that was just restored may have more to hear before its first record.
                if len(self.partitions) == serving or self._follow_feeds():
                    working = True
                    self._work()
        except (KafkaException, SchemaUnavailableError) as failure:
            self._back_off(failure, working)
        self._report()

    def close(self) -> None:
        self.ready = False
        self._transactions.close()
        self._membership.close()
        self._input.close()
        self._restorer.close()
        self._service.close()
        self._codec.close()

    def _follow_feeds(self) -> bool:
        return self._service.follow([each.core for each in self.partitions.values()])

    def _follow_group(self) -> None:
        taken = self._membership.poll()
        self._transactions.release(taken)
        for number in taken:
            self._drop(number)
            self._suspects.pop(number, None)

    def _restore(self) -> None:
        service, restorer = self._service, self._restorer
        gained = self._membership.owned - self.partitions.keys() - restorer.under_way.keys()
        if gained:
            written = (service.source, service.changelog, self._dead_letters, *service.outputs)
            limit = self._cluster.record_limit(written)
            source = self._cluster.describe(service.source)
            stamps = self._cluster.stamp_rules(service.source)
            self._shared = Shared(service, self._codec, source, self._dead_letters, limit, stamps)
            self._transactions.limit_records(limit)
            self._transactions.fence(gained)
            restorer.begin(sorted(gained), source)
        if restorer.under_way and self._shared is not None:
            for number, core, offset in restorer.advance(0 if self.partitions else IDLE_WAIT_SEC):
                suspects = self._suspects[number]
                self.partitions[number] = Partition(number, core, offset, self._shared, suspects)
                self.partitions[number].unsaved = restorer.accept_loss
                self._input.start(number, offset)
        unmarked = [number for number, each in self.partitions.items() if each.backlog_end is None]
        if unmarked:
            for number, end in self._cluster.offsets(service.source, unmarked, "stable").items():
                self.partitions[number].backlog_end = end

    def _work(self) -> None:
        batch, self._waiting = self._waiting, _Batch()
        try:
            if not batch.steps:
                self._read_into(batch, self._wait_sec())
            if batch.steps:
                self._transactions.commit(
                    [step.writes for step in batch.steps.values()],
                    self._read_ahead if batch.is_full else None,
                )
                if self._has_warned:
                    log.info("committing again", extra={"failures": self._failures})
                self._failures, self._has_warned = 0, False
                self._count(batch)
        except BaseException:
            metrics.ABORTS.inc()
            for number in batch.ahead | self._waiting.ahead:
                self._drop(number)
            raise

    def _read_ahead(self) -> None:
        """Drops partitions only from the waiting batch: the last is on its way, and may succeed."""
        try:
            self._read_into(self._waiting, 0.0)
        except (KafkaException, SchemaUnavailableError):  # A later turn meets it, and backs off.
            metrics.ABORTS.inc()
            for number in list(self._waiting.ahead):
                self._drop(number)

    def _read_into(self, batch: _Batch, wait_sec: float) -> None:
        fetched = self._input.read(self.batch_records, wait_sec)
        now = self._cluster.now()
        stalled, self._stepped_at = now - self._stepped_at > STALL_SEC, now
        batch.ahead.update(fetched)
        if wait_sec and fetched:
            self._follow_feeds()  # What came on other topics during the wait came before these.
        batch.is_full = sum(len(each.messages) for each in fetched.values()) >= self.batch_records
        for number, partition in list(self.partitions.items()):
            if stalled:
                partition.fall_behind()
            if number in fetched and fetched[number].error is not None:
                self._drop(number)
                continue
            batch.ahead.add(number)
            try:
                step = partition.step(fetched.get(number), now)
            except CrashError:
                log.exception("a core crashed; restoring", extra={"partition": number})
                metrics.CRASHES.inc()
                self._drop(number)
                continue
            if step is None:
                batch.ahead.remove(number)
            else:
                batch.steps[number] = step

    def _wait_sec(self) -> float:
        if self._restorer.under_way:
            return LEAST_WAIT_SEC / 5
        now = self._cluster.now()
        dues = [each.core.next_due() for each in self.partitions.values() if each.caught_up]
        waits = [due - now for due in dues if due is not None]
        return max(min([IDLE_WAIT_SEC, *waits]), LEAST_WAIT_SEC)

    def _drop(self, number: int) -> None:
        self.partitions.pop(number, None)
        self._waiting.steps.pop(number, None)
        self._waiting.ahead.discard(number)
        self._restorer.cancel(number)
        self._input.stop(number)

    def _back_off(self, failure: Exception, aborted: bool) -> None:
        cause = str(failure)
        if isinstance(failure, KafkaException):
            refuse_if_denied(failure.args[0])
            cause = f"{failure.args[0].str()} ({failure.args[0].name()})"
        # Topics that were just created take a moment to find their leaders.
        is_news = aborted or self._failures >= QUIET_FAILURES or isinstance(failure, GivenUpError)
        message = "going back to the last commit" if aborted else "waiting for Kafka"
        log.log(logging.WARNING if is_news else logging.INFO, message, extra={"cause": cause})
        self._has_warned |= is_news
        self._cluster.sleep(min(0.05 * 2 ** min(self._failures, 10), MAX_BACKOFF_SEC))
        self._failures += 1

    def _count(self, batch: _Batch) -> None:
        metrics.COMMITS.inc()
        for number, step in batch.steps.items():
            step.count_outputs()
            metrics.RECORDS.inc(step.records_in)
            letters = sum(each.topic == self._dead_letters for each in step.writes.relayed)
            metrics.FORWARDED.inc(len(step.writes.relayed) - letters)
            if letters:
                metrics.DEAD_LETTERS.inc(letters)
                log.warning("dead letters written", extra={"partition": number, "count": letters})

    def _report(self) -> None:
        owned, serving = self._membership.owned, self.partitions
        self.ready = self._membership.has_its_share and serving.keys() == owned
        if self.turned_at - self._gauged_at < GAUGE_INTERVAL_SEC:
            return
        self._gauged_at = self.turned_at
        metrics.PARTITIONS.set(len(serving))
        metrics.LAG.set(sum(self._input.lag(n, each.position) for n, each in serving.items()))
        metrics.RESTORE_REMAINING.set(self._restorer.remaining())
