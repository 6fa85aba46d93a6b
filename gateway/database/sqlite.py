"""What SQLite needs done differently."""

import logging
import os
import sqlite3
import time
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import re2

from evenmatch.gateway.database.connection import LOCK_WAIT_SEC, Connection, DatabaseError, Row
from evenmatch.gateway.database.files import KEY_FILE, keep_key, make_private
from evenmatch.gateway.database.rows import to_json

log = logging.getLogger("evenmatch.gateway")

# Or a statement of many rows keeps what it would need to undo itself in a temporary file.
_TEMPORARY_IN_MEMORY = "temp_store = MEMORY"
_PRAGMAS = (
    "journal_mode = WAL",
    # A power cut may lose the last commits. Their offsets go too, so they are read again.
    "synchronous = NORMAL",
    "secure_delete = ON",
    # A batch changes pages all over each index. With the default 2 MB of cache and 4 MB of log,
    # each would be written out and read back several times. The cache is at most 32 MB.
    "cache_size = -32000",
    "wal_autocheckpoint = 16000",
    _TEMPORARY_IN_MEMORY,
)
_KEPT_PREPARED = 400
# Long enough for the gateway's own reads to end. Filling stands still meanwhile.
_READERS_WAIT_MS = 100
_READERS_RETRY_SEC = 1.0
_SEARCH_STEP_BYTES = 4 << 20
# Enough for the 1,000 names of one erasure, each as long as a name may be.
_SEARCH_MEMORY_BYTES = 256 << 20
# However many erasures come, VACUUM takes at most this share of the time.
_VACUUM_SHARE = 0.02
_VACUUM_RETRY_SEC = 60.0


class Sqlite(Connection):
    text_type = "TEXT"

    def __init__(self, path: Path, may_create: bool) -> None:
        self._path = path.absolute()
        self._next_vacuum_at = 0.0
        if may_create:
            make_private(self._path)
        self._inode = self._inode_now()
        try:
            address = f"{self._path.as_uri()}?mode=rw"
            driver = sqlite3.connect(
                address,
                LOCK_WAIT_SEC,
                isolation_level=None,
                cached_statements=_KEPT_PREPARED,
                uri=True,
            )
            for pragma in _PRAGMAS:
                driver.execute(f"PRAGMA {pragma}")
        except sqlite3.Error as error:
            raise DatabaseError(f"cannot open the database {path}: {error}") from None
        super().__init__(driver, sqlite3.Error)

    def all(self, sql: str, *values: object) -> list[Row]:
        rows: list[Row] = self._driver.execute(sql, values).fetchall()
        return rows

    def run(self, sql: str, *values: object) -> int:
        return int(self._driver.execute(sql, values).rowcount)

    def run_each(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self._driver.executemany(sql, rows)

    def begin(self, writes: bool) -> None:
        # SQLite would go on using a file that has been deleted, and all would seem well.
        if self._inode_now() != self._inode:
            raise DatabaseError(f"the database {self._path} has been replaced")
        self.run("BEGIN IMMEDIATE" if writes else "BEGIN")

    def lock_for_migration(self) -> None:
        """A writing transaction has all of SQLite to itself already."""

    def purge(self, names: Collection[str] | None) -> Iterator[float]:
        """`secure_delete` misses copies that a page kept of rows that moved to another page.

        Only VACUUM removes those. It holds up the filling, so the file is searched first.
        """
        yield from self._empty_the_log()
        if names is None or (yield from self._search_file(names)):
            yield max(self._next_vacuum_at - time.monotonic(), 0.0)
            while not self._vacuum():
                yield _VACUUM_RETRY_SEC
            yield from self._empty_the_log()

    def keep_key(self, new_key: str) -> str:
        """In a file, so that it outlasts a rebuild of the database."""
        return keep_key(self._path.with_name(KEY_FILE), new_key)

    def _rows_at_once(self, left: int) -> int:
        """A power of two, so that there are few statements, and each stays prepared."""
        return 1 << left.bit_length() - 1

    def _empty_the_log(self) -> Iterator[float]:
        """It cannot be done while a reader, such as a backup, still needs the old pages."""
        while True:
            is_blocked = True
            self.run(f"PRAGMA busy_timeout = {_READERS_WAIT_MS}")
            with suppress(sqlite3.Error):
                is_blocked = self.value("PRAGMA wal_checkpoint(TRUNCATE)")
            self.run(f"PRAGMA busy_timeout = {LOCK_WAIT_SEC * 1000}")
            if not is_blocked:
                return
            yield _READERS_RETRY_SEC

    def _search_file(self, names: Collection[str]) -> Generator[float, None, bool]:
        spellings = {each.encode() for name in names for each in (name, to_json(name)[1:-1])}
        options = re2.Options()
        options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, _SEARCH_MEMORY_BYTES
        pattern = re2.compile(b"|".join(map(re2.escape, spellings)), options)
        file, overlap = _kept_open(self._path, self._inode), max(map(len, spellings))
        for start in range(0, os.fstat(file).st_size, _SEARCH_STEP_BYTES):
            if pattern.search(os.pread(file, _SEARCH_STEP_BYTES + overlap, start)):
                return True
            yield 0.0
        return False

    def _vacuum(self) -> bool:
        began = time.monotonic()
        try:
            self.run("PRAGMA temp_store = FILE")  # It makes a temporary copy of everything.
            self.run("VACUUM")
        except sqlite3.Error as error:
            log.warning("cannot purge the database; still trying", extra={"cause": str(error)})
            return False
        finally:
            self.run(f"PRAGMA {_TEMPORARY_IN_MEMORY}")
        self._next_vacuum_at = began + (time.monotonic() - began) / _VACUUM_SHARE
        return True

    def _inode_now(self) -> int:
        try:
            return self._path.stat().st_ino
        except OSError as error:
            raise DatabaseError(
                f"cannot open the database {self._path}: {error.strerror}. "
                "Restart the gateway to fill a new one"
            ) from None


@cache
def _kept_open(path: Path, inode: int) -> int:
    """Closing any descriptor of a file drops every lock that SQLite holds on it in this process."""
    return os.open(path, os.O_RDONLY)
