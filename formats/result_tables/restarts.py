"""Divides the players' rows that share an id, where they are several matches after all."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import Struct

from evenmatch.formats.result_tables.result_file import Row


class Seat(Struct, gc=False):
    """One player's row. `run` changes wherever another match's row comes between.

    Neighbours with the very same `occasion` object also have the same cells for date and time.
    """

    line: int
    row: Row
    occasion: tuple[str, ...]  # the day, the time, the season and so on
    run: int


def divided(
    seats: list[Seat], are_matches: Callable[[Sequence[list[Seat]]], bool], start: int = 0
) -> list[list[Seat]]:
    """Each part of the occasion is tried in turn, and then the runs.

    A column may also differ from player to player, as their league does, or the time at which they
    were knocked out. So it divides rows only if `are_matches` finds that each part stands alone.
    """
    run, occasion = seats[0].run, seats[0].occasion
    for seat in seats:
        if seat.run != run or seat.occasion != occasion:
            break
    else:
        return [seats]
    keys = [(*seat.occasion, seat.run) for seat in seats]
    for place in range(start, len(keys[0])):
        by_key: dict[object, list[Seat]] = defaultdict(list)
        for key, seat in zip(keys, seats):
            by_key[key[place]].append(seat)
        if len(parts := list(by_key.values())) > 1 and are_matches(parts):
            return [match for part in parts for match in divided(part, are_matches, place + 1)]
    return [seats]
