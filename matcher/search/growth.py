"""Grows one lobby around one ticket, taking back dead ends.

1. Pick the candidate that the ticket prefers.
2. Shrink the candidates to those who get on with that one too, and go on.
3. At a dead end take the last pick back, with every ticket of its kind. From then on, ask the
   bounds before each pick whether the rest could still do. The costly bounds seldom say no, so
   they are asked only once the dead ends have cost more than they do.

Finding a clique is NP-hard, so the work is counted in steps.
"""

from enum import Enum, auto

from evenmatch.matcher.search.bounds import Bounds
from evenmatch.matcher.search.frame import Frame
from evenmatch.matcher.search.plans import Match, Plan, evening_rating
from evenmatch.matcher.search.preference import Picker, Preferences
from evenmatch.matcher.search.steering import Draft, Steering
from evenmatch.matcher.tickets.entry import FRESH

# A step is about one pick's work. A split costs more, and above the exact sizes far more.
SPLIT_STEPS = 5
MOST_CHEAP_SPLIT_PLAYERS = 16
COSTLY_SPLIT_STEPS_PER_PAIR = 3
STEERED_BOUND_STEPS = 3
BOUND_MOVES_PER_STEP = 8
STEPS_BETWEEN_COSTLY_BOUNDS = 12


class Order(Enum):
    """Whom an attempt may pick next. Among those, the ticket's own preference decides."""

    # Only lobbies in which every party faces one of its size.
    LIKE_PARTIES = auto()
    ANYONE = auto()
    # Finds every lobby too, and meets a dead end before a glut of one role is tried in every order.
    SCARCEST_ROLE = auto()


class OutOfStepsError(Exception):
    pass


class Growth:
    def __init__(self, frame: Frame, bounds: Bounds, preferences: Preferences) -> None:
        self._frame, self._bounds, self._preferences = frame, bounds, preferences
        self.steering = None if frame.rules.is_plain else Steering(frame, bounds, preferences)
        # The attempt under way.
        self.steps = 0
        self._plan = Plan(0, (), ())
        self._best: Picker = int.bit_length
        self._order = Order.ANYONE
        self._root: tuple[int, Draft | None, int, int] = (0, None, 0, 0)

    def start(self, anchor: int, best: Picker, plan: Plan, candidates: int, doubtful: bool) -> bool:
        """Get ready to grow a lobby. False if it is plain that there is none."""
        draft = None
        if self.steering:
            draft, candidates = self.steering.start(anchor, plan, candidates)
            if draft is None:
                return False
        seats = plan.size - self._frame.party_sizes[anchor]
        self._plan, self._best, self._root = plan, best, (anchor, draft, candidates, seats)
        return not (doubtful and seats) or self._may_fill([anchor], draft, candidates, seats, True)

    def attempt(self, steps: int, needs_fresh: bool, order: Order) -> Match | None:
        """Raises OutOfStepsError when the steps are gone."""
        self.steps, self._order = steps, order
        anchor, draft, candidates, seats = self._root
        return self._grow([anchor], draft, candidates, seats, needs_fresh)

    def finish(self, picks: list[int], plan: Plan) -> Match | None:
        if self.steering:
            return self.steering.finish(picks, plan)
        return Match(picks, [self._frame.entries[pick] for pick in picks], roster=plan.roster)

    def _grow(
        self,
        picks: list[int],
        draft: Draft | None,
        candidates: int,
        seats: int,
        needs_fresh: bool,
    ) -> Match | None:
        frame, steering, plan = self._frame, self.steering, self._plan
        strictly = self._order is Order.LIKE_PARTIES
        if not seats:
            if needs_fresh or (strictly and draft and draft.unanswered):
                return None
            match = self.finish(picks, plan)
            if match is None and plan.size > MOST_CHEAP_SPLIT_PLAYERS:
                self.steps -= COSTLY_SPLIT_STEPS_PER_PAIR * len(picks) ** 2
            self.steps -= SPLIT_STEPS
            return match
        if seats < self._bounds.largest_party:
            candidates &= self._bounds.up_to[seats]
        best, doubtful, asked_at = self._best, False, self.steps
        if plan.roster and frame.rules.ladder:
            aim = evening_rating(plan, [frame.kinds[pick] for pick in picks[1:]])
            best = self._preferences.picker(frame.kinds[picks[0]], aim)
            if steering and seats == 1:
                candidates &= steering.last_seat(plan, aim)
        while True:
            choice = candidates
            if needs_fresh and not choice & frame.fresh:
                return None
            if steering and draft and self._order is Order.SCARCEST_ROLE:
                choice, doubtful = steering.scarcest_role(draft, candidates, seats), True
            elif steering and draft and (strictly or draft.unanswered) and not plan.roster:
                choice = steering.like_parties(draft, candidates, seats, strictly)
            if not choice:
                return None
            if doubtful:
                thorough = not steering or asked_at - self.steps >= STEPS_BETWEEN_COSTLY_BOUNDS
                if not self._may_fill(picks, draft, candidates, seats, thorough):
                    return None
                asked_at = self.steps if thorough else asked_at
            self.steps -= 1
            if self.steps < 0:
                raise OutOfStepsError
            pick = best(choice) - 1
            row, entry = frame.rows[pick], frame.entries[pick]
            candidates ^= 1 << pick
            others, grown, siblings = candidates & frame.neighbours[row], None, 0
            if entry.shares_player:
                siblings = candidates & frame.with_siblings(pick)
                others ^= others & siblings
            if steering and draft:
                grown, others = steering.add(draft, pick, plan, others)
                if grown is None:
                    candidates ^= candidates & others
                    doubtful = False
                    continue
            picks.append(pick)
            left, still_needs = (
                seats - frame.party_sizes[pick],
                needs_fresh and entry.state != FRESH,
            )
            if match := self._grow(picks, grown, others, left, still_needs):
                return match
            picks.pop()
            # A twin could stand in for the pick in any lobby, unless that needs the pick's players.
            if frame.has_twins[row] and not siblings:
                candidates ^= candidates & frame.twins[row]
            doubtful = True

    def _may_fill(
        self, picks: list[int], draft: Draft | None, candidates: int, seats: int, thorough: bool
    ) -> bool:
        if seats == 1:
            return True
        bounds, steering, plan = self._bounds, self.steering, self._plan
        spare = bounds.spare(candidates, seats)
        if not bounds.can_sum_to(spare, seats):
            return False
        if (
            steering
            and draft
            and not steering.parties_may_fill(draft, plan, candidates, spare, seats)
        ):
            return False
        if not thorough:
            return True
        self.steps -= STEERED_BOUND_STEPS if steering else 1
        if (
            steering
            and draft
            and not steering.players_may_fill(draft, picks, plan, candidates, seats)
        ):
            return False
        bounds.moves = 0
        possible = bounds.can_accept_each_other(candidates, seats)
        self.steps -= bounds.moves // BOUND_MOVES_PER_STEP
        return possible
