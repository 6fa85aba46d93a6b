"""The log of actions, each with what came of it."""

from typing import Literal

from msgspec import Struct

from evenmatch.gateway.database.connection import Connection, Row
from evenmatch.gateway.database.rows import SEATED, from_json
from evenmatch.gateway.questions import outcomes, tickets
from evenmatch.gateway.questions.paging import cursor, key_in
from evenmatch.schemas.records import DEFAULT, ENDINGS, MAX_SECONDS, Rating

Verdict = Literal["done", "refused", "unknown"]
About = dict[str, str | int]
# The command that an action sends, and the fields that may hold its id.
_COMMANDS = {
    "abort_lobby": ("abort", ["lobby_id"]),
    "leave_lobby": ("leave", ["leave_id", "lobby_id"]),
    "finish_lobby": ("finish", ["lobby_id"]),
    "refund": ("refund", ["refund_id"]),
    "start_season": ("season", ["season"]),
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
    if about.get("ratings", 1) != 1:  # The player is only the last of many.
        about.pop("player", None)
    target = ", ".join(f"{field} {value}" for field, value in about.items()) or target
    return Action(at, key, name, target, status, about, why, verdict, cause)


def _decided(
    db: Connection, name: str, about: About, at: float
) -> tuple[Verdict, str | None] | None:
    if name == "cancel_ticket":
        return _of_a_cancel(db, about)
    if name == "import_ratings":
        return ("done", None) if _is_imported(db, about, at) else None
    of, fields = _COMMANDS.get(name, ("", []))
    ids = [str(about[field]) for field in fields if field in about]
    for outcome in outcomes.of_command(db, of, ids[0], at) if ids else ():
        # Ladders often start a season of the same name together.
        if outcome.ladder in (None, about.get("ladder", DEFAULT)):
            return "done" if outcome.done else "refused", outcome.reason
    return None


def _is_imported(db: Connection, about: About, at: float) -> bool:
    """An import has no outcome, but its last player gets a rating that no match is behind."""
    sql = (
        "SELECT body FROM rating_changes WHERE player = ? AND ladder = ? AND at >= ? "
        "AND match_id IS NULL ORDER BY at LIMIT 100"
    )
    bodies = db.column(sql, about.get("player", ""), about["ladder"], at - outcomes.SKEW_SEC)
    return any(
        not each.refund_id and (not each.rank_details or each.rank_details.cause == "import")
        for each in (from_json(body, Rating) for body in bodies)
    )


def _of_a_cancel(db: Connection, about: About) -> tuple[Verdict, str | None] | None:
    """A cancel is answered by its ticket's status."""
    found = "pool" in about and tickets.trail(db, str(about["ticket_id"]), str(about["pool"]))
    if not found or (status := found.rows[-1].status) not in (*ENDINGS, "assigned"):
        return None
    if status == "cancelled":
        return "done", None
    if status in SEATED:
        return "refused", "it was already seated; if its lobby is aborted, it will not return"
    return "refused", f"it had already ended as {status}"
