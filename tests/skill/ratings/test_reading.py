"""What a ladder that `reads` learns from sides, scores and statistics, and what cannot harm it."""

import math
from itertools import combinations

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from bench.rating_scoreboards import Sport, history
from evenmatch.schemas.errors import RecordError, StateError
from evenmatch.schemas.records import Rating, Refund, Result, ResultTeam, Season
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.scoreboard import modes, weights
from tests.skill.ratings.helpers import compact, play, rater_for, result
from tests.skill.ratings.test_state import FORMAT_1, stored

READS = 'reads = ["side", "score", "stats"]'
RICH = Sport(matches=300, players=30, home=0.5, margin=True, length=True, telling=2, modes=2)

pytestmark = pytest.mark.filterwarnings("error")


def reader(journal=False):
    return rater_for("adaptive", READS, journal)


def log_loss(rater, results):
    losses = []
    for number, each in enumerate(results):
        if number >= len(results) // 2:
            above = rater.predict(each)
            for (i, one), (j, other) in combinations(enumerate(each.teams), 2):
                losses.append(-math.log(above[i][j] if one.rank < other.rank else above[j][i]))
        rater.apply(each, 0.0)
    return np.mean(losses)


def gain_from_reading(results):
    return log_loss(rater_for("adaptive"), results) - log_loss(reader(), results)


def taught(sport=RICH, journal=False):
    rater = reader(journal)
    for each in history(sport):
        rater.apply(each, 0.0)
    return rater


def with_teams(match, change):
    return replace(match, teams=tuple(change(team) for team in match.teams))


def duel(match_id, stats=(), side=None, **fields):
    line = {"a": dict.fromkeys(stats, 1.0)}
    return Result(match_id, (ResultTeam(("a",), 1, side, 2, line), ResultTeam(("b",), 2)), **fields)


@pytest.mark.parametrize(
    "sport",
    [
        Sport(matches=800, size=1, home=1.0),
        Sport(matches=800, size=1, players=300, margin=True),
        Sport(matches=800, size=1, players=300, length=True),
        Sport(matches=800, telling=1),
        Sport(matches=800, telling=1, modes=3),
        Sport(matches=250, teams=6, size=1, players=400, margin=True),
    ],
    ids=["side", "margin", "length", "statistic", "modes", "scores of many teams"],
)
def test_what_tells_of_skill_improves_predictions(sport):
    assert gain_from_reading(history(sport)) > 0.005


def test_what_tells_nothing_costs_next_to_nothing():
    assert gain_from_reading(history(Sport(matches=1500, idle=6, noisy_board=True))) > -0.004


def test_a_statistic_that_predicts_nothing_gets_next_to_no_weight():
    model = taught(Sport(matches=1500, telling=1, idle=4))._ladders["default"].model
    by_name = dict(zip(model._modes.level_names, np.abs(model._weights.values[1:])))
    assert by_name.pop("telling0") > 5 * max(by_name.values())


def test_missing_and_wild_values_new_statistics_and_new_modes_leave_the_gain():
    random, clean = np.random.default_rng(0), history(Sport(matches=800, telling=2, margin=True))

    def spoil(team, number):
        lines = {}
        for name in (name for name in team.players if random.random() > 0.05):
            lines[name] = dict(team.stats[name])
            if random.random() < 0.01:
                lines[name]["telling0"] = random.choice([-1e300, 1e12, 2**32 - 1])
            if number > 500:
                lines[name]["new"] = random.random()
        return replace(team, stats=lines, score=1e200 if random.random() < 0.01 else team.score)

    spoilt = [with_teams(each, lambda team, n=n: spoil(team, n)) for n, each in enumerate(clean)]
    spoilt[600::10] = [replace(each, mode="new") for each in spoilt[600::10]]
    assert gain_from_reading(spoilt) > 0.6 * gain_from_reading(clean) > 0


def test_a_prediction_cannot_see_its_own_score_statistics_or_length():
    *past, match = history(RICH)

    def reversed_board(team):
        lines = {name: {k: -v for k, v in line.items()} for name, line in team.stats.items()}
        return replace(team, score=team.score * 9, stats=lines)

    others = [
        with_teams(match, reversed_board),
        with_teams(match, lambda team: replace(team, score=None, stats={}, rank=1)),
        replace(match, duration_sec=match.duration_sec * 9),
    ]
    rater, store = reader(journal=True), {}
    for each in past:
        rater.apply(each, 0.0)
    compact(store, rater)
    assert all(rater.predict(other) == rater.predict(match) for other in others)
    assert rater.predict(with_teams(match, lambda t: replace(t, side=None))) != rater.predict(match)

    afterwards = set()
    for played in (match, *others):  # each difference is one that the ladder does read
        rater = reader()
        rater.restore(store, 0.0)
        rater.apply(played, 0.0)
        afterwards.add(rater.predict(match)[0][1])
    assert len(afterwards) == 4


@pytest.mark.parametrize("reads", ["[]", '["side"]', '["score"]', '["stats"]'])
def test_only_what_reads_names_is_read(reads):
    def unread(team):
        blanks = {"side": None, "score": None, "stats": {}}
        return replace(team, **{name: blank for name, blank in blanks.items() if name not in reads})

    whole, bare = (rater_for("adaptive", f"reads = {reads}") for _ in range(2))
    for each in history(RICH)[:80]:
        length = each.duration_sec if "score" in reads else None
        stripped = replace(with_teams(each, unread), duration_sec=length)
        assert whole.apply(each, 0.0) == bare.apply(stripped, 0.0)


def test_results_with_no_scoreboard_are_rated_as_without_reads():
    plain, reading = rater_for("adaptive"), reader()
    for each in history(Sport(matches=80)):
        assert reading.apply(each, 0.0) == plain.apply(each, 0.0)


def test_the_unit_of_a_statistic_does_not_matter():
    def in_other_units(team):
        lines = {p: {k: 7 - 1000 * v for k, v in line.items()} for p, line in team.stats.items()}
        return replace(team, stats=lines, score=team.score * 60)

    one, other = reader(), reader()
    for each in history(RICH)[:150]:
        ratings = [rating.rating for rating in one.apply(each, 0.0)]
        converted = other.apply(with_teams(each, in_other_units), 0.0)
        assert [rating.rating for rating in converted] == pytest.approx(ratings, abs=0.01)


@pytest.mark.parametrize(
    ("limit", "make", "named"),
    [
        (modes.MAX_MODES, lambda n: duel(f"m{n}", mode=f"x{n}"), "mode"),
        (modes.MAX_SIDES, lambda n: duel(f"m{n}", side=f"x{n}"), "side"),
        (modes.MAX_ALL_SIDES, lambda n: duel(f"m{n}", side=f"x{n}", mode=str(n // 50)), "side"),
        (modes.MAX_STATISTICS, lambda n: duel(f"m{n}", [f"x{n}"]), "statistic"),
        (modes.MAX_LEVELS, lambda n: duel(f"m{n}", [f"x{n}"], mode=str(n // 50)), "statistic"),
    ],
)
def test_one_past_a_limit_is_refused_by_name_and_changes_nothing(limit, make, named):
    rater = reader(journal=True)
    for number in range(limit):
        rater.apply(make(number), 0.0)
    before = compact({}, rater)
    with pytest.raises(RecordError, match=f"the {named} 'x{limit}' is one too many.* {limit} "):
        rater.apply(make(limit), 0.0)
    rater.apply(make(0), 0.0)  # a repeat, which has the ladder's entry written again
    assert compact(dict(before), rater) == before
    assert rater.apply(replace(make(0), match_id=f"m{limit}"), 0.0)


def test_a_ladder_at_every_limit_fits_one_kafka_record():
    def longest(number):
        return chr(0x1F000 + number) * 256

    rater = reader(journal=True)
    for n in range(max(modes.MAX_LEVELS, modes.MAX_ALL_SIDES)):
        rater.apply(duel(f"m{n}", [longest(n)], longest(n), mode=longest(n % modes.MAX_MODES)), 0.0)
    assert max(map(len, compact({}, rater).values())) < 900_000


@pytest.mark.parametrize(("name", "cause"), [("x" * 257, "over 256"), ("\ud800", "Unicode")])
def test_a_statistic_that_cannot_be_stored_is_refused_only_where_it_is_read(name, cause):
    with pytest.raises(RecordError, match=cause):
        reader().apply(duel("m", [name]), 0.0)
    assert rater_for("adaptive").apply(duel("m", [name]), 0.0)


def test_reads_can_be_turned_on_for_a_ladder_that_the_first_release_stored():
    rater = reader()
    rater.restore(stored("adaptive"), 0.0)
    assert play(rater, "a", "b", match_id="m1") == {}
    after = {name: rating.rating for name, rating in play(rater, "b", "a", day=30).items()}
    assert after == pytest.approx(FORMAT_1["adaptive"]["after_b_beats_a"])
    assert len(rater.apply(duel("with statistics", ["kills"], "home"), 0.0)) == 2


def test_turning_reads_on_moves_no_one_and_then_helps():
    results = history(Sport(matches=1200, players=400, telling=2))
    plain, turned = rater_for("adaptive"), rater_for("adaptive")
    for each in results[:500]:
        plain.apply(each, 0.0)
        turned.apply(each, 0.0)
    turned.take_up(Settings.from_toml(f"[ladders.default]\n{READS}"))
    assert turned.predict(results[500]) == plain.predict(results[500])
    assert turned.apply(results[500], 0.0) == plain.apply(results[500], 0.0)
    assert log_loss(turned, results[501:]) < log_loss(plain, results[501:]) - 0.005


def test_turning_reads_off_keeps_what_the_ladder_has_learned():
    store, match = compact({}, taught(journal=True)), history(RICH)[0]
    off = rater_for("adaptive", journal=True)
    off.restore(store, 0.0)
    play(off, "x", "y")
    again = reader()
    again.restore(compact(store, off), 0.0)
    strangers = with_teams(match, lambda team: replace(team, players=(team.side,)))
    home = [team.side for team in match.teams].index("home")
    assert again.predict(strangers)[home][1 - home] > 0.54


def test_all_that_is_learned_survives_a_restart_exactly(monkeypatch):
    monkeypatch.setattr(weights, "FEW_MATCHES", 64)
    steady, restarted, store = reader(), reader(journal=True), {}
    for number, each in enumerate(history(RICH)):
        if number % 23 == 0:
            compact(store, restarted)
            restarted = reader(journal=True)
            restarted.restore(store, 0.0)
        assert restarted.apply(each, 0.0) == steady.apply(each, 0.0)


def test_a_damaged_scoreboard_is_refused():
    store, key = compact({}, taught(journal=True)), '["ladder","default"]'
    header = msgspec.msgpack.decode(store[key][1:])
    header["scoreboard"] = header["scoreboard"][:-9]
    with pytest.raises(StateError, match="damaged"):
        reader().restore(store | {key: b"\2" + msgspec.msgpack.encode(header)}, 0.0)


def test_a_refund_and_a_season_move_predictions_with_the_ratings():
    rater, match = taught(), result("p0", "p1")
    before = rater.predict(match)[0][1]
    rater.apply(match, 0.0)
    won = rater.predict(match)[0][1]
    rater.apply(Refund("r", match_id=match.match_id), 0.0)
    assert rater.predict(match)[0][1] < won > before
    rater.apply(Season("next", keep=0.0), 0.0)
    assert rater.predict(match)[0][1] == pytest.approx(0.5, abs=0.02)


NUMBERS = st.sampled_from([0.0, 1.0, -3.0, 5e-324, 1e-160, 1e99, -1e99, 1e300]) | st.floats(-9, 9)
PLAYERS = st.sampled_from(["p0", "p1", "p2", "p3", "new", "newer"])
LINES = st.dictionaries(st.sampled_from(["telling0", "telling1", "other", ""]), NUMBERS)


@st.composite
def wild_results(draw):
    names = draw(st.lists(PLAYERS, min_size=2, unique=True))
    count = draw(st.integers(2, len(names)))
    teams = tuple(
        ResultTeam(
            tuple(names[i::count]),
            draw(st.integers(1, 3)),
            draw(st.sampled_from([None, "home", "away"])),
            draw(st.none() | NUMBERS),
            draw(st.dictionaries(PLAYERS, LINES)),
        )
        for i in range(count)
    )
    return Result(
        "",
        teams,
        left=tuple(draw(st.lists(st.sampled_from(names), max_size=1))),
        mode=draw(st.sampled_from([None, "mode0", "mode1"])),
        duration_sec=draw(st.sampled_from([None, 0.0, 5e-324, 600.0, 1e10])),
    )


@pytest.fixture(scope="module")
def taught_store():
    return compact({}, taught(journal=True))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(matches=st.lists(wild_results(), min_size=1, max_size=5), is_taught=st.booleans())
def test_any_scoreboard_gives_valid_ratings_in_the_results_direction(
    taught_store, matches, is_taught
):
    rater = reader(journal=True)
    rater.restore(store := dict(taught_store) if is_taught else {}, 0.0)
    for number, match in enumerate(matches * 8):
        assert 0 <= rater.predict(match)[0][1] <= 1
        ratings = rater.apply(replace(match, match_id=f"wild{number}"), 0.0)
        assert msgspec.json.decode(msgspec.json.encode(ratings), type=list[Rating]) == ratings
        first, *_, last = sorted(match.teams, key=lambda team: team.rank)
        if first.rank < last.rank and not match.left:
            changes = {rating.player: rating.change for rating in ratings}
            assert changes[first.players[0]] > 0 > changes[last.players[0]]
    reader().restore(compact(store, rater), 0.0)
