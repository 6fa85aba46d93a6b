"""An experiment as it is stored. Its schedule is a function of this and the time alone.

Time is cut into slices, which go in pairs: one slice under the current settings and one under the
trial's, in an order drawn from the seed. Neighbours share the time of day, so it cancels out.
"""

from hashlib import blake2b
from math import ceil, floor
from typing import Annotated

from msgspec import Meta, Struct

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.records import Arm, Count, Seconds, Size

DAY_SEC = 86_400
MOST_SLICES = 5000
# With the default slice this is five minutes, which is the default patience of a ticket.
SETTLING_SHARE = 0.25


class Terms(Struct, frozen=True, forbid_unknown_fields=True):
    """What the operator chooses."""

    slice_sec: Annotated[float, Meta(ge=1, le=DAY_SEC)] = 1200.0
    # The start of each slice that is left out. By default a quarter of it.
    settle_sec: Seconds | None = None
    # How long after a lobby forms its result, its leavers and its players' next tickets count.
    follow_sec: Annotated[float, Meta(ge=1, le=DAY_SEC)] = 3600.0
    # The trial stops once waits, or tickets that get no game, are this many times the current's.
    guard: Annotated[float, Meta(ge=1.1, le=1000)] = 2.0
    days: Annotated[float, Meta(gt=0, le=365)] = 14.0
    seed: Count | None = None

    def __post_init__(self) -> None:
        if self.settle_sec is not None and self.settle_sec >= self.slice_sec:
            raise SettingsError("settle_sec must be under slice_sec, or nothing would be measured")


class Experiment(Struct, frozen=True):
    id: Size  # the version of the live settings that started it
    started_at: Seconds
    toml: str  # the trial's queues and ladders
    slices: Size
    slice_sec: float
    settle_sec: float
    follow_sec: float
    guard: float
    seed: int
    # What the trial changes, as it was shown to whoever started it.
    queues: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()

    @classmethod
    def on(cls, terms: Terms, version: int, at: float, toml: str, seed: int = 0) -> "Experiment":
        """`seed` is used if the terms have none."""
        slice_sec = terms.slice_sec
        pairs = ceil(terms.days * DAY_SEC / slice_sec / 2)
        return cls(
            version,
            at,
            toml,
            min(2 * pairs, MOST_SLICES),
            slice_sec,
            SETTLING_SHARE * slice_sec if terms.settle_sec is None else terms.settle_sec,
            terms.follow_sec,
            terms.guard,
            seed if terms.seed is None else terms.seed,
        )

    @property
    def ends_at(self) -> float:
        return self.start_of(self.slices)

    def start_of(self, number: int) -> float:
        return self.started_at + number * self.slice_sec

    def slice_at(self, at: float) -> int:
        """A clock that is a little behind the publisher's is in the first."""
        number = max(floor((at - self.started_at) / self.slice_sec), 0)
        return number + (at >= self.start_of(number + 1))  # The division may round down.

    def arm_of(self, number: int) -> Arm:
        """The first pair begins with the current settings, to give the guard its baseline."""
        pair, place = divmod(number, 2)
        trials_place = blake2b(f"{self.seed}:{pair}".encode()).digest()[0] % 2 if pair else 1
        return "trial" if place == trials_place else "current"

    def arm_at(self, at: float) -> Arm | None:
        """None once it has run its course."""
        return self.arm_of(self.slice_at(at)) if at < self.ends_at else None
