"""From what the user asked to the runs that answer it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import DEFAULT, Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.sim.attributes import guessed
from evenmatch.sim.population import Population
from evenmatch.sim.replay import Recorded, queues_named, replay
from evenmatch.sim.study import Study, summarise
from evenmatch.sim.workers import Progress, run_all
from evenmatch.sim.world import minds_pings

if TYPE_CHECKING:
    from evenmatch.sim.run import Recorder

# What is simulated when no settings are given.
EXAMPLE_SETTINGS = """
[queues.ranked]
teams = 2
team_size = 5
bracket = [{ at_sec = 0, value = 200 }, { at_sec = 30, value = 350 }, { at_sec = 90, value = 700 }]
max_team_gap = [{ at_sec = 0, value = 25 }, { at_sec = 90, value = 60 }]
max_team_spread = [
  { at_sec = 0, value = 150 }, { at_sec = 30, value = 250 }, { at_sec = 90, value = 500 },
]
form_delta = 40
"""


def choose_queues(variants: dict[str, Settings], asked: Sequence[str], every: bool) -> list[str]:
    """Those asked for, or else the first that has rules of its own, or `every` such queue."""
    first = next(iter(variants.values()))
    ruled = [name for name, queue in first.queues.items() if queue != QueueSettings()] or [DEFAULT]
    names = list(dict.fromkeys(asked)) or (ruled if every else ruled[:1])
    for origin, settings in variants.items():
        for name in names:
            if name not in settings.queues:
                known = ", ".join(settings.queues)
                raise SettingsError(f"{origin} has no queue {name!r}; its queues are {known}")
    return names


def simulate_study(
    variants: dict[str, Settings],
    names: list[str],
    population: Population,
    seeds: range,
    processes: int,
    progress: Progress,
    recorder: "Recorder | None" = None,
) -> Study:
    from evenmatch.sim.run import simulate  # A replay starts sooner without the rater.

    # Settings are compared on the same tickets, so what one needs, all get.
    queues = [settings.queues[name] for settings in variants.values() for name in names]
    guesses, pings = guessed(queues, population), any(map(minds_pings, queues))
    population = replace(population, attributes=population.attributes | guesses)
    jobs = [
        partial(simulate, settings, names, population, seed, recorder, pings)
        for settings in variants.values()
        for seed in seeds
    ]
    runs = run_all(jobs, processes, progress)
    seeded = f"seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"seed {seeds[0]}"
    settled = f", after {population.settle_hours:g} h to settle" if population.settle_hours else ""
    made_up = f" Made up from the rules: {', '.join(guesses)}." if guesses else ""
    return Study(
        f"Queue{'s' * (len(names) > 1)} {', '.join(names)}: {population.players:,} simulated "
        f"players, {population.arrivals_per_min:g} arriving a minute for {population.hours:g} h"
        f"{settled}; {seeded}.{made_up}",
        _about(variants, names) | {"population": _spelt(msgspec.to_builtins(population))},
        [
            summarise(name, runs[place * len(seeds) :][: len(seeds)])
            for place, name in enumerate(variants)
        ],
    )


def replay_study(
    variants: dict[str, Settings], records: Sequence[Recorded], processes: int, progress: Progress
) -> Study:
    jobs = [partial(replay, settings, records) for settings in variants.values()]
    tickets = sum(isinstance(record, Ticket) for record in records)
    return Study(
        f"{tickets:,} recorded tickets, matched again. Lopsided is judged by ratings.",
        _about(variants, sorted(queues_named(records))),
        [summarise(name, [run]) for name, run in zip(variants, run_all(jobs, processes, progress))],
    )


def _about(variants: dict[str, Settings], queues: list[str]) -> dict[str, str]:
    """Only queues' rules are shown: the rest of the settings may hold secrets."""
    unset = msgspec.to_builtins(QueueSettings())
    about = {}
    for name, settings in variants.items():
        for queue in queues:
            if queue in settings.queues:
                rules = msgspec.to_builtins(settings.queues[queue])
                changed = {key: value for key, value in rules.items() if value != unset[key]}
                about[f"{name}, queue {queue}"] = _spelt(changed) or "no rules of its own"
    return about


def _spelt(value: object) -> str:
    if isinstance(value, dict):
        if value.keys() == {"at_sec", "value"}:
            return f"{value['value']:g} from {value['at_sec']:g} s"
        return "; ".join(
            f"{key} = ({_spelt(each)})" if isinstance(each, dict) else f"{key} = {_spelt(each)}"
            for key, each in value.items()
            if each not in (None, {})
        )
    if isinstance(value, list | tuple):
        return ", ".join(map(_spelt, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
