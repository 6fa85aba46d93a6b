"""Looking at and changing the live settings. Every function blocks, and raises EvenmatchError.

`own` is the caller's settings: its `[kafka]` says where the cluster is, its `[limits]` judge the
change, and its queues and ladders stand for the services' files while no version is in force.
"""

import time
import uuid
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress

import tomli_w
from msgspec import Struct
from msgspec.structs import replace

from evenmatch.schemas.errors import EvenmatchError, SettingsError, StateError
from evenmatch.schemas.experiment import Experiment
from evenmatch.schemas.misspellings import meant_name
from evenmatch.schemas.searches import searched_queues
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_file import parse_toml
from evenmatch.schemas.settings_version import (
    FORMAT,
    LIVE_TABLES,
    Change,
    SettingsVersion,
    changes,
    lay_over,
    live_part,
    with_pauses,
)
from evenmatch.skill.ratings.rater import Rater
from evenmatch.skill.ratings.state import LADDER_KEY_START
from evenmatch.streams.cluster.connection import ClusterError, ForbiddenError, require_broker
from evenmatch.streams.cluster.topics import Topics, ensure_topics
from evenmatch.streams.loop.changelog import fold
from evenmatch.streams.operations.direct import scan, write
from evenmatch.streams.operations.snapshot import LiveState
from evenmatch.streams.services.settings_feed import LOOK_SEC, add_claims

MAX_NOTE_CHARS = 500
# With an experiment a version holds two settings files, and must still fit one Kafka record.
MAX_VERSION_BYTES = 900_000
# A pause fits on top of any version, so one that loses a race is simply made again.
PAUSE_ATTEMPTS = 5


class ConflictError(EvenmatchError):
    """Someone else published a version first, and this change was not made."""


class UnknownQueueError(SettingsError):
    """The settings in force have no queue of that name."""


class Effect(Struct, frozen=True):
    """What a change does to one queue's waiting tickets."""

    queue: str
    kept: int
    # How many end as `rejected`, by reason.
    ended: dict[str, int]


class Plan(Struct, frozen=True):
    """A change that has been checked, and not yet made."""

    base: int  # The version that it builds on: 0 if there is none.
    toml: str | None
    changes: list[Change]
    effects: list[Effect]
    is_in_force: bool
    restores: int | None = None
    pauses: dict[str, bool] = {}
    # What the change does not do, though it may seem to.
    notes: list[str] = []
    # The experiment that it starts or carries on. Any other ends.
    experiment: Experiment | None = None
    adopts: int | None = None


def history(own: Settings) -> list[SettingsVersion]:
    """Every version, oldest first."""
    require_broker(own.kafka)
    versions: list[SettingsVersion] = []
    add_claims(versions, scan(own.kafka, Topics(own.kafka).settings, [0]))
    return versions


def show(own: Settings, version: int | None = None) -> SettingsVersion | None:
    """That version, or the newest. None if nothing was ever applied."""
    versions = history(own)
    return _numbered(versions, len(versions) if version is None else version)


def plan(own: Settings, text: str, regions: Collection[str] = ()) -> Plan:
    """Checks a settings file's text, and works out what applying it would do.

    `regions` are those that recent tickets named, if the caller knows more than those that wait.
    """
    toml, versions = live_part(text, own), history(own)
    pauses = pauses_kept(own, versions[-1], toml) if versions else {}
    change = plan_version(own, versions, toml, pauses, regions)
    if others := [f"[{table}]" for table in parse_toml(text) if table not in LIVE_TABLES]:
        left_out = (
            f"{', '.join(others)} will be left out: only queues and ladders are live, and the "
            "rest changes in each service's file, at a restart"
        )
        return replace(change, notes=[left_out, *change.notes])
    return change


def pauses_kept(own: Settings, newest: SettingsVersion, toml: str) -> dict[str, bool]:
    """An edit keeps a pause, unless it removes that queue or itself changes its `paused`."""
    after, before = lay_over(own, toml).queues, own.queues
    with suppress(SettingsError):
        before = lay_over(own, newest.toml).queues
    return {
        name: paused
        for name, paused in newest.pauses.items()
        if name in after and after[name].paused == (name in before and before[name].paused)
    }


def plan_rollback(own: Settings, to: int | None = None, regions: Collection[str] = ()) -> Plan:
    """Back to a version, by default the one before the newest. 0 is the services' own files."""
    versions = history(own)
    if not versions:
        raise SettingsError("no settings have been applied, so there is nothing to roll back")
    to = len(versions) - 1 if to is None else to
    target = _numbered(versions, to)
    toml, pauses = (target.toml, target.pauses) if target else (None, {})
    change = plan_version(own, versions, toml, pauses, regions, closes=True)
    if target and target.experiment:
        only = f"version {to} comes back without its experiment"
        change = replace(change, notes=[*change.notes, only])
    return replace(change, restores=to)


def publish(
    own: Settings, change: Plan, note: str = "", expect: int | None = None
) -> SettingsVersion:
    """Returns the version now in force, which is an old one if the plan changes nothing.

    Raises ConflictError if the newest version is not the plan's base, or not `expect`.
    """
    if len(note) > MAX_NOTE_CHARS or note.encode(errors="replace").decode() != note:
        raise SettingsError(f"the note must be valid text of at most {MAX_NOTE_CHARS} characters")
    topic, versions = Topics(own.kafka).settings, history(own)
    if len(versions) != change.base or expect not in (None, change.base):
        raise _conflict(len(versions))
    if change.is_in_force:
        return versions[-1]
    if not versions:
        _create_topic(own)
    at = max(time.time(), versions[-1].at + 0.001 if versions else 0)
    number, experiment = change.base + 1, change.experiment
    if experiment is not None and experiment.id == number:
        experiment = replace(experiment, started_at=at)
    content = (change.toml, note, change.restores, change.pauses, experiment, change.adopts)
    claim = SettingsVersion(FORMAT, number, at, *content)
    if len(claim.encode()) > MAX_VERSION_BYTES:
        raise SettingsError(f"this version would take over {MAX_VERSION_BYTES:,} bytes")
    # With a key of its own, no claim is ever compacted away.
    key = f"{claim.version}-{uuid.uuid4().hex}".encode()
    try:
        write(own.kafka, topic, [(0, key, claim.encode())])
        winners = add_claims([], scan(own.kafka, topic, [0]))
    except ForbiddenError:
        raise
    except ClusterError as error:
        raise ClusterError(f"{error}; `settings history` shows if the change was made") from None
    if key not in (winner.key() for winner in winners):
        raise _conflict(len(winners))
    return claim


def apply(own: Settings, text: str, note: str = "", expect: int | None = None) -> SettingsVersion:
    return publish(own, plan(own, text), note, expect)


def rollback(
    own: Settings, to: int | None = None, note: str = "", expect: int | None = None
) -> SettingsVersion:
    """Publishes an earlier version's settings as a new version."""
    return publish(own, plan_rollback(own, to), note, expect)


def set_paused(own: Settings, queue: str, paused: bool, note: str = "") -> SettingsVersion | None:
    """Pauses or resumes a queue, and changes nothing else. None if there is still no version."""

    def attempt() -> SettingsVersion | None:
        change = plan_pause(own, history(own), queue, paused)
        return None if change.is_in_force and not change.base else publish(own, change, note)

    for _ in range(PAUSE_ATTEMPTS - 1):
        with suppress(ConflictError):
            return attempt()
    return attempt()


def plan_pause(own: Settings, versions: list[SettingsVersion], queue: str, paused: bool) -> Plan:
    """It can end no ticket and spoil no ladder, so the slow search for either is spared."""
    toml, pauses = (versions[-1].toml, versions[-1].pauses) if versions else (None, {})
    experiment = versions[-1].experiment if versions else None
    written = lay_over(own, toml)
    if queue not in written.queues and queue not in pauses:
        raise UnknownQueueError(f"no such queue is in the settings: {queue!r:.100}")
    is_written_paused = queue in written.queues and written.queues[queue].paused
    new_toml, new_pauses = toml, {name: each for name, each in pauses.items() if name != queue}
    if toml is None:
        # The services' files may differ from `own`, so a pause is always stated.
        if paused or is_written_paused:
            new_pauses[queue] = paused
    elif paused != is_written_paused:
        if paused or experiment is not None:  # The trial's TOML has the queue paused too.
            new_pauses[queue] = paused
        else:
            document = parse_toml(toml)
            del document["queues"][queue]["paused"]
            new_toml = tomli_w.dumps(document)
    found = changes(with_pauses(written, pauses), with_pauses(lay_over(own, new_toml), new_pauses))
    is_in_force = (new_toml, new_pauses) == (toml, pauses)
    return Plan(
        len(versions), new_toml, found, [], is_in_force, pauses=new_pauses, experiment=experiment
    )


def plan_version(
    own: Settings,
    versions: list[SettingsVersion],
    toml: str | None,
    pauses: dict[str, bool],
    regions: Collection[str] = (),
    closes: bool = False,
) -> Plan:
    """Other settings end an experiment. With `closes`, so do those that are in force already."""
    experiment = versions[-1].experiment if versions else None
    before, after = own, with_pauses(lay_over(own, toml), pauses)
    # While the services go by their own files, what those say is only a guess.
    is_exact = False
    with suppress(SettingsError):  # A version that `own` cannot take must not bar its own repair.
        if versions:
            before = versions[-1].over(own)
            is_exact = versions[-1].toml is not None and toml is not None
    found = changes(before, after)
    if not is_exact or any(change.table == "ladders" for change in found):
        _refuse_to_spoil_a_ladder(after)
    is_same_text = bool(versions) and (versions[-1].toml, versions[-1].pauses) == (toml, pauses)
    if (is_same_text or (is_exact and not found)) and not (experiment and closes):
        notes = [f"experiment {experiment.id} is left as it is"] if experiment else []
        return Plan(len(versions), toml, [], [], True, pauses=pauses, notes=notes)
    on_tickets, pinged = effects(own, after)
    notes = [
        *unknown_closures(before, after, {*regions, *pinged}),
        *(f"queue {name} stays paused" for name in _paused(before) & _paused(after) & {*pauses}),
    ]
    if toml is not None and (not versions or versions[-1].toml is None):
        notes.append("this replaces whatever the services' own files say of queues and ladders")
    if experiment is not None:
        notes.append(f"this ends experiment {experiment.id}, whose report is kept")
    return Plan(len(versions), toml, found, on_tickets, False, pauses=pauses, notes=sorted(notes))


def _numbered(versions: list[SettingsVersion], number: int) -> SettingsVersion | None:
    if not 0 <= number <= len(versions):
        raise SettingsError(f"there is no version {number}: the newest is {len(versions)}")
    return versions[number - 1] if number else None


def _conflict(newest: int) -> ConflictError:
    return ConflictError(
        f"someone else has changed the settings, which are now at version {newest}, so this "
        "change was NOT made; look at `settings show`, then apply it again"
    )


def _paused(settings: Settings) -> set[str]:
    return {name for name, queue in settings.queues.items() if queue.paused}


def unknown_closures(before: Settings, after: Settings, regions: set[str]) -> Iterator[str]:
    """Regions are whatever tickets call them, so only tickets can show up a misspelt one."""
    for name, queue in after.queues.items():
        already = before.queues[name].closed_regions if name in before.queues else ()
        for region in set(queue.closed_regions).difference(already, regions):
            meant = meant_name(region, sorted(regions))
            yield (
                f"queues.{name}.closed_regions: no recent ticket gives a ping to {region!r}, so "
                f"this closes nothing for them{f'; did you mean {meant!r}?' if meant else ''}"
            )


def _refuse_to_spoil_a_ladder(after: Settings) -> None:
    """The ratings core is the judge: it must be able to open every stored ladder."""
    stored = scan(after.kafka, Topics(after.kafka).ratings_changelog)
    headers: dict[str, bytes] = {}
    key_start = LADDER_KEY_START.encode()
    fold(headers, (each for each in stored if (each.key() or b"").startswith(key_start)))
    try:
        Rater(after).restore(headers, time.time())
    except StateError as error:
        raise SettingsError(f"this would spoil stored ratings: {error}") from None


def effects(own: Settings, after: Settings) -> tuple[list[Effect], set[str]]:
    """What becomes of the waiting tickets, and the regions that they name."""
    if Topics(own.kafka).matcher_changelog not in require_broker(own.kafka).topics:
        return [], set()
    kept, ended, regions = Counter[str](), dict[str, Counter[str]](), set[str]()
    with closing(LiveState(own)) as state:
        for matcher in state.matchers(under=after):
            for status in matcher.add_many([], time.time()).statuses:
                if status.status == "rejected":
                    ended.setdefault(status.queue, Counter())[status.reason or ""] += 1
            for waiting in matcher.waiting():
                kept.update(searched_queues(waiting.searches) or [waiting.ticket.queue])
                regions.update(waiting.ticket.pings or ())
    queues = sorted({*kept, *ended})
    return [Effect(name, kept[name], dict(ended.get(name, {}))) for name in queues], regions


def _create_topic(own: Settings) -> None:
    topic = Topics(own.kafka).settings
    try:
        ensure_topics(own.kafka, ["settings"])
    except ForbiddenError as error:
        raise ForbiddenError(f"the first change needs Create on topic {topic}: {error}") from None
    # Running services must find the topic, or a ticket sent right after would outrun the version.
    time.sleep(3 * LOOK_SEC)
