"""What the spread limit and live form do to lopsided games and waits, in simulation.

python -m bench.effects [spread] [form] [calibrate]

Each rule is run on and off with the same seeds, and the interval is of the paired differences.
Every figure follows from the outcome model in docs/simulation.md, not from real games.
"""

import argparse
import os
from functools import partial

import numpy as np
from msgspec.structs import replace

from evenmatch.schemas.records import Form, Lobby, Rating, Result
from evenmatch.schemas.settings import Settings
from evenmatch.sim.calibration import calibrate
from evenmatch.sim.population import Population
from evenmatch.sim.run import Simulation
from evenmatch.sim.scenario import EXAMPLE_SETTINGS
from evenmatch.sim.study import estimate
from evenmatch.sim.sweeps import with_limits
from evenmatch.sim.workers import run_all

SQUADS = Settings.from_toml(EXAMPLE_SETTINGS)
DUELS = Settings.from_toml("""
[queues.ranked]
teams = 2
team_size = 1
bracket = [{ at_sec = 0, value = 50 }, { at_sec = 30, value = 150 }, { at_sec = 90, value = 400 }]
form_delta = 40
""")
# These ladders do not read parties, so a hidden bonus would blur what each rule does.
PLAIN = Population(party_bonus=(), solos_with_friends=0)
SHOWN = {"lopsided": 100, "true_gap_mean": 1, "spread_mean": 1, "wait_mean": 1, "wait_p99": 1}


def simulate(settings, population, seed, progress=None):
    return Simulation(settings, "ranked", population, seed).run(progress)


def compare(title, off, on, population, options):
    jobs = [
        partial(simulate, settings, population, seed)
        for seed in range(options.seed, options.seed + options.seeds)
        for settings in (off, on)
    ]
    runs = run_all(jobs, options.jobs, lambda _: None)
    print(f"\n{title}", flush=True)
    for key, scale in SHOWN.items():
        before, after = (np.array([run.figures[key] * scale for run in runs[i::2]]) for i in (0, 1))
        change = estimate((after - before).tolist())
        print(
            f"  {key:14} off {before.mean():6.1f}  on {after.mean():6.1f}"
            f"  change {change.mean:+6.2f} ± {change.margin or 0:.2f}"
        )


def spread(options):
    on = with_limits(SQUADS, "ranked", {"form_delta": 0})
    off = with_limits(on, "ranked", {"max_team_spread": None})
    for carry in (0.0, 0.5):
        compare(
            f"Spread limit, 5 v 5, carry {carry}", off, on, replace(PLAIN, carry=carry), options
        )


def form(options):
    for name, on in (("5 v 5", SQUADS), ("1 v 1", DUELS)):
        off = with_limits(on, "ranked", {"form_delta": 0})
        for signals, truth in (("follow form", 1.0), ("mean nothing", 0.0)):
            title = f"form_delta = 40, {name}, signals {signals}"
            compare(title, off, on, replace(PLAIN, signal_truth=truth), options)


def calibration(_):
    """The planted value is the slope of hidden form on the lean that the matcher could see."""
    print("\ncalibrate on simulated duels")
    for signals, truth in (("follow form", 1.0), ("mean nothing", 0.0)):
        kept, seen = {Result: [], Form: [], Rating: [], Lobby: []}, []

        def record(records, kept=kept, seen=seen):
            for each in records:
                kept.get(type(each), []).append(each)
                if isinstance(each, Lobby):
                    for name in (team.players[0] for team in each.teams):
                        player = simulation.world.players[name]  # noqa: B023
                        seen.append((simulation.skills.lean(name, each.at), player.form))  # noqa: B023

        population = replace(PLAIN, signal_truth=truth, hours=12)
        simulation = Simulation(DUELS, "ranked", population, recorder=record)
        simulation.run()
        began = {lobby.lobby_id: lobby.at for lobby in kept[Lobby]}
        starts = [began[result.lobby_id] for result in kept[Result]]
        found = calibrate(DUELS, kept[Result], starts, kept[Form], kept[Rating])
        planted = population.form_points * np.polyfit(*np.array(seen).T, 1)[0]
        print(
            f"  signals {signals}: planted {planted:.0f}, found {found.overall.points:.0f}"
            f" ({found.overall.low:.0f} to {found.overall.high:.0f})"
            f" from {found.matches:,} matches. {found.verdict}"
        )


def run_parts(parts, about, first_seed, seeds):
    """A benchmark's command line: the parts that it names, or all."""
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=first_seed, help="the first")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no part is called {unknown.pop()}")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    run_parts({"spread": spread, "form": form, "calibrate": calibration}, __doc__, 0, 8)
