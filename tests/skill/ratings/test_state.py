import json
from pathlib import Path

import pytest

from bench.rating_ladders import Kind, history
from evenmatch.schemas.errors import RecordError, StateError
from evenmatch.schemas.records import Refund
from tests.skill.ratings.helpers import DAY, compact, play, rater_for, result

# Written by the release that introduced format 1. Never regenerate it: add a file beside it.
FORMAT_1 = json.loads((Path(__file__).parent / "stored" / "format_1.json").read_text())
# Written by 3908e43: a match that is forgotten, a season, a refunded match, and then `last`.
FORMAT_2 = json.loads((Path(__file__).parent / "stored" / "format_2.json").read_text())
DAY_9 = 1_700_000_000 + 9 * DAY


def stored(model, fixture=FORMAT_1):
    return {key: bytes.fromhex(value) for key, value in fixture[model]["entries"].items()}


def opened_from_format_2(name, is_rewritten):
    case, entries = FORMAT_2[name], stored(name, FORMAT_2)
    rater = rater_for(case["model"], case["keys"], journal=True)
    rater.restore(entries, DAY_9)
    if is_rewritten:  # The entries are then of both formats.
        rater.apply(Refund("nothing", player="d"), DAY_9)
        play(rater, "x", "y", day=9)
        compact(entries, rater)
        rater = rater_for(case["model"], case["keys"])
        rater.restore(entries, DAY_9)
    return rater, case


@pytest.mark.parametrize("name", FORMAT_2)
def test_format_2_rates_on_as_its_release_did(name):
    rater, case = opened_from_format_2(name, is_rewritten=False)
    after = {player: rating.rating for player, rating in play(rater, "c", "a", day=10).items()}
    assert after == pytest.approx(case["after_c_beats_a"])


@pytest.mark.parametrize("is_rewritten", [False, True])
@pytest.mark.parametrize("name", FORMAT_2)
def test_format_2_keeps_its_players_ids_and_refunds(name, is_rewritten):
    rater, case = opened_from_format_2(name, is_rewritten)
    ratings = [rater.get("default", player) for player in "abcd"]
    assert {r.player: [r.rating, r.games] for r in ratings} == case["standing"]
    assert play(rater, "a b", "c d", match_id="last", day=9) == {}
    with pytest.raises(RecordError, match="may have been rated already"):
        rater.apply(result("a", "b", match_id="forgotten", day=0), DAY_9)
    for refund_id in "r1", "again":
        assert rater.apply(Refund(refund_id, match_id="refunded"), DAY_9) == []
    back = {r.player: -r.change for r in rater.apply(Refund("r2", match_id="last"), DAY_9)}
    assert back == pytest.approx(case["changes_in_last"])


@pytest.mark.parametrize("model", FORMAT_1)
def test_format_1_opens(model):
    rater = rater_for(model)
    rater.restore(stored(model), 0.0)
    assert play(rater, "a", "b", match_id="m1") == {}
    after = {name: rating.rating for name, rating in play(rater, "b", "a", day=30).items()}
    assert after == pytest.approx(FORMAT_1[model]["after_b_beats_a"])


def test_what_a_ladder_has_learned_survives_a_restart_exactly():
    steady, restarted, store = rater_for("adaptive"), rater_for("adaptive", journal=True), {}
    kind = Kind(matches=400, players=30, size=3, absent=0.2, turnover=1, draw_margin=0.3)
    for number, (each, _) in enumerate(history(kind)):
        if number % 37 == 0:
            compact(store, restarted)
            restarted = rater_for("adaptive", journal=True)
            restarted.restore(store, 0.0)
        assert restarted.apply(each, 0.0) == steady.apply(each, 0.0)


def test_a_stored_ladders_model_cannot_change():
    with pytest.raises(StateError, match="ladder 'default' .* 'elo'.* 'fide'"):
        rater_for("fide").restore(stored("elo"), 0.0)


@pytest.mark.parametrize("key", stored("adaptive"))
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda v: v[:-3], "damaged"), (lambda v: b"", "damaged"), (lambda v: b"\5" + v[1:], "later")],
)
def test_unreadable_state_is_refused(key, spoil, cause):
    entries = stored("adaptive")
    with pytest.raises(StateError, match=cause):
        rater_for("adaptive").restore(entries | {key: spoil(entries[key])}, 0.0)
