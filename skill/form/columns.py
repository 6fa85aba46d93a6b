"""Arrays of numbers as they are stored: little-endian, in single or double precision."""

import sys
from array import array

from evenmatch.kernel.arrays import Floats, pack_floats, unpack_floats

# The bytes that a number takes.
SINGLE = 4
DOUBLE = 8
_IS_BIG_ENDIAN = sys.byteorder == "big"


def to_column(numbers: Floats, start: int, count: int, width: int) -> bytes:
    return _in_other_order(pack_floats(numbers, start, count, width), width)


def from_column(column: bytes, numbers: Floats, start: int, count: int, width: int) -> None:
    """Raises ValueError unless the column holds just `count` numbers."""
    if len(column) != count * width:
        raise ValueError("its columns differ in length")
    unpack_floats(numbers, start, _in_other_order(column, width), width)


def _in_other_order(column: bytes, width: int) -> bytes:
    """From this machine's byte order to the stored one, or back."""
    if not _IS_BIG_ENDIAN:
        return column
    swapped = array("f" if width == SINGLE else "d", column)
    swapped.byteswap()
    return swapped.tobytes()
