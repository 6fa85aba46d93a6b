"""One service, run in a thread, so that the main thread stays free for signals and reports."""

import gc
import logging
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from threading import Event, Thread
from typing import NamedTuple, Protocol

from prometheus_client import PROCESS_COLLECTOR, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from evenmatch.kernel import is_in_use
from evenmatch.schemas.settings import Settings
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.loop import Loop
from evenmatch.streams.loop.service import Service
from evenmatch.streams.monitoring import metrics
from evenmatch.streams.monitoring.health import Report

log = logging.getLogger("evenmatch.run")


class Guest(Protocol):
    """A service from a layer above this one."""

    def run(self, stop: Event) -> None: ...

    def report(self) -> Report: ...


class Options(NamedTuple):
    log_level: str = "info"
    json_logs: bool = True
    accept_loss: bool = False
    guests: Mapping[str, Callable[[Settings], Guest]] = {}


class Worker:
    def __init__(self, name: str, settings: Settings, options: Options) -> None:
        self.failure: BaseException | None = None
        self._stop = Event()
        began = time.monotonic()
        self._report: Callable[[], Report] = lambda: Report(False, began, [])
        self._thread = Thread(target=self._run, args=(name, settings, options), daemon=True)
        self._thread.start()

    def report(self) -> Report:
        report = self._report()
        return report._replace(metrics=[*report.metrics, *PROCESS_COLLECTOR.collect()])

    def stop(self) -> None:
        self._stop.set()

    def wait(self, seconds: float) -> bool:
        """True once the service has ended."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def kill(self) -> None:
        """The thread ends with the process. Where it was stuck may help to find out why."""
        if frame := sys._current_frames().get(self._thread.ident or 0):
            where = "".join(traceback.format_stack(frame, limit=4))
            log.warning("stuck", extra={"where": where})

    def _run(self, name: str, settings: Settings, options: Options) -> None:
        try:
            if name in options.guests:
                guest = options.guests[name](settings)
                self._report = guest.report
                collect_garbage_rarely()
                guest.run(self._stop)
            elif name == "form":
                self._run_form(settings)
            else:
                self._run_loop(name, settings, options)
        except BaseException as failure:
            self.failure = failure

    def _run_loop(self, name: str, settings: Settings, options: Options) -> None:
        cluster = Cluster(settings.kafka)
        service, is_fit = _open_service(name, settings, cluster)
        loop = Loop(service, settings, cluster, options.accept_loss)
        own = metrics.OF_SERVICE[name]
        self._report = lambda: Report(
            loop.ready and is_fit(), loop.turned_at, [*metrics.LOOP.collect(), *own.collect()]
        )
        collect_garbage_rarely()
        loop.run(self._stop)

    def _run_form(self, settings: Settings) -> None:
        from evenmatch.streams.services.form.service import FormService

        service = FormService(settings)

        def report() -> Report:
            stats = service.stats
            families: list[Metric] = [
                CounterMetricFamily("evenmatch_dead_letters", "Dead letters.", stats.dead_letters),
                CounterMetricFamily("evenmatch_forwarded", "Records moved.", stats.forwarded),
                CounterMetricFamily("evenmatch_samples", "Samples read.", stats.samples),
                CounterMetricFamily("evenmatch_late_samples", "Samples too late.", stats.late),
                CounterMetricFamily("evenmatch_forms", "Forms published.", stats.forms),
                GaugeMetricFamily("evenmatch_live_players", "Players in memory.", stats.players),
                GaugeMetricFamily("evenmatch_partitions", "Partitions owned.", stats.partitions),
            ]
            return Report(service.ready.is_set(), stats.last_beat, families)

        self._report = report
        collect_garbage_rarely()
        service.run(self._stop)


def open_loop(name: str, settings: Settings, cluster: Cluster, accept_loss: bool = False) -> Loop:
    return Loop(_open_service(name, settings, cluster)[0], settings, cluster, accept_loss)


def _open_service(
    name: str, settings: Settings, cluster: Cluster
) -> tuple[Service, Callable[[], bool]]:
    """The service, and what else must hold for it to be ready.

    Imports only the one that is asked for, which keeps a restart quick.
    """
    if name == "matcher":
        from evenmatch.streams.services.matcher import MatcherService

        if not is_in_use():
            log.warning("running without the kernel, which is slower")
        return MatcherService(settings, cluster), lambda: True
    if name == "allocator":
        from evenmatch.streams.services.allocator.caller import Caller
        from evenmatch.streams.services.allocator.service import AllocatorService
        from evenmatch.streams.services.allocator.settled import SettledLobbies

        assert settings.allocator is not None  # `run` has checked.
        calls = Caller(settings.allocator)
        settled = SettledLobbies(settings, settings.allocator.give_up_sec)
        allocator = AllocatorService(settings, calls, settled)
        return allocator, lambda: allocator.is_asking
    from evenmatch.streams.services.ratings import RatingsService

    return RatingsService(settings, cluster), lambda: True


def collect_garbage_rarely() -> None:
    """At its default pace the collector walks a batch's records, and the pool, over and over."""
    gc.freeze()
    gc.set_threshold(200_000, 10, 10)
