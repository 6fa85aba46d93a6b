"""What matchers publish of an experiment: sums for each slice, and a stop. No player is named."""

from collections.abc import Collection, Iterable
from typing import Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from evenmatch.schemas.errors import StateError
from evenmatch.schemas.experiment import Experiment

FORMAT = 1
# Every figure is a total over a count: seconds over players, say, or expiries over tickets.
Sums: TypeAlias = dict[str, tuple[float, float]]
Stored = TypeVar("Stored")


class Sheet(Struct, tag="sheet"):
    """One slice in one partition. A later sheet under the same key replaces it."""

    experiment: str
    slice: int
    source: str  # tells partitions apart
    at: float  # when it last changed
    queues: dict[str, Sums] = {}
    # A `final` one has followed its players for the whole time, and one that is `cut` never will.
    state: Literal["open", "cut", "final"] = "open"

    @property
    def key(self) -> str:
        return f"{self.experiment}/{self.slice}/{self.source}"

    def add(self, queue: str, figure: str, total: float, count: float) -> None:
        add_to(self.queues.setdefault(queue, {}), figure, total, count)


class Stop(Struct, frozen=True, tag="stop"):
    """A matcher has ended the trial, and every other follows."""

    experiment: str
    at: float
    reason: str

    @property
    def key(self) -> str:
        return f"{self.experiment}/stop"


class Findings:
    """The newest of all that has been published of one experiment."""

    def __init__(self) -> None:
        self.slices: dict[int, dict[str, Sheet]] = {}
        self.stop: Stop | None = None

    def add(self, record: Sheet | Stop) -> None:
        if isinstance(record, Stop):
            self.stop = self.stop or record
            return
        sheets = self.slices.setdefault(record.slice, {})
        # A matcher that has lost its partition may still deliver an old sheet.
        if record.at >= sheets.get(record.source, record).at:
            sheets[record.source] = record

    def sheets_of(self, number: int) -> Collection[Sheet]:
        return self.slices.get(number, {}).values()


def name_of(experiment: Experiment) -> str:
    """Its id alone would be used again if the topic of settings were made anew."""
    return f"{experiment.id}@{experiment.started_at:.3f}"


def add_to(sums: Sums, figure: str, total: float, count: float) -> None:
    held_total, held_count = sums.get(figure, (0.0, 0.0))
    sums[figure] = held_total + total, held_count + count


def summed(sheets: Iterable[Sheet], queues: Collection[str] = ()) -> Sums:
    """Over these queues, or over all."""
    sums: Sums = {}
    for sheet in sheets:
        for queue, figures in sheet.queues.items():
            for figure, (total, count) in figures.items() if not queues or queue in queues else ():
                add_to(sums, figure, total, count)
    return sums


def encode(value: object) -> bytes:
    return msgspec.json.encode((FORMAT, value))


def decode(stored: bytes, kind: type[Stored]) -> Stored:
    try:
        written, value = msgspec.json.decode(stored, type=tuple[int, msgspec.Raw])
        if written > FORMAT:
            raise StateError(f"an experiment's state has format {written}, from a later release")
        return msgspec.json.decode(value, type=kind)
    except (ValueError, RecursionError) as error:
        raise StateError(f"an experiment's state is damaged: {error}") from None


def read_published(key: bytes | None, value: bytes) -> Sheet | Stop:
    return decode(value, Stop) if (key or b"").endswith(b"/stop") else decode(value, Sheet)
