"""What tickets and commands share: questions that later news settles, and who hears which news."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from threading import RLock
from typing import Any, Generic, Self, TypeVar
from weakref import WeakValueDictionary, ref

from evenmatch.schemas.errors import EvenmatchError

T = TypeVar("T")


class _Members(list[ref[T]]):
    """Weakly held. A WeakSet would do, but costs several times as much for each ticket."""


class Awaited:
    """Something that a client has sent. Each question about it returns a future."""

    def __init__(self, lock: RLock) -> None:
        self._lock = lock
        self._failure: EvenmatchError | None = None
        # Unbound functions, since a cycle would keep a dropped handle's news coming.
        self._questions: list[tuple[Callable[[Any], Any], Future[Any]]] = []
        # The lists that it is in. Each lives for as long as it has a member.
        self.memberships: list[_Members[Any]] = []

    def fail(self, cause: EvenmatchError) -> None:
        """No more news will come."""
        with self._lock:
            self._failure = self._failure or cause
            self._settle()

    def _ask(self, look: Callable[[Self], T | None]) -> Future[T]:
        """`look` gives the answer, or None for not yet, or raises EvenmatchError."""
        future: Future[T] = Future()
        with self._lock:
            self._questions.append((look, future))
            self._settle()
        return future

    def _settle(self) -> None:
        questions, self._questions = self._questions, []
        for look, future in questions:
            # An asker who has timed out may cancel the future at any moment.
            with suppress(InvalidStateError):
                try:
                    if (found := look(self)) is not None:
                        future.set_result(found)
                    elif self._failure:
                        future.set_exception(EvenmatchError(str(self._failure)))
                    elif not future.cancelled():
                        self._questions.append((look, future))
                except EvenmatchError as error:
                    future.set_exception(error)


A = TypeVar("A", bound=Awaited)


class Audience(Generic[A]):
    """Who waits for news under each key. One whose handle is dropped is forgotten."""

    def __init__(self) -> None:
        self._by_key: WeakValueDictionary[Hashable, _Members[A]] = WeakValueDictionary()

    def __len__(self) -> int:
        return len(self._by_key)

    def add(self, key: Hashable, awaited: A) -> None:
        members = self._by_key.setdefault(key, _Members())
        members.append(ref(awaited))
        awaited.memberships.append(members)

    def of(self, key: Hashable) -> list[A]:
        return [each for held in self._by_key.get(key, ()) if (each := held()) is not None]

    def everyone(self) -> list[A]:
        return [awaited for key in list(self._by_key) for awaited in self.of(key)]
