"""Shares out the steps that one frame's searches may spend on dead ends."""

from evenmatch.matcher.search.growth import SPLIT_STEPS

# One frame may waste this many tickets' budgets. After that, tickets get only the free steps.
BUDGETS_PER_FRAME = 5
FREE_STEPS_PER_SEAT = 4
# Of a ticket's attempts at one lobby size, all but the last get this share of a budget.
FIRST_TRY_SHARE = 0.02
# A resting ticket that looks again gets this share, and all of them together one budget. What it
# fails to find, the fresh ticket in that lobby still can.
RESTING_SHARE = 0.2


class Budget:
    def __init__(self, steps_per_ticket: int) -> None:
        self._whole = steps_per_ticket
        self._frame_left = steps_per_ticket * BUDGETS_PER_FRAME
        self._resting_left = steps_per_ticket
        # The ticket being served.
        self._left = 0
        self._is_resting = False

    def open(self, is_resting: bool, is_owed: bool) -> bool:
        """Turn to the next ticket. False if nothing but the free steps is left for it."""
        has_share = self._frame_left >= self._whole and (self._resting_left > 0 or not is_resting)
        share = (RESTING_SHARE if is_resting else 1) if has_share or is_owed else 0
        self._left, self._is_resting = int(self._whole * share), is_resting
        return share > 0

    def grant(self, lobby_size: int, is_last_try: bool) -> int:
        most = self._left if is_last_try else min(self._left, int(self._whole * FIRST_TRY_SHARE))
        return max(most, 0) + _free_steps(lobby_size)

    def charge(self, steps: int, lobby_size: int) -> None:
        wasted = max(steps - _free_steps(lobby_size), 0)
        self._left -= steps
        self._frame_left -= wasted
        self._resting_left -= wasted if self._is_resting else 0


def _free_steps(lobby_size: int) -> int:
    return FREE_STEPS_PER_SEAT * lobby_size + SPLIT_STEPS
