"""The part of a ticket that many tickets have in common, checked once for all of them."""

from typing import Any, TypeAlias
from zlib import crc32

from evenmatch.matcher.query.tree import Asker
from evenmatch.schemas.records import QueryRung, RangeRung

# Lobby sizes in seats, a bit for each. The kernel makes `int` 64 bits, but leaves an alias of it
# as Python's integer, which lobbies of over 63 seats need.
Sizes: TypeAlias = int


def has(sizes: Sizes, size: Any) -> bool:
    return bool(sizes >> size & 1)


class Stage:
    """What is in force for a ticket from some wait on."""

    def __init__(
        self, at_sec: float, query: int, rung: int, sizes: Sizes, fill_sizes: Sizes
    ) -> None:
        self.at_sec: float = at_sec
        self.query: int = query  # the rung of its own queries
        self.rung: int = rung  # the rung of the queue's limits
        self.sizes: Sizes = sizes
        # For joining a running lobby, whose teams may be left uneven.
        self.fill_sizes: Sizes = fill_sizes
        self.largest_first: list[int] = [
            n for n in range(sizes.bit_length(), 0, -1) if has(sizes, n)
        ]
        self.until_sec: float = 0.0  # the next stage, or the end of its patience


class Schedule:
    """What changes as a ticket waits."""

    def __init__(self, stages: list[Stage], patience_sec: float, seats: int, asked: Any) -> None:
        self.stages: list[Stage] = stages
        self.patience_sec: float = patience_sec
        self.seats: int = seats  # its players', and any that it keeps empty
        self.ranges: tuple[RangeRung, ...] = asked.ranges or ()
        self.multiple_of: int = asked.multiple_of
        self.own_patience_sec: float | None = asked.patience_sec
        self.fill: bool = asked.fill
        self.queue: str = asked.queue
        self.queue_checksum: Any = crc32(asked.queue.encode())  # begins its tickets' marks
        until_sec: float = patience_sec
        for stage in reversed(stages):
            stage.until_sec, until_sec = until_sec, stage.at_sec

    def stage_at(self, wait_sec: float) -> Stage:
        for stage in self.stages:
            if wait_sec < stage.until_sec:
                return stage
        return self.stages[len(self.stages) - 1]


class Terms:
    __slots__ = ("askers", "kind", "last_query", "properties", "queries", "schedule", "size_bytes")

    def __init__(
        self,
        queries: tuple[QueryRung, ...],
        askers: tuple[Asker, ...],
        properties: dict[str, Any],
        schedule: Schedule,
        size_bytes: int,
    ) -> None:
        self.queries: tuple[QueryRung, ...] = queries
        self.last_query: str = (queries[-1].query if queries else "") or "*"
        self.askers: tuple[Asker, ...] = askers
        self.properties: dict[str, Any] = properties
        self.schedule: Schedule = schedule
        self.size_bytes: int = size_bytes
        self.kind: Any = None  # the latest made of them, which the next ticket may join
