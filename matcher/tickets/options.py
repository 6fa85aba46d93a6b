"""Which of its queues a flexible ticket is held for. routing.py tells the steps."""

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.needs import Need

UNDECIDED = -1


class Options:
    """The queues that one ticket could be held for, favourite first.

    They are weighed only against one another: what another queue is owed is no concern of its.
    """

    def __init__(self, flexible: Flexible, leeway: float) -> None:
        self.flexible: Flexible = flexible
        self.entries: list[Entry] = []
        self.needs: list[Need] = []
        self.failing: list[Need] = []  # others, which it is spared from being held for
        self._leeway: float = leeway
        self._shares: float = 0.0
        self._sent: float = 0.0

    def add(self, entry: Entry, need: Need) -> None:
        self.entries.append(entry)
        self.needs.append(need)
        self._shares += need.share
        self._sent += need.share * need.account.level

    def owed(self, need: Need) -> float:
        """In players: up to the level that these queues had together when they were listed, and
        then its part of those who have just come."""
        return need.share * (self._sent / self._shares - need.account.level) + need.allotted

    def is_owed(self, need: Need) -> bool:
        """A lobby that has been begun is not counted as paid, so that it gets completed."""
        return self.owed(need) + need.begun() > 0

    def has_room(self, need: Need) -> bool:
        """Whether it would be within its leeway halfway through another lobby."""
        part: float = need.share / self._shares
        spare: float = self._leeway * part - need.lobby_size * (1 - part) / 2
        return self.owed(need) + need.begun() + max(spare, 0.0) > 0

    def is_starved(self, need: Need) -> bool:
        return self.owed(need) > need.lobby_size + self._leeway * need.share / self._shares

    def first_choice(self) -> int:
        """UNDECIDED if it should wait for the other newcomers to have theirs."""
        for n in range(len(self.needs)):
            need = self.needs[n]
            if need.is_held_up() and self.has_room(need) and need.calls_for(self.entries[n]):
                return n
        return 0 if self.needs and self.is_owed(self.needs[0]) else UNDECIDED

    def second_choice(self) -> int:
        needs = self.needs
        for n in range(len(needs)):
            if needs[n].account.is_filling and self.has_room(needs[n]):
                return n
        if self.has_room(needs[0]):
            return 0
        lowest: int = 0
        for n in range(1, len(needs)):
            if self.is_owed(needs[n]):
                return n
            if needs[n].account.level < needs[lowest].account.level:
                lowest = n
        return lowest


def allot(players: float, needs: list[Need]) -> None:
    """Divide a sweep's newcomers by the shares, but give no queue more than could go to it."""
    shares: float = 0.0
    by_reach: list[tuple[float, int]] = []
    for n in range(len(needs)):
        if needs[n].within_reach:
            shares += needs[n].share
            by_reach.append((needs[n].within_reach / needs[n].share, n))
    for _, at in sorted(by_reach):
        need = needs[at]
        part: float = need.share / max(shares, need.share)
        need.allotted = min(players * part, need.within_reach)
        players, shares = players - need.allotted, shares - need.share
