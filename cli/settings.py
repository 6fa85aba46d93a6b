"""`evenmatch settings`"""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import PATH, Group, argument
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.text import printable

if TYPE_CHECKING:
    from evenmatch.schemas.settings import Settings
    from evenmatch.schemas.settings_version import SettingsVersion
    from evenmatch.streams.operations.live_settings import Plan

command = Group(help="Change queues and ladders in running services.")

dry_run_option = click.option("--dry-run", is_flag=True, help="Only show what would change.")
note_option = click.option("--note", default="", metavar="TEXT", help="Why, for the history.")
expect_option = click.option(
    "--expect",
    type=click.IntRange(min=0),
    metavar="VERSION",
    help="Refuse unless this is the newest version.",
)
version_argument = argument(
    "version", type=click.IntRange(min=0), required=False, metavar="[VERSION]"
)
queue_argument = argument("queue")

_NO_VERSION = "no live settings: each service goes by its own file"


@command.command()
@argument("file", type=PATH, help="A settings file (TOML).")
@dry_run_option
@note_option
@expect_option
@config_option
@brokers_option
def apply(
    file: Path,
    dry_run: bool,
    note: str,
    expect: int | None,
    config: Path | None,
    brokers: str | None,
) -> None:
    """Check a file, show what changes, and publish its queues and ladders as a new version.

    They replace those of every service's own file. Nothing else in the file is published. Without
    --config, the file also says where Kafka is.
    """
    from evenmatch.schemas.settings_file import read_settings_text
    from evenmatch.streams.operations import live_settings

    own = load_settings(config or file, brokers)
    try:
        plan = live_settings.plan(own, read_settings_text(file))
    except SettingsError as error:
        raise SettingsError(f"{file}: {error}") from None
    _carry_out(own, plan, dry_run, note, expect)


@command.command()
@version_argument
@dry_run_option
@note_option
@expect_option
@config_option
@brokers_option
def rollback(
    version: int | None,
    dry_run: bool,
    note: str,
    expect: int | None,
    config: Path | None,
    brokers: str | None,
) -> None:
    """Publish an earlier version again: by default the last but one. 0 is the services' files."""
    from evenmatch.streams.operations import live_settings

    own = load_settings(config, brokers)
    _carry_out(own, live_settings.plan_rollback(own, version), dry_run, note, expect)


@command.command()
@queue_argument
@note_option
@config_option
@brokers_option
def pause(queue: str, note: str, config: Path | None, brokers: str | None) -> None:
    """Stop forming lobbies in a queue. Its tickets keep their place, and nothing else changes."""
    _set_paused(load_settings(config, brokers), queue, True, note or f"pause {queue:.100}")


@command.command()
@queue_argument
@note_option
@config_option
@brokers_option
def resume(queue: str, note: str, config: Path | None, brokers: str | None) -> None:
    """Form lobbies in a paused queue again."""
    _set_paused(load_settings(config, brokers), queue, False, note or f"resume {queue:.100}")


@command.command()
@version_argument
@config_option
@brokers_option
def show(version: int | None, config: Path | None, brokers: str | None) -> None:
    """Print the newest version, or another, as a file that `apply` takes."""
    from evenmatch.streams.operations import live_settings

    found = live_settings.show(load_settings(config, brokers), version)
    if found is not None:
        print(f"# {_heading(found)}")
        for queue, paused in found.pauses.items():
            print(f"# queue {printable(queue)} is {'paused' if paused else 'resumed'}")
    print(f"# {_NO_VERSION}" if found is None or found.toml is None else found.toml.rstrip())


@command.command()
@config_option
@brokers_option
def history(config: Path | None, brokers: str | None) -> None:
    """List every version, with what it changed."""
    from evenmatch.schemas.settings_version import changes
    from evenmatch.streams.operations import live_settings

    before = own = load_settings(config, brokers)
    versions = live_settings.history(own)
    if not versions:
        print(_NO_VERSION)
    for version in versions:
        print(_heading(version))
        try:
            after = version.over(own)
        except SettingsError as error:
            print(f"  cannot be read with these [limits] and this release: {printable(error)}")
            continue
        for change in changes(before, after):
            print(f"  {printable(change)}")
        before = after


def utc(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def _heading(version: "SettingsVersion") -> str:
    origin = "" if version.restores is None else f", a rollback to {version.restores}"
    if version.experiment is not None:
        origin += f", with experiment {version.experiment.id}"
    if version.adopts is not None:
        origin += f", the trial of experiment {version.adopts}"
    note = f": {printable(version.note, 1000)}" if version.note else ""
    return f"version {version.version}, {utc(version.at)}{origin}{note}"


def show_plan(plan: "Plan", dry_run: bool) -> None:
    for change in plan.changes:
        print(printable(change))
    for remark in plan.notes:
        print(printable(remark, 1000))
    for effect in plan.effects:
        queue = printable(effect.queue)
        if effect.kept:
            print(f"queue {queue}: {effect.kept:,} waiting tickets keep their place and wait")
        for reason, count in effect.ended.items():
            print(f"queue {queue}: {count:,} waiting tickets end as rejected: {printable(reason)}")
    if dry_run:
        print("a dry run: nothing was published", file=sys.stderr)


def _carry_out(own: "Settings", plan: "Plan", dry_run: bool, note: str, expect: int | None) -> None:
    from evenmatch.streams.operations import live_settings

    show_plan(plan, dry_run)
    if dry_run:
        return
    version = live_settings.publish(own, plan, note, expect).version
    print(
        f"nothing changes: still version {version}"
        if plan.is_in_force
        else f"published version {version}"
    )


def _set_paused(own: "Settings", queue: str, paused: bool, note: str) -> None:
    from evenmatch.streams.operations import live_settings

    try:
        found = live_settings.set_paused(own, queue, paused, note)
    except live_settings.UnknownQueueError as error:
        hint = "while the services go by their own file, give it as --config"
        raise SettingsError(f"{error}; {hint}") from None
    state = "paused" if paused else "running"
    print(f"queue {printable(queue)} is {state}, at version {found.version if found else 0}")
