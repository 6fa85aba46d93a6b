"""Moves the rows of a database of version 1 into the tables that version 2 added."""

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import ERASED, from_json
from evenmatch.gateway.filler import erasure
from evenmatch.gateway.filler.lobbies import LobbyWriter
from evenmatch.gateway.filler.mentions import Mentions, Where
from evenmatch.gateway.filler.tickets import mention_others
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import Abort, Outcome, Result, Status


def move_rows(db: Connection) -> None:
    _move_statuses(db)
    for kind in ("abort", "result"):
        _move_requests(db, kind)
    db.run("DELETE FROM lobby_news WHERE type <> 'assignment'")
    # Version 1 kept only a lobby's latest result. Reading the topic again brings the others.
    db.run("DELETE FROM offsets WHERE topic LIKE ?", "%results")


def _move_statuses(db: Connection) -> None:
    """Those with a code are the only ones that name another player or another ticket."""
    sql = (
        "SELECT statuses.id, ticket, event_id, since, body FROM statuses "
        "JOIN tickets ON tickets.id = ticket WHERE body LIKE ? AND statuses.id > ?"
    )
    for rows in db.pages(sql, '%"code":%', after=0):
        mentions = Mentions()
        for _, ticket, event_id, since, body in rows:
            status = from_json(body, Status)
            mention_others(mentions, status, since, ticket)
            if status.reason and ERASED in body:  # Such a reason may still hold the name.
                mentions.add_remark(status.reason, since, Where(ticket))
            db.run(
                "UPDATE tickets SET code = ? WHERE id = ? AND at = ? AND status = ?",
                *(status.code, ticket, status.at, status.status),
            )
            if status.replaces:
                _link(db, status, ticket, event_id)
        mentions.write(db)
        erasure.enforce(db, {}, mentions)


def _link(db: Connection, status: Status, ticket: int, event_id: int) -> None:
    db.insert("stand_ins", [(status.replaces, status.pool, None, ticket, event_id, status.at)])
    earlier = db.one(
        "SELECT coalesce(first_id, ticket_id), size, rating, region, role FROM tickets "
        "WHERE ticket_id = ? AND pool = ?",
        *(status.replaces, status.pool),
    )
    if earlier:
        db.run(
            "UPDATE tickets SET first_id = ?, size = ?, rating = ?, region = ?, role = ? "
            "WHERE id = ? AND sent_at IS NULL",
            *(*earlier, ticket),
        )


def _move_requests(db: Connection, kind: str) -> None:
    """Commands had no outcomes then. These are the ones that the services would have given."""
    sql = "SELECT lobby_id, at, body FROM lobby_news WHERE type = ? AND lobby_id > ?"
    for rows in db.pages(sql, kind, after=""):
        mentions = Mentions()
        writer = LobbyWriter(db, mentions)
        for lobby_id, at, body in rows:
            if kind == "result":
                writer.reported(from_json(body, Result), 0, at)
                outcome = _of_a_void_result(db, from_json(body, Result), at)
            else:
                seated_at = db.value("SELECT max(at) FROM seatings WHERE lobby_id = ?", lobby_id)
                outcome = _of_an_abort(from_json(body, Abort), at, seated_at or 0.0)
            if outcome:
                writer.decided(outcome)
        writer.write(db)
        mentions.write(db)
        erasure.enforce(db, {}, mentions)


def _of_an_abort(abort: Abort, at: float, seated_at: float) -> Outcome | None:
    if at > seated_at + Limits().abort_sec:
        return None
    return Outcome(
        "abort", abort.lobby_id, at, True, abort.lobby_id,
        state="aborted", pool=abort.pool, players=abort.except_, note=abort.reason,
    )  # fmt: skip


def _of_a_void_result(db: Connection, result: Result, at: float) -> Outcome | None:
    """Any other result that counted is known by its rating changes."""
    rated = "SELECT 1 FROM rating_changes WHERE match_id = ? AND ladder = ? LIMIT 1"
    if not result.void or db.one(rated, result.match_id, result.ladder):
        return None
    return Outcome(
        "result", result.match_id, at, True, result.lobby_id,
        state="void", ladder=result.ladder, match_id=result.match_id,
    )  # fmt: skip
