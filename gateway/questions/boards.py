"""Leaderboards: a ladder's, a region's, or that of a few friends."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection
from math import floor
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import asdict

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import EVERYWHERE, from_json
from evenmatch.gateway.questions import outcomes
from evenmatch.gateway.questions.paging import cursor, key_in
from evenmatch.schemas.records import Count, Rating, Real

REGIONS_LISTED = 40
# A board is in the order of this: a player's place, and their id.
Key = tuple[float, str]
# With the player's region and their rating as JSON.
Line = tuple[float, str, str | None, str]
_TOP: Key = -1e300, ""
_LINES = "SELECT place, player, region, body FROM ratings"


class Placing(Rating, frozen=True, tag="rating", kw_only=True):
    """`rank` is the position on this board, which equals share.

    On a ladder with `rank`, the visible rank is `tier`, `division` and `points`.
    """

    rank: Count  # type: ignore[assignment]
    division: int | None
    points: int | None
    points_change: int | None
    region: str | None


class Leaderboard(Struct):
    """`players` counts all who are on this board, on any page."""

    ladder: str
    players: int
    entries: list[Placing]
    next: str | None


class Ladder(Struct):
    """`regions` counts the players of the largest. `season` is the latest that is remembered."""

    ladder: str
    players: int
    regions: dict[str, int]
    season: str | None


class _Board(Protocol):
    def size(self) -> int: ...

    def key_of(self, player: str) -> Key | None: ...

    def position(self, place: float) -> int: ...

    def after(self, key: Key, count: int) -> list[Line]: ...

    def before(self, key: Key, skipped: int) -> Key | None:
        """Of the line above this one, or `skipped` lines above that."""


class IndexedBoard:
    """A ladder or one region of it. No question reads more than a page and one point's players."""

    def __init__(self, db: Connection, ladder: str, region: str | None = None) -> None:
        self._db, self._name = db, (ladder, region or EVERYWHERE)
        self._own = f"ladder = ? AND place IS NOT NULL {'AND region = ?' if region else ''}"
        self._values = self._name if region else (ladder,)

    def size(self) -> int:
        return self._counted("")

    def key_of(self, player: str) -> Key | None:
        sql = f"SELECT place, player FROM ratings WHERE {self._own} AND player = ?"
        return self._db.one(sql, *self._values, player)

    def position(self, place: float) -> int:
        sql = f"SELECT count(*) FROM ratings WHERE {self._own} AND place >= ? AND place < ?"
        within: int = self._db.value(sql, *self._values, float(floor(place)), place)
        return self._counted("AND point < ?", floor(place)) + within + 1

    def after(self, key: Key, count: int) -> list[Line]:
        return self._db.all(
            f"{_LINES} WHERE {self._own} AND (place, player) > (?, ?) "
            "ORDER BY place, player LIMIT ?",
            *(*self._values, *key, count),
        )

    def before(self, key: Key, skipped: int) -> Key | None:
        return self._db.one(
            f"SELECT place, player FROM ratings WHERE {self._own} AND (place, player) < (?, ?) "
            "ORDER BY place DESC, player DESC LIMIT 1 OFFSET ?",
            *(*self._values, *key, skipped),
        )

    def _counted(self, only: str, *values: object) -> int:
        sql = f"SELECT sum(players) FROM board_points WHERE ladder = ? AND region = ? {only}"
        return int(self._db.value(sql, *self._name, *values) or 0)


class _FriendsBoard:
    def __init__(
        self, db: Connection, ladder: str, region: str | None, players: Collection[str]
    ) -> None:
        # By player alone, or the database might walk the whole ladder in search of them.
        sql = "SELECT ladder, place, player, region, body FROM ratings WHERE player IN"
        self._lines: list[Line] = sorted(
            (place, player, its_region, body)
            for its_ladder, place, player, its_region, body in db.among(sql, players)
            if its_ladder == ladder and place is not None and region in (None, its_region)
        )
        self._keys = [line[:2] for line in self._lines]

    def size(self) -> int:
        return len(self._lines)

    def key_of(self, player: str) -> Key | None:
        return next((key for key in self._keys if key[1] == player), None)

    def position(self, place: float) -> int:
        return bisect_left(self._keys, (place, "")) + 1

    def after(self, key: Key, count: int) -> list[Line]:
        return self._lines[bisect_right(self._keys, key) :][:count]

    def before(self, key: Key, skipped: int) -> Key | None:
        number = bisect_left(self._keys, key) - 1 - skipped
        return self._keys[number] if number >= 0 else None


def leaderboard(
    db: Connection,
    ladder: str,
    limit: int,
    after: str | None = None,
    *,
    around: str | None = None,
    region: str | None = None,
    players: Collection[str] | None = None,
) -> Leaderboard | None:
    """None if the page is to be `around` a player who is not on this board."""
    board: _Board = IndexedBoard(db, ladder, region)
    if players is not None:
        board = _FriendsBoard(db, ladder, region, {*players, *([around] if around else [])})
    start = _TOP
    if after:
        start = key_in(after, tuple[Real, str])
    elif around:
        if (own := board.key_of(around)) is None:
            return None
        start = board.before(own, (limit - 1) // 2) or _TOP
    lines = board.after(start, limit + 1)
    following = cursor(*lines[limit - 1][:2]) if len(lines) > limit else None
    return Leaderboard(ladder, board.size(), _placings(board, lines[:limit]), following)


def is_known(db: Connection, ladder: str) -> bool:
    return db.one("SELECT 1 FROM board_points WHERE ladder = ? LIMIT 1", ladder) is not None


def ladders(db: Connection, configured: Collection[str]) -> list[Ladder]:
    counts = defaultdict[str, dict[str, int]](dict)
    sql = "SELECT ladder, region, sum(players) FROM board_points GROUP BY ladder, region"
    for ladder, region, players in sorted(db.all(sql), key=lambda row: (-row[2], row[1])):
        counts[ladder][region] = int(players)
    started = outcomes.stored(db, "command = 'season'")
    # After a restore, only a season that is sent again tells the gateway its name.
    firsts_last = sorted((each for each in started if each.done), key=lambda each: not each.repeat)
    seasons = {each.ladder: each.id for each in firsts_last}
    found = []
    for name in sorted({*configured, *counts}):
        players = counts[name].pop(EVERYWHERE, 0)
        largest = [each for each in counts[name].items() if each[1]][:REGIONS_LISTED]
        found.append(Ladder(name, players, dict(largest), seasons.get(name)))
    return found


def _placings(board: _Board, lines: list[Line]) -> list[Placing]:
    positions: dict[float, int] = {}
    placings, first_position = [], 0
    for number, (place, _, region, body) in enumerate(lines):
        if place not in positions:
            # The first place may be shared with the page before; from the second on, rows count.
            if len(positions) < 2:
                first_position = board.position(place) - number
            positions[place] = first_position + number
        rank = (rating := from_json(body, Rating)).rank
        fields: dict[str, Any] = asdict(rating) | {"rank": positions[place]}
        placings.append(
            Placing(
                **fields,
                division=rank.division if rank else None,
                points=rank.points if rank else None,
                points_change=rank.change if rank else None,
                region=region,
            )
        )
    return placings
