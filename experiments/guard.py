"""Tells when the trial is doing so much harm that it must stop, in any one queue.

It judges the last few slices as well as the last many, so harm that comes only at night is not lost
among the day's players. It is asked again every few seconds for weeks, so it wants far more than a
report does before it rules out chance.
"""

from collections.abc import Iterator
from math import exp, sqrt

from evenmatch.experiments.sheets import Findings, Sums, add_to
from evenmatch.schemas.experiment import Experiment
from evenmatch.schemas.records import Arm

# How many of the newest slices are judged together. Any three in a row hold both arms.
WINDOWS = (3, 6, 12, 24, 48, 96)
LEAST_TICKETS = 20
# Tickets end by the lobby, so it takes about this many to tell what one on its own would.
TICKETS_PER_OBSERVATION = 3
DEVIATIONS = 4.0
# One rush of players can halve a slice's waits. Over fewer slices of trial than this, the harm
# must be so many times the guard.
FEW_SLICES = 3
GUARD_OVER_FEW = 1.5
# Less harm than this stops nothing, whatever it is a multiple of.
LEAST_LONGER_SEC = 1.0
LEAST_MORE_LOST = 0.05


def broken_guard(experiment: Experiment, findings: Findings) -> str | None:
    """Why the trial must stop, if it must."""
    for trials, by_queue in _windows(experiment, findings):
        guard = experiment.guard * (GUARD_OVER_FEW if trials < FEW_SLICES else 1.0)
        for queue, sums in sorted(by_queue.items()):
            current, trial = sums["current"], sums["trial"]
            if harm := _longer_waits(current, trial, guard) or _more_lost(current, trial, guard):
                return f"in queue {queue!r:.100}, {harm} (the guard is {experiment.guard:g} times)"
    return None


def _windows(
    experiment: Experiment, findings: Findings
) -> Iterator[tuple[int, dict[str, dict[Arm, Sums]]]]:
    """For each window, how many slices of trial it has, and its sums by queue and arm."""
    newest = max(findings.slices, default=0)
    by_queue: dict[str, dict[Arm, Sums]] = {}
    trials = 0
    for number in range(newest, max(newest - WINDOWS[-1], -1), -1):
        arm = experiment.arm_of(number)
        trials += arm == "trial" and number in findings.slices
        for sheet in findings.sheets_of(number):
            for queue, figures in sheet.queues.items():
                sums = by_queue.setdefault(queue, {"current": {}, "trial": {}})[arm]
                for figure, (total, count) in figures.items():
                    add_to(sums, figure, total, count)
        if newest - number + 1 in WINDOWS or number == 0:
            yield trials, by_queue


def _longer_waits(current: Sums, trial: Sums, guard: float) -> str | None:
    """By Little's law, the mean wait is all the time spent waiting over the tickets that came."""
    (usual_sec, usual_tickets), (waited_sec, tickets) = (
        sums.get("waiting", (0.0, 0.0)) for sums in (current, trial)
    )
    if (chance := _chance(usual_tickets, tickets)) is None:
        return None
    usual, wait = usual_sec / usual_tickets, waited_sec / tickets
    if wait < max(usual * guard, usual * exp(chance), usual + LEAST_LONGER_SEC):
        return None
    return f"tickets waited {wait:.1f} s under the trial, against {usual:.1f} s"


def _more_lost(current: Sums, trial: Sums, guard: float) -> str | None:
    (usual_lost, usual_tickets), (lost, tickets) = map(_lost, (current, trial))
    if (chance := _chance(usual_tickets, tickets)) is None:
        return None
    usual, share = usual_lost / usual_tickets, lost / tickets
    both = (usual_lost + lost) / (usual_tickets + tickets)
    if share < max(usual * guard, usual + max(chance * sqrt(both * (1 - both)), LEAST_MORE_LOST)):
        return None
    return f"{share:.0%} of tickets expired or were rejected under the trial, against {usual:.0%}"


def _lost(sums: Sums) -> tuple[float, float]:
    (expired, tickets), (rejected, _) = (sums.get(n, (0.0, 0.0)) for n in ("expired", "rejected"))
    return expired + rejected, tickets


def _chance(tickets: float, others: float) -> float | None:
    """The most that chance parts the arms' means by, in one ticket's standard deviations."""
    if min(tickets, others) < LEAST_TICKETS:
        return None
    return DEVIATIONS * sqrt(TICKETS_PER_OBSERVATION * (1 / tickets + 1 / others))
