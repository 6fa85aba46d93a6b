"""The figures that a report compares, and what can be said of one."""

from collections.abc import Sequence
from math import ceil
from typing import Literal, NamedTuple

from msgspec import Struct

from evenmatch.experiments.intervals import (
    Interval,
    Pair,
    interval,
    means,
    pairs_needed,
    share_interval,
)

Unit = Literal["seconds", "points", "share"]
Verdict = Literal["lower", "higher", "alike", "undecided", "no_data"]

LEAST_PAIRS = 5
# The least difference that is worth telling: this share of a wait or a cost, and at least so much.
TELLING_SHARE = 0.05
LEAST_TELLING: dict[Unit, float] = {"seconds": 0.1, "points": 0.5, "share": 0.01}
_UNIT_NAMES: dict[Unit, str] = {"seconds": "s", "points": "points", "share": "percentage points"}


class Figure(NamedTuple):
    label: str
    unit: Unit
    # What to say when there is nothing to compare.
    lacking: str


FIGURES = {
    "wait": Figure("Mean wait", "seconds", "No one has been seated."),
    "expired": Figure("Expired", "share", "No ticket has expired."),
    "cancelled": Figure("Cancelled", "share", "No ticket has been cancelled."),
    "rejected": Figure("Rejected", "share", "No ticket has been rejected."),
    "cost": Figure("Lobby cost", "points", "No lobby has had a cost."),
    "lopsided": Figure(
        "Lopsided results",
        "share",
        "None is known. It takes results with their `lobby_id` and scores.",
    ),
    "leavers": Figure("Leavers", "share", "No `leave` or result has named a leaver."),
    "again": Figure("Queue again", "share", "No one has queued again."),
}


class Comparison(Struct, frozen=True):
    """`low` and `high` bound the trial less the current. Shares are from 0 to 1."""

    name: str
    label: str
    unit: Unit
    current: float | None
    trial: float | None
    pairs: int
    verdict: Verdict
    words: str
    low: float | None = None
    high: float | None = None
    # While it is undecided: about how much longer the experiment must run.
    more_sec: float | None = None


class Outlook(NamedTuple):
    """What the time that a verdict may take depends on."""

    pair_sec: float
    # Until the next pair that will count for this figure can be had, beyond its own length.
    delay_sec: float
    pairs_passed: int
    # None once the experiment has ended.
    left_sec: float | None


def has_anything(pairs: Sequence[Pair]) -> bool:
    return any(total for pair in pairs for total, _ in pair)


def compare(name: str, pairs: Sequence[Pair], confidence: float, outlook: Outlook) -> Comparison:
    figure = FIGURES[name]
    current, trial = means(pairs)
    whole = sum(all(count > 0 for _, count in pair) for pair in pairs)
    known = (name, figure.label, figure.unit, current, trial, whole)
    if outlook.pairs_passed >= LEAST_PAIRS and not has_anything(pairs):
        return Comparison(*known, "no_data", figure.lacking)
    # In a thin queue, some pairs pass with nothing to count.
    sec_per_pair = outlook.pair_sec * (outlook.pairs_passed + 1) / (whole + 1)
    if whole < LEAST_PAIRS or current is None or trial is None:
        more_sec = (LEAST_PAIRS - whole) * sec_per_pair + outlook.delay_sec
        why = f"A verdict needs {LEAST_PAIRS} pairs of slices, and this has {whole}."
        words = f"{why} {_time_needed('That takes at least', more_sec, outlook)}"
        return Comparison(*known, "undecided", words, more_sec=outlook.left_sec and more_sec)
    find = share_interval if figure.unit == "share" else interval
    found = find([pair for pair in pairs if pair[0][1] or pair[1][1]], confidence)
    relative = 0.0 if figure.unit == "share" else TELLING_SHARE * abs(current)
    telling = max(relative, LEAST_TELLING[figure.unit])
    if decided := _decide(found, telling, figure.unit):
        return Comparison(*known, *decided, found.low, found.high)
    sought = max(abs(trial - current), telling)
    more_pairs = max(ceil(pairs_needed(found.deviation, sought, confidence)) - whole, 1)
    more_sec = more_pairs * sec_per_pair
    lower, higher = amount(found.low, figure.unit), _size(found.high, figure.unit)
    why = f"The trial may be up to {lower} lower, or {higher} higher."
    need = f"Telling a difference of {amount(sought, figure.unit)} may take"
    words = f"{why} {_time_needed(need, more_sec, outlook)}"
    more = outlook.left_sec and more_sec
    return Comparison(*known, "undecided", words, found.low, found.high, more)


def amount(value: float, unit: Unit) -> str:
    """The size of a difference."""
    return f"{_size(value, unit)} {_UNIT_NAMES[unit]}"


def duration(seconds: float) -> str:
    for unit, unit_sec in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * unit_sec:
            return f"{seconds / unit_sec:,.0f} {unit}"
    return f"{seconds:.3g} s"


def _size(value: float, unit: Unit) -> str:
    size = abs(value) * (100 if unit == "share" else 1)
    return f"{size:,.{1 if size >= 0.095 else 2}f}"


def _decide(found: Interval, telling: float, unit: Unit) -> tuple[Verdict, str] | None:
    nearest, furthest = sorted((found.low, found.high), key=abs)
    least, most = _size(nearest, unit), amount(furthest, unit)
    if found.low > 0:
        return "higher", f"Higher under the trial, by between {least} and {most}."
    if found.high < 0:
        return "lower", f"Lower under the trial, by between {least} and {most}."
    if max(-found.low, found.high) <= telling:
        return "alike", f"Alike: they differ by at most {most}."
    return None


def _time_needed(need: str, more_sec: float, outlook: Outlook) -> str:
    if outlook.left_sec is None:
        return "It ended too soon."
    beyond = ", which is more than it has left" * (more_sec > outlook.left_sec)
    return f"{need} another {duration(more_sec)}{beyond}."
