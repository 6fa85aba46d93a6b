"""How well the adaptive model predicts, and how fast each model rates.

python -m bench.ratings accuracy FOLDER   # histories as *.jsonl.gz, against tuned peers (slow)
python -m bench.ratings simulated         # simulated ladders, against tuned Elo and TrueSkill
python -m bench.ratings reads [FOLDER]    # with `reads` and without; simulated if no folder
python -m bench.ratings reads_cost FILE --against OTHER_EVENMATCH
python -m bench.ratings speed

The measure is that of `bench.rating_peers`: log loss over every pair of teams that did not draw,
in the second half of a history. Peers are tuned on the first half, and the best one is shown.
"""

import argparse
import gzip
import json
import math
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean, median
from typing import get_args

import msgspec
import trueskill
from openskill.models import BradleyTerryFull, PlackettLuce

from bench import rating_peers as peers
from bench.rating_ladders import KINDS, Kind, history
from bench.rating_scoreboards import SPORTS
from bench.rating_scoreboards import history as sport_history
from evenmatch.schemas.ladder_settings import ModelName
from evenmatch.schemas.records import Result
from evenmatch.skill.ratings.rater import Rater
from evenmatch.skill.ratings.trueskill import TrueSkill
from evenmatch.skill.ratings.values import Player

Family = tuple[str, Callable[..., peers.Peer], list[dict[str, float]]]
GRID = [{"beta": beta, "tau": tau} for beta, tau in product(peers.BETAS, peers.TAUS)]
ELO: Family = ("Elo", peers.Elo, [{"k": k} for k in peers.KS])
SPEED_ROUNDS = 7
EVENMATCH = Path(sys.executable).with_name("evenmatch")
WITH_READS = ("--config", str(Path(__file__).with_name("rating_reads.toml")))


class OwnTrueSkill:
    """The package's figures, quickly enough to tune on twenty ladders."""

    def __init__(self, **parameters: float) -> None:
        self.model = TrueSkill(**parameters)
        self.players: dict[str, Player] = defaultdict(lambda: Player(self.model.newcomer, 0))

    def predict(self, a: peers.Team, b: peers.Team) -> float:
        return self.model.above([[self.players[p] for p in team] for team in (a, b)], 0)[0][1]

    def update(self, teams: list[peers.Team], ranks: list[int]) -> None:
        lined_up = [[self.players[p] for p in team] for team in teams]
        skills = iter(self.model.rate(lined_up, ranks, 0))
        for team in lined_up:
            for player in team:
                player.skill = next(skills)


def plain(results: Sequence[Result]) -> list[peers.Match]:
    return [([list(t.players) for t in r.teams], [t.rank for t in r.teams]) for r in results]


def best_peer(results: Sequence[Result], families: list[Family]) -> tuple[float, str]:
    matches, half, scores = plain(results), len(results) // 2, []
    for name, make, grid in families:
        tuned = min(grid, key=lambda point: peers.replay(make(**point), matches[:half], 0).log_loss)
        for label, point in (("default", {}), ("tuned", tuned)):
            scores.append((peers.replay(make(**point), matches, half).log_loss, f"{name}, {label}"))
    return min(scores)


def own_log_loss(results: Sequence[Result], *options: str) -> float:
    """From what `evenmatch rate --predictions` prints."""
    command = [EVENMATCH, "rate", "-", "--predictions", *options]
    lines = msgspec.json.Encoder().encode_lines(results)
    printed = subprocess.run(command, input=lines, capture_output=True, check=True).stdout
    chances = []
    for result, line in list(zip(results, printed.splitlines(), strict=True))[len(results) // 2 :]:
        above, ranks = json.loads(line)["above"], [team.rank for team in result.teams]
        for i, j in peers.decided(ranks):
            chances.append(above[i][j] if ranks[i] < ranks[j] else 1 - above[i][j])
    return -mean(math.log(min(max(p, peers.CLIP), 1 - peers.CLIP)) for p in chances)


def compare(histories: dict[str, list[Result]], families: list[Family]) -> None:
    print("| History | adaptive | Best peer | Difference | Which |\n|---|---|---|---|---|")
    rows = []
    for name, results in histories.items():
        own, (best, which) = own_log_loss(results), best_peer(results, families)
        rows.append((own, best))
        print(f"| {name} | {own:.4f} | {best:.4f} | {own - best:+.4f} | {which} |", flush=True)
    own, best = map(mean, zip(*rows))
    print(f"| mean | {own:.4f} | {best:.4f} | {own - best:+.4f} | |")


def histories_in(folder: Path) -> dict[str, list[Result]]:
    histories = {}
    for path in sorted(folder.glob("*.jsonl.gz")):
        with gzip.open(path) as lines:
            results = [msgspec.json.decode(line, type=Result) for line in lines]
        histories[path.name.removesuffix(".jsonl.gz")] = results
    if not histories:
        sys.exit(f"no *.jsonl.gz files in {folder}")
    return histories


def accuracy(folder: Path) -> None:
    libraries: list[Family] = [
        ("trueskill", peers.TrueSkill, GRID),
        ("openskill Plackett-Luce", partial(peers.OpenSkill, PlackettLuce), GRID),
        ("openskill Bradley-Terry", partial(peers.OpenSkill, BradleyTerryFull), GRID),
    ]
    compare(histories_in(folder), [ELO, *libraries])


def simulated(seed: int) -> None:
    histories = {name: [r for r, _ in history(kind, seed)] for name, kind in KINDS.items()}
    compare(histories, [ELO, ("TrueSkill", OwnTrueSkill, GRID)])


def reads(folder: Path | None, seed: int) -> None:
    if folder:
        histories = histories_in(folder)
    else:
        histories = {name: sport_history(sport, seed) for name, sport in SPORTS.items()}
    print("| History | Without `reads` | With | Difference |\n|---|---|---|---|")
    for name, results in histories.items():
        bare, read = own_log_loss(results), own_log_loss(results, *WITH_READS)
        print(f"| {name} | {bare:.4f} | {read:.4f} | {read - bare:+.4f} |", flush=True)


def command_sec(*command: str | Path, environment: dict[str, str] | None = None) -> float:
    before = os.times()
    subprocess.run(command, stdout=subprocess.DEVNULL, env=environment, check=True)
    after = os.times()
    return after.children_user + after.children_system - sum(before[2:4])


def reads_cost(file: Path, against: Path, rounds: int) -> None:
    """The CPU time of `rate` with `reads`, over that of another install's without."""
    apart = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ratios = sorted(
        command_sec(EVENMATCH, "rate", file, *WITH_READS)
        / command_sec(against, "rate", file, environment=apart)
        for _ in range(rounds)
    )
    print(f"median {median(ratios):.2f}, from {ratios[0]:.2f} to {ratios[-1]:.2f}")


def package_sec(results: Sequence[Result]) -> float:
    matches, package = plain(results), trueskill.TrueSkill()
    peer = peers.Library(package, package.create_rating)
    start = time.process_time()
    for teams, ranks in matches:
        peer.update(teams, ranks)
    return time.process_time() - start


def rater_sec(results: Sequence[Result], model: ModelName) -> float:
    """Validation, the memory of match ids and the rating records are all included."""
    rater = Rater(model=model)
    start = time.process_time()
    for result in results:
        rater.apply(result, 0.0)
    return time.process_time() - start


def speed() -> None:
    models = get_args(ModelName)
    print("Results per CPU second; the median of", SPEED_ROUNDS, "rounds.\n")
    print("| Match |", " | ".join(models), "| trueskill package | trueskill / package |")
    print("|---" * (len(models) + 3) + "|")
    for name, kind in (
        ("duel", Kind(matches=3000)),
        ("5v5", Kind(matches=1000, size=5)),
        ("free-for-all of 20", Kind(matches=100, teams=20)),
    ):
        results = [result for result, _ in history(kind)]
        rounds = []
        for _ in range(SPEED_ROUNDS):
            seconds = {model: rater_sec(results, model) for model in models}
            rounds.append(seconds | {"package": package_sec(results)})
        rates = [f"{len(results) / median(r[key] for r in rounds):,.0f}" for key in rounds[0]]
        ratio = median(r["package"] / r["trueskill"] for r in rounds)
        print(f"| {name} |", " | ".join(rates), f"| {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for run in (accuracy, simulated, reads, reads_cost, speed):
        commands.add_parser(run.__name__).set_defaults(run=run)
    commands.choices["accuracy"].add_argument("folder", type=Path)
    commands.choices["reads"].add_argument("folder", type=Path, nargs="?")
    commands.choices["reads_cost"].add_argument("file", type=Path)
    commands.choices["reads_cost"].add_argument("--against", type=Path, required=True)
    commands.choices["reads_cost"].add_argument("--rounds", type=int, default=3)
    for name in ("simulated", "reads"):
        commands.choices[name].add_argument("--seed", type=int, default=0)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
