"""The roles and modes that a ladder has seen, each with its column in players' rows."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from evenmatch.skill.ratings.scoreboard.modes import MAX_MODES, check_room

ROLE, MODE = range(2)
KIND_NAMES = ("role", "mode")
MAX_ROLES = 32
_MOST = (MAX_ROLES, MAX_MODES)

Key = tuple[Annotated[int, Meta(ge=ROLE, le=MODE)], str]  # its kind and its name


class StoredOffsets(Struct, array_like=True):
    keys: list[Key]
    numbers: bytes  # all that the ladder has learned of them, and of parties


class Keys:
    def __init__(self, known: Sequence[Key] = ()) -> None:
        self.known: list[Key] = []
        self.columns: tuple[dict[str, int], dict[str, int]] = {}, {}
        self.add(known)

    def new_among(self, roles: Iterable[str], modes: Iterable[str], record: str) -> list[Key]:
        """Raises RecordError, which names the kind of `record`, if there is no room for them."""
        new = []
        for kind, names in (ROLE, roles), (MODE, modes):
            held = self.columns[kind]
            if unknown := set(names).difference(held):
                in_order = sorted(unknown)
                check_room(KIND_NAMES[kind], in_order, len(held), _MOST[kind], "a ladder", record)
                new += [(kind, name) for name in in_order]
        return new

    def add(self, new: Sequence[Key]) -> None:
        for kind, name in new:
            self.columns[kind][name] = len(self.known)
            self.known.append((kind, name))
