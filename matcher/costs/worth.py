"""A waiting player's *worth*: the most that a lobby may cost them and be better than waiting on."""

from math import exp, log, sqrt

from evenmatch.kernel.arrays import whole
from evenmatch.matcher.costs.pace import Pace
from evenmatch.matcher.engine.columns import PLAYERS
from evenmatch.matcher.index.room import party_class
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

# A kind's columns from `Prices.appraisal` on. With them a worth needs no look at the ticket.
RARITY = 0
PARTY_CLASS = 1
OWN_SPREAD = 2
DEADLINE = 3
HEAD_START = 4
IN_LINE_SINCE = 5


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

    def appraise(self, entry: Entry, kind: Kind) -> None:
        """Notes with a ticket's kind, and its other castings, all that its worth depends on."""
        rarity: float = self.rarity(entry)
        self._note(entry, kind, rarity)
        if kind.other_castings is not None:
            for casting in kind.other_castings:
                self._note(entry, casting, rarity)

    def of(self, entry: Entry) -> float:
        """For each of its players. It must have been appraised."""
        return self.of_kind(entry.kind)

    def of_kind(self, kind: Kind) -> float:
        numbers, pace = kind.numbers, self._pace
        first: int = self._prices.appraisal
        rarity: float = numbers.at[first + RARITY]
        price: float = pace.parties.price(whole(numbers.at[first + PARTY_CLASS]))
        worth: float = pace.usual_points * rarity * price
        if numbers.at[PLAYERS] > 1:
            own: float = numbers.at[first + OWN_SPREAD]
            own *= 1 + OVER_OWN_SPREAD * min(price * pace.trim_factor, 1.0)
            worth = sqrt(worth * worth + own * own)
        usual_sec: float = pace.aim_sec * rarity
        left_sec: float = max(numbers.at[first + DEADLINE] - pace.at, 0.1 * usual_sec)
        worth *= 1 + LAST_CALL * usual_sec / left_sec
        head_start_sec: float = numbers.at[first + HEAD_START]
        if head_start_sec:
            worth *= 1 + MOST_FOR_HEAD_START * min(
                head_start_sec / usual_sec / HEAD_START_WAITS, 1.0
            )
        return worth + self.rise_per_sec() * max(pace.at - numbers.at[first + IN_LINE_SINCE], 0.0)

    def rise_per_sec(self) -> float:
        return RISE_PER_WAIT * self._pace.usual_points / self._pace.aim_sec

    def _note(self, entry: Entry, kind: Kind, rarity: float) -> None:
        numbers, spread = kind.numbers, self._prices.spread
        first: int = self._prices.appraisal
        numbers.at[first + RARITY] = rarity
        numbers.at[first + PARTY_CLASS] = party_class(entry)
        numbers.at[first + DEADLINE] = entry.deadline()
        numbers.at[first + HEAD_START] = entry.head_start_sec
        numbers.at[first + IN_LINE_SINCE] = entry.in_line_since()
        if numbers.at[PLAYERS] > 1:
            numbers.at[first + OWN_SPREAD] = spread.weight * deviation(
                numbers.at[PLAYERS], numbers.at[spread.ratings], numbers.at[spread.squares]
            )
