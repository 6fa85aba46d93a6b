"""Who did what, to which thing, and why. No action waits for the database to take its row."""

import asyncio
import logging
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from evenmatch.gateway.database.connection import Connection, DatabaseError
from evenmatch.gateway.database.pool import Database
from evenmatch.gateway.database.rows import to_json
from evenmatch.gateway.filler.scrubbing import finder, struck
from evenmatch.gateway.web.app import Deed
from evenmatch.schemas.records import MAX_NAME_CHARS, Rating

log = logging.getLogger("evenmatch.gateway")

WRITE_INTERVAL_SEC = 0.1
# While the database is down. Past this, the oldest are only in the process's log.
MOST_UNWRITTEN = 100_000
_WHY_CHARS = 1024
_THINGS = (
    "lobby_id", "leave_id", "ticket_id", "pool", "refund_id", "match_id", "season", "ladder",
    "queue",
)  # fmt: skip
# A game's backend sends these for every lobby, so only one with a note is worth a row.
_ROUTINE = ("leave_lobby", "finish_lobby")


class ActionLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten: deque[tuple[object, ...]] = deque(maxlen=MOST_UNWRITTEN)
        self._writing = asyncio.Lock()

    def add(self, deed: Deed) -> None:
        asked = {**_asked_in(deed.arguments.get("body")), **deed.arguments}
        why = _text(asked.get("note") or asked.get("reason"), _WHY_CHARS)
        if deed.action in _ROUTINE and not why:
            return
        about, player, cause = _about(asked, _fields(deed.answer)), asked.get("player"), deed.cause
        if deed.action == "erase_player":
            why = why and struck(why, finder([str(player)]))
            player = cause = None
        # No erasure reaches the process's log, so it gets nothing that could name a player.
        facts = {"key": deed.key, "action": deed.action, "about": about, "status": deed.status}
        level = logging.DEBUG if deed.action == "cancel_ticket" else logging.INFO
        log.log(level, "operator's action", extra=facts)
        texts = to_json(about), _text(player, MAX_NAME_CHARS), why, _text(cause, _WHY_CHARS)
        self._unwritten.append((deed.at, deed.key, deed.action, None, deed.status, *texts))

    async def write(self) -> None:
        async with self._writing:
            rows = list(self._unwritten)
            if rows:
                await self._database.write(_insert, rows)
                written = set(rows)
                while self._unwritten and self._unwritten[0] in written:
                    self._unwritten.popleft()

    async def watch(self) -> None:
        while True:
            with suppress(DatabaseError):
                await self.write()
            await asyncio.sleep(WRITE_INTERVAL_SEC)


def _insert(db: Connection, rows: list[tuple[object, ...]]) -> None:
    """A write that gave no answer in time may have been made all the same."""
    known = set(
        db.among("SELECT at, key_name, action FROM actions WHERE at IN", [r[0] for r in rows])
    )
    db.insert("actions", [row for row in rows if row[:3] not in known])


def _about(asked: Mapping[str, Any], answer: Mapping[str, Any]) -> dict[str, str | int]:
    given = {name: _text(answer.get(name) or asked.get(name), MAX_NAME_CHARS) for name in _THINGS}
    about: dict[str, str | int] = {name: value for name, value in given.items() if value}
    if isinstance(asked.get("ratings"), int):
        about["ratings"] = asked["ratings"]
    if isinstance(experiment := asked.get("id", answer.get("id")), int):
        about["experiment"] = experiment
    if "version" in answer and answer.get("is_new", True):
        about["version"] = answer["version"]
    if isinstance(asked.get("version"), int):
        about["restores"] = asked["version"]
    return about


def _asked_in(body: object) -> Mapping[str, Any]:
    """An import is known by its last rating, since a ladder takes them in order."""
    ratings = body if isinstance(body, list) else [body]
    if ratings and isinstance(last := ratings[-1], Rating):
        return {"ladder": last.ladder, "player": last.player, "ratings": len(ratings)}
    return _fields(body)


def _fields(value: object) -> Mapping[str, Any]:
    return asdict(value) if isinstance(value, Struct) else value if isinstance(value, dict) else {}


def _text(value: object, most_chars: int) -> str | None:
    """The body of a refused request may hold anything."""
    return value[:most_chars] or None if isinstance(value, str) else None
