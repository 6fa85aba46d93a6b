from random import Random

import pytest
from msgspec.structs import replace

from evenmatch.schemas.records import Form, Rating, Result, ResultTeam
from evenmatch.schemas.settings import Settings
from evenmatch.sim.calibration import calibrate, rated_before
from evenmatch.sim.outcomes import draw_ranks

GAME_SEC = 600


def history(seed, matches, worth, teams=2, team_size=1):
    """Each player plays once. `worth(rating, lean)` is the points that their form really adds."""
    random = Random(seed)
    results, starts, forms, ratings = [], [], [], []
    for match in range(matches):
        start, sides, strengths = 1000.0 * (match + 1), [], []
        level = random.gauss(1500, 200)
        for team in range(teams):
            names, total = tuple(f"{match}-{team}-{seat}" for seat in range(team_size)), 0
            for name in names:
                rating, lean = random.gauss(level, 40), random.choice((-1, 0, 1))
                forms.append(Form(name, start, max(-lean, 0), 1 - abs(lean), max(lean, 0)))
                ratings.append(Rating(name, rating + 7, change=7, match_id=str(match)))
                total += rating + worth(rating, lean)
            sides.append(names)
            strengths.append(total / team_size)
        ranked = sorted(zip(draw_ranks(strengths, random), sides))
        listed = tuple(ResultTeam(names, rank) for rank, names in ranked)
        results.append(Result(str(match), listed, at=start + GAME_SEC))
        starts.append(start)
    return results, starts, forms, ratings


def run(*arguments, **more):
    return calibrate(Settings(), *history(*arguments, **more))


@pytest.mark.parametrize(
    ("teams", "team_size", "matches"), [(2, 1, 2000), (2, 3, 3000), (12, 1, 300)]
)
def test_recovers_a_planted_effect(teams, team_size, matches):
    found = run(0, matches, lambda _, lean: 60 * lean, teams, team_size)
    assert 0 < found.overall.low < 60 < found.overall.high
    assert found.suggested_form_delta == round(found.overall.points)


def test_points_are_on_the_ladders_own_scale():
    """TrueSkill adds players up, so in a 4v4 a point of team mean is worth about twice Elo's."""
    recorded = history(0, 1000, lambda _, lean: 150 * lean, team_size=4)
    elo, trueskill = (
        calibrate(Settings.from_toml(f'ladders.default.model = "{model}"'), *recorded).overall
        for model in ("elo", "trueskill")
    )
    assert trueskill.points == pytest.approx(elo.points / 2, rel=0.15)


def test_finds_none_where_there_is_none():
    found = run(0, 2000, lambda *_: 0)
    assert found.overall.low < 0 < found.overall.high
    assert found.suggested_form_delta == 0
    assert "No effect" in found.verdict


@pytest.mark.parametrize("teams", [2, 4])
def test_the_interval_covers_the_truth_about_nineteen_times_in_twenty(teams):
    effects = [run(seed, 100, lambda _, lean: 40 * lean, teams).overall for seed in range(100)]
    assert 90 <= sum(effect.low < 40 < effect.high for effect in effects) < 100


def test_tells_the_tails_apart():
    found = run(0, 6000, lambda rating, lean: 150 * lean * (rating > 1761))
    lowest, _, highest, *_ = found.tails
    assert lowest.low < 0 < lowest.high < highest.low < 150 < highest.high


def test_tells_cold_from_hot():
    *_, cold, hot = run(0, 4000, lambda _, lean: 100 * min(lean, 0)).tails
    assert hot.low < 0 < hot.high < cold.low < 100 < cold.high


def test_form_read_during_a_match_is_not_used():
    results, starts, forms, ratings = history(0, 2000, lambda *_: 0)
    for result in results:
        (winner,), (loser,) = (team.players for team in result.teams)
        forms += [Form(winner, result.at - 1, hot=1), Form(loser, result.at - 1, cold=1)]
    assert calibrate(Settings(), results, starts, forms, ratings).suggested_form_delta == 0


def test_ratings_are_worked_out_where_only_imports_were_recorded():
    results, starts, forms, published = history(0, 2000, lambda _, lean: 60 * lean)
    imports = [Rating(each.player, each.rating - each.change) for each in published]
    assert calibrate(Settings(), results, starts, forms, imports).overall.points == pytest.approx(
        calibrate(Settings(), results, starts, forms, published).overall.points
    )


def test_players_count_as_the_matcher_counted_them():
    """By what was published before the match, and never by what the match then taught."""
    tank = Rating("a", 1500, match_id="1", at=1, by_role={"tank": 1600}, party_bonus=(30,))
    in_mode = Rating("b", 1400, match_id="1", at=1, by_mode={"duo": 1450}, party_bonus=(30,))
    after = Rating("a", 1520, change=20, match_id="2", at=2, by_role={"tank": 1700})
    teams = (ResultTeam(("a", "b"), 1), ResultTeam(("c", "d"), 2))
    first = Result("1", teams, at=1)
    duo = replace(teams[0], roles={"a": "tank"}, parties=(("a", "b"),))
    second = Result("2", (duo, teams[1]), at=2, mode="duo")
    before = rated_before(Settings(), [first, second], [tank, in_mode, after])
    assert before[1][0] == [1600 + 30, 1450 + 30]


def test_games_with_bots_or_late_joiners_are_left_out():
    results, *rest = history(0, 3, lambda *_: 0, team_size=2)
    winners, losers = results[0].teams
    results[0] = replace(results[0], teams=(winners, losers, ResultTeam((), 3, bots=2)))
    winners, losers = results[1].teams
    results[1] = replace(results[1], teams=(winners, replace(losers, joined=losers.players[:1])))
    assert calibrate(Settings(), results, *rest).matches == 1


@pytest.mark.parametrize("matches", [0, 5, 150])
def test_says_when_the_data_is_thin(matches):
    found = run(0, matches, lambda _, lean: 60 * lean)
    assert found.overall.thin
    assert found.suggested_form_delta is None
    assert "too thin" in found.verdict


def test_form_that_decides_every_match_gives_no_number():
    results, starts, _, ratings = history(0, 200, lambda *_: 0)
    forms = [Form(r.teams[0].players[0], start, hot=1) for r, start in zip(results, starts)]
    assert calibrate(Settings(), results, starts, forms, ratings).overall.points is None
