"""How far each of a pool's queues has had its share of flexible players, and whether it can seat
them.

A queue's *level* is the players that it has been sent, over its share. The shares are met when the
levels are equal, so a queue is *owed* players while its level is below the others'.
"""

from math import exp
from typing import Any

from evenmatch.matcher.tickets.queues import Queues

# To give players their favourites, a queue may run over its share: by its part of this many
# players, or of this fraction of those seen so far, up to so many.
LEAST_LEEWAY = 12.0
LEEWAY_SHARE = 0.05
PLAYERS_IN_LEEWAY = 1000.0
BEHIND_IN_LEEWAYS = 0.25
# A hold is a *miss* if it runs out, and another queue then seats the ticket. Once over this share
# of a queue's holds miss, each miss spares later tickets from being held for it: seven of them if
# every hold misses. They are spared for at most so many holds' time, and then it is tried again.
MISSES_TOLERATED = 0.3
SPARED_PER_MISS = 10.0
HOLDS_REMEMBERED = 10.0
MOST_HOLDS_SPARED = 8.0
# After a recent miss, a queue is too thin to hold anyone for while those who wait there, and those
# who are likely to come during a hold, make under this share of a lobby.
RECENT_MISS_RATE = 0.05
TOO_THIN = 0.75


class QueueAccount:
    def __init__(self) -> None:
        self.level: float = 0.0
        # Whether its next lobby was begun by players who would rather have been elsewhere.
        self.is_filling: bool = False
        self.per_hold: float = 0.0  # the flexible players who list it in the time of one hold
        self._counted_at: float = 0.0
        self._miss_rate: float = 0.0
        self._to_spare: float = 0.0  # tickets
        self._spares_until: float = 0.0

    def pass_time(self, now: float, hold_sec: float) -> None:
        self.per_hold *= exp(min(self._counted_at - now, 0.0) / hold_sec)
        self._counted_at = now

    def is_failing(self, now: float, waiting: int, lobby_size: int) -> bool:
        """Whether a ticket would most likely be held for it in vain."""
        if self._miss_rate < RECENT_MISS_RATE:
            return False
        is_thin: bool = waiting + self.per_hold < TOO_THIN * lobby_size
        return is_thin or (self._to_spare >= 1 and now < self._spares_until)

    def note_spared(self) -> None:
        self._to_spare = max(self._to_spare - 1, 0.0)

    def note_hit(self) -> None:
        self._miss_rate -= self._miss_rate / HOLDS_REMEMBERED
        self.note_spared()

    def note_miss(self, now: float, hold_sec: float) -> None:
        self._miss_rate += (1 - self._miss_rate) / HOLDS_REMEMBERED
        if now >= self._spares_until:
            self._to_spare = 0.0
        self._to_spare += SPARED_PER_MISS * max(self._miss_rate - MISSES_TOLERATED, 0.0)
        self._spares_until = now + MOST_HOLDS_SPARED * hold_sec

    def stored(self) -> list[Any]:
        misses = [self._miss_rate, self._to_spare, self._spares_until]
        return [self.level, self.is_filling, self.per_hold, self._counted_at, misses]

    def restore(self, stored: list[Any]) -> None:
        self.level, self.is_filling, self.per_hold, self._counted_at, misses = stored
        self._miss_rate, self._to_spare, self._spares_until = misses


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

    def count(self, queue: str | None, players: int) -> None:
        """So many more have gone to a queue, or so many fewer."""
        if queue is not None and self.share_of(queue):
            own = self.account(queue)
            own.level += players / self.share_of(queue)

    def is_behind(self, queue: str, others: tuple[str, ...]) -> bool:
        """Whether it is further behind one of the others than favourites would explain."""
        most: float = max([self._owed_by(queue, other) for other in others], default=0.0)
        return most > BEHIND_IN_LEEWAYS * self.leeway()

    def write_off(self, most: float) -> None:
        """No queue stays owed more players than this by the next above it, so that one which could
        not fill all night does not take everyone in the morning."""
        by_level = sorted([(each.level, queue) for queue, each in self.accounts.items()])
        queues: list[str] = [queue for _, queue in by_level if self.share_of(queue)]
        for n in range(1, len(queues)):
            owed: float = self._owed_by(queues[n - 1], queues[n])
            if owed > most:
                gap: float = self.accounts[queues[n]].level - self.accounts[queues[n - 1]].level
                for queue in queues[:n]:
                    own = self.account(queue)
                    own.level += gap * (1 - most / owed)

    def stored(self) -> dict[str, list[Any]]:
        known = self._queues.rules
        return {queue: each.stored() for queue, each in self.accounts.items() if queue in known}

    def _owed_by(self, queue: str, other: str) -> float:
        """The players that would have to move from the other queue to make their levels equal."""
        own: float = self.share_of(queue)
        theirs: float = self.share_of(other)
        if not (own and theirs):
            return 0.0
        return (self.account(other).level - self.account(queue).level) / (1 / own + 1 / theirs)
