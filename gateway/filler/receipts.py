"""After an erasure: takes what was deleted off the disk, and then tells `evenmatch erase`."""

import time
from collections.abc import Collection, Iterator
from threading import Thread

from evenmatch.gateway.database.connection import Connection
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.operations.erasure_receipts import confirm_erasures

# Kafka forgets a receipt after some days.
REPEAT_SEC = 3600.0


class Receipts:
    """Works a step at a time, between the filler's transactions."""

    def __init__(self, db: Connection, kafka: KafkaSettings) -> None:
        self._db, self._kafka = db, kafka
        with db.transaction(writes=False):
            is_unfinished = db.value("SELECT must_purge FROM progress")
        # Whose names are still to be purged. None if it is not known, as after a crash.
        self._names: set[str] | None = None if is_unfinished else set()
        self._purge: Iterator[float] | None = None
        self._resume_at = 0.0
        self._told, self._told_at = -1, 0.0
        self._telling: Thread | None = None

    def note_erased(self, names: Collection[str] | None) -> None:
        """Inside the transaction that deleted them."""
        self._db.run("UPDATE progress SET must_purge = 1")
        self._names = None if names is None or self._names is None else self._names.union(names)

    def follow_up(self, next_erasure: int) -> None:
        """`next_erasure` is the offset in `erasures` that is stored."""
        if self._purge is None and self._names != set():
            self._purge, self._names = self._db.purge(self._names), set()
        if self._purge is None:
            self._tell(next_erasure)
        elif time.monotonic() >= self._resume_at:
            if (pause_sec := next(self._purge, None)) is not None:
                self._resume_at = time.monotonic() + pause_sec
                return
            self._purge = None
            with self._db.transaction(writes=True):
                self._db.run("UPDATE progress SET must_purge = ?", int(self._names != set()))

    def _tell(self, next_erasure: int) -> None:
        now = time.monotonic()
        is_due = next_erasure != self._told or now - self._told_at > REPEAT_SEC
        if is_due and not (self._telling and self._telling.is_alive()):
            self._told, self._told_at = next_erasure, now
            arguments = self._kafka, next_erasure
            self._telling = Thread(target=confirm_erasures, args=arguments, daemon=True)
            self._telling.start()
