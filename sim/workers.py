"""Runs spread over processes, with their progress."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from evenmatch.sim.measures import Measures

REPORT_EVERY_SEC = 0.2

Progress = Callable[[float], None]
Job = Callable[[Progress], Measures]


def run_all(jobs: Sequence[Job], processes: int, progress: Progress) -> list[Measures]:
    """Each job's measures, in order. `progress` gets the share of the whole that is done."""
    workers = min(processes, len(jobs))
    if workers > 1:
        return _in_workers(jobs, workers, progress)

    def report(done: int, share: float) -> None:
        progress((done + share) / len(jobs))

    return [_run(jobs, place, partial(report, place)) for place in range(len(jobs))]


def _run(jobs: Sequence[Job], place: int, progress: Progress) -> Measures:
    if place:
        gc.collect()  # An earlier run's world is held by cycles, and may be large.
    return jobs[place](progress)


def _in_workers(jobs: Sequence[Job], workers: int, progress: Progress) -> list[Measures]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor, wait

    # A forked worker need not import evenmatch again, nor be sent a recording's tickets.
    context = multiprocessing.get_context("fork" if _is_safe_to_fork() else "spawn")
    shares, stopping = context.RawArray("d", len(jobs)), context.RawValue("b", 0)
    with ProcessPoolExecutor(workers, context, _join, (jobs, shares, stopping)) as pool:
        try:
            futures = [pool.submit(_work, place) for place in range(len(jobs))]
            while wait(futures, REPORT_EVERY_SEC).not_done:
                progress(sum(shares) / len(jobs))
            return [future.result() for future in futures]
        finally:
            stopping.value = 1
            pool.shutdown(cancel_futures=True)


def _is_safe_to_fork() -> bool:
    """Only on Linux, and with no other thread, whose locks the copy would find held for ever."""
    try:
        return len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


_shared: list[Any] = []  # in a worker: the jobs, each one's share done, and whether to stop


def _join(*shared: Any) -> None:
    from multiprocessing import parent_process

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent says when to stop
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _shared[:] = shared
    parent = parent_process()
    assert parent

    def leave_with_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _work(place: int) -> Measures:
    jobs, shares, stopping = _shared

    def progress(share: float) -> None:
        if stopping.value:
            raise InterruptedError
        shares[place] = share

    return _run(jobs, place, progress)
