"""What a ladder with `rank` stores of each player."""

import struct
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec import Struct

STEP = struct.Struct("<Ihhf")


class Step(NamedTuple):
    """What one game did to a rank, so that a refund can take it back."""

    serial: int  # the match's, as in the player's ledger
    change: int
    hidden_change: int  # how far it moved the total at which the hidden rating belongs
    dodged: float  # what it added to `Standing.dodged`


# It is stored as an array, so a new field goes last and has a default.
class Standing(Struct, array_like=True, gc=False):
    """A rank is kept as the rating that belongs there, which holds under any tiers."""

    edition: int  # of the rank's settings, when the player was last published
    games: int = 0  # in this season
    earned: float | None = None  # the rank before decay; None during placement
    shown: float | None = None  # the rank as published
    shield: int = 0  # games left
    active_at: float | None = None  # the time of the last game or import
    decay_days: int = 0  # how many days of decay `shown` has had
    dodged: float = 0.0  # the rating that the player kept by leaving games that were lost
    steps: bytes = b""  # the latest games, oldest first

    def recent_steps(self) -> Iterator[Step]:
        return map(Step._make, STEP.iter_unpack(self.steps))

    def forget(self, serials: Collection[int]) -> None:
        kept = (step for step in self.recent_steps() if step.serial not in serials)
        self.steps = b"".join(STEP.pack(*step) for step in kept)
