"""How the translator says that compiled code would not do what its Python does."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Place(NamedTuple):
    file: Path
    line: int


class Refusal(NamedTuple):
    place: Place
    cause: str


class NotModelledError(Exception):
    def __init__(self, refusals: Iterable[Refusal]) -> None:
        self.refusals = sorted(set(refusals))
        lines = [f"{place.file}:{place.line}: {cause}" for place, cause in self.refusals]
        super().__init__("\n".join(["the kernel cannot compile this as it is written", *lines]))
