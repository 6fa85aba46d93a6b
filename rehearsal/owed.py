"""The news that a ticket must hear next, by what it has heard so far."""

from math import inf
from typing import NamedTuple

from evenmatch.rehearsal.history import LobbyHistory, TicketHistory

# The allocator's default `give_up_sec`.
SERVER_SEARCH_SEC = 30.0


class Owed(NamedTuple):
    what: str
    # When it could first have come.
    since: float


_NOTHING_YET = Owed("", inf)


def owed_to(history: TicketHistory) -> Owed | None:
    """None once its life is over. While it plays, nothing is owed yet."""
    latest, heard_at = history.latest, history.heard_at
    if latest is None:
        return None if history.was_taken is False else Owed("a first status", history.sent_at)
    if latest.status in ("queued", "proposed") and history.cancel:
        return Owed("the answer to its cancel", max(heard_at, history.cancel.sent_at))
    if latest.status == "queued":
        patience_sec = history.ticket.patience_sec or 0
        return Owed("of a game, nor that its patience ran out", heard_at + patience_sec)
    if latest.status == "proposed":
        return Owed("how its ready check ended", heard_at + (latest.deadline or 0) - latest.at)
    if latest.status not in ("matched", "assigned"):
        return None
    lobby = next((each for each in history.seats if each.lobby_id == latest.lobby_id), None)
    if lobby is None:
        return Owed(f"that it was matched in {latest.lobby_id}", heard_at)
    if lobby.was_left_by(history):
        return None
    if not lobby.has_record:
        return Owed(f"who is in its lobby {lobby.lobby_id}", heard_at)
    if lobby.is_aborted:
        return Owed(f"that {lobby.lobby_id} was aborted", max(heard_at, lobby.heard_at("abort")))
    if latest.status == "matched" and "assignment" in lobby.done:
        return Owed(f"the server of {lobby.lobby_id}", max(heard_at, lobby.heard_at("assignment")))
    if lobby.is_finished:
        return None
    if latest.status == "matched":
        return Owed(f"of a server for {lobby.lobby_id}, nor an abort", heard_at + SERVER_SEARCH_SEC)
    ends = [asked.sent_at for of, asked in lobby.asked.items() if of in ("abort", "finish")]
    return Owed(f"that {lobby.lobby_id} had ended", min(ends)) if ends else _NOTHING_YET


def lobby_goes_on(lobby: LobbyHistory, late: float) -> bool:
    """If its record or its end is overdue, a ticket or a command has shown that already."""
    if not lobby.has_record:
        return lobby.opened_at >= late
    if lobby.is_aborted or lobby.is_finished:
        return False
    return "finish" not in lobby.asked or lobby.asked["finish"].sent_at >= late
