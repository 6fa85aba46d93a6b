"""The split rules, written to be obvious and not quick."""

from itertools import product


def wishes(units, role_seats):
    any_role = tuple(range(len(role_seats)))
    return [
        {role: each.index(role) for role in each} if each else dict.fromkeys(any_role, 0)
        for unit in units
        for each in unit.roles or [()] * unit.size
    ]


def least_role_cost(team, role_seats):
    """Over every way to hand out the seats. None if there is no way."""
    costs = {tuple(role_seats): 0}
    for player in wishes(team, role_seats):
        after = {}
        for (free, cost), (role, place) in product(costs.items(), player.items()):
            if free[role]:
                left = (*free[:role], free[role] - 1, *free[role + 1 :])
                after[left] = min(after.get(left, cost + place), cost + place)
        costs = after
    return min(costs.values(), default=None)


def spread_of(units):
    return max(unit.high for unit in units) - min(unit.low for unit in units) if units else 0


def score(units, teams, team_sizes, role_seats, max_gap, max_spread):
    """(gap, party mismatch, role cost, spread), or None for a split that breaks a rule."""
    if any(unit.team not in (None, team) for unit, team in zip(units, teams)):
        return None
    sides = [[u for u, its in zip(units, teams) if its == t] for t in range(len(team_sizes))]
    if [sum(unit.size for unit in side) for side in sides] != list(team_sizes):
        return None
    sides = [side for side in sides if side]
    for side in sides:
        seated = [unit for unit in side if unit.team is not None]
        limit = max(max_spread, spread_of(seated), *(spread_of([unit]) for unit in side))
        if spread_of(side) > limit + 1e-9:
            return None
    means = [sum(u.strength for u in side) / sum(u.size for u in side) for side in sides]
    costs = [least_role_cost(side, role_seats) if role_seats else 0 for side in sides]
    if max(means) - min(means) > max_gap + 1e-9 or None in costs:
        return None
    bonds = [sum(u.size * (u.size - 1) for u in side if u.team is None) for side in sides]
    gap = round(max(means) - min(means), 6)
    return gap, max(bonds) - min(bonds), sum(costs), max(map(spread_of, sides))


def packings(units, room):
    if not units:
        yield ()
        return
    for team, seats in enumerate(room):
        if seats >= units[0].size:
            left = [*room[:team], seats - units[0].size, *room[team + 1 :]]
            yield from ((team, *rest) for rest in packings(units[1:], left))


def best_score(units, team_sizes, *rules):
    scores = (score(units, teams, team_sizes, *rules) for teams in packings(units, team_sizes))
    return min((each for each in scores if each is not None), default=None)
