"""What the plain and the asyncio client share: the connections, and reading the news."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from threading import Event, Lock, RLock, Thread
from typing import Any, Generic
from weakref import WeakSet

from confluent_kafka import Message
from msgspec.structs import replace

from evenmatch.schemas.errors import EvenmatchError, RecordError
from evenmatch.schemas.records import Finish, Lobby, Record, Result, Sample
from evenmatch.schemas.rehearsals import needs_no_server
from evenmatch.schemas.settings import Settings
from evenmatch.streams.client.building import R
from evenmatch.streams.client.commands import Command, Commands, SentCommand
from evenmatch.streams.client.tracking import Tracker
from evenmatch.streams.cluster.connection import ClusterError
from evenmatch.streams.cluster.deadlines import never_free
from evenmatch.streams.cluster.follower import Follower
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.wire.codec import Codec, Encoded
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError
from evenmatch.streams.wire.sender import Sender

log = logging.getLogger("evenmatch.client")

POLL_SEC = 0.1
SCHEMA_RETRY_SEC = 1.0
SAMPLES_PER_RECORD = 500
# Outcomes bear the clock of the service that wrote them.
CLOCK_MARGIN_SEC = 60.0
# How long cancelling a leave's refill waits to learn the ticket's id.
REFILL_ID_SEC = 30.0
FORKED_AFTER_USE = (
    "This process was forked after the client's first use, which can leave it unable to look up "
    "any address: use the client only after the fork"
)
PARENTS = "a handle or a subscription works only in the process that made it"


def settings_for(target: Settings | str | None) -> Settings:
    """An address, or nothing, is completed from the environment as the commands do it."""
    if isinstance(target, Settings):
        return target
    config = os.environ.get("EVENMATCH_CONFIG")
    settings = Settings.load(config) if config else Settings()
    brokers = target or os.environ.get("EVENMATCH_BROKERS") or settings.kafka.brokers
    return replace(settings, kafka=replace(settings.kafka, brokers=brokers))


def is_real(lobby: Lobby) -> bool:
    return not needs_no_server(lobby.pool)


class Receipt:
    """Its future settles when Kafka has all of some records, or has refused one."""

    def __init__(self, records: int) -> None:
        self.future: Future[None] = Future()
        self._pending = records
        if not records:
            self.future.set_result(None)

    def __call__(self, error: EvenmatchError | None) -> None:
        if error is None and self._pending > 1:
            self._pending -= 1
            return
        with suppress(InvalidStateError):
            if error is None:
                self.future.set_result(None)
            else:
                self.future.set_exception(error)


class Feed(Generic[R]):
    """One subscription's records. `fill` and `close` may be called from any thread."""

    def __init__(
        self, follower: Follower, codec: Codec, kind: type[R], wanted: Callable[[R], bool] | None
    ) -> None:
        self.ready: deque[R] = deque()
        self.closed = self.is_parents = False
        self._follower, self._codec, self._kind, self._wanted = follower, codec, kind, wanted
        self._unread: deque[Message] = deque()
        self._lock = Lock()

    def fill(self) -> None:
        """Wait briefly for more. A record whose schema cannot be had yet is kept for next time."""
        if self.is_parents:
            raise EvenmatchError(PARENTS)
        with self._lock:
            if not self._unread and not self.closed:
                self._unread.extend(self._follower.poll(POLL_SEC))
            while self._unread:
                message = self._unread[0]
                if message.value() is not None:
                    try:
                        records = self._codec.read(message.topic() or "", message.value())
                        of_kind = (r for r in records if isinstance(r, self._kind))
                        self.ready.extend(filter(self._wanted, of_kind))
                    except RecordError as error:
                        _log_skipped(message, error)
                self._unread.popleft()

    def close(self) -> None:
        if self.is_parents:
            return
        was_closed, self.closed = self.closed, True
        with self._lock:
            if not was_closed:
                self._follower.close()


class Session:
    def __init__(self, settings: Settings, connects: bool = True) -> None:
        """Unless it `connects`, it starts no thread until it is used, and so is safe to fork."""
        self.topics = Topics(settings.kafka)
        self._kafka, self._limits = settings.kafka, settings.limits
        self._was_forked_in_use = False
        self._start_afresh()
        if connects:
            self._connect()
        _SESSIONS.add(self)

    @property
    def sender(self) -> Sender:
        return self._connect()[1]

    @property
    def _codec(self) -> Codec:
        return self._connect()[0]

    def leave_to_parent(self) -> None:
        """After a fork. The clients' threads are not here, so using or freeing them would hang."""
        never_free((vars(self).copy(), list(self._feeds)))
        self._was_forked_in_use |= self._connected is not None
        for feed in self._feeds:
            feed.is_parents = True
        was_closed = self._closed.is_set()
        self._start_afresh()
        if was_closed:
            self._closed.set()

    def _start_afresh(self) -> None:
        self.tracker, self.commands = Tracker(), Commands()
        self._connected: tuple[Codec, Sender] | None = None
        self._feeds: WeakSet[Feed[Any]] = WeakSet()
        self._listeners: dict[Tracker | Commands, Thread] = {}
        self._lock = RLock()
        self._closed = Event()

    def _connect(self) -> tuple[Codec, Sender]:
        if connected := self._connected:
            return connected
        with self._lock:
            if self._connected is None:
                self._require_open()
                try:
                    self._connected = Codec(self._kafka, self._limits), Sender(self._kafka)
                except ClusterError as error:
                    if self._was_forked_in_use:
                        raise ClusterError(f"{error}. {FORKED_AFTER_USE}") from None
                    raise
            return self._connected

    def hears(self, news_for: Tracker | Commands) -> bool:
        return news_for in self._listeners

    def listen(self) -> None:
        """Starts reading news of tickets. None is missed of those submitted after this returns."""
        topics = self.topics.statuses, self.topics.lobbies, self.topics.backfills
        self._start_listener(self.tracker, topics, lambda: None)

    def listen_for_outcomes(self) -> None:
        """Reads from before the commands sent so far. A client that never asks needs no right."""
        self._start_listener(
            self.commands,
            [self.topics.outcomes],
            lambda: self.commands.oldest_made_at() - CLOCK_MARGIN_SEC,
        )

    def feed(
        self,
        kind: type[R],
        topic: str,
        since: float | None,
        wanted: Callable[[R], bool] | None = None,
    ) -> Feed[R]:
        with self._lock:
            self._require_open()
            codec = self._codec
            feed = Feed(Follower(self._kafka, [topic], since), codec, kind, wanted)
            self._feeds.add(feed)
            return feed

    def track(self, command: Command) -> SentCommand:
        if isinstance(command, Finish | Result) and command.lobby_id:
            self.tracker.note_finished(command.lobby_id)
        return self.commands.track(command)

    def finish_for(self, result: Result) -> list[Finish]:
        """A result finishes its lobby anyway, but only a finish comes before later tickets."""
        pool = self.tracker.pool_of_lobby(result.lobby_id or "")
        return [Finish(result.lobby_id, pool)] if result.lobby_id and pool else []

    def encode(self, records: Iterable[Record]) -> list[Encoded]:
        """Samples are packed by player."""
        encoded, encode_input = [], self._codec.encode_input
        samples: dict[str, list[Sample]] = {}
        for record in records:
            if isinstance(record, Sample):
                samples.setdefault(record.player, []).append(record)
            else:
                encoded.append(encode_input(record))
        for own in samples.values():
            for start in range(0, len(own), SAMPLES_PER_RECORD):
                encoded.append(self._codec.encode_samples(own[start : start + SAMPLES_PER_RECORD]))
        return encoded

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        if self._connected is None:
            return
        self.sender.close()
        for listener in self._listeners.values():
            listener.join()
        for feed in list(self._feeds):
            feed.close()
        self._codec.close()

    def _require_open(self) -> None:
        if self._closed.is_set():
            raise EvenmatchError("the client is closed")

    def _start_listener(
        self, news_for: Tracker | Commands, topics: Sequence[str], since: Callable[[], float | None]
    ) -> None:
        with self._lock:
            if self.hears(news_for):  # Once it is closed, those who wait hear that.
                return
            self._require_open()
            self._connect()
            given = Follower(self._kafka, topics, since()), news_for
            thread = Thread(target=self._listen, args=given, name="evenmatch-listener", daemon=True)
            thread.start()
            self._listeners[news_for] = thread

    def _listen(self, follower: Follower, news_for: Tracker | Commands) -> None:
        cause = EvenmatchError("the client is closed")
        try:
            with closing(follower):
                while not self._closed.is_set():
                    messages = follower.poll(POLL_SEC)
                    # Asked after the poll: whatever these answer was tracked before it was sent.
                    for message in messages if len(news_for) else ():
                        if not self._closed.is_set():
                            self._deliver(message, news_for)
        except Exception as error:  # whatever it is, those who wait must hear of it
            cause = EvenmatchError(f"the client has stopped reading: {error}")
        news_for.fail(cause)

    def _deliver(self, message: Message, news_for: Tracker | Commands) -> None:
        while True:
            try:
                [record] = self._codec.read(message.topic() or "", message.value())
                return news_for.deliver(record)
            except RecordError as error:
                return _log_skipped(message, error)
            except SchemaUnavailableError as error:
                log.warning("%s; trying again", error)
                if self._closed.wait(SCHEMA_RETRY_SEC) or not len(news_for):
                    return None


_SESSIONS: WeakSet[Session] = WeakSet()


def _leave_sessions_to_parent() -> None:
    for session in _SESSIONS:
        session.leave_to_parent()


os.register_at_fork(after_in_child=_leave_sessions_to_parent)


def _log_skipped(message: Message, error: RecordError) -> None:
    place = message.topic(), message.partition(), message.offset()
    log.warning("skipped %s, partition %s, offset %s: %r", *place, str(error))
