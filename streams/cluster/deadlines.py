"""Our own deadline on every call to a Kafka client, since librdkafka does not always keep its own.

With a coordinator dead, `send_offsets_to_transaction` can outlast its timeout for good, and closing
a client has no timeout at all. A call into C cannot be interrupted, so each client gets a thread to
make its calls, and the caller can walk away from that thread.
"""

import ctypes
import logging
import math
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar, cast

from confluent_kafka import KafkaError, KafkaException

log = logging.getLogger("evenmatch.kafka")

# What a call gets on top of its own timeout, before it counts as hung.
GRACE_SEC = 3.0
_SLICE_SEC = 0.5
# These ask no broker, and they hold Python's lock, so another thread could not watch them.
_LOCAL_CALLS = frozenset(
    {
        "assign",
        "begin_transaction",
        "consumer_group_metadata",
        "incremental_assign",
        "incremental_unassign",
        "memberid",
        "produce",
        "purge",
        "subscribe",
        "unassign",
    }
)
# librdkafka aborts the process if one of these admin calls times out just before the group's
# coordinator is found, as after a freeze or with a slow broker. So each is given the longest
# timeout that librdkafka takes, and ends by the deadline of `answer_within` alone.
_COORDINATOR_CALLS = frozenset({"describe_consumer_groups", "alter_consumer_group_offsets"})
_LONGEST_TIMEOUT_SEC = 3600.0

_T = TypeVar("_T")


class GivenUpError(KafkaException):
    """A call outlasted our deadline. It may still take effect, and its client is of no more use."""

    def __init__(self, call: str) -> None:
        super().__init__(KafkaError(KafkaError._TIMED_OUT, f"Kafka's client hung in {call}"))


def with_deadlines(client: _T) -> _T:
    """The same client, whose calls raise GivenUpError `GRACE_SEC` after their own timeout.

    That is the argument `timeout`, or the last one if it is a number, or else 0. After one such
    error every call that could wait raises it at once. `close` raises no error of Kafka's.
    """
    return cast("_T", _Watched(client))


def answer_within(asked: Future[_T], timeout_sec: float, call: str) -> _T:
    """The result of a call that was given this timeout, or GivenUpError."""
    allowed_sec = timeout_sec + GRACE_SEC
    # Counted in slices, so that the time for which this process was frozen is not held against it.
    for _ in range(math.ceil(allowed_sec / _SLICE_SEC)):
        with suppress(TimeoutError):
            asked.exception(_SLICE_SEC)
            return asked.result()
    log_giving_up(call, allowed_sec)
    raise GivenUpError(call)


def never_free(
    held: object, _count: Any = ctypes.pythonapi.Py_IncRef, _pointer: Any = ctypes.py_object
) -> None:
    """Keeps Kafka's clients from their destructors. The defaults outlast this module at exit."""
    _count(_pointer(held))


def log_giving_up(call: str, after_sec: float) -> None:
    log.warning("gave up on a call to Kafka", extra={"call": call, "seconds": round(after_sec)})


_Call = tuple[Callable[[], Any], Future[Any]]


class _Watched:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._hung_in: str | None = None
        self._calls = SimpleQueue[_Call | None]()
        # Not a pool's thread, which would keep a process that is told to stop from ending.
        self._thread = Thread(target=_serve, args=(self._calls,), name="kafka-calls", daemon=True)
        self._thread.start()

    def __getattr__(self, name: str) -> Any:
        if self._client is None:
            raise RuntimeError("the Kafka client is closed")
        return getattr(self._client, name) if name in _LOCAL_CALLS else partial(self._call, name)

    def close(self) -> None:
        if self._client is not None:
            self._end(_close)

    def __del__(self) -> None:
        """Freeing a client waits for its threads, so that has a deadline too."""
        if self._client is None:
            return
        if self._thread.is_alive() and not sys.is_finalizing():
            self._end(lambda client: None)
        else:  # After a fork or at exit, no thread is left to keep the deadline.
            never_free(self._client)

    def _call(self, name: str, *arguments: Any, **options: Any) -> Any:
        if name in _COORDINATOR_CALLS:
            options["request_timeout"] = _LONGEST_TIMEOUT_SEC
        call = partial(getattr(self._client, name), *arguments, **options)
        if options.get("cached"):  # Watermarks from memory.
            return call()
        timeout = options.get("timeout", arguments[-1] if arguments else 0)
        return self._wait(self._queue(call), timeout if type(timeout) in (int, float) else 0, name)

    def _end(self, last_call: Callable[[Any], None]) -> None:
        """Behind a call that hangs, this waits its turn: closing under it would crash."""
        last_reference, self._client = [self._client], None
        ended: Future[None] = Future()
        self._calls.put((lambda: last_call(last_reference.pop()), ended))
        self._calls.put(None)
        if not self._hung_in:
            with suppress(GivenUpError):
                self._wait(ended, 0, "close")

    def _queue(self, call: Callable[[], _T]) -> Future[_T]:
        if self._hung_in:
            raise GivenUpError(self._hung_in)
        asked: Future[_T] = Future()
        self._calls.put((call, asked))
        return asked

    def _wait(self, asked: Future[_T], timeout_sec: float, name: str) -> _T:
        try:
            return answer_within(asked, timeout_sec, name)
        except GivenUpError:
            asked.cancel()  # If it has not begun, it never does.
            self._hung_in = name
            raise


def _close(client: Any) -> None:
    with suppress(KafkaException):  # A fenced producer repeats that it was fenced.
        client.close()


def _serve(calls: SimpleQueue[_Call | None]) -> None:
    while _make(calls.get()):
        pass


def _make(queued: _Call | None) -> bool:
    """A function of its own, so that nothing of a call is kept while the next is waited for."""
    if queued is None:
        return False
    call, asked = queued
    if asked.set_running_or_notify_cancel():
        try:
            asked.set_result(call())
        except BaseException as failure:
            asked.set_exception(failure)
    return True
