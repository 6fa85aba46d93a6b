"""`evenmatch match`: the matcher without Kafka."""

from pathlib import Path

import click

from evenmatch.cli.brief_runs import never_free
from evenmatch.cli.options import config_option, encoding_option, file_argument, load_settings
from evenmatch.cli.parameters import Command, Number


@click.command(cls=Command)
@file_argument
@click.option(
    "--until",
    type=Number(min=0),
    metavar="SEC",
    help="Stop the clock here, with tickets still waiting.",
)
@config_option
@encoding_option
def command(file: str, until: float | None, config: Path | None, encoding: str | None) -> None:
    """Match the tickets in FILE (JSON Lines) and print lobbies, backfills, outcomes and statuses.

    Time is virtual: each record goes in at its `at` (default 0), and the clock runs until every
    ticket has ended. FILE may also hold cancel, ready, assignment, abort, leave, finish, result,
    rating and form records.
    """
    from evenmatch.cli.output import Output
    from evenmatch.formats.files.record_file import RecordFile
    from evenmatch.sim.timeline import Timeline

    settings = load_settings(config)
    with RecordFile(file, settings.limits, encoding=encoding) as records, Output() as output:
        timeline = Timeline(records, settings)
        for events in timeline.run(until):
            output.write([*events.backfills, *events.lobbies, *events.outcomes, *events.statuses])
    never_free(timeline)
    records.finish()
