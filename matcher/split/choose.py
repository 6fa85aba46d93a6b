"""The split itself: cheap refusals, then the exact method where it is affordable."""

from collections.abc import Sequence
from math import inf

from msgspec.structs import replace

from evenmatch.matcher.split.exact import best_layout
from evenmatch.matcher.split.layouts import MOST_UNITS, layouts_for
from evenmatch.matcher.split.refine import Refinement
from evenmatch.matcher.split.roles import Seats, assign, seats_for, wishes_of
from evenmatch.matcher.split.starts import Starts
from evenmatch.matcher.split.units import TOLERANCE, Split, Unit, fuse, within_spread


def split(
    units: Sequence[Unit],
    team_sizes: Sequence[int],
    role_seats: Sequence[int] = (),
    max_gap: float = inf,
    max_spread: float = inf,
) -> Split | None:
    """The split with the smallest gap that keeps parties whole and meets roles and both limits.

    Like parties opposed, then preferred roles, then a smaller spread break ties. `team_sizes` are
    exact and sum to the units' sizes; `role_seats` is the most of each role in a team.
    """
    sizes = [unit.size for unit in units]
    if sum(sizes) != sum(team_sizes):
        raise ValueError(f"{sum(sizes)} players cannot fill teams of {list(team_sizes)}")
    if 0 in team_sizes:
        return _without_empty_teams(units, team_sizes, role_seats, max_gap, max_spread)
    seats = seats_for(tuple(role_seats)) if role_seats else None
    order = sorted(range(len(units)), key=sizes.__getitem__, reverse=True)
    pins: tuple[int, ...] = ()
    lobby = [unit for index in order if (unit := units[index]).team is None]
    if len(lobby) < len(units):
        order = [index for index in order if units[index].team is None]
        seated: dict[int, list[Unit]] = {}
        for unit in units:
            if unit.team is not None:
                seated.setdefault(unit.team, []).append(unit)
        pins = tuple(sorted(seated))
        lobby[:0] = [fuse(seated[team], team) for team in pins]
    placed = _place(lobby, pins, tuple(team_sizes), seats, max_gap, max_spread)
    if placed is None:
        return None
    teams = [unit.team or 0 for unit in units] if pins else sizes
    for index, team in zip(order, placed[len(pins) :]):
        teams[index] = team
    return _describe(units, teams, team_sizes, seats)


def _place(
    units: list[Unit],
    pins: tuple[int, ...],
    team_sizes: tuple[int, ...],
    seats: Seats | None,
    max_gap: float,
    max_spread: float,
) -> list[int] | None:
    """Each unit's team. Pinned units come first, one to a team, and the rest by falling size."""
    team_count = len(team_sizes)
    if team_count == 1:
        return [0] * len(units) if within_spread(units, max_spread) else None
    if len(units) <= MOST_UNITS:
        layouts = layouts_for(tuple([unit.size for unit in units]), pins, team_sizes)
        if layouts is not None:
            return best_layout(units, layouts, team_count, seats, max_gap, max_spread)
    return approximate(units, team_sizes, seats, max_gap, max_spread)


def approximate(
    units: list[Unit],
    team_sizes: Sequence[int],
    seats: Seats | None,
    max_gap: float,
    max_spread: float,
) -> list[int] | None:
    """Each unit's team, by the method for large lobbies."""
    if any(unit.team is not None and unit.size > team_sizes[unit.team] for unit in units):
        return None
    if seats:
        demand = sum([seats.demand(unit.roles, unit.size) for unit in units])
        if not seats.covers(demand, len(team_sizes)):
            return None
    if _least_gap(units, team_sizes, max_spread) > max_gap + TOLERANCE:
        return None
    teams = Starts(units, team_sizes, seats, max_spread).first()
    teams = teams and Refinement(units, teams, team_sizes, seats, max_spread).run(max_gap)
    if not teams:
        return None
    placed = [0] * len(units)
    for team, members in enumerate(teams):
        for index in members:
            placed[index] = team
    return placed


def _least_gap(units: list[Unit], team_sizes: Sequence[int], max_spread: float) -> float:
    """A gap that no split can beat: what the best and worst of team-mates can do for a unit."""
    size = max(team_sizes)
    means = [unit.strength / unit.size for unit in units]
    weakest, strongest = min(means), max(means)
    # How far a unit's mean strength lies outside its ratings, through form.
    below = max(unit.low - mean for unit, mean in zip(units, means))
    above = max(mean - unit.high for unit, mean in zip(units, means))
    reach = max(max_spread, *(unit.high - unit.low for unit in units))
    top = bottom = sum(unit.strength for unit in units) / sum(team_sizes)
    for unit in units:
        others = size - unit.size
        top = max(top, (unit.strength + others * max(weakest, unit.high - reach - below)) / size)
        bottom = min(
            bottom, (unit.strength + others * min(strongest, unit.low + reach + above)) / size
        )
    return top - bottom


def _describe(
    units: Sequence[Unit], teams: list[int], team_sizes: Sequence[int], seats: Seats | None
) -> Split | None:
    team_count = len(team_sizes)
    means, lows, highs = [0.0] * team_count, [inf] * team_count, [-inf] * team_count
    spread = 0.0
    for unit, team in zip(units, teams):
        means[team] += unit.strength
        if unit.low < lows[team]:
            lows[team] = unit.low
        if unit.high > highs[team]:
            highs[team] = unit.high
    for team, size in enumerate(team_sizes):
        means[team] /= size
        if highs[team] - lows[team] > spread:
            spread = highs[team] - lows[team]
    roles: list[tuple[int, ...]] = []
    if seats:
        members: list[list[Unit]] = [[] for _ in team_sizes]
        for unit, team in zip(units, teams):
            members[team].append(unit)
        held = []
        for each in members:
            found = assign(wishes_of(each), seats.seats)
            if found is None:
                return None
            held.append(tuple(found[1]))
        taken = [0] * team_count
        for unit, team in zip(units, teams):
            start = taken[team]
            taken[team] = end = start + unit.size
            roles.append(held[team][start:end])
    return Split(teams, roles, max(means) - min(means), spread)


def _without_empty_teams(
    units: Sequence[Unit],
    team_sizes: Sequence[int],
    role_seats: Sequence[int],
    max_gap: float,
    max_spread: float,
) -> Split | None:
    """A team that a backfill leaves empty has no mean, so it takes no part."""
    used = [team for team, size in enumerate(team_sizes) if size]
    if not used or any(unit.team is not None and unit.team not in used for unit in units):
        return None
    renumbered = [
        unit if unit.team is None else replace(unit, team=used.index(unit.team)) for unit in units
    ]
    found = split(renumbered, [team_sizes[t] for t in used], role_seats, max_gap, max_spread)
    return found and replace(found, teams=[used[team] for team in found.teams])
