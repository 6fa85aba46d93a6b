"""What a measure is, and the means of taking one."""

import os
import resource
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bench.broker import broker_address

_RUN_EVENMATCH = "from evenmatch.cli.main import main; main()"


class Workshop:
    """What the measures of one run share."""

    def __init__(self, folder: Path, seed: int, stack: ExitStack) -> None:
        self.folder, self.seed, self.stack = folder, seed, stack

    @cached_property
    def brokers(self) -> str:
        return self.stack.enter_context(broker_address())


class Rivals(NamedTuple):
    """Each does the whole work once, checks that it was done, and gives the seconds taken."""

    product: Callable[[str], float]  # It is given the Python whose evenmatch to time.
    floor: Callable[[], float]


class Measure(NamedTuple):
    name: str
    interface: str  # library, file, Kafka, client or HTTP
    unit: str  # what a size counts, such as "ticket"
    floor: str  # the least that any program would do, in a few words
    small: int
    large: int
    prepare: Callable[[Workshop, int], Rivals]  # makes the input of a size, untimed


def python_command(python: str, *arguments: object) -> list[str]:
    """With -P the other Python imports its own evenmatch, not the one in this folder."""
    return [python, "-P", *map(str, arguments)]


def evenmatch_command(python: str, *arguments: object) -> list[str]:
    return python_command(python, "-c", _RUN_EVENMATCH, *arguments)


def cpu_of(command: list[str], output: Path | str = os.devnull) -> float:
    """The CPU seconds of a whole process, with its start-up and its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with open(output, "wb") as file:
        run = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True)
    if run.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{run.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
