"""Configuration for librdkafka's clients, and the check that there is a broker to talk to.

The dicts returned here hold secrets in the clear: hand them to a client, never to a log.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata  # type: ignore[attr-defined]

from evenmatch.schemas.errors import EvenmatchError, SettingsError
from evenmatch.schemas.kafka_settings import KafkaSettings, reveal
from evenmatch.streams.cluster.deadlines import GivenUpError, with_deadlines
from evenmatch.streams.cluster.tokens import provided_token

CONNECT_TIMEOUT_SEC = 5.0
# librdkafka wants a group even from a reader that assigns partitions and commits nothing.
READER_GROUP = "reader"
# librdkafka prints each failed connection at syslog level 3. Errors reach callers another way.
QUIET_LOG_LEVEL = 2
# A broker refuses a whole batch that is over the topic's limit, which a writer may have no right
# to look up. This is Java's size. A larger record travels alone.
BATCH_BYTES = 16 * 1024
# For a writer whose repeats do no harm. An idempotent producer dies of a missing right, unnamed.
IN_ORDER_WITH_REPEATS = {
    "enable.idempotence": False,
    "max.in.flight": 1,
    "message.timeout.ms": 30_000,
}
# librdkafka's bounds on an idempotent producer, and on a transactional one.
_MAX_IN_FLIGHT = 5
_IN_FLIGHT = ("max.in.flight", "max.in.flight.requests.per.connection")
_WITHIN_A_TRANSACTION = ("socket.timeout.ms", "message.timeout.ms", "delivery.timeout.ms")
_DEFAULT_TRANSACTION_MS = 60_000
_FORBIDDEN = (
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
)

_Client = TypeVar("_Client")


class ClusterError(EvenmatchError):
    """Kafka cannot be reached, refuses us, or holds a topic that is set up wrongly."""


class ForbiddenError(ClusterError):
    """The cluster's ACLs do not allow it."""


def is_forbidden(error: KafkaError) -> bool:
    return error.code() in _FORBIDDEN


def cluster_error(task: str, error: KafkaError) -> ClusterError:
    kind = ForbiddenError if is_forbidden(error) else ClusterError
    return kind(f"cannot {task}: {error.str()}")


@contextmanager
def as_cluster_error(task: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as failure:
        raise cluster_error(task, failure.args[0]) from None


def new_client(kind: Callable[[dict[str, Any]], _Client], config: dict[str, Any]) -> _Client:
    try:
        return kind(config)
    except KafkaException as error:
        raise SettingsError(f"[kafka.properties]: {error.args[0].str()}") from None


def admin_config(kafka: KafkaSettings, **more: Any) -> dict[str, Any]:
    """Our defaults, under the user's properties, under `more` (`group_id` means `group.id`)."""
    return _config(kafka, {}, more)


def producer_config(kafka: KafkaSettings, **more: Any) -> dict[str, Any]:
    defaults = {"enable.idempotence": True, "acks": "all", "partitioner": "murmur2_random"}
    config = _config(kafka, defaults | {"batch.size": BATCH_BYTES}, more)
    # One table serves every client, so what suits the others is lowered to what this one can take.
    most = dict.fromkeys(_IN_FLIGHT, _MAX_IN_FLIGHT)
    if "transactional.id" in config:
        transaction_ms = config.get("transaction.timeout.ms", _DEFAULT_TRANSACTION_MS)
        most |= dict.fromkeys(_WITHIN_A_TRANSACTION, transaction_ms)
    for name, value in config.items():
        limit = str(most.get(name.removeprefix("topic.")))
        if limit.isdecimal() and str(value).isdecimal():
            config[name] = min(int(value), int(limit))
    return config


def consumer_config(kafka: KafkaSettings, **more: Any) -> dict[str, Any]:
    defaults = {
        "group.id": kafka.prefix + READER_GROUP,
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        # The default of a second would starve a reader that has emptied a full queue.
        "fetch.queue.backoff.ms": 10,
    }
    return _config(kafka, defaults, more)


def _config(kafka: KafkaSettings, defaults: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    config = {
        "bootstrap.servers": kafka.brokers,
        "client.id": "evenmatch",
        "allow.auto.create.topics": False,
        "socket.nagle.disable": True,
        "reconnect.backoff.max.ms": 1000,
        "log_level": 7 if "debug" in kafka.properties else QUIET_LOG_LEVEL,
        **defaults,
        **reveal(kafka.properties),
    }
    if kafka.token_provider:
        config["oauth_cb"] = partial(provided_token, kafka.token_provider)
    for name, value in more.items():
        literal = "." in name or name.endswith("_cb") or name in ("log_level", "on_delivery")
        config[name if literal or name == "on_commit" else name.replace("_", ".")] = value
    return config


def require_broker(
    kafka: KafkaSettings, timeout_sec: float = CONNECT_TIMEOUT_SEC
) -> ClusterMetadata:
    """The cluster's metadata, or within `timeout_sec` an error that says what is wrong."""
    errors: list[KafkaError] = []
    if kafka.token_provider:  # Inside a client, its failure would show only as a timeout.
        provided_token(
            kafka.token_provider, reveal(kafka.properties).get("sasl.oauthbearer.config")
        )
    admin = with_deadlines(new_client(AdminClient, admin_config(kafka, error_cb=errors.append)))
    deadline = time.monotonic() + timeout_sec
    while True:
        try:
            return admin.list_topics(timeout=1.0 if errors else min(timeout_sec, 2.5))
        except KafkaException:
            with suppress(GivenUpError):
                admin.poll(0)
        for seen in errors:
            if seen.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
                raise ClusterError(f"cannot sign in to Kafka at {kafka.brokers}: {_cause(seen)}")
        if time.monotonic() > deadline - 0.5:
            causes = [_cause(e) for e in errors if e.code() != KafkaError._ALL_BROKERS_DOWN]
            raise ClusterError(
                f"no Kafka broker at {kafka.brokers} ({causes[-1] if causes else 'no answer'}). "
                "Start one with `evenmatch broker`, or give the address with --brokers"
            )


def _cause(error: KafkaError) -> str:
    """librdkafka's message without the connection's name before it and its state after."""
    text: str = error.str()
    return text.partition("/bootstrap: ")[2].partition(" (after ")[0] or text
