"""Bounds the work that one queue of one pool spends on searching.

Work is counted in *steps*, not seconds, so that a replay gives the same lobbies. A step is about
the work of trying one ticket in a lobby.

The queue earns steps as tickets arrive and as time passes, and keeps them in three accounts: for
each ticket's first search, for second tries, and for last searches before a ticket expires. None
can starve another, so hopeless tickets never keep new ones from being matched.
"""

from math import inf

from evenmatch.kernel.arrays import whole

# What the accounts earn, in shares of `limits.search_steps`.
FIRST_SEARCHES_PER_TICKET = 0.012
SECOND_TRIES_PER_TICKET = 0.001
LAST_SEARCHES_PER_TICKET = 0.005
# A selector that can do without a search may keep its free tries within this.
FREE_TRIES_PER_TICKET = 0.005
# Each account earns this much a second. A queue with few arrivals has time to spare, so its second
# tries earn more, until it earns the larger share in all.
EACH_PER_SEC = 0.02
QUIET_QUEUE_PER_SEC = 0.2
# An account carries at most this many times `limits.search_steps` from one sweep to the next.
SEARCHES_SAVED = 10
# A sweep with more new tickets than this is a burst. Each of the rest earns this share more, out of
# a reserve of so many searches that only unspent steps refill.
BURST_TICKETS = 100
BURST_PER_TICKET = 0.1
SEARCHES_IN_RESERVE = 100
# A ticket's last search may take this many times `limits.search_steps`.
LAST_SEARCH_TIMES = 2
# A guess at what a second try takes, as a share again, for how many to start in one sweep.
USUAL_SECOND_TRY = 0.06
# Looking at this many candidates is one step, and so is running the queries of this many pairs.
CANDIDATES_PER_STEP = 8
QUERIES_PER_STEP = 3


class Account:
    def __init__(self, most: float) -> None:
        self.steps: float = most
        self.most: float = most

    def has_savings(self) -> bool:
        return self.steps > self.most / 2


class Effort:
    """What one search may spend.

    `left` pays for trying everything once. `spare` pays for trying again, harder, where that gave
    no answer. With neither, a small lobby still gets one quick try among the nearest tickets.
    """

    def __init__(self, steps: int, spare: int, payer: Account | None) -> None:
        self.left: int = steps
        self.spare: int = spare
        self.spent: int = 0
        self.spare_spent: int = 0
        self.payer: Account | None = payer
        self.is_ample: bool = False  # the queue has savings, so it can look for the very best
        self.is_last: bool = False  # the ticket is about to expire, and this search may be thorough

    def spend(self, steps: int) -> None:
        self.left -= steps
        self.spent += steps

    def spend_spare(self, steps: int) -> None:
        self.spare -= steps
        self.spare_spent += steps


class Budget:
    """An account that is in credit pays for a whole search, even if that leaves it in debt. The
    quick tries that are made while it is in debt are free, or the debt might never be paid."""

    def __init__(self, steps_per_search: int, hardness: float) -> None:
        """A queue with a `hardness` over 1 earns that many times the usual."""
        self._steps_per_search: int = steps_per_search
        self._income: float = hardness * steps_per_search
        most: float = 1.0 * SEARCHES_SAVED * steps_per_search
        self._first: Account = Account(most)
        self._second: Account = Account(most)
        self._last: Account = Account(most)
        self._reserve: Account = Account(1.0 * SEARCHES_IN_RESERVE * steps_per_search)
        self._free_tries: float = 0.0
        self._at: float = -inf
        self._tickets: int = 0  # that have come since then

    def earn_for_ticket(self) -> None:
        self._tickets += 1
        if self._tickets > BURST_TICKETS and self._reserve.steps > 0:
            self._reserve.steps -= BURST_PER_TICKET * self._steps_per_search
            self._first.steps += BURST_PER_TICKET * self._steps_per_search
        self._free_tries += FREE_TRIES_PER_TICKET * self._income
        self._first.steps += FIRST_SEARCHES_PER_TICKET * self._income
        self._second.steps += SECOND_TRIES_PER_TICKET * self._income
        self._last.steps += LAST_SEARCHES_PER_TICKET * self._income

    def pass_time(self, now: float) -> None:
        seconds: float = min(max(now - self._at, 0.0), SEARCHES_SAVED / EACH_PER_SEC)
        earned: float = seconds * EACH_PER_SEC * self._steps_per_search
        for_tickets: float = self._tickets * FIRST_SEARCHES_PER_TICKET * self._income
        if_quiet: float = seconds * QUIET_QUEUE_PER_SEC * self._steps_per_search - for_tickets
        self._first.steps += earned
        self._second.steps += min(max(earned, if_quiet), self._second.most)
        self._last.steps += earned
        self._at, self._tickets = now, 0

    def close_sweep(self) -> None:
        """What the first searches cannot keep refills the reserve, and then the other two."""
        unneeded: float = max(self._first.steps - self._first.most, 0.0)
        self._first.steps -= unneeded
        reserved: float = min(unneeded, max(self._reserve.most - self._reserve.steps, 0.0))
        self._reserve.steps, unneeded = self._reserve.steps + reserved, unneeded - reserved
        self._free_tries = min(self._free_tries, 0.0) if self.is_in_debt() else 0.0
        self._second.steps = min(self._second.steps + unneeded / 2, self._second.most)
        self._last.steps = min(self._last.steps + unneeded / 2, self._last.most)

    def has_savings(self) -> bool:
        return self._first.has_savings()

    def is_in_debt(self) -> bool:
        return self._first.steps <= 0

    def is_spent(self) -> bool:
        """Whether even the free tries of late have cost more than the tickets earn."""
        return self.is_in_debt() and self._free_tries < 0

    def second_tries_resume_at(self) -> float:
        if self._second.steps > 0:
            return -inf
        return self._at + (1 - self._second.steps) / (QUIET_QUEUE_PER_SEC * self._steps_per_search)

    def second_tries_in_reach(self) -> int:
        return 1 + whole(max(self._second.steps, 0.0) / (USUAL_SECOND_TRY * self._income))

    def for_first_search(self, size: int) -> Effort:
        """Without savings it gets what the tickets of one lobby earn, so that one hopeless ticket
        does not use up the share of a hundred others."""
        return self._effort(self._first, 2 * size)

    def for_second_try(self, size: int, tries: int, is_large: bool) -> Effort:
        """Each gets more than the last, in case that was all that it lacked. For a large lobby the
        savings are left to the arrivals, who need them all when there are nearly enough players."""
        takes_savings: bool = self.has_savings() and not is_large
        return self._effort(self._first if takes_savings else self._second, 2 * size * (1 + tries))

    def for_last_search(self, size: int) -> Effort:
        """A ticket has only one, so even an account that is in debt can afford a modest one."""
        if self._last.steps <= 0:
            return Effort(self._earned_by(size // 2 + 2), 0, None)
        effort = self._effort(self._last, 0)
        effort.left, effort.is_last = LAST_SEARCH_TIMES * self._steps_per_search, True
        return effort

    def for_resting(self) -> Effort:
        """For a ticket that looks again because another has come. What it misses, the newcomer
        still finds, so it gets more than a quick try only while there are savings."""
        return self._effort(self._first, 0) if self.has_savings() else Effort(0, 0, None)

    def charge(self, effort: Effort) -> None:
        if effort.payer is None:
            self._free_tries -= effort.spent
        else:
            effort.payer.steps -= effort.spent
            self._second.steps -= effort.spare_spent

    def _earned_by(self, tickets: int) -> int:
        earned: int = whole(tickets * FIRST_SEARCHES_PER_TICKET * self._income)
        return min(earned + 1, self._steps_per_search)

    def _effort(self, account: Account, tickets: int) -> Effort:
        if account.steps <= 0:
            return Effort(0, 0, None)
        steps: int = self._steps_per_search
        if not account.has_savings():
            steps = self._earned_by(tickets)
        effort = Effort(steps, steps if self._second.has_savings() else 0, account)
        effort.is_ample = account.has_savings()
        return effort
