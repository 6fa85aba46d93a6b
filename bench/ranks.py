"""The visible rank in simulated games: how closely it follows the hidden rating, and its cost.

python -m bench.ranks follows    the share of players within one division, after 50 games
python -m bench.ranks speed      a result's cost with `rank`, against without
python -m bench.ranks idle       turning `rank` on, and a day's decay, with a million players
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable, Iterator
from typing import get_args

from evenmatch.schemas.ladder_settings import ModelName
from evenmatch.schemas.records import Rating, Result, ResultTeam
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.rank.decay import DAY_SEC
from evenmatch.skill.ratings.rank.scale import DIVISION_POINTS, RankScale
from evenmatch.skill.ratings.rater import Rater

TIERS = {"bronze": 0, "silver": 1400, "gold": 1600, "diamond": 1900}
SKILL_SPREAD = 250
MATCHING_NOISE = 40  # how far from their place in the order of ratings a player may be seated


def settings_for(model: str, divisions: int | None) -> Settings:
    tiers = ", ".join(f"{name} = {floor}" for name, floor in TIERS.items())
    rank = f'rank = {{ divisions = {divisions}, decay = {{ from_tier = "diamond" }} }}'
    return Settings.from_toml(
        f'[ladders.default]\nmodel = "{model}"\nplacement_games = 5\ntiers = {{ {tiers} }}\n'
        + (rank if divisions else "")
    )


def near_even_games(
    rater: Rater, players: int, size: int, games: int, seed: int
) -> Iterator[tuple[Result, list[Rating]]]:
    """In each round, everyone plays those nearest in rating. True skill sets the chances."""
    rng = random.Random(seed)
    skills = {f"p{number}": rng.gauss(1500, SKILL_SPREAD) for number in range(players)}
    ratings = dict.fromkeys(skills, 1500.0)
    for turn in range(games):
        line = sorted(skills, key=lambda name: rng.gauss(ratings[name], MATCHING_NOISE))
        for start in range(0, players - 2 * size + 1, 2 * size):
            lobby = rng.sample(line[start : start + 2 * size], 2 * size)
            red, blue = tuple(lobby[:size]), tuple(lobby[size:])
            lead = sum(skills[a] - skills[b] for a, b in zip(red, blue)) / size
            if rng.random() > 1 / (1 + 10 ** (-lead / 400)):
                red, blue = blue, red
            teams = ResultTeam(red, 1), ResultTeam(blue, 2)
            result = Result(f"{turn}-{start}", teams, at=(turn + 1) * 3600.0)
            given = rater.apply(result, 0.0)
            ratings.update((each.player, each.rating) for each in given)
            yield result, given


def following(model: str, size: int, divisions: int, players: int, seed: int) -> tuple[float, int]:
    """The share within one division after 50 games, and the median size of a step."""
    rater, scale = Rater(settings_for(model, divisions)), RankScale(TIERS, divisions)
    latest, steps = {}, []
    for _, given in near_even_games(rater, players, size, 50, seed):
        latest.update((each.player, each) for each in given)
        steps += [abs(each.rank.change) for each in given if each.rank and each.games > 5]
    # The top tier is counted as divisions of 100 points too, which is the harder test.
    apart = [
        each.rank_details.total // DIVISION_POINTS - scale.total_at(each.rating) // DIVISION_POINTS
        for each in latest.values()
        if each.rank_details and each.rank_details.total is not None
    ]
    return sum(abs(gap) <= 1 for gap in apart) / players, statistics.median_low(steps)


def follows(arguments: argparse.Namespace) -> None:
    columns = [(size, divisions) for divisions in (3, 10) for size in (1, 5)]
    print("| Model |", " | ".join(f"{n} v {n}, {d} divisions" for n, d in columns), "|")
    print("|---" * (1 + len(columns)) + "|")
    for model in get_args(ModelName):
        cells = (
            following(model, n, d, arguments.players or 400, arguments.seed) for n, d in columns
        )
        print(f"| `{model}` |", " | ".join(f"{share:.1%} ({step})" for share, step in cells), "|")


def _cpu_sec(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def _microseconds_each(results: list[Result], settings: Settings) -> float:
    rater = Rater(settings, unix_time=True)
    return _cpu_sec(lambda: [rater.apply(each, 1e6) for each in results]) / len(results) * 1e6


def speed(arguments: argparse.Namespace) -> None:
    for model in "adaptive", "elo":
        plain, ranked = settings_for(model, None), settings_for(model, 3)
        for size in 1, 5:
            games = near_even_games(
                Rater(plain), arguments.players or 200, size, 30, arguments.seed
            )
            results = [result for result, _ in games]
            rounds = [[_microseconds_each(results, s) for s in (plain, ranked)] for _ in range(5)]
            without, with_rank = map(min, zip(*rounds))
            print(f"{model}, {size} v {size}: {without:.0f} µs, and {with_rank:.0f} with rank")


def idle(arguments: argparse.Namespace) -> None:
    rng, rater = random.Random(arguments.seed), Rater(settings_for("elo", None), unix_time=True)
    for number in range(arguments.players or 1_000_000):
        rater.apply(Rating(f"p{number}", rng.gauss(1500, SKILL_SPREAD), games=50), 1.0)
    print(f"taking up `rank`: {_cpu_sec(lambda: rater.take_up(settings_for('elo', 3))):.2f} s")
    for what, day in ("first ranks", 1), ("a day with none due", 2), ("a day's decay", 15.5):
        ratings, ticks = 0, list[float]()
        while not ticks or rater.busy:
            began = time.process_time()
            ratings += len(rater.tick(day * DAY_SEC))
            ticks.append(time.process_time() - began)
        print(f"{what}: {ratings:,} ratings in {sum(ticks):.4f} s; longest tick {max(ticks):.4f} s")


def main() -> None:
    commands = {command.__name__: command for command in (follows, speed, idle)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("--players", type=int)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    commands[arguments.command](arguments)


if __name__ == "__main__":
    main()
