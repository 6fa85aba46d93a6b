"""Players and their history."""

import time

from msgspec import Struct

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import SELECT_TICKETS, StoredTicket, from_json, stored_tickets
from evenmatch.gateway.questions.boards import IndexedBoard
from evenmatch.gateway.questions.cooldowns import cools_until
from evenmatch.gateway.questions.matches import RatingChange, change_from
from evenmatch.gateway.questions.paging import cursor, key_in
from evenmatch.gateway.questions.tickets import TicketSummary, seatings, summary
from evenmatch.schemas.records import (
    MAX_SECONDS,
    Form,
    Integer,
    Lobby,
    Rating,
)

RECENT = 20
# A cooldown keeps a player out of lobbies, and each new ticket is told of it, so a few will do.
_TELLING = 5


class PlayerView(Struct):
    """`ratings` and `ranks` are by ladder. `region` is where they last played.

    `ranks` are positions on the leaderboards, which a player in placement does not have.
    Until `cools_until` they sit out a cooldown, for dodging or leaving.
    """

    player: str
    ratings: dict[str, Rating]
    ranks: dict[str, int]
    region: str | None
    cools_until: float | None
    form: Form | None
    tickets: list[TicketSummary]
    lobbies: list[Lobby]


class Waits(Struct):
    """Newest first."""

    tickets: list[TicketSummary]
    next: str | None


class History(Struct):
    """Newest first."""

    changes: list[RatingChange]
    next: str | None


def player_view(db: Connection, player: str) -> PlayerView | None:
    rated = db.all(
        "SELECT ladder, place, region, body FROM ratings WHERE player = ? ORDER BY ladder", player
    )
    form = db.value("SELECT body FROM forms WHERE player = ?", player)
    recent = (
        "SELECT lobby_id FROM mentions WHERE player = ? AND lobby_id IS NOT NULL "
        "AND is_theirs = 1 ORDER BY at DESC LIMIT ?"
    )
    # A lobby is mentioned again by each of its backfills.
    lobby_ids = list(dict.fromkeys(db.column(recent, player, 2 * RECENT)))[:RECENT]
    rows, _ = _tickets_of(db, player, RECENT, None)
    tickets = [summary(row) for row in rows]
    latest = [row.id for row in rows if row.size][:_TELLING]  # A backfill is no wait of theirs.
    played = [own[0] for own in seatings(db, lobby_ids).values() if isinstance(own[0], Lobby)]
    if not (rated or form or tickets or played):
        return None
    return PlayerView(
        player,
        {ladder: from_json(body, Rating) for ladder, *_, body in rated},
        {
            ladder: IndexedBoard(db, ladder).position(place)
            for ladder, place, *_ in rated
            if place is not None
        },
        next((region for _, _, region, _ in rated if region), None),
        cools_until(db, player, latest, lobby_ids[:_TELLING], time.time()),
        from_json(form, Form) if form else None,
        tickets,
        sorted(played, key=lambda lobby: (-lobby.at, lobby_ids.index(lobby.lobby_id))),
    )


def waits(db: Connection, player: str, limit: int, after: str | None) -> Waits:
    rows, following = _tickets_of(db, player, limit, after)
    return Waits([summary(row) for row in rows], following)


def _tickets_of(
    db: Connection, player: str, limit: int, after: str | None
) -> tuple[list[StoredTicket], str | None]:
    before = key_in(after, tuple[float, Integer]) if after else (MAX_SECONDS, 0)
    keys = db.all(
        "SELECT DISTINCT at, ticket FROM mentions WHERE player = ? AND ticket IS NOT NULL "
        "AND is_theirs = 1 AND (at, ticket) < (?, ?) ORDER BY at DESC, ticket DESC LIMIT ?",
        *(player, *before, limit + 1),
    )
    page = dict.fromkeys(ticket for _, ticket in keys[:limit])
    rows = {row.id: row for row in stored_tickets(db.among(f"{SELECT_TICKETS} WHERE id IN", page))}
    # A row may be past retention, or hold another's ticket by now, if its id was used again.
    found = [rows[ticket] for ticket in page if ticket in rows]
    following = cursor(*keys[limit - 1]) if len(keys) > limit else None
    return [row for row in found if player in from_json(row.players, list[str])], following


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
    changes = [change_from(body, at) for at, _, body in rows[:limit]]
    return History(changes, cursor(*rows[limit - 1][:2]) if len(rows) > limit else None)
