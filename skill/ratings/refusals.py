"""Why a ladder refuses a record that is well formed."""

from typing import Literal

from evenmatch.schemas.errors import RecordError

Code = Literal[
    "invalid",
    "unknown_ladder",
    "already_reported",
    "too_old",
    "id_in_use",
    "unknown_match",
    "out_of_reach",
    "nothing_to_refund",
    "limit",
]


class RefusedError(RecordError):
    """`reason` is published in an outcome, so it names no player. The message adds `player`."""

    def __init__(self, code: Code, reason: str, player: str | None = None) -> None:
        super().__init__(reason if player is None else f"{reason}: {player!r}")
        self.code, self.reason = code, reason
