"""What is stored of a player for each role and mode.

Evidence is kept as a sum of pulls and a sum of information, so the offset under any prior variance
V is pull / (information + 1 / V). The ladder can then change its mind about V at no cost.
"""

from evenmatch.kernel.arrays import Floats, pack_floats, unpack_floats
from evenmatch.skill.ratings.vectors import SINGLE

# A player's row has these for each key.
MIX = 0  # a faded count of games
SHOWN = 1  # the offset in the player's last rating, in points
IMPORTED = 2  # the offset that an import gave, in log-odds
# The rest is evidence: a pull on all the player's keys alike, and then each sum for each source.
COMMON_PULL = 3
PULLS = 4
INFORMATION = 6
FIELDS = 8
KEY_BYTES = 32
# The sources of evidence, each with offsets of its own.
RESULTS = 0
STATISTICS = 1
SOURCES = 2


def offsets_in(packed: bytes) -> Floats:
    row: Floats = Floats(len(packed) // SINGLE)
    unpack_floats(row, 0, packed, SINGLE)
    return row


def reset_offsets(packed: bytes, keep: float) -> bytes:
    """In a new season each offset keeps this share."""
    row: Floats = offsets_in(packed)
    for key in range(len(packed) // KEY_BYTES):
        for field in range(SHOWN, INFORMATION if keep else FIELDS):
            row.at[key * FIELDS + field] *= keep
    return pack_floats(row, 0, len(packed) // SINGLE, SINGLE)
