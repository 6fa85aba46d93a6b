"""Whether an experiment's intervals can be believed: python -m bench.experiments

Each run plays one simulated day of duels with a target wait, through the real matcher, tally,
guard and report. Arrivals rise and fall fivefold, and in busy hours more players queue again, while
more leave. A run starts at a random hour. There are three sets of runs:

- equal settings, where every figure that is called different is a false alarm;
- the same, but that players seated by the trial are five points likelier to queue again;
- that effect in the second half of the day instead, for a plain before and after.

Before and after compares the slices of a day's halves by Welch's t interval, at equal confidence.

To be quick it has thin traffic, sweeps seldom, and leaves out Kafka, parties, pings and learned
ratings. The planted effect is in the players, not the settings. Exits with 1 if a target is missed.
"""

import argparse
import heapq
import math
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import count

from scipy import stats

from evenmatch.experiments.alternation import Alternation
from evenmatch.experiments.arms import arms_of
from evenmatch.experiments.figures import FIGURES
from evenmatch.experiments.guard import broken_guard
from evenmatch.experiments.report import CONFIDENCE, Report, pairs_by_figure, report_of
from evenmatch.experiments.sheets import Findings, read_published
from evenmatch.experiments.standing import standing_of
from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.experiment import DAY_SEC, Experiment, Terms
from evenmatch.schemas.records import Cancel, Lobby, Result, ResultTeam
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import FORMAT, SettingsVersion

DUELS = """
[queues.duel]
teams = 2
team_size = 1
target_wait_sec = 60
max_team_gap = 400
"""
PLANTED = 0.05
MOST_FALSE_ALARMS = 0.08
LEAST_COVERED = 0.9
# The matcher is swept this often, where a service would sweep it whenever it asks.
STEP_SEC = 30.0


class Day:
    """Players who come, play and come again. `boost` is what a lobby adds to the last."""

    def __init__(self, seed: int, per_hour: float, boost: Callable[[Lobby], float]) -> None:
        self._rng, self._per_hour, self._boost = random.Random(seed), per_hour, boost
        self._peak_at = self._rng.uniform(0, DAY_SEC)
        self._ratings: list[float] = []
        self._due: list[tuple[float, int, object]] = []
        self._numbers = count()
        self._newcomer_at = 0.0

    def take(self, now: float) -> list[object]:
        """The tickets, cancels and results that are due."""
        rng = self._rng
        while self._newcomer_at <= now:  # Drawn at the peak's rate, and thinned.
            if rng.random() < (1.5 + self._busyness(self._newcomer_at)) / 2.5:
                self._ratings.append(rng.gauss(1500, 200))
                self._queue(len(self._ratings) - 1, self._newcomer_at)
            self._newcomer_at += rng.expovariate(self._per_hour / 3600 * 2.5 / 1.5)
        due = []
        while self._due and self._due[0][0] <= now:
            due.append(heapq.heappop(self._due)[2])
        return due

    def play(self, lobby: Lobby) -> None:
        rng, busyness = self._rng, self._busyness(lobby.at)
        ends_at = lobby.at + rng.uniform(600, 1800)
        players = [team.players[0] for team in lobby.teams]
        lead = abs(lobby.teams[0].rating - lobby.teams[1].rating + rng.gauss(0, 200))
        scores = (13, max(12 - lead // 35, 0))
        teams = tuple(ResultTeam((p,), n + 1, score=scores[n]) for n, p in enumerate(players))
        left = tuple(player for player in players if rng.random() < 0.05 + 0.02 * busyness)
        self._send(ends_at, Result(lobby.lobby_id, teams, lobby_id=lobby.lobby_id, left=left))
        for player in players:
            if rng.random() < 0.5 + 0.1 * busyness + self._boost(lobby):
                self._queue(int(player), ends_at + rng.uniform(10, 600))

    def _busyness(self, at: float) -> float:
        return math.cos(2 * math.pi * (at - self._peak_at) / DAY_SEC)

    def _queue(self, player: int, at: float) -> None:
        name, ticket_id = str(player), f"t{next(self._numbers)}"
        ticket = {"ticket_id": ticket_id, "players": [name], "queue": "duel", "at": at}
        self._send(at, ticket | {"ratings": {name: self._ratings[player]}})
        if self._rng.random() < 0.1:
            self._send(at + self._rng.uniform(30, 300), Cancel(ticket_id))

    def _send(self, at: float, record: object) -> None:
        heapq.heappush(self._due, (at, next(self._numbers), record))


def run(day: Day, terms: Terms, trial: str = DUELS) -> tuple[SettingsVersion, Findings]:
    """Plays the experiment to its end, or until the guard would have stopped it."""
    experiment = Experiment.on(terms, 1, 0.0, trial)
    version = SettingsVersion(FORMAT, 1, 0.0, DUELS, experiment=experiment)
    arms, findings = arms_of(version, Settings()), Findings()
    matcher = Matcher(arms.current, notes_obstacles=False)
    alternation = Alternation(matcher, arms, 1, {})

    def note(events: Events, is_intake: bool = False) -> None:
        alternation.note(events, now, is_intake)
        for lobby in events.lobbies:
            day.play(lobby)

    for step in range(round(experiment.ends_at / STEP_SEC) + 1):
        now = step * STEP_SEC
        for record in day.take(now):
            note(matcher.apply(record, now), isinstance(record, dict))
            if isinstance(record, Result):
                alternation.tally.hear(record, now)
        note(alternation.switch("go", now))
        note(matcher.sweep(now))
        alternation.look(now)
        if now % experiment.slice_sec == 0:
            for key, value in alternation.take_sheets(now):
                findings.add(read_published(key.encode(), value))
                alternation.tally.sheets.confirm(key, value)
    return version, findings


def report_at(version: SettingsVersion, findings: Findings, now: float) -> Report:
    return report_of(standing_of(version.experiment, [version], None, now), findings, now)


def before_and_after(experiment: Experiment, findings: Findings) -> dict[str, tuple[float, float]]:
    """Of each figure, an interval for the second half of the slices less the first."""
    halves = {}
    for name, pairs in pairs_by_figure(experiment, findings, experiment.ends_at).items():
        parts = pairs[: experiment.slices // 4], pairs[experiment.slices // 4 :]
        means = [[t / n for pair in part for t, n in pair if n] for part in parts]
        if any(map(any, means)):
            halves[name] = means
    confidence = 1 - (1 - CONFIDENCE) / len(halves)
    return {
        name: stats.ttest_ind(after, before, equal_var=False).confidence_interval(confidence)
        for name, (before, after) in halves.items()
    }


def would_stop(experiment: Experiment, findings: Findings) -> bool:
    so_far = Findings()
    for number, sheets in sorted(findings.slices.items()):
        so_far.slices[number] = sheets
        if broken_guard(experiment, so_far):
            return True
    return False


def different(report: Report) -> set[str]:
    return {each.name for each in report.figures if each.verdict in ("lower", "higher")}


def with_equal_settings(runs: int, per_hour: float) -> bool:
    sliced, halved, watched, stops = Counter(), Counter(), Counter(), 0
    for seed in range(runs):
        version, findings = run(Day(seed, per_hour, lambda _: 0.0), Terms(days=1, seed=seed))
        looks = [different(report_at(version, findings, h * 3600.0)) for h in range(6, 25, 3)]
        intervals = before_and_after(version.experiment, findings)
        apart = {name for name, (low, high) in intervals.items() if low > 0 or high < 0}
        for counts, names in ((sliced, looks[-1]), (halved, apart), (watched, set().union(*looks))):
            counts.update([*names, *["any"] * bool(names)])
        stops += would_stop(version.experiment, findings)
    print(f"Called different, of {runs} runs between equal settings")
    print(f"{'':12}{'experiment':>12}{'at any of 7 looks':>20}{'before and after':>20}")
    for name in (*FIGURES, "any"):
        shares = (counts[name] / runs for counts in (sliced, watched, halved))
        print(f"{name:12}{next(shares):12.1%}{next(shares):20.1%}{next(shares):20.1%}")
    print(f"The guard would have stopped {stops}.")
    return sliced["any"] <= MOST_FALSE_ALARMS * runs


def with_a_planted_effect(runs: int, per_hour: float) -> bool:
    sliced, halved = [], []
    for seed in range(runs, 2 * runs):
        terms = Terms(days=1, seed=seed)
        day = Day(seed, per_hour, lambda lobby: PLANTED * (lobby.arm == "trial"))
        [again] = [e for e in report_at(*run(day, terms), DAY_SEC).figures if e.name == "again"]
        sliced.append((again.low, again.high))
        day = Day(seed, per_hour, lambda lobby: PLANTED * (lobby.at >= DAY_SEC / 2))
        version, findings = run(day, terms)
        halved.append(before_and_after(version.experiment, findings)["again"])
    print(f"\nIntervals for queueing again, of {runs} runs with {100 * PLANTED:g} points planted")
    print(f"{'':18}{'cover it':>10}{'mean middle':>14}{'mean width':>13}")
    for name, intervals in (("experiment", sliced), ("before and after", halved)):
        covered = sum(low <= PLANTED <= high for low, high in intervals) / runs
        middle = 100 * sum(low + high for low, high in intervals) / 2 / runs
        width = 100 * sum(high - low for low, high in intervals) / runs
        print(f"{name:18}{covered:10.1%}{middle:14.1f}{width:13.1f}")
    return sum(low <= PLANTED <= high for low, high in sliced) >= LEAST_COVERED * runs


def time_a_switch(waiting: int) -> None:
    """In a pool so large that its tickets' ratings are too far apart to match."""
    current, trial = (f"[queues.duel]\nteams = 2\nteam_size = 1\nbracket = {n}" for n in (1, 2))
    experiment = Experiment.on(Terms(slice_sec=60), 1, 0.0, trial)
    arms = arms_of(SettingsVersion(FORMAT, 1, 0.0, current, experiment=experiment), Settings())
    matcher = Matcher(arms.current)
    alternation = Alternation(matcher, arms, 1, {})
    tickets = [
        {"ticket_id": f"t{n}", "players": [f"p{n}"], "queue": "duel", "ratings": {f"p{n}": 5 * n}}
        for n in range(waiting)
    ]
    began = time.process_time()
    matcher.add_many(tickets, 0.0)
    matcher.sweep(0.0)
    added = time.process_time()
    alternation.switch("go", 60.0)
    matcher.sweep(60.0)
    switch_sec = time.process_time() - added
    print(
        f"\nA switch and its sweep, with {len(matcher):,} waiting: {switch_sec:.2f} s of CPU, "
        f"{switch_sec / (added - began):.1f} times what taking them in did"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="in each set")
    parser.add_argument("--per-hour", type=float, default=40, help="new players, on average")
    options = parser.parse_args()
    is_sound = with_equal_settings(options.runs, options.per_hour)
    is_covering = with_a_planted_effect(options.runs, options.per_hour)
    time_a_switch(20_000)
    print(f"All of this took {time.process_time():.0f} s of CPU.")
    return 0 if is_sound and is_covering else 1


if __name__ == "__main__":
    sys.exit(main())
