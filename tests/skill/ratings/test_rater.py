import math
from datetime import UTC, date, datetime

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenmatch.schemas.errors import RecordError, SettingsError
from evenmatch.schemas.records import Rating, Result, ResultTeam, Sample, Season
from evenmatch.skill.ratings import rater as rater_module
from tests.skill.ratings.helpers import MODELS, compact, give, play, rater_for, result

every_model = pytest.mark.parametrize("model", MODELS)


@every_model
def test_new_players_start_at_1500(model):
    rater = rater_for(model)
    assert rater.predict(result("a", "b")) == [[0.5, 0.5], [0.5, 0.5]]
    assert rater.get("default", "a") is None
    a, b = play(rater, "a", "b", match_id="m").values()
    assert a.rating - a.change == pytest.approx(1500) and a.change == pytest.approx(-b.change)
    assert (a.games, a.match_id, a.change > 0) == (1, "m", True)
    assert (a.mu is not None) == (model in ("trueskill", "weng-lin"))
    assert rater.get("default", "a").rating == a.rating and rater.get("other", "a") is None


@every_model
def test_a_prediction_ignores_the_ranks(model):
    rater = rater_for(model)
    play(rater, "a", "b", "c")
    above = rater.predict(result("a", "b", "c"))
    assert above == rater.predict(result("a", "b", "c", ranks=[3, 1, 1])) and above[0][2] > 0.5


def test_the_first_report_of_a_match_stands():
    rater = rater_for("elo", "[ladders.other]")
    play(rater, "a b", "c", match_id="m")
    assert play(rater, "c", "b a", ranks=[2, 1], match_id="m") == {}
    for other in ({"ranks": [2, 1]}, {"void": True}, {"left": ("a",)}):
        with pytest.raises(RecordError, match="another outcome"):
            play(rater, "a b", "c", match_id="m", **other)
    assert rater.get("default", "a").games == 1
    assert play(rater, "a", "c", match_id="m", ladder="other")


def test_match_ids_are_forgotten_by_age_and_by_count():
    rater, store = rater_for("elo", "match_memory_sec = 60\nmatch_memory_count = 2", True), {}
    for match_id in "xyz":
        play(rater, "a", "b", match_id=match_id)
    rater.tick(60)
    assert [key[-3] for key in compact(store, rater) if "match" in key] == ["y", "z"]
    rater.tick(61)
    assert not [key for key in compact(store, rater) if "match" in key]
    assert play(rater, "a", "b", match_id="z")


def test_a_void_match_rates_no_one():
    rater = rater_for("adaptive")
    assert play(rater, "a", "b", void=True) == play(rater, void=True) == {}
    assert rater.get("default", "a") is None


@every_model
def test_a_leaver_loses_and_the_rest_keep_the_result(model):
    plain = play(rater_for(model), "a b", "c d")
    after = play(rater_for(model), "a b", "c d", left=("b", "c"))
    assert [r.rating for r in after.values()] == pytest.approx([plain[p].rating for p in "accc"])


@every_model
def test_leaving_never_pays(model):
    after = play(rater_for(model), "a", "b", left=("a",))
    assert after["a"].change < 0 < after["b"].change
    assert all(r.change < 0 for r in play(rater_for(model), "a", "b", left=("a", "b")).values())
    rater, names = rater_for(model), [f"p{n}" for n in range(30)]
    give(rater, "p0", 0)
    assert all(r.change <= 0 for r in play(rater, *names, left=tuple(names)).values())


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (result("a"), "at least 2 teams"),
        (result("a", ""), "no players"),
        (result("a b", "c a"), "listed more than once: 'a'"),
        (result("a", "b", left=("z",)), "in `left` but in no team: 'z'"),
        (result("a", " ".join(map(str, range(1000)))), "limits.result_players"),
        (result("a", "\ud800"), "Unicode"),
        (result("a", "b", match_id="\ud800"), "Unicode"),
        (result("a", "b", ladder="\ud800"), "Unicode"),
        (Rating("a", 1500, uncertainty=-1), "negative"),
        (Rating("a", math.nan), "rating"),
        (Season("s", keep=2), "keep"),
        (Sample("a", 0), "not a sample"),
    ],
)
def test_an_invalid_record_changes_nothing(record, cause):
    rater = rater_for("adaptive", journal=True)
    with pytest.raises(RecordError, match=cause):
        rater.apply(record, 0.0)
    assert rater.take_changes() == [] and rater.get("default", "a") is None


def test_ladders_are_limited(monkeypatch):
    monkeypatch.setattr(rater_module, "MAX_LADDERS", 1)
    rater = rater_for("adaptive")
    play(rater, "a", "b", ladder="one")
    with pytest.raises(RecordError, match="not in the settings"):
        play(rater, "a", "b", ladder="two")
    assert play(rater, "a", "b")


@pytest.mark.parametrize(
    ("model", "keys", "named"),
    [("fide", "k = 3", "`k`"), ("elo", "beta = 3", "`beta`"), ("trueskill", "tau = 0", "tau")],
)
def test_a_setting_that_cannot_work_is_refused_by_name(model, keys, named):
    with pytest.raises(SettingsError, match=named):
        rater_for(model, keys)


@every_model
def test_an_import_overwrites(model):
    rater = rater_for(model)
    before = play(rater, "a", "b")["a"].rating
    imported = give(rater, "a", 2100.5, games=70, birth_date=date(2010, 1, 1))
    assert (imported.rating, imported.games, imported.birth_date) == (2100.5, 70, None)
    assert imported.change == 2100.5 - before
    after = play(rater, "a", "new")["a"]
    assert 2100.5 < after.rating < 2130 and after.games == 71


@every_model
def test_a_season_softens_ratings_once(model):
    rater = rater_for(model)
    give(rater, "a", 1900, uncertainty=50, games=9)
    (reset,) = rater.apply(Season("s1", keep=0.25), 0.0)
    assert (reset.rating, reset.change, reset.games) == pytest.approx((1600, -300, 9))
    assert reset.uncertainty > 150
    assert rater.apply(Season("s1", keep=0.25), 0.0) == []
    with pytest.raises(RecordError, match="already started"):
        rater.apply(Season("s1", keep=0.5), 0.0)


def test_a_big_ladders_season_holds_at_once_and_is_published_in_batches(monkeypatch):
    monkeypatch.setattr(rater_module, "SEASON_BATCH", 2)
    rater = rater_for("elo", journal=True)
    for name in "abcdefg":
        give(rater, name, 1700)
    assert [r.player for r in rater.apply(Season("s"), 0.0)] == ["a", "b"]
    assert rater.get("default", "g").rating == 1600
    played = rater.apply(result("c", "a"), 0.0)
    assert [(r.player, r.rating) for r in played] == [("c", 1600), ("c", 1610), ("a", 1590)]
    restarted = rater_for("elo")
    restarted.restore(compact({}, rater), 0.0)
    assert [[r.player for r in restarted.tick(0.0)] for _ in range(2)] == [["d", "e"], ["f", "g"]]
    assert not restarted.busy


NAMES = st.sampled_from("abcdefgh")
POINTS = st.sampled_from([-1e6, 0.0, 1e-300, 1e6]) | st.floats(-1e6, 1e6)
SPREADS = st.none() | POINTS.map(abs)


@st.composite
def results(draw):
    names = draw(st.lists(NAMES, min_size=2, unique=True))
    count = draw(st.integers(2, len(names)))
    ranks = st.sampled_from([1, 2, 3, 2**31 - 1])
    return Result(
        str(draw(st.integers(0, 50))),
        tuple(ResultTeam(tuple(names[i::count]), draw(ranks)) for i in range(count)),
        draw(st.none() | st.datetimes(timezones=st.sampled_from([UTC, None]))),
        left=tuple(draw(st.lists(st.sampled_from(names), max_size=2))),
    )


IMPORTS = st.builds(
    Rating, NAMES, POINTS, uncertainty=SPREADS, mu=st.none() | POINTS, sigma=SPREADS,
    games=st.sampled_from([0, 40, 2**31 - 1]), birth_date=st.none() | st.dates(),
)  # fmt: skip
SEASONS = st.builds(Season, NAMES, keep=st.floats(0, 1))
CONFIGURATIONS = [
    *((model, "") for model in MODELS),
    ("elo", "k = 400"),
    ("elo", 'start_rating = "learned"'),
    ("glicko2", "tau = 25\nperiod_sec = 86400"),
    ("trueskill", "beta = 0.1\ntau = 0.001\ndraw_probability = 0"),
    ("trueskill", "beta = 1000\ntau = 25\ndraw_probability = 0.99"),
    ("weng-lin", "beta = 0.1\ntau = 0.001"),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("model", "keys"), CONFIGURATIONS)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(imports=st.lists(IMPORTS, max_size=6), more=st.lists(results() | SEASONS, max_size=10))
def test_any_input_gives_valid_ratings_and_a_restart_changes_none(model, keys, imports, more):
    steady, store = rater_for(model, keys), {}
    for record in [*imports, *more, result("a", "b", "c", ended_at=datetime.max)]:
        restarted = rater_for(model, keys, journal=True)
        restarted.restore(dict(reversed(store.items())), 0.0)
        if isinstance(record, Result):
            above = steady.predict(record)
            assert above == restarted.predict(record)
            assert 0 <= above[0][1] <= 1 and above[0][1] + above[1][0] == pytest.approx(1)
        try:
            ratings = steady.apply(record, 0.0)
        except RecordError as error:
            assert "already" in str(error)
            with pytest.raises(RecordError):
                restarted.apply(record, 0.0)
            continue
        assert restarted.apply(record, 0.0) == ratings
        assert msgspec.json.decode(msgspec.json.encode(ratings), type=list[Rating]) == ratings
        compact(store, restarted)
