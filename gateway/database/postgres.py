"""What PostgreSQL needs done differently.

Nothing here relies on a session's state, since a pooler such as PgBouncer may give each
transaction another session.
"""

from collections.abc import Collection, Iterator, Sequence

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict

from evenmatch.gateway.database.connection import LOCK_WAIT_SEC, Connection, unavailable
from evenmatch.schemas.errors import EvenmatchError

_MIGRATION_LOCK = int.from_bytes(b"evenmat")
_DEFAULTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "application_name": "evenmatch"}
# For fewer rows, COPY's round trips cost more than it saves.
_ROWS_TO_COPY = 50
_BYTES, _TEXT = (psycopg.adapters.types[name].oid for name in ("bytea", "text"))


class _TextToBytes(Dumper):
    oid = _BYTES
    format = psycopg.pq.Format.BINARY

    def dump(self, obj: str) -> bytes:
        return obj.encode()


class _BytesToText(Loader):
    format = psycopg.pq.Format.BINARY

    def load(self, data: Buffer) -> str:
        return str(data, "utf-8")


class Postgres(Connection):
    # A name may hold NUL, which `text` cannot, and must sort as in SQLite whatever the locale.
    text_type = "BYTEA"

    def __init__(self, url: str) -> None:
        try:
            options = _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
        except psycopg.Error:  # Its message may quote the password.
            raise EvenmatchError("the database's URL is not one that PostgreSQL reads") from None
        try:
            driver = psycopg.connect(autocommit=True, prepare_threshold=None, **options)  # type: ignore[arg-type]
        except psycopg.Error as error:
            raise unavailable(error) from None
        driver.adapters.register_dumper(str, _TextToBytes)
        driver.adapters.register_loader("bytea", _BytesToText)
        super().__init__(driver, psycopg.Error)

    def insert(self, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        if len(rows) < _ROWS_TO_COPY:
            super().insert(table, rows, on_conflict)
        elif not on_conflict:
            self._copy(table, rows)
        else:
            # A pooler's session may hold one from before the table gained a column.
            staged = f"staged_{table}_{len(rows[0])}"
            self.run(f"CREATE TEMPORARY TABLE IF NOT EXISTS {staged} (LIKE {table})")
            self._copy(staged, rows)
            self.run(f"INSERT INTO {table} SELECT * FROM {staged} {on_conflict}")
            self.run(f"TRUNCATE {staged}")

    def begin(self, writes: bool) -> None:
        how = "" if writes else "ISOLATION LEVEL REPEATABLE READ READ ONLY"
        # A filler that freezes inside a transaction must not keep its successor out.
        self._driver.execute(
            f"BEGIN {how}; SET LOCAL idle_in_transaction_session_timeout = '{LOCK_WAIT_SEC}s'"
        )

    def lock_for_migration(self) -> None:
        self.all("SELECT pg_advisory_xact_lock(?)", _MIGRATION_LOCK)

    def purge(self, names: Collection[str] | None) -> Iterator[float]:
        """That is left to the server's vacuum."""
        return iter(())

    def keep_key(self, new_key: str) -> str:
        """In a table, so that all the gateways of one database take the same key."""
        with self.transaction(writes=True):
            self.lock_for_migration()
            self.run("CREATE TABLE IF NOT EXISTS made_key (secret BYTEA NOT NULL)")
            if kept := self.value("SELECT secret FROM made_key"):
                return str(kept)
            self.run("INSERT INTO made_key VALUES (?)", new_key)
        return new_key

    def _copy(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        cursor = self._driver.execute(f"SELECT * FROM {table} LIMIT 0")
        # In binary the two are alike, and psycopg writes `text` in C.
        types = [
            _TEXT if each.type_code == _BYTES else each.type_code for each in cursor.description
        ]
        with cursor.copy(f"COPY {table} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)

    def _execute(self, sql: str, values: object) -> object:
        return self._driver.execute(self._spelt(sql), values, binary=True)

    def _spelt(self, sql: str) -> str:
        return sql.replace("?", "%s")
