"""Takes an erased player out of the tables, and out of any older record that is read later.

What is theirs alone is deleted. Tickets and lobbies stay, for the others in them, without the
player's name, properties, query, attributes or rating. A digest of the id is kept with the time of
the erasure, and no other row refers to it.
"""

from collections.abc import Collection, Mapping
from hashlib import sha256

import msgspec

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import ERASED, to_json
from evenmatch.gateway.filler.boards import recount
from evenmatch.gateway.filler.mentions import Mentions, Where
from evenmatch.gateway.filler.scrubbing import finder, possible_names, scrubbed, struck

_Remark = tuple[str, float, Where]
_THEIRS = "WHERE player = ? AND at <= ?"


def enforce(db: Connection, erasures: Mapping[str, float], written: Mentions) -> set[str]:
    """Erase these players as of those times, and again any erased before who were just written.

    Returns whose names it took out.
    """
    known = erased_among(db, erasures)
    # Each partition of the services' input brings a copy of an erasure.
    new = {player: at for player, at in erasures.items() if at > known.get(player, -1.0)}
    db.run_each(
        "INSERT INTO erased VALUES (?, ?) ON CONFLICT (digest) DO UPDATE SET at = excluded.at",
        [(digest(player), at) for player, at in new.items()],
    )
    if (latest := db.value("SELECT max(at) FROM erased")) is None:
        return set()
    remarks = {remark for remark in written.remarks if remark[1] <= latest}
    texts = {words for words, _, _ in remarks}
    in_texts = {name for words in texts for name in possible_names(words)}
    if new:
        remarks |= _remarks_naming(db, new)
        _strike_from_actions(db, new)
    erased = erased_among(db, {*new, *written.players, *in_texts})
    deleted = {player for player, at in erased.items() if _erase(db, player, at)}
    return deleted | _strike_from_remarks(db, remarks, erased) | new.keys()


def digest(player: str) -> str:
    return sha256(player.encode(errors="replace")).hexdigest()


def erased_among(db: Connection, players: Collection[str]) -> dict[str, float]:
    by_digest = {digest(player): player for player in players}
    found = db.among("SELECT digest, at FROM erased WHERE digest IN", by_digest)
    return {by_digest[each]: at for each, at in found}


def _erase(db: Connection, player: str, at: float) -> int:
    """Returns how many rows it deleted."""
    mentions = f"SELECT DISTINCT ticket, lobby_id, match_id FROM mentions {_THEIRS}"
    for where in db.all(mentions, player, at):
        _scrub(db, Where(*where), player)
    recount(db, db.all(f"SELECT ladder, region, place FROM ratings {_THEIRS}", player, at), ())
    tables = ("mentions", "ratings", "rating_changes", "set_aside", "forms")
    return sum(db.run(f"DELETE FROM {table} {_THEIRS}", player, at) for table in tables)


def _remarks_naming(db: Connection, players: Collection[str]) -> set[_Remark]:
    names = finder(players)
    texts = list(filter(names.search, db.column("SELECT DISTINCT words FROM remarks")))
    rows = db.among("SELECT words, at, ticket, lobby_id FROM remarks WHERE words IN", texts)
    return {(words, at, Where(*where)) for words, at, *where in rows}


def _strike_from_remarks(
    db: Connection, remarks: set[_Remark], erased: dict[str, float]
) -> set[str]:
    taken_out = set()
    for words, at, where in remarks:
        named = [name for name, erased_at in erased.items() if at <= erased_at and name in words]
        if named and (clean := struck(words, finder(named))) != words:
            for player in named:
                _scrub(db, where, player)
            db.run("UPDATE remarks SET words = ? WHERE at = ? AND words = ?", clean, at, words)
            taken_out.update(named)
    return taken_out


def _strike_from_actions(db: Connection, players: Collection[str]) -> None:
    db.run_each("UPDATE actions SET player = ? WHERE player = ?", [(ERASED, p) for p in players])
    names = finder(players)
    for column in ("why", "cause"):
        texts = db.column(f"SELECT DISTINCT {column} FROM actions WHERE {column} IS NOT NULL")
        db.run_each(
            f"UPDATE actions SET {column} = ? WHERE {column} = ?",
            [(struck(words, names), words) for words in texts if names.search(words)],
        )


def _scrub(db: Connection, where: Where, player: str) -> None:
    name = finder([player])

    def rewrite(table: str, column: str, key: object) -> None:
        bodies = db.column(f"SELECT body FROM {table} WHERE {column} = ?", key)
        cleaned = {it: to_json(scrubbed(msgspec.json.decode(it), player, name)) for it in bodies}
        db.run_each(
            f"UPDATE {table} SET body = ? WHERE {column} = ? AND body = ?",
            [(clean, key, body) for body, clean in cleaned.items() if clean != body],
        )

    if where.ticket is not None:
        _scrub_ticket(db, where.ticket, player)
        rewrite("statuses", "ticket", where.ticket)
    if where.lobby_id is not None:
        for table in ("seatings", "outcomes"):
            rewrite(table, "lobby_id", where.lobby_id)
    if where.match_id is not None:
        rewrite("results", "match_id", where.match_id)


def _scrub_ticket(db: Connection, ticket: int, player: str) -> None:
    sql = "SELECT players, reason, held_reason FROM tickets WHERE id = ?"
    for party, *texts in db.all(sql, ticket):
        players = [ERASED if each == player else each for each in msgspec.json.decode(party)]
        clean = [words and struck(words, finder([player])) for words in texts]
        db.run(
            "UPDATE tickets SET players = ?, reason = ?, held_reason = ? WHERE id = ?",
            *(to_json(players), *clean, ticket),
        )
        if ERASED in players:
            db.run("UPDATE tickets SET rating = NULL, queue_ratings = NULL WHERE id = ?", ticket)
            db.run("UPDATE other_queues SET rating_there = NULL WHERE ticket = ?", ticket)
            db.run("DELETE FROM tickets_as_sent WHERE ticket = ?", ticket)
