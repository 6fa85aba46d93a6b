"""What became of commands."""

from collections.abc import Collection

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import from_json
from evenmatch.schemas.records import Outcome

# Kafka's timestamps are in whole milliseconds.
ROUNDING_SEC = 0.002
# How far the clock of whoever decided may be behind the sender's.
SKEW_SEC = 5.0
MOST_LISTED = 500


def stored(db: Connection, where: str, *values: object) -> list[Outcome]:
    """The latest, oldest first."""
    sql = f"SELECT body FROM outcomes WHERE {where} ORDER BY at DESC, id DESC LIMIT {MOST_LISTED}"
    return [from_json(body, Outcome) for body in reversed(db.column(sql, *values))]


def of_command(db: Connection, of: str, command_id: str, since: float) -> list[Outcome]:
    """Of the commands with this id that were sent from that time on."""
    found = stored(
        db, "command_id = ? AND command = ? AND at >= ?", command_id, of, since - SKEW_SEC
    )
    return [each for each in found if (when_sent(each) or since) >= since - ROUNDING_SEC]


def of_lobbies(db: Connection, lobby_ids: Collection[str]) -> list[Outcome]:
    bodies = db.among("SELECT body FROM outcomes WHERE lobby_id IN", lobby_ids)
    return [from_json(body, Outcome) for [body] in bodies]


def finished_unassigned(db: Connection, lobby_ids: Collection[str]) -> set[str | None]:
    """Those whose tickets will hear no more, though they were never told of a server."""
    done = [each for each in of_lobbies(db, lobby_ids) if each.done]
    assigned = {each.lobby_id for each in done if each.of == "assignment"}
    ends = [each for each in done if each.state == "finished" and each.lobby_id not in assigned]
    # Statuses are in another topic, so an earlier one may not have been read yet.
    read_until = db.value("SELECT as_of FROM progress") - SKEW_SEC if ends else 0.0
    return {each.lobby_id for each in ends if each.at < read_until}


def when_sent(outcome: Outcome) -> float | None:
    """By the sender's clock, if it says. A time that was in the decider's future is cut to `at`."""
    return outcome.sent_at if outcome.sent_at and outcome.sent_at < outcome.at else None
