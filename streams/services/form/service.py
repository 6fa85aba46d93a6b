"""The form service: a Faust app that turns `telemetry` into `form`.

Delivery is at least once, and a repeated sample changes nothing. A clean stop or a rebalance loses
nothing. A crash loses the live players' windows, which refill within `window_sec`.
"""

import asyncio
import logging
import time
from contextlib import closing
from threading import Event, Thread

from aiokafka import errors
from confluent_kafka import KafkaException

from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.connection import ForbiddenError
from evenmatch.streams.cluster.topics import Topics, ensure_topics
from evenmatch.streams.loop.cluster import refuse_if_denied
from evenmatch.streams.services.form.app import RETRY_SEC, FormApp
from evenmatch.streams.services.form.client_logs import quieten_client
from evenmatch.streams.services.form.credentials import faust_credentials
from evenmatch.streams.services.form.partitions import Partitions, Stats
from evenmatch.streams.wire.schema_topic import publish_schemas

log = logging.getLogger("evenmatch.form")

TOPICS = ("telemetry", "form", "form-changelog", "dead-letters", "schemas")
STOP_SEC = 8.0
_DENIALS = (
    errors.AuthenticationFailedError,
    errors.AuthenticationMethodNotSupported,
    errors.ClusterAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.SaslAuthenticationFailed,
    errors.TopicAuthorizationFailedError,
)


class FormService:
    """`ready` is set while the service is in its group and has loaded its players."""

    def __init__(self, settings: Settings) -> None:
        self.ready = Event()
        self.stats = Stats()
        self._settings = settings
        self._failure: BaseException | None = None
        # Since when Faust has been stopping after a failure, and the failure.
        self._failing: tuple[float, BaseException] | None = None

    def run(self, stop: Event) -> None:
        """Blocks until `stop` is set, in any thread. Once started, it rides out Kafka's outages."""
        kafka = self._settings.kafka
        quieten_client()
        faust_credentials(kafka)  # Refuses what Faust cannot do before anything is created.
        count = ensure_topics(kafka, only=TOPICS)[Topics(kafka).telemetry]
        publish_schemas(kafka)
        # With Kafka out of reach Faust never finishes stopping, so it gets a thread we can leave.
        thread = Thread(target=self._keep_serving, args=(count, stop), name="faust", daemon=True)
        thread.start()
        while thread.is_alive() and not stop.wait(0.1):
            if (failing := self._failing) and time.monotonic() > failing[0] + STOP_SEC:
                _raise_if_denied(failing[1])
                raise failing[1]
        thread.join(STOP_SEC)
        if thread.is_alive():
            log.warning("stopped without a hand-over: Kafka did not answer")
        if self._failure:
            raise self._failure

    def _keep_serving(self, count: int, stop: Event) -> None:
        try:
            while not stop.is_set():
                self._serve_until_lost(count, stop)
        except BaseException as failure:
            self._failure = failure

    def _serve_until_lost(self, count: int, stop: Event) -> None:
        try:
            with closing(Partitions(self._settings, count, self.stats)) as partitions:
                asyncio.run(self._serve(partitions, stop))
        except (KafkaException, errors.KafkaError, OSError) as error:
            _raise_if_denied(error)
            log.warning("lost Kafka; joining again", extra={"cause": str(error)})
            self.stats.last_beat = time.monotonic()
            stop.wait(RETRY_SEC)
        finally:
            self._failing = None
            self.ready.clear()

    async def _serve(self, partitions: Partitions, stop: Event) -> None:
        await FormApp(self._settings, partitions, self.stats, self.ready).serve(stop, self._fail)

    def _fail(self, failure: BaseException) -> None:
        self._failing = time.monotonic(), failure


def _raise_if_denied(error: BaseException) -> None:
    if isinstance(error, KafkaException):
        refuse_if_denied(error.args[0])
    elif isinstance(error, _DENIALS):
        raise ForbiddenError(f"Kafka denied the form service access: {error}") from None
