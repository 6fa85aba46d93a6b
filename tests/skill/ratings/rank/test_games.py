"""What one game does to a rank, and how that is worded."""

import pytest

from bench.ranks import following
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.ranks import board_score, rank_name, why_rank_changed
from evenmatch.schemas.records import Rank
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.rater import Rater
from tests.skill.ratings.helpers import MODELS
from tests.skill.ratings.rank.helpers import Studio, shown
from tests.skill.ratings.test_cases import CASES, records_of


def standing_at(rank, rating, **keys):
    studio = Studio(**keys)
    studio.give("ann", rating, rank=Rank(*rank))
    return studio


@pytest.mark.parametrize("model", MODELS)
def test_a_rank_comes_with_the_last_placement_game(model):
    studio = Studio(model=model, placement_games=3)
    first, second, third, fourth = (studio.play("ann", "bo")["ann"] for _ in range(4))
    for rating, left in (first, 2), (second, 1):
        assert (rating.rank, rating.tier, rating.provisional) == (None, None, True)
        assert (rating.rank_details.placement_left, board_score(rating)) == (left, None)
    assert shown(third) == shown(Studio().give("cy", third.rating))
    assert (third.rank.change, third.rank_details.moved, third.provisional) == (0, "placed", False)
    assert why_rank_changed(second) == "A placement game. 1 placement game to go."
    assert why_rank_changed(third) == f"A placement game. Placed in {third.tier}."
    assert fourth.rank.change > 0


def test_with_no_placement_the_first_game_moves_from_the_start():
    after = Studio(placement_games=0).play("ann", "bo")
    assert [shown(after["ann"]), shown(after["bo"])] == [("silver", 2, 73), ("silver", 2, 27)]


@pytest.mark.parametrize(
    ("rating", "win", "loss"), [(1750, 22, -22), (1800, 32, -12), (1700, 12, -32), (1400, 1, -113)]
)
def test_a_game_counts_for_more_toward_the_hidden_rating(rating, win, loss):
    for wins, change in (True, win), (False, loss):
        after = standing_at(("gold", 2, 50), rating).duel("ann", wins)
        details = after.rank_details
        assert (after.rank.change, details.base + details.pull) == (change, change)
        assert (details.base, details.exception) == (20 if wins else -20, None)


def test_a_rank_keeps_pace_with_a_hidden_rating_that_leaps():
    for wins, rating, total in (True, 1850, 830), (False, 1650, 670):
        after = standing_at(("gold", 2, 50), 1750, keys="k = 200").duel("ann", wins)
        assert (after.rating, after.rank_details.total) == (rating, total)


def test_the_words_give_the_step_and_the_pull():
    after = standing_at(("gold", 2, 50), 1800).duel("ann", wins=False)
    assert rank_name(after.rank) == "gold 2, 38 points"
    assert why_rank_changed(after) == "A loss: -20, and +8 as the hidden rating is above the rank."
    assert why_rank_changed(Studio(rank=None).give("ann")) is None


def test_a_draw_is_only_the_pull():
    for rating, change in (1750, 0), (1800, 10), (1700, -10):
        after = standing_at(("gold", 2, 50), rating).duel("ann", wins=True, ranks=(1, 1))
        assert (after.rank_details.cause, after.rank.change) == ("draw", change)


def test_a_free_for_all_pays_by_the_share_of_humans_beaten():
    studio = Studio()
    for name in "abcde":
        studio.give(name)
    after = studio.play("", "a", "b", "c", "", "d", "e")
    assert [after[name].rank_details.base for name in "abcde"] == [20, 10, 0, -10, -20]
    after = studio.play("a", "b", "c", "d", "e", ranks=(1, 1, 3, 3, 3))
    assert [after[name].rank_details.base for name in "abcde"] == [15, 15, -10, -10, -10]


def test_just_above_the_middle_of_a_royale_still_gains():
    studio, names = Studio(placement_games=0), [f"p{number}" for number in range(100)]
    changes = [rating.rank.change for rating in studio.play(*names).values()]
    assert min(changes[:50]) > 0 > max(changes[50:])


def test_the_shield_holds_a_new_tier_for_its_games():
    studio = standing_at(("silver", 1, 90), 1590)
    promoted = studio.duel("ann", wins=True)
    assert (promoted.rank_details.moved, promoted.rank_details.shield_left) == ("promoted", 2)
    assert why_rank_changed(promoted).endswith("Promoted to gold. Shielded for 2 more games.")
    first, second, third = (studio.duel("ann", wins=False) for _ in range(3))
    assert shown(first) == shown(second) == ("gold", 3, 0)
    assert (first.tier, first.rating) == ("gold", 1590)
    assert why_rank_changed(second).endswith(
        "It counted as 0, since a newly promoted player cannot drop a tier."
    )
    assert (third.tier, third.rank_details.moved) == ("silver", "demoted")


def test_a_new_division_or_a_placement_brings_no_shield():
    studio = standing_at(("gold", 3, 90), 1690)
    assert studio.duel("ann", wins=True).rank_details.shield_left == 0
    assert standing_at(("gold", 3, 0), 1600).duel("ann", wins=False).tier == "silver"


def test_the_bottom_stops_a_loss_and_is_no_springboard():
    studio = standing_at(("bronze", 3, 5), 1200)
    after = studio.duel("ann", wins=False)
    assert (after.rank.change, after.rank_details.exception) == (-5, "bottom")
    for _ in range(10):
        assert studio.duel("ann", wins=False).rank.change == 0
    assert studio.duel("ann", wins=True).rank.change == 1


@pytest.mark.parametrize("policy", ["last", "no-gain", "unchanged"])
@pytest.mark.parametrize("wins", [True, False])
def test_a_leaver_takes_a_whole_loss(policy, wins):
    studio = standing_at(("gold", 2, 50), 1850, keys=f'leavers = "{policy}"')
    for name in "bo", "cy", "di":
        studio.give(name, 1850)
    after = studio.play("ann bo", "cy di", ranks=(1, 2) if wins else (2, 1), left=("ann",))
    assert (after["ann"].rank_details.cause, after["ann"].rank.change) == ("left", -20)
    assert (after["bo"].rank.change > 0) == wins


def test_a_team_that_all_left_has_lost():
    after = Studio(placement_games=0).play("ann", "bo", left=("ann",))
    assert (after["bo"].rank_details.cause, after["ann"].rank_details.cause) == ("win", "left")


def test_a_late_joiner_can_gain_and_cannot_lose():
    studio = Studio(placement_games=0)
    lost = studio.play("cy di", "bo ann", joined="ann")
    assert (lost["ann"].rank.change, lost["ann"].rank_details.exception) == (0, "joined")
    assert lost["bo"].rank.change < 0
    assert studio.play("bo ann", "cy di", joined="ann")["ann"].rank.change == 20


def test_a_game_against_only_bots_counts_for_nothing():
    studio = Studio()
    studio.give("ann", 2000)
    studio.give("bo", games=4)
    before = [studio.get("ann"), studio.get("bo")]
    studio.day = 10
    for number, ranks in enumerate([(1, 2), (2, 1)]):
        after = studio.play("ann bo new", "", ranks=ranks, match_id=f"bots{number}")
        assert list(after) == ["ann", "bo"]
        assert (after["ann"].change, after["ann"].rank.change) == (0, 0)
    assert why_rank_changed(after["ann"]) == "A game against only bots does not count."
    assert [studio.get("ann"), studio.get("bo"), studio.get("new")] == [*before, None]
    studio.restart()
    assert studio.refund(match_id="bots0") == {}


def test_bots_unlisted():
    """With `bots`, one human who beats three moves about as far as in a 5 v 5, not 54 for 4."""
    *imports, _ = records_of("bots-unlisted")
    toml = (CASES / "bots-unlisted.toml").read_text() + "\nrank = {}"

    def winner_of(red, blue):
        rater = Rater(Settings.from_toml(toml))
        for each in imports:
            rater.apply(each, 0.0)
        teams = [red | {"rank": 1}, blue | {"rank": 2}]
        result = parse_record({"match_id": "m", "ladder": "l", "teams": teams}, "result")
        return rater.apply(result, 0.0)[0]

    full = winner_of(*({"players": [f"{team}{seat}" for seat in range(5)]} for team in "ab"))
    alone = {"players": ["a0"], "bots": 4}
    with_bots = winner_of(alone, {"players": ["b0", "b1", "b2"], "bots": 2})
    assert with_bots.change == pytest.approx(full.change, rel=0.25)
    assert with_bots.rank.change == pytest.approx(full.rank.change, abs=1)
    for only_bots in {"players": [], "bots": 5}, {"bots": 5.0}, {"players": None, "bots": 5}:
        after = winner_of(alone, only_bots)
        assert (after.change, after.rank.change, after.games) == (0, 0, 100)


def test_bots_on_both_teams_leave_the_step_as_it_is():
    after = Studio(placement_games=0).play("ann", "bo", bots=4)
    assert [after[name].rank_details.base for name in ("ann", "bo")] == [20, -20]


def test_a_void_game_uses_neither_shield_nor_placement():
    studio = standing_at(("silver", 1, 90), 1590)
    studio.duel("ann", wins=True)
    studio.give("bo", games=4)
    before = [studio.get("ann"), studio.get("bo")]
    assert studio.play("bo", "ann", void=True) == {}
    assert [studio.get("ann"), studio.get("bo")] == before


def test_a_board_is_by_rank_and_then_by_rating():
    studio = Studio()
    given = [
        ("gold", 3, 1, -1e6),
        ("gold", 3, 0, 1e6),
        ("gold", 3, 0, 1500),
        ("silver", 1, 99, 1e6),
    ]
    scores = [board_score(studio.give("p", r, rank=Rank(*rank))) for *rank, r in given]
    assert scores == sorted(set(scores), reverse=True)
    assert board_score(Studio(rank=None).give("p", 1234)) == 1234


@pytest.mark.parametrize("model", ["adaptive", "trueskill"])
@pytest.mark.parametrize(("size", "divisions"), [(1, 3), (5, 3), (5, 10)])
def test_nine_in_ten_are_within_a_division_after_fifty_games(model, size, divisions):
    share, step = following(model, size, divisions, players=100, seed=7)
    assert share >= 0.9
    assert divisions > 3 or 15 <= step <= 35
