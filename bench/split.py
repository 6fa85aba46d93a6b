"""The team split: its cost, and how far the method for large lobbies falls from the optimum.

python -m bench.split
"""

import argparse
from math import inf
from random import Random
from statistics import mean, median, quantiles
from time import process_time
from unittest.mock import patch

from evenmatch.matcher.split import Unit, layouts, split
from evenmatch.matcher.split.choose import approximate

ROLES = (1, 2, 2)
PARTY_SIZES = (1,) * 14 + (2, 2, 2, 2, 3, 4)
DEVIATION = 100


def unit(random, ratings, roles=None):
    """`roles` gives each player one role that they list, somewhere among their wishes."""
    wishes = []
    for role in roles or ():
        listed = list({role, *random.choices(range(len(ROLES)), k=random.randint(0, 2))})
        wishes.append(tuple(random.sample(listed, len(listed))))
    return Unit(len(ratings), sum(ratings), min(ratings), max(ratings), tuple(wishes))


def lobby(random, team_sizes, role_seats=(), parties=True, team_ratings=None):
    """Built team by team and shuffled, so parties and roles are known to fit."""
    units = []
    for size in team_sizes:
        if team_ratings:
            ratings = team_ratings(size)
        else:
            ratings = [random.gauss(1500, DEVIATION) for _ in range(size)]
        roles = [role for role, seats in enumerate(role_seats) for _ in range(seats)]
        random.shuffle(roles)
        while ratings:
            taken = random.choice(PARTY_SIZES) if parties else 1
            units.append(unit(random, ratings[:taken], roles[:taken]))
            ratings, roles = ratings[taken:], roles[taken:]
    random.shuffle(units)
    return units


def timed(lobbies, *rules):
    layouts.layouts_for.cache_clear()
    start = process_time()
    found = [split(units, *rules) for units in lobbies]
    return found, (process_time() - start) / len(lobbies)


def costs(count):
    print("\nCPU time per split, caches cold at the start of each row")
    for name, team_sizes, seats, max_gap, max_spread in [
        ("1 v 1", (1, 1), (), inf, inf),
        ("5 v 5, gap 25, spread 300", (5, 5), (), 25, 300),
        ("5 v 5, gap 25, spread 150", (5, 5), (), 25, 150),
        ("5 v 5, roles, gap 25, spread 300", (5, 5), ROLES, 25, 300),
        ("5 v 5, roles, gap 25, spread 150", (5, 5), ROLES, 25, 150),
        ("8 v 8, gap 25, spread 300", (8, 8), (), 25, 300),
        ("3 x 3", (3, 3, 3), (), inf, inf),
    ]:
        random = Random(0)
        lobbies = [lobby(random, team_sizes, seats) for _ in range(count)]
        found, seconds = timed(lobbies, team_sizes, seats, max_gap, max_spread)
        print(f"  {name:34} {seconds * 1e6:6.0f} us  {mean(map(bool, found)):4.0%} have a split")


def against_exact(count):
    print("\nThe large-lobby method against the optimum, in rating points")
    for team_sizes, seats, max_spread in [
        ((10, 10), (), inf),
        ((10, 10), (2, 4, 4), 350),
        ((5, 5, 5), (), inf),
        ((5, 5, 5), ROLES, 300),
        ((4,) * 4, (), inf),
        ((2,) * 7, (), inf),
    ]:
        random = Random(0)
        best, excess, missed = [], [], 0
        for _ in range(count):
            units = lobby(random, team_sizes, seats)
            with patch.object(layouts, "MOST_CELLS", inf):
                layouts.layouts_for.cache_clear()
                exact = split(units, team_sizes, seats, inf, max_spread)
            with patch("evenmatch.matcher.split.choose._place", place_approximately):
                near = split(units, team_sizes, seats, inf, max_spread)
            if exact and near:
                best.append(exact.gap)
                excess.append(near.gap - exact.gap)
            missed += bool(exact and not near)
        print(
            f"  {describe(team_sizes, seats, max_spread):28} optimum {mean(best):6.2f}"
            f"  excess: mean {mean(excess):5.2f}, median {median(excess):5.2f},"
            f" 95th {quantiles(excess, n=20)[-1]:5.2f}  missed {missed} of {len(best) + missed}"
        )


def place_approximately(units, _pins, *rules):
    return approximate(units, *rules)


def against_planted(count):
    print("\nLarge lobbies with a planted split of gap 0")
    for team_sizes, seats, max_spread in [
        ((100, 100), (), inf),
        ((32, 32), (), 300),
        ((10,) * 4, (2, 4, 4), 300),
        ((4,) * 25, (), inf),
        ((4,) * 25, (), 200),
        ((5,) * 20, ROLES, 200),
        ((3,) * 20, (), 200),
        ((2,) * 100, (), inf),
        ((1,) * 200, (), inf),
    ]:
        random = Random(0)

        def level_team(size, random=random, limit=max_spread):
            ratings = [random.uniform(0, min(limit, 4 * DEVIATION)) for _ in range(size)]
            return [1500 + rating - mean(ratings) for rating in ratings]

        lobbies = [lobby(random, team_sizes, seats, team_ratings=level_team) for _ in range(count)]
        found, seconds = timed(lobbies, team_sizes, seats, inf, max_spread)
        gaps = [each.gap for each in found if each]
        print(
            f"  {describe(team_sizes, seats, max_spread):28} gap: mean {mean(gaps):5.2f},"
            f" worst {max(gaps):5.2f}  missed {count - len(gaps)} of {count}"
            f"  {seconds * 1e3:5.1f} ms"
        )


def against_tight(count):
    print("\nLarge lobbies far wider than the spread limit, with a planted split that keeps it")
    for team_sizes, seats in [
        ((16, 16), ()),
        ((4,) * 25, ()),
        ((5,) * 20, ROLES),
        ((2,) * 100, ()),
    ]:
        random = Random(0)

        def banded_team(size, random=random):
            level = random.gauss(1500, DEVIATION)
            return [level + random.uniform(0, DEVIATION) for _ in range(size)]

        lobbies = [lobby(random, team_sizes, seats, team_ratings=banded_team) for _ in range(count)]
        found, seconds = timed(lobbies, team_sizes, seats, inf, DEVIATION)
        print(
            f"  {describe(team_sizes, seats, DEVIATION):28}"
            f" missed {found.count(None)} of {count}  {seconds * 1e3:5.1f} ms"
        )


def describe(team_sizes, seats, max_spread):
    limit = f", spread {max_spread}" if max_spread < inf else ""
    return f"{len(team_sizes)} x {team_sizes[0]}{', roles' if seats else ''}{limit}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lobbies", type=int, default=100, help="per row of the accuracy tables")
    count = parser.parse_args().lobbies
    costs(50 * count)
    against_exact(count)
    against_planted(count)
    against_tight(count)


if __name__ == "__main__":
    main()
