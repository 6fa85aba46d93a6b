"""More trials of reading roles, parties and modes than `bench.skills` has. All are simulated.

python -m bench.rating_offsets statistics  # what one statistic for each role adds
python -m bench.rating_offsets stacks      # five-stacks, matched by the published numbers
python -m bench.rating_offsets cost        # CPU time of a 5 v 5 result, by what is read
"""

import argparse
import json
import random
import time
from collections.abc import Iterable, Sequence
from statistics import fmean, median

from bench import skills
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Result, ResultTeam
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.rater import Rater

# One game's statistic correlates this much with strength, among players who differ by `SPREAD`.
CORRELATION, SPREAD = 0.5, 250.0
# For each role: the name of its statistic, its usual value, and its deviation.
OWN_STATISTICS = {
    "tank": ("blocked", 9000, 2000),
    "dps": ("kills", 25, 6),
    "support": ("healing", 7000, 1500),
}
KILLS_FOR_ALL = {"tank": ("kills", 15, 4), "dps": ("kills", 25, 6), "support": ("kills", 5, 2)}
STACK, STACK_BONUS = 5, 120.0


def rater_reading(reads: Iterable[str]) -> Rater:
    return Rater(Settings.from_toml(f"ladders.default.reads = {json.dumps(list(reads))}"))


def standing(rng: random.Random, lead: float) -> float:
    """One game's statistic in deviations, for a player who is `lead` points above their lobby."""
    return CORRELATION * lead / SPREAD + rng.gauss(0, (1 - CORRELATION**2) ** 0.5)


def with_statistics(
    results: Sequence[skills.Result], seed: int, by_role: dict[str, tuple[str, int, int]]
) -> list[Result]:
    """`results` are those that `bench.skills` made from this seed, with roles."""
    players, rng, records = skills.population(random.Random(seed)), random.Random(-seed - 1), []
    for result in results:
        roles = {name: role for team in result["teams"] for name, role in team["roles"].items()}
        strengths = {n: players[n].base + players[n].offsets[role] for n, role in roles.items()}
        mean, lines = fmean(strengths.values()), {}
        for name, role in roles.items():
            statistic, usual, deviation = by_role[role]
            lines[name] = {statistic: usual + deviation * standing(rng, strengths[name] - mean)}
        teams = [
            team | {"stats": {n: lines[n] for n in team["players"]}} for team in result["teams"]
        ]
        records.append(parse_record(result | {"teams": teams}, "result"))
    return records


def predictions(rater: Rater, results: Iterable[Result]) -> list[float]:
    chances = []
    for result in results:
        chances.append(rater.predict(result)[0][1])
        rater.apply(result, 0.0)
    return chances


def statistics(seed: int) -> None:
    """The share of the distance to the oracle that is closed, on the history `roles`."""
    results, chances = skills.generate("roles", seed)
    own, kills = (with_statistics(results, seed, each) for each in (OWN_STATISTICS, KILLS_FOR_ALL))
    plain = skills.log_loss(predictions(rater_reading([]), own), chances)
    oracle = skills.log_loss(chances, chances)
    for name, records, reads in (
        ("none", own, ["roles"]),
        ("one for each role", own, ["stats"]),
        ("one for each role", own, ["stats", "roles"]),
        ("kills for all", kills, ["stats"]),
        ("kills for all", kills, ["stats", "roles"]),
    ):
        loss = skills.log_loss(predictions(rater_reading(reads), records), chances)
        print(f"| {name} | {reads} | {skills.share_closed(plain, loss, oracle):.0%} |", flush=True)


class StackedQueue:
    """A 5 v 5 in which each stack meets the solos who are nearest to it by published numbers.

    A fifth of the players are in fixed groups, each of which stacks in the share `together` of
    its games. Everyone begins unrated.
    """

    def __init__(self, rater: Rater, players: int, together: float, seed: int) -> None:
        self.rater, self.together, self.rng = rater, together, random.Random(seed)
        self.skills = {f"p{k}": self.rng.gauss(1500, skills.BASE_SD) for k in range(players)}
        names = list(self.skills)
        self.groups = [names[k : k + STACK] for k in range(0, players // 5, STACK)]
        self.ratings, self.bonus, self.matches = dict.fromkeys(names, 1500.0), 0.0, 0

    def play_round(self) -> list[float]:
        """Nearly everyone plays once. Returns each stack's true chance."""
        rng, chances = self.rng, []
        stacks = [group for group in self.groups if rng.random() < self.together]
        stacked = {name for stack in stacks for name in stack}
        solos = [name for name in self.ratings if name not in stacked]
        rng.shuffle(stacks)
        rng.shuffle(solos)
        for stack in stacks:
            wanted, opponents = sum(self.ratings[name] + self.bonus for name in stack), []
            for seats in range(STACK, 0, -1):
                opponents.append(min(solos, key=lambda n: abs(self.ratings[n] - wanted / seats)))
                solos.remove(opponents[-1])
                wanted -= self.ratings[opponents[-1]]
            chances.append(self._play(stack, opponents, STACK_BONUS))
        solos.sort(key=lambda name: rng.gauss(self.ratings[name], 50))
        for first in range(0, len(solos) - 2 * STACK + 1, 2 * STACK):
            lobby = rng.sample(solos[first : first + 2 * STACK], 2 * STACK)
            self._play(lobby[:STACK], lobby[STACK:], 0.0)
        return chances

    def first_wins(self, chance: float, is_stack: bool) -> bool:
        return self.rng.random() < chance

    def _play(self, first: list[str], second: list[str], bonus: float) -> float:
        strengths = {name: self.skills[name] + bonus * (name in first) for name in first + second}
        lead = fmean(map(strengths.get, first)) - fmean(map(strengths.get, second))
        chance, mean = 1 / (1 + 10 ** (-lead / 400)), fmean(strengths.values())
        has_won = self.first_wins(chance, is_stack=bool(bonus))
        stats = {n: {"kills": standing(self.rng, each - mean)} for n, each in strengths.items()}
        parties = (tuple(first),) if bonus else ()
        teams = (
            ResultTeam(tuple(first), 2 - has_won, stats=stats, parties=parties),
            ResultTeam(tuple(second), 1 + has_won, stats=stats),
        )
        self.matches += 1
        for rating in self.rater.apply(Result(str(self.matches), teams), 0.0):
            self.ratings[rating.player] = rating.rating
            self.bonus = rating.party_bonus[STACK - 2] if rating.party_bonus else 0.0
        return chance


def stacks(seed: int, rounds: int = 150) -> None:
    """How often stacks win in the last third of `rounds` games a player."""
    for together in 0.3, 0.95:
        for reads in [], ["parties"], ["parties", "stats"]:
            queue = StackedQueue(rater_reading(reads), 1000, together, seed)
            chances = [queue.play_round() for _ in range(rounds)][2 * rounds // 3 :]
            won = fmean(chance for each in chances for chance in each)
            print(f"| {together:.0%} | {reads} | {won:.1%} | {queue.bonus:.0f} |", flush=True)


def cost(seed: int, rounds: int = 5) -> None:
    results = [each for each in skills.generate("all", seed, 4000)[0] if each["mode"] == "squad"]
    records = with_statistics(results, seed, OWN_STATISTICS)
    choices = [], ["parties"], ["roles"], skills.READS, ["stats"], [*skills.READS, "stats"]
    times: list[list[float]] = [[] for _ in choices]
    for _ in range(rounds):
        for reads, taken in zip(choices, times):
            rater, start = rater_reading(reads), time.process_time()
            for record in records:
                rater.apply(record, 0.0)
            taken.append((time.process_time() - start) / len(records))
    for reads, taken in zip(choices, times):
        ratio = median(each / plain for each, plain in zip(taken, times[0]))
        print(f"| {list(reads)} | {1e6 * median(taken):.0f} µs | {ratio:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    trials = {run.__name__: run for run in (statistics, stacks, cost)}
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    trials[arguments.trial](arguments.seed)
