"""What is stored of a player for each role and mode.

Evidence is kept as a sum of pulls and a sum of information, so the offset under any prior variance
V is pull / (information + 1 / V). The ladder can then change its mind about V at no cost.
"""

from collections.abc import Sequence

import numpy as np

from evenmatch.skill.ratings.filters import Floats, bytes_of_rows

# MIX is a faded count of games. SHOWN is the offset in the player's last rating, in points.
# IMPORTED is the offset that an import gave, in log-odds. The rest is evidence: a pull on all the
# player's keys alike, then two of each of the sums, for results and for statistics.
MIX, SHOWN, IMPORTED, COMMON_PULL = range(4)
PULLS, INFORMATION, EVIDENCE = slice(4, 6), slice(6, 8), slice(COMMON_PULL, None)
FIELDS = 8
_STORED = np.dtype("<f4")
KEY_BYTES = FIELDS * _STORED.itemsize


def unpack(packed: Sequence[bytes], keys: int) -> Floats:
    """Indexed by field, player and key. A row stored before a key was known has 0 for it."""
    joined = b"".join([row.ljust(keys * KEY_BYTES, b"\0") for row in packed])
    table = np.frombuffer(joined, _STORED).reshape(len(packed), keys, FIELDS)
    return table.transpose(2, 0, 1).astype(float, "C")


def pack_each(rows: Floats) -> list[bytes]:
    return bytes_of_rows(rows.transpose(1, 2, 0).astype(_STORED, "C").reshape(rows.shape[1], -1))


def numbers_in(packed: bytes) -> list[float]:
    """One player's fields, key by key."""
    numbers: list[float] = np.frombuffer(packed, _STORED).tolist()
    return numbers


def reset(packed: bytes, keep: float) -> bytes:
    """In a new season each offset keeps this share."""
    rows = unpack([packed], len(packed) // KEY_BYTES)
    rows[[SHOWN, IMPORTED, COMMON_PULL]] *= keep
    rows[PULLS] *= keep
    if not keep:
        rows[INFORMATION] = 0
    return pack_each(rows)[0]
