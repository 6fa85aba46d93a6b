"""Rebuilds partitions from the changelog, a slice each turn, while the others stay in service."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, TopicPartition

from evenmatch.schemas.errors import StateError
from evenmatch.streams.cluster.restore_mark import refuse_unfinished_restore
from evenmatch.streams.loop.changelog import CHECKPOINT_KEY, decode_checkpoint, fold, resume_offset
from evenmatch.streams.loop.cluster import Cluster, TopicFacts
from evenmatch.streams.loop.membership import Membership
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.loop.service import Core, Service
from evenmatch.streams.monitoring import metrics

log = logging.getLogger("evenmatch.loop")

RECORDS_PER_TURN = 20_000


@dataclass(slots=True)
class _Restore:
    group_offset: TopicPartition
    source: TopicFacts
    kept: range
    end: int
    began: float
    position: int = 0
    entries: dict[str, bytes] = field(default_factory=dict)


class Restorer:
    def __init__(
        self,
        cluster: Cluster,
        service: Service,
        membership: Membership,
        group: str,
        accept_loss: bool,
    ) -> None:
        self.under_way: dict[int, _Restore] = {}
        self._cluster = cluster
        self._service = service
        self._membership = membership
        self.accept_loss = accept_loss
        self._reader = Reader(cluster, service.changelog, group)

    def begin(self, partitions: Collection[int], source: TopicFacts) -> None:
        cluster, service = self._cluster, self._service
        # The order matters. Once the offsets are settled, the old owner can commit nothing more,
        # and all that it did commit lies before the changelog's written end. The stable end
        # would not do: it falls short while that last commit is still being marked.
        group_offsets = self._reader.committed(service.source, partitions)
        ends = cluster.offsets(service.changelog, partitions, "written")
        first = cluster.offsets(service.source, partitions, "first")
        last = cluster.offsets(service.source, partitions, "written")
        for group_offset in group_offsets:
            number = group_offset.partition
            kept = range(first[number], last[number] + 1)
            self.under_way[number] = _Restore(
                group_offset, source, kept, ends[number], cluster.monotonic()
            )
            if ends[number]:
                self._reader.start(number, OFFSET_BEGINNING)

    def advance(self, wait_sec: float) -> Iterator[tuple[int, Core, int]]:
        """The partitions that are now whole, each with its core and its input's next offset."""
        for number, fetched in self._reader.read(RECORDS_PER_TURN, wait_sec).items():
            if fetched.error is not None:
                self.cancel(number)
                continue
            restore = self.under_way[number]
            fold(restore.entries, fetched.messages)
            restore.position = max(restore.position, fetched.position)
            metrics.RESTORED.inc(len(fetched.messages))
        for number, restore in list(self.under_way.items()):
            if restore.position >= restore.end:
                yield self._finish(number)

    def remaining(self) -> int:
        return sum(each.end - each.position for each in self.under_way.values())

    def cancel(self, number: int) -> None:
        self.under_way.pop(number, None)
        self._reader.stop(number)

    def close(self) -> None:
        self._reader.close()

    def _finish(self, number: int) -> tuple[int, Core, int]:
        restore = self.under_way[number]
        self.cancel(number)
        stored = restore.entries.pop(CHECKPOINT_KEY, None)
        try:
            refuse_unfinished_restore(restore.entries)
            checkpoint = None if stored is None else decode_checkpoint(stored)
            offset = resume_offset(
                checkpoint, restore.group_offset, restore.source, restore.kept, self.accept_loss
            )
            core = self._service.restore(restore.entries, self._cluster.now())
        except StateError as error:
            # If this process was frozen and replaced, compaction may have taken records that it
            # had yet to read. Then the state is sound, and no longer ours.
            (latest,) = self._reader.committed(self._service.source, [number])
            if latest.offset != restore.group_offset.offset:
                raise KafkaException(KafkaError(KafkaError._ASSIGNMENT_LOST)) from None
            self._membership.proof()
            raise StateError(f"{self._service.changelog}, partition {number}: {error}") from None
        if checkpoint is not None and checkpoint.settings not in ("", core.fingerprint):
            metrics.SETTINGS_DIFFERENCES.inc()
            advice = "`evenmatch settings apply` changes them in every process at once"
            log.warning(
                "the last owner had other settings", extra={"partition": number, "advice": advice}
            )
        if restore.end:
            seconds = round(self._cluster.monotonic() - restore.began, 3)
            facts = {"partition": number, "entries": len(restore.entries), "seconds": seconds}
            log.info("restored", extra=facts)
        return number, core, offset
