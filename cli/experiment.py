"""`evenmatch experiment`"""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenmatch.cli.options import BrokersOption, ConfigOption, load_settings
from evenmatch.cli.output import Output
from evenmatch.cli.settings import DryRun, Expect, Note, show_plan, utc
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.text import printable

if TYPE_CHECKING:
    from evenmatch.experiments.figures import Unit
    from evenmatch.experiments.report import Report

command = typer.Typer(no_args_is_help=True, help="Compare two settings on live players.")

Id = Annotated[
    int | None,
    typer.Argument(min=1, metavar="[ID]", show_default=False, help="By default the newest."),
]
_WIDTH = 100


def _number(metavar: str, words: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar=metavar, help=words)
    return option


@command.command()
def start(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The trial's settings (TOML).")],
    slice_sec: Annotated[
        float | None, _number("SECONDS", "How long each slice lasts (1200).")
    ] = None,
    settle_sec: Annotated[
        float | None, _number("SECONDS", "The start of each slice that is left out (a quarter).")
    ] = None,
    follow_sec: Annotated[
        float | None, _number("SECONDS", "How soon a result or a next ticket must come (3600).")
    ] = None,
    guard: Annotated[
        float | None, _number("TIMES", "Stop once waits or expiries are so many times higher (2).")
    ] = None,
    days: Annotated[float | None, _number("DAYS", "Stop after this long (14).")] = None,
    seed: Annotated[int | None, _number("N", "Decides the slices' order (random).")] = None,
    dry_run: DryRun = False,
    note: Note = "",
    expect: Expect = None,
    config: ConfigOption = None,
    brokers: BrokersOption = None,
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
def report(
    number: Id = None,
    queue: Annotated[
        str | None, typer.Option(metavar="NAME", help="This queue, and not those that differ.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False,
    config: ConfigOption = None,
    brokers: BrokersOption = None,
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
def stop(
    number: Id = None,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Go on with the trial's settings.")
    ] = False,
    dry_run: DryRun = False,
    note: Note = "",
    expect: Expect = None,
    config: ConfigOption = None,
    brokers: BrokersOption = None,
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
def history(config: ConfigOption = None, brokers: BrokersOption = None) -> None:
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
def show(number: Id = None, config: ConfigOption = None, brokers: BrokersOption = None) -> None:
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
