"""After an erasure: takes the deleted rows off the disk, and then tells `evenmatch erase`."""

import time
from threading import Thread

from evenmatch.gateway.database.connection import Connection
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.operations.erasure_receipts import confirm_erasures

DISCARD_INTERVAL_SEC = 1.0
# Kafka forgets a receipt after some days.
REPEAT_SEC = 3600.0


class Receipts:
    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        # When next to try. A process that died may have left deleted rows on the disk.
        self._discard_at: float | None = 0.0
        self._told, self._told_at = -1, 0.0
        self._telling: Thread | None = None

    def note_deleted_rows(self) -> None:
        self._discard_at = self._discard_at or 0.0

    def follow_up(self, db: Connection, next_erasure: int) -> None:
        """Between transactions. `next_erasure` is the offset in `erasures` that is stored."""
        now = time.monotonic()
        if self._discard_at is not None and now >= self._discard_at:
            self._discard_at = None if db.discard_old_pages() else now + DISCARD_INTERVAL_SEC
        is_due = next_erasure != self._told or now - self._told_at > REPEAT_SEC
        if is_due and self._discard_at is None and not (self._telling and self._telling.is_alive()):
            self._told, self._told_at = next_erasure, now
            arguments = self._kafka, next_erasure
            self._telling = Thread(target=confirm_erasures, args=arguments, daemon=True)
            self._telling.start()
