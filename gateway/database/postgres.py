"""What PostgreSQL needs done differently.

Nothing here relies on a session's state, since a pooler such as PgBouncer may give each
transaction another session.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import DiagnosticField, ExecStatus, Format
from psycopg.pq.abc import PGresult

from evenmatch.gateway.database.connection import LOCK_WAIT_SEC, Connection, Row, unavailable
from evenmatch.schemas.errors import EvenmatchError

_MIGRATION_LOCK = int.from_bytes(b"evenmat")
_DEFAULTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "application_name": "evenmatch"}
# For fewer rows, COPY's round trips cost more than it saves. More so by way of a temporary table.
_ROWS_TO_COPY, _ROWS_TO_STAGE = 40, 400
_BYTES, _TEXT = (psycopg.adapters.types[name].oid for name in ("bytea", "text"))
# In binary, `bytea` and `text` are alike, and psycopg converts `text` in C.
_TextLoader: Any = psycopg.adapters.get_loader(_TEXT, Format.BINARY)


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
        driver.adapters.register_loader("bytea", _TextLoader)
        super().__init__(driver, psycopg.Error)
        self._values = Transformer(driver)
        self._column_types: dict[tuple[str, int], list[int]] = {}

    def all(self, sql: str, *values: object) -> list[Row]:
        result = self._execute(sql, values)
        if not result.ntuples:
            return []
        self._values.set_pgresult(result)
        return self._values.load_rows(0, result.ntuples, tuple)

    def run(self, sql: str, *values: object) -> int:
        return self._execute(sql, values).command_tuples or 0

    def run_each(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self._driver.cursor().executemany(sql.replace("?", "%s"), map(_as_stored, rows))

    def insert(self, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        if len(rows) < (_ROWS_TO_STAGE if on_conflict else _ROWS_TO_COPY):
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
        sql = f"BEGIN {how}; SET LOCAL idle_in_transaction_session_timeout = '{LOCK_WAIT_SEC}s'"
        _checked(self._driver.pgconn.exec_(sql.encode()))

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
        shape = table, len(rows[0])
        if shape not in self._column_types:
            empty = self._execute(f"SELECT * FROM {table} LIMIT 0", ())
            types = map(empty.ftype, range(empty.nfields))
            self._column_types[shape] = [_TEXT if each == _BYTES else each for each in types]
        with self._driver.cursor().copy(f"COPY {table} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(self._column_types[shape])
            for row in rows:
                copy.write_row(row)

    def _execute(self, sql: str, values: Sequence[object]) -> PGresult:
        """By one call into libpq. A cursor makes several, and each must win Python's lock back."""
        adapted = self._values
        dumped = adapted.dump_sequence(_as_stored(values), [PyFormat.BINARY] * len(values))
        return _checked(
            self._driver.pgconn.exec_params(
                _numbered(sql), dumped, adapted.types, adapted.formats, Format.BINARY
            )
        )


def _as_stored(values: Sequence[object]) -> list[object]:
    return [each.encode() if isinstance(each, str) else each for each in values]


@lru_cache(maxsize=2000)
def _numbered(sql: str) -> bytes:
    """With `$1`, `$2` and so on for each `?`."""
    first, *rest = sql.split("?")
    return (first + "".join([f"${n}{piece}" for n, piece in enumerate(rest, 1)])).encode()


def _checked(result: PGresult) -> PGresult:
    if result.status == ExecStatus.FATAL_ERROR:
        cause = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
        raise psycopg.DatabaseError(cause.decode(errors="replace"))
    return result
