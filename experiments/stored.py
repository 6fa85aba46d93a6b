"""A table whose changes go to a partition's changelog."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Generic, TypeVar

from evenmatch.experiments.sheets import decode, encode

Row = TypeVar("Row")
Change = tuple[str, bytes | None]
# The NUL keeps these apart from the matcher's own entries.
_KEY_START = "\0experiment/"


def experiments_entries(entries: Mapping[str, bytes]) -> dict[str, bytes]:
    """So that each table need not look through a whole pool's."""
    return {key: value for key, value in entries.items() if key.startswith(_KEY_START)}


class StoredTable(Generic[Row]):
    """Read `rows` freely. Change them through `put` and `pop`."""

    def __init__(self, name: str, kind: type[Row], entries: Mapping[str, bytes]) -> None:
        self._start = start = f"{_KEY_START}{name}/"
        self.rows = OrderedDict(
            (key.removeprefix(start), decode(entries[key], kind))
            for key in sorted(key for key in entries if key.startswith(start))
        )
        self._changed: dict[str, None] = {}

    def put(self, key: str, row: Row) -> None:
        self.rows[key] = row
        self._changed[key] = None

    def pop(self, key: str) -> Row | None:
        if key in self.rows:
            self._changed[key] = None
        return self.rows.pop(key, None)

    def clear(self) -> None:
        self._changed.update(dict.fromkeys(self.rows))
        self.rows.clear()

    def take_changes(self) -> list[Change]:
        changed, self._changed, rows = self._changed, {}, self.rows
        return [(self._start + key, encode(rows[key]) if key in rows else None) for key in changed]
