from datetime import UTC, datetime

import pytest

from evenmatch.schemas.ranks import why_rank_changed
from evenmatch.schemas.records import Rank, Rating
from evenmatch.skill.ratings import rater as rater_module
from evenmatch.skill.ratings.rater import Rater
from tests.skill.ratings.helpers import DAY, result
from tests.skill.ratings.rank.helpers import DAY_0, Studio, settings, shown


def date_of(day):
    return datetime.fromtimestamp(DAY_0 + day * DAY, UTC)


@pytest.fixture
def studio():
    studio = Studio()
    assert studio.give("ann", 1960).rank_details.decays_at == DAY_0 + 14 * DAY
    assert studio.give("bo", 1899).rank_details.decays_at is None
    return studio


def test_the_idle_lose_points_each_day_until_they_leave_the_tier(studio):
    assert studio.wait(14) == {}
    [first] = studio.wait(0.1).values()
    assert (first.player, shown(first), first.rank.change) == ("ann", ("diamond", 1, 35), -25)
    assert (first.rating, first.change, first.match_id) == (1960, 0, None)
    assert why_rank_changed(first) == "Decay, for not playing: -25."
    assert studio.wait(0.8) == {}
    last = studio.wait(100)["ann"]
    assert (shown(last), last.rank_details.moved) == (("gold", 1, 99), "demoted")
    assert (last.rank_details.decays_at, studio.wait(1000)) == (None, {})


def test_a_game_puts_decay_off_and_gives_nothing_back(studio):
    studio.wait(14.5)
    after = studio.duel("ann", wins=True)
    assert after.rank_details.total - after.rank.change == 935
    assert "ann" not in studio.wait(14)
    assert studio.wait(0.5)["ann"].rank.change == -25


def test_a_game_against_bots_or_a_void_one_does_not_put_it_off(studio):
    studio.wait(10)
    studio.play("ann", "")
    studio.play("ann", "bo", void=True)
    assert studio.wait(4.5)["ann"].rank.change == -25


def test_a_result_that_comes_late_undoes_the_days_since(studio):
    studio.wait(15.5)
    studio.play("ann", "bo", ended_at=date_of(13))
    undone, won = (each for each in studio.published[-3:] if each.player == "ann")
    assert why_rank_changed(undone) == "Decay undone, for a game reported late: +50."
    assert won.rank_details.total - won.rank.change == 960
    assert won.rank_details.decays_at == DAY_0 + 27 * DAY


@pytest.mark.parametrize("day", [-19_000, 5000])
def test_a_game_servers_wrong_date_is_not_believed(studio, day):
    studio.wait(10)
    after = studio.play("ann", "bo", ended_at=date_of(day))["ann"]
    assert after.rank_details.decays_at == DAY_0 + 24 * DAY


def test_a_shield_does_not_outlast_decay():
    studio = Studio()
    studio.give("ann", 1900, rank=Rank("gold", 1, 99))
    assert studio.duel("ann", wins=True).rank_details.shield_left == 2
    after = studio.wait(30)["ann"]
    assert (after.tier, after.rank_details.shield_left) == ("gold", 0)


def test_a_long_placement_brings_no_decay_of_its_own():
    studio = Studio()
    studio.give("ann", 2000, games=4)
    studio.wait(100)
    placed = studio.duel("ann", wins=True)
    assert (placed.rank.points, placed.rank_details.decays_at) == (110, DAY_0 + 114 * DAY)


def test_a_single_tier_decays_to_nothing():
    studio = Studio(tiers="{ all = 1440 }", rank="{ decay = { from_tier = 'all' } }")
    studio.give("ann")
    assert (shown(studio.wait(99)["ann"]), studio.wait(99)) == (("all", 1, 0), {})


def test_many_decay_in_batches_and_a_restart_loses_none(monkeypatch):
    monkeypatch.setattr(rater_module, "SEASON_BATCH", 3)
    studio, names = Studio(), [f"p{number}" for number in range(8)]
    for name in names:
        studio.give(name, 2000)
    studio.day = 14.5
    batch = studio.rater.tick(studio.now)
    assert (len(batch), studio.rater.busy) == (3, True)
    studio.restart()
    assert [rating.player for rating in batch] + list(studio.wait()) == names


def test_an_erased_player_does_not_come_back_by_decay(studio):
    assert studio.rater.erase("ann") == ["default"]
    assert studio.wait(15) == {}
    studio.restart()
    assert not any("ann" in key or b"ann" in value for key, value in studio.store.items())


def test_in_a_file_the_results_dates_are_the_clock():
    rater = Rater(settings())
    rater.apply(Rating("ann", 2000, games=100), 0.0)
    for day, points in (0, 100), (14, 100), (15.5, 50), (9000, 50):
        rater.apply(result("bo", "cy", day=day), 0.0)
        assert rater.get("default", "ann").rank.points == points


def test_a_files_clock_may_begin_at_nothing():
    rater = Rater(settings())
    rater.apply(Rating("ann", 2000, games=100), 0.0)
    assert [rating.rank.points for rating in rater.tick(14.5 * DAY)] == [75]
