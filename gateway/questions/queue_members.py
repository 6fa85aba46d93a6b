"""The tickets of a queue: those filed under it, and guests, who have another as their favourite."""

from collections.abc import Sequence
from typing import NamedTuple

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import IS_WAITING, StoredTicket, stored_tickets


class Members(NamedTuple):
    """`source` follows FROM, and takes a pool and a queue. The others name its columns."""

    source: str
    time: str  # the start of the wait, or the expiry
    rating: str
    code: str


_OWN = "tickets WHERE pool = ? AND queue = ?"
_GUESTS = "other_queues JOIN tickets ON id = ticket WHERE in_pool = ? AND in_queue = ?"
WAITING_MEMBERS = (
    Members(f"{_OWN} AND {IS_WAITING}", "since", "rating", "code"),
    Members(f"{_GUESTS} AND has_expired = 0", "listed_at", "rating_there", "code"),
)
_EXPIRED_MEMBERS = (
    Members(f"{_OWN} AND status = 'expired'", "at", "rating", "code"),
    Members(f"{_GUESTS} AND has_expired = 1", "listed_at", "rating_there", "code_there"),
)


def longest_waiting(
    db: Connection, name: tuple[str, str], limit: int, only: str = "", values: Sequence[object] = ()
) -> list[StoredTicket]:
    """`only` starts with AND, and may name the columns `{time}`, `{rating}` and `{code}`."""
    rows = _read(db, WAITING_MEMBERS, f"{only} ORDER BY {{time}}, id", (*name, *values, limit))
    return sorted(rows, key=lambda row: (row.since, row.id))[:limit]


def last_expired(
    db: Connection, name: tuple[str, str], limit: int, only: str = "", values: Sequence[object] = ()
) -> list[StoredTicket]:
    order = f"{only} ORDER BY {{time}} DESC, id DESC"
    rows = _read(db, _EXPIRED_MEMBERS, order, (*name, *values, limit))
    return sorted(rows, key=lambda row: (row.at, row.id), reverse=True)[:limit]


def _read(
    db: Connection, members: Sequence[Members], rest: str, values: Sequence[object]
) -> list[StoredTicket]:
    """Each has its rating and its code in this queue."""
    rows = []
    for each in members:
        names = each._asdict()
        columns = ", ".join(names.get(it, it) for it in StoredTicket.__struct_fields__)
        sql = f"SELECT {columns} FROM {each.source} {rest.format_map(names)} LIMIT ?"
        rows += db.all(sql, *values)
    return stored_tickets(rows)
