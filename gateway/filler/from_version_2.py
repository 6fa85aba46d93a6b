"""Finds where each player last played, from the lobbies that an earlier version stored."""

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import seating_from
from evenmatch.gateway.filler.boards import aborted_among, relocate


def find_regions(db: Connection) -> None:
    for rows in db.pages("SELECT DISTINCT lobby_id FROM seatings WHERE lobby_id > ?", after=""):
        lobby_ids = {lobby_id for [lobby_id] in rows}
        played = lobby_ids - aborted_among(db, lobby_ids)
        stored = db.among("SELECT lobby_id, revision, body FROM seatings WHERE lobby_id IN", played)
        db.run_each(
            "UPDATE seatings SET played_in = ? WHERE lobby_id = ? AND revision = ?",
            [(region, *key) for *key, body in stored if (region := seating_from(body).region)],
        )
    for rows in db.pages("SELECT DISTINCT player FROM ratings WHERE player > ?", after=""):
        relocate(db, [player for [player] in rows])
