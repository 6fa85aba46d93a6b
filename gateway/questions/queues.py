"""Queues, now and over a period."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from math import inf
from typing import Literal, TypeAlias, TypeVar, get_args

from msgspec import Struct

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import StoredTicket, from_json
from evenmatch.gateway.database.tally import (
    KEPT_SEC_BY_STEP,
    QUALITY_BANDS,
    RATING_BAND,
    Grouping,
    Tally,
    Totals,
    Waits,
    labels,
)
from evenmatch.gateway.questions.paging import cursor, key_in
from evenmatch.gateway.questions.queue_members import WAITING_MEMBERS, last_expired, longest_waiting
from evenmatch.gateway.questions.tickets import TicketSummary, lobbies, summary
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import DEFAULT, MAX_SECONDS, Integer, Lobby
from evenmatch.schemas.settings import Settings

T = TypeVar("T", Totals, Tally)
Period: TypeAlias = Literal["15m", "2h", "24h"]
# A period's length, and the step of its series.
PERIODS: dict[Period, tuple[int, int]] = {"15m": (900, 10), "2h": (7200, 60), "24h": (86_400, 900)}
LISTED = 10
SAMPLED_TICKETS = 2000
SAMPLED_SPANS = 200
_OWN = "pool = ? AND queue = ?"


class Figures(Struct):
    """Of the tickets that ended. Percentiles are of the matched, and right to within 5%."""

    matched: int
    expired: int
    wait_p50_sec: float | None
    wait_p90_sec: float | None


class Span(Figures):
    at: float
    waiting: int
    lobbies: int
    quality: float | None


class Group(Figures):
    """`waiting` and `longest_wait_sec` are of those who wait now."""

    label: str
    waiting: int
    longest_wait_sec: float | None


class QueueSummary(Figures):
    """What waits now, and how the period went. The wait to expect counts expiries too.

    A ticket in several queues waits, expires or is cancelled in each, and is matched in one. For a
    sum over queues, take off the guests, whose favourite is another queue.
    """

    pool: str
    queue: str
    paused: bool
    waiting: int
    waiting_players: int
    longest_wait_sec: float | None
    estimated_wait_sec: float | None
    lobbies: int
    backfills: int
    cancelled: int
    rejected: int
    quality: float | None
    team_gap: float | None
    matched_elsewhere: int
    waiting_guests: int
    waiting_guest_players: int
    expired_guests: int


class QueueList(Struct):
    queues: list[QueueSummary]
    next: str | None


class QueueView(Struct):
    """`qualities` counts lobbies by tenths of quality, and `expiries` tickets by cause."""

    summary: QueueSummary
    step_sec: int
    series: list[Span]
    groups: dict[Grouping, list[Group]]
    qualities: list[int]
    expiries: dict[str, int]
    longest_waiting: list[TicketSummary]
    last_expired: list[TicketSummary]
    last_lobbies: list[Lobby]


class QueueTickets(Struct):
    """`at` is the gateway's clock, to measure waits by."""

    at: float
    tickets: list[TicketSummary]
    next: str | None


class _Pings(Struct):
    pings: dict[str, float] | None = None


def queue_list(
    db: Connection, settings: Settings, now: float, period: Period, limit: int, after: str | None
) -> QueueList:
    names = _names(db, settings.queues)
    if after:
        start = key_in(after, tuple[str, str])
        names = [name for name in names if name > start]
    # Fewer and longer steps than a series has, since only their sum is wanted.
    length_sec, step_sec = PERIODS[period]
    found = [
        _summary(
            db, settings, now, name, _spans(db, name, now, length_sec, max(step_sec, 60), Totals)
        )
        for name in names[:limit]
    ]
    return QueueList(found, cursor(*names[limit - 1]) if len(names) > limit else None)


def queue_view(
    db: Connection, settings: Settings, now: float, name: tuple[str, str], period: Period
) -> QueueView | None:
    length_sec, step_sec = PERIODS[period]
    if name[1] not in settings.queues and name not in _names(db, ()):
        return None
    spans = _spans(db, name, now, length_sec, step_sec, Tally)
    whole, overall = Tally(), _summary(db, settings, now, name, spans)
    series, waiting = [], overall.waiting
    for at in range(int(now - now % step_sec), int(now - length_sec), -step_sec):
        span = spans.get(at) or Tally()
        whole.add(span)
        series.append(Span(*_figures(span.waits), at, max(waiting, 0), span.lobbies, span.quality))
        waiting -= span.growth

    return QueueView(
        overall,
        step_sec,
        series[::-1],
        _groups(db, name, whole, now),
        [whole.qualities.get(band, 0) for band in range(QUALITY_BANDS)],
        dict(Counter(whole.expiries).most_common()),
        [summary(row) for row in longest_waiting(db, name, LISTED)],
        [summary(row) for row in last_expired(db, name, LISTED)],
        lobbies(db, f"{_OWN} ORDER BY at DESC LIMIT {LISTED}", *name),
    )


def waiting_tickets(
    db: Connection,
    name: tuple[str, str],
    now: float,
    group: Mapping[Grouping, str | None],
    limit: int,
    after: str | None,
) -> QueueTickets:
    """Longest waiting first. `group` has the labels that they must have, or None for any."""
    start = key_in(after, tuple[float, Integer]) if after else (-MAX_SECONDS, 0)
    conditions, values = ["AND ({time}, id) > (?, ?)"], list[object](start)
    for grouping, label in group.items():
        if label is None:
            continue
        if grouping != "rating":
            conditions.append(f"size > 0 AND coalesce({grouping}, 'none') = ?")
            values.append(label)
        elif label == "none":
            conditions.append("size > 0 AND {rating} IS NULL")
        elif (low := _lower_end(label)) < inf:
            conditions.append("size > 0 AND {rating} >= ? AND {rating} < ?")
            values += [low, low + RATING_BAND]
        else:
            raise RecordError("`rating` must be the label of a band, such as 1400-1599, or none")
    rows = longest_waiting(db, name, limit + 1, " AND ".join(conditions), values)
    return _page(rows, now, limit, lambda row: row.since)


def expired_tickets(
    db: Connection,
    name: tuple[str, str],
    now: float,
    period: Period,
    code: str | None,
    limit: int,
    after: str | None,
) -> QueueTickets:
    """Newest first."""
    end = key_in(after, tuple[float, Integer]) if after else (MAX_SECONDS, 0)
    only = "AND {time} > ? AND ({time}, id) < (?, ?)" + (" AND {code} = ?" if code else "")
    values = now - PERIODS[period][0], *end, *([code] if code else [])
    return _page(last_expired(db, name, limit + 1, only, values), now, limit, lambda row: row.at)


def _page(
    rows: list[StoredTicket], now: float, limit: int, order: Callable[[StoredTicket], float]
) -> QueueTickets:
    following = cursor(order(rows[limit - 1]), rows[limit - 1].id) if len(rows) > limit else None
    return QueueTickets(now, [summary(row) for row in rows[:limit]], following)


def recent_regions(db: Connection) -> set[str]:
    """Those that the latest tickets give pings to, and any that was someone's nearest today."""
    sql = f"SELECT body FROM tickets_as_sent ORDER BY ticket DESC LIMIT {SAMPLED_TICKETS}"
    pinged = {region for body in db.column(sql) for region in from_json(body, _Pings).pings or ()}
    sql = f"SELECT body FROM figures WHERE step_sec = ? ORDER BY at DESC LIMIT {SAMPLED_SPANS}"
    spans = (from_json(body, Tally) for body in db.column(sql, max(KEPT_SEC_BY_STEP)))
    nearest = {region for span in spans for region in span.groups.get("region", ())}
    return pinged | (nearest - {"none", "other"})


def _names(db: Connection, configured: Collection[str]) -> list[tuple[str, str]]:
    """Those in use within a day, and any other that the settings name."""
    sql = "SELECT DISTINCT pool, queue FROM figures WHERE step_sec = ?"
    names = {*db.all(sql, max(KEPT_SEC_BY_STEP))}
    unused = set(configured).difference(queue for _, queue in names)
    if names or len(unused) > 1:  # Nobody wrote down the default queue.
        unused.discard(DEFAULT)
    return sorted(names | {(DEFAULT, queue) for queue in unused})


def _spans(
    db: Connection, name: tuple[str, str], now: float, length_sec: int, step_sec: int, kind: type[T]
) -> dict[int, T]:
    sql = f"SELECT at, body FROM figures WHERE step_sec = ? AND {_OWN} AND at > ?"
    rows = db.all(sql, step_sec, *name, int(now - length_sec))
    return {at: from_json(body, kind) for at, body in rows}


def _summary(
    db: Connection,
    settings: Settings,
    now: float,
    name: tuple[str, str],
    spans: Mapping[int, Totals],
) -> QueueSummary:
    totals = Totals()
    for span in spans.values():
        totals.add_totals(span)
    sql = "SELECT count(*), coalesce(sum(size), 0), min(since) FROM {}"
    own, guests = (db.all(sql.format(each.source), *name)[0] for each in WAITING_MEMBERS)
    since = min((each[2] for each in (own, guests) if each[0]), default=None)
    ended, queue = totals.waits.matched + totals.waits.expired, settings.queues.get(name[1])
    return QueueSummary(
        *_figures(totals.waits),
        *name,
        paused=queue is not None and queue.paused,
        waiting=own[0] + guests[0],
        waiting_players=own[1] + guests[1],
        longest_wait_sec=None if since is None else round(max(now - since, 0.0), 1),
        estimated_wait_sec=round(totals.waits.total_sec / ended, 2) if ended else None,
        lobbies=totals.lobbies,
        backfills=totals.backfills,
        cancelled=totals.cancelled,
        rejected=totals.rejected,
        quality=totals.quality,
        team_gap=totals.gap,
        matched_elsewhere=totals.matched_elsewhere,
        waiting_guests=guests[0],
        waiting_guest_players=guests[1],
        expired_guests=totals.expired_guests,
    )


def _groups(
    db: Connection, name: tuple[str, str], whole: Tally, now: float
) -> dict[Grouping, list[Group]]:
    waits_now = defaultdict[tuple[Grouping, str], list[float]](list)
    sql = "SELECT since, {0.rating}, region, role FROM {0.source} AND size > 0"
    for since, *row in (row for each in WAITING_MEMBERS for row in db.all(sql.format(each), *name)):
        for grouping, label in labels(*row).items():
            whole.group(grouping, label)
            shown = label if label in whole.groups[grouping] else "other"
            waits_now[grouping, shown].append(max(now - since, 0.0))

    def group(grouping: Grouping, label: str) -> Group:
        waiting = waits_now[grouping, label]
        longest = round(max(waiting), 1) if waiting else None
        return Group(*_figures(whole.groups[grouping][label]), label, len(waiting), longest)

    # Rating bands go by their lower end, and names by the alphabet.
    return {
        grouping: [
            group(grouping, label)
            for label in sorted(sorted(whole.groups.get(grouping, ())), key=_lower_end)
        ]
        for grouping in get_args(Grouping)
    }


def _lower_end(label: str) -> float:
    number = re.match(r"-?\d{1,9}", label)
    return float(number[0]) if number else inf


def _figures(waits: Waits) -> tuple[int, int, float | None, float | None]:
    return waits.matched, waits.expired, waits.percentile(0.5), waits.percentile(0.9)
