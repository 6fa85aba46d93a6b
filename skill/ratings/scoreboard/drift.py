"""How fast levels drift, learned by recursive prediction error.

If players' surprises go on the way that their levels have lately moved, the levels lag and the
drift is too low. If they go back, the levels are chasing noise.
"""

import math

from msgspec import Struct

LEAST, FIRST, MOST = map(math.log, (1e-5, 2e-3, 0.3))
FIRST_DOUBT = 2.0
RELEARNING = 1e-4  # what returns to the doubt with each match
MOST_STEP = 0.2


class Drift(Struct, array_like=True, gc=False):
    log_rate: float = FIRST  # of the share of a newcomer's variance that returns in a usual gap
    doubt: float = FIRST_DOUBT

    def learn(self, slope: float, curvature: float) -> None:
        """Of a match's log likelihood, against `log_rate`."""
        doubt = 1 / (1 / self.doubt + curvature)
        step = min(max(doubt * slope, -MOST_STEP), MOST_STEP)
        self.log_rate = min(max(self.log_rate + step, LEAST), MOST)
        self.doubt = min(doubt + RELEARNING, FIRST_DOUBT)
