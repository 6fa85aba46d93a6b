"""Says, in the log and in a metric, where `target_wait_sec` cannot be met."""

import logging
from collections.abc import Sequence

from evenmatch.matcher.core import Matcher
from evenmatch.streams.monitoring import metrics

log = logging.getLogger("evenmatch.matcher")


class MissedTargets:
    def __init__(self) -> None:
        self._reported: set[tuple[str, str]] = set()

    def report(self, matchers: Sequence[Matcher]) -> None:
        missed = {key: miss for each in matchers for key, miss in each.missed_targets().items()}
        if missed.keys() == self._reported:
            return
        for pool, queue in sorted(missed.keys() - self._reported):
            miss = missed[pool, queue]
            where = {"pool": pool, "queue": queue, "mean_wait_sec": round(miss.mean_wait_sec, 1)}
            log.warning("target_wait_sec is not met: %s", miss.cause, extra=where)
        self._reported = set(missed)
        metrics.MISSED_TARGETS.set(len(missed))
