import math
import random
from dataclasses import replace

import numpy as np
import pytest

from bench.rating_ladders import KINDS, Kind, history
from bench.rating_peers import KS, Elo, decided, replay
from evenmatch.skill.ratings.rater import Rater
from tests.skill.ratings.helpers import give, play, result


@pytest.mark.parametrize("name", ["high luck", "low luck", "fast drift", "2v2", "races of 8"])
def test_keeps_up_with_elo_at_its_best_k_in_hindsight(name):
    kind = KINDS[name]
    results = [r for r, _ in history(replace(kind, matches=kind.matches // 3), seed=5)]
    matches = [([list(t.players) for t in r.teams], [t.rank for t in r.teams]) for r in results]
    rater, half, losses = Rater(), len(results) // 2, []
    for number, (one, (_, ranks)) in enumerate(zip(results, matches)):
        if number >= half:
            above = rater.predict(one)
            pairs = [(i, j) if ranks[i] < ranks[j] else (j, i) for i, j in decided(ranks)]
            losses += [-math.log(above[i][j]) for i, j in pairs]
        rater.apply(one, 0.0)
    assert np.mean(losses) < min(replay(Elo(k), matches, half).log_loss for k in KS) + 0.003


@pytest.mark.parametrize("size", [1, 3])
def test_ratings_converge_on_true_skill_in_elo_points(size):
    rater, true = Rater(), {}
    for one, skills in history(Kind(matches=3000, players=40, size=size, drift=0, keen=0)):
        rater.apply(one, 0.0)
        true |= skills
    points = [400 / math.log(10) * skill for skill in true.values()]
    ratings = [rater.get("default", name).rating for name in true]
    assert np.corrcoef(points, ratings)[0, 1] > 0.93
    assert np.polyfit(ratings, points, 1)[0] == pytest.approx(1, abs=0.2)
    assert np.mean(ratings) == pytest.approx(1500, abs=30)


@pytest.mark.parametrize("name", ["newcomers learn", "5v5, uneven", "races of 8"])
def test_a_win_always_gains_and_a_loss_always_costs(name):
    rater = Rater()
    for one, _ in history(replace(KINDS[name], matches=1000)):
        after = {r.player: r for r in rater.apply(one, 0.0)}
        by_rank = sorted(one.teams, key=lambda team: team.rank)
        assert all(after[player].change > 0 for player in by_rank[0].players)
        assert all(after[player].change < 0 for player in by_rank[-1].players)
        assert all(r.rating == 1500 + r.change for r in after.values() if r.games == 1)


def test_a_certain_win_still_gains():
    rater = Rater()
    give(rater, "a", 90_000)
    assert play(rater, "a", "b")["a"].change > 0


def settled():
    rater = Rater()
    for one, _ in history(Kind(matches=1000, players=10, drift=0, keen=0, days=10)):
        rater.apply(one, 0.0)
    return rater


def test_newcomers_move_fast_and_absence_loosens():
    soon, late = (play(settled(), "p0", "p1", day=day)["p0"] for day in (58, 800))
    assert late.uncertainty > 1.5 * soon.uncertainty and late.change > 1.5 * soon.change
    after = play(settled(), "new", "p1", day=58)
    assert after["new"].change > -5 * after["p1"].change


def test_one_wrong_date_does_not_stop_a_players_clock():
    soon, late = settled(), settled()
    for rater in (soon, late):
        play(rater, "p0", "p1", day=2_000_000)
        for game in range(60):
            play(rater, "p0", "p1", ranks=[1 + game % 2, 2 - game % 2], day=58 + game / 100)
    loosened = play(late, "p0", "p1", day=800)["p0"].uncertainty
    assert loosened > 1.2 * play(soon, "p0", "p1", day=58.6)["p0"].uncertainty


@pytest.mark.parametrize("bigger_wins", [0.5, 0.9])
def test_learns_what_an_extra_player_is_worth(bigger_wins):
    rater, dice = Rater(), random.Random(4)
    for _ in range(600):
        a, b, c, d, e = (f"p{n}" for n in dice.sample(range(30), 5))
        ranks = [1, 2] if dice.random() < bigger_wins else [2, 1]
        play(rater, f"{a} {b} {c}", f"{d} {e}", ranks=ranks)
    assert rater.predict(result("v w x", "y z"))[0][1] == pytest.approx(bigger_wins, abs=0.06)
