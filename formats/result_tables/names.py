"""Ids are exact, but files that are typed by hand may spell one player two ways."""

from evenmatch.formats.notices import warn
from evenmatch.formats.result_tables.cells import folded
from evenmatch.schemas.records import Rating, Record, Result

MAX_WARNINGS = 10


class NearNames:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._first_spelling: dict[str, str] = {}
        self._warnings = 0

    def check(self, record: Record, where: str) -> None:
        names = [record.player] if isinstance(record, Rating) else []
        if isinstance(record, Result):
            names = [name for team in record.teams for name in team.players]
        for name in names:
            if name not in self._seen:
                self._seen.add(name)
                first = self._first_spelling.setdefault(folded(name), name)
                if first != name and self._warnings < MAX_WARNINGS:
                    self._warnings += 1
                    warn(
                        f"{where}: {first!r} and {name!r} are spelt differently, "
                        "so they are two players"
                    )
