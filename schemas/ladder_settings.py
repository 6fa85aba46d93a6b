"""The `[ladders.NAME]` settings: how results become ratings."""

from typing import Literal

from msgspec import Struct

ModelName = Literal["adaptive", "elo", "fide", "trueskill", "weng-lin"]


class LadderSettings(Struct, frozen=True, forbid_unknown_fields=True):
    model: ModelName = "adaptive"
