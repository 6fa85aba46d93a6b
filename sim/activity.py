"""What each queue is doing now, worked out from its statuses and lobbies."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from msgspec import Struct

from evenmatch.schemas.records import ENDINGS, Backfill, Lobby, Record, Status
from evenmatch.schemas.searches import searched_queues
from evenmatch.sim.percentiles import percentiles


class QueueActivity(Struct):
    """The first figures are of this moment, and the rest of the window."""

    pool: str
    queue: str
    waiting: int  # tickets; a flexible one counts in each of its queues
    longest_wait_sec: float | None
    lobbies: int
    backfills: int
    expired: int
    rejected: int
    wait_p50_sec: float | None
    wait_p90_sec: float | None
    quality: float | None
    gap: float | None


@dataclass(slots=True)
class _Second:
    counts: Counter[str] = field(default_factory=Counter)
    waits: list[float] = field(default_factory=list)
    qualities: list[float] = field(default_factory=list)
    gaps: list[float] = field(default_factory=list)


class Activity:
    """A ticket's statuses come in order, but partitions are read in any order."""

    def __init__(self, window_sec: float) -> None:
        self._window_sec = window_sec
        # By pool and ticket: since when it waits, and in which queues.
        self._waiting: dict[tuple[str, str], tuple[float, list[str]]] = {}
        self._seconds: dict[tuple[str, str], dict[int, _Second]] = defaultdict(dict)

    def hear(self, record: Record, now: float) -> None:
        if not isinstance(record, Status | Lobby | Backfill):
            return
        key, since = (record.pool, record.queue), None
        if isinstance(record, Status):
            ticket = record.pool, record.ticket_id
            if record.status == "queued":
                began, _ = self._waiting.get(ticket, (record.at - (record.waited_sec or 0), []))
                self._waiting[ticket] = began, searched_queues(record.searches) or [record.queue]
            if record.status not in ENDINGS:
                return
            if not record.is_of_a_second_ticket:
                since, _ = self._waiting.pop(ticket, (None, []))
        if not record.at >= now - self._window_sec:
            return
        seconds = self._seconds[key]
        second = seconds.get(int(record.at)) or seconds.setdefault(int(record.at), _Second())
        if isinstance(record, Status):
            second.counts[record.status] += 1
            if record.status == "matched" and since is not None:
                second.waits.append(record.at - since)
        elif isinstance(record, Backfill):
            second.counts["backfills"] += 1
        else:
            second.counts["lobbies"] += 1
            second.qualities.append(record.quality)
            means = [team.rating for team in record.teams if team.rating is not None]
            if len(means) > 1:
                second.gaps.append(max(means) - min(means))

    def queues(self, now: float) -> list[QueueActivity]:
        """The busiest first. Forgets what has left the window."""
        rows = []
        by_queue: dict[tuple[str, str], list[float]] = defaultdict(list)
        for (pool, _), (began, queues) in self._waiting.items():
            for queue in queues:
                by_queue[pool, queue].append(began)
        for key in by_queue.keys() | self._seconds.keys():
            since, seconds = by_queue[key], self._seconds[key]
            for old in [second for second in seconds if second + 1 < now - self._window_sec]:
                del seconds[old]
            if not since and not seconds:
                del self._seconds[key]
                continue
            counts = sum((second.counts for second in seconds.values()), Counter[str]())
            waits = [wait for second in seconds.values() for wait in second.waits]
            qualities = [each for second in seconds.values() for each in second.qualities]
            gaps = [gap for second in seconds.values() for gap in second.gaps]
            median, p90 = percentiles(waits, (50, 90)) if waits else (None, None)
            rows.append(
                QueueActivity(
                    *key,
                    waiting=len(since),
                    longest_wait_sec=max(0.0, now - min(since)) if since else None,
                    lobbies=counts["lobbies"],
                    backfills=counts["backfills"],
                    expired=counts["expired"],
                    rejected=counts["rejected"],
                    wait_p50_sec=median,
                    wait_p90_sec=p90,
                    quality=fmean(qualities) if qualities else None,
                    gap=fmean(gaps) if gaps else None,
                )
            )
        return sorted(rows, key=lambda row: (-row.waiting, -row.lobbies, row.pool, row.queue))
