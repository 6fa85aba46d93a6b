"""What a selector asks of the search, and what it gets."""

from __future__ import annotations

from math import inf

from evenmatch.matcher.engine.budget import Effort
from evenmatch.matcher.engine.goal import Goal, Group
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.index.shelf import Shelf
from evenmatch.matcher.store.entry import Entry

FEWEST_SEATS_PER_SHELF = 12
LOBBIES_PER_SHELF = 2


class Offer:
    """A lobby and what each player gains by it, in points. With no lobby, a hope of the gain."""

    def __init__(self, lineup: Lineup | None, gain: float, steps: int) -> None:
        self.lineup: Lineup | None = lineup
        self.gain: float = gain
        self.steps: int = steps  # the work of pricing it


class Taste:
    """Which lobbies a selector wants. This one takes the first legal lobby of the largest size."""

    def __init__(self, wants_preferred: bool, weighs_costs: bool) -> None:
        # Whether to go on to the lobby that the anchor prefers, once there is known to be one.
        self.wants_preferred: bool = wants_preferred
        self.weighs_costs: bool = weighs_costs
        self.groups_to_compare: int = 0  # for a better lobby, once it has one that will do

    def seats_per_shelf(self, size: int) -> int:
        """How many to look at first, for a lobby of this size."""
        return max(LOBBIES_PER_SHELF * size, FEWEST_SEATS_PER_SHELF)

    def reach(self, request: Request, shelf: Shelf) -> float:
        """How far off in rating it is worth looking on this shelf, whatever the rules allow."""
        return inf

    def may_better(self, request: Request, lineup: Lineup) -> bool:
        """Whether it is worth trying the anchor in other roles, with this lobby in hand."""
        is_short: bool = lineup.plan.size < request.sizes[0]
        return self.groups_to_compare > 0 or (self.wants_preferred and is_short)

    def ranked(self, request: Request, goal: Goal, group: Group) -> Group:
        """Asked only if it weighs costs: the group cheapest first, with the gain it promises."""
        return group

    def offer(self, lineup: Lineup, group: Group, to_beat: float) -> Offer:
        """What a legal lobby is worth. The offer may hold a better one from the same group."""
        return Offer(lineup, 0.0, 0)


class Request:
    """A search for one ticket. Whatever differs between a backfill and a new lobby is set here."""

    def __init__(self, anchor: Entry, taste: Taste, effort: Effort, turn: int) -> None:
        self.anchor: Entry = anchor
        self.taste: Taste = taste
        self.effort: Effort = effort
        self.turn: int = turn  # kinds that were shown in this turn to have no lobby are left out
        self.seed: int = anchor.order + 7919 * anchor.searches_given_up
        self.sizes: list[int] = anchor.kind.stage.largest_first
        self.is_new_lobby: bool = anchor.backfill is None
        # A selector may narrow the request by these four before it asks.
        self.leaving_out: list[Entry] | None = None
        self.needs_fresh: bool = False  # a lobby of resting tickets alone is known not to exist
        self.least_gain: float = -inf
        self.fewest_seats: int = anchor.kind.seats + (not self.is_new_lobby)
        self.rating: float = wanted_rating(anchor)

    def in_casting(self, anchor: Entry) -> Request:
        """For the same ticket under a stand-in, out of the same effort."""
        request = Request(anchor, self.taste, self.effort, self.turn)
        request.seed, request.sizes, request.leaving_out = self.seed, self.sizes, self.leaving_out
        request.needs_fresh, request.least_gain = self.needs_fresh, self.least_gain
        request.fewest_seats = self.fewest_seats
        return request


class Found:
    """The answer to a request."""

    def __init__(self, anchor: Entry) -> None:
        self.anchor: Entry = anchor
        self.lineup: Lineup | None = None
        self.gain: float = -inf  # the lineup's or, with none, the most that was in sight
        self.gave_up: bool = False  # there may be a lobby that it did not find
        self.had_steps: bool = False  # or else it had only a quick try
        # Whether another ticket of the anchor's kind might have fared otherwise.
        self.is_personal: bool = anchor.shares_player
        self.candidates: list[Entry] = []  # those that it looked at
        self.saw_everyone: bool = True  # or else it left out some who may suit the anchor
        self.was_choosy: bool = False  # it passed over tickets or lobbies for their cost


def wanted_rating(anchor: Entry) -> float:
    """A ticket looks for its own rating, and a backfill for the one that evens its teams."""
    if anchor.rating is None:
        return 0.0
    rating: float = anchor.rating if anchor.backfill is None else anchor.kind.roster.evening_rating
    return rating


ANY_LOBBY: Taste = Taste(False, False)
PREFERRED_LOBBY: Taste = Taste(True, False)
