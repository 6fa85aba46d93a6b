"""The latest value of each key of some compacted topics, kept on disk while a backup is taken.

Until Kafka compacts them, the topics still hold old values, and the values of erased players. The
backup must have neither, and a large game's keys do not fit in memory.
"""

import sqlite3
from collections.abc import Iterable, Iterator

from evenmatch.streams.operations.backup.file import Section

_CACHE_KIB = 32 * 1024


class LatestValues:
    """Raises sqlite3.Error, as when the disk is full."""

    def __init__(self) -> None:
        # With no name, the file is private and goes with the process, however that ends.
        self._db = sqlite3.connect("")
        self._db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -{_CACHE_KIB};")
        for section in Section:
            self._db.execute(f"CREATE TABLE {section.name} (key BLOB PRIMARY KEY, value BLOB)")

    def put(self, section: Section, records: Iterable[tuple[bytes, bytes | None]]) -> None:
        """A value of None deletes its key."""
        self._db.executemany(f"REPLACE INTO {section.name} VALUES (?, ?)", records)

    def count(self, section: Section) -> int:
        count: int = self._db.execute(f"SELECT count(value) FROM {section.name}").fetchone()[0]
        return count

    def values(self, section: Section) -> Iterator[tuple[bytes, bytes]]:
        """In the order of their last writes, which is the order that compaction leaves."""
        return self._db.execute(
            f"SELECT key, value FROM {section.name} WHERE value IS NOT NULL ORDER BY rowid"
        )

    def close(self) -> None:
        self._db.close()
