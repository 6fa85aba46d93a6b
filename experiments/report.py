"""The report of an experiment, from its sheets. The command and the gateway both show this."""

from collections.abc import Collection, Iterator, Sequence
from math import ceil

from msgspec import Struct
from msgspec.structs import asdict

from evenmatch.experiments.figures import (
    FIGURES,
    Comparison,
    Outlook,
    compare,
    duration,
    has_anything,
)
from evenmatch.experiments.intervals import Pair, means
from evenmatch.experiments.sheets import Findings, Sums, summed
from evenmatch.experiments.standing import Standing
from evenmatch.schemas.experiment import Experiment

# The chance that all of a report's intervals hold the truth at once.
CONFIDENCE = 0.95
# The first pair always has the same order, and in it the trial's target wait is still learning.
WARM_UP_PAIRS = 1
MOST_POINTS = 120
# Few tickets wait over this many times the mean.
LONG_WAIT_MEANS = 3


class Point(Struct, frozen=True):
    """Each arm's figures over a run of slices that starts `at` then, for a chart."""

    at: float
    current: dict[str, float | None]
    trial: dict[str, float | None]


class Report(Standing, frozen=True):
    # The queues that it is of, or none for all, and those that it could be of.
    queues: list[str]
    known_queues: list[str]
    summary: str
    figures: list[Comparison]
    notes: list[str]
    points: list[Point]


def report_of(
    standing: Standing, findings: Findings, now: float, queues: Collection[str] = ()
) -> Report:
    """By default it is of the queues that the trial changes."""
    experiment = standing.experiment
    queues = queues or experiment.queues
    until = now if standing.ended_at is None else standing.ended_at
    by_figure = pairs_by_figure(experiment, findings, until, queues)
    counted = {name: pairs[WARM_UP_PAIRS:] for name, pairs in by_figure.items()}
    # With so many figures one would often differ by chance, so they share the doubt (Bonferroni).
    confidence = 1 - (1 - CONFIDENCE) / max(sum(map(has_anything, counted.values())), 1)
    figures = [
        compare(name, pairs, confidence, _outlook(standing, name, len(pairs), now))
        for name, pairs in counted.items()
    ]
    sheets = (sheet for number in findings.slices for sheet in findings.sheets_of(number))
    return Report(
        **asdict(standing),
        queues=sorted(queues),
        known_queues=sorted({queue for sheet in sheets for queue in sheet.queues}),
        summary=_summary(figures),
        figures=figures,
        notes=list(_notes(standing, findings, figures, until)),
        points=list(_points(experiment, by_figure)),
    )


def pairs_by_figure(
    experiment: Experiment, findings: Findings, until: float, queues: Collection[str] = ()
) -> dict[str, list[Pair]]:
    """Of every pair that was over by then, in order."""
    by_figure: dict[str, list[Pair]] = {name: [] for name in FIGURES}
    followed = experiment.slice_at(until - experiment.follow_sec) // 2
    for pair in range(min(experiment.slice_at(until), experiment.slices) // 2):
        numbers = sorted((2 * pair, 2 * pair + 1), key=experiment.arm_of)  # current, then trial
        current, trial = (_sums_of(findings, number, queues) for number in numbers)
        for name, pairs in by_figure.items():
            if name != "again" or pair < followed:
                pairs.append((current.get(name, (0.0, 0.0)), trial.get(name, (0.0, 0.0))))
    return by_figure


def _sums_of(findings: Findings, number: int, queues: Collection[str]) -> Sums:
    sheets = findings.sheets_of(number)
    final = summed((each for each in sheets if each.state == "final"), queues)
    return summed(sheets, queues) | {"again": final.get("again", (0.0, 0.0))}


def _outlook(standing: Standing, name: str, pairs_passed: int, now: float) -> Outlook:
    experiment = standing.experiment
    counted_until = experiment.start_of(2 * (WARM_UP_PAIRS + pairs_passed))
    delay_sec = counted_until + experiment.follow_sec * (name == "again") - now
    left_sec = experiment.ends_at - now if standing.ended_at is None else None
    return Outlook(2 * experiment.slice_sec, delay_sec, pairs_passed, left_sec)


def _summary(figures: Sequence[Comparison]) -> str:
    def listed(verdict: str) -> str:
        return ", ".join(each.label.lower() for each in figures if each.verdict == verdict)

    is_running = any(each.more_sec is not None for each in figures)
    parts = {
        "Higher under the trial": listed("higher"),
        "Lower under the trial": listed("lower"),
        "Alike": listed("alike"),
        "Cannot tell yet" if is_running else "Cannot tell": listed("undecided"),
    }
    said = " ".join(f"{start}: {names}." for start, names in parts.items() if names)
    return said or "Cannot tell: nothing has happened in these queues."


def _notes(
    standing: Standing, findings: Findings, figures: Sequence[Comparison], until: float
) -> Iterator[str]:
    experiment = standing.experiment
    if not findings.slices and until > experiment.start_of(1):
        yield (
            "No matcher has sent any figures: no real tickets have come, none is running, or none "
            "may use the topic `experiments`, as its log would say."
        )
    [wait] = [each for each in figures if each.name == "wait"]
    if LONG_WAIT_MEANS * max(wait.current or 0.0, wait.trial or 0.0) > experiment.settle_sec:
        yield (
            f"Waits are long beside the {duration(experiment.settle_sec)} left out of each slice, "
            "so each arm still tells on the other and differences look too small. Use longer "
            "slices."
        )
    yield (
        "This measures the same sitting, not the next week. Queueing again means within "
        f"{duration(experiment.follow_sec)} of being seated; everyone meets both arms, so it "
        "cannot show who stays with the game."
    )
    yield (
        f"Intervals are over pairs of slices. Together they are right {CONFIDENCE:.0%} of the "
        "time, if you choose when to look before you see them."
    )


def _points(experiment: Experiment, by_figure: dict[str, list[Pair]]) -> Iterator[Point]:
    count = max(map(len, by_figure.values()))
    step = ceil(count / MOST_POINTS) or 1
    for first in range(0, count, step):
        point = Point(experiment.start_of(2 * first), {}, {})
        for name, pairs in by_figure.items():
            point.current[name], point.trial[name] = means(pairs[first : first + step])
        yield point
