"""A matcher process's part in an experiment: it publishes its sheets, and guards on everyone's.

Sheets go out after the commit that holds them, and not in it, so that no fault of this topic can
stop matching. Each holds a slice's whole sums so far, so a repeat changes nothing. Whichever
process first sees a guard broken publishes a stop. One that cannot read or write the topic cannot
guard, and stays on the current settings.
"""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, Producer

from evenmatch.experiments.alternation import Clearance, publish_sec
from evenmatch.experiments.arms import arms_of
from evenmatch.experiments.guard import WINDOWS, broken_guard
from evenmatch.experiments.sheets import Findings, Stop, encode, name_of, read_published
from evenmatch.schemas.errors import EvenmatchError, SettingsError, StateError
from evenmatch.schemas.experiment import Experiment
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import SettingsVersion
from evenmatch.streams.cluster.connection import IN_ORDER_WITH_REPEATS
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.reader import Reader

log = logging.getLogger("evenmatch.experiment")

# Matching waits this long to learn whether the trial has been stopped, and then goes on without it.
LOAD_SEC = 5.0
RETRY_SEC = 30.0
# A failed write is tried again well within this. If it is not, its partition has moved away.
FAILURE_HELD_SEC = 120.0
_LOAD_WAIT_SEC = 0.01
_RECORDS_PER_READ = 5000


class ExperimentFeed:
    """It opens no connection until there is an experiment."""

    def __init__(self, own: Settings, cluster: Cluster, group: str) -> None:
        self._own, self._cluster, self._group = own, cluster, group
        self._topic = Topics(own.kafka).experiments
        self._experiment: Experiment | None = None
        self._findings = Findings()
        self._reader: Reader | None = None
        self._producer: Producer | None = None
        self._position = self._end = 0
        self._retry_at = self._judge_at = -inf
        self._write_failed_at = -inf
        self._has_news = self._owes_stop = False

    def clearance(self, experiment: Experiment | None) -> Clearance:
        if experiment is None or experiment != self._experiment:
            return "hold"
        if self._findings.stop is not None:
            return "stop"
        return "go" if self._has_read_all() and self._can_write() else "hold"

    def poll(self, newest: SettingsVersion) -> None:
        if self._producer is not None:
            self._producer.poll(0)
        experiment = newest.experiment
        if experiment != self._experiment:
            self._follow(newest)
        if experiment is None:
            return
        if self._findings.stop is not None or self._cluster.now() >= experiment.ends_at:
            self._stop_reading()
        else:
            self._read(name_of(experiment))
        if self._cluster.monotonic() >= self._judge_at and (self._has_news or self._owes_stop):
            self._judge_at = self._cluster.monotonic() + publish_sec(experiment)
            self._judge(experiment)

    def publish(
        self, records: Iterable[tuple[str, bytes]], confirm: Callable[[str, bytes], None]
    ) -> None:
        """Never waits. Send again whatever is not confirmed."""

        def delivered(error: KafkaError | None, message: Message) -> None:
            self._note_write(error)
            if error is None:
                confirm((message.key() or b"").decode(), message.value() or b"")

        for key, value in records:
            try:
                if self._producer is None:
                    self._producer = self._cluster.producer(IN_ORDER_WITH_REPEATS)
                self._producer.produce(self._topic, value, key, 0, on_delivery=delivered)
            except (KafkaException, BufferError) as error:
                self._note_write(error)

    def close(self) -> None:
        self._stop_reading()
        if self._producer is not None:
            self._producer.purge()  # The partition's next owner sends them again.

    def _follow(self, version: SettingsVersion) -> None:
        self._stop_reading()
        self._experiment, self._findings = version.experiment, Findings()
        self._retry_at, self._owes_stop = -inf, False
        if version.experiment is not None:
            try:
                arms_of(version, self._own)
            except SettingsError as error:
                self._stop(version.experiment, f"a matcher cannot run it, because {error}")

    def _has_read_all(self) -> bool:
        return self._reader is not None and self._position >= self._end

    def _read(self, name: str) -> None:
        now = self._cluster.monotonic()
        try:
            if self._reader is not None:
                self._take(self._reader, name, 0.0)
            elif now >= self._retry_at:
                self._cluster.describe(self._topic)
                self._position, self._end = 0, self._cluster.offsets(self._topic, [0], "stable")[0]
                self._reader = reader = Reader(self._cluster, self._topic, self._group)
                reader.start(0, OFFSET_BEGINNING)
                while not self._has_read_all() and self._cluster.monotonic() < now + LOAD_SEC:
                    self._take(reader, name, _LOAD_WAIT_SEC)
        except (KafkaException, EvenmatchError) as error:
            self._stop_reading()
            self._retry_at = now + RETRY_SEC
            self._say_unguarded("Read", error)

    def _take(self, reader: Reader, name: str, wait_sec: float) -> None:
        fetched = reader.read(_RECORDS_PER_READ, wait_sec).get(0)
        if fetched is None:
            return
        if fetched.error is not None:
            raise KafkaException(fetched.error)
        self._position, key_start = fetched.position, f"{name}/".encode()
        was_stopped, slices = self._findings.stop is not None, self._findings.slices
        for message in fetched.messages:
            if (message.key() or b"").startswith(key_start):
                with suppress(StateError):  # The guard can do without one, and a report says so.
                    self._findings.add(read_published(message.key(), message.value() or b""))
                    self._has_news = True
        for number in sorted(slices)[: -WINDOWS[-1]]:
            del slices[number]
        if self._findings.stop is not None and not was_stopped:
            log.warning("the experiment has stopped", extra={"cause": self._findings.stop.reason})

    def _judge(self, experiment: Experiment) -> None:
        self._has_news = False
        is_in_doubt = self._findings.stop is None and self._has_read_all()
        if is_in_doubt and (reason := broken_guard(experiment, self._findings)):
            self._stop(experiment, reason)
        if self._owes_stop and (stop := self._findings.stop):
            self.publish([(stop.key, encode(stop))], self._confirm_stop)

    def _stop(self, experiment: Experiment, reason: str) -> None:
        self._findings.stop = Stop(name_of(experiment), self._cluster.now(), reason)
        self._owes_stop = True
        log.warning("stopping the experiment", extra={"experiment": experiment.id, "cause": reason})

    def _confirm_stop(self, key: str, value: bytes) -> None:
        if self._findings.stop is not None and key == self._findings.stop.key:
            self._owes_stop = False

    def _note_write(self, error: object) -> None:
        if error is not None and self._can_write():
            self._say_unguarded("Write", error)
        self._write_failed_at = -inf if error is None else self._cluster.monotonic()

    def _can_write(self) -> bool:
        return self._cluster.monotonic() > self._write_failed_at + FAILURE_HELD_SEC

    def _say_unguarded(self, right: str, error: object) -> None:
        cause = f"it needs the topic {self._topic}, and the right {right} on it: {error}"
        log.error("cannot guard the experiment, so not running its trial", extra={"cause": cause})

    def _stop_reading(self) -> None:
        if self._reader is not None:
            self._reader.close()
        self._reader = None
