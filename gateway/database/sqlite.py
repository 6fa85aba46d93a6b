"""What SQLite needs done differently."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from evenmatch.gateway.database.connection import LOCK_WAIT_SEC, Connection, DatabaseError
from evenmatch.gateway.database.files import KEY_FILE, keep_key, make_private

# Long enough for the gateway's own reads to end. Filling stands still meanwhile.
_READERS_WAIT_MS = 100


class Sqlite(Connection):
    text_type = "TEXT"

    def __init__(self, path: Path, may_create: bool) -> None:
        self._path = path.absolute()
        if may_create:
            make_private(self._path)
        self._inode = self._inode_now()
        try:
            address = f"{self._path.as_uri()}?mode=rw"
            driver = sqlite3.connect(address, LOCK_WAIT_SEC, isolation_level=None, uri=True)
            # A power cut may lose the last commits. Their offsets go too, so they are read again.
            for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON"):
                driver.execute(f"PRAGMA {pragma}")
        except sqlite3.Error as error:
            raise DatabaseError(f"cannot open the database {path}: {error}") from None
        super().__init__(driver, sqlite3.Error)

    def begin(self, writes: bool) -> None:
        # SQLite would go on using a file that has been deleted, and all would seem well.
        if self._inode_now() != self._inode:
            raise DatabaseError(f"the database {self._path} has been replaced")
        self.run("BEGIN IMMEDIATE" if writes else "BEGIN")

    def lock_for_migration(self) -> None:
        """A writing transaction has all of SQLite to itself already."""

    def discard_old_pages(self) -> bool:
        is_blocked = True
        self.run(f"PRAGMA busy_timeout = {_READERS_WAIT_MS}")
        with suppress(sqlite3.Error):
            is_blocked = self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        self.run(f"PRAGMA busy_timeout = {LOCK_WAIT_SEC * 1000}")
        return not is_blocked

    def keep_key(self, new_key: str) -> str:
        """In a file, so that it outlasts a rebuild of the database."""
        return keep_key(self._path.with_name(KEY_FILE), new_key)

    def _inode_now(self) -> int:
        try:
            return self._path.stat().st_ino
        except OSError as error:
            raise DatabaseError(
                f"cannot open the database {self._path}: {error.strerror}. "
                "Restart the gateway to fill a new one"
            ) from None
