"""The two sides of a comparison: a query's literals, and what a candidate shows."""

from math import isfinite
from typing import Any, TypeAlias

# Text with quotes and escapes removed. A long list of alternatives is one set of them.
Literal: TypeAlias = str | frozenset[str]

BOOLEANS = {"true": True, "T": True, "false": False, "F": False}
SURELY_FINITE_DIGITS = 300


def as_number(literal: str) -> int | float | None:
    """A finite decimal number. One without a point or an exponent stays an exact integer."""
    if len(literal) <= SURELY_FINITE_DIGITS and literal.isascii() and literal.isdigit():
        return int(literal)
    if literal.strip("0123456789+-.eE"):
        return None
    try:
        number = float(literal)
        if not isfinite(number):
            return None
        return number if "." in literal or "e" in literal or "E" in literal else int(literal)
    except ValueError:
        return None


class Literals:
    """One query's literals, by slot. Each is read as a number only if it meets one."""

    __slots__ = ("_numbers", "texts")

    def __init__(self, texts: tuple[Any, ...]) -> None:
        self.texts: tuple[Any, ...] = texts
        self._numbers: list[Any] | None = None

    def number(self, slot: int) -> Any:
        if self._numbers is None:
            self._numbers = [_UNREAD] * len(self.texts)
        number = self._numbers[slot]
        if number is _UNREAD:
            number = self._numbers[slot] = as_number(self.texts[slot])
        return number


class Profile:
    """What queries see of a ticket: its properties, its ids as `player`, and else its `rating`."""

    __slots__ = ("players", "properties", "rating")

    def __init__(self, properties: dict[str, Any]) -> None:
        self.properties: dict[str, Any] = properties
        self.players: tuple[str, ...] = ()
        self.rating: Any = None

    def value(self, field: str) -> Any:
        found = self.properties.get(field)
        if field == "player" and self.players:
            if found is None:
                return self.players
            # The property adds to the ids. In their place it would let a player off block lists.
            return self.players + (found if isinstance(found, tuple) else (str(found),))
        return self.rating if found is None and field == "rating" else found

    def shown(self) -> dict[str, Any]:
        values = {field: self.value(field) for field in ("player", "rating", *self.properties)}
        return {field: value for field, value in values.items() if value is not None}


_UNREAD = object()
