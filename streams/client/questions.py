"""What tickets and commands share: questions that later news settles, and who hears which news."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, InvalidStateError
from threading import RLock
from typing import Any, Generic, Self, TypeVar
from weakref import ref

from evenmatch.schemas.errors import EvenmatchError

T = TypeVar("T")


class Awaited:
    """Something that a client has sent. Each question about it returns a future."""

    def __init__(self, lock: RLock) -> None:
        self._lock = lock
        self._failure: EvenmatchError | None = None
        # Unbound functions, since a cycle would keep a dropped handle's news coming.
        self._questions: list[tuple[Callable[[Any], Any], Future[Any]]] = []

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
        if not self._questions:
            return
        questions, self._questions = self._questions, []
        for look, future in questions:
            try:
                try:
                    if (found := look(self)) is not None:
                        future.set_result(found)
                    elif self._failure:
                        future.set_exception(EvenmatchError(str(self._failure)))
                    elif not future.cancelled():
                        self._questions.append((look, future))
                except EvenmatchError as error:
                    future.set_exception(error)
            except InvalidStateError:
                pass  # An asker who has timed out may cancel the future at any moment.


A = TypeVar("A", bound=Awaited)


class _Member(ref[A]):
    __slots__ = ("key",)
    key: Hashable


class Audience(Generic[A]):
    """Who waits for news under each key. One whose handle is dropped is forgotten.

    Its owner holds a lock for every call. A WeakValueDictionary would cost several times as much.
    """

    def __init__(self) -> None:
        self._by_key: dict[Hashable, list[_Member[A]]] = {}
        # A handle may be dropped on any thread, at any moment, so that only adds to this list.
        self._dropped: list[_Member[A]] = []

    def __len__(self) -> int:
        self._forget_the_dropped()
        return len(self._by_key)

    def add(self, key: Hashable, awaited: A) -> None:
        if self._dropped:
            self._forget_the_dropped()
        member = _Member(awaited, self._dropped.append)
        member.key = key
        self._by_key.setdefault(key, []).append(member)

    def of(self, key: Hashable) -> list[A]:
        members = self._by_key.get(key)
        return [each for held in members if (each := held()) is not None] if members else []

    def everyone(self) -> list[A]:
        return [awaited for key in list(self._by_key) for awaited in self.of(key)]

    def _forget_the_dropped(self) -> None:
        while self._dropped:
            member = self._dropped.pop()
            members = self._by_key[member.key]
            members.remove(member)
            if not members:
                del self._by_key[member.key]
