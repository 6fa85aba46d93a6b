"""Until when a player sits out. Only the matcher knows, so this is the last that it said."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import from_json
from evenmatch.gateway.questions.outcomes import of_lobbies
from evenmatch.schemas.records import Status


class _Word(NamedTuple):
    at: float
    until: float  # 0 if they are free to play
    pool: str | None


def cools_until(
    db: Connection, player: str, tickets: Collection[int], lobby_ids: Collection[str], now: float
) -> float | None:
    """From their latest tickets and lobbies. Each pool has its own, and this is the longest."""
    words = sorted(
        [*_of_statuses(db, player, tickets), *_of_leaves(db, player, lobby_ids)],
        key=lambda word: (word.at, word.until),
    )
    until = max({word.pool: word.until for word in words}.values(), default=0.0)
    return until if until > now else None


def _of_statuses(db: Connection, player: str, tickets: Collection[int]) -> Iterator[_Word]:
    for [body] in db.among("SELECT body FROM statuses WHERE ticket IN", tickets):
        status = from_json(body, Status)
        if status.cools_until is None:
            if status.status in ("queued", "proposed", "matched"):
                yield _Word(status.at, 0.0, status.pool)
        elif player in status.at_fault or status.players == (player,):
            yield _Word(status.at, status.cools_until, status.pool)


def _of_leaves(db: Connection, player: str, lobby_ids: Collection[str]) -> Iterator[_Word]:
    """An abort takes back the cooldowns of those who left its lobby, but for any that it lists."""
    outcomes = of_lobbies(db, lobby_ids)
    aborted = {each.lobby_id for each in outcomes if each.of == "abort" and each.done}
    for each in outcomes:
        if player in each.cools_until and (each.of == "abort" or each.lobby_id not in aborted):
            yield _Word(each.at, each.cools_until[player], each.pool)
