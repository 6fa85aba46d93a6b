"""Serves the searches of one pool's queues as one line, since a player may wait in several."""

from collections.abc import Sequence

from evenmatch.matcher.search.regroup import regroup_duels
from evenmatch.matcher.search.search import Search


def serve_all(searches: Sequence[Search]) -> None:
    if len(searches) == 1:
        searches[0].serve(searches[0].line())
    else:
        _serve_in_turn(searches)
    for search in searches:
        regroup_duels(search)


def _serve_in_turn(searches: Sequence[Search]) -> None:
    line = sorted(
        (entry.backfill is None, entry.since, entry.order, number, position)
        for number, search in enumerate(searches)
        for position, entry in enumerate(search.frame.entries)
    )
    for *_, number, position in line:
        served = searches[number]
        made = len(served.matches)
        served.serve((position,))
        for search in searches if len(served.matches) > made else ():
            search.withdraw(served.matches[-1].entries)
