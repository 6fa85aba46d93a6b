"""`evenmatch experiment`"""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.output import Output
from evenmatch.cli.parameters import PATH, Group, argument
from evenmatch.cli.settings import dry_run_option, expect_option, note_option, show_plan, utc
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.text import printable

if TYPE_CHECKING:
    from evenmatch.experiments.figures import Unit
    from evenmatch.experiments.report import Report

command = Group(help="Compare two settings on live players.")

id_argument = argument(
    "number",
    type=click.IntRange(min=1),
    required=False,
    metavar="[ID]",
    help="By default the newest.",
)
_WIDTH = 100


@command.command()
@argument("file", type=PATH, help="The trial's settings (TOML).")
@click.option(
    "--slice-sec", type=float, metavar="SECONDS", help="How long each slice lasts (1200)."
)
@click.option(
    "--settle-sec",
    type=float,
    metavar="SECONDS",
    help="The start of each slice that is left out (a quarter).",
)
@click.option(
    "--follow-sec",
    type=float,
    metavar="SECONDS",
    help="How soon a result or a next ticket must come (3600).",
)
@click.option(
    "--guard",
    type=float,
    metavar="TIMES",
    help="Stop once waits or expiries are so many times higher (2).",
)
@click.option("--days", type=float, metavar="DAYS", help="Stop after this long (14).")
@click.option("--seed", type=int, metavar="N", help="Decides the slices' order (random).")
@dry_run_option
@note_option
@expect_option
@config_option
@brokers_option
def start(
    file: Path,
    slice_sec: float | None,
    settle_sec: float | None,
    follow_sec: float | None,
    guard: float | None,
    days: float | None,
    seed: int | None,
    dry_run: bool,
    note: str,
    expect: int | None,
    config: Path | None,
    brokers: str | None,
) -> None:
    """Alternate the live settings with FILE's over all players, by slices of time.

    FILE is a whole settings file, as for `settings apply`. Without --config, it also says where
    Kafka is.
    """
    from evenmatch.experiments.figures import duration
    from evenmatch.schemas.experiment import Terms
    from evenmatch.schemas.settings_file import read_settings_text
    from evenmatch.schemas.settings_keys import convert_settings
    from evenmatch.streams.operations import experiments

    given = {"slice_sec": slice_sec, "settle_sec": settle_sec, "follow_sec": follow_sec}
    given |= {"guard": guard, "days": days, "seed": seed}
    terms = convert_settings({key: each for key, each in given.items() if each is not None}, Terms)
    own = load_settings(config or file, brokers)
    try:
        plan = experiments.plan_start(own, read_settings_text(file), terms, own_is_trial=not config)
    except SettingsError as error:
        raise SettingsError(f"{file}: {error}") from None
    show_plan(plan, dry_run)
    if dry_run:
        return
    experiment = experiments.begin(own, plan, note, expect).experiment
    assert experiment is not None
    print(
        f"started experiment {experiment.id}: slices of {duration(experiment.slice_sec)}, "
        f"seed {experiment.seed}, until {utc(experiment.ends_at)} at the latest"
    )


@command.command()
@id_argument
@click.option("--queue", metavar="NAME", help="This queue, and not those that differ.")
@click.option("--json", is_flag=True, help="Print it as JSON.")
@config_option
@brokers_option
def report(
    number: int | None, queue: str | None, json: bool, config: Path | None, brokers: str | None
) -> None:
    """Compare the arms so far, and say what cannot be told yet."""
    from evenmatch.streams.operations import experiments, live_settings

    own = load_settings(config, brokers)
    found = experiments.report(own, live_settings.history(own), number, queue)
    if json:
        with Output() as output:
            return output.write([found])
    print(*report_lines(found), sep="\n")


@command.command()
@id_argument
@click.option("--adopt", is_flag=True, help="Go on with the trial's settings.")
@dry_run_option
@note_option
@expect_option
@config_option
@brokers_option
def stop(
    number: int | None,
    adopt: bool,
    dry_run: bool,
    note: str,
    expect: int | None,
    config: Path | None,
    brokers: str | None,
) -> None:
    """End the experiment, and go on with the current settings. Its report is kept."""
    from evenmatch.streams.operations import experiments, live_settings

    own = load_settings(config, brokers)
    plan = experiments.plan_stop(own, number, adopt)
    show_plan(plan, dry_run)
    if dry_run:
        return
    version = live_settings.publish(own, plan, note, expect).version
    done = f"{'adopted' if adopt else 'dropped'} the trial: published version {version}"
    print(f"it has already ended: still version {version}" if plan.is_in_force else done)


@command.command()
@config_option
@brokers_option
def history(config: Path | None, brokers: str | None) -> None:
    """List every experiment, with how it ended."""
    from evenmatch.streams.operations import experiments, live_settings

    own = load_settings(config, brokers)
    found = experiments.standings(own, live_settings.history(own))
    for each in reversed(found):
        started = f"experiment {each.experiment.id}, {utc(each.experiment.started_at)}"
        print(printable(f"{started}{each.note and ': '}{each.note}. {each.words}", 2000))
    if not found:
        print("no experiment has been started")


@command.command()
@id_argument
@config_option
@brokers_option
def show(number: int | None, config: Path | None, brokers: str | None) -> None:
    """Print a trial's settings, as a file that `settings apply` takes."""
    from evenmatch.streams.operations import experiments

    print(experiments.show(load_settings(config, brokers), number).toml.rstrip())


def report_lines(found: "Report") -> Iterator[str]:
    experiment = found.experiment
    started = f"Experiment {experiment.id}, started {utc(experiment.started_at)}"
    yield _wrapped(f"{started}{found.note and ': '}{found.note}. {found.words}")
    yield from (f"  {printable(change, 1000)}" for change in experiment.changes)
    scope = ", ".join(found.queues) or "all queues"
    yield f"\n{printable(f'In {scope}', 1000):<18}{'Current':>10}{'Trial':>10}"
    words_above = ""
    for each in found.figures:
        current, trial = (_shown(value, each.unit) for value in (each.current, each.trial))
        row = f"{each.label:<18}{current:>10}{trial:>10}  "
        # Early on, every figure is waiting for the same slices.
        words, words_above = "As above." if each.words == words_above else each.words, each.words
        yield textwrap.fill(words, _WIDTH, initial_indent=row, subsequent_indent=" " * len(row))
    for paragraph in (found.summary, *found.notes):
        yield f"\n{_wrapped(paragraph)}"


def _shown(value: float | None, unit: "Unit") -> str:
    if value is None:
        return "-"
    return f"{value:.1%}" if unit == "share" else f"{value:,.1f}{' s' * (unit == 'seconds')}"


def _wrapped(words: str) -> str:
    return textwrap.fill(printable(words, 4000), _WIDTH)
