"""A day's curve, waits by group, attributes for rules, and grids of settings."""

from statistics import correlation, fmean

import pytest

from evenmatch.schemas.records import Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.sim.population import Population
from evenmatch.sim.run import Simulation
from evenmatch.sim.sweeps import grid, read_sweep
from evenmatch.sim.world import World
from tests.rules.judging import Judgement


def queue(*lines):
    return Settings.from_toml("\n".join(["[queues.q]", "teams = 2", *lines]))


def test_arrivals_follow_the_days_curve_and_the_night_waits_longest():
    population = Population().changed(
        {"day_curve": [1, 1, 1, 1, 9, 9, 9, 9], "day_hours": 2, "hours": 2, "arrivals_per_min": 30}
        # With longer sessions, the night's expiries would end some early and thin it further.
        | {"game_sec": 20, "break_sec": 5, "games_per_session": 1}
    )
    measures = Simulation(queue("team_size = 1", "bracket = 50"), "q", population).run()
    hours = measures.groups["hour"]
    night = sum(hours[each]["players"] for each in ("00-03", "03-06", "06-09"))
    day = sum(hours[each]["players"] for each in ("12-15", "15-18", "18-21"))
    # About 270 come by night, so the ratio's standard error is 6%.
    assert day / night == pytest.approx(9, rel=0.25)
    assert hours["03-06"]["wait_mean"] > 2 * hours["15-18"]["wait_mean"]
    assert measures.figures["players"] == pytest.approx(30 * 120, rel=0.2)


def test_the_crowded_role_and_the_small_region_wait_longest():
    population = Population().changed(
        {"hours": 0.5, "role_weights": {"tank": 1, "dps": 2}, "second_role": 0}
        | {"regions": {"big": 9, "small": 1}, "party_weights": [1]}
    )
    settings = queue("roles = { tank = 1, dps = 1 }", "max_ping_ms = 60")
    groups = Simulation(settings, "q", population).run().groups
    assert groups["role"]["dps"]["wait_mean"] > 2 * groups["role"]["tank"]["wait_mean"]
    groups = Simulation(queue("team_size = 2", "max_ping_ms = 60"), "q", population).run().groups
    assert groups["region"]["small"]["players"] < groups["region"]["big"]["players"] / 3
    assert groups["region"]["small"]["wait_mean"] > groups["region"]["big"]["wait_mean"]


RULES = queue(
    "team_size = 3",
    "attributes.xp = { default = 50 }",
    "[queues.q.rules]",
    """keen = { of = "count(wants == 'monster')", min = 1 }""",
    'map = { of = "shared(maps)", min = 1 }',
    'heroes = { of = "repeats(hero)", per = "team", max = 0 }',
    'fair = { of = "spread(teams.mean(xp))", max = 10 }',
    'blocks = { of = "max(overlap(blocked, union(player)))", max = 0 }',
    """likes = { of = "mean(likes['bog'])", min = 20 }""",
)


def test_attributes_are_guessed_from_the_rules():
    world = World(Population(), RULES, "q")
    tickets = [each for at in range(300) for each in world.due(at) if isinstance(each, Ticket)]
    book = RULES.queues["q"].rulebook
    for ticket in tickets:
        lobby = Judgement(book, [book.values_of(ticket.players, ticket.attributes, {}), []], 0)
        assert all(lobby.verdict(name).holds for name in ("map", "heroes", "blocks"))
    assert any(len(ticket.players) > 1 for ticket in tickets)
    drawn = [player.attributes for player in world.players.values()]
    assert {each["wants"] for each in drawn} == {"monster", "wants-1"}
    assert {name for each in drawn for name in each["blocked"]} <= world.players.keys()
    assert fmean(each["xp"] for each in drawn) == pytest.approx(50, rel=0.05)


def test_a_described_attribute_is_drawn_as_described():
    described = {
        "xp": {"mean": 7, "deviation": 2, "follows_skill": 0.8},
        "wants": {"values": ["monster", "hunter"], "weights": [1, 4]},
    }
    players = World(Population().changed({"attributes": described}), RULES, "q").players.values()
    xp, skills = [each.attributes["xp"] for each in players], [each.skill for each in players]
    assert correlation(xp, skills) == pytest.approx(0.8, abs=0.07)
    keen = fmean(each.attributes["wants"] == "monster" for each in players)
    assert keen == pytest.approx(0.2, abs=0.05)


def test_each_file_is_swept_over_the_keys_that_it_sets():
    files = {
        "ladders": queue("team_size = 1", "bracket = 100"),
        "target": queue("team_size = 1", "target_wait_sec = 9"),
    }
    sweeps = [read_sweep(each) for each in ("bracket=50,200", "target_wait_sec=5,20")]
    cells = grid(files, ["q"], sweeps)
    assert {
        name: (cell.settings.queues["q"].bracket, cell.settings.queues["q"].target_wait_sec)
        for name, cell in cells.items()
    } == {
        "ladders bracket=50": (50, None),
        "ladders bracket=200": (200, None),
        "target target_wait_sec=5": (None, 5),
        "target target_wait_sec=20": (None, 20),
    }
    assert len({cell.line for cell in cells.values()}) == 2


def test_a_rules_limit_is_swept():
    (cell,) = grid({"file": RULES}, ["q"], [read_sweep("rules.fair.max=30")]).values()
    assert cell.settings.queues["q"].rulebook.rules["fair"].limits_at(0)[1] == 30


def test_newcomers_are_seated_and_measured_at_their_ladders_start():
    settings = queue("team_size = 1", 'ladder = "l"', "[ladders.l]", "start_rating = 500")
    population = Population().changed(
        {"hours": 0.1, "players": 100, "newcomers": 1, "game_sec": 20, "break_sec": 5}
    )
    simulation = Simulation(settings, "q", population)
    assert simulation.skills.rating("l", "player-1") == 500
    assert simulation.run().convergence[0] == pytest.approx(1000, rel=0.2)
