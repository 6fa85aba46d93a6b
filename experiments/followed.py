"""The players or lobbies whose next hour an experiment follows: all of them, or a fair sample."""

from collections.abc import Mapping
from hashlib import blake2b

from msgspec import Struct

from evenmatch.experiments.stored import StoredTable

# With every so many that are followed, half as many more are taken and each counts double. So the
# table grows with the logarithm of the traffic: to some 30,000 at 1,000 a second.
ROWS_PER_HALVING = 4096
_DIGEST_BYTES = 8


class Mark(Struct, array_like=True, gc=False):
    """Where it is counted, and for how many."""

    slice: int
    queue: str
    weight: int
    until: float
    # Of a lobby: how many it seated, and how many of them have been counted as leavers.
    players: int = 0
    leavers: int = 0


class Followed(StoredTable[Mark]):
    """By a digest of the name, and in order of `until`."""

    def __init__(self, name: str, entries: Mapping[str, bytes]) -> None:
        super().__init__(name, Mark, entries)
        for key in sorted(self.rows, key=lambda key: self.rows[key].until):
            self.rows.move_to_end(key)

    def weight_for(self, key: str, slice_number: int) -> int:
        """0 if it is left out of the sample. Each slice draws its own."""
        weight = 1 << (len(self.rows) // ROWS_PER_HALVING)
        is_drawn = weight == 1 or int(digest(f"{slice_number}/{key}"), 16) % weight == 0
        return weight if is_drawn else 0

    def forget(self, now: float) -> None:
        while self.rows and self.rows[oldest := next(iter(self.rows))].until < now:
            self.pop(oldest)


def digest(name: str) -> str:
    return blake2b(name.encode(errors="surrogatepass"), digest_size=_DIGEST_BYTES).hexdigest()
