"""Refunds, imports, seasons and other settings reach a rank."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from evenmatch.schemas.errors import StateError
from evenmatch.schemas.ranks import why_rank_changed
from evenmatch.schemas.records import Rank
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings import rater as rater_module
from evenmatch.skill.ratings.rater import Rater
from tests.skill.ratings.helpers import DAY, MODELS, rater_for
from tests.skill.ratings.rank.helpers import DAY_0, RANK, Studio, settings, shown
from tests.skill.ratings.test_cases import CASES, records_of

STORED = Path(__file__).parent.with_name("stored")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("rating", [1210, 1595, 1750, 1905])
def test_a_refund_straight_after_a_match_restores_both_ranks(model, rating):
    studio = Studio(model=model)
    before = [shown(studio.give(name, rating)) for name in ("ann", "bo")]
    played = studio.play("ann", "bo", match_id="m")
    back = studio.refund(match_id="m")
    assert [shown(back["ann"]), shown(back["bo"])] == before
    assert back["ann"].rank.change == -played["ann"].rank.change
    assert back["ann"].rank_details.shield_left == 0
    assert why_rank_changed(back["bo"]).startswith("A refund: +")


def test_a_cheaters_victim_gets_back_what_is_still_felt():
    victim, spared = Studio(), Studio()
    for studio in victim, spared:
        for name in "ann", "cheater", "bo":
            studio.give(name, 1750)
    for _ in range(8):
        victim.play("cheater", "ann")
    for number in range(10):
        for studio in victim, spared:
            studio.give("bo", 1750)
            studio.play("ann", "bo", ranks=(1, 2) if number % 2 else (2, 1))
    assert spared.total("ann") - victim.total("ann") > 40
    assert list(victim.refund(player="cheater")) == ["ann"]
    assert victim.total("ann") == pytest.approx(spared.total("ann"), abs=10)  # half a win


def test_a_loss_that_cost_nothing_is_refunded_nothing():
    shielded, lowest = Studio(), Studio()
    shielded.give("ann", 1590, rank=Rank("silver", 1, 90))
    shielded.duel("ann", wins=True)
    shielded.duel("ann", wins=False)
    lowest.give("ann", 1000)
    for studio in shielded, lowest:
        assert studio.duel("ann", wins=False, match_id="free").rank.change == 0
        back = studio.refund(match_id="free")["ann"]
        assert (back.change, back.rank.change) == (10, 0)


def test_a_refunded_match_does_not_count_toward_this_seasons_placement():
    studio = Studio(placement_games=2)
    studio.play("ann", "bo", match_id="last season")
    studio.season()
    studio.play("ann", "bo", match_id="first")
    studio.play("ann", "bo")
    assert studio.refund(match_id="last season")["ann"].rank is not None
    back = studio.refund(match_id="first")["ann"]
    assert (back.rank, back.provisional, back.rank_details.placement_left) == (None, True, 1)


def test_an_import_sets_the_rank_by_its_rating_or_brings_its_own():
    studio = Studio()
    studio.give("ann", 1500)
    raised = studio.give("ann", 1750)
    assert why_rank_changed(raised) == "An import: +300. Promoted to gold."
    assert shown(studio.give("ann", 1750, games=0, rank=Rank("gold", 1, 7))) == ("gold", 1, 7)
    assert shown(studio.give("ann", 1750, rank=Rank("tin", 1, 7))) == ("gold", 2, 50)
    assert studio.give("ann", 1750, games=3).rank_details.placement_left == 2


def test_a_ladders_own_ratings_carry_its_ranks_and_placements_to_another():
    old, new = Studio(placement_games=2), Studio(placement_games=2, model="glicko2")
    for name in "ann", "bo", "cy":
        old.give(name)
    old.season()
    for other in "bo", "cy", "cy":
        old.play("ann", other)
    for name in "ann", "bo", "cy":
        was = old.get(name)
        now = new.send(was)[name]
        assert shown(now) == shown(was)
        assert now.rank_details.placement_left == was.rank_details.placement_left == (name == "bo")


@pytest.mark.parametrize("rank", ["", "rank = {}"])
def test_season_keeps_placement(rank):
    toml = (CASES / "season-keeps-placement.toml").read_text() + f"\n{rank}"
    rater = Rater(Settings.from_toml(toml))
    given = [r for each in records_of("season-keeps-placement") for r in rater.apply(each, 0.0)]
    imported, reset, played = (rating for rating in given if rating.player == "ann")
    assert (imported.tier, played.games) == ("master", 101)
    if rank:
        assert [(r.rank, r.tier, r.provisional) for r in (reset, played)] == [
            (None, None, True)
        ] * 2
        assert why_rank_changed(reset) == "A new season. 5 placement games to go."
        assert played.rank_details.placement_left == 4
    else:
        assert (played.tier, played.provisional, played.rank_details) == ("plat", False, None)


def test_with_no_placement_a_season_ranks_everyone_anew():
    studio = Studio(placement_games=0)
    studio.give("ann", 2000)
    after = studio.season()["ann"]
    assert (after.rating, shown(after)) == (1750, ("gold", 2, 50))


@pytest.mark.parametrize("is_live", [True, False])
@pytest.mark.parametrize("model", MODELS)
def test_rank_is_turned_on_and_off_with_no_jump(model, is_live):
    def change(rank):
        studio.settings = settings(model=model, rank=rank, keys="start_rating = 1200")
        studio.rater.take_up(studio.settings) if is_live else studio.restart()
        return studio.wait()

    studio = Studio(model=model, rank=None, keys="start_rating = 1200")
    studio.give("ann", 2500)
    studio.season()
    studio.play("ann", "new")
    studio.wait(100)
    before = {name: replace(studio.get(name), at=studio.now) for name in ("ann", "new")}
    after = change(RANK)
    assert {n: replace(r, rank=None, rank_details=None) for n, r in after.items()} == before
    assert shown(after["ann"]) == shown(Studio().give("ann", before["ann"].rating))
    assert (after["ann"].rank_details.moved, after["new"].rank_details.placement_left) == (
        "placed",
        4,
    )
    studio.restart()
    assert studio.wait(13) == {}
    assert change(None) == {name: replace(r, at=studio.now) for name, r in before.items()}


def test_a_season_that_overtakes_the_first_ranks_still_starts_placement(monkeypatch):
    monkeypatch.setattr(rater_module, "SEASON_BATCH", 1)
    studio = Studio(rank=None)
    for name in "abc":
        studio.give(name)
    studio.change()
    assert len(studio.rater.tick(studio.now)) == 1
    studio.season()
    studio.restart()
    studio.wait()
    assert [studio.get(name).rank_details.placement_left for name in "abc"] == [5, 5, 5]


def test_a_rank_from_before_it_was_turned_off_does_not_return():
    studio = Studio()
    studio.give("ann", 1500, rank=Rank("gold", 1, 0))
    studio.change(rank=None)
    studio.change()
    assert shown(studio.wait()["ann"]) == ("silver", 2, 50)


@pytest.mark.parametrize(
    ("keys", "rank"),
    [
        ({"rank": "{ divisions = 6 }"}, ("gold", 3, 0)),
        ({"rank": "{}", "tiers": "{ iron = 0, gold = 1450, star = 1750 }"}, ("star", 1, 0)),
        ({"placement_games": 500}, ("gold", 2, 50)),
    ],
)
def test_other_settings_keep_each_player_where_they_stood(keys, rank):
    studio = Studio()
    studio.give("ann", 1500, rank=Rank("gold", 2, 50))
    studio.change(**keys)
    after = studio.wait()["ann"]
    assert (shown(after), after.rank.change, after.rank_details.cause) == (rank, 0, "settings")
    studio.change()
    assert shown(studio.wait()["ann"]) == ("gold", 2, 50)


def test_other_settings_keep_the_decay_so_far_and_count_idleness_anew():
    studio = Studio()
    studio.give("ann", 2000)
    studio.give("bo", 1750)
    studio.wait(14.5)
    studio.change(rank="{ decay = { from_tier = 'gold', after_days = 2, points_per_day = 10 } }")
    assert [rating.rank.points for rating in studio.wait().values()] == [75, 50]
    assert [rating.rank.points for rating in studio.wait(2.5).values()] == [65, 40]


def test_a_setting_that_ranks_do_not_use_publishes_nothing():
    studio = Studio()
    studio.give("ann", 2000)
    studio.change(keys="k = 30")
    assert studio.wait(1) == {}
    assert studio.wait(13.5)["ann"].rank.change == -25


def stored_cases(*formats):
    for number in formats:
        for name, case in json.loads((STORED / f"format_{number}.json").read_text()).items():
            entries = {key: bytes.fromhex(value) for key, value in case["entries"].items()}
            yield pytest.param({"model": name, "keys": ""} | case, entries, id=f"{number} {name}")


@pytest.mark.parametrize(("case", "entries"), list(stored_cases(1, 2, 3)))
def test_an_earlier_format_opens_with_rank(case, entries):
    plain = rater_for(case["model"], case["keys"])
    plain.restore(entries, DAY_0 + 9 * DAY)
    studio = Studio(model=case["model"], keys=case["keys"], placement_games=1)
    studio.store, studio.day = dict(entries), 9
    studio.restart()
    ranked = studio.wait()
    assert len(ranked) == sum(key.startswith('["player"') for key in entries)
    studio.restart()
    assert studio.wait() == {}
    for name, rating in ranked.items():
        was = plain.get("default", name)
        assert (rating.rating, rating.games, rating.change) == (was.rating, was.games, 0)
        assert shown(studio.get(name)) == shown(Studio().give(name, was.rating)) == shown(rating)


@pytest.mark.parametrize(("case", "entries"), list(stored_cases(3)))
def test_format_3_keeps_its_refunds(case, entries):
    studio = Studio(model=case["model"], rank=None)
    studio.store = dict(entries)
    studio.restart()
    back = {name: -rating.change for name, rating in studio.refund(match_id="last").items()}
    assert back == pytest.approx(case["changes_in_last"])


@pytest.mark.parametrize(("case", "entries"), list(stored_cases(4)))
def test_format_4_keeps_ranks_shields_steps_and_decay(case, entries):
    studio = Studio(model=case["model"])
    studio.store, studio.day = dict(entries), 14.5
    studio.restart()
    assert studio.wait() == {}
    assert {name: studio.total(name) for name in case["totals"]} == case["totals"]
    assert studio.get("promoted").rank_details.shield_left == 2
    assert studio.refund(match_id="last")["promoted"].rank_details.total == 599
    assert studio.wait(1)["idle"].rank_details.total == case["totals"]["idle"] - 25


def test_steps_that_are_cut_short_are_refused():
    studio = Studio(placement_games=0)
    studio.play("ann", "bo")
    studio.restart()
    key = '["player","default","ann"]'
    studio.store[key] = studio.store[key][:-13] + b"\x01\x00"  # twelve bytes become one
    with pytest.raises(StateError, match="steps in rank are cut short"):
        studio.restart()
