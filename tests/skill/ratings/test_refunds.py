import pytest

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Refund, Season
from evenmatch.skill.ratings import refunds
from tests.skill.ratings.helpers import DAY, MODELS, compact, give, play, rater_for, result

every_model = pytest.mark.parametrize("model", MODELS)


def refund(rater, refund_id="r", **subject):
    return {rating.player: rating for rating in rater.apply(Refund(refund_id, **subject), 0.0)}


def changes(ratings):
    return {name: rating.change for name, rating in ratings.items()}


def restarted(rater, model, store, keys=""):
    after = rater_for(model, keys, journal=True)
    after.restore(compact(store, rater), 0.0)
    return after


@every_model
def test_a_match_is_taken_back_from_everyone_once(model):
    rater = rater_for(model, journal=True)
    played = changes(play(rater, "a b", "c d", match_id="m"))
    later = play(rater, "a", "c")
    back = refund(rater := restarted(rater, model, store := {}), match_id="m")
    assert (back["b"].change, back["d"].change) == pytest.approx((-played["b"], -played["d"]))
    # The later game paid the winner of `m` less for it, so a part has been taken back already.
    assert 1500 + later["a"].change < back["a"].rating < later["a"].rating
    assert (back["a"].refund_id, back["a"].match_id, back["a"].games) == ("r", None, 1)
    rater = restarted(rater, model, store)
    assert refund(rater, match_id="m") == refund(rater, "another", match_id="m") == {}
    assert rater.get("default", "b").rating == pytest.approx(1500)


@every_model
def test_a_refund_moves_the_model_as_well_as_the_figure(model):
    rater = rater_for(model)
    give(rater, "a"), give(rater, "b"), give(rater, "cheat")
    for _ in range(5):
        play(rater, "cheat", "a")
    refund(rater, player="cheat")
    assert rater.predict(result("a", "b"))[0][1] == pytest.approx(0.5, abs=0.07)


@every_model
def test_a_cheaters_opponents_get_back_what_they_lost_and_keep_what_they_won(model):
    rater = rater_for(model)
    first, second = play(rater, "cheat mate", "a b"), play(rater, "cheat", "a")
    play(rater, "c", "cheat mate")
    lost = {"a": first["a"].change + second["a"].change, "b": first["b"].change}
    assert changes(refund(rater, player="cheat")) == pytest.approx({n: -lost[n] for n in lost})
    assert refund(rater, "an accomplice", player="mate") == {}
    third = play(rater, "cheat", "b")
    assert refund(rater, player="cheat") == {}
    assert refund(rater, "again", player="cheat")["b"].change == pytest.approx(-third["b"].change)


def test_in_a_free_for_all_only_those_behind_the_cheater_lost_to_them():
    rater = rater_for("elo")
    assert play(rater, "a", "b", "c", "d", "cheat", "e")["d"].change < 0
    assert set(refund(rater, player="cheat")) == {"e"}


def test_a_match_and_its_cheater_are_not_paid_for_twice():
    rater = rater_for("elo")
    play(rater, "cheat", "a", match_id="m")
    assert changes(refund(rater, "1", player="cheat")) == {"a": 10}
    assert changes(refund(rater, "2", match_id="m")) == {"cheat": -10}


def test_a_season_shrinks_what_is_owed_and_an_import_settles_it():
    rater = rater_for("elo")
    play(rater, "a b", "c d", match_id="m")
    rater.apply(Season("s", keep=0.5), 0.0)
    give(rater, "d", 1700)
    assert changes(refund(rater, match_id="m")) == {"a": -5, "b": -5, "c": 5}


def test_what_is_out_of_reach_is_refused_by_name_and_changes_nothing():
    rater = rater_for("elo", "refund_games = 2", journal=True)
    for number, other in enumerate("bcd"):
        play(rater, "a", other, match_id=f"m{number}")
    rater.take_changes()
    for subject, cause in (
        ({"match_id": "m0"}, "'m0'.*`refund_games`"),
        ({"match_id": "never"}, "'never'.*never rated"),
        ({"player": "nobody"}, "no match to refund.*'nobody'"),
    ):
        with pytest.raises(RecordError, match=cause):
            refund(rater, **subject)
    assert rater.take_changes() == []
    assert set(refund(rater, player="a")) == {"c", "d"}
    with pytest.raises(RecordError, match="'r' was already made"):
        refund(rater, player="b")
    rater.tick(8 * DAY)
    with pytest.raises(RecordError, match="`match_memory_sec`"):
        refund(rater, "late", match_id="m2")


def test_a_void_match_has_nothing_to_take_back():
    rater = rater_for("elo")
    play(rater, "a", "b", match_id="m", void=True)
    assert refund(rater, match_id="m") == {}


def test_the_oldest_refund_ids_are_forgotten(monkeypatch):
    monkeypatch.setattr(refunds, "REMEMBERED_REFUNDS", 2)
    rater, store = rater_for("elo", journal=True), {}
    play(rater, "a", "b")
    for refund_id in "zyx":
        refund(rater := restarted(rater, "elo", store), refund_id, player="a")
    assert [key[-3] for key in compact(store, rater) if "refund" in key] == ["y", "x"]


@every_model
def test_an_erased_player_is_in_no_entry_and_the_others_can_still_be_refunded(model):
    rater, store = rater_for(model, "[ladders.other]", journal=True), {}
    play(rater, "gone-for-good b", "c d", match_id="m")
    play(rater, "gone-for-good", "c", ladder="other")
    refund(rater, player="gone-for-good", ladder="other")
    compact(store, rater)
    assert rater.erase("gone-for-good") == ["default", "other"]
    assert rater.erase("gone-for-good") == []
    rater = restarted(rater, model, store)
    assert not any(b"gone-for" in key.encode() + value for key, value in store.items())
    assert play(rater, "gone-for-good", "e")["gone-for-good"].games == 1
    assert set(refund(rater, match_id="m")) == {"b", "c", "d"}


def test_erasing_a_player_whose_oldest_games_are_out_of_reach_spoils_nothing_for_their_opponents():
    rater = rater_for("elo", "refund_games = 2")
    play(rater, "gone", "b", match_id="m")
    refund(rater, "first", player="b")
    for other in "cd":
        play(rater, "gone", other)
    rater.erase("gone")
    assert refund(rater, player="b") == {}
    assert rater.erase("b") == ["default"]
