"""Numbers that tickets can be lined up by, such as a level or a ping."""

from math import inf

from evenmatch.matcher.store.entry import Entry


class Scale:
    """Each method is of one ticket's players. With no value, `low` is above `high`."""

    def low(self, entry: Entry, region: str | None) -> float:
        raise NotImplementedError

    def high(self, entry: Entry, region: str | None) -> float:
        low: float = self.low(entry, region)
        return -inf if low == inf else low

    def mean(self, entry: Entry, region: str | None) -> float:
        """Infinite unless every seat that the ticket takes has a value."""
        return self.low(entry, region) if entry.kind.seats == len(entry.players) else inf


class ColumnScale(Scale):
    """Four columns in a row hold the values' sum, their lowest, their highest and their number."""

    def __init__(self, column: int) -> None:
        self._column: int = column

    def low(self, entry: Entry, region: str | None) -> float:
        return entry.kind.numbers.at[self._column + 1]

    def high(self, entry: Entry, region: str | None) -> float:
        return entry.kind.numbers.at[self._column + 2]

    def mean(self, entry: Entry, region: str | None) -> float:
        numbers = entry.kind.numbers
        values: float = numbers.at[self._column + 3]
        return numbers.at[self._column] / values if values == entry.kind.seats else inf


class PingScale(Scale):
    def low(self, entry: Entry, region: str | None) -> float:
        if entry.pings is None or region is None:
            return inf
        measured = entry.pings.get(region)
        if measured is None:
            return inf
        ping_ms: float = measured
        return ping_ms


class RatingScale(Scale):
    def low(self, entry: Entry, region: str | None) -> float:
        return entry.kind.place

    def high(self, entry: Entry, region: str | None) -> float:
        return entry.kind.place
