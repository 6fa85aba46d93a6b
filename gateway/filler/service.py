"""Fills the database from the topics. Every gateway runs a filler, and one at a time is at work.

A batch, its offsets and the next `progress.last_batch` are one transaction, which fails if
another filler has raised that number meanwhile. So no record is written twice or passed over,
whoever dies and however clocks differ. After any fault a filler starts again from the database.
"""

import logging
import time
from contextlib import closing
from threading import Event

from confluent_kafka import KafkaException
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from evenmatch.gateway.database.connection import Connection, DatabaseError, connect
from evenmatch.gateway.filler.batch import Entry, write_batch
from evenmatch.gateway.filler.rebuild import empty_if_erasures_were_missed, put_history_back
from evenmatch.gateway.filler.receipts import Receipts
from evenmatch.gateway.filler.retention import prune
from evenmatch.gateway.filler.source import BATCH_RECORDS, TOPICS, Source
from evenmatch.gateway.live import FollowedSettings
from evenmatch.schemas.settings import Settings
from evenmatch.streams.loop.cluster import Cluster, refuse_if_denied
from evenmatch.streams.monitoring.health import Report
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError

log = logging.getLogger("evenmatch.gateway")

HEARTBEAT_SEC = 0.5
# A filler that has written nothing for this long is taken to be gone.
TAKE_OVER_SEC = 3.0
RETRY_SEC = 0.25
PRUNE_INTERVAL_SEC = 5.0
# A batch takes some thirty statements however small it is, so batches that are not full begin
# this far apart.
BATCH_INTERVAL_SEC = 0.08


class _OvertakenError(Exception):
    """Another filler has written since this one last did."""


class Filler:
    def __init__(self, database: str, settings: Settings) -> None:
        self._url, self._settings = database, settings
        self._turned_at = time.monotonic()
        self._is_connected = self._is_filling = self._is_purging = False
        self._batch = self._records = 0

    def report(self) -> Report:
        families = [
            GaugeMetricFamily(
                "evenmatch_filling", "1 if this filler is at work.", self._is_filling
            ),
            CounterMetricFamily("evenmatch_filled_records", "Records stored.", self._records),
        ]
        # A large file's VACUUM takes minutes, and a restart would only begin it again.
        turned_at = time.monotonic() if self._is_purging else self._turned_at
        return Report(self._is_connected, turned_at, families)

    def run(self, stop: Event) -> None:
        last_cause = None
        with closing(FollowedSettings(self._settings)) as followed:
            while not stop.is_set():
                try:
                    with closing(connect(self._url)) as db:
                        if self._wait_for_turn(db, stop):
                            self._fill(db, followed, stop)
                except _OvertakenError:
                    log.info("another gateway fills the database")
                except (DatabaseError, KafkaException, SchemaUnavailableError) as error:
                    if isinstance(error, KafkaException):
                        refuse_if_denied(error.args[0])
                    if self._is_connected or str(error) != last_cause:
                        log.warning("cannot fill; still trying", extra={"cause": str(error)})
                    self._is_connected, last_cause = False, str(error)
                    stop.wait(RETRY_SEC)
                self._is_filling = self._is_purging = False
                self._turned_at = time.monotonic()

    def _wait_for_turn(self, db: Connection, stop: Event) -> bool:
        seen_at = time.monotonic()
        while not stop.is_set():
            with db.transaction(writes=False):
                [(batch, is_held)] = db.all("SELECT last_batch, is_held FROM progress")
            self._is_connected, self._turned_at = True, time.monotonic()
            if batch != self._batch:
                self._batch, seen_at = batch, self._turned_at
            if not is_held or self._turned_at - seen_at > TAKE_OVER_SEC:
                return True
            stop.wait(RETRY_SEC)
        return False

    def _fill(self, db: Connection, followed: FollowedSettings, stop: Event) -> None:
        cluster, prefix = Cluster(self._settings.kafka), self._settings.kafka.prefix
        partitions = {prefix + name: cluster.describe(prefix + name).partitions for name in TOPICS}
        erasures = prefix + "erasures"
        first_erasure = cluster.offsets(erasures, [0], "first")[0]
        with db.transaction(writes=True):
            self._hold(db)
            if empty_if_erasures_were_missed(db, erasures, first_erasure):
                self._batch += 1
            rows = db.all("SELECT topic, part, next_offset FROM offsets")
        offsets = {(topic, part): offset for topic, part, offset in rows}
        receipts = Receipts(db, self._settings.kafka)
        with closing(Source(self._settings, cluster, partitions, offsets)) as source:
            self._commit(db, source, receipts, [], followed.settings)
            log.info("filling the database")
            self._is_filling, written_as_of, pruned_at = True, 0.0, 0.0
            while not stop.is_set():
                entries, now = source.read(), time.monotonic()
                if entries or source.as_of > written_as_of or now - self._turned_at > HEARTBEAT_SEC:
                    self._commit(db, source, receipts, entries, followed.settings)
                    written_as_of = source.as_of
                self._is_purging = True
                receipts.follow_up(source.next_erasure)
                self._is_purging = False
                if now - pruned_at > PRUNE_INTERVAL_SEC:
                    with db.transaction(writes=True):
                        self._hold(db)
                        if not prune(db, self._settings, time.time()):
                            pruned_at = now
                if 0 < len(entries) < BATCH_RECORDS:
                    stop.wait(now + BATCH_INTERVAL_SEC - time.monotonic())
        with db.transaction(writes=True):
            db.run("UPDATE progress SET is_held = 0 WHERE last_batch = ?", self._batch)

    def _commit(
        self,
        db: Connection,
        source: Source,
        receipts: Receipts,
        entries: list[Entry],
        settings: Settings,
    ) -> None:
        with db.transaction(writes=True):
            self._hold(db)
            if erased := entries and write_batch(db, entries, settings):
                receipts.note_erased(erased)
            db.insert(
                "offsets",
                source.take_offsets(),
                "ON CONFLICT (topic, part) DO UPDATE SET next_offset = excluded.next_offset",
            )
            if source.as_of and put_history_back(db):
                receipts.note_erased(None)
            db.run("UPDATE progress SET as_of = ? WHERE as_of < ?", source.as_of, source.as_of)
        self._records += len(entries)
        self._turned_at = time.monotonic()

    def _hold(self, db: Connection) -> None:
        if not db.run(
            "UPDATE progress SET last_batch = last_batch + 1, is_held = 1 WHERE last_batch = ?",
            self._batch,
        ):
            raise _OvertakenError
        self._batch += 1
