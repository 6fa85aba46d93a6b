"""Ranked play as a closed loop: the matcher's lobbies are played, and the ladder rates them.

python -m bench.closed_loop [parties] [roles]

Each feature is run off and on with the same seeds, and ± is a 95% interval over them. The players
are simulated, and every figure follows from the outcome model in docs/simulation.md.
"""

from functools import partial

from bench.effects import run_parts, simulate
from evenmatch.schemas.settings import Settings
from evenmatch.sim.population import Population
from evenmatch.sim.study import estimate
from evenmatch.sim.workers import run_all

# Everyone has four friends, and plays one game in ten with them. Friends who never played apart
# would carry the bonus in their own ratings, and win half their games on any ladder.
STACKS = Population(
    players=4000,
    arrivals_per_min=300,
    settle_hours=4,
    hours=2,
    party_weights=(45, 0, 0, 0, 1),
    solos_with_friends=1,
    party_bonus=(0, 0, 0, 120),
)
ROLE_PLAYERS = Population(players=2000, arrivals_per_min=120, settle_hours=0.5, hours=1)


def stacks_settings(reads_parties: bool) -> Settings:
    return Settings.from_toml(f"""
        ladders.ranked.reads = {["parties"] * reads_parties}
        [queues.ranked]
        teams = 2
        team_size = 5
        ladder = "ranked"
        bracket = [{{ at_sec = 0, value = 200 }}, {{ at_sec = 30, value = 400 }}]
        max_team_gap = 25
    """)


def roles_settings(prices_role_gap: bool, target_wait_sec: float = 30) -> Settings:
    return Settings.from_toml(f"""
        ladders.ranked.reads = ["roles", "parties"]
        [queues.ranked]
        teams = 2
        roles = {{ tank = 1, dps = 2, support = 2 }}
        ladder = "ranked"
        target_wait_sec = {target_wait_sec}
        {"costs.role_gap = 1" if prices_role_gap else ""}
    """)


def runs_of(settings, population, options):
    seeds = range(options.seed, options.seed + options.seeds)
    jobs = [partial(simulate, settings, population, seed) for seed in seeds]
    return run_all(jobs, options.jobs, lambda _: None)


def spelt(values, digits=1):
    found = estimate(values)
    return f"{found.mean:.{digits}f} ± {found.margin or 0:.{digits}f}"


def parties(options):
    print("Five-stacks with a hidden bonus of 120, against five solos")
    for is_on in (False, True):
        stacks = [
            run.groups["party"]["5"] for run in runs_of(stacks_settings(is_on), STACKS, options)
        ]
        print(
            f"  {'with' if is_on else 'without':7} the read:"
            f" won {spelt([100 * each['won'] for each in stacks])}%"
            f" of {sum(each['met_solos'] for each in stacks):,} games,"
            f" true chance {spelt([100 * each['chance'] for each in stacks])}%,"
            f" learned bonus {spelt([each.get('bonus', 0) for each in stacks], 0)}",
            flush=True,
        )


def roles(options):
    print("Opposing roles in a 5 v 5 with a target wait")
    off, on = (
        [run.figures for run in runs_of(roles_settings(is_on), ROLE_PLAYERS, options)]
        for is_on in (False, True)
    )
    for key in (
        "role_gap_mean",
        "wait_mean",
        "true_role_gap_mean",
        "gap_mean",
        "spread_mean",
        "off_role_mean",
    ):
        before, after = ([each[key] for each in runs] for runs in (off, on))
        digits = 2 if max(before) < 1 else 1
        print(
            f"  {key:19} unpriced: {spelt(before, digits):14}"
            f" role_gap = 1: {spelt(after, digits):14}"
            f" ratio {spelt([b / a for a, b in zip(before, after)], 2)}",
            flush=True,
        )


if __name__ == "__main__":
    run_parts({"parties": parties, "roles": roles}, __doc__, first_seed=100, seeds=5)
