"""One connection to SQLite or PostgreSQL. Statements are in the SQL that both speak, with `?`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from evenmatch.schemas.errors import EvenmatchError

Row = Any  # a tuple
LOCK_WAIT_SEC = 10
_KEYS_PER_STATEMENT = 500
_ROWS_PER_STATEMENT = 128
_ROWS_PER_PAGE = 2000


class DatabaseError(EvenmatchError):
    """The database cannot be reached or used just now."""


class Connection(ABC):
    """For one thread. After a DatabaseError, close it and make another."""

    # How a migration's `{text}` columns are declared.
    text_type: str

    def __init__(self, driver: Any, failure: type[Exception]) -> None:
        self._driver, self._failure = driver, failure

    @abstractmethod
    def all(self, sql: str, *values: object) -> list[Row]: ...

    def one(self, sql: str, *values: object) -> Row | None:
        return next(iter(self.all(sql, *values)), None)

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        return (row := self.one(sql, *values)) and row[0]

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.all(sql, *values)]

    def among(self, sql: str, keys: Collection[object]) -> list[Row]:
        """The rows of a statement that ends in `IN`."""
        rows: list[Row] = []
        for blanks, some in _listed(keys):
            rows += self.all(f"{sql} ({blanks})", *some)
        return rows

    def pages(self, sql: str, *values: object, after: object) -> Iterator[list[Row]]:
        """`sql` takes the `values`, and then the value of its first column to go on from."""
        while rows := self.all(f"{sql} ORDER BY 1 LIMIT {_ROWS_PER_PAGE}", *values, after):
            yield rows
            after = rows[-1][0]

    @abstractmethod
    def run(self, sql: str, *values: object) -> int:
        """Returns how many rows it changed."""

    def run_among(self, sql: str, keys: Collection[object], *values: object) -> None:
        """A statement that takes the `values`, and ends in `IN`."""
        for blanks, some in _listed(keys):
            self.run(f"{sql} ({blanks})", *values, *some)

    @abstractmethod
    def run_each(self, sql: str, rows: Sequence[Sequence[object]]) -> None: ...

    def insert(self, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        """Whole rows, no two with one key. `on_conflict` is that clause, in full."""
        if not rows:
            return
        one_row = f"({','.join('?' * len(rows[0]))})"
        done = 0
        while done < len(rows):
            size = min(_ROWS_PER_STATEMENT, self._rows_at_once(len(rows) - done))
            sql = f"INSERT INTO {table} VALUES {','.join([one_row] * size)} {on_conflict}"
            self.run(sql, *chain.from_iterable(rows[done : done + size]))
            done += size

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[None]:
        """Reads inside it see one moment. The driver's errors leave it as DatabaseError."""
        try:
            self.begin(writes)
            try:
                yield
            except BaseException:
                with suppress(self._failure):
                    self.run("ROLLBACK")
                raise
            self.run("COMMIT")
        except self._failure as error:
            raise unavailable(error) from None

    @abstractmethod
    def begin(self, writes: bool) -> None: ...

    @abstractmethod
    def lock_for_migration(self) -> None: ...

    @abstractmethod
    def purge(self, names: Collection[str] | None) -> Iterator[float]:
        """Takes deleted names off the disk, as far as a client can. None stands for any name.

        Each step is taken outside a transaction, and gives the seconds to leave before the next.
        """

    @abstractmethod
    def keep_key(self, new_key: str) -> str:
        """The key for a gateway that was given none: the one kept before, or else `new_key`."""

    def close(self) -> None:
        with suppress(self._failure):
            self._driver.close()

    def _rows_at_once(self, left: int) -> int:
        return left


def _listed(keys: Collection[object]) -> Iterator[tuple[str, list[object]]]:
    """The keys, a statement's worth at a time, with as many `?`."""
    listed = list(keys)
    for start in range(0, len(listed), _KEYS_PER_STATEMENT):
        some = listed[start : start + _KEYS_PER_STATEMENT]
        yield ",".join("?" * len(some)), some


def connect(url: str, *, may_create: bool = False) -> Connection:
    """`url` is `postgresql://...`, `sqlite:///PATH` or a path."""
    if url.startswith(("postgresql://", "postgres://")):
        try:
            from evenmatch.gateway.database.postgres import Postgres
        except ImportError:
            raise EvenmatchError(
                "PostgreSQL needs psycopg: install evenmatch with its `postgres` extra"
            ) from None
        return Postgres(url)
    path = url.removeprefix("sqlite:///")
    if "://" in path or path in ("", ":memory:"):
        raise EvenmatchError("the database must be postgresql://..., sqlite:///PATH or a path")
    from evenmatch.gateway.database.sqlite import Sqlite

    return Sqlite(Path(path), may_create)


def unavailable(error: Exception) -> DatabaseError:
    cause = str(error).strip().partition("\n")[0]
    return DatabaseError(f"the database is unavailable: {cause}")
