"""What a ladder's settings add to any model: placement, tiers, a start, leavers, and its clock."""

import random
from datetime import UTC, datetime

import pytest

from evenmatch import Matcher
from evenmatch.schemas.errors import RecordError, SettingsError, StateError
from evenmatch.schemas.records import Season
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.rater import Rater
from tests.matcher.helpers import ticket
from tests.skill.ratings.helpers import MODELS, give, play, rater_for

every_model = pytest.mark.parametrize("model", MODELS)


@every_model
def test_a_player_has_no_tier_until_placed(model):
    rater = rater_for(model, "placement_games = 2\ntiers = { gold = 1500, bronze = 0 }")
    first, second = (play(rater, "a", "b").values() for _ in range(2))
    assert [(r.provisional, r.tier) for r in first] == [(True, None)] * 2
    assert [(r.provisional, r.tier) for r in second] == [(False, "gold"), (False, "bronze")]
    assert [give(rater, "c", points, games=2).tier for points in (1500, -1)] == ["gold", None]


def test_two_tiers_cannot_begin_together():
    with pytest.raises(SettingsError, match="'gold' and 'silver' both begin at 1600"):
        rater_for("elo", "tiers = { gold = 1600, silver = 1600 }")


@every_model
def test_a_start_rating_moves_the_whole_ladder(model):
    usual, low = rater_for(model), rater_for(model, "start_rating = 1000")
    for rater in usual, low:
        play(rater, "a", "b"), play(rater, "c", "a")
        rater.apply(Season("s", keep=0.5), 0.0)
        play(rater, "b", "c")
    for name in "abc":
        gap = usual.get("default", name).rating - low.get("default", name).rating
        assert gap == pytest.approx(500, abs=0.01)


@pytest.mark.parametrize("model", ["adaptive", "elo", "glicko2"])
def test_a_learned_start_agrees_with_how_newcomers_do(model):
    rater, dice = rater_for(model, 'start_rating = "learned"'), random.Random(3)
    scored, implied = [], []
    for number in range(1500):
        veteran = give(rater, "veteran", games=100)
        won = dice.random() < 0.3
        after = play(rater, f"new{number}", "veteran", ranks=[2 - won, 1 + won])[f"new{number}"]
        assert after.rating - after.change == pytest.approx(veteran.start_rating)
        scored.append(won)
        implied.append(1 / (1 + 10 ** ((1500 - veteran.start_rating) / 400)))
    assert sum(implied[500:]) / 1000 == pytest.approx(sum(scored[500:]) / 1000, abs=0.02)


def test_the_matcher_seats_a_newcomer_where_the_ladder_has_learned_that_they_belong():
    settings = Settings.from_toml(
        'ladders.default = { model = "elo", start_rating = "learned" }\n'
        'queues.default = { ladder = "default", bracket = 60 }'
    )
    rater, matcher = Rater(settings), Matcher(settings)
    for number in range(40):
        start = play(rater, "veteran", f"new{number}")["veteran"].start_rating
    assert start < 1400
    for waiting in ticket("unrated", 2), ticket("weak", 2, rating=start):
        matcher.apply(waiting, 0.0)
    assert not matcher.sweep(1.0).lobbies
    matcher.skills.update(rater.get("default", "veteran"))
    assert len(matcher.sweep(2.0).lobbies) == 1


@every_model
@pytest.mark.parametrize(
    ("policy", "signs"), [("last", (-1, -1)), ("no-gain", (0, -1)), ("unchanged", (0, 0))]
)
def test_what_leavers_get_from_a_win_and_from_a_loss(model, policy, signs):
    after = play(rater_for(model, f'leavers = "{policy}"'), "a b", "c d", left=("a", "c"))
    assert tuple((after[n].change > 0) - (after[n].change < 0) for n in "ac") == signs
    assert after["b"].change > 0 > after["d"].change


@every_model
def test_one_id_drawn_twice_with_other_teams_is_a_conflict(model):
    rater = rater_for(model)
    play(rater, "a b", "c d", ranks=[1, 1], match_id="m")
    assert play(rater, "d c", "b a", ranks=[1, 1], match_id="m") == {}
    for teams in ("a c", "b d"), ("a", "b", "c d"):
        with pytest.raises(RecordError, match="another outcome"):
            play(rater, *teams, ranks=[1, 1, 1], match_id="m")


@pytest.mark.parametrize(("model", "keys"), [("adaptive", ""), ("glicko2", "period_sec = 86400")])
@pytest.mark.parametrize("year", [1, 1970, 2030, 9999, None])
@pytest.mark.parametrize("odd_results", [1, 3])
def test_a_wrong_date_is_not_taken_for_an_absence(model, keys, year, odd_results):
    moves = []
    for dated in {"day": 30}, {"ended_at": year and datetime(year, 1, 1, tzinfo=UTC)}:
        rater = rater_for(model, keys)
        for day in range(30):
            play(rater, *("ab" if day % 2 else "ba"), day=day)
        for _ in range(odd_results):
            play(rater, "a", "b", **dated)
        moves.append(play(rater, "b", "a", day=31)["b"].change)
    assert moves[1] == pytest.approx(moves[0], rel=0.1)


def test_a_ladder_that_really_slept_for_years_wakes():
    moves = []
    for day in 31, 3000:
        rater = rater_for("adaptive")
        for number in range(30):
            play(rater, *("ab" if number % 2 else "ba"), day=number)
        for _ in range(5):
            play(rater, "c", "d", day=day)
        moves.append(play(rater, "a", "b", day=day)["a"].change)
    assert moves[1] > 2 * moves[0]


def test_new_settings_are_taken_up_whole_or_not_at_all():
    rater = rater_for("elo", "[ladders.other]")
    play(rater, "a", "b"), play(rater, "a", "b", ladder="other")
    wider = 'ladders.default = { model = "elo", k = 40, tiers = { gold = 1 } }\n'
    with pytest.raises(StateError, match="'other' is stored with the model 'adaptive'"):
        rater.take_up(Settings.from_toml(wider + 'ladders.other.model = "fide"'))
    assert play(rater, "c", "d")["c"].change == 10
    rater.take_up(Settings.from_toml(wider))
    after = play(rater, "e", "f")["e"]
    assert (after.change, after.tier) == (20, "gold")
