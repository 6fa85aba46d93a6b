"""Tickets that cannot play with their own like, and so pile up and would hide everyone else.

A ticket with `seat: tank` and the query `-properties.seat:tank` is one. So is a player whose hero a
rule allows only once. What such tickets have in common is their *clash*. A clash that many have
gets shelves of its own.

Where queries make the clash, a lobby holds only one such ticket: it has a *sole seat*. Each such
seat gets a bit, by which the search sees at once that there are too few seats to fill a lobby.
"""

from typing import Any

# Past this many, as where each player refuses their own clan, the rest get no bit.
MOST_SOLE_SEATS = 16
KINDS_IN_A_GLUT = 16


class Clashes:
    def __init__(self) -> None:
        self._kinds: dict[Any, int] = {}  # how many have each clash
        self._bits: dict[Any, int] = {}
        self._taken: int = 0

    def add(self, clash: Any) -> bool:
        """Returns whether there is a glut of it."""
        kinds: int = self._kinds.get(clash, 0) + 1
        self._kinds[clash] = kinds
        return kinds > KINDS_IN_A_GLUT

    def sole_seat(self, clash: Any) -> int:
        """The bit of one that has been added, or 0 if there is none left."""
        bit: int = self._bits.get(clash, 0)
        if not bit and len(self._bits) < MOST_SOLE_SEATS:
            bit = ~self._taken & (self._taken + 1)  # the lowest that is free
            self._taken |= bit
            self._bits[clash] = bit
        return bit

    def remove(self, clash: Any) -> None:
        self._kinds[clash] -= 1
        if not self._kinds[clash]:
            del self._kinds[clash]
            bit: int = self._bits.pop(clash, 0)
            self._taken ^= bit
