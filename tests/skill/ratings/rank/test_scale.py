import random

import pytest

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.records import MAX_RATING, Rank
from evenmatch.skill.ratings.rank.scale import RankScale
from tests.skill.ratings.rank.helpers import Studio, settings, shown


@pytest.mark.parametrize(
    ("rating", "rank"),
    [
        (-500, ("bronze", 3, 0)),
        (1200, ("bronze", 3, 0)),
        (1300, ("bronze", 2, 50)),
        (1399.99, ("bronze", 1, 99)),
        (1400, ("silver", 3, 0)),
        (1600, ("gold", 3, 0)),
        (1745, ("gold", 2, 45)),
        (1900, ("diamond", 1, 0)),
        (3134, ("diamond", 1, 1234)),
    ],
)
def test_where_a_rating_belongs(rating, rank):
    given = Studio().give("ann", rating)
    assert (shown(given), given.tier, given.provisional) == (rank, rank[0], False)


@pytest.mark.parametrize(
    ("tiers", "rating", "rank"),
    [
        ("{ all = 1000 }", 1500, ("all", 1, 500)),
        ("{ all = 1000 }", 900, ("all", 1, 0)),
        ("{ low = 1300, high = 1600 }", 1450, ("low", 2, 50)),
        ("{ low = 1300, high = 1600 }", 1700, ("high", 1, 100)),
        ("{ c = 0, a = -900, b = -300 }", -450, ("a", 2, 50)),
        ("{ c = 0, a = -900, b = -300 }", -1, ("b", 1, 99)),
    ],
)
def test_few_tiers_and_negative_floors(tiers, rating, rank):
    studio = Studio(tiers=tiers, rank="{}")
    assert shown(studio.give("ann", rating)) == rank
    assert studio.duel("ann", wins=True).rank.change > 0 > studio.duel("ann", False).rank.change


@pytest.mark.parametrize("seed", range(20))
def test_a_total_comes_back_from_its_rating_and_from_its_rank(seed):
    rng = random.Random(seed)
    divisions, floor, tiers = rng.choice([1, 3, 7, 100]), rng.uniform(-1e5, 0), {}
    for number in range(rng.randint(1, 8)):
        tiers[f"t{number}"] = floor
        floor += divisions * rng.choice([1, 1.1, 33.3, 100])
    scale = RankScale(tiers, divisions)
    assert scale.total_at(MAX_RATING) < 2**31
    edges = [scale.start_of(tier) + step for tier in range(1, 9) for step in (-1, 0)]
    for total in [0, *edges, *(rng.randrange(1000 * divisions) for _ in range(200))]:
        assert scale.total_at(scale.rating_at(total)) == total
        assert scale.total_of(scale.rank_at(total)) == total


@pytest.mark.parametrize("rank", [("tin", 1, 0), ("a", 4, 0), ("a", 2, 100), ("b", 2, 0)])
def test_a_rank_that_is_not_on_the_scale(rank):
    assert RankScale({"a": 0, "b": 300}, 3).total_of(Rank(*rank)) is None


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"tiers": "{}", "rank": "{}"}, "`rank` needs `tiers`"),
        ({"rank": "{ decay = { from_tier = 'diamnod' } }"}, "did you mean diamond"),
        ({"rank": "{ decay = {} }"}, "rank.decay: missing the key `from_tier`"),
        ({"rank": "{ divisions = 0 }"}, "rank.divisions"),
        ({"rank": "{ shield = 1 }"}, "did you mean shield_games"),
        ({"tiers": "{ a = 0, b = 2 }", "rank": "{}"}, "'a' is too narrow for 3 divisions"),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, cause):
    with pytest.raises(SettingsError, match=cause):
        settings(**keys)
