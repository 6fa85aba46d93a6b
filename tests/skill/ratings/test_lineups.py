"""Bots, late joiners and substitutes, under every model."""

import random

import pytest

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Result, ResultTeam
from evenmatch.skill.ratings.seats import MAX_BOTS
from tests.skill.ratings.helpers import MODELS, compact, give, rater_for

FIVE_A, FIVE_B = "a0 a1 a2 a3 a4", "b0 b1 b2 b3 b4"
every_model = pytest.mark.parametrize("model", MODELS)


def team(names, rank, joined="", **fields):
    return ResultTeam(tuple(names.split()), rank, joined=tuple(joined.split()), **fields)


def settled(model, keys=""):
    rater = rater_for(model, keys, journal=True)
    for name in f"{FIVE_A} {FIVE_B} late later".split():
        give(rater, name, games=100)
    return rater


def changes(model, *teams, keys="", **fields):
    ratings = settled(model, keys).apply(Result("m", teams, **fields), 0.0)
    return {rating.player: rating.change for rating in ratings}


@every_model
def test_one_who_beats_three_among_bots_gains_what_a_full_match_gives(model):
    full = changes(model, team(FIVE_A, 1), team(FIVE_B, 2))
    among_bots = changes(model, team("a0", 1, bots=4), team("b0 b1 b2", 2, bots=2))
    assert among_bots == pytest.approx({name: full[name] for name in ("a0", "b0", "b1", "b2")})


@every_model
@pytest.mark.parametrize("ranks", [(1, 2), (2, 1)])
def test_a_game_against_only_bots_moves_no_one(model, ranks):
    rater = settled(model)
    before = rater.get("default", "a0")
    match = Result("m", (team(FIVE_A, ranks[0]), team("", ranks[1], bots=5)), left=("a0",))
    assert rater.predict(match)[0][1] == pytest.approx(0.5)
    assert rater.apply(match, 0.0) == []
    assert rater.get("default", "a0") == before


@every_model
def test_among_teams_of_only_bots_the_humans_are_rated_against_each_other(model):
    royale = team("", 1, bots=1), team("a0", 2), team("", 3, bots=1), team("b0", 4)
    assert changes(model, *royale) == changes(model, team("a0", 1), team("b0", 2))


def test_a_match_of_only_bots_is_even():
    match = Result("m", (team("", 1, bots=2), team("", 2, bots=2)))
    assert settled("adaptive").predict(match) == [[0.5, 0.5], [0.5, 0.5]]


def test_a_team_needs_players_or_bots():
    with pytest.raises(RecordError, match="no players, nor `bots`"):
        changes("elo", team("a0", 1), team("", 2))


@pytest.mark.parametrize("bots", [["Bot Al"], "easy", -1, 2.5, True, MAX_BOTS + 1])
def test_bots_of_another_shape_are_ignored(bots):
    teams = [{"players": ["a0"], "rank": 1, "bots": bots}, {"players": ["b0"], "rank": 2}]
    sent = parse_record({"match_id": "m", "teams": teams}, "result").teams
    assert changes("adaptive", *sent) == changes("adaptive", team("a0", 1), team("b0", 2))


@pytest.mark.parametrize("model", ["adaptive", "elo", "trueskill"])
def test_a_ladder_learns_that_its_bots_are_weak_and_remembers(model):
    rater, rng, names = settled(model), random.Random(1), f"{FIVE_A} {FIVE_B}".split()

    def short_against_full(number, has_won):
        rng.shuffle(names)
        short, full = " ".join(names[:3]), " ".join(names[3:8])
        return Result(str(number), (team(short, 2 - has_won, bots=2), team(full, 1 + has_won)))

    for number in range(400):
        rater.apply(short_against_full(number, rng.random() < 0.2), 0.0)
    restarted = rater_for(model)
    restarted.restore(compact({}, rater), 0.0)
    chances = [restarted.predict(short_against_full(0, False))[0][1] for _ in range(50)]
    assert sum(chances) / 50 == pytest.approx(0.2, abs=0.07)


@every_model
@pytest.mark.parametrize("ranks", [(1, 2), (2, 1)])
def test_one_who_joined_late_is_left_alone(model, ranks):
    full = changes(model, team(FIVE_A, ranks[0]), team(FIVE_B, ranks[1]))
    late = changes(model, team(FIVE_A, ranks[0], joined="a2 stranger"), team(FIVE_B, ranks[1]))
    assert late == pytest.approx(full | {"a2": 0.0})


@every_model
@pytest.mark.parametrize(
    "refilled", [team(f"late {FIVE_A}", 1, joined="late"), team(FIVE_A, 1, bots=1)]
)
def test_a_leaver_and_whoever_took_their_place_are_one_seat(model, refilled):
    unfilled = changes(model, team(FIVE_A, 1), team(FIVE_B, 2), left=("a1",))
    after = changes(model, refilled, team(FIVE_B, 2), left=("a1",))
    assert after.pop("late", 0.0) == 0.0
    assert after == unfilled
    match = Result("m", (refilled, team(FIVE_B, 2)), left=("a1",))
    assert settled(model).predict(match)[0][1] == pytest.approx(0.5)


@every_model
def test_a_bot_that_filled_an_empty_seat_stays_when_a_player_leaves(model):
    full = changes(model, team(FIVE_A, 1), team(FIVE_B, 2), left=("a1",))
    after = changes(model, team("a0 a1 a2 a3", 1, bots=1), team(FIVE_B, 2), left=("a1",))
    assert after == pytest.approx({name: full[name] for name in after})


@every_model
def test_a_substitute_who_leaves_too_pays_as_a_leaver(model):
    refilled = team(f"{FIVE_A} late later", 1, joined="late later")
    after = changes(model, refilled, team(FIVE_B, 2), left=("a1", "late"))
    assert after["late"] == pytest.approx(after["a1"])
    assert after["late"] < after["later"] == 0 < after["a0"]
