"""How well form reads simulated players: `python -m bench.form`.

Each player has levels and spreads of their own, and noise that is correlated from one sample to
the next. Figures come from the forms that the service would publish, each standing until the next.
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, median

import numpy as np

from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.records import Form, Sample
from evenmatch.skill.form.tracker import FormTracker

INTERVAL_SEC = 2.0
SIGNALS = FormSettings().signals
SHIFT = 0.7
CATCH_SEC = 90
STEADY_SEC = 900
WILD_SAMPLES, WILD_DEVIATIONS = 3, 8.0


@dataclass(frozen=True)
class Scenario:
    history_sec: int = 1800
    shapes: tuple[str, ...] = ("normal", "normal", "normal")
    shifting: int = 3
    correlation: float = 0.5
    # The share of each signal's noise variance that is common to all signals.
    shared: float = 0.0
    missing: float = 0.0


SCENARIOS = {
    "30 minutes of history": Scenario(),
    "10 minutes of history": Scenario(history_sec=600),
    "yes/no, bell and skewed signals": Scenario(shapes=("binary", "normal", "skewed")),
    "a fifth of values missing": Scenario(missing=0.2),
    "independent noise": Scenario(correlation=0.0),
    "noise correlated 0.8": Scenario(correlation=0.8),
    "signals share half their noise": Scenario(shared=0.5),
    "two of three signals shift": Scenario(shifting=2),
    "one of three signals shifts": Scenario(shifting=1),
    "a game with one signal": Scenario(shapes=("normal",), shifting=1),
}


class SimulatedPlayer:
    """The same seed gives the same noise, whatever is laid over it."""

    def __init__(self, seed: int, scenario: Scenario, seconds: float, name: str = "p") -> None:
        self.name, self.scenario = name, scenario
        rng = np.random.default_rng(seed)
        count, width = int(seconds / INTERVAL_SEC), len(scenario.shapes)
        self.times = np.arange(count) * INTERVAL_SEC
        self.spread = 10 ** rng.uniform(-3, 3, width)
        self.level = self.spread * rng.uniform(-20, 20, width)
        self.rate = rng.uniform(0.1, 0.6)
        noise = np.sqrt(1 - scenario.shared) * rng.standard_normal((count, width))
        noise += np.sqrt(scenario.shared) * rng.standard_normal((count, 1))
        fresh = np.sqrt(1 - scenario.correlation**2)
        for index in range(1, count):
            noise[index] = scenario.correlation * noise[index - 1] + fresh * noise[index]
        self.noise = noise
        self.present = rng.random((count, width)) >= scenario.missing

    def samples(
        self, shift: float = 0.0, start: float = 0.0, end: float = np.inf, origin: float = 0.0
    ) -> list[Sample]:
        """Play that is `shift` deviations of the underlying noise better from `start` to `end`."""
        skill = self.noise.copy()
        skill[(self.times >= start) & (self.times < end), : self.scenario.shifting] += shift
        columns = []
        for index, (shape, direction) in enumerate(zip(self.scenario.shapes, SIGNALS.values())):
            raw = skill[:, index] * (1 if direction == "higher" else -1)
            if shape == "binary":
                columns.append(1.0 * (raw > NormalDist().inv_cdf(1 - self.rate)))
            else:
                shaped = np.exp(raw) if shape == "skewed" else raw
                columns.append(self.level[index] + self.spread[index] * shaped)
        rows = zip(self.times.tolist(), np.column_stack(columns).tolist(), self.present.tolist())
        return [
            Sample(self.name, origin + at, {n: v for n, v, sent in zip(SIGNALS, row, has) if sent})
            for at, row, has in rows
        ]


def with_wild_samples(samples: list[Sample], at: float, sign: int) -> list[Sample]:
    """Three more samples just after `at`, each signal 8 deviations from the player's mean."""
    wild = {}
    for name, direction in SIGNALS.items():
        if values := [sample.signals[name] for sample in samples if name in sample.signals]:
            way = sign if direction == "higher" else -sign
            wild[name] = float(np.mean(values) + way * WILD_DEVIATIONS * np.std(values))
    extra = [Sample(samples[0].player, at + 0.5 + 2 * n, wild) for n in range(WILD_SAMPLES)]
    return sorted(samples + extra, key=lambda sample: sample.at)


def forms_of(samples: Iterable[Sample], settings: FormSettings | None = None) -> list[Form]:
    tracker = FormTracker(settings)
    return [form for sample in samples for form in tracker.add(sample)] + tracker.finish()


def states(forms: Sequence[Form], start: float, end: float) -> list[str]:
    """The state in force at each second."""
    latest = np.searchsorted([form.at for form in forms], np.arange(start, end), side="right") - 1
    return [forms[index].state for index in latest]


def steady_share(scenario: Scenario, seeds: Iterable[int]) -> float:
    start, end = scenario.history_sec, scenario.history_sec + STEADY_SEC
    players = (SimulatedPlayer(seed, scenario, end) for seed in seeds)
    read = [states(forms_of(player.samples()), start, end) for player in players]
    return float(np.mean(np.array(read) == "steady"))


def catch_times(scenario: Scenario, seeds: Iterable[int], state: str) -> list[float]:
    """Seconds until each shifted player first reads `state`; infinite if over `CATCH_SEC`."""
    start, times = scenario.history_sec, []
    for seed in seeds:
        player = SimulatedPlayer(seed, scenario, start + CATCH_SEC)
        forms = forms_of(player.samples(SHIFT if state == "hot" else -SHIFT, start))
        read = states(forms, start, start + CATCH_SEC)
        times.append(read.index(state) if state in read else np.inf)
    return times


def upset_share(scenario: Scenario, seeds: Sequence[int]) -> float:
    """The share of players whose states differ at any second once wild samples are added."""
    start, end, upset = scenario.history_sec, scenario.history_sec + 300, 0
    for seed in seeds:
        samples = SimulatedPlayer(seed, scenario, end).samples()
        wild = with_wild_samples(samples, start, 1 if seed % 2 else -1)
        upset += states(forms_of(samples), start, end) != states(forms_of(wild), start, end)
    return upset / len(seeds)


def minutes_until_normal(seeds: Iterable[int], history_sec: int) -> float:
    """For players who improve for good: the median time until ten minutes in a row read steady."""
    scenario, minutes = replace(Scenario(), history_sec=history_sec), []
    for seed in seeds:
        end = history_sec + 4 * 3600
        forms = forms_of(SimulatedPlayer(seed, scenario, end).samples(SHIFT, history_sec))
        read = "".join(state[0] for state in states(forms, history_sec, end))
        minutes.append((read + "s" * 600).index("s" * 600) / 60)
    return median(minutes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, default=300, help="for each figure")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.seed * 1_000_000, options.seed * 1_000_000 + options.players)
    print("| Players | Steady | Hot caught | Cold caught | Median time | Upset by wild samples |")
    print("|---|---|---|---|---|---|")
    for name, scenario in SCENARIOS.items():
        hot, cold = catch_times(scenario, seeds, "hot"), catch_times(scenario, seeds, "cold")
        typical = median(hot + cold)
        print(
            f"| {name} | {steady_share(scenario, seeds):.1%} | {np.isfinite(hot).mean():.1%} "
            f"| {np.isfinite(cold).mean():.1%} "
            f"| {f'{typical:.0f} s' if np.isfinite(typical) else f'over {CATCH_SEC} s'} "
            f"| {upset_share(scenario, seeds):.1%} |",
            flush=True,
        )
    for history_sec in (600, 7200):
        minutes = minutes_until_normal(seeds[:30], history_sec)
        print(f"\nAfter {history_sec // 60} minutes of history, a lasting improvement", end=" ")
        print(f"reads steady again in {minutes:.0f} minutes.")


if __name__ == "__main__":
    main()
