"""Where a batch's records name players, so that a player's page and an erasure can find them."""

from collections.abc import Iterable
from typing import NamedTuple

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import ERASED


class Where(NamedTuple):
    """A ticket with its statuses, a lobby with its outcomes, or a match's results."""

    ticket: int | None = None
    lobby_id: str | None = None
    match_id: str | None = None


class Mentions:
    """An erasure covers those whose `at` is no later than its own."""

    def __init__(self) -> None:
        self.players: set[str] = set()
        self.remarks: set[tuple[str, float, Where]] = set()
        self._rows: list[tuple[object, ...]] = []

    def add(self, players: Iterable[str], at: float, where: Where, *, is_theirs: bool) -> None:
        """Only what `is_theirs` shows on a player's page."""
        for player in players:
            if player != ERASED:
                self.players.add(player)
                self._rows.append((player, at, *where, int(is_theirs)))

    def add_remark(self, words: str, at: float, where: Where) -> None:
        """Free text, such as the reason that a backend gave for an abort."""
        self.remarks.add((words, at, where))

    def write(self, db: Connection) -> None:
        db.insert("mentions", self._rows)
        db.insert("remarks", [(words, at, *where[:2]) for words, at, where in self.remarks])
