"""Runs spread over processes, with their progress."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from functools import partial
from typing import Any

from evenmatch.sim.measures import Measures
from evenmatch.sim.run import Progress

REPORT_EVERY_SEC = 0.2

Job = Callable[[Progress], Measures]


def run_all(jobs: Sequence[Job], processes: int, progress: Progress) -> list[Measures]:
    """Each job's measures, in order. `progress` gets the share of the whole that is done."""
    if min(processes, len(jobs)) == 1:

        def report(done: int, share: float) -> None:
            progress((done + share) / len(jobs))

        return [job(partial(report, done)) for done, job in enumerate(jobs)]
    context = multiprocessing.get_context("spawn")
    shares, stopping = context.RawArray("d", len(jobs)), context.RawValue("b", 0)
    workers = min(processes, len(jobs))
    with ProcessPoolExecutor(workers, context, _join, (shares, stopping)) as pool:
        try:
            futures = [pool.submit(_work, job, place) for place, job in enumerate(jobs)]
            while wait(futures, REPORT_EVERY_SEC).not_done:
                progress(sum(shares) / len(jobs))
            return [future.result() for future in futures]
        finally:
            stopping.value = 1
            pool.shutdown(cancel_futures=True)


_shared: list[Any] = []  # in a worker: each job's share done, and whether to stop


def _join(*shared: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent says when to stop
    _shared[:] = shared
    parent = multiprocessing.parent_process()
    assert parent

    def leave_with_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _work(job: Job, place: int) -> Measures:
    shares, stopping = _shared

    def progress(share: float) -> None:
        if stopping.value:
            raise InterruptedError
        shares[place] = share

    return job(progress)
