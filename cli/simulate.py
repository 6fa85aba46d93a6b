"""`evenmatch simulate`: a population, or recorded tickets, against the settings."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import click

from evenmatch.cli.options import config_option, encoding_option, load_settings
from evenmatch.cli.parameters import PATH, Command
from evenmatch.schemas.errors import EvenmatchError, SettingsError

if TYPE_CHECKING:
    from evenmatch.schemas.settings import Settings
    from evenmatch.sim.population import Population
    from evenmatch.sim.study import Study

FEW_SEEDS = 5


@click.command(cls=Command)
@config_option
@click.option(
    "--queue",
    multiple=True,
    metavar="NAME",
    help="A queue to simulate. Repeat it for several that share their players. "
    "Default: the settings' first.",
)
@click.option("--all-queues", is_flag=True, help="Simulate every queue that has rules, together.")
@click.option("--report", type=PATH, metavar="FILE.html", help="Also write a page with plots.")
@click.option(
    "--compare",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Other settings, to show side by side. Repeatable.",
)
@click.option(
    "--sweep",
    multiple=True,
    metavar="LIMIT=A,B,C",
    help="Try a limit at each value, such as max_team_spread=100,200,none. "
    "A ladder is scaled to start at the value. Repeat it for a grid.",
)
@click.option("--population", type=PATH, metavar="FILE", help="The simulated players (TOML).")
@click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="KEY=VALUE",
    help="One key of the population, such as players=5000, arrivals_per_min=120 or "
    "hours=8. Repeatable.",
)
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="The same seed gives the same run."
)
@click.option(
    "--seeds",
    type=click.IntRange(1, 1000),
    default=1,
    help="Run this many seeds, and give 95% intervals.",
)
@click.option(
    "--replay",
    multiple=True,
    metavar="FILE",
    help="Match recorded tickets, with any cancels, leaves, finishes, ratings and form, in "
    "place of a population. Repeatable.",
)
@click.option(
    "--record",
    type=PATH,
    metavar="FILE",
    help="Write the run's records, for calibrate or --replay.",
)
@click.option(
    "--jobs", type=click.IntRange(min=1), help="Runs at a time. Default: one a processor."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@encoding_option
def command(
    config: Path | None,
    queue: tuple[str, ...],
    all_queues: bool,
    report: Path | None,
    compare: tuple[Path, ...],
    sweep: tuple[str, ...],
    population: Path | None,
    changes: tuple[str, ...],
    seed: int,
    seeds: int,
    replay: tuple[str, ...],
    record: Path | None,
    jobs: int | None,
    as_json: bool,
    encoding: str | None,
) -> None:
    """Run simulated players against the settings, on a virtual clock.

    The matcher, ratings and form are the real ones. With no settings, an example ranked 5v5 is run.
    """
    # Runs already go one to a processor, and a thread of numpy's would keep workers from forking.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import msgspec

    from evenmatch.cli.output import Output
    from evenmatch.formats.notices import warn
    from evenmatch.formats.recordings import Recording
    from evenmatch.schemas.records import Ticket
    from evenmatch.sim import scenario
    from evenmatch.sim.replay import Recorded, only_in
    from evenmatch.sim.sweeps import grid, read_sweep

    if replay and (population or changes or record or seeds > 1):
        raise EvenmatchError("--replay takes no --population, --set, --record or --seeds")
    if record and (compare or sweep or seeds > 1):
        raise EvenmatchError("--record writes one run, so takes no --compare, --sweep or --seeds")
    if queue and all_queues:
        raise EvenmatchError("give --queue or --all-queues, not both")
    variants = _variants(config, compare, use_example=not replay)
    names = scenario.choose_queues(variants, queue, all_queues)
    recording = Recording(replay, next(iter(variants.values())).limits, "ticket", encoding)
    sweeps = [read_sweep(each) for each in sweep]
    cells = grid(variants, names, sweeps)
    variants = {label: cell.settings for label, cell in cells.items()}
    players = read_population(population, changes)
    records = [each for each in recording if isinstance(each, Recorded)]
    if queue:
        records = list(only_in(names, records))
    if replay and not any(isinstance(each, Ticket) for each in records):
        raise EvenmatchError("no tickets were found to replay")
    inputs = [config, population, *compare, *map(Path, replay)]
    if report and record and report.resolve() == record.resolve():
        raise EvenmatchError("--report and --record name the same file")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers and drafts go too
    processes = jobs or os.cpu_count() or 1

    with ExitStack() as stack:
        # Opened first, so that a wrong path costs no run.
        page, log = (
            path and stack.enter_context(_writing(path, inputs)) for path in (report, record)
        )
        with _progress() as progress:
            if replay:
                study = scenario.replay_study(variants, records, processes, progress)
            else:
                encode = msgspec.json.Encoder().encode_lines
                study = scenario.simulate_study(
                    variants,
                    names,
                    players,
                    range(seed, seed + seeds),
                    processes,
                    progress,
                    (lambda records: log.write(encode(records))) if log else None,
                )
        study.swept = sweeps[0].key if len(sweeps) == 1 and not compare else None
        for variant, cell in zip(study.variants, cells.values()):
            variant.line, variant.point = cell.line, cell.point
        if page:
            from evenmatch.sim.report import render

            page.write(render(study).encode(errors="replace"))
    if as_json:
        with Output() as output:
            output.write([study])
    else:
        _show(study)
    for variant in study.variants:
        for note in variant.notes:
            warn(f"{variant.name}: {note}")
    if 1 < seeds < FEW_SEEDS:
        warn(f"intervals over {seeds} seeds are very wide; use --seeds {FEW_SEEDS} or more")
    if report:
        warn(f"wrote {report}")
    recording.finish()


def _variants(
    config: Path | None, others: Sequence[Path], use_example: bool
) -> dict[str, "Settings"]:
    from evenmatch.schemas.settings import Settings
    from evenmatch.schemas.text import printable
    from evenmatch.sim.scenario import EXAMPLE_SETTINGS
    from evenmatch.sim.tables import MOST_IN_DETAIL

    if len(others) >= MOST_IN_DETAIL:
        raise EvenmatchError(f"at most {MOST_IN_DETAIL} settings can be compared")
    variants = {}
    if config is None:
        variants["example" if use_example else "defaults"] = Settings.from_toml(
            EXAMPLE_SETTINGS if use_example else ""
        )
    for path in filter(None, [config, *others]):
        name = printable(path.name)
        variants[f"{name} ({len(variants) + 1})" if name in variants else name] = load_settings(
            path
        )
    return variants


def read_population(path: Path | None, changes: Sequence[str]) -> "Population":
    from evenmatch.schemas.settings_file import read_settings_text
    from evenmatch.sim.population import Population, merged, parse_changes

    keys = {}
    if path:
        try:
            text = read_settings_text(path)
        except SettingsError as error:
            raise EvenmatchError(f"{path}: {error}") from None
        keys = parse_changes("\n".join(text.splitlines()), str(path))
    for change in changes:
        keys = merged(keys, parse_changes(change, f"--set {change!r}"))
    return Population().changed(keys)


@contextmanager
def _writing(path: Path, inputs: list[Path | None]) -> Iterator[BinaryIO]:
    """A file that takes the path's place only once it is whole."""
    import gzip

    if any(other and other.resolve() == path.resolve() for other in inputs):
        raise EvenmatchError(f"{path} is one of the inputs, and would be overwritten")
    in_place = path.exists() and not path.is_file()  # a pipe or a device
    draft = path if in_place else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with gzip.open(draft, "wb", 3) if path.suffix == ".gz" else draft.open("wb") as file:
            yield cast(BinaryIO, file)
        if not in_place:
            draft.replace(path)
    except OSError as error:
        raise EvenmatchError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not in_place:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def _progress() -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, and elsewhere a line for each quarter."""
    began, shown = time.monotonic(), 0

    def tell(percent: int) -> None:
        if percent // 25 > shown // 25:
            left = (time.monotonic() - began) * (100 - percent) / percent
            print(f"Simulating: {percent}%, {left:.0f} s to go", file=sys.stderr)

    with _bar() or nullcontext(tell) as show:

        def advance(share: float) -> None:
            nonlocal shown
            if (percent := int(100 * share)) > shown:
                show(percent)
                shown = percent

        yield advance


def _bar() -> AbstractContextManager[Callable[[int], None]] | None:
    """Draws a percentage. None where standard error is not an interactive terminal."""
    if not sys.stderr.isatty():
        return None
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)

    @contextmanager
    def drawing() -> Iterator[Callable[[int], None]]:
        # With no thread to redraw it, workers can fork.
        with Progress(console=console, transient=True, auto_refresh=False) as bar:
            task = bar.add_task("Simulating", total=100)
            yield lambda percent: bar.update(task, completed=percent, refresh=True)

    return drawing() if console.is_interactive else None


def _show(study: "Study") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from evenmatch.schemas.text import printable
    from evenmatch.sim import tables

    console = Console(highlight=False, markup=False, emoji=False)
    console.print(printable(study.summary), soft_wrap=True)
    detailed = tables.in_detail(study)
    for each in (
        tables.wait_against_cost(study),
        tables.overview(detailed),
        *tables.queues(detailed),
        tables.waits(detailed),
        *(tables.waits_by(detailed, kind) for kind in tables.GROUP_TITLES),
        tables.parties(detailed),
        *tables.ranks(detailed),
        tables.convergence(detailed),
    ):
        table = Table(title=f"\n{printable(each.title)}", title_justify="left", box=box.SIMPLE_HEAD)
        table.show_edge = False
        for place, heading in enumerate(each.header):
            table.add_column(printable(heading), justify="left" if place < each.labels else "right")
        for row in each.rows:
            table.add_row(*map(printable, row))
        if each.rows:
            # A figure cut short would mislead, so a wide table overflows instead.
            table.width = console.measure(table, options=console.options.update_width(999)).maximum
            console.print(table, crop=False)
            if each.caption:
                console.print(each.caption)
