"""Keeps what a target wait has learned under one arm from steering the other."""

from collections.abc import Mapping
from math import inf
from typing import Any

import msgspec

from evenmatch.experiments.stored import StoredTable
from evenmatch.matcher.core import Matcher
from evenmatch.matcher.costs.pace import Pace
from evenmatch.schemas.settings import Settings


class ParkedPaces(StoredTable[list[Any]]):
    """By pool and queue, those of the arm that is not in force."""

    def __init__(self, entries: Mapping[str, bytes]) -> None:
        super().__init__("paces", list, entries)

    def swap(self, matcher: Matcher, leaving: Settings, entering: Settings, now: float) -> None:
        """Call just before the matcher takes `entering` up. An arm's first slice starts from the
        other's pace, as new settings do."""
        changed = [name for name, each in leaving.queues.items() if each != entering.queues[name]]
        parked = dict(self.rows)
        self.clear()
        for book in matcher.books():
            for queue in changed:
                key = msgspec.json.encode((book.pool, queue)).decode()
                live = book.paces.get(queue) if leaving.queues[queue].target_wait_sec else None
                if live is not None and live.at == -inf:
                    live = None
                if live is not None:
                    # A copy, since the arrivals' own tables go on changing.
                    self.put(key, msgspec.to_builtins(live.stored()))
                if key in parked:
                    book.paces[queue] = _resumed(parked[key], live, now)


def _resumed(stored: list[Any], live: Pace | None, now: float) -> Pace:
    pace = Pace()
    pace.restore(stored)
    pace.at = now
    if live is not None:  # Who comes is the same for both arms, and the other has seen it last.
        pace.arrivals = live.arrivals
        pace.arrivals.pass_time(max(now - live.at, 0.0))
    return pace
