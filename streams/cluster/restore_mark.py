"""The mark that `evenmatch restore` keeps in each partition of a changelog until it has finished.

A service that went on from half of a backup would rate known players as newcomers, so it stops
when it meets the mark.
"""

from collections.abc import Container

from evenmatch.schemas.errors import StateError

# Not valid UTF-8, so that no player can have this name.
MARK_KEY = b"\xffrestore"
_MARK_AS_TEXT = MARK_KEY.decode(errors="replace")


class UnfinishedRestoreError(StateError):
    def __init__(self) -> None:
        super().__init__(
            "a restore has not finished; wait for it, or run `evenmatch restore` again with the "
            "same file"
        )


def refuse_unfinished_restore(keys: Container[str]) -> None:
    """`keys` are those that a partition's changelog holds now, as text."""
    if _MARK_AS_TEXT in keys:
        raise UnfinishedRestoreError
