"""The allocator on the transactional loop.

A lobby is stored until it is answered. The answer, an `assignment` or an `abort`, is committed in
the transaction that deletes the lobby, so there is at most one whatever crashes. The calls are
outside any transaction: after a crash or a timeout one may be made again.

The backend may assign or end a lobby too. A lobby for which `outcomes` shows that gets no call and
no answer, and since `outcomes` can be behind, every answer holds only `if_unassigned`.
"""

import logging
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from heapq import heappop, heappush
from typing import Any, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from evenmatch.schemas.allocator_settings import AllocatorSettings
from evenmatch.schemas.errors import RecordError, StateError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Abort, Assignment, Lobby
from evenmatch.schemas.rehearsals import needs_no_server
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.monitoring import metrics
from evenmatch.streams.services.allocator.gates import Gate
from evenmatch.streams.services.allocator.providers import (
    NoServerError,
    fleet_and_address,
    lobby_key,
    name_in_logs,
)

log = logging.getLogger("evenmatch.allocator")

FORMAT = 1
FIRST_PAUSE_SEC = 0.5
LONGEST_PAUSE_SEC = 8.0
# How often a lobby looks again while the first calls to a provider are under way.
_GATE_RECHECK_SEC = 0.05
_BEGAN_KEY = "began"


class Calls(Protocol):
    def call(self, lobby: Lobby, within_sec: float) -> Future[Assignment]: ...

    def close(self) -> None: ...


class Settled(Protocol):
    """The lobbies that someone else has assigned or ended."""

    def __contains__(self, lobby: Lobby) -> bool: ...

    def follow(self) -> bool: ...

    def close(self) -> None: ...


class _Stored(Struct):
    v: int


class _Began(_Stored):
    at: float


class _Pending(_Stored):
    lobby: Lobby
    since: float
    failures: int = 0
    cause: str = "the allocator was not running"


class Attempts:
    """The latest call for each lobby. It outlives a core, so that a restore loses no answer."""

    def __init__(self, settings: AllocatorSettings, calls: Calls) -> None:
        self.calls = calls
        self._settings, self._keep_sec = settings, 2 * settings.give_up_sec
        self._latest: dict[str, tuple[float, Future[Assignment]]] = {}
        self._gates: dict[tuple[str, str], Gate] = {}
        # Filled from the calls' thread.
        self._ended: deque[tuple[Gate, Future[Assignment]]] = deque()

    def gate(self, lobby: Lobby) -> Gate:
        whom = fleet_and_address(self._settings, lobby)
        return self._gates.get(whom) or self._gates.setdefault(whom, Gate(name_in_logs(*whom)))

    def tell_gates(self, now: float) -> None:
        while self._ended:
            gate, call = self._ended.popleft()
            gate.hear(call.exception(), now)

    def stopped_gates(self) -> int:
        return sum(gate.has_stopped for gate in self._gates.values())

    def start(self, key: str, lobby: Lobby, within_sec: float, now: float) -> Future[Assignment]:
        while self._latest and next(iter(self._latest.values()))[0] < now - self._keep_sec:
            del self._latest[next(iter(self._latest))]
        self._latest.pop(key, None)
        self._latest[key] = now, (call := self.calls.call(lobby, within_sec))
        gate = self.gate(lobby)
        gate.under_way += 1
        call.add_done_callback(lambda done: self._ended.append((gate, done)))
        return call

    def hopeful(self, key: str) -> Future[Assignment] | None:
        """A call that is under way, or has found a server."""
        _, call = self._latest.get(key, (0, None))
        return None if call is None or (call.done() and call.exception()) else call

    def forget(self, key: str) -> None:
        self._latest.pop(key, None)


class AllocatorCore:
    fingerprint = ""

    def __init__(
        self,
        settings: AllocatorSettings,
        attempts: Attempts,
        settled: Settled | None,
        entries: Mapping[str, bytes],
        now: float,
    ) -> None:
        self._settings, self._attempts, self._settled = settings, attempts, settled
        self._pending: dict[str, _Pending] = {}
        self._due: list[tuple[float, str]] = []
        # Filled from the calls' thread.
        self._answered: deque[tuple[str, Future[Assignment]]] = deque()
        self._outputs: list[Assignment | Abort] = []
        self._changes: dict[str, _Stored | None] = {}
        self._finished: list[str] = []
        self._counts = Counter[str]()
        self._began = _Began(FORMAT, now)
        for key, value in entries.items():
            if key == _BEGAN_KEY:
                self._began = _decode(value, _Began)
            else:
                self._pending[key] = _decode(value, _Pending)
                heappush(self._due, (0.0, key))
        if _BEGAN_KEY not in entries:
            self._changes[_BEGAN_KEY] = self._began

    def add(self, fields: dict[str, Any], at: float, now: float) -> None:
        lobby, settings = parse_record(fields), self._settings
        assert isinstance(lobby, Lobby)  # The codec lets no other type through.
        try:
            parse_record({"lobby_id": lobby.lobby_id, "pool": lobby.pool}, "abort")
        except RecordError as error:
            raise RecordError(f"this lobby could get no answer: {error}") from None
        # Lobbies from before the first allocator were someone else's, and may be in play.
        is_ours = at >= self._began.at - settings.give_up_sec
        key = lobby_key(lobby)
        is_served = settings.queues is None or lobby.queue in settings.queues
        if is_ours and is_served and not needs_no_server(lobby.pool) and key not in self._pending:
            self._pending[key] = self._changes[key] = _Pending(FORMAT, lobby, at)
            heappush(self._due, (0.0, key))

    def reject(self, fields: dict[str, Any], cause: str, now: float) -> None:
        """Such as a lobby too large to store. Its players still get an answer."""
        lobby = parse_record(fields)
        assert isinstance(lobby, Lobby)
        if (key := lobby_key(lobby)) not in self._pending and not needs_no_server(lobby.pool):
            self._pending[key] = pending = _Pending(FORMAT, lobby, now)
            self._abort(key, pending, "an internal error")

    def next_due(self) -> float | None:
        if self._answered or self._changes:
            return 0.0
        return self._due[0][0] if self._due else None

    def advance(self, now: float) -> None:
        self._attempts.tell_gates(now)
        while self._due and self._due[0][0] <= now:
            self._attempt(heappop(self._due)[1], now)
        while self._answered:
            self._hear(*self._answered.popleft(), now)

    def evict(self, now: float, everything: bool) -> None:
        if everything:
            self._due.clear()
            for key, pending in list(self._pending.items()):
                self._abort(key, pending, "an internal error")

    def take_outputs(self, now: float) -> Sequence[Assignment | Abort]:
        outputs, self._outputs = self._outputs, []
        return outputs

    def take_changes(self) -> list[tuple[str, bytes | None]]:
        changes, self._changes = self._changes, {}
        encode = msgspec.json.encode
        return [(key, None if each is None else encode(each)) for key, each in changes.items()]

    def take_tally(self) -> Callable[[], None]:
        counts, finished = self._counts, self._finished
        self._counts, self._finished = Counter(), []

        def on_commit() -> None:
            for outcome, count in counts.items():
                metrics.ALLOCATIONS.labels(outcome).inc(count)
            for key in finished:
                self._attempts.forget(key)

        return on_commit

    def __len__(self) -> int:
        return len(self._pending)

    def _attempt(self, key: str, now: float) -> None:
        pending = self._pending[key]
        if self._settled is not None and pending.lobby in self._settled:
            return self._finish(key, None, "unneeded")
        call, left_sec = self._attempts.hopeful(key), self._left_sec(pending, now)
        if call is None:
            if left_sec <= 0:
                return self._abort(key, pending, pending.cause)
            if not (gate := self._attempts.gate(pending.lobby)).admits(now):
                pending.cause = gate.cause
                return self._try_again(key, max(gate.opens_at - now, _GATE_RECHECK_SEC), now)
            within_sec = min(self._settings.timeout_sec, left_sec)
            call = self._attempts.start(key, pending.lobby, within_sec, now)
        call.add_done_callback(lambda done: self._answered.append((key, done)))

    def _hear(self, key: str, call: Future[Assignment], now: float) -> None:
        pending = self._pending[key]
        try:
            return self._finish(key, replace(call.result(), if_unassigned=True), "assigned")
        except NoServerError as error:
            failure = error
        pending.failures, pending.cause = pending.failures + 1, str(failure)
        facts = {"lobby": pending.lobby.lobby_id, "cause": pending.cause, "detail": failure.detail}
        log.warning("no server", extra=facts | {"attempt": pending.failures})
        # The key spreads out the retries of lobbies that failed together.
        spread = 0.75 + int(key[:2], 16) / 512
        pause_sec = min(FIRST_PAUSE_SEC * 2 ** (pending.failures - 1), LONGEST_PAUSE_SEC) * spread
        if failure.is_final or pending.failures >= self._settings.attempts:
            return self._abort(key, pending, pending.cause)
        self._changes[key] = pending
        self._try_again(key, max(pause_sec, failure.retry_after_sec), now)
        self._counts["retried"] += key in self._pending

    def _try_again(self, key: str, after_sec: float, now: float) -> None:
        """Or aborts the lobby now, if it would be given up before then."""
        pending = self._pending[key]
        if after_sec >= self._left_sec(pending, now):
            return self._abort(key, pending, pending.cause)
        heappush(self._due, (now + after_sec, key))

    def _left_sec(self, pending: _Pending, now: float) -> float:
        return pending.since + self._settings.give_up_sec - now

    def _abort(self, key: str, pending: _Pending, cause: str) -> None:
        lobby = pending.lobby
        abort = Abort(lobby.lobby_id, lobby.pool, reason=f"no server: {cause}", if_unassigned=True)
        self._finish(key, abort, "aborted")

    def _finish(self, key: str, answer: Assignment | Abort | None, counted_as: str) -> None:
        del self._pending[key]
        self._changes[key] = None
        if answer is not None:
            self._outputs.append(answer)
        self._finished.append(key)
        self._counts[counted_as] += 1


class AllocatorService:
    name = "allocator"
    key_field = "lobby_id"
    usual = None

    def __init__(self, settings: Settings, calls: Calls, settled: Settled | None = None) -> None:
        assert settings.allocator is not None
        topics = Topics(settings.kafka)
        self.source = topics.lobbies
        self.changelog = topics.allocator_changelog
        self.outputs: tuple[str, ...] = (topics.tickets,)
        self._settings = settings.allocator
        self._attempts, self._settled = Attempts(settings.allocator, calls), settled
        # False while it has stopped asking some provider. Read from another thread.
        self.is_asking = True

    def follow(self, cores: Sequence[AllocatorCore]) -> bool:
        metrics.AWAITING_SERVER.set(sum(map(len, cores)))
        metrics.STOPPED_PROVIDERS.set(stopped := self._attempts.stopped_gates())
        self.is_asking = not stopped
        return self._settled is None or self._settled.follow()

    def restore(self, entries: Mapping[str, bytes], now: float) -> AllocatorCore:
        return AllocatorCore(self._settings, self._attempts, self._settled, entries, now)

    def close(self) -> None:
        self._attempts.calls.close()
        if self._settled is not None:
            self._settled.close()


def _decode(value: bytes, kind: type[Any]) -> Any:
    try:
        if (written := msgspec.json.decode(value, type=_Stored).v) > FORMAT:
            raise StateError(f"the allocator's state has format {written}, from a later release")
        return msgspec.json.decode(value, type=kind)
    except ValueError as error:
        raise StateError(f"the allocator's state is damaged: {error}") from None
