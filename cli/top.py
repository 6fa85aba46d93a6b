"""`evenmatch top`: queues, waits, quality and lag, live."""

import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import Command, Number

if TYPE_CHECKING:
    from rich.console import RenderableType

    from evenmatch.sim.activity import Activity, QueueActivity
    from evenmatch.streams.operations.watch import Closure, Commands, Feed, Lag, RecentOutcomes

LEAST_HISTORY_SEC = 900.0
READ_SEC = 0.1
STILL_READING = "still reading older records, so the figures are partial"
CATCH_UP_SEC = 30.0


@click.command(cls=Command)
@config_option
@brokers_option
@click.option("--once", is_flag=True, help="Print the view once and exit.")
@click.option("--json", "as_json", is_flag=True, help="Print each view as one JSON object.")
@click.option(
    "--interval", type=Number(0.2, 3600), default=2.0, metavar="SEC", help="The time between views."
)
@click.option(
    "--window",
    type=click.IntRange(1, 86_400),
    default=300,
    metavar="SEC",
    help="The time that figures cover.",
)
@click.option(
    "--history",
    type=click.IntRange(min=1),
    metavar="SEC",
    help="How far back to look for tickets that still wait. Default: the window plus "
    "the longest patience of a queue, and at least 900.",
)
def command(
    config: Path | None,
    brokers: str | None,
    once: bool,
    as_json: bool,
    interval: float,
    window: int,
    history: int | None,
) -> None:
    """Watch queues, waits, quality, refusals and services' lag, until Ctrl-C. It only reads."""
    from rich.console import Console
    from rich.live import Live

    from evenmatch.cli.output import Output
    from evenmatch.sim.activity import Activity
    from evenmatch.streams.cluster.connection import ClusterError
    from evenmatch.streams.operations.watch import Closures, Feed, Lags, RecentOutcomes

    settings = load_settings(config, brokers)
    patience = max(queue.patience_sec for queue in settings.queues.values())
    since = time.time() - max(window, history or max(LEAST_HISTORY_SEC, window + patience))
    console, activity = Console(highlight=False), Activity(window)
    outcomes = RecentOutcomes(window)
    live = Live(console=console, screen=True, auto_refresh=False)
    with (
        suppress(KeyboardInterrupt),
        closing(Feed(settings, ("statuses", "lobbies", "backfills", "outcomes"), since)) as feed,
        closing(Closures(settings)) as closures,
    ):
        lags = Lags(settings)
        with Console(stderr=True).status("Reading recent statuses"):
            _read(feed, activity, outcomes, CATCH_UP_SEC, until_caught_up=True)
        is_whole = feed.caught_up
        try:
            while True:
                try:
                    services, trouble = lags.measure(), None if is_whole else STILL_READING
                except ClusterError as error:
                    if once:
                        raise
                    services, trouble = [], str(error)
                now = time.time()
                queues, closed = activity.queues(now), closures.look()
                commands = outcomes.commands(now)
                if as_json:
                    view = {"at": now, "window_sec": window, "queues": queues, "error": trouble}
                    view["closed"] = [closure._asdict() for closure in closed]
                    view["commands"] = [each._asdict() for each in commands]
                    Output(live=True).write([view | {"services": [s._asdict() for s in services]}])
                else:
                    title = (
                        f"{settings.kafka.brokers}  {time.strftime('%H:%M:%S')}  last {window} s"
                    )
                    picture = _picture(title, queues, services, commands, closed, trouble)
                    if once or not console.is_interactive:
                        console.print(picture)
                    else:
                        live.start()
                        live.update(picture, refresh=True)
                if once:
                    return
                _read(feed, activity, outcomes, interval)
                is_whole = is_whole or feed.caught_up
        finally:
            live.stop()


def _read(
    feed: "Feed",
    activity: "Activity",
    outcomes: "RecentOutcomes",
    for_sec: float,
    until_caught_up: bool = False,
) -> None:
    deadline = time.monotonic() + for_sec
    while time.monotonic() < deadline and not (until_caught_up and feed.caught_up):
        records, now = feed.read(READ_SEC), time.time()
        for record in records:
            activity.hear(record, now)
            outcomes.hear(record, now)


def _refusals(commands: "Commands") -> str:
    causes = ", ".join(f"{count:,} {code}" for code, count in commands.refused.items())
    return f"{commands.of}: {commands.done:,} done; refused: {causes}"


def _picture(
    title: str,
    queues: list["QueueActivity"],
    services: list["Lag"],
    commands: list["Commands"],
    closed: list["Closure"],
    trouble: str | None,
) -> "RenderableType":
    from rich.console import Group
    from rich.text import Text

    from evenmatch.cli.views import queue_table, table
    from evenmatch.schemas.text import printable

    rows = [
        (
            lag.service,
            str(lag.processes) if lag.processes else Text("not running", "red"),
            f"{lag.unread:,}",
        )
        for lag in services
    ]
    lags = table(("<service", "processes", "lag (records)"), rows)
    lags.expand = False
    return Group(
        Text.assemble(("evenmatch top  ", "bold"), printable(title), "\n"),
        lags,
        Text(printable(trouble or ""), "red"),
        *(Text(printable(closure), "yellow") for closure in closed),
        *(Text(printable(_refusals(each)), "yellow") for each in commands if each.refused),
        queue_table(queues) if queues else Text("No ticket is waiting, and none has ended lately."),
    )
