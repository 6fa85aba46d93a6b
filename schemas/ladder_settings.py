"""The `[ladders.NAME]` settings: how results become ratings."""

import unicodedata
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta, Struct

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.misspellings import did_you_mean, meant_name
from evenmatch.schemas.records import DEFAULT, Count, Name, Seconds, Size
from evenmatch.schemas.rehearsals import REHEARSAL
from evenmatch.schemas.text import printable

ModelName = Literal["adaptive", "elo", "fide", "glicko2", "trueskill", "weng-lin"]
LeaverPolicy = Literal["last", "no-gain", "unchanged"]

START = 1500.0
MAX_TIERS = 256
_LIKENESS = 0.85  # of two names, from which one is taken for a misspelling of the other
_OnTheScale = Annotated[float, Meta(ge=-100_000, le=100_000)]

_MODELS_BY_KEY = {
    "k": ("elo",),
    "beta": ("trueskill", "weng-lin"),
    "tau": ("trueskill", "weng-lin", "glicko2"),
    "draw_probability": ("trueskill",),
    "period_sec": ("glicko2",),
    "reads": ("adaptive",),
}
MODEL_KEYS = tuple(_MODELS_BY_KEY)


class DecaySettings(Struct, frozen=True, forbid_unknown_fields=True):
    from_tier: Name
    after_days: Annotated[float, Meta(gt=0, le=1000)] = 14.0
    points_per_day: Annotated[int, Meta(ge=1, le=10_000)] = 25


class RankSettings(Struct, frozen=True, forbid_unknown_fields=True):
    divisions: Annotated[int, Meta(ge=1, le=100)] = 3
    shield_games: Annotated[int, Meta(ge=0, le=100)] = 2
    decay: DecaySettings | None = None

    def check_against(self, tiers: Mapping[str, float]) -> None:
        if not tiers:
            raise SettingsError("`rank` needs `tiers`, such as { bronze = 0, silver = 1400 }")
        for lower, upper in pairwise(sorted(tiers, key=tiers.__getitem__)):
            if tiers[upper] - tiers[lower] < self.divisions:
                raise SettingsError(
                    f"the tier {lower!r} is too narrow for {self.divisions} divisions: "
                    "each needs at least one point of rating"
                )
        if self.decay and (name := self.decay.from_tier) not in tiers:
            advice = did_you_mean(name, tiers, otherwise=f"they are {list(tiers)!r:.200}")
            raise SettingsError(f"`rank.decay.from_tier` is {name!r}, not one of `tiers`{advice}")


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
    reads: tuple[Literal["side", "score", "stats", "roles", "parties", "modes"], ...] | None = None
    period_sec: Annotated[float, Meta(ge=1, le=1e9)] | None = None
    start_rating: _OnTheScale | Literal["learned"] = START
    placement_games: Count = 0
    tiers: Annotated[dict[Name, _OnTheScale], Meta(max_length=MAX_TIERS)] = {}
    leavers: LeaverPolicy = "last"
    # A refund reaches back over this many of each player's games.
    refund_games: Annotated[int, Meta(ge=1, le=10_000)] = 200
    rank: RankSettings | None = None

    def __post_init__(self) -> None:
        for key, models in _MODELS_BY_KEY.items():
            if getattr(self, key) not in (None, ()) and self.model not in models:
                raise SettingsError(
                    f"`{key}` does not apply to the model {self.model!r}, "
                    f"only to {' and '.join(map(repr, models))}"
                )
        names_by_floor: dict[float, str] = {}
        for name, floor in self.tiers.items():
            if (other := names_by_floor.setdefault(floor, name)) != name:
                raise SettingsError(f"the tiers {other!r} and {name!r} both begin at {floor:g}")
        if self.rank:
            self.rank.check_against(self.tiers)


def why_unknown(name: str, ladders: Mapping[str, LadderSettings]) -> str | None:
    """Why no ladder of this name may be started, under the settings' `ladders`.

    Settings that say nothing of ladders allow any name but another spelling of the default.
    """
    if name in ladders:
        return None
    unknown = f"the ladder {name!r} is not in the settings"
    if name.startswith(REHEARSAL):
        return f"{unknown}, and a name that starts with {REHEARSAL!r} takes only results"
    if ladders == {DEFAULT: LadderSettings()} and _plain(name) != DEFAULT:
        return None
    if name == DEFAULT:
        unknown = "it names no `ladder`, or the default one, which is not in the settings"
    elif meant := meant_name(_plain(name), ladders):
        return f"{unknown}; did you mean {meant!r}?"
    return f"{unknown}. They have {sorted(ladders)!r:.200}; add [ladders.{name}] to start it"


def ladders_in_use(
    tables: Mapping[str, LadderSettings], by_queue: Mapping[str, str]
) -> dict[str, LadderSettings]:
    """The ladders that have a table, and those that queues rate by; or else the default one."""
    ladders = dict(tables)
    unused = [name for name in tables if name != DEFAULT and name not in by_queue.values()]
    for queue, name in by_queue.items():
        if name not in ladders:
            # It would be rated by the default model, and a stored ladder's model cannot change.
            if meant := _misspelling_of(name, ladders, unused):
                raise SettingsError(
                    printable(
                        f"queues.{queue}.ladder is {name!r}, much like [ladders.{meant}]; "
                        f"mend the spelling, or add [ladders.{name}] if they are two ladders"
                    )
                )
            ladders[name] = LadderSettings()
    return ladders or {DEFAULT: LadderSettings()}


def _misspelling_of(name: str, known: Iterable[str], unused: Iterable[str]) -> str | None:
    """`duel2` may be a ladder of its own beside a `duel` that is in use. `Duel` never is."""
    same = {_plain(each): each for each in known}
    return same.get(_plain(name)) or meant_name(_plain(name), unused, _LIKENESS)


def _plain(name: str) -> str:
    """Without what the eye passes over: case, full-width letters, spaces at the ends."""
    return unicodedata.normalize("NFKC", name).casefold().strip()
