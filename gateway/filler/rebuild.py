"""Empties a database that has missed erasures, so that it is filled anew without those players.

Kafka compacts old ratings away, so rating history is set aside meanwhile. A player's is put back
if the topic still holds one of its records, which an erasure would have deleted.
"""

import logging

from evenmatch.gateway.database.connection import Connection

log = logging.getLogger("evenmatch.gateway")

_FILLED = (
    "offsets", "tickets", "tickets_as_sent", "statuses", "stand_ins", "seatings", "lobby_news",
    "outcomes", "results", "mentions", "remarks", "ratings", "board_points", "rating_changes",
    "forms", "figures", "other_queues",
)  # fmt: skip


def empty_if_erasures_were_missed(db: Connection, topic: str, first_offset: int) -> bool:
    """Inside a writing transaction. `first_offset` is that of the oldest erasure that Kafka has."""
    offsets = dict(db.all("SELECT topic, next_offset FROM offsets"))
    if not offsets or offsets.get(topic, 0) >= first_offset:
        return False
    log.warning("Kafka has deleted erasures that this database never read; filling it anew")
    db.run(
        "INSERT INTO set_aside SELECT * FROM rating_changes AS own WHERE NOT EXISTS (SELECT 1 "
        "FROM set_aside WHERE player = own.player AND ladder = own.ladder "
        "AND event_id = own.event_id)"
    )
    for table in _FILLED:
        db.run(f"DELETE FROM {table}")
    db.run("UPDATE actions SET player = NULL, why = NULL, cause = NULL")
    db.run("UPDATE progress SET last_batch = last_batch + 1, is_held = 0, as_of = 0")
    db.run("UPDATE progress SET must_purge = 1")
    return True


def put_history_back(db: Connection) -> bool:
    """Once the database has caught up. Returns whether any had been set aside."""
    if db.one("SELECT 1 FROM set_aside LIMIT 1") is None:
        return False
    db.run(
        "INSERT INTO rating_changes SELECT set_aside.* FROM set_aside JOIN ("
        "  SELECT player, ladder, min(event_id) AS first_read FROM set_aside"
        "  JOIN rating_changes USING (player, ladder, event_id) GROUP BY player, ladder"
        ") AS kept USING (player, ladder) WHERE event_id < first_read"
    )
    db.run("DELETE FROM set_aside")
    return True
