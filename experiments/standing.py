"""How each experiment stands, from the versions of the live settings and the matchers' stops."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from evenmatch.experiments.sheets import Stop
from evenmatch.schemas.experiment import Experiment
from evenmatch.schemas.records import Arm
from evenmatch.schemas.settings_version import SettingsVersion

State = Literal["running", "stopped", "finished", "adopted", "dropped", "replaced"]


class Standing(Struct, frozen=True):
    """`stopped` is by a matcher, as on a guard, and `replaced` is by other settings."""

    experiment: Experiment
    note: str
    state: State
    words: str
    ended_at: float | None
    arm: Arm | None
    # False once other settings have been applied, which adopting it would undo.
    can_adopt: bool


def experiments_in(versions: Sequence[SettingsVersion]) -> list[Experiment]:
    """Oldest first."""
    found = ((each.version, each.experiment) for each in versions)
    return [experiment for version, experiment in found if experiment and experiment.id == version]


def standing_of(
    experiment: Experiment, versions: Sequence[SettingsVersion], stop: Stop | None, now: float
) -> Standing:
    first, *later = versions[experiment.id - 1 :]
    endings: list[tuple[float, State, str]] = []
    if stop is not None:
        endings.append((stop.at, "stopped", f"It stopped by itself: {stop.reason}."))
    if now >= experiment.ends_at:
        endings.append((experiment.ends_at, "finished", "It has run its course."))
    if closing := next((each for each in later if each.experiment != experiment), None):
        if closing.toml == first.toml:
            endings.append((closing.at, "dropped", f"The trial was dropped {_by(closing)}."))
        else:
            endings.append((closing.at, "replaced", f"Other settings ended it {_by(closing)}."))
    if not endings:
        arm, number = experiment.arm_at(now), experiment.slice_at(now) + 1
        words = f"It is in slice {number:,} of {experiment.slices:,}, on the {arm} settings."
        return Standing(experiment, first.note, "running", words, None, arm, True)
    ended_at, state, words = min(endings)
    if adoption := next((each for each in later if each.adopts == experiment.id), None):
        adopted = f"The trial was adopted {_by(adoption)}."
        words = adopted if ended_at == adoption.at else f"{words} {adopted}"
        state = "adopted"
    newest = versions[-1]
    is_untouched = newest.toml == first.toml and experiments_in(versions)[-1] == experiment
    can_adopt = is_untouched and newest.adopts != experiment.id
    return Standing(experiment, first.note, state, words, ended_at, None, can_adopt)


def _by(version: SettingsVersion) -> str:
    return f"in version {version.version}" + (f" ({version.note})" if version.note else "")
