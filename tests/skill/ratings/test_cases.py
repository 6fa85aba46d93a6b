"""Inputs that rating systems are known to get wrong, each with its right result."""

import json
import random
from pathlib import Path

import pytest

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Rating, Refund, Result, Season
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import changes
from evenmatch.skill.ratings.rater import Rater
from evenmatch.skill.ratings.refusals import RefusedError
from tests.skill.ratings.helpers import DAY, MODELS, compact, give, play, rater_for, result

CASES = Path(__file__).with_name("cases")
DAY_0 = 1_700_000_000  # of `result(day=...)`


def records_of(case):
    lines = (CASES / f"{case}.jsonl").read_text().splitlines()
    return [parse_record(json.loads(line), "result") for line in lines]


def ratings_in(case, player):
    rater = Rater(Settings.load(CASES / f"{case}.toml"))
    return [r for each in records_of(case) for r in rater.apply(each, 0.0) if r.player == player]


def refusal(rater, record, now=0.0):
    with pytest.raises(RefusedError) as refused:
        rater.apply(record, now)
    return refused.value


@pytest.mark.parametrize(
    "toml", ["[ladders.ranked]", "queues.q.ladder = 'ranked'\n[ladders.ranked]"]
)
@pytest.mark.parametrize("ladder", ["rankde", "Ranked", "ranked ", "default", "cup"])
def test_a_ladder_that_the_settings_lack_takes_nothing_until_they_have_it(toml, ladder):
    before, after = map(Settings.from_toml, [toml, f"{toml}\n[ladders.'{ladder}']"])
    rater = Rater(before, journal=True)
    records = [result("a", "b", ladder=ladder), Season("s", ladder), Rating("c", 1600, ladder)]
    assert {refusal(rater, record).code for record in records} == {"unknown_ladder"}
    assert rater.take_changes() == []
    assert changes(before, after), "or `settings apply` would find nothing to apply"
    rater.take_up(after)
    assert [len(rater.apply(record, 0.0)) for record in records] == [2, 2, 1]


def test_the_default_ladder_is_known_where_a_lobby_names_it():
    rater = Rater(Settings.from_toml("queues.q = { teams = 2, team_size = 1 }\n[ladders.ranked]"))
    assert play(rater, "a", "b")


def test_settings_that_say_nothing_of_ladders_allow_any_and_a_stored_one_goes_on():
    rater = Rater(journal=True)
    assert play(rater, "a", "b", ladder="cup")
    assert refusal(rater, result("a", "b", ladder="Default")).code == "unknown_ladder"
    later = Rater(Settings.from_toml("[ladders.ranked]"))
    later.restore(compact({}, rater), 0.0)
    assert play(later, "a", "b", ladder="cup")["a"].games == 2


def test_a_queue_cannot_name_a_ladder_in_letters_that_only_look_the_same():
    text = (CASES / "ladder-fullwidth.toml").read_text()
    for more in "", "\n[queues.other]\nladder = 'ranked'":
        with pytest.raises(SettingsError, match=r"queues.default.ladder .*\[ladders.ranked\]"):
            Settings.from_toml(text + more)


def test_a_rehearsals_result_is_checked_and_leaves_nothing():
    rater = rater_for("elo", journal=True)
    assert rater.apply(result("a", "b", ladder="rehearsal:default"), 0.0) == []
    assert refusal(rater, result("a", "a", ladder="rehearsal:default")).code == "invalid"
    assert refusal(Rater(), Season("s", "rehearsal:default")).code == "unknown_ladder"
    assert rater.take_changes() == []


@pytest.mark.parametrize("keys", ["", "match_memory_sec = 1e9\nmatch_memory_count = 1"])
def test_a_result_sent_again_after_its_id_is_forgotten_is_refused(keys):
    rater, first = rater_for("elo", keys, journal=True), result("a", "b", day=0)
    rater.apply(first, DAY_0)
    rater.apply(result("c", "d", day=7), DAY_0 + 7 * DAY)
    rater.tick(now := DAY_0 + 8 * DAY)
    restarted = rater_for("elo", keys)
    restarted.restore(compact({}, rater), now)
    for each in rater, restarted:
        assert refusal(each, first, now).code == "too_old"
        assert each.apply(result("a", "b", day=0.5), now)[0].games == 2, "late, but surely new"


def test_a_date_far_ahead_bars_no_later_result():
    rater = Rater(unix_time=True)
    rater.apply(result("a", "b", day=30_000), DAY_0)
    rater.tick(now := DAY_0 + 8 * DAY)
    assert rater.apply(result("a", "b", day=8), now)


@pytest.mark.parametrize("model", MODELS)
def test_a_victim_who_has_won_the_points_back_is_not_paid_again(model):
    def final_rating(records):
        rater = rater_for(model)
        for record in records:
            rater.apply(record, 0.0)
        return rater.get("default", "vic").rating

    *games, ban = records_of("refund-overshoots")
    honest = [g for g in games if not (isinstance(g, Result) and "cheat" in g.teams[0].players)]
    within = 40 if model == "adaptive" else 5
    assert final_rating([*games, ban]) == pytest.approx(final_rating(honest), abs=within)


@pytest.mark.parametrize(("teams", "size"), [(2, 1), (2, 5), (8, 1)])
@pytest.mark.parametrize("later_games", [5, 60])
def test_a_refund_leaves_a_victim_where_they_would_have_been(teams, size, later_games):
    def final_rating(cheated):
        rater, dice = rater_for("elo"), random.Random(1)

        def line_up(game):
            return [[f"{game}-{t}-{seat}" for seat in range(size)] for t in range(teams)]

        for game in range(8 if cheated else 0):
            sides = line_up(f"cheated{game}")
            sides[0][0], sides[-1][0] = "cheat", "vic"
            play(rater, *map(" ".join, sides))
        for game in range(later_games):
            sides = line_up(game)
            dice.choice(sides)[0] = "vic"
            play(rater, *map(" ".join, sides))
        if cheated:
            rater.apply(Refund("ban", player="cheat"), 0.0)
        return rater.get("default", "vic").rating

    assert final_rating(cheated=True) == pytest.approx(final_rating(cheated=False), abs=3)


def test_a_refunded_match_does_not_count_toward_placement():
    _, refunded, replayed = ratings_in("refund-keeps-placement", "ann")
    assert (refunded.games, refunded.rating) == (0, pytest.approx(1500))
    assert (replayed.games, replayed.provisional, replayed.tier) == (1, True, None)


def test_a_draw_that_moved_no_one_is_taken_back_once_too():
    rater = rater_for("elo")
    play(rater, "a", "b", ranks=[1, 1]), play(rater, "a", "b", ranks=[1, 1], match_id="m")
    assert [r.games for r in rater.apply(Refund("1", match_id="m"), 0.0)] == [1, 1]
    assert rater.apply(Refund("2", match_id="m"), 0.0) == []


@pytest.mark.parametrize(("reach", "paid"), [(200, 20), (12, 12)])
def test_a_cheater_who_played_a_game_a_day_is_refunded_as_far_as_refund_games(reach, paid):
    keys, store = f"refund_games = {reach}", {}
    for day in range(20):
        rater = rater_for("elo", keys, journal=True)
        rater.restore(store, now := DAY_0 + day * DAY)
        rater.apply(result("cheat", f"victim{day}", day=day), now)
        rater.tick(now)
        compact(store, rater)
    ratings = rater.apply(ban := Refund("ban", player="cheat"), now)
    assert [rating.rating for rating in ratings] == pytest.approx([1500] * paid)
    assert rater.out_of_reach(ban) == 20 - paid


def test_a_victim_who_has_played_on_past_refund_games_is_counted_and_an_erased_one_is_not():
    rater = rater_for("elo", "refund_games = 3")
    for victim in "busy", "erased", "idle":
        play(rater, "cheat", victim)
    rater.erase("erased")
    for _ in range(3):
        play(rater, "busy", "other")
    ban = Refund("ban", player="cheat")
    assert [r.player for r in rater.apply(ban, 0.0)] == ["idle"]
    assert rater.out_of_reach(ban) == 1


def test_glicko2_with_no_period_is_less_sure_of_a_player_after_an_absence():
    def deviation_after(days_away):
        rater = rater_for("glicko2")
        for game in range(60):
            play(rater, *("ab" if game % 2 else "ba"), day=0)
        return play(rater, "a", "b", day=days_away)["a"].uncertainty

    assert deviation_after(0) == deviation_after(6) < deviation_after(700) - 40


def test_a_glicko2_win_gains_within_a_period():
    assert [rating.change > 0 for rating in ratings_in("glicko-win-loses", "new")] == [True, True]


def test_a_glicko2_run_of_upsets_pays_about_what_it_would_game_by_game():
    by_game = rater_for("glicko2")
    for record in records_of("glicko-runaway"):
        by_game.apply(record, 0.0)
    expected = by_game.get("default", "new").rating
    assert ratings_in("glicko-runaway", "new")[-1].rating == pytest.approx(expected, abs=100)


def test_no_glicko2_win_costs_and_no_loss_pays():
    rater, dice = rater_for("glicko2", "period_sec = 604800"), random.Random(2)
    for name in range(30):
        give(rater, str(name), dice.uniform(600, 2800), uncertainty=dice.uniform(30, 350))
    for game in range(1500):
        winner, loser = map(str, dice.sample(range(60), 2))
        after = play(rater, winner, loser, day=game / 100)
        assert after[winner].change >= 0 >= after[loser].change


@pytest.mark.parametrize("model", ["trueskill", "weng-lin"])
def test_glicko2s_volatility_is_not_taken_for_another_models_sigma(model):
    imported = give(rater_for(model), "a", 1800, uncertainty=200, sigma=0.06)
    assert imported.uncertainty == pytest.approx(200)
