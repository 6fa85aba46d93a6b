"""What the plain and the asyncio client share: the connections, and building their records."""

import ctypes
import logging
import os
import time
import uuid
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from threading import Event, Lock, RLock, Thread
from typing import Any, Generic, TypeVar
from weakref import WeakSet

import msgspec
from confluent_kafka import Message
from msgspec.structs import replace

from evenmatch.schemas.errors import EvenmatchError, RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import (
    Abort,
    Backfill,
    BackfillRequest,
    Lobby,
    Record,
    Sample,
    Ticket,
    Value,
)
from evenmatch.schemas.seated import still_seated
from evenmatch.schemas.settings import Settings
from evenmatch.streams.client.tracking import Tracker
from evenmatch.streams.cluster.follower import Follower
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.wire.codec import Codec, Encoded
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError
from evenmatch.streams.wire.sender import Sender

log = logging.getLogger("evenmatch.client")

R = TypeVar("R", bound=Record)
Fields = Mapping[str, Any]

POLL_SEC = 0.1
SCHEMA_RETRY_SEC = 1.0
SAMPLES_PER_RECORD = 500
PARENTS = "a ticket's handle or a subscription works only in the process that made it"


def settings_for(target: Settings | str | None) -> Settings:
    """An address, or nothing, is completed from the environment as the commands do it."""
    if isinstance(target, Settings):
        return target
    config = os.environ.get("EVENMATCH_CONFIG")
    settings = Settings.load(config) if config else Settings()
    brokers = target or os.environ.get("EVENMATCH_BROKERS") or settings.kafka.brokers
    return replace(settings, kafka=replace(settings.kafka, brokers=brokers))


def checked(record: R | Fields, kind: type[R]) -> R:
    """A Struct's constructor checks nothing, so typed records are validated like dicts."""
    name = kind.__name__.lower()
    if not isinstance(record, Mapping | Value):
        raise RecordError(f"a {name} must be a dict or a record, not {type(record).__name__}")
    try:
        parsed = parse_record(msgspec.to_builtins(record), name)
    except TypeError as error:
        raise RecordError(f"invalid {name}: {error!s:.300}") from None
    if not isinstance(parsed, kind):
        raise RecordError(f"expected a {name}, not a {type(parsed).__name__.lower()}")
    return parsed


def checked_ticket(ticket: Ticket | Fields) -> Ticket:
    if isinstance(ticket, Mapping):
        ticket = {"ticket_id": uuid.uuid4().hex, **ticket}
    return checked(ticket, Ticket)


def backfill_ticket(
    lobby: Lobby | Backfill, left: Iterable[str], fields: Fields, details: bool = False
) -> Fields:
    """A request for the lobby as it stands without the players who left."""
    gone = {left} if isinstance(left, str) else set(left)
    if strangers := gone.difference(*(team.players for team in lobby.teams)):
        raise RecordError(f"{min(strangers)!r} is not in lobby {lobby.lobby_id}")
    teams = tuple(tuple(p for p in team.players if p not in gone) for team in lobby.teams)
    roles = {p: role for team in lobby.teams for p, role in team.roles.items() if p not in gone}
    revision = lobby.revision if isinstance(lobby, Backfill) else None
    least = most = sum(len(team.players) for team in lobby.teams)
    if not gone and (open_seats := sum(team.open_seats for team in lobby.teams)):
        least, most = least + 1, most + open_seats
    seated = still_seated(lobby.details, gone) if details else None
    return {
        "players": [player for team in teams for player in team],
        "pool": lobby.pool,
        "queue": lobby.queue,
        "ranges": [{"at_sec": 0, "min": least, "max": most}],
        "backfill": BackfillRequest(
            lobby.lobby_id, teams, lobby.region, roles or None, revision, seated
        ),
        **fields,
    }


def abort_of(lobby: Lobby | Backfill, except_: Iterable[str], reason: str | None) -> Abort:
    left_out = (except_,) if isinstance(except_, str) else tuple(except_)
    return checked(Abort(lobby.lobby_id, lobby.pool, left_out, reason), Abort)


class Receipt:
    """Its future settles when Kafka has all of some records, or has refused one."""

    def __init__(self, records: int) -> None:
        self.future: Future[None] = Future()
        self._pending = records
        if not records:
            self.future.set_result(None)

    def __call__(self, error: EvenmatchError | None) -> None:
        with suppress(InvalidStateError):
            if error is not None:
                self.future.set_exception(error)
            elif (pending := self._pending - 1) > 0:
                self._pending = pending
            else:
                self.future.set_result(None)


class Feed(Generic[R]):
    """One subscription's records. `fill` and `close` may be called from any thread."""

    def __init__(self, follower: Follower, codec: Codec, kind: type[R]) -> None:
        self.ready: deque[R] = deque()
        self.closed = self.is_parents = False
        self._follower, self._codec, self._kind = follower, codec, kind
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
                        self.ready.extend(r for r in records if isinstance(r, self._kind))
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
    def __init__(self, settings: Settings) -> None:
        self.topics = Topics(settings.kafka)
        self._kafka, self._limits = settings.kafka, settings.limits
        self._start_afresh()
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
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((vars(self).copy(), list(self._feeds))))
        for feed in self._feeds:
            feed.is_parents = True
        was_closed = self._closed.is_set()
        self._start_afresh()
        if was_closed:
            self._closed.set()

    def _start_afresh(self) -> None:
        self.tracker = Tracker()
        self._connected: tuple[Codec, Sender] | None = None
        self._feeds: WeakSet[Feed[Any]] = WeakSet()
        self._listener: Thread | None = None
        self._lock = RLock()
        self._closed = Event()

    def _connect(self) -> tuple[Codec, Sender]:
        if connected := self._connected:
            return connected
        with self._lock:
            if self._connected is None:
                self._require_open()
                self._connected = Codec(self._kafka, self._limits), Sender(self._kafka)
            return self._connected

    @property
    def listening(self) -> bool:
        return self._listener is not None

    def listen(self) -> None:
        """Start reading outputs. Whatever is submitted after this returns cannot be missed."""
        with self._lock:
            self._require_open()
            self._connect()
            if self._listener is None:
                topics = self.topics.statuses, self.topics.lobbies, self.topics.backfills
                follower = Follower(self._kafka, topics)
                self._listener = Thread(
                    target=self._listen, args=[follower], name="evenmatch-listener", daemon=True
                )
                self._listener.start()

    def feed(self, kind: type[R], topic: str, since: float | None) -> Feed[R]:
        with self._lock:
            self._require_open()
            feed = Feed(Follower(self._kafka, [topic], since), self._codec, kind)
            self._feeds.add(feed)
            return feed

    def encode(self, records: Iterable[Record]) -> list[Encoded]:
        """Samples are packed by player."""
        encoded = []
        samples: dict[str, list[Sample]] = {}
        for record in records:
            if isinstance(record, Sample):
                samples.setdefault(record.player, []).append(record)
            else:
                encoded.append(self._codec.encode_input(record))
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
        if self._listener:
            self._listener.join()
        for feed in list(self._feeds):
            feed.close()
        self._codec.close()

    def _require_open(self) -> None:
        if self._closed.is_set():
            raise EvenmatchError("the client is closed")

    def _listen(self, follower: Follower) -> None:
        cause = EvenmatchError("the client is closed")
        try:
            with closing(follower):
                while not self._closed.is_set():
                    for message in follower.poll(POLL_SEC):
                        self._deliver(message)
        except Exception as error:  # whatever it is, those who wait must hear of it
            cause = EvenmatchError(f"the client has stopped reading: {error}")
        self.tracker.fail(cause)

    def _deliver(self, message: Message) -> None:
        while len(self.tracker) and not self._closed.is_set():
            try:
                fields = self._codec.decode(message.topic() or "", message.value())
                return self.tracker.deliver(fields)
            except RecordError as error:
                return _log_skipped(message, error)
            except SchemaUnavailableError as error:
                log.warning("%s; trying again", error)
                time.sleep(SCHEMA_RETRY_SEC)


_SESSIONS: WeakSet[Session] = WeakSet()


def _leave_sessions_to_parent() -> None:
    for session in _SESSIONS:
        session.leave_to_parent()


os.register_at_fork(after_in_child=_leave_sessions_to_parent)


def _log_skipped(message: Message, error: RecordError) -> None:
    place = message.topic(), message.partition(), message.offset()
    log.warning("skipped %s, partition %s, offset %s: %r", *place, str(error))
