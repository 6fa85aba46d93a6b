from collections import Counter
from math import inf
from random import Random

import pytest

from evenmatch.matcher.split import Unit, quality, split, win_chances
from tests.matcher.split.reference import best_score, score, wishes


def party(*ratings, roles=(), team=None, shift=0.0):
    strength = sum(ratings) + shift * len(ratings)
    return Unit(len(ratings), strength, min(ratings), max(ratings), roles, team)


def solos(*ratings):
    return [party(rating) for rating in ratings]


def random_lobby(random, team_sizes, role_count, pin_share):
    step = random.choice([0, 1, 50, 100])  # coarse ratings make ties
    units = []
    for team, room in enumerate(team_sizes):
        while room:
            pinned = random.random() < pin_share
            size = 1 if pinned else min(room, random.choice([1, 1, 1, 2, 2, 3]))
            ratings = [1500 + step * round(random.gauss(0, 80) / (step or 1)) for _ in range(size)]
            roles = tuple(
                tuple(random.sample(range(role_count), random.randint(0, min(3, role_count))))
                for _ in ratings
            )
            shift = random.choice([0, 0, 0, 20, -40])
            roles = roles if random.random() < 0.9 else ()
            units.append(party(*ratings, roles=roles, team=team if pinned else None, shift=shift))
            room -= size
    random.shuffle(units)
    return units


def checked_score(found, units, team_sizes, role_seats, max_gap, max_spread):
    """The split's score, once it is seen to be legal and to describe itself truly."""
    result = score(units, found.teams, team_sizes, role_seats, max_gap, max_spread)
    assert result is not None
    assert (found.gap, found.spread) == pytest.approx((result[0], result[3]), abs=1e-5)
    if not role_seats:
        assert found.roles == []
        return result
    assert [len(roles) for roles in found.roles] == [unit.size for unit in units]
    held = [(team, role) for team, roles in zip(found.teams, found.roles) for role in roles]
    assert all(count <= role_seats[role] for (_, role), count in Counter(held).items())
    places = [player[role] for player, (_, role) in zip(wishes(units, role_seats), held)]
    assert sum(places) == result[2]
    return result


@pytest.mark.parametrize(
    ("team_sizes", "role_seats", "cases"),
    [
        ((1, 1), (), 50),
        ((5,), (1, 2, 2), 200),
        ((3, 3), (), 300),
        ((3, 3), (1, 1, 1), 300),
        ((5, 5), (), 150),
        ((5, 5), (1, 2, 2), 150),
        ((4, 2), (1, 2, 2), 200),
        ((3, 0, 2), (), 100),
        ((3, 3), (1,) * 9, 40),
        ((3, 3, 3), (1, 2), 30),
        ((2, 2, 2, 2), (), 30),
        ((2, 3, 2), (), 100),
        ((8, 8), (), 6),
    ],
)
def test_agrees_with_brute_force(team_sizes, role_seats, cases):
    outcomes = set()
    for seed in range(cases):
        random = Random(seed)
        units = random_lobby(random, team_sizes, len(role_seats), random.choice([0, 0, 0.4]))
        rules = (role_seats, random.choice([inf, 10, 50]), random.choice([inf, 100, 200]))
        found = split(units, team_sizes, *rules)
        got = found and checked_score(found, units, team_sizes, *rules)
        assert got == best_score(units, team_sizes, *rules), f"seed {seed}"
        outcomes.add(found is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("team_sizes", "role_seats"),
    [
        ((1,) * 100, ()),
        ((2,) * 100, ()),
        ((4,) * 25, ()),
        ((3,) * 20, (1, 1, 1)),
        ((100, 100), ()),
        ((12, 12), (2, 6, 4)),
        ((11, 11), (1,) * 11),
        ((4, 3, 4, 2, 4, 4, 1, 4) * 2, (2, 2)),
    ],
)
def test_large_splits_are_legal(team_sizes, role_seats):
    found_some = False
    for seed in range(25):
        random = Random(seed)
        units = random_lobby(random, team_sizes, len(role_seats), random.choice([0, 0, 0.5]))
        rules = (role_seats, random.choice([inf, 150]), random.choice([inf, 150, 300]))
        found = split(units, team_sizes, *rules)
        if found:
            checked_score(found, units, team_sizes, *rules)
            assert found == split(units, team_sizes, *rules)
            found_some = True
        else:
            assert rules != ((), inf, inf), f"seed {seed}: the parties were made to fit"
    assert found_some


def test_eight_against_eight_solos_is_exact():
    random = Random(1)
    units = solos(*(random.gauss(1500, 200) for _ in range(16)))
    assert split(units, (8, 8)).gap == pytest.approx(
        best_score(units, (8, 8), (), inf, inf)[0], abs=1e-6
    )


def test_three_duos_cannot_play_three_against_three():
    assert split([party(1500, 1500)] * 3, (3, 3)) is None


def test_a_value_exactly_at_a_limit_is_allowed():
    assert 1500.4 - 1500.1 > 0.3
    assert split(solos(1500.1, 1500.4), (1, 1), max_gap=0.3)
    assert split(solos(1500.1, 1500.4), (2,), max_spread=0.3)
    assert split(solos(1500.1, 1500.4), (1, 1), max_gap=0.2999) is None
    assert split(solos(1500.1, 1500.4), (2,), max_spread=0.2999) is None


def test_four_weak_players_and_a_star_are_not_a_team():
    units = solos(1400, 1400, 1400, 1400, 1900, *[1500] * 5)
    assert split(units, (5, 5)).gap == 0
    assert split(units, (5, 5), max_spread=150) is None


def test_a_wide_party_raises_only_its_own_teams_limit():
    wide = party(1200, 1800)
    assert split([wide, *solos(1300, 1500, 1500, 1500)], (3, 3), max_spread=100).spread == 600
    assert split([wide, *solos(1300, 1700, 1500, 1500)], (3, 3), max_spread=100) is None


@pytest.mark.parametrize("team_size", [5, 20])
def test_like_parties_are_opposed(team_size):
    units = [party(1500, 1500)] * 2 + solos(*[1500] * (2 * team_size - 4))
    first, second, *_ = split(units, (team_size, team_size)).teams
    assert first != second


def test_a_large_lobby_is_packed_where_dealing_fails():
    units = [party(*[1500] * size) for size in [3, 3, 2, 2, 2] * 10]
    assert split(units, (6,) * 20)


def test_a_large_lobby_is_banded_where_the_spread_demands_it():
    units = solos(*range(1000, 2000, 10))
    Random(0).shuffle(units)
    assert split(units, (4,) * 25, max_spread=30).spread == 30
    assert split(units, (4,) * 25, max_spread=29) is None


@pytest.mark.parametrize("team_sizes", [(100, 100), (4,) * 25, (10,) * 4])
def test_large_splits_are_close(team_sizes):
    random = Random(2)
    units = solos(*(random.gauss(1500, 100) for _ in range(sum(team_sizes))))
    assert split(units, team_sizes).gap < 5


def test_sizes_must_add_up():
    with pytest.raises(ValueError, match="3 players cannot fill"):
        split(solos(1, 2, 3), (2, 2))


def test_win_chances_follow_the_elo_scale():
    assert win_chances([1700, 1500]) == pytest.approx([0.76, 0.24], abs=0.001)
    assert win_chances([1500] * 4) == [0.25] * 4
    assert win_chances([1e6, -1e6]) == [1, 0]


def test_quality_falls_with_gap_and_spread():
    assert quality(0, 0) == 1
    assert quality(200, 0) == pytest.approx(0.48, abs=0.001)
    assert quality(25, 0) > quality(25, 150) > quality(50, 150) > quality(2e6, 2e6) >= 0
