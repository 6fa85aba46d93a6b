"""The virtual clock: it jumps to the next moment at which anything can happen."""

from math import ceil, inf

from evenmatch.matcher.core import Matcher

# How often a matcher that always has work to do is swept.
SWEEP_SEC = 1.0


def next_moment(matcher: Matcher, now: float, next_record_at: float = inf) -> float:
    """When the next record arrives or the next sweep is due. Infinite if neither ever will be."""
    due = matcher.next_due()
    if due is None:
        return next_record_at
    return min(next_record_at, due if due > now else now + SWEEP_SEC)


def next_whole_second(matcher: Matcher, now: float, next_record_at: float = inf) -> float:
    """As `next_moment`, for a long run, which saves sweeps by taking a second at a time."""
    moment = next_moment(matcher, now, next_record_at)
    return inf if moment == inf else max(now + 1, float(ceil(moment)))
