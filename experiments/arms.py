"""The two settings of an experiment, and what they may not differ in."""

from collections.abc import Iterator

from msgspec import Struct

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.experiment import Experiment
from evenmatch.schemas.records import Arm
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import SettingsVersion, changes, lay_over, with_pauses

_FAULTS_NAMED = 5
_WHY_FIXED = {
    key: why
    for keys, why in {
        "teams team_size roles": "running lobbies and waiting parties would not fit the other arm",
        "ladder mode rating_attribute": "the arms' ratings could not be compared",
        "max_party_size max_party_spread require_pings": (
            "it decides who may queue, so each switch would reject waiting tickets"
        ),
        "paused": "a pause holds for both arms",
    }.items()
    for key in keys.split()
}


class Arms(Struct, frozen=True):
    """Outside an experiment, both are the current settings."""

    current: Settings
    trial: Settings
    experiment: Experiment | None = None

    def of(self, arm: Arm | None) -> Settings:
        return self.trial if arm == "trial" else self.current


def arms_of(version: SettingsVersion, own: Settings) -> Arms:
    """Raises SettingsError if `own` cannot take either arm, or they cannot be alternated."""
    current = version.over(own)
    if version.experiment is None:
        return Arms(current, current)
    trial = with_pauses(lay_over(own, version.experiment.toml), version.pauses)
    if faults := list(_faults(current, trial)):
        unnamed = len(faults) - _FAULTS_NAMED
        named = "; ".join(faults[:_FAULTS_NAMED]) + (f"; and {unnamed} more" * (unnamed > 0))
        raise SettingsError(f"an experiment cannot alternate {named}")
    return Arms(current, trial, version.experiment)


def _faults(current: Settings, trial: Settings) -> Iterator[str]:
    named: set[tuple[str, str]] = set()
    for change in changes(current, trial):
        where, key = f"{change.table}.{change.name}", (change.key or "").split(".")[0]
        if (where, "") in named or (where, key) in named:
            continue
        if change.table == "ladders":
            named.add((where, ""))
            yield f"{where} (ratings outlast a slice, so both arms need the same ladders)"
        elif not key:
            named.add((where, ""))
            yield f"{where} (only one arm has this queue)"
        elif key in _WHY_FIXED:
            named.add((where, key))
            yield f"{where}.{key} ({_WHY_FIXED[key]})"
