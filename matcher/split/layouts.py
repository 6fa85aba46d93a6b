"""Every way to pack units of given sizes into teams, worked out once per pattern of sizes."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

# Layouts x teams x units. 8 v 8 takes 205,920; at 8 bytes a cell, a pattern holds at most 2 MB.
MOST_CELLS = 250_000
MOST_UNITS = 32
REMEMBERED_PATTERNS = 256


class Layouts:
    """The packings of one pattern, those that oppose like parties best coming first."""

    def __init__(
        self,
        teams: NDArray[np.intp],
        sizes: tuple[int, ...],
        pinned: int,
        team_sizes: tuple[int, ...],
    ) -> None:
        members = teams[None, :, :] == np.arange(len(team_sizes))[:, None, None]
        # Pairs of players who queued together. Those already seated count as solos.
        bonds = members @ np.array([0] * pinned + [size * (size - 1) for size in sizes[pinned:]])
        mismatch = np.ptp(bonds, axis=0)
        order = np.argsort(mismatch, kind="stable")
        self.count = len(order)
        self.mismatch: NDArray[np.int32] = mismatch[order].astype(np.int32)
        self.teams: NDArray[np.int16] = teams[order].astype(np.int16)  # layout x unit
        shares = members[:, order] / np.array(team_sizes)[:, None, None]
        # Times the units' strengths: the lead of team 0 if there are two teams, else team means.
        self.weights: NDArray[np.float64] = shares[0] - shares[1] if len(shares) == 2 else shares
        # For two units, a bit for each layout that has them in one team.
        by_unit = np.ascontiguousarray(self.teams.T)
        bits = np.packbits(by_unit[:, None] == by_unit[None, :], axis=2, bitorder="little")
        raw, width, units = bits.tobytes(), bits.shape[2], len(sizes)
        flat = [
            int.from_bytes(raw[pair * width : (pair + 1) * width], "little")
            for pair in range(units * units)
        ]
        self.together = [flat[unit * units : (unit + 1) * units] for unit in range(units)]


@lru_cache(REMEMBERED_PATTERNS)
def layouts_for(
    sizes: tuple[int, ...], pins: tuple[int, ...], team_sizes: tuple[int, ...]
) -> Layouts | None:
    """None if there are too many. The first units go to the teams in `pins`; the rest descend."""
    room = np.array([team_sizes])
    teams = np.zeros((1, len(sizes)), np.intp)
    # Unpinned teams of one size are interchangeable, so each opens only after the one before it.
    twins = [
        (earlier[-1], team)
        for team, size in enumerate(team_sizes)
        if team not in pins
        and (earlier := [t for t in range(team) if team_sizes[t] == size and t not in pins])
    ]
    for unit, size in enumerate(sizes):
        is_open = room >= size
        if unit < len(pins):
            is_open &= np.arange(len(team_sizes)) == pins[unit]
        for before, team in twins:
            is_open[:, team] &= room[:, before] < team_sizes[before]
        rows, chosen = is_open.nonzero()
        if len(rows) * len(team_sizes) * len(sizes) > MOST_CELLS:
            return None
        room, teams = room[rows], teams[rows]
        room[np.arange(len(rows)), chosen] -= size
        teams[:, unit] = chosen
    return Layouts(teams, sizes, len(pins), team_sizes)
