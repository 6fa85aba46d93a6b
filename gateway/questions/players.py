"""Players, their history and the leaderboards."""

from math import floor

from msgspec import Struct
from msgspec.structs import asdict, replace

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import SELECT_TICKETS, from_json, stored_tickets
from evenmatch.gateway.questions.paging import cursor, key_in
from evenmatch.gateway.questions.tickets import TicketSummary, lobbies, summary
from evenmatch.schemas.records import (
    MAX_RATING,
    MAX_SECONDS,
    Count,
    Form,
    Integer,
    Lobby,
    Points,
    Rating,
)

RECENT = 20


class PlayerView(Struct):
    """`ratings` and `ranks` are by ladder. A provisional rating has no rank."""

    player: str
    ratings: dict[str, Rating]
    ranks: dict[str, int]
    form: Form | None
    tickets: list[TicketSummary]
    lobbies: list[Lobby]


class Waits(Struct):
    """Newest first."""

    tickets: list[TicketSummary]
    next: str | None


class History(Struct):
    """Newest first."""

    changes: list[Rating]
    next: str | None


class Placing(Rating, frozen=True, tag="rating", kw_only=True):
    """Equal ratings share a rank."""

    rank: Count


class Leaderboard(Struct):
    ladder: str
    players: int
    entries: list[Placing]
    next: str | None


class Ladder(Struct):
    ladder: str
    players: int


def player_view(db: Connection, player: str) -> PlayerView | None:
    rated = db.all(
        "SELECT ladder, place, body FROM ratings WHERE player = ? ORDER BY ladder", player
    )
    form = db.value("SELECT body FROM forms WHERE player = ?", player)
    recent = (
        "SELECT lobby_id FROM mentions WHERE player = ? AND lobby_id IS NOT NULL "
        "AND is_theirs = 1 ORDER BY at DESC LIMIT ?"
    )
    # A lobby is mentioned again by each of its backfills.
    lobby_ids = list(dict.fromkeys(db.column(recent, player, 2 * RECENT)))[:RECENT]
    tickets = waits(db, player, RECENT, None).tickets
    played = [lobby for each in lobby_ids for lobby in lobbies(db, "lobby_id = ?", each)]
    if not (rated or form or tickets or played):
        return None
    return PlayerView(
        player,
        {ladder: from_json(body, Rating) for ladder, _, body in rated},
        {ladder: _rank(db, ladder, place) for ladder, place, _ in rated if place is not None},
        from_json(form, Form) if form else None,
        tickets,
        sorted(played, key=lambda lobby: -lobby.at),
    )


def waits(db: Connection, player: str, limit: int, after: str | None) -> Waits:
    before = key_in(after, tuple[float, Integer]) if after else (MAX_SECONDS, 0)
    keys = db.all(
        "SELECT DISTINCT at, ticket FROM mentions WHERE player = ? AND ticket IS NOT NULL "
        "AND is_theirs = 1 AND (at, ticket) < (?, ?) ORDER BY at DESC, ticket DESC LIMIT ?",
        *(player, *before, limit + 1),
    )
    page = dict.fromkeys(ticket for _, ticket in keys[:limit])
    rows = {row.id: row for row in stored_tickets(db.among(f"{SELECT_TICKETS} WHERE id IN", page))}
    # A row may be past retention, or hold another's ticket by now, if its id was used again.
    found = [summary(rows[ticket]) for ticket in page if ticket in rows]
    following = cursor(*keys[limit - 1]) if len(keys) > limit else None
    return Waits([each for each in found if player in each.players], following)


def history(
    db: Connection, player: str, ladder: str | None, limit: int, after: str | None
) -> History:
    before = key_in(after, tuple[float, Integer]) if after else (MAX_SECONDS, 0)
    rows = db.all(
        "SELECT at, event_id, body FROM rating_changes WHERE player = ? "
        f"AND (at, event_id) < (?, ?) {'AND ladder = ?' if ladder else ''} "
        "ORDER BY at DESC, event_id DESC LIMIT ?",
        *(player, *before, *([ladder] if ladder else []), limit + 1),
    )
    changes = [_dated(from_json(body, Rating), at) for at, _, body in rows[:limit]]
    return History(changes, cursor(*rows[limit - 1][:2]) if len(rows) > limit else None)


def ladders(db: Connection) -> dict[str, int]:
    return dict(db.all("SELECT ladder, CAST(sum(players) AS BIGINT) FROM places GROUP BY ladder"))


def leaderboard(db: Connection, ladder: str, limit: int, after: str | None) -> Leaderboard:
    start = key_in(after, tuple[Points, str]) if after else (-MAX_RATING - 1, "")
    rows = db.all(
        "SELECT place, player, body FROM ratings WHERE ladder = ? AND place IS NOT NULL "
        "AND (place, player) > (?, ?) ORDER BY place, player LIMIT ?",
        *(ladder, *start, limit + 1),
    )
    ranks: dict[float, int] = {}
    entries, first_rank = [], 0
    for number, (place, _, body) in enumerate(rows[:limit]):
        if place not in ranks:
            # The first rating may be shared with the page before; from the second on, rows count.
            if len(ranks) < 2:
                first_rank = _rank(db, ladder, place) - number
            ranks[place] = first_rank + number
        entries.append(Placing(**asdict(from_json(body, Rating)), rank=ranks[place]))
    following = cursor(*rows[limit - 1][:2]) if len(rows) > limit else None
    return Leaderboard(ladder, _players_above(db, ladder, int(MAX_RATING) + 1), entries, following)


def page_around(db: Connection, ladder: str, limit: int, player: str) -> Leaderboard | None:
    """With the player in its middle. None if they have no rank."""
    place = db.value("SELECT place FROM ratings WHERE player = ? AND ladder = ?", player, ladder)
    if place is None:
        return None
    above = db.one(
        "SELECT place, player FROM ratings WHERE ladder = ? AND place IS NOT NULL "
        "AND (place, player) < (?, ?) ORDER BY place DESC, player DESC LIMIT 1 OFFSET ?",
        *(ladder, place, player, (limit - 1) // 2),
    )
    return leaderboard(db, ladder, limit, cursor(*above) if above else None)


def _rank(db: Connection, ladder: str, place: float) -> int:
    nearby = "SELECT count(*) FROM ratings WHERE ladder = ? AND place >= ? AND place < ?"
    within: int = db.value(nearby, ladder, float(floor(place)), place)
    return _players_above(db, ladder, floor(place)) + within + 1


def _players_above(db: Connection, ladder: str, point: int) -> int:
    sql = "SELECT sum(players) FROM places WHERE ladder = ? AND point < ?"
    return int(db.value(sql, ladder, point) or 0)


def _dated(rating: Rating, at: float) -> Rating:
    return rating if rating.at is not None else replace(rating, at=at)
