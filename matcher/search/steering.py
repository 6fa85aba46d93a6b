"""The queue's rules as they bear on picking: regions, roles, party sizes and the spread.

Each only narrows the candidates or proves a dead end early. `finish` has the last word.
"""

from collections.abc import Sequence
from math import inf

from msgspec import Struct

from evenmatch.matcher.kinds import Kind
from evenmatch.matcher.rules import MOST_FIXED_TEAMS, Tolerance
from evenmatch.matcher.search.bounds import Bounds
from evenmatch.matcher.search.frame import Frame, Lazy, union
from evenmatch.matcher.search.packing import (
    MOST_EXACT_SEATS,
    Spare,
    can_finish,
    holes_can_be_filled,
    largest_joiner,
    most_players,
    with_party,
)
from evenmatch.matcher.search.plans import Match, Plan
from evenmatch.matcher.search.preference import Preferences
from evenmatch.matcher.search.roles import Dealer, Deals, RoleLoad
from evenmatch.matcher.split import split
from evenmatch.matcher.split.units import TOLERANCE

Regions = frozenset[str] | None

SPREAD_WINDOWS = 5
_FROM_THE_MIDDLE = (2, 0, 4, 1, 3)


class Draft(Struct, gc=False):
    """What the tickets picked so far have used up."""

    regions: Regions
    role_load: int
    deals: Deals  # empty where they are not followed
    solos: int
    parties: tuple[int, ...]
    # A bit for each party size that has no like party to face.
    unanswered: int


class Steering:
    def __init__(self, frame: Frame, bounds: Bounds, preferences: Preferences) -> None:
        self._frame, self._bounds, self._between = frame, bounds, preferences.between
        self._rules = rules = frame.rules
        self._roles = roles = RoleLoad(frame) if len(rules.role_seats) > 1 else None
        followed = range(2, min(rules.teams, MOST_FIXED_TEAMS) + 1)
        self._dealers = {teams: Dealer(roles, teams) for teams in followed} if roles else {}
        by_regions = frame.grouped(lambda kind: kind.regions) if rules.has_ping_limit else {}
        self._stranded = by_regions.get(frozenset(), 0)
        self._reaching = Lazy[frozenset[str], int](
            lambda regions: union(by_regions, lambda own: own is None or own & regions)
        )
        self._nearest_sizes = Lazy[int, list[int]](
            lambda party: sorted(bounds.by_party_size, key=lambda size: (abs(size - party), size))
        )
        kinds = [kind for kind in frame.table.kinds if not kind.is_backfill]
        self._widest_party = max(map(_width, kinds), default=0.0)
        self._most_shift = max((abs(kind.shift) for kind in kinds), default=0.0)
        self._loosest = max(frame.table.kinds, key=_looseness).tolerance
        # How far from each pick's rating the next may be, in the lobby being grown.
        self._reach = inf
        self._wider_than = Lazy[float, int](
            lambda limit: frame.grouped(lambda kind: _width(kind) > limit).get(True, 0)
        )

    def start(self, anchor: int, plan: Plan, candidates: int) -> tuple[Draft | None, int]:
        """The draft that holds only the ticket being served, and whom it could still take."""
        kind = self._frame.kinds[anchor]
        load = 0
        deals: Deals = ()
        if self._roles:
            load = self._roles.start(len(plan.rooms), [unit.roles for unit in plan.roster])
            if len(plan.rooms) in self._dealers and not plan.roster:
                deals = self._dealers[len(plan.rooms)].empty
        draft = Draft(kind.regions, load, deals, 0, (), 0)
        if kind.regions is None:
            candidates &= ~self._stranded
        elif kind.regions:
            candidates &= self._reaching[kind.regions]
        else:
            return None, 0
        # With one team, or teams of one, the limits hold between any two tickets.
        pairwise = len(plan.rooms) == 1 or plan.team_sizes[0] == 1
        self._reach = inf if plan.roster else self._lobby_reach(plan, candidates | 1 << anchor)
        if plan.roster and kind.tolerance.spread < inf:
            candidates &= self._fitting_a_team(kind, plan, candidates)
        elif self._reach < inf and not pairwise:
            candidates &= self._between(kind.rating - self._reach, kind.rating + self._reach)
            self._reach = inf
        if plan.roster:
            return draft, candidates & self._bounds.up_to[max(plan.rooms)]
        return self.add(draft, anchor, plan, candidates & self._bounds.up_to[plan.rooms[0]])

    def add(self, draft: Draft, pick: int, plan: Plan, candidates: int) -> tuple[Draft | None, int]:
        """The draft with one more ticket, or None with the tickets that are as hopeless as it."""
        kind = self._frame.kinds[pick]
        regions, load, deals = draft.regions, draft.role_load, draft.deals
        parties, unanswered = draft.parties, draft.unanswered
        if roles := self._roles:
            demand = roles.demands[pick]
            load += demand
            if load & roles.overflow:
                return None, roles.by_demand[demand]
            # Solos alone can always be dealt to teams once the lobby's roles add up.
            is_dealt = deals and (parties or kind.party_size > 1)
            if is_dealt and not (deals := self._dealers[len(plan.rooms)].deal(deals, demand)):
                return None, roles.by_demand[demand]
            candidates &= roles.with_room(load)
        if kind.regions is not None and (regions is None or not regions <= kind.regions):
            regions = kind.regions if regions is None else regions & kind.regions
            candidates &= self._reaching[regions]
        if self._reach < inf:
            candidates &= self._between(kind.rating - self._reach, kind.rating + self._reach)
        if kind.party_size > 1 and len(plan.rooms) > 1:
            parties, unanswered = (
                with_party(parties, kind.party_size),
                unanswered ^ 1 << kind.party_size,
            )
            candidates &= self._bounds.up_to[largest_joiner(parties, plan.rooms)]
        draft = Draft(
            regions, load, deals, draft.solos + (kind.party_size == 1), parties, unanswered
        )
        if plan.size > MOST_EXACT_SEATS and self._has_many_parties(plan):
            room, small = plan.rooms[0], self._small_tickets(draft, plan, candidates)
            for size, tickets in self._bounds.by_party_size.items():
                if room > size > room / 2 and not holes_can_be_filled(
                    (*parties, size), room, small
                ):
                    candidates ^= candidates & tickets
        return draft, candidates

    def last_seat(self, plan: Plan, aim: float) -> int:
        """The tickets near enough to the evening rating for the gap, where one team has seats."""
        sizes = [size for size, room in zip(plan.team_sizes, plan.rooms) if room]
        if len(sizes) > 1 or sizes[0] == plan.size:
            return -1
        slack = (self._loosest.gap + TOLERANCE) * sizes[0] + self._most_shift
        return self._between(aim - slack, aim + slack)

    def like_parties(self, draft: Draft, candidates: int, seats: int, strictly: bool) -> int:
        """Whom to pick next so that parties face their like, or else the nearest size."""
        by_size = self._bounds.by_party_size
        if not draft.unanswered:
            return candidates & self._bounds.up_to[seats // 2 or 1] if strictly else candidates
        party = draft.unanswered.bit_length() - 1
        if strictly:
            return candidates & by_size[party]
        for size in self._nearest_sizes[party]:
            if nearest := candidates & by_size[size]:
                return nearest
        return 0

    def scarcest_role(self, draft: Draft, candidates: int, seats: int) -> int:
        return (
            self._roles.scarcest(draft.role_load, candidates, seats) if self._roles else candidates
        )

    def parties_may_fill(
        self, draft: Draft, plan: Plan, candidates: int, spare: Spare, seats: int
    ) -> bool:
        has_parties = self._bounds.largest_party > 1 and len(plan.rooms) > 1
        if has_parties and not can_finish(draft.parties, plan.rooms, seats, spare):
            return False
        if plan.size > MOST_EXACT_SEATS and self._has_many_parties(plan):
            small = self._small_tickets(draft, plan, candidates)
            return most_players(draft.parties, plan.rooms[0], small, spare) >= plan.size
        return True

    def players_may_fill(
        self, draft: Draft, chosen: list[int], plan: Plan, candidates: int, seats: int
    ) -> bool:
        if self._roles and not self._roles.can_fill(draft.role_load, candidates, seats):
            return False
        if plan.roster or self._loosest.spread == inf:
            return True
        return self._all_have_teammates(chosen, candidates, plan.rooms[0])

    def finish(self, chosen: Sequence[int], plan: Plan) -> Match | None:
        frame = self._frame
        kinds = [frame.kinds[pick] for pick in chosen]
        found = None
        if self._rules.needs_split:
            # Limits only loosen, so the loosest is the longest wait's.
            limits = max(kinds, key=_looseness).tolerance
            units = [kind.unit for kind in kinds if kind.unit and not kind.is_backfill]
            seats = self._rules.role_seats
            found = split([*plan.roster, *units], plan.team_sizes, seats, limits.gap, limits.spread)
            if found is None:
                return None
        return Match(
            list(chosen), [frame.entries[pick] for pick in chosen], kinds, found, plan.roster
        )

    def serve_with_limits(self, limits: Tolerance) -> None:
        """Everyone who has waited longer has been served, so no lobby to come has looser ones."""
        self._loosest = limits

    def _has_many_parties(self, plan: Plan) -> bool:
        return self._bounds.largest_party > 1 and len(plan.rooms) > 1 and not plan.roster

    def _small_tickets(self, draft: Draft, plan: Plan, candidates: int) -> dict[int, int]:
        return {
            size: (candidates & tickets).bit_count()
            + (draft.solos if size == 1 else draft.parties.count(size))
            for size, tickets in self._bounds.by_party_size.items()
            if 2 * size <= plan.rooms[0]
        }

    def _spread_limit(self, tickets: int) -> float:
        limit = self._loosest.spread
        if self._widest_party > limit and tickets & self._wider_than[limit]:
            limit = self._widest_party
        return limit + TOLERANCE

    def _lobby_reach(self, plan: Plan, tickets: int) -> float:
        """The furthest apart that the limits allow two tickets' ratings to be in a new lobby."""
        spread = TOLERANCE if plan.team_sizes[0] == 1 else self._spread_limit(tickets)
        if len(plan.rooms) == 1:
            return spread
        return 2 * spread + self._loosest.gap + 2 * self._most_shift

    def _fitting_a_team(self, backfill: Kind, plan: Plan, tickets: int) -> int:
        """The tickets whose rating could keep the spread of a team with a free seat."""
        spread = max(self._spread_limit(tickets), backfill.tolerance.spread + TOLERANCE)
        reachable = 0
        for team in (team for team, room in enumerate(plan.rooms) if room):
            ratings = [unit.low for unit in plan.roster if unit.team == team]
            if not ratings:
                return tickets
            low, high = min(ratings), max(ratings)
            reachable |= self._between(min(high - spread, low), max(low + spread, high))
        return reachable

    def _all_have_teammates(self, chosen: list[int], candidates: int, team_size: int) -> bool:
        for pick in chosen:
            candidates |= 1 << pick
        kinds, spread = self._frame.kinds, self._spread_limit(candidates)
        ratings = [kinds[pick].rating for pick in chosen]
        return all(
            self._has_team(rating, spread, candidates, team_size)
            for rating in {min(ratings), max(ratings)}
        )

    def _has_team(self, rating: float, spread: float, tickets: int, team_size: int) -> bool:
        """Whether some stretch of ratings around this one, a spread wide, could hold a team."""
        step, roles = spread / SPREAD_WINDOWS, self._roles
        # Each window is a step wider than the spread, so that together they cover every stretch.
        for offset in _FROM_THE_MIDDLE:
            low = rating - spread + offset * step
            near = tickets & self._between(low, low + spread + step + TOLERANCE)
            if near.bit_count() < team_size and self._bounds.players(near) < team_size:
                continue
            if not roles or roles.can_fill(roles.start(1, ()), near, team_size):
                return True
        return False


def _width(kind: Kind) -> float:
    return kind.unit.high - kind.unit.low if kind.unit else 0.0


def _looseness(kind: Kind) -> tuple[float, float]:
    return kind.tolerance.gap, kind.tolerance.spread
