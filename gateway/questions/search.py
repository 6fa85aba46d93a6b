"""Players, tickets, lobbies and matches, by the start of their ids."""

from msgspec import Struct

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import AS_FORMED
from evenmatch.gateway.questions import tickets

FOUND_OF_EACH = 10
_AFTER_EVERY_CHARACTER = chr(0x10FFFF)


class MatchName(Struct):
    match_id: str
    ladder: str


class SearchResults(Struct):
    players: list[str]
    tickets: list[tickets.TicketSummary]
    lobbies: list[str]
    matches: list[MatchName]


def starting_with(db: Connection, start: str) -> SearchResults:
    def ids(table: str, column: str, only: str = "") -> list[str]:
        return db.column(
            f"SELECT DISTINCT {column} FROM {table} WHERE {column} >= ? AND {column} < ? {only} "
            f"ORDER BY {column} LIMIT {FOUND_OF_EACH}",
            *(start, start + _AFTER_EVERY_CHARACTER),
        )

    named = {*ids("ratings", "player"), *ids("forms", "player")}
    named.update(ids("mentions", "player", "AND is_theirs = 1"))
    # Rating changes are kept for longer than results, and a refused result has none.
    matches = {
        name
        for table in ("results", "rating_changes")
        for name in db.among(
            f"SELECT DISTINCT match_id, ladder FROM {table} WHERE match_id IN",
            ids(table, "match_id"),
        )
    }
    rows = [row for each in ids("tickets", "ticket_id") for row in tickets.named(db, each)]
    return SearchResults(
        sorted(named)[:FOUND_OF_EACH],
        [tickets.summary(row) for row in rows[:FOUND_OF_EACH]],
        ids("seatings", "lobby_id", f"AND revision = {AS_FORMED}"),
        [MatchName(*name) for name in sorted(matches)[:FOUND_OF_EACH]],
    )
