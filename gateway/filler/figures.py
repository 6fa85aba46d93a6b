"""Counts what a batch adds to each queue's figures."""

from collections import defaultdict
from collections.abc import Iterable

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import SEATED, WAITING, StoredTicket, from_json, to_json
from evenmatch.gateway.database.tally import (
    KEPT_SEC_BY_STEP,
    QUALITY_BANDS,
    Tally,
    labels,
)
from evenmatch.schemas.records import Backfill, Lobby

_SHORTEST_STEP_SEC = min(KEPT_SEC_BY_STEP)


class Figures:
    def __init__(self) -> None:
        self._tallies: defaultdict[tuple[str, str, int], Tally] = defaultdict(Tally)

    def count_status(self, ticket: StoredTicket, waited_in: Iterable[str]) -> None:
        """The ticket has just been given the status. Until then it `waited_in` these queues."""
        for queue in waited_in:
            tally = self._tally(ticket.pool, queue, ticket.at)
            tally.growth -= 1
            tally.matched_elsewhere += ticket.status == "matched" and queue != ticket.queue
        for queue, code in _counted_in(ticket).items():
            tally = self._tally(ticket.pool, queue, ticket.at)
            tally.growth += ticket.status in WAITING
            tally.cancelled += ticket.status == "cancelled"
            tally.rejected += ticket.status == "rejected"
            if ticket.status in ("matched", "expired") and ticket.waited_sec is not None:
                tally.waits.count(ticket.status, ticket.waited_sec)
                tally.expired_guests += queue != ticket.queue
            if ticket.status == "expired":
                tally.count_expiries(code or "unknown", 1)

    def count_in_groups(self, ticket: StoredTicket) -> None:
        """Once both its wait and the ticket as sent are known."""
        waited_sec = ticket.waited_sec or 0.0
        for queue in _counted_in(ticket) if ticket.size else ():
            tally = self._tally(ticket.pool, queue, ticket.since + waited_sec)
            its_labels = labels(ticket.rating_in(queue), ticket.region, ticket.role)
            for grouping, label in its_labels.items():
                tally.group(grouping, label).count(ticket.status, waited_sec)

    def count_seating(self, seating: Lobby | Backfill) -> None:
        tally = self._tally(seating.pool, seating.queue, seating.at)
        if isinstance(seating, Backfill):
            tally.backfills += 1
            return
        tally.lobbies += 1
        tally.total_quality += seating.quality
        band = min(int(seating.quality * QUALITY_BANDS), QUALITY_BANDS - 1)
        tally.qualities[band] = tally.qualities.get(band, 0) + 1
        means = [team.rating for team in seating.teams if team.rating is not None]
        if len(means) > 1:
            tally.lobbies_with_gap += 1
            tally.total_gap += max(means) - min(means)

    def write(self, db: Connection) -> None:
        spans: dict[tuple[int, str, str, int], Tally] = {}
        for (pool, queue, at), tally in self._tallies.items():
            for step_sec in KEPT_SEC_BY_STEP:
                key = step_sec, pool, queue, at - at % step_sec
                if key not in spans:
                    spans[key] = _stored(db, key)
                spans[key].add(tally)
        db.insert(
            "figures",
            [(*key, to_json(tally)) for key, tally in spans.items()],
            "ON CONFLICT (step_sec, pool, queue, at) DO UPDATE SET body = excluded.body",
        )

    def _tally(self, pool: str, queue: str, at: float) -> Tally:
        return self._tallies[pool, queue, int(at - at % _SHORTEST_STEP_SEC)]


def _counted_in(ticket: StoredTicket) -> dict[str, str | None]:
    """A ticket waits and expires in every queue that it searches, but only one seats it."""
    return {ticket.queue: None} if ticket.status in SEATED else ticket.searched


def _stored(db: Connection, key: tuple[int, str, str, int]) -> Tally:
    body = db.value(
        "SELECT body FROM figures WHERE step_sec = ? AND pool = ? AND queue = ? AND at = ?", *key
    )
    return Tally() if body is None else from_json(body, Tally)
