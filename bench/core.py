"""The matcher without Kafka: `add_many` + `sweep` from plain dicts, with every cache cold.

python -m bench.core lucene     against Apache Lucene (needs Java and Lucene 8: see baseline.py)
python -m bench.core rules      queues with teams, roles and regions against parties5v5
python -m bench.core release    against the evenmatch of another Python, given as --against
python -m bench.core growth     CPU time and memory from 1,000 to 1,000,000 players
python -m bench.core memory     what a busy ranked queue holds once it forgets as fast as it learns
python -m bench.core steady     arrivals into a backlog that cannot match
python -m bench.core seats      duels against an exact maximum matching (needs networkx)
"""

import argparse
import gc
import json
import random
import re
import resource
import statistics
import subprocess
import sys
import time
from itertools import combinations, count, islice, pairwise
from pathlib import Path

import re2

from bench import baseline, live, scenarios, workloads
from evenmatch import Matcher, Query, Settings

ROUNDS = 5
# Rivals take turns at their rounds, because a shared machine changes speed as they run.
TURNS = 3
STREAM_CHUNK = 10_000
PLAYERS_PER_MEAN = 300_000
MOST_ROUNDS = 30
# It imports its own evenmatch before it can see this checkout's.
TIMED_ELSEWHERE = """
import json, sys, evenmatch
root, name, players = sys.argv[1:]
sys.path.append(root)
from bench import core, scenarios
print(json.dumps(core.timed(name, scenarios.generate(name, int(players)))))
"""


def chill() -> None:
    """Empty the caches that outlive a Matcher."""
    re.purge()
    re2.purge()
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("evenmatch") else ():
            if hasattr(value, "cache_clear"):
                value.cache_clear()
    gc.collect()


def timed(scenario: str, tickets: list[workloads.Ticket]) -> tuple[float, int]:
    """The fastest of several rounds in milliseconds, and the players seated."""
    best, settings = float("inf"), scenarios.settings(scenario)
    for _ in range(ROUNDS):
        chill()
        start = time.perf_counter()
        matcher = Matcher(settings)
        queued, swept = matcher.add_many(tickets, now=0.0), matcher.sweep(now=0.0)
        best = min(best, time.perf_counter() - start)
        if any(status.status != "queued" for status in queued.statuses):
            sys.exit(f"{scenario}: some tickets were refused")
        seated = sum(len(team.players) for lobby in swept.lobbies for team in lobby.teams)
        del matcher, queued, swept
    return best * 1000, seated


def lucene(args: argparse.Namespace) -> None:
    print("| Scenario | Lucene ms | evenmatch ms | Times as fast | Seated, Lucene | Seated, ours |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for name in (name for name in args.scenarios if name in workloads.SCENARIOS):
        tickets = scenarios.generate(name, args.players)
        turns = [(baseline.run(tickets, ROUNDS), timed(name, tickets)) for _ in range(TURNS)]
        their_ms = min(theirs.add_ms + theirs.sweep_ms for theirs, _ in turns)
        ms, seated = min(ours for _, ours in turns)
        party = {ticket["ticket_id"]: len(ticket["players"]) for ticket in tickets}
        their_seats = sum(party[ticket] for lobby in turns[0][0].lobbies for ticket in lobby)
        ratios.append(their_ms / ms)
        cells = f"{their_ms:.0f} | {ms:.0f} | {ratios[-1]:.1f} | {their_seats} | {seated}"
        print(f"| {name} | {cells} |", flush=True)
    print(f"\ngeometric mean: {statistics.geometric_mean(ratios or [1]):.1f} times as fast")


def rules(args: argparse.Namespace) -> None:
    pools = {n: scenarios.generate(n, args.players) for n in ("parties5v5", *scenarios.QUEUE_RULES)}
    turns = [{name: timed(name, tickets) for name, tickets in pools.items()} for _ in range(TURNS)]
    best = {name: min(turn[name] for turn in turns) for name in pools}
    for name, (ms, seated) in best.items():
        print(
            f"{name}: {ms:.0f} ms, {ms / best['parties5v5'][0]:.1f} x parties5v5, {seated} seated"
        )


def release(args: argparse.Namespace) -> None:
    if not args.against:
        sys.exit("release needs --against, a Python that has the other evenmatch")
    print("| Scenario | ms | Times as long as the other | Seated, and by the other |")
    print("|---|---|---|---|")
    pythons = sys.executable, args.against
    for name in args.scenarios:
        turns = [[timed_in(python, name, args.players) for python in pythons] for _ in range(TURNS)]
        (ms, seated), (their_ms, their_seats) = map(min, zip(*turns))
        cells = f"{ms:.0f} | {ms / their_ms:.1f} | {seated:,}; {their_seats:,}"
        print(f"| {name} | {cells} |", flush=True)


def timed_in(python: str, name: str, players: int) -> list[float]:
    root = str(Path(__file__).parents[1])
    command = [python, "-I", "-c", TIMED_ELSEWHERE, root, name, str(players)]
    figures: list[float] = json.loads(subprocess.check_output(command))
    return figures


def one_size(args: argparse.Namespace) -> None:
    """In a process of its own, so that the peak memory is this run's. Tickets are streamed in.

    The time is a mean. The best of several short runs would catch the machine's fast moments, which
    a long run cannot.
    """
    (name,) = args.scenarios
    stream_and_sweep(name, 100)  # Loads what a process loads once.
    rounds = min(max(PLAYERS_PER_MEAN // args.players, 1), MOST_ROUNDS)
    seconds, waiting_mb = zip(*[stream_and_sweep(name, args.players) for _ in range(rounds)])
    mean = statistics.mean(seconds)
    print(json.dumps({"sec": mean, "waiting_mb": waiting_mb[0], "peak_mb": peak_mb()}))


def stream_and_sweep(name: str, players: int) -> tuple[float, float]:
    """The CPU seconds, and the peak megabytes before the sweep."""
    chill()
    matcher, spent = Matcher(scenarios.settings(name)), 0.0
    tickets = scenarios.stream(name, players)
    while chunk := list(islice(tickets, STREAM_CHUNK)):
        start = time.process_time()
        matcher.add_many(chunk, now=0.0)
        spent += time.process_time() - start
    waiting_mb, start = peak_mb(), time.process_time()
    swept = matcher.sweep(now=0.0)
    spent += time.process_time() - start
    del swept  # Not sooner: freeing the events is the caller's cost.
    return spent, waiting_mb


def peak_mb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def growth(args: argparse.Namespace) -> None:
    sizes = [size for size in (1000, 10_000, 100_000, 1_000_000) if size <= args.largest]
    print(
        "| Scenario | ms at each size | Each step from 10,000 | Peak MB at each size | MB waiting |"
    )
    print("|---|---|---|---|---|")
    curves = {}
    for name in args.scenarios:
        command = [sys.executable, "-m", "bench.core", "one-size", name, "--players"]
        runs = [json.loads(subprocess.check_output([*command, str(size)])) for size in sizes]
        curves[name] = seconds = [run["sec"] for run in runs]
        cells = (
            " / ".join(f"{sec * 1000:,.0f}" for sec in seconds),
            ", ".join(f"{large / small:.1f}" for small, large in pairwise(seconds[1:])),
            " / ".join(f"{run['peak_mb']:,.0f}" for run in runs),
            f"{runs[-1]['waiting_mb']:,.0f}",
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if args.plot:
        plot(sizes, curves, args.plot)


def plot(sizes: list[int], curves: dict[str, list[float]], path: Path) -> None:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.2), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=colormaps["tab20"].colors)
    for name, seconds in sorted(curves.items(), key=lambda curve: -curve[1][-1]):
        axes.loglog(sizes, seconds, marker="o", markersize=3, label=name)
    axes.set(xlabel="players in the pool", ylabel="CPU seconds to add and sweep them all")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path)


def memory(args: argparse.Namespace) -> None:
    """No game is finished, so each lobby is remembered for as long as it can be."""
    stream, rng, numbers = live.SCENARIOS["ranked"], random.Random(1), count()
    settings = Settings.from_toml(f"[queues.default]\n{stream.queue}")
    matcher, before_mb, per_sec = Matcher(settings), peak_mb(), int(stream.per_sec)
    for now in range(int(1.5 * settings.limits.ticket_memory_sec)):
        matcher.add_many([stream.make(rng, next(numbers)) for _ in range(per_sec)], now)
        matcher.sweep(now)
    held_mb = peak_mb() - before_mb
    print(f"{held_mb:,.0f} MB at {per_sec} tickets a second: {held_mb / per_sec:.1f} MB for each")


def steady(args: argparse.Namespace) -> None:
    tickets, matcher = scenarios.stream("stuck", 102_000), Matcher()

    def sweep_after(arrivals: int, now: float) -> float:
        matcher.add_many(list(islice(tickets, arrivals)), now)
        start = time.perf_counter()
        matcher.sweep(now)
        return (time.perf_counter() - start) * 1000

    first = sweep_after(100_000, 0.0)
    later = [sweep_after(100, float(now)) for now in range(1, 21)]
    idle = statistics.median(sweep_after(0, float(now)) for now in range(21, 41))
    print(f"first sweep of 100,000 tickets: {first:.0f} ms")
    for name, ms in (("median", statistics.median(later)), ("worst", max(later))):
        print(f"after 100 arrivals, {name} of 20: {ms:.2f} ms, {ms / first:.2%} of the first")
    print(f"idle: {idle:.4f} ms")


def seats(args: argparse.Namespace) -> None:
    import networkx

    for seed in range(1, 6):
        tickets = workloads.generate("chess1v1", 1000, seed)
        asking = [(Query(each["queries"][0]["query"]), each["properties"]) for each in tickets]
        graph = networkx.Graph(
            (a, b)
            for (a, first), (b, second) in combinations(enumerate(asking), 2)
            if first[0].matches(second[1]) and second[0].matches(first[1])
        )
        most = 2 * len(networkx.max_weight_matching(graph, maxcardinality=True))
        _, seated = timed("chess1v1", tickets)
        print(f"seed {seed}: {seated} of the {most} that can be seated, {seated / most:.2%}")


def main() -> None:
    commands = {
        each.__name__.replace("_", "-"): each
        for each in (lucene, rules, release, growth, one_size, memory, steady, seats)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument(
        "scenarios", nargs="*", default=scenarios.NAMES, help=", ".join(scenarios.NAMES)
    )
    parser.add_argument("--players", type=int, default=10_000)
    parser.add_argument("--against", metavar="PYTHON", help="for release")
    parser.add_argument("--largest", type=int, default=1_000_000, help="for growth")
    parser.add_argument(
        "--plot", type=Path, help="for growth: a picture to write (needs matplotlib)"
    )
    args = parser.parse_args()
    commands[args.command](args)


if __name__ == "__main__":
    main()
