"""The demo's queues, and the simulated players of each."""

from itertools import product
from random import Random
from statistics import fmean

from msgspec.structs import replace

from evenmatch.schemas.settings import Settings
from evenmatch.sim.population import AttributeDraw, Population
from evenmatch.sim.world import World

# A game lasts a few seconds here, so waits and form run that much faster than they would.
SETTINGS = """\
[queues.duel]
teams = 2
team_size = 1
ladder = "duel"
bracket = [{ at_sec = 0, value = 60 }, { at_sec = 1, value = 200 }, { at_sec = 2, value = 600 }]
patience_sec = 10

[queues.squads]
teams = 2
team_size = 3
ladder = "squads"
target_wait_sec = 2
roles = { tank = 1, dps = 1, support = 1 }
rules.map_vote = { of = "shared(maps)", min = 1 }
bracket = [{ at_sec = 0, value = 350 }, { at_sec = 3, value = 700 }]
max_ping_ms = [{ at_sec = 0, value = 60 }, { at_sec = 2, value = 120 }]
form_delta = 40
patience_sec = 20

[queues.arena]
teams = 2
team_size = 2
ladder = "arena"
bracket = [{ at_sec = 0, value = 100 }, { at_sec = 20, value = 250 }]
max_ping_ms = [{ at_sec = 0, value = 60 }, { at_sec = 10, value = 100 }]
target_wait_sec = 15
patience_sec = 45

[ladders.duel]
placement_games = 5
tiers = { bronze = 0, silver = 1300, gold = 1550, diamond = 1800 }
rank = { divisions = 3, shield_games = 2 }

[ladders.squads]
reads = ["roles", "parties"]
tiers = { bronze = 0, silver = 1400, gold = 1600, diamond = 1800 }
rank = { divisions = 3, shield_games = 2 }

[form]
window_sec = 3
hold_sec = 1
report_sec = 1
half_life_sec = 20
baseline_sec = 120

[kafka]
partitions = 1
"""

MAPS = ("canyon", "docks", "dunes", "mine", "ruins")
POPULATIONS = {
    # Unrated, to show ratings converge, and ranks follow them.
    "duel": Population(
        players=50,
        arrivals_per_min=6000,
        skill_deviation=350,
        newcomers=1,
        game_sec=0.6,
        break_sec=0.1,
        games_per_session=40,
        leavers=0,
        form_points=0,
    ),
    # Rated, to show a target wait, with parties, roles, a map vote, regions, backfill and form.
    "squads": Population(
        players=180,
        arrivals_per_min=1900,
        skill_deviation=150,
        newcomers=0,
        game_sec=3,
        break_sec=0.3,
        games_per_session=5,
        leavers=0.04,
        sample_sec=0.1,
        telemetry_sec=3,
        attributes={"maps": AttributeDraw(values=MAPS, picks=(3, 4), friends="same")},
    ),
    # Too few for their queue's limits, so that there are long waits and expiries to explain.
    "arena": Population(
        players=30,
        arrivals_per_min=120,
        newcomers=0,
        game_sec=3,
        break_sec=0.5,
        leavers=0,
        form_points=0,
    ),
}
ADJECTIVES = "Amber Ash Bold Cold Dusk Grim Iron Jade Keen Lone Neon Pale Red Sly Wild Wry Zen"
ANIMALS = "Bat Bear Crow Elk Fox Hare Hawk Koi Lynx Mole Moth Newt Owl Pike Wolf Wren Yak"


def make_worlds(settings: Settings, start: float, slowdown: float) -> dict[str, World]:
    """Each queue's players. With a `slowdown` they arrive less often and play for longer."""
    names = [f"{first}{last}" for first, last in product(ADJECTIVES.split(), ANIMALS.split())]
    Random(0).shuffle(names)
    worlds = {}
    for queue, population in POPULATIONS.items():
        paced = replace(
            population,
            arrivals_per_min=population.arrivals_per_min / slowdown,
            game_sec=population.game_sec * slowdown,
            break_sec=population.break_sec * slowdown,
        )
        has_form = population.form_points > 0
        world = World(paced, settings, queue, start=start, prefix=f"{queue}-", telemetry=has_form)
        for player in world.players.values():
            player.name = names.pop()
        world.players = {player.name: player for player in world.players.values()}
        worlds[queue] = world

    # Results show only differences in skill, so hidden skill is centred where ratings start.
    duellists = worlds["duel"].players.values()
    offset = fmean(each.skill - each.rating for each in duellists)
    for each in duellists:
        each.skill -= offset
    return worlds
