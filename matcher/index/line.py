"""One queue's waiting tickets, longest wait first."""

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import RESTING

# Tickets that have left are cleared out when they outnumber the others by this many.
SPARE_PLACES = 32


class Line:
    def __init__(self) -> None:
        self.waiting: int = 0
        self._entries: list[Entry] = []
        self._head: int = 0

    def join(self, entry: Entry) -> None:
        self.waiting += 1
        if entry.is_in_line:
            return
        entry.is_in_line = True
        low: int = self._head
        high: int = len(self._entries)
        if high > low and self._entries[high - 1].is_before(entry):
            self._entries.append(entry)
            return
        while low < high:
            middle: int = (low + high) >> 1
            if self._entries[middle].is_before(entry):
                low = middle + 1
            else:
                high = middle
        self._entries.insert(low, entry)

    def leave(self) -> None:
        self.waiting -= 1

    def drop(self, entry: Entry) -> None:
        """Before its wait changes."""
        if entry.is_in_line:
            entry.is_in_line = False
            del self._entries[self._entries.index(entry, self._head)]

    def tidy(self) -> None:
        if len(self._entries) > 2 * self.waiting + SPARE_PLACES or not self.waiting:
            kept: list[Entry] = []
            for entry in self._entries[self._head :]:
                entry.is_in_line = entry.state <= RESTING
                if entry.is_in_line:
                    kept.append(entry)
            self._entries, self._head = kept, 0

    def oldest(self, most: int) -> list[Entry]:
        """Those at rest."""
        entries = self._entries
        while self._head < len(entries) and entries[self._head].state > RESTING:
            entries[self._head].is_in_line = False
            self._head += 1
        found: list[Entry] = []
        at: int = self._head
        while at < len(entries) and len(found) < most:
            if entries[at].state == RESTING and entries[at].kind.holds(entries[at]):
                found.append(entries[at])
            at += 1
        return found
