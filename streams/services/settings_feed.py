"""How services learn of live settings, and when each partition takes a version up.

The `settings` topic is a log of claims. Each names the version that it wants to be, and the first
claim to the next number wins, so all readers agree with no lock.

A partition takes a version up before its first record that is stamped after the version, or as soon
as it has no backlog. The version goes into its changelog in that same transaction, so whoever
restores the partition goes on under the very settings that it had.
"""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import takewhile
from math import inf
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message

from evenmatch.experiments.arms import Arms, arms_of
from evenmatch.schemas.errors import EvenmatchError, SettingsError, StateError
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import SettingsVersion, changes
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.monitoring import metrics

log = logging.getLogger("evenmatch.settings")

VERSION_KEY = "\0settings"
LOOK_SEC = 0.5
# A broker logs every refusal.
DENIED_LOOK_SEC = 30.0
_ANSWER_SEC = 10.0
_RECORDS_PER_READ = 1000
_LOAD_WAIT_SEC = 0.01
_CHANGES_LOGGED = 20


def add_claims(versions: list[SettingsVersion], claims: Iterable[Message]) -> list[Message]:
    """Appends the claims that win, and returns their records."""
    winners = []
    for message in claims:
        try:
            claim = SettingsVersion.decode(message.value() or b"")
        except StateError as error:
            log.warning("skipped", extra={"topic": message.topic(), "cause": str(error)})
            continue
        if claim.version == len(versions) + 1:
            versions.append(claim)
            winners.append(message)
    return winners


class SettingsFeed:
    """Follows the topic once it exists. A service that may not read it says so, and goes on."""

    def __init__(self, own: Settings, cluster: Cluster, group: str, quiet: bool = False) -> None:
        self.newest = own
        self.versions: list[SettingsVersion] = []
        self.loaded = False
        self._own, self._cluster, self._group = own, cluster, group
        self._topic = Topics(own.kafka).settings
        self._reader: Reader | None = None
        self._topic_id: str | None = None
        self._asked: Future[Any] | None = None
        self._look_at = -inf
        self._end = 0
        self._denied, self._quiet = False, quiet

    def poll(self, partitions: Sequence["InForce"]) -> None:
        """Offers the partitions what is new. Never waits once loaded."""
        if self.loaded or self._reader is None:
            self._look()
        if self._reader is not None:
            self._read(self._reader)
        if self.versions:
            for partition in partitions:
                partition.offer(self.versions)
        metrics.SETTINGS_VERSION.set(min((each.version or 0 for each in partitions), default=0))

    def restore(self, entries: Mapping[str, bytes]) -> "InForce":
        partition = InForce(self._own, entries)
        partition.offer(self.versions)
        return partition

    def close(self) -> None:
        if self._reader is not None:
            self._reader.close()
        self._reader = self._topic_id = None

    def _look(self) -> None:
        try:
            topic_id = self._ask() if self.loaded else self._cluster.describe(self._topic).id
            if topic_id not in (None, self._topic_id):
                self._start(topic_id)
        except KafkaException as error:
            if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                # Whether the topic exists is hidden too, and most likely nobody wants it.
                self._do_without("Describe", logging.DEBUG if self._denied else logging.INFO)
            elif error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                self.loaded = True
            elif not self.loaded:
                raise

    def _ask(self) -> str | None:
        """The topic's id, if an answer has come since the last call."""
        asked, now = self._asked, self._cluster.monotonic()
        if asked is not None and asked.done():
            self._asked = None
            return str(asked.result().topic_id)
        if now >= self._look_at + (0 if asked is None else _ANSWER_SEC):
            self._look_at = now + LOOK_SEC
            self._asked = self._cluster.ask_description(self._topic)
        return None

    def _start(self, topic_id: str | None) -> None:
        if not self.loaded:
            self._end = self._cluster.offsets(self._topic, [0], "stable")[0]
        self.close()
        self._reader = Reader(self._cluster, self._topic, self._group)
        self._reader.start(0, OFFSET_BEGINNING)
        self.versions, self._topic_id = [], topic_id

    def _read(self, reader: Reader) -> None:
        try:
            fetched = reader.read(_RECORDS_PER_READ, 0 if self.loaded else _LOAD_WAIT_SEC).get(0)
        except EvenmatchError:
            metrics.SETTINGS_REFUSED.inc()
            return self._do_without("Read", logging.ERROR)
        if fetched is None:
            return
        is_news = bool(add_claims(self.versions, fetched.messages)) or not self.loaded
        self.loaded = self.loaded or fetched.position >= self._end
        if is_news and self.loaded and self.versions:
            self._announce(self.versions[-1])
        if fetched.error is not None:
            self.close()

    def _do_without(self, right: str, level: int) -> None:
        cause = f"this service lacks the right {right} on topic {self._topic}"
        log.log(level, "cannot follow live settings", extra={"cause": cause})
        self.close()
        self.loaded = self._denied = True
        self._look_at = self._cluster.monotonic() + DENIED_LOOK_SEC

    def _announce(self, newest: SettingsVersion) -> None:
        try:
            self.newest = newest.over(self._own)
        except SettingsError:  # Each partition says why it cannot take it up.
            return
        # A pause alone leaves the file in force.
        overridden = [] if newest.toml is None else changes(self._own, self.newest)
        metrics.SETTINGS_OVERRIDDEN.set(len(overridden))
        if overridden and not self._quiet:
            listed = [str(change) for change in overridden[:_CHANGES_LOGGED]]
            facts = {"version": newest.version, "count": len(overridden), "changes": listed}
            log.warning("live settings override this service's file", extra=facts)


class InForce:
    """The settings that one partition works under. In an experiment, `settings` are the current."""

    def __init__(self, own: Settings, entries: Mapping[str, bytes]) -> None:
        self.settings = self._own = own
        self.arms = Arms(own, own)
        self.version: int | None = None
        # The time of the first version that is still to be taken up.
        self.due_at = inf
        self._pending: list[SettingsVersion] = []  # Newest first.
        self._passed_at = -inf
        self._unsaved: list[tuple[str, bytes | None]] = []
        if VERSION_KEY in entries:
            stored = SettingsVersion.decode(entries[VERSION_KEY])
            try:
                self.settings = stored.over(own)
            except SettingsError as error:
                raise StateError(
                    f"it works under version {stored.version} of the live settings, which this "
                    f"process cannot take ({error}); give it the others' [limits] and release"
                ) from None
            self.arms = self._arms_of(stored)
            self.version, self._passed_at = stored.version, stored.at

    def offer(self, versions: list[SettingsVersion]) -> None:
        self._pending = list(takewhile(lambda each: each.at > self._passed_at, reversed(versions)))
        self.due_at = self._pending[-1].at if self._pending else inf

    def catch_up(self, at: float, take_up: Callable[[Settings, int], None] | None = None) -> None:
        """Moves to the newest version up to `at`. `take_up` may refuse it with a StateError."""
        newest = next((each for each in self._pending if each.at <= at), None)
        if newest is None:
            return
        self._passed_at = newest.at
        self.offer(self._pending[::-1])
        try:
            settings = newest.over(self._own)
            if take_up is not None:
                take_up(settings, newest.version)
        except (SettingsError, StateError) as error:
            metrics.SETTINGS_REFUSED.inc()
            facts = {"version": newest.version, "staying_on": self.version, "cause": str(error)}
            log.error("cannot take up live settings", extra=facts)
            return
        self.settings, self.version = settings, newest.version
        self.arms = self._arms_of(newest)
        self._unsaved = [(VERSION_KEY, newest.encode())]
        log.info("took up live settings", extra={"version": newest.version})

    def take_changes(self) -> list[tuple[str, bytes | None]]:
        unsaved, self._unsaved = self._unsaved, []
        return unsaved

    def _arms_of(self, version: SettingsVersion) -> Arms:
        """A trial that this process cannot run is left out. Its ExperimentFeed says why."""
        if version.experiment is not None:
            with suppress(SettingsError):
                return arms_of(version, self._own)
        return Arms(self.settings, self.settings)


def own_entries(entries: Mapping[str, bytes]) -> Mapping[str, bytes]:
    """A partition's stored state as its core wrote it. The service's keys start with a NUL."""
    return {key: value for key, value in entries.items() if not key.startswith("\0")}
