"""The mean wait to aim for at this hour, so that the mean over the day meets the target.

A second of waiting buys more when few come, so quiet hours get a longer wait and busy hours a
shorter one: in proportion to one over the square root of the rate.
"""

from math import exp, sqrt

SHORTEST_AIM = 0.7
LONGEST_AIM = 2.5
DAY_SEC = 86400.0
# A queue mostly opens in a quiet hour. So it is taken to have had this many players before, at an
# hour that was this share as quiet.
PLAYERS_ASSUMED = 240.0
ASSUMED_QUIET = 0.5
# Players may be made to wait this many targets too long in all. Beyond that the excess is made up
# for, by shorter waits for so many later players and a share of the day's.
LENT_FREELY = 80.0
REPAID_OVER_PLAYERS = 700.0
REPAID_SHARE = 0.2


class DailyAim:
    """Each sum is over the players of about the last day."""

    def __init__(self) -> None:
        self.players: float = 0.0
        self.quiet: float = 0.0  # how quiet it was when each came
        self.borrowed: float = 0.0  # the wait aimed for beyond the target, in targets

    def share_of_target(self, seconds: float, per_sec: float, newcomers: float) -> float:
        """Also counts the players who have come in these seconds."""
        quiet: float = 1 / sqrt(per_sec)
        kept: float = exp(-seconds / DAY_SEC)
        self.quiet = self.quiet * kept + newcomers * quiet
        self.players = self.players * kept + newcomers
        usual_quiet: float = self.quiet + PLAYERS_ASSUMED * quiet * ASSUMED_QUIET
        share: float = quiet * (self.players + PLAYERS_ASSUMED) / usual_quiet
        to_repay: float = self.borrowed - min(max(self.borrowed, 0.0), LENT_FREELY)
        share *= exp(-to_repay / (REPAID_OVER_PLAYERS + REPAID_SHARE * self.players))
        share = min(max(share, SHORTEST_AIM), LONGEST_AIM)
        self.borrowed = self.borrowed * kept + newcomers * (share - 1)
        return share
