"""Reads the `searches` of a ticket with several queues."""

from collections.abc import Iterable

from evenmatch.schemas.records import QueueSearch

PAUSED = "paused"


def searched_queues(searches: Iterable[QueueSearch]) -> list[str]:
    """Those in which it has a place. It keeps its place in a paused one, as any ticket does."""
    return [each.queue for each in searches if each.code in (None, PAUSED)]
