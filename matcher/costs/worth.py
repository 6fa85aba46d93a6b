"""A waiting player's *worth*: the most that a lobby may cost them and be better than waiting on."""

from math import exp, log, sqrt

from evenmatch.matcher.costs.pace import Pace
from evenmatch.matcher.engine.columns import PLAYERS
from evenmatch.matcher.rules.prices import Prices, deviation
from evenmatch.matcher.store.entry import Entry, Kind

# Each aimed-for wait adds this share of the usual player's worth.
RISE_PER_WAIT = 0.03
MOST_RARITY = 8.0
# Those who crowd a role are a little harder to seat: by its crowding to this power.
CROWDING_POWER = 0.15
# No lobby is more even than a party is in itself, so a party pays its own spread and this share
# more. The share shrinks with the price, if it or everyone is being seated too soon.
OVER_OWN_SPREAD = 0.3
# With one usual wait of patience left there is less to hope for, and a worth has risen this much.
LAST_CALL = 0.4
# Costs pick the lobbies, and a place in line only tips the balance. So a head start also adds to a
# worth: this share of it, if it is so many usual waits or more.
MOST_FOR_HEAD_START = 1.5
HEAD_START_WAITS = 3.0


class Worths:
    def __init__(self, pace: Pace, prices: Prices, role_seats: dict[str, int]) -> None:
        self._pace: Pace = pace
        self._prices: Prices = prices
        self._role_seats: dict[str, int] = role_seats

    def rarity(self, entry: Entry) -> float:
        """How hard its rating, region and roles are to seat, where the usual player's are 1."""
        arrivals = self._pace.arrivals
        rarity: float = min(arrivals.rarity(entry), MOST_RARITY) * arrivals.regions_rarity_of(entry)
        return rarity * exp(CROWDING_POWER * log(arrivals.crowding(entry, self._role_seats)))

    def appraise(self, entry: Entry) -> None:
        entry.kind.numbers.at[self._prices.rarity] = self.rarity(entry)

    def of(self, entry: Entry) -> float:
        """For each of its players. It must have been appraised."""
        return self.as_kind(entry, entry.kind)

    def as_kind(self, entry: Entry, kind: Kind) -> float:
        numbers, spread, pace = kind.numbers, self._prices.spread, self._pace
        rarity: float = numbers.at[self._prices.rarity]
        price: float = pace.parties.price(entry)
        worth: float = pace.usual_points * rarity * price
        if numbers.at[PLAYERS] > 1:
            own: float = spread.weight * deviation(
                numbers.at[PLAYERS], numbers.at[spread.ratings], numbers.at[spread.squares]
            )
            own *= 1 + OVER_OWN_SPREAD * min(price * pace.trim_factor, 1.0)
            worth = sqrt(worth * worth + own * own)
        usual_sec: float = pace.aim_sec * rarity
        left_sec: float = max(entry.deadline() - pace.at, 0.1 * usual_sec)
        worth *= 1 + LAST_CALL * usual_sec / left_sec
        if entry.head_start_sec:
            worth *= 1 + MOST_FOR_HEAD_START * min(
                entry.head_start_sec / usual_sec / HEAD_START_WAITS, 1.0
            )
        return worth + self.rise_per_sec() * max(pace.at - entry.in_line_since(), 0.0)

    def rise_per_sec(self) -> float:
        return RISE_PER_WAIT * self._pace.usual_points / self._pace.aim_sec
