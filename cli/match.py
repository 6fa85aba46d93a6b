"""`evenmatch match`: the matcher without Kafka."""

from typing import Annotated

import typer

from evenmatch.cli.brief_runs import never_free
from evenmatch.cli.options import ConfigOption, EncodingOption, FileArgument, load_settings


def command(
    file: FileArgument,
    until: Annotated[
        float | None,
        typer.Option(metavar="SEC", min=0, help="Stop the clock here, with tickets still waiting."),
    ] = None,
    config: ConfigOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Match the tickets in FILE (JSON Lines) and print lobbies, backfills, outcomes and statuses.

    Time is virtual: each record goes in at its `at` (default 0), and the clock runs until every
    ticket has ended. FILE may also hold cancel, ready, assignment, abort, leave, finish, result,
    rating and form records.
    """
    from evenmatch.cli.output import Output
    from evenmatch.formats.files.record_file import RecordFile
    from evenmatch.sim.timeline import Timeline

    if until != until:
        raise typer.BadParameter("it must be a number of seconds", param_hint="--until")
    settings = load_settings(config)
    with RecordFile(file, settings.limits, encoding=encoding) as records, Output() as output:
        timeline = Timeline(records, settings)
        for events in timeline.run(until):
            output.write([*events.backfills, *events.lobbies, *events.outcomes, *events.statuses])
    never_free(timeline)
    records.finish()
