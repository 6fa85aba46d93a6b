"""The roles and modes that a ladder has seen, each with its column in players' rows."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from evenmatch.skill.ratings.scoreboard.modes import MAX_MODES, check_room

ROLE, MODE = range(2)
KINDS = ("role", "mode")
MAX_ROLES = 32
_MOST = (MAX_ROLES, MAX_MODES)

Key = tuple[Annotated[int, Meta(ge=ROLE, le=MODE)], str]  # its kind and its name


class Keys:
    def __init__(self, known: Sequence[Key] = ()) -> None:
        self.known: list[Key] = []
        self.columns: tuple[dict[str, int], dict[str, int]] = {}, {}
        self._extend(known)

    def new_among(self, roles: Iterable[str], modes: Iterable[str], record: str) -> list[Key]:
        """Raises RecordError, which names the kind of `record`, if there is no room for them."""
        new = []
        for kind, names in enumerate((roles, modes)):
            held = self.columns[kind]
            if unknown := sorted({name for name in names if name not in held}):
                check_room(KINDS[kind], unknown, len(held), _MOST[kind], "a ladder", record)
                new += [(kind, name) for name in unknown]
        return new

    def add(self, new: Sequence[Key]) -> None:
        if new:
            self._extend(new)

    def _extend(self, new: Sequence[Key]) -> None:
        for kind, name in new:
            self.columns[kind][name] = len(self.known)
            self.known.append((kind, name))
        self.kinds = np.array([kind for kind, _ in self.known], np.intp)
        # A product with `by_kind` adds up a row's roles, and its modes. One with `alike` gives
        # each key the sum over its own kind.
        self.by_kind = np.eye(len(KINDS))[self.kinds]
        self.alike = self.by_kind.dot(self.by_kind.T)
        # A row for each key with 1 in its column, and a last one of zeros for no key.
        self.marks = np.eye(len(self.known) + 1, len(self.known))
