"""Finds the rules that bind a whole lobby, by asking the engine what it would do without them.

A ticket and its nearest candidates are searched with every such rule lifted. The rules are then put
back one at a time, and each whose return loses the lobby stays lifted. What is left is a set of
rules that stand in the way, none of which can be left out. There may be other such sets.
"""

from collections import defaultdict
from itertools import chain, islice, zip_longest

from evenmatch.matcher.engine.budget import Effort
from evenmatch.matcher.engine.demands import QUERIES, SIZE
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.request import PREFERRED_LOBBY, Request, wanted_rating
from evenmatch.matcher.engine.search import Search
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.rules.region import lag_ms, nearest_region
from evenmatch.matcher.store.entry import Entry

MIN_CANDIDATES = 300
CANDIDATES_PER_SEAT = 3


class Trial:
    def __init__(self, own: Entry, candidates: list[Entry], rules: QueueRules) -> None:
        self._own, self._rules = own, rules
        self.candidates = _nearest(own, candidates, rules)

    def binding_rules(self) -> tuple[list[str], Lineup | None]:
        """The rules, and the lobby that forms without them. None if no lifting gives a lobby."""
        if lineup := self._lineup_without([]):
            return [], lineup
        # Those that a studio is likeliest to loosen are put back last.
        every_rule = [SIZE, QUERIES, *self._rules.searches.loosest_for(self._own).demands.rules()]
        lifted, lineup = every_rule, self._lineup_without(every_rule)
        for rule in every_rule if lineup else ():
            fewer = [each for each in lifted if each != rule]
            if found := self._lineup_without(fewer):
                lifted, lineup = fewer, found
        return lifted, lineup

    def _lineup_without(self, lifted: list[str]) -> Lineup | None:
        searches = self._rules.searches
        demands = searches.loosest_for(self._own).demands.without(lifted)
        search, steps = Search(demands), self._rules.search_steps
        request = Request(self._own, PREFERRED_LOBBY, Effort(steps, steps, None), 0)
        lineup = search.among(request, self.candidates).lineup
        if lineup is not None:
            search.finisher.polish(lineup, True)
        return lineup


def _nearest(own: Entry, candidates: list[Entry], rules: QueueRules) -> list[Entry]:
    """The closest in rating of each sort in turn, so that a rare role or party size is kept."""
    rating = wanted_rating(own)
    sorts: dict[object, list[Entry]] = defaultdict(list)
    for each in sorted(candidates, key=lambda each: abs((each.rating or 0.0) - rating)):
        sorts[each.kind.seats, each.kind.shelf_key].append(each)
    if rules.prices is not None:
        near = [each for sort in sorts.values() for each in sort[:MIN_CANDIDATES]]
        home = nearest_region(own)
        return sorted(near, key=lambda each: abs(each.rating - rating) + lag_ms(each, home))
    in_turn = filter(None, chain.from_iterable(zip_longest(*sorts.values())))
    largest = max(own.kind.stage.largest_first, default=0)
    return list(islice(in_turn, max(MIN_CANDIDATES, CANDIDATES_PER_SEAT * largest)))
