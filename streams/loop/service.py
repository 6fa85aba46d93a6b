"""What a service gives the loop: its topics, and a core for each partition."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from evenmatch.schemas.records import Abort, Assignment, Output
from evenmatch.streams.wire.codec import ErasedRating

Written = Output | Assignment | Abort | ErasedRating
# The `type` under which the loop offers a cancel to the pool that its Kafka key names.
CANCEL_BY_KEY = "cancel by key"


class Core(Protocol):
    """One partition's state. Any exception but RecordError makes the loop throw the core away."""

    # Of the settings that it works under, to notice a successor that has others.
    fingerprint: str

    def add(self, fields: dict[str, Any], at: float, now: float) -> None:
        """Takes a record stamped `at`, or raises RecordError and changes nothing."""

    def reject(self, fields: dict[str, Any], cause: str, now: float) -> None:
        """Hears of a record that was dead-lettered because it crashed an earlier core."""

    def next_due(self) -> float | None:
        """When `advance` next has work with no new input."""

    def advance(self, now: float) -> None:
        """Does what the time calls for. Not called while a backlog is being read."""

    def evict(self, now: float, everything: bool) -> None:
        """Removes whatever makes `advance` crash."""

    def take_outputs(self, now: float) -> Sequence[Written]: ...

    def take_changes(self) -> list[tuple[str, bytes | None]]: ...

    def take_tally(self) -> Callable[[], None]:
        """A call that counts the outputs taken so far, for when consumers can see them."""

    def __len__(self) -> int:
        """The tickets that are open."""


class CoreWithUsual(Core, Protocol):
    """That of a service which names its `usual` record."""

    def add_checked(self, record: Any, now: float) -> None:
        """As `add`, for a usual record that was validated as it was read. Its `at` is its stamp."""


class Service(Protocol):
    name: str
    source: str
    changelog: str
    outputs: tuple[str, ...]
    # The field that names the pool or ladder, whose hash is the record's rightful partition.
    key_field: str
    # The type of nearly all its input, if that is worth decoding straight into.
    usual: Any

    def follow(self, cores: Sequence[Any]) -> bool:
        """Reads what the cores need beside their input. False until enough has been read."""

    def restore(self, entries: Mapping[str, bytes], now: float) -> Core: ...

    def close(self) -> None: ...
