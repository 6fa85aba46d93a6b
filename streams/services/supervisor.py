"""Runs services until a signal or a failure: one in this process, or several in one each."""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from threading import Lock

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.topic_guard import TopicGuard
from evenmatch.streams.cluster.topics import ensure_topics, give_compaction_a_deadline
from evenmatch.streams.monitoring import health, logs
from evenmatch.streams.monitoring.health import Report
from evenmatch.streams.services.worker import Options, Worker
from evenmatch.streams.wire.schema_topic import publish_schemas

log = logging.getLogger("evenmatch.run")

# Past this a service is cut off, which is as safe as any crash but slower to take over from.
STOP_SEC = 15.0
ORPHAN_STOP_SEC = 2.0
REPORT_INTERVAL_SEC = 0.25


class _StopSignal:
    """A plain flag: a signal handler must not take a lock that the code it interrupts may hold."""

    def __init__(self) -> None:
        self.received = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._receive)

    def _receive(self, *_: object) -> None:
        self.received = True


class _Child:
    """A `Worker` in a process of its own, which sends its reports and its failure up a pipe."""

    def __init__(self, name: str, settings: Settings, options: Options) -> None:
        self.failure: BaseException | None = None
        self._report = Report(False, time.monotonic(), [])
        self._stopped = False
        self._reading = Lock()
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_child, args=(name, settings, options, theirs))
        self._process.start()
        theirs.close()

    def report(self) -> Report:
        with self._reading, suppress(EOFError, OSError):
            while self._pipe.poll():
                news = self._pipe.recv()
                if isinstance(news, Report):
                    self._report = news
                else:
                    self.failure = EvenmatchError(news)
        return self._report

    def stop(self) -> None:
        self._stopped = True
        self._process.terminate()

    def wait(self, seconds: float) -> bool:
        self._process.join(seconds)
        code = self._process.exitcode
        self.report()
        # A child that is stopped as it starts has no signal handler yet.
        clean = code == 0 or (self._stopped and code == -signal.SIGTERM)
        if code is not None and not clean and self.failure is None:
            how = f"by signal {-code}" if code < 0 else f"with exit code {code}"
            self.failure = EvenmatchError(f"its process ended {how}")
        return code is not None

    def kill(self) -> None:
        self._process.kill()


def supervise(
    names: Sequence[str], settings: Settings, options: Options, http: tuple[str, int] | None
) -> None:
    """Returns after a clean stop. Raises EvenmatchError if a service ends by itself."""
    logs.configure(names[0] if len(names) == 1 else "run", options.log_level, options.json_logs)
    starting = Report(False, time.monotonic(), [])
    workers: dict[str, Worker | _Child] = {}

    def reports() -> dict[str, Report]:
        if stop is not None and (stop.received or not guard.hears_kafka):
            return {name: each.report()._replace(ready=False) for name, each in workers.items()}
        return {name: workers[name].report() if name in workers else starting for name in names}

    stop = None
    if http is not None:
        health.serve(*http, reports)
    topics = ensure_topics(settings.kafka)
    if "allocator" in names:  # Second, since it takes its partition count from `lobbies`.
        topics |= ensure_topics(settings.kafka, ["allocator-changelog"])
    give_compaction_a_deadline(settings.kafka)
    guard = TopicGuard(settings.kafka, topics)
    publish_schemas(settings.kafka)

    stop = _StopSignal()
    kind = Worker if len(names) == 1 else _Child
    try:
        for name in names:
            workers[name] = kind(name, settings, options)
        log.info("starting", extra={"services": list(names), "brokers": settings.kafka.brokers})
        announced = False
        while not stop.received and not any(each.wait(0.03) for each in workers.values()):
            guard.check()
            if not announced and all(report.ready for report in reports().values()):
                announced = True
                log.info("ready")
        ended = [] if stop.received else [name for name in names if workers[name].wait(0)]
    finally:
        _stop_all(workers)
    for name in [*ended, *names]:
        if name in ended or workers[name].failure is not None:
            raise EvenmatchError(f"the {name} service failed: {_cause(workers[name].failure)}")
    log.info("stopped")


def _stop_all(workers: dict[str, Worker | _Child]) -> None:
    deadline = time.monotonic() + STOP_SEC
    for worker in workers.values():
        worker.stop()
    for name, worker in workers.items():
        while not worker.wait(REPORT_INTERVAL_SEC):
            if time.monotonic() > deadline:
                log.warning("did not stop in time; cutting it off", extra={"which": name})
                worker.kill()
                break


def _cause(failure: BaseException | None) -> str:
    if failure is None:
        return "it stopped without being asked to"
    if isinstance(failure, EvenmatchError):
        return str(failure)
    log.error("internal error", exc_info=failure)
    return f"{type(failure).__name__}: {failure}"


def _child(name: str, settings: Settings, options: Options, parent: Connection) -> None:
    stop = _StopSignal()
    logs.configure(name, options.log_level, options.json_logs)
    worker = Worker(name, settings, options)
    try:
        while not worker.wait(REPORT_INTERVAL_SEC):
            if stop.received:
                worker.stop()
            parent.send(worker.report())
        if worker.failure is not None:
            parent.send(_cause(worker.failure))
    except OSError:  # The pipe broke: the parent is gone.
        worker.stop()
        worker.wait(ORPHAN_STOP_SEC)
    os._exit(0 if worker.failure is None else 1)
