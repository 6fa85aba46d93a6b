"""What a rehearsal counts and times."""

from array import array
from collections import Counter, defaultdict

import numpy as np
from msgspec import Struct

# Without these, a queue that serves only its luckiest players would look quick.
STILL_WAITING = "(still waiting at the end)"
# For each player, from the matcher's clock to the rehearsal's.
HEARING = "lobby to its players' hearing"
FIRST_STATUS = "ticket to its first status"


class Spread(Struct, frozen=True):
    """In seconds."""

    count: int
    median: float
    p90: float
    p95: float
    p99: float
    most: float


class Timings:
    def __init__(self) -> None:
        self._seconds: defaultdict[str, array[float]] = defaultdict(lambda: array("f"))

    def add(self, name: str, seconds: float, times: int = 1) -> None:
        self._seconds[name].extend([seconds] * times)

    def spreads(self) -> dict[str, Spread]:
        return {
            name: Spread(len(each), *np.percentile(each, [50, 90, 95, 99, 100]).round(4).tolist())
            for name, each in sorted(self._seconds.items())
        }


class Figures:
    def __init__(self) -> None:
        self.counts = Counter[str]()
        # How tickets ended without a game, and why commands were refused.
        self.endings = Counter[str]()
        self.refusals = Counter[str]()
        # By queue, from sending a ticket until its players are told where to connect.
        self.waits = Timings()
        self.delays = Timings()
