"""Percentiles as numpy gives them, for commands that need not wait for numpy to load."""

from collections.abc import Iterable


def percentiles(values: Iterable[float], percents: Iterable[float]) -> list[float]:
    """Each lies on the straight line between the two values nearest to it. Needs a value."""
    ordered = sorted(values)
    last = len(ordered) - 1
    found = []
    for percent in percents:
        place, part = divmod(last * percent / 100, 1)
        below, above = ordered[int(place)], ordered[min(int(place) + 1, last)]
        found.append(below + (above - below) * part)
    return found
