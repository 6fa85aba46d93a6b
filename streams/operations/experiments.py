"""Starting, reporting on and stopping experiments. Each function blocks, and raises EvenmatchError.

An experiment is part of a version of the live settings, so it starts and ends by publishing one.
`own` is the caller's settings, as in `live_settings`.
"""

import secrets
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from evenmatch.experiments.arms import Arms, arms_of
from evenmatch.experiments.figures import duration
from evenmatch.experiments.report import LONG_WAIT_MEANS, Report, report_of
from evenmatch.experiments.sheets import Findings, Stop, decode, name_of, read_published
from evenmatch.experiments.standing import Standing, experiments_in, standing_of
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.experiment import Experiment, Terms
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import FORMAT, SettingsVersion, changes, live_part
from evenmatch.streams.cluster.connection import ForbiddenError
from evenmatch.streams.cluster.topics import Topics, ensure_topics
from evenmatch.streams.operations import live_settings
from evenmatch.streams.operations.direct import scan
from evenmatch.streams.operations.live_settings import Plan

_CHANGES_KEPT = 100
_CHANGE_CHARS = 500


class UnknownExperimentError(SettingsError):
    """No experiment has that id."""


def plan_start(own: Settings, text: str, terms: Terms, own_is_trial: bool = False) -> Plan:
    """Checks a trial's settings file. The plan's `changes` are from the current to the trial.

    With `own_is_trial`, `own` was read from that file, and says nothing of the services' own.
    """
    versions = live_settings.history(own)
    if versions and (held := versions[-1].experiment):
        standing = standing_of(held, versions, _findings(own, held).stop, time.time())
        if standing.state == "running":
            raise SettingsError(f"experiment {held.id} is still running: stop it first")
    toml, pauses = (versions[-1].toml, versions[-1].pauses) if versions else (None, {})
    number = len(versions) + 1
    experiment = Experiment.on(terms, number, 0.0, live_part(text, own), secrets.randbits(31))
    try:
        arms = arms_of(
            SettingsVersion(FORMAT, number, 0.0, toml, "", None, pauses, experiment), own
        )
    except SettingsError as error:
        source = "; with no live settings, the current ones are those of the settings file in use"
        raise SettingsError(f"{error}{source * (toml is None)}") from None
    _refuse_to_reject_tickets(own, arms)
    found = changes(arms.current, arms.trial)
    experiment = replace(
        experiment,
        queues=tuple(sorted({change.name for change in found})),
        changes=tuple(f"{change!s:.{_CHANGE_CHARS}}" for change in found[:_CHANGES_KEPT]),
    )
    notes = list(_remarks(experiment, arms, toml is None, own_is_trial))
    return Plan(
        len(versions), toml, found, [], False, pauses=pauses, notes=notes, experiment=experiment
    )


def begin(own: Settings, plan: Plan, note: str = "", expect: int | None = None) -> SettingsVersion:
    try:
        ensure_topics(own.kafka, ["experiments"])
    except ForbiddenError as error:
        topic = Topics(own.kafka).experiments
        raise ForbiddenError(f"the first experiment needs Create on {topic}: {error}") from None
    return live_settings.publish(own, plan, note, expect)


def start(
    own: Settings, text: str, terms: Terms, note: str = "", expect: int | None = None
) -> SettingsVersion:
    return begin(own, plan_start(own, text, terms), note, expect)


def plan_stop(own: Settings, number: int | None = None, adopt: bool = False) -> Plan:
    """Back to the current settings, or on to the trial's. By default of the newest experiment."""
    versions = live_settings.history(own)
    experiment = numbered(versions, number)
    newest = versions[-1]
    if not adopt:
        # One that is already closed must not take a later one with it.
        is_closed = newest.experiment != experiment
        return Plan(len(versions), newest.toml, [], [], is_closed, pauses=newest.pauses)
    if newest.adopts == experiment.id:
        return Plan(len(versions), newest.toml, [], [], True, pauses=newest.pauses)
    if not standing_of(experiment, versions, None, time.time()).can_adopt:
        raise SettingsError(
            f"the settings have moved on since experiment {experiment.id}, and adopting its trial "
            f"would undo that; edit `experiment show {experiment.id}` and apply it"
        )
    pauses = live_settings.pauses_kept(own, newest, experiment.toml)
    plan = live_settings.plan_version(own, versions, experiment.toml, pauses, closes=True)
    return replace(plan, adopts=experiment.id)


def stop(
    own: Settings, number: int | None, adopt: bool, note: str = "", expect: int | None = None
) -> SettingsVersion:
    return live_settings.publish(own, plan_stop(own, number, adopt), note, expect)


def show(own: Settings, number: int | None = None) -> Experiment:
    return numbered(live_settings.history(own), number)


def standings(own: Settings, versions: Sequence[SettingsVersion]) -> list[Standing]:
    """Of every experiment, newest first."""
    experiments, stops = experiments_in(versions), dict[str, Stop]()
    for message in scan(own.kafka, Topics(own.kafka).experiments, [0]) if experiments else ():
        if (message.key() or b"").endswith(b"/stop"):
            found = decode(message.value() or b"", Stop)
            stops.setdefault(found.experiment, found)
    now = time.time()
    return [standing_of(e, versions, stops.get(name_of(e)), now) for e in reversed(experiments)]


def report(
    own: Settings,
    versions: Sequence[SettingsVersion],
    number: int | None = None,
    queue: str | None = None,
) -> Report:
    experiment, now = numbered(versions, number), time.time()
    findings = _findings(own, experiment)
    standing = standing_of(experiment, versions, findings.stop, now)
    found = report_of(standing, findings, now, () if queue is None else [queue])
    if queue is not None and queue not in (*found.known_queues, *experiment.queues):
        known = ", ".join(found.known_queues) or "none yet"
        raise SettingsError(f"there are no figures of queue {queue!r:.100}; there are of: {known}")
    return found


def numbered(versions: Sequence[SettingsVersion], number: int | None) -> Experiment:
    experiments = experiments_in(versions)
    for each in reversed(experiments):
        if number in (None, each.id):
            return each
    if not experiments:
        raise UnknownExperimentError("no experiment has been started")
    newest = experiments[-1].id
    raise UnknownExperimentError(f"there is no experiment {number}: the newest is {newest}")


def _findings(own: Settings, experiment: Experiment) -> Findings:
    findings, key_start = Findings(), f"{name_of(experiment)}/".encode()
    for message in scan(own.kafka, Topics(own.kafka).experiments, [0]):
        if (message.key() or b"").startswith(key_start):
            findings.add(read_published(message.key(), message.value() or b""))
    return findings


def _refuse_to_reject_tickets(own: Settings, arms: Arms) -> None:
    """A new rule can ask for an attribute, say. Only real tickets show whether they have it."""
    for effect in live_settings.effects(own, arms.trial)[0]:
        for reason, count in effect.ended.items():
            raise SettingsError(
                f"the trial would reject {count:,} of the tickets now waiting in queue "
                f"{effect.queue!r:.100}, and more at every switch: {reason}"
            )


def _remarks(
    experiment: Experiment, arms: Arms, is_from_files: bool, own_is_trial: bool
) -> Iterator[str]:
    if is_from_files and own_is_trial:
        yield (
            "the current settings are each matcher's own file, so only the matchers can check the "
            "trial against them, and the report is of all queues; give that file as --config"
        )
    elif not experiment.queues:
        yield "the two arms are the same, so any difference will be chance"
    for name in experiment.queues:
        current, trial = (arms.of(arm).queues[name].target_wait_sec for arm in ("current", "trial"))
        if current and trial and trial >= experiment.guard * current:
            yield (
                f"queues.{name}: the trial aims for {trial / current:.3g} times the wait, so a "
                f"guard of {experiment.guard:g} will stop it; raise the guard if that is meant"
            )
        if LONG_WAIT_MEANS * max(current or 0.0, trial or 0.0) > experiment.settle_sec:
            yield (
                f"queues.{name}: its waits are long beside the {duration(experiment.settle_sec)} "
                "left out of each slice; use longer slices"
            )
