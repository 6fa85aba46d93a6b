"""What matches add up to, for `weights` to solve."""

from evenmatch.kernel.arrays import Floats, pack_floats
from evenmatch.skill.ratings.filters import COLUMNS, WHOLE, Evidence
from evenmatch.skill.ratings.vectors import DOUBLE, centred, stored_floats, weighted

# `numbers` is laid out as it is stored. It has rows of the weights, their pulls, their doubts and
# the anchor's products, and then the upper triangle of the curvature.
_PULL_ROW = 1
_PRODUCTS_ROW = 3
SUM_ROWS = 4


class WeightSums:
    def __init__(self) -> None:
        self.matches: int = 0
        self.anchor_squares: float = 0.0
        self.width: int = 1  # the anchor, and then each level
        self.numbers: Floats = Floats(self._count())
        self.size: float = 0.0  # of the levels' weights, as a vector

    def learn(self, features: Floats, evidence: Evidence) -> None:
        """`features` has a row for each team."""
        numbers = self.numbers
        width: int = self.width
        teams: int = evidence.teams
        apart: Floats = centred(features, teams, width)
        for team in range(teams):
            row: int = team * width
            information: float = evidence.apart_information(team)
            pull: float = evidence.push.at[team * COLUMNS + WHOLE]
            pull += information * weighted(apart, row, numbers, width)
            cell: int = SUM_ROWS * width
            for first in range(width):
                numbers.at[_PULL_ROW * width + first] += pull * apart.at[row + first]
                lever: float = information * apart.at[row + first]
                for second in range(first, width):
                    numbers.at[cell] += lever * apart.at[row + second]
                    cell += 1
        self.matches += 1

    def learn_slopes(self, surprises: Floats, seats: int) -> None:
        """A row for each seat. An anchor's surprise is how far it lies below those of its peers."""
        width: int = self.width
        for seat in range(seats):
            anchor: float = -surprises.at[seat * width]
            self.anchor_squares += anchor * anchor
            for column in range(width):
                product: float = anchor * surprises.at[seat * width + column]
                self.numbers.at[_PRODUCTS_ROW * width + column] += product

    def packed(self) -> bytes:
        return pack_floats(self.numbers, 0, self._count(), DOUBLE)

    def unpack(self, packed: bytes, width: int) -> None:
        """Raises ValueError."""
        self.width = width
        self.numbers = stored_floats(packed, self._count())

    def _count(self) -> int:
        return SUM_ROWS * self.width + self.width * (self.width + 1) // 2
