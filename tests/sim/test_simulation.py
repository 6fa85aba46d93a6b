from collections import Counter
from random import Random

import pytest

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.queue_settings import Rung
from evenmatch.schemas.records import (
    Backfill,
    BackfillRequest,
    Cancel,
    Finish,
    Form,
    Lobby,
    Rating,
    Result,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.sim.outcomes import draw_ranks
from evenmatch.sim.population import Population
from evenmatch.sim.replay import Recorded, replay
from evenmatch.sim.run import Simulation
from evenmatch.sim.scenario import EXAMPLE_SETTINGS
from evenmatch.sim.study import estimate
from evenmatch.sim.sweeps import with_limits

SMALL = {"players": 200, "arrivals_per_min": 30, "hours": 0.5, "game_sec": 120}
EXAMPLE = Settings.from_toml(EXAMPLE_SETTINGS)
FORMLESS = with_limits(EXAMPLE, "ranked", {"form_delta": 0})


def queue(*lines):
    return Settings.from_toml("\n".join(["[queues.ranked]", *lines]))


DUELS = queue("teams = 2", "team_size = 1", "bracket = 200")


def run(settings, seed=0, recorder=None, **changes):
    population = Population().changed(SMALL | changes)
    return Simulation(settings, "ranked", population, seed, recorder).run()


def recorded(settings, **changes):
    records = []
    return run(settings, recorder=records.extend, **changes), records


def test_players_give_their_rating_as_the_attribute_that_stands_for_it():
    by_attribute = queue("teams = 2", "team_size = 1", "bracket = 200", 'rating_attribute = "mmr"')
    measures, records = recorded(by_attribute)
    lobbies = [each for each in records if isinstance(each, Lobby)]
    assert lobbies and measures.notes == []
    for seated in (each for lobby in lobbies for each in lobby.details):
        assert seated.ratings == {name: own["mmr"] for name, own in seated.attributes.items()}


def test_a_seed_fixes_the_run():
    assert run(FORMLESS, 1) == run(FORMLESS, 1) != run(FORMLESS, 2)


def test_players_arrive_at_the_rate_asked_for():
    measures = run(DUELS, players=2000, hours=3)
    assert measures.figures["players"] == pytest.approx(30 * 60 * 3, rel=0.1)
    assert measures.notes == []


def test_says_when_the_population_cannot_keep_up():
    assert "Too few players" in run(FORMLESS, players=40).notes[0]


def test_winners_follow_the_elo_curve():
    random = Random(0)
    wins = sum(draw_ranks([1700, 1500], random) == [1, 2] for _ in range(20_000))
    assert wins / 20_000 == pytest.approx(0.76, abs=0.01)


def test_a_tighter_limit_buys_evenness_with_waiting():
    tight, loose = (
        run(with_limits(FORMLESS, "ranked", {"max_team_spread": limit}), hours=0.2).figures
        for limit in (120, None)
    )
    assert tight["spread_mean"] < loose["spread_mean"]
    assert tight["wait_mean"] > loose["wait_mean"]


def test_the_tails_wait_longest():
    bands = run(DUELS, players=1000, hours=1).bands
    assert bands["bottom 2%"]["rating"] < bands["middle 80%"]["rating"] < bands["top 2%"]["rating"]
    for tail in ("bottom 2%", "top 2%"):
        assert bands[tail]["wait_mean"] > bands["middle 80%"]["wait_mean"]


def test_newcomers_ratings_converge():
    errors = run(DUELS, newcomers=1, hours=3).convergence
    assert errors[0] == pytest.approx(200, rel=0.15)
    assert errors[20] < 0.7 * errors[0]


def test_form_follows_hidden_sessions_only_where_signals_do():
    def agreement(signal_truth):
        products = []

        def record(records):
            for form in (each for each in records if isinstance(each, Form)):
                products.append((form.hot - form.cold) * simulation.world.players[form.player].form)

        population = Population().changed(SMALL | {"signal_truth": signal_truth})
        simulation = Simulation(DUELS, "ranked", population, recorder=record)
        simulation.run()
        return sum(products) / len(products)

    assert agreement(1) > 4 * abs(agreement(0))


def test_every_rule_of_a_queue_at_once():
    settings = queue(
        "teams = 2",
        "roles = { tank = 1, dps = 2 }",
        "max_ping_ms = [{ at_sec = 0, value = 60 }, { at_sec = 20, value = 130 }]",
        "ready_check_sec = 10",
        "max_team_gap = 60",
    )
    measures, records = recorded(settings, leavers=0.05, declines=0.03, sample_sec=30)
    lobbies = [each for each in records if isinstance(each, Lobby)]
    assert measures.notes == []
    assert {lobby.region for lobby in lobbies} == {"america", "europe", "asia"}
    for team in (team for lobby in lobbies for team in lobby.teams):
        assert Counter(team.roles.values()) == {"tank": 1, "dps": 2}
    assert any(isinstance(each, Backfill) for each in records)
    over = set()
    for each in records:
        if isinstance(each, Finish):
            over.add(each.lobby_id)
        assert not (isinstance(each, Backfill) and each.lobby_id in over)
    assert over >= {each.lobby_id for each in records if isinstance(each, Result)}
    assert any(each.left for each in records if isinstance(each, Result))
    assert {len(each.players) for each in records if isinstance(each, Ticket)} >= {1, 2, 3}


@pytest.mark.parametrize(
    ("lines", "has_gap"), [((), False), (("team_size = 4",), False), (("teams = 5",), True)]
)
def test_queues_without_two_fixed_teams(lines, has_gap):
    measures = run(queue(*lines))
    assert measures.figures["lobbies"] > 50
    assert ("gap_mean" in measures.figures) == has_gap
    assert measures.notes == []


def test_says_when_nothing_forms():
    measures = run(queue("teams = 2", "team_size = 5", "bracket = 0"), newcomers=0, players=900)
    assert measures.figures["expired"] == 1
    assert measures.figures["wait_p50"] == 300
    assert measures.notes == ["No lobby formed."]


def test_a_replay_under_the_same_settings_gives_the_same_figures():
    measures, records = recorded(EXAMPLE, sample_sec=4)
    again = replay(EXAMPLE, [each for each in records if isinstance(each, Recorded)])
    assert again.figures["lobbies"] == pytest.approx(
        sum(isinstance(each, Lobby) for each in records), abs=2
    )
    assert again.figures["wait_mean"] == pytest.approx(measures.figures["wait_mean"], rel=0.15)


def test_replay_figures_on_a_case_worked_by_hand():
    def ticket(name, at, **more):
        return Ticket(name, (name,), queue="ranked", at=1.8e9 + at, **more)

    records = [
        ticket("b", 10, ratings={"b": 1630}),
        Rating("a", 1500, at=1.8e9),
        ticket("a", 0),
        ticket("a", 20),  # sent again
        ticket("gone", 30),
        Cancel("gone", at=1.8e9 + 31),
        ticket("alone", 40, patience_sec=50),
        ticket("open at the end", 100),
    ]
    measures = replay(queue("teams = 2", "team_size = 1", "ready_check_sec = 5"), records)
    figures = measures.figures
    assert measures.notes[0].startswith("Tickets left out (1)")
    assert figures["cost_mean"] == 65 + 130
    assert figures["lobbies"] == 1
    assert (figures["gap_mean"], figures["lopsided"]) == (130, 1)
    assert (figures["players"], figures["wait_mean"]) == (3, (10 + 0 + 50) / 3)
    assert figures["expired"] == 1 / 3


def test_a_replayed_backfill_passes_its_ready_check():
    request = BackfillRequest("running", teams=(("a",), ()))
    records = [
        Ticket("fill", ("a",), queue="ranked", backfill=request, at=0),
        Ticket("joiner", ("b",), queue="ranked", at=1),
    ]
    figures = replay(queue("teams = 2", "team_size = 1", "ready_check_sec = 5"), records).figures
    assert (figures["backfills"], figures["wait_mean"]) == (1, 0)


def test_replay_names_why_tickets_were_rejected():
    notes = replay(Settings(), [Ticket("t", ("p",), queue="missing")]).notes
    assert "Tickets rejected (1)" in notes[0]
    assert "missing" in notes[0]


def test_sweeping_scales_a_ladder():
    swept = with_limits(EXAMPLE, "ranked", {"max_team_gap": 50}).queues["ranked"]
    assert swept.max_team_gap == (Rung(0, 50), Rung(90, 120))


@pytest.mark.parametrize(("count", "student"), [(2, 12.706), (3, 4.303), (4, 3.182), (10, 2.262)])
def test_intervals_use_students_t(count, student):
    one_outlier = [count, *[0] * (count - 1)]  # its mean and its standard error are 1
    assert estimate(one_outlier).margin == pytest.approx(student, rel=0.002)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"player": 5}, "the keys are players"),
        ({"hours": float("nan")}, "hours"),
        ({"hot_sessions": 0.9}, "add up to more than 1"),
        ({"regions": {"eu": 0}}, "needs a weight"),
        ({"arrivals_per_min": 1e6, "hours": 1000}, "over 20,000,000"),
        ({"queue_weights": {"rankde": 1}}, "names 'rankde', not a queue"),
        ({"party_weights": [0, 0, 0, 0, 0, 1]}, "fits a team of 5"),
    ],
)
def test_a_population_that_cannot_be_is_refused(changes, cause):
    with pytest.raises(SettingsError, match=cause):
        run(FORMLESS, **changes)
