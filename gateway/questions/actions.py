"""The log of actions, each with what came of it."""

from typing import Literal

from msgspec import Struct

from evenmatch.gateway.database.connection import Connection, Row
from evenmatch.gateway.database.rows import from_json
from evenmatch.gateway.questions import outcomes, tickets
from evenmatch.gateway.questions.paging import cursor, key_in
from evenmatch.schemas.records import ENDINGS, MAX_SECONDS

Verdict = Literal["done", "refused", "unknown"]
About = dict[str, str | int]
# The command that an action sends, and the fields that may hold its id.
_COMMANDS = {
    "abort_lobby": ("abort", ["lobby_id"]),
    "leave_lobby": ("leave", ["leave_id", "lobby_id"]),
    "finish_lobby": ("finish", ["lobby_id"]),
    "refund": ("refund", ["refund_id"]),
}


class Action(Struct):
    """`status` is that of the answer, and `outcome` what the service that decides made of it.

    `target` is `about` in words. `cause` is why it was refused, or is unknown.
    """

    at: float
    key: str
    action: str
    target: str | None
    status: int
    about: About
    why: str | None
    outcome: Verdict
    cause: str | None


class Actions(Struct):
    actions: list[Action]
    next: str | None


def latest(db: Connection, limit: int, after: str | None) -> Actions:
    [before] = key_in(after, tuple[float]) if after else [MAX_SECONDS]
    rows = db.all("SELECT * FROM actions WHERE at < ? ORDER BY at DESC LIMIT ?", before, limit + 1)
    following = cursor(rows[limit - 1][0]) if len(rows) > limit else None
    return Actions([_action(db, row) for row in rows[:limit]], following)


def _action(db: Connection, row: Row) -> Action:
    at, key, name, target, status, stored, player, why, cause = row
    about = from_json(stored or "{}", About) | ({"player": player} if player else {})
    verdict: Verdict = "done" if status == 200 else "refused" if 400 <= status < 500 else "unknown"
    # After a 503 Kafka may have the record all the same.
    if verdict == "unknown" and stored:
        verdict, cause = _decided(db, name, about, at) or (verdict, cause)
    target = ", ".join(f"{field} {value}" for field, value in about.items()) or target
    return Action(at, key, name, target, status, about, why, verdict, cause)


def _decided(
    db: Connection, name: str, about: About, at: float
) -> tuple[Verdict, str | None] | None:
    if name == "cancel_ticket":
        return _of_a_cancel(db, about)
    of, fields = _COMMANDS.get(name, ("", []))
    ids = [str(about[field]) for field in fields if field in about]
    for outcome in outcomes.of_command(db, of, ids[0], at) if ids else ():
        return "done" if outcome.done else "refused", outcome.reason
    return None


def _of_a_cancel(db: Connection, about: About) -> tuple[Verdict, str | None] | None:
    """A cancel is answered by its ticket's status."""
    found = "pool" in about and tickets.trail(db, str(about["ticket_id"]), str(about["pool"]))
    if not found or (status := found.rows[-1].status) not in (*ENDINGS, "assigned"):
        return None
    if status == "cancelled":
        return "done", None
    if status in tickets.SEATED:
        return "refused", "it was already seated; if its lobby is aborted, it will not return"
    return "refused", f"it had already ended as {status}"
