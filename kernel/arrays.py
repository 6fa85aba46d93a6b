"""Arrays of a fixed length, for compiled files. arrays.pxi gives each part its own, in C."""

from array import array as packed_array


class Floats:
    __slots__ = ("at",)

    def __init__(self, length: int) -> None:
        self.at = [0.0] * length


class Ints:
    __slots__ = ("at",)

    def __init__(self, length: int) -> None:
        self.at = [0] * length


whole = int


def pack_floats(array: Floats, start: int, count: int, width: int) -> bytes:
    """Part of an array as numbers of `width` bytes each, which is 4 or 8."""
    if not 0 <= start <= start + count <= len(array.at):
        raise IndexError("the numbers reach outside the array")
    return packed_array("f" if width == 4 else "d", array.at[start : start + count]).tobytes()


def unpack_floats(array: Floats, start: int, packed: bytes, width: int) -> None:
    """The reverse of `pack_floats`."""
    count, rest = divmod(len(packed), width)
    if rest or not 0 <= start <= len(array.at) - count:
        raise IndexError("the numbers reach outside the array")
    array.at[start : start + count] = packed_array("f" if width == 4 else "d", packed)
