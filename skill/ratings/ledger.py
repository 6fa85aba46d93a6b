"""What each player's recent games changed, so that a refund can take it back.

A player carries their own lines, packed, oldest first. So erasing a player erases their history,
and no stored entry names anyone but its owner.
"""

import math
import struct
from collections.abc import Collection, Iterator
from typing import NamedTuple

from evenmatch.skill.ratings.model import POINTS_PER_LOGIT

LINE = struct.Struct("<IdHHIe")
_SERIAL = struct.Struct("<I")
SERIALS = 2**32  # a match's number goes round after this many
MAX_SEATS = 2**16 - 1
SETTLED = -1.0  # the `healing` of a line that a refund or an import has dealt with


class Line(NamedTuple):
    serial: int
    change: float
    seats: int  # how many players were given a line for the match, less those erased
    team: int
    rank: int
    healing: float  # the share of any error in the player's rating that this game made good

    @property
    def is_settled(self) -> bool:
        return self.healing == SETTLED

    def settled(self) -> "Line":
        return self._replace(change=0.0, healing=SETTLED)


def healing_per_point(teams: int, team_size: float) -> float:
    """A game's `healing`, for each point that it moved the player in either direction.

    Someone rated too low is expected to do worse than they do, so each game returns part of the
    shortfall: K p (1 - p) / POINTS_PER_LOGIT of it in a duel. Every model has some K, and moves a
    rating by 2 K p (1 - p) on average, so the size of the move gives the share. Among many teams a
    place is less of a surprise than a win, and in a team one player's error is diluted.
    """
    return (teams - 1) / teams / team_size / POINTS_PER_LOGIT


def lines_in(ledger: bytearray) -> Iterator[Line]:
    return map(Line._make, LINE.iter_unpack(ledger))


def packed(lines: Iterator[Line]) -> bytearray:
    return bytearray().join(LINE.pack(*line) for line in lines)


def scaled(ledger: bytearray, share: float) -> bytearray:
    return packed(line._replace(change=share * line.change) for line in lines_in(ledger))


def settled(ledger: bytearray) -> bytearray:
    return packed(line.settled() for line in lines_in(ledger))


def line_for(ledger: bytearray, serial: int) -> Line | None:
    start = _find(ledger, serial)
    return None if start < 0 else Line._make(LINE.unpack_from(ledger, start))


def rewrite(ledger: bytearray, line: Line) -> None:
    """Puts it in place of the line for the same match."""
    LINE.pack_into(ledger, _find(ledger, line.serial), *line)


def _find(ledger: bytearray, serial: int) -> int:
    wanted = _SERIAL.pack(serial)
    start = ledger.find(wanted)
    while start > 0 and start % LINE.size:  # The same bytes, in the middle of another line.
        start = ledger.find(wanted, start + 1)
    return start


def still_felt(ledger: bytearray, serials: Collection[int]) -> float:
    """How much of what these matches changed is still in the rating, after the games since."""
    points = 0.0
    for line in lines_in(ledger):
        if line.serial in serials:
            points += line.change
        elif not line.is_settled:
            points *= math.exp(-line.healing)
    return points
