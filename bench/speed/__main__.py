"""Times every feature through every interface, on a small and a large input, beside a floor.

    python -m bench.speed [NAME...] [--size small|large] [--against OTHER_PYTHON]

A NAME picks the measures whose name or interface holds it. The rivals take turns, and each figure
is a median. All inputs are simulated.
"""

import argparse
import pkgutil
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median

from bench import speed
from bench.speed.measure import Measure, Workshop

COLUMNS = ["Measure", "Through", "Size", "µs each", "Floor, µs", "Times the floor", "The floor"]


def every_measure() -> list[Measure]:
    names = [each.name for each in pkgutil.iter_modules(speed.__path__) if each.name[0] != "_"]
    modules = [import_module(f"bench.speed.{name}") for name in names]
    return [measure for module in modules for measure in getattr(module, "MEASURES", ())]


def row(measure: Measure, size: int, workshop: Workshop, options: argparse.Namespace) -> list[str]:
    product, floor = measure.prepare(workshop, size)
    rivals = [partial(product, sys.executable), floor]
    rivals += [partial(product, options.against)] if options.against else []
    turns = [[rival() for rival in rivals] for _ in range(options.rounds)]
    ours, least, *other = (median(seconds) / size * 1e6 for seconds in zip(*turns))
    cells = [measure.name, measure.interface, f"{size:,} {measure.unit}s"]
    cells += [f"{ours:,.1f}", f"{least:,.1f}", f"{ours / least:.1f}", measure.floor]
    return cells + [f"{each / ours:.2f}" for each in other]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--size", choices=("small", "large"), help="only this one")
    parser.add_argument("--against", metavar="PYTHON", help="one that has another evenmatch")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    measures = [
        each
        for each in every_measure()
        if any(name in f"{each.name} {each.interface}" for name in options.names or [""])
    ]
    if not measures:
        parser.error(f"the measures are: {', '.join(each.name for each in every_measure())}")
    columns = COLUMNS + ["Times as fast as the other"] * bool(options.against)
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workshop = Workshop(folder, options.seed, stack)
        for measure in measures:
            for size in [options.size] if options.size else ("small", "large"):
                cells = row(measure, getattr(measure, size), workshop, options)
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
