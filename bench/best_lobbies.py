"""`target_wait_sec` on simulated populations that it was not designed on, and against hindsight.

    python -m bench.best_lobbies [populations | hindsight]

arrivals.py defines the streams and the cost. For each population, ladders are
tuned by a random search on one seed and then measured, like the target, on another. `hindsight`
solves the best pairing of the duel stream exactly, and needs networkx.
"""

import argparse
from itertools import pairwise
from random import Random

from bench import arrivals

SETTINGS_TRIED = 30
RUNG_TIMES = (0, 2, 4, 7, 10, 15, 20, 30, 40, 55, 70, 90, 120, 160, 210, 280)


def rerated(tickets, seed, draw):
    random = Random(seed)
    for ticket in tickets:
        ratings = ticket["ratings"]
        shift = draw(random) - sum(ratings.values()) / len(ratings)
        yield ticket | {"ratings": {player: rating + shift for player, rating in ratings.items()}}


def two_humps(tickets, seed):
    return rerated(tickets, seed, lambda random: random.gauss(random.choice((1150, 1850)), 90))


def long_tail(tickets, seed):
    return rerated(tickets, seed, lambda random: 1100 + random.lognormvariate(5.6, 0.7))


def surge(tickets, seed):
    """The middle of the stream comes ten times as fast."""
    start, end = tickets[-1]["at"] * 0.35, tickets[-1]["at"] * 0.65
    for ticket in tickets:
        yield ticket | {"at": ticket["at"] - 0.9 * (min(max(ticket["at"], start), end) - start)}


def region_empties(tickets, seed):
    """Half way through, nineteen in twenty of the west stop coming."""
    random, half = Random(seed), tickets[-1]["at"] / 2
    for ticket in tickets:
        is_west = min(ticket["pings"], key=ticket["pings"].get) == "west"
        if not (is_west and ticket["at"] > half and random.random() < 0.95):
            yield ticket


def ladders(random):
    def line(name, start, per_sec, most=10_000):
        rungs = (f"{{at_sec = {t}, value = {min(start + per_sec * t, most)}}}" for t in RUNG_TIMES)
        return f"{name} = [{', '.join(rungs)}]\n"

    return (
        line("bracket", random.uniform(20, 150), 2 ** random.uniform(-1.5, 3))
        + line("max_team_gap", random.uniform(2, 15), 2 ** random.uniform(-4, -1))
        + line("max_ping_ms", 45, 2 ** random.uniform(-2, 1), 160)
    )


def lower_hull(points):
    hull = []
    for point in sorted(points, key=lambda each: each["wait_sec"]):
        while len(hull) > 1 and slope(hull[-2], hull[-1]) >= slope(hull[-1], point):
            hull.pop()
        if not hull or point["cost"] < hull[-1]["cost"]:
            hull.append(point)
    return hull


def slope(one, other):
    return (other["cost"] - one["cost"]) / max(other["wait_sec"] - one["wait_sec"], 1e-9)


def populations(name="parties5v5"):
    def measure(tickets, keys):
        return arrivals.measure(tickets, arrivals.settings(name, keys)) | {"keys": keys}

    for change in (two_humps, long_tail, surge, region_empties):
        tuning, trial = (
            [t | {"ticket_id": str(n)} for n, t in enumerate(change(arrivals.generate(name, s), s))]
            for s in (10, 11)
        )
        random = Random(0)
        tuned = lower_hull([measure(tuning, ladders(random)) for _ in range(SETTINGS_TRIED)])
        frontier = lower_hull([measure(trial, each["keys"]) for each in tuned])
        for target in arrivals.SCENARIOS[name].target_waits_sec:
            got = measure(trial, f"target_wait_sec = {target}")
            ratio = got["cost"] / arrivals.at_wait(frontier, got["wait_sec"])
            waits = f"{frontier[0]['wait_sec']} to {frontier[-1]['wait_sec']} s"
            print(
                f"{change.__name__:15} target {target} s, waited {got['wait_sec']} s: "
                f"{ratio:.2f} of the cost of ladders (which span {waits})",
                flush=True,
            )


def best_pairing(tickets, points_per_sec, patience_sec, expiry_cost):
    """The mean wait and cost of the pairing that is least in cost plus wait at this price."""
    import networkx

    graph = networkx.Graph()
    for one, (at, rating) in enumerate(tickets):
        for other in range(one + 1, len(tickets)):
            wait, cost = tickets[other][0] - at, 3 * abs(tickets[other][1] - rating)
            if wait > patience_sec:
                break
            saved = 2 * (expiry_cost + points_per_sec * patience_sec) - cost - points_per_sec * wait
            graph.add_edge(one, other, weight=round(100 * saved), wait=wait, cost=cost)
    pairs = [graph.edges[pair] for pair in networkx.max_weight_matching(graph)]
    left = len(tickets) - 2 * len(pairs)
    return {
        "wait_sec": (sum(pair["wait"] for pair in pairs) + left * patience_sec) / len(tickets),
        "cost": (sum(pair["cost"] for pair in pairs) + left * expiry_cost) / len(tickets),
    }


def hindsight(part_size=100):
    """The stream is solved in parts, which overstates the best cost."""
    tickets = arrivals.generate("duel")
    players = [(ticket["at"], *ticket["ratings"].values()) for ticket in tickets]
    parts = len(players) // part_size
    edges = [2 * (len(players) * n // parts // 2) for n in range(parts + 1)]
    frontier = []
    for price in (0.4, 1.2, 3.5):
        limits = arrivals.PATIENCE_SEC, arrivals.EXPIRY_COST
        solved = [best_pairing(players[a:b], price, *limits) for a, b in pairwise(edges)]
        frontier.append({key: sum(each[key] for each in solved) / parts for key in solved[0]})
    print(frontier, flush=True)
    for target in arrivals.SCENARIOS["duel"].target_waits_sec:
        got = arrivals.measure(tickets, arrivals.settings("duel", f"target_wait_sec = {target}"))
        ratio = got["cost"] / arrivals.at_wait(frontier, got["wait_sec"])
        print(f"target {target} s, waited {got['wait_sec']} s: {ratio:.2f} times the best cost")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", choices=("populations", "hindsight"))
    args = parser.parse_args()
    for run in (populations, hindsight):
        if args.what in (None, run.__name__):
            run()
