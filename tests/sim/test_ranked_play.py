"""Hidden skill by role, mode and party, what results say of a game, and the closed loop."""

from collections import Counter
from random import Random
from statistics import fmean, pstdev

import pytest

from bench import closed_loop
from evenmatch.schemas.records import Backfill, Lobby, Team, Ticket, TicketDetails
from evenmatch.schemas.settings import Settings
from evenmatch.sim.game import Game
from evenmatch.sim.lobby_values import lobby_values
from evenmatch.sim.players import Party, Player
from evenmatch.sim.population import Population
from evenmatch.sim.run import Simulation
from evenmatch.sim.world import World

SEATING = {"at": 0, "pool": "default", "queue": "q", "tickets": [], "region": None, "quality": 1}
SEATING |= {"lobby_id": "L", "ladder": "default"}


def player(name, skill, **more):
    return Player(name, skill, skill, False, (), **more)


def game_of(teams, parties, **population):
    """`teams` lists each team's players and its open seats. Each player is a tank."""
    listed = [
        Team([p.name for p in team], roles={p.name: "tank" for p in team}, open_seats=open_seats)
        for team, open_seats in teams
    ]
    lobby = Lobby(**SEATING, teams=listed, details=[], mode="payload")
    parties = [Party(each, {}) for each in parties]
    return Game(lobby, [team for team, _ in teams], parties, Population(**population))


def wins_of_the_first(game):
    random = Random(0)
    return fmean(game.result("l", 1, 0, random).teams[0].rank == 1 for _ in range(2000))


def test_a_level_adds_up_role_mode_party_and_form():
    ann = player("ann", 1500, role_skill={"tank": -70, "dps": 9}, queue_skill={"q": 30}, form=1)
    bo, cy, dee = (player(name, 1500) for name in ("bo", "cy", "dee"))
    game = game_of([([ann, bo], 0), ([cy, dee], 0)], [[ann, bo], [cy], [dee]])
    assert game.strengths == [1500 + (-70 + 30 + 80) / 2 + 25, 1500]
    result = game.result("ranked", 300, 0, Random(0))
    assert (result.mode, result.duration_sec) == ("payload", 300)
    assert [team.parties for team in result.teams] == [(("ann", "bo"),), ()]
    assert result.teams[1].roles == {"cy": "tank", "dee": "tank"}


def test_bots_hold_open_seats_until_someone_joins():
    ann, bo, cy = player("ann", 1600), player("bo", 1400), player("cy", 1600)
    teams = [([ann], 1), ([bo], 1), ([], 2)]
    game = game_of(teams, [[ann], [bo]])
    assert game.strengths == [(1600 + 1300) / 2, (1400 + 1300) / 2]
    filled = [Team(["ann"]), Team(["bo", "cy"], roles={"cy": "dps"}), Team([])]
    game.join(Backfill(**SEATING, teams=filled, details=[], revision=1), [Party([cy], {})])
    result = game.result("l", 1, 0, Random(0))
    assert [(t.players, t.bots, t.joined) for t in result.teams] == [
        (("ann",), 1, ()),
        (("bo", "cy"), 0, ("cy",)),
        ((), 2, ()),
    ]
    without = game_of(teams, [[ann], [bo]], bots=False).result("l", 1, 0, Random(0))
    assert [(t.players, t.bots) for t in without.teams] == [(("ann",), 0), (("bo",), 0)]


def test_a_leavers_seat_is_weak_until_a_substitute_takes_it():
    ann, bo, cy, dee, eli = (player(name, 1500) for name in ("ann", "bo", "cy", "dee", "eli"))
    game = game_of([([ann, bo], 0), ([cy, dee], 0)], [[ann], [bo], [cy], [dee]])
    assert game.leave(ann)
    assert wins_of_the_first(game) == pytest.approx(0.24, abs=0.03)  # 200 points behind
    filled = [Team(["bo", "eli"]), Team(["cy", "dee"])]
    game.join(Backfill(**SEATING, teams=filled, details=[], revision=1), [Party([eli], {})])
    assert wins_of_the_first(game) == pytest.approx(0.5, abs=0.03)
    result = game.result("l", 1, 0, Random(0))
    first = result.teams[0]
    assert (result.left, first.players, first.joined, first.bots) == (
        ("ann",), ("ann", "bo", "eli"), ("eli",), 0
    )  # fmt: skip


def test_the_role_gap_of_a_lobby_worked_by_hand():
    details = [
        TicketDetails("duo", ("a", "b"), ratings={"a": 1980, "b": 980}, party_bonus=20),
        TicketDetails("c", ("c",), ratings={"c": 1200}),
        TicketDetails("d", ("d",), ratings={"d": 1600}),
    ]
    teams = [
        Team(["a", "b"], 1500, {"a": "tank", "b": "dps"}),
        Team(["c", "d"], 1400, {"c": "tank", "d": "dps"}),
    ]
    values = lobby_values(Lobby(**SEATING, teams=teams, details=details), [], None)
    assert (values["role_gap"], values["gap"], values["spread"]) == ([700], [100], [1000])


def test_skill_is_that_of_the_first_role_and_the_mean_over_modes():
    settings = Settings.from_toml("""
        queues.a = { teams = 2, roles = { tank = 1, dps = 1 }, mode = "push" }
        queues.b = { teams = 2, team_size = 3, mode = "push" }
        queues.c = { teams = 2, team_size = 1, ladder = "duel" }
    """)
    world = World(Population(), settings, ["a", "b", "c"])
    players = world.players.values()
    assert {each.role_skill[each.roles[0]] for each in players} == {0}
    others = [each.role_skill["tank"] for each in players if each.roles[0] == "dps"]
    assert (fmean(others), pstdev(others)) == pytest.approx((-50, 100), abs=15)
    for each in players:
        assert each.queue_skill["a"] == each.queue_skill["b"]
        assert each.queue_skill["a"] == pytest.approx(-each.queue_skill["c"])
    errors = [each.rating - world.skill_on(each.ladder, each.player) for each in world.imports(0)]
    assert pstdev(errors) == pytest.approx(Population().rating_error, rel=0.1)


@pytest.mark.parametrize("solos_with_friends", [0, 0.5, 1])
def test_tickets_keep_their_sizes_however_often_friends_play_apart(solos_with_friends):
    population = Population(
        players=6000, arrivals_per_min=600, games_per_session=1, party_weights=(6, 0, 1)
    ).changed({"solos_with_friends": solos_with_friends, "game_sec": 10})
    world = World(population, Settings.from_toml("queues.q.team_size = 3"), "q", telemetry=False)
    tickets = [each for at in range(180) for each in world.due(at) if isinstance(each, Ticket)]
    sizes = Counter(len(ticket.players) for ticket in tickets)
    assert sizes[1] / sizes[3] == pytest.approx(6, rel=0.2)


def test_ranks_rise_with_hidden_skill_and_stay_near_ratings():
    settings = Settings.from_toml("""
        queues.q = { teams = 2, team_size = 1, ladder = "l", bracket = 300 }
        [ladders.l]
        placement_games = 5
        tiers = { bronze = 0, silver = 1400, gold = 1600, unreached = 4000 }
        rank = { divisions = 3 }
    """)
    population = Population(players=60, newcomers=1, hours=0.4, game_sec=10, break_sec=1)
    tiers = Simulation(settings, "q", population).run().ranks["l"]
    assert list(tiers) == ["unreached", "gold", "silver", "bronze", "in placement"]
    assert sum(each["players"] for each in tiers.values()) == 60
    assert tiers["gold"]["skill"] > tiers["silver"]["skill"] > tiers["bronze"]["skill"]
    assert tiers["silver"]["win"] > 0 > tiers["silver"]["loss"]
    assert tiers["silver"]["near"] > 0.5


def test_five_stacks_win_half_their_games_once_the_ladder_reads_parties():
    """By their true chances, which have none of a short run's luck.

    The 700 meetings with solos here fix the bonus to within 5 points of chance. The bench has more.
    """
    population = closed_loop.STACKS.changed(
        {"arrivals_per_min": 1200, "game_sec": 60, "break_sec": 5, "leavers": 0}
        | {"party_weights": [15, 0, 0, 0, 1], "hours": 0.03}
    )
    unread, read = (
        closed_loop.simulate(
            closed_loop.stacks_settings(is_on), population.changed({"settle_hours": hours}), 0
        ).groups["party"]["5"]
        for is_on, hours in ((False, 0), (True, 0.25))
    )
    assert unread["chance"] > 0.62
    assert 0.45 <= read["chance"] <= 0.55


def test_a_price_on_the_role_gap_halves_it_at_the_same_wait():
    population = closed_loop.ROLE_PLAYERS.changed({"settle_hours": 0.1, "hours": 0.15})
    free, priced = (
        closed_loop.simulate(closed_loop.roles_settings(is_on), population, 0).figures
        for is_on in (False, True)
    )
    assert priced["role_gap_mean"] <= free["role_gap_mean"] / 2
    assert priced["wait_mean"] == pytest.approx(free["wait_mean"], rel=0.15)
