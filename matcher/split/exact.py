"""The best split, by trying every layout.

1. Strike out the layouts that put two units too far apart in one team: one bit operation a pair.
2. Work out every layout's gap in one matrix product.
3. Walk up from the smallest gap to the first layout whose teams can fill their roles.
4. If others have the same gap, choose by like parties, then preferred roles, then spread.
"""

from collections.abc import Sequence
from math import inf

import numpy as np
from numpy.typing import NDArray

from evenmatch.matcher.split.layouts import Layouts
from evenmatch.matcher.split.roles import Seats, assign, wishes_of
from evenmatch.matcher.split.units import TOLERANCE, Unit


def best_layout(
    units: Sequence[Unit],
    layouts: Layouts,
    team_count: int,
    seats: Seats | None,
    max_gap: float,
    max_spread: float,
) -> list[int] | None:
    """Each unit's team. The units are in the order of the layouts' pattern."""
    count = layouts.count
    too_wide = _too_wide(units, layouts, max_spread) if max_spread < inf else 0
    if too_wide.bit_count() == count:
        return None
    means = layouts.weights.dot([unit.strength for unit in units])
    gaps = np.abs(means) if team_count == 2 else means.max(axis=0) - means.min(axis=0)
    if too_wide:
        bits = np.frombuffer(too_wide.to_bytes(count // 8 + 1, "little"), np.uint8)
        gaps[np.unpackbits(bits, count=count, bitorder="little").view(np.bool_)] = np.nan
    order = gaps.argsort()  # NaN sorts last, and is within no limit
    demands = [seats.demand(unit.roles, unit.size) for unit in units] if seats else []
    max_gap += TOLERANCE
    for place in range(count):
        row = order.item(place)
        gap = gaps.item(row)
        if not gap <= max_gap:
            break
        teams: list[int] = layouts.teams[row].tolist()
        if seats and not _seatable(units, demands, teams, team_count, seats):
            continue
        tied = min(gap + TOLERANCE, max_gap)
        if place + 1 < count and gaps.item(order.item(place + 1)) <= tied:
            rows = ((gaps >= gap) & (gaps <= tied)).nonzero()[0]
            return _break_tie(units, demands, layouts, rows, team_count, seats)
        return teams
    return None


def _too_wide(units: Sequence[Unit], layouts: Layouts, max_spread: float) -> int:
    """A bit for each layout in which a team breaks its spread limit."""
    max_spread += TOLERANCE
    lows = [unit.low for unit in units]
    lowest = min(lows)
    tops, wide = [], []
    for index, unit in enumerate(units):
        if unit.high - lowest > max_spread:
            tops.append(index)
            if unit.high - unit.low > max_spread:
                wide.append((index, unit.high - unit.low + TOLERANCE))
    struck = 0
    for top in tops:
        high, together = units[top].high, layouts.together[top]
        for other, low in enumerate(lows):
            if high - low > max_spread:
                clash = together[other]
                for party, own_spread in wide:
                    if high - low <= own_spread:
                        clash &= ~together[party]
                struck |= clash
    return struck


def _seatable(
    units: Sequence[Unit], demands: list[int], teams: list[int], team_count: int, seats: Seats
) -> bool:
    totals = [0] * team_count
    for team, demand in zip(teams, demands):
        totals[team] += demand
    for total in totals:
        if not seats.covers(total):
            return False
    return seats.counts_exactly or _role_cost(units, teams, team_count, seats) < inf


def _role_cost(units: Sequence[Unit], teams: list[int], team_count: int, seats: Seats) -> float:
    cost = 0
    for team in range(team_count):
        found = assign(wishes_of(u for u, its in zip(units, teams) if its == team), seats.seats)
        if found is None:
            return inf
        cost += found[0]
    return cost


def _break_tie(
    units: Sequence[Unit],
    demands: list[int],
    layouts: Layouts,
    rows: NDArray[np.intp],
    team_count: int,
    seats: Seats | None,
) -> list[int]:
    """The best of layouts with equal gaps, of which at least one can be seated."""
    teams, mismatch = layouts.teams[rows], layouts.mismatch[rows]
    spans = np.subtract.outer([unit.high for unit in units], [unit.low for unit in units])
    if spans.any():
        spreads = ((teams[:, :, None] == teams[:, None, :]) * spans).max(axis=(1, 2))
        teams = teams[np.lexsort((spreads, mismatch))]  # mismatch was in order, and stays so
    best: list[int] = teams[0].tolist()
    if seats is None:
        return best
    # No layout can please the players more than if all the teams' seats were pooled.
    pooled = assign(wishes_of(units), [count * team_count for count in seats.seats])
    floor = pooled[0] if pooled else 0
    best_cost, best_mismatch = inf, inf
    for place, its_mismatch in enumerate(mismatch.tolist()):
        if best_cost == floor or its_mismatch > best_mismatch:
            break
        layout = teams[place].tolist()
        if _seatable(units, demands, layout, team_count, seats):
            cost = _role_cost(units, layout, team_count, seats)
            if cost < best_cost:
                best, best_cost, best_mismatch = layout, cost, its_mismatch
    return best
