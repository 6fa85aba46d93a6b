"""Deletes what is past its time, a little at each call, so that no batch waits long for it."""

from typing import get_args

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import IS_WAITING
from evenmatch.gateway.database.tally import KEPT_SEC_BY_STEP
from evenmatch.schemas.records import CommandName
from evenmatch.schemas.settings import Settings

DAY_SEC = 86_400
ROWS_PER_CALL = 5000
# These outlast the lobbies, as rating history does.
_LASTING_COMMANDS = ("refund", "season")
# These come at the pace of play, and go with the tickets and lobbies that they are about.
_PASSING_ACTIONS = ("cancel_ticket", "abort_lobby", "leave_lobby", "finish_lobby")


def prune(db: Connection, settings: Settings, now: float) -> bool:
    """Returns whether there may be more to delete."""
    own = settings.gateway
    oldest_sec = now - own.retention_days * DAY_SEC
    too_many_at = db.value(
        "SELECT at FROM tickets WHERE id = (SELECT last_ticket FROM progress) - ?",
        own.retention_tickets,
    )
    cutoff = max(oldest_sec, too_many_at or 0.0)
    # A ticket that still waits stays, unless it has outlived any patience: then its end was lost.
    lost = min(cutoff, now - settings.limits.patience_sec - DAY_SEC)
    tickets = db.column(
        f"SELECT id FROM tickets WHERE at <= ? AND (at < ? OR NOT {IS_WAITING}) "
        "ORDER BY at LIMIT ?",
        *(cutoff, lost, ROWS_PER_CALL),
    )
    db.run_among("DELETE FROM tickets WHERE id IN", tickets)
    for table in ("tickets_as_sent", "statuses", "other_queues"):
        db.run_among(f"DELETE FROM {table} WHERE ticket IN", tickets)
    for step_sec, kept_sec in KEPT_SEC_BY_STEP.items():
        before = int(now - kept_sec - step_sec)
        db.run("DELETE FROM figures WHERE step_sec = ? AND at < ?", step_sec, before)
    history_sec = now - own.rating_history_days * DAY_SEC
    cutoffs = {
        "seatings": cutoff,
        "lobby_news": cutoff,
        "results": cutoff,
        "stand_ins": cutoff,
        # They date from the start of a wait, and must last as long as what they lead to.
        "mentions": cutoff - settings.limits.patience_sec,
        "remarks": cutoff - settings.limits.patience_sec,
        "rating_changes": history_sec,
        "actions": history_sec,
        "erased": min(history_sec, oldest_sec),
    }
    unfinished = [_delete_before(db, table, at) for table, at in cutoffs.items()]
    for command in get_args(CommandName):
        at = history_sec if command in _LASTING_COMMANDS else cutoff
        unfinished.append(_delete_before(db, "outcomes", at, f"AND command = '{command}'"))
    for action in _PASSING_ACTIONS:
        unfinished.append(_delete_before(db, "actions", cutoff, f"AND action = '{action}'"))
    return len(tickets) == ROWS_PER_CALL or any(unfinished)


def _delete_before(db: Connection, table: str, cutoff: float, only: str = "") -> bool:
    rows = f"FROM {table} WHERE at <= ? {only}"
    edge = db.value(f"SELECT at {rows} ORDER BY at LIMIT 1 OFFSET ?", cutoff, ROWS_PER_CALL)
    db.run(f"DELETE {rows}", cutoff if edge is None else edge)
    return edge is not None
