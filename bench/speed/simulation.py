"""`evenmatch simulate` on several kinds of settings, and `calibrate`, as whole processes.

A size counts the simulated players who join a queue, at 60 a minute, over all of a sweep's runs.
"""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from zlib import crc32

from bench.speed.measure import Measure, Rivals, Workshop, cpu_of, evenmatch_command, python_command
from evenmatch.sim.scenario import EXAMPLE_SETTINGS

ARRIVALS_PER_HOUR = 3600
LADDERS = EXAMPLE_SETTINGS.replace("form_delta = 40\n", "")
TARGET_WAIT = "[queues.ranked]\nteams = 2\nteam_size = 5\ntarget_wait_sec = 30\n"
ROLES = LADDERS.replace("team_size = 5", "roles = { tank = 1, damage = 2, support = 2 }")
SWEPT = ("100", "150", "250", "none")

# The floors are whole processes too.
_MAKE_TICKETS = """
import random, sys, msgspec
for n in range(int(sys.argv[1])):
    msgspec.json.encode({"ticket_id": str(n), "players": [str(n)], "at": random.expovariate(1)})
"""
_PARSE = "import sys, msgspec; msgspec.json.Decoder().decode_lines(open(sys.argv[1], 'rb').read())"


def hours_for(arrivals: float) -> list[str]:
    return ["--set", f"hours={arrivals / ARRIVALS_PER_HOUR}"]


def config_of(workshop: Workshop, toml: str) -> list[object]:
    path = workshop.folder / "simulated.toml"
    path.write_text(toml)
    return ["--config", path]


def timed(workshop: Workshop, arguments: Sequence[object], size: int) -> Callable[[str], float]:
    """Checks the printed tables: about a lobby for each ten arrivals, or more."""

    def product(python: str) -> float:
        output = workshop.folder / "simulated.txt"
        seconds = cpu_of(evenmatch_command(python, "simulate", *arguments), output)
        rows = [line.split() for line in output.read_text().splitlines()]
        counts = next(row[1:] for row in rows if row[:1] == ["Lobbies"])
        if sum(int(count.replace(",", "")) for count in counts) < size / 20:
            raise SystemExit(f"too few lobbies for {size} arrivals: {counts}")
        return seconds

    return product


def simulating(toml: str | None, more: Sequence[object], workshop: Workshop, size: int) -> Rivals:
    runs = len(SWEPT) if "--sweep" in more else 1
    arguments = [*(config_of(workshop, toml) if toml else ()), *hours_for(size / runs), *more]
    floor = python_command(sys.executable, "-c", _MAKE_TICKETS, size)
    return Rivals(timed(workshop, arguments, size), partial(cpu_of, floor))


def reporting(workshop: Workshop, size: int) -> Rivals:
    return simulating(None, ["--report", workshop.folder / "report.html"], workshop, size)


def recording_of(workshop: Workshop, size: int, python: str) -> Path:
    """A simulated run's records. Each evenmatch makes its own, since it may not read another's."""
    path = workshop.folder / f"recording-{size}-{crc32(python.encode())}.jsonl"
    if not path.exists():
        seeded = [*hours_for(size), "--seed", workshop.seed]
        cpu_of(evenmatch_command(python, "simulate", *seeded, "--record", path))
    return path


def parsing(workshop: Workshop, size: int) -> Callable[[], float]:
    path = recording_of(workshop, size, sys.executable)
    return partial(cpu_of, python_command(sys.executable, "-c", _PARSE, path))


def replaying(workshop: Workshop, size: int) -> Rivals:
    def product(python: str) -> float:
        replay = ["--replay", recording_of(workshop, size, python)]
        return timed(workshop, [*config_of(workshop, EXAMPLE_SETTINGS), *replay], size)(python)

    return Rivals(product, parsing(workshop, size))


def calibrating(workshop: Workshop, size: int) -> Rivals:
    def product(python: str) -> float:
        path, output = recording_of(workshop, size, python), workshop.folder / "calibration.json"
        seconds = cpu_of(evenmatch_command(python, "calibrate", path, "--json"), output)
        if (matches := json.loads(output.read_text())["matches"]) < size / 20:
            raise SystemExit(f"only {matches} matches were used, of {size} arrivals")
        return seconds

    return Rivals(product, parsing(workshop, size))


_START, _READ = "start Python and make the tickets", "start Python and parse the file"
_SWEEP = ["--sweep", f"max_team_spread={','.join(SWEPT)}"]
MEASURES = [
    Measure(name, "file", "arrival", floor, 900, large, prepare)
    for name, floor, large, prepare in (
        ("simulate, the example (form counts)", _START, 7200, partial(simulating, None, ())),
        ("simulate, with a report", _START, 7200, reporting),
        ("simulate, ladders", _START, 14_400, partial(simulating, LADDERS, ())),
        ("simulate, a target wait", _START, 7200, partial(simulating, TARGET_WAIT, ())),
        ("simulate, roles", _START, 7200, partial(simulating, ROLES, ())),
        ("simulate, a sweep of four", _START, 14_400, partial(simulating, LADDERS, _SWEEP)),
        ("simulate, a replay", _READ, 14_400, replaying),
        ("calibrate", _READ, 14_400, calibrating),
    )
]
