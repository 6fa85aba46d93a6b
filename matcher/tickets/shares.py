"""How many flexible players each of a pool's queues is owed, and whether it can seat them.

Each flexible player is owed in parts to their queues, by the queues' shares, and paid whole to the
one that they are sent to. So the debts add up to nothing, whatever sets of queues are asked for.
"""

from typing import Any

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.queues import Queues

# To give players their favourites, a queue may run over its share: by its part of this many
# players, or of this fraction of those seen lately.
LEAST_LEEWAY = 12.0
LEEWAY_SHARE = 0.05
PLAYERS_IN_LEEWAY = 1000.0
# A hold is a *miss* if it runs out, and another queue then seats the ticket. Once over this share
# of a queue's holds miss, each miss spares later tickets from being held for it: seven of them if
# every hold misses. They are spared for at most so many holds' time, and then it is tried again.
MISSES_TOLERATED = 0.3
SPARED_PER_MISS = 10.0
HOLDS_REMEMBERED = 10.0
MOST_HOLDS_SPARED = 8.0


class QueueAccount:
    def __init__(self) -> None:
        self.owed: float = 0.0  # players
        # Whether its next lobby was begun by players who would rather have been elsewhere.
        self.is_filling: bool = False
        self._miss_rate: float = 0.0
        self._to_spare: float = 0.0  # tickets
        self._spares_until: float = 0.0

    def is_failing(self, now: float) -> bool:
        """Whether so many were held for it in vain that no one should be for now."""
        return self._to_spare >= 1 and now < self._spares_until

    def note_spared(self) -> None:
        self._to_spare -= 1

    def note_hit(self) -> None:
        self._miss_rate -= self._miss_rate / HOLDS_REMEMBERED
        self._to_spare = max(self._to_spare - 1, 0.0)

    def note_miss(self, now: float, hold_sec: float) -> None:
        self._miss_rate += (1 - self._miss_rate) / HOLDS_REMEMBERED
        if now >= self._spares_until:
            self._to_spare = 0.0
        self._to_spare += SPARED_PER_MISS * max(self._miss_rate - MISSES_TOLERATED, 0.0)
        self._spares_until = now + MOST_HOLDS_SPARED * hold_sec

    def stored(self) -> list[Any]:
        return [self.owed, self.is_filling, self._miss_rate, self._to_spare, self._spares_until]

    def restore(self, stored: list[Any]) -> None:
        self.owed, self.is_filling, self._miss_rate, self._to_spare, self._spares_until = stored


class Shares:
    def __init__(self, queues: Queues) -> None:
        self.accounts: dict[str, QueueAccount] = {}
        self.players_seen: float = 0.0
        self.is_unsaved: bool = False
        self._queues: Queues = queues

    def account(self, queue: str) -> QueueAccount:
        """It is taken to be about to change."""
        self.is_unsaved = True
        account = self.accounts.get(queue)
        if account is None:
            account = self.accounts[queue] = QueueAccount()
        return account

    def share_of(self, queue: str | None) -> float:
        """Nothing for one that is paused or gone."""
        share: float = self._queues.shares.get(queue, 0.0)
        return share

    def leeway(self) -> float:
        return max(LEAST_LEEWAY, LEEWAY_SHARE * min(self.players_seen, PLAYERS_IN_LEEWAY))

    def owe(self, entries: list[Entry], players: float) -> None:
        """So many players, to the queues of one ticket's entries."""
        total: float = 0.0
        for entry in entries:
            total += self.share_of(entry.terms.schedule.queue)
        for entry in entries:
            queue = entry.terms.schedule.queue
            if self.share_of(queue):
                self.account(queue).owed += players * self.share_of(queue) / total

    def move(self, entries: list[Entry], source: str | None, target: str | None) -> None:
        """A ticket that counted toward one queue now counts toward another. Either may be None."""
        players: float = len(entries[0].players)
        has_source: bool = source is not None and source in self.accounts
        has_target: bool = self.share_of(target) > 0
        if has_source:
            self.account(source or "").owed += players
        if has_target:
            self.account(target or "").owed -= players
        if has_source != has_target:
            self.owe(entries, players if has_target else -players)

    def write_off(self, entries: list[Entry], most: float) -> None:
        """A queue that could not fill all night must not take everyone in the morning."""
        for entry in entries:
            account = self.account(entry.terms.schedule.queue)
            if account.owed > most:
                self.owe([each for each in entries if each is not entry], account.owed - most)
                account.owed = most

    def stored(self) -> dict[str, list[Any]]:
        known = self._queues.rules
        return {queue: each.stored() for queue, each in self.accounts.items() if queue in known}
