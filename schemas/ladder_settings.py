"""The `[ladders.NAME]` settings: how results become ratings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.records import Seconds, Size

ModelName = Literal["adaptive", "elo", "fide", "trueskill", "weng-lin"]

_MODELS_BY_KEY = {
    "k": ("elo",),
    "beta": ("trueskill", "weng-lin"),
    "tau": ("trueskill", "weng-lin"),
    "draw_probability": ("trueskill",),
}


class LadderSettings(Struct, frozen=True, forbid_unknown_fields=True):
    model: ModelName = "adaptive"
    # None leaves a model's key at that model's default.
    k: Annotated[float, Meta(gt=0, le=400)] | None = None
    beta: Annotated[float, Meta(ge=0.1, le=1000)] | None = None
    # At 0, uncertainty only ever falls, and veterans' ratings freeze.
    tau: Annotated[float, Meta(ge=0.001, le=25)] | None = None
    draw_probability: Annotated[float, Meta(ge=0, le=0.99)] | None = None
    # A match id is remembered until either of these is passed.
    match_memory_sec: Seconds = 7 * 86_400.0
    match_memory_count: Size = 1_000_000

    def __post_init__(self) -> None:
        for key, models in _MODELS_BY_KEY.items():
            if getattr(self, key) is not None and self.model not in models:
                raise SettingsError(
                    f"`{key}` does not apply to the model {self.model!r}, "
                    f"only to {' and '.join(map(repr, models))}"
                )
