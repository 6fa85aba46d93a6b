"""Where each player usually stands in each statistic of each mode, against their lobbies.

A player's row is a Kalman filter of their levels, with one variance for them all. A game in one
mode counts as a 0 in the others, so a statistic's levels add up to its level over all modes.

A standing is relative, so a level says how a player compares with those whom they have met. The
anchor carries what was known of those from before any statistics: it begins as the player's rating
and moves as a level that is always 0 would. So where lobbies are matched by rating, a newcomer who
climbs takes on the anchor of the company that they keep.
"""

from math import exp

from evenmatch.kernel.arrays import Floats, pack_floats, unpack_floats
from evenmatch.skill.ratings.beliefs import Match, blended_log
from evenmatch.skill.ratings.filters import PRIOR
from evenmatch.skill.ratings.model import POINTS_PER_LOGIT
from evenmatch.skill.ratings.publishing import Bonus
from evenmatch.skill.ratings.scoreboard.drift import Drift
from evenmatch.skill.ratings.scoreboard.modes import Mode
from evenmatch.skill.ratings.scoreboard.peers import Peers
from evenmatch.skill.ratings.scoreboard.statistics import Group, Numbers
from evenmatch.skill.ratings.scoreboard.sums import WeightSums
from evenmatch.skill.ratings.vectors import SINGLE, column_mean, weighted

# A player's row. The levels follow the anchor.
VARIANCE = 0
GAMES = 1  # those with statistics
TREND = 2  # for `drift`
ANCHOR = 3
# Of a newcomer's level, where one game's noise is 1: a third, as a game is a quarter skill.
PRIOR_VARIANCE = 0.3333333333333333
PLACING_GAMES = 30.0  # until then, statistics may move a rating freely
# A rating may catch up by this many of the moves that one game's statistics usually make.
MOST_MOVES = 4.0
# After a player's first games, results lead again, so that padding cannot outweigh losing. Their
# worth gains an Elo step, whose K is this for each unit of the statistics' weight.
PACE = 4.0
FULL_GRIP_WEIGHT = 0.3  # statistics that weigh less disturb a rating little, and are held less


class Surprises:
    """What a match's statistics say of each player."""

    def __init__(self, seats: int) -> None:
        self.values: Floats = Floats(seats)  # how much better than usual, in one game's noise
        # The part of the player's own offset that shows: a half, against one peer.
        self.leverage: Floats = Floats(seats)
        self.unknown: Floats = Floats(seats)  # the share of a newcomer's variance in their levels


class Levels:
    """The rows of a match's players, aged to its time."""

    def __init__(self, match: Match, weights: WeightSums, log_drift: float) -> None:
        self._match: Match = match
        self._weights: WeightSums = weights
        self._width: int = ANCHOR + weights.width
        # A row that was stored before a statistic was known has 0 for it.
        self._rows: Floats = Floats(match.seats * self._width)
        self._gains: Floats = Floats(match.seats)  # the share of a surprise that each row took
        rows = self._rows
        drift: float = exp(log_drift)
        for seat in range(match.seats):
            row: int = seat * self._width
            if packed := match.skills[seat].levels:
                unpack_floats(rows, row, packed, SINGLE)
            else:
                log_unknown: float = match.log_variance_of(seat) - blended_log(
                    PRIOR, 0, match.blend
                )
                rows.at[row + VARIANCE] = PRIOR_VARIANCE * min(exp(log_unknown), 1.0)
                rows.at[row + ANCHOR] = match.mean_of(seat)
            kept: float = exp(-match.usual_gaps.at[seat] * drift)
            rows.at[row + VARIANCE] = _loosened_variance(rows.at[row + VARIANCE], kept)
        # Each team's, as `weights` takes them.
        self.features: Floats = match.team_means(rows, self._width, ANCHOR)
        for team in range(match.teams):
            self.features.at[team * weights.width] -= match.estimates.at[team]

    def worths(self) -> list[float]:
        """What the levels add to each team's strength."""
        width: int = self._weights.width
        weights = self._weights.numbers
        return [
            weighted(self.features, n * width, weights, width) for n in range(self._match.teams)
        ]

    def observe(
        self, standings: Numbers, peers: Peers, mode: Mode, drift: Drift | None
    ) -> Surprises | None:
        """Moves the rows toward the standings. With a `drift`, that and the slopes learn too.

        None while statistics have no weight.
        """
        rows, weights = self._rows, self._weights
        seats: int = standings.seats
        width: int = weights.width
        # These two have a row for each seat, of the anchor and the levels.
        apart: Floats = Floats(seats * width)
        seen: Floats = _spread_over_levels(standings, mode, width, apart)
        surprises: Surprises = Surprises(seats)
        group: Group
        for group in peers.groups:
            self._take_usual_from(apart, seen, group, peers.of(group), surprises.leverage)
        if drift is not None:
            weights.learn_slopes(apart, seats)

        for seat in range(seats):
            row: int = seat * self._width
            variance: float = rows.at[row + VARIANCE]
            surprises.unknown.at[seat] = variance / PRIOR_VARIANCE
            if seen.at[seat * width]:
                gain: float = variance / (variance + 1)
                self._gains.at[seat] = gain
                rows.at[row + GAMES] += 1
                rows.at[row + VARIANCE] -= gain * variance
                for column in range(width):
                    rows.at[row + ANCHOR + column] += gain * apart.at[seat * width + column]
        if not weights.size:
            return None
        for seat in range(seats):
            surprise: float = weighted(apart, seat * width, weights.numbers, width)
            surprises.values.at[seat] = surprise / weights.size
        self._follow_trends(surprises.values, drift)
        return surprises

    def _take_usual_from(
        self, apart: Floats, seen: Floats, group: Group, peers: Group, leverage: Floats
    ) -> None:
        """Turns a group's standings into surprises: each less its level above its peers' levels."""
        rows = self._rows
        width: int = self._weights.width
        for column in range(width):
            total: float = 0.0
            count: float = 0.0
            for n in range(peers.size):
                seat: int = peers.seats.at[n]
                if seen.at[seat * width + column]:
                    total += rows.at[seat * self._width + ANCHOR + column]
                    count += 1
            for n in range(group.size):
                seat = group.seats.at[n]
                if seen.at[seat * width + column]:
                    own: float = rows.at[seat * self._width + ANCHOR + column]
                    apart.at[seat * width + column] += total / count - own
                    if not column:
                        leverage.at[seat] = 1 - 1 / count

    def _follow_trends(self, surprises: Floats, drift: Drift | None) -> None:
        """A trend is how much a player's level would differ under a higher rate of drift."""
        rows = self._rows
        usual: float = column_mean(rows, TREND, self._match.seats, self._width)
        slope: float = 0.0
        curvature: float = 0.0
        for seat in range(self._match.seats):
            trend: float = rows.at[seat * self._width + TREND]
            slope += (trend - usual) * surprises.at[seat]
            curvature += (trend - usual) * (trend - usual)
            step: float = self._gains.at[seat] * (0.5 * surprises.at[seat] - trend)
            rows.at[seat * self._width + TREND] += step
        if drift is not None:
            drift.learn(slope, curvature)

    def bonus(self, upsets: list[float], are_weights_settled: bool) -> Bonus:
        """`upsets` is how much better each team did than its published ratings had implied."""
        rows, weights = self._rows, self._weights
        paces = [PACE * weights.size * upset for upset in upsets]
        bonus: Bonus = Bonus(self._match.seats, 1 - weights.numbers.at[0], paces)
        grip: float = min(weights.size / FULL_GRIP_WEIGHT, 1.0) if are_weights_settled else 0.0
        reach: float = MOST_MOVES * POINTS_PER_LOGIT * weights.size
        for seat in range(self._match.seats):
            row: int = seat * self._width
            bonus.added.at[seat] = weighted(rows, row + ANCHOR, weights.numbers, weights.width)
            bonus.unknown.at[seat] = rows.at[row + VARIANCE] / PRIOR_VARIANCE
            bonus.reach.at[seat] = reach * self._gains.at[seat]
            bonus.grip.at[seat] = grip if rows.at[row + GAMES] > PLACING_GAMES else 0.0
            bonus.levels.append(pack_floats(rows, row, self._width, SINGLE))
        return bonus


def _spread_over_levels(standings: Numbers, mode: Mode, width: int, values: Floats) -> Floats:
    """Writes each standing in `values`, under its level. Returns 1 where a match tells of a level.

    It tells of the anchor and of other modes. What its own mode has, but it lacks, is left alone.
    """
    seen: Floats = Floats(standings.seats * width)
    for seat in range(standings.seats):
        if standings.has_any(seat):
            for column in range(width):
                seen.at[seat * width + column] = 1.0
    for statistic in mode.statistics.values():
        level: int = 1 + statistic.level
        for seat in range(standings.seats):
            seen.at[seat * width + level] = 0.0
    for column in range(standings.width):
        level = 1 + mode.statistics[standings.names[column]].level
        for seat in range(standings.seats):
            if standings.given.at[seat * standings.width + column]:
                seen.at[seat * width + level] = 1.0
                values.at[seat * width + level] = standings.values.at[
                    seat * standings.width + column
                ]
    return seen


def _loosened_variance(variance: float, kept: float) -> float:
    return PRIOR_VARIANCE + kept * (variance - PRIOR_VARIANCE)


def are_levels(packed: bytes, levels: int) -> bool:
    """Whether a stored row can be one of a ladder that has this many levels."""
    count, rest = divmod(len(packed), SINGLE)
    return not rest and (not count or ANCHOR < count <= ANCHOR + 1 + levels)


def shifted_levels(packed: bytes, log_odds: float) -> bytes:
    row: Floats = _row_in(packed)
    row.at[ANCHOR] += log_odds
    return pack_floats(row, 0, len(packed) // SINGLE, SINGLE)


def reset_levels(packed: bytes, keep: float) -> bytes:
    row: Floats = _row_in(packed)
    row.at[VARIANCE] = _loosened_variance(row.at[VARIANCE], keep * keep)
    row.at[GAMES] = min(row.at[GAMES], PLACING_GAMES) * keep * keep
    for column in range(TREND, len(packed) // SINGLE):
        row.at[column] *= keep
    return pack_floats(row, 0, len(packed) // SINGLE, SINGLE)


def _row_in(packed: bytes) -> Floats:
    row: Floats = Floats(max(len(packed) // SINGLE, ANCHOR + 1))
    unpack_floats(row, 0, packed, SINGLE)
    return row
