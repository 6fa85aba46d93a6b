"""Several settings, each run over several seeds, and their figures with intervals."""

from collections.abc import Sequence
from math import pi, sqrt, tan
from statistics import NormalDist, fmean, stdev

from msgspec import Struct

from evenmatch.sim.measures import Figures, Measures, in_order


class Estimate(Struct, frozen=True):
    mean: float
    margin: float | None  # half the 95% interval over seeds; None with one seed


class Variant(Struct):
    """One set of settings, averaged over its runs."""

    name: str
    figures: dict[str, Estimate]
    bands: dict[str, dict[str, Estimate]]
    curves: dict[str, list[float]]
    convergence: list[float]
    notes: list[str]
    groups: dict[str, dict[str, dict[str, Estimate]]] = {}
    queues: dict[str, dict[str, Estimate]] = {}
    ranks: dict[str, dict[str, dict[str, Estimate]]] = {}
    # Its line in the plots of a grid, and its label there.
    line: str = ""
    point: str = ""


class Study(Struct):
    summary: str
    about: dict[str, str]  # what was run, for the reader
    variants: list[Variant]
    swept: str | None = None


def estimate(values: Sequence[float]) -> Estimate:
    if len(values) < 2:
        return Estimate(values[0], None)
    return Estimate(fmean(values), _student(len(values) - 1) * stdev(values) / sqrt(len(values)))


def _student(freedom: int) -> float:
    """Student's t at 97.5%: closed forms, then a Cornish-Fisher series that is within 0.2%."""
    if freedom <= 2:
        return tan(pi * 0.475) if freedom == 1 else 0.95 * sqrt(2 / (1 - 0.95**2))
    z = NormalDist().inv_cdf(0.975)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def summarise(name: str, runs: Sequence[Measures]) -> Variant:
    def estimates(tables: list[Figures]) -> dict[str, Estimate]:
        keys = dict.fromkeys(key for table in tables for key in table)
        return {key: estimate([table[key] for table in tables if key in table]) for key in keys}

    def by_name(tables: list[dict[str, Figures]]) -> dict[str, dict[str, Estimate]]:
        names = dict.fromkeys(name for table in tables for name in table)
        return {name: estimates([table.get(name, {}) for table in tables]) for name in names}

    def mean_curve(curves: list[list[float]]) -> list[float]:
        return [fmean(points) for points in zip(*filter(None, curves))]

    kinds = dict.fromkeys(kind for run in runs for kind in run.groups)
    groups = {kind: by_name([run.groups.get(kind, {}) for run in runs]) for kind in kinds}
    curves = dict.fromkeys(curve for run in runs for curve in run.curves)
    return Variant(
        name,
        estimates([run.figures for run in runs]),
        by_name([run.bands for run in runs]),
        {curve: mean_curve([run.curves.get(curve, []) for run in runs]) for curve in curves},
        mean_curve([run.convergence for run in runs]),
        list(dict.fromkeys(note for run in runs for note in run.notes)),
        {kind: {name: own[name] for name in in_order(own)} for kind, own in groups.items()},
        by_name([run.queues for run in runs]),
        {ladder: by_name([run.ranks[ladder] for run in runs]) for ladder in runs[0].ranks},
    )
