"""The rehearsal's clock, and whether the rehearsal itself was what held things up."""

import time
from array import array

import numpy as np
from msgspec import Struct

# A longer gap between two turns is the rehearsal's own stall, and its clock stands still for the
# rest. So no deadline passes while it could not have heard the news.
LONGEST_TURN_SEC = 1.0
BUSY_SHARE_OF_A_CORE = 0.8
LATE_SEC = 0.25


class Strain(Struct, frozen=True):
    share_of_a_core: float
    # For all but a hundredth of the time, news waited less than this for the rehearsal to read it.
    lag_sec: float
    is_the_bottleneck: bool


class Clock:
    def __init__(self) -> None:
        self.now = 0.0
        self._began, self._cpu_at_start = time.monotonic(), time.process_time()
        self._last_turn = self._began
        self._gaps = array("f")

    def turn(self) -> float:
        before, self._last_turn = self._last_turn, time.monotonic()
        self._gaps.append(gap := self._last_turn - before)
        self.now += min(gap, LONGEST_TURN_SEC)
        return self.now

    def strain(self) -> Strain:
        share = (time.process_time() - self._cpu_at_start) / (time.monotonic() - self._began)
        # Weighted by length: one stall of a second outweighs a hundred turns of a millisecond.
        lag_sec = float(np.quantile(self._gaps, 0.99, weights=self._gaps, method="inverted_cdf"))
        is_the_bottleneck = share > BUSY_SHARE_OF_A_CORE or lag_sec > LATE_SEC
        return Strain(round(share, 2), round(lag_sec, 3), is_the_bottleneck)
