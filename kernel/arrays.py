"""Arrays of a fixed length, for compiled files. arrays.pxi gives each part its own, in C."""


class Floats:
    __slots__ = ("at",)

    def __init__(self, length: int) -> None:
        self.at = [0.0] * length


class Ints:
    __slots__ = ("at",)

    def __init__(self, length: int) -> None:
        self.at = [0] * length


whole = int
