"""What one game does to a rank, and what a refund takes back. All in points."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence

from evenmatch.skill.ratings.rank.standing import STEP, Standing, Step

WIN_POINTS = 20
# Each game closes this share of the gap to the hidden rating. So points that the hidden rating does
# not back, as from a shield, are soon gone: one division above it, a win pays the least.
PULL = 0.2
# One game can move a newcomer's hidden rating far, and anyone's where divisions are narrow. The
# rank keeps pace with what is beyond half a division, as far as that closes the gap.
LEAP_POINTS = 50
# Someone who always joins late risks nothing, so such games lift a rank only this far above the
# hidden rating.
JOINED_LEAD = 2 * WIN_POINTS
# After this many more games, the pull has left nothing of a step but what the hidden rating did.
REMEMBERED_STEPS = 32
_LARGEST_STEP = 32_767  # that can be stored


def base_steps(ranks: Sequence[int]) -> list[int]:
    """For each team, by the teams that it beat less those that beat it. Only a draw gives 0."""
    ordered, steps = sorted(ranks), []
    for rank in ranks:
        lead = len(ranks) - bisect_right(ordered, rank) - bisect_left(ordered, rank)
        points = max(round(WIN_POINTS * abs(lead) / (len(ranks) - 1)), 1) if lead else 0
        steps.append(points if lead > 0 else -points)
    return steps


def pull_on(base: int, gap: int, hidden_change: int, has_left: bool) -> int:
    """`gap` is how far the hidden rating is now above the rank. A win gains, and a loss loses."""
    up: int = max(min(hidden_change, gap) - LEAP_POINTS, 0)
    down: int = min(max(hidden_change, gap) + LEAP_POINTS, 0)
    pull: int = up + down + round(PULL * (gap - up - down))
    if has_left:
        return min(pull, 0)
    if base > 0:
        return max(pull, 1 - base)
    return min(pull, -1 - base) if base else pull


def remember_step(
    standing: Standing, serial: int, change: int, hidden_change: int, dodged: float
) -> None:
    step = STEP.pack(serial, _storable(change), _storable(hidden_change), dodged)
    standing.steps = standing.steps[-(REMEMBERED_STEPS - 1) * len(step) :] + step


def _storable(points: int) -> int:
    return max(-_LARGEST_STEP, min(points, _LARGEST_STEP))


def still_felt(steps: Iterable[Step], serials: Collection[int], hidden_refund: int) -> int:
    """The points to add to a rank, so that it is about where it would be without these matches.

    `hidden_refund` is how far the refund moved the total at which the hidden rating belongs. The
    rank moves with that, and by what the matches gave beyond it, which later pulls have worn down.
    """
    beyond, given = 0.0, 0
    for step in steps:
        if step.serial in serials:
            beyond += step.change - step.hidden_change
            given += step.change
        else:
            beyond *= 1 - PULL
    least, most = min(0, hidden_refund, -given), max(0, hidden_refund, -given)
    return max(least, min(hidden_refund - round(beyond), most))
