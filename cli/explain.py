"""`evenmatch explain`: why a ticket has no lobby."""

from math import isfinite
from typing import Annotated

import typer

from evenmatch.cli.options import BrokersOption, ConfigOption, EncodingOption, load_settings


def command(
    ticket_id: Annotated[str, typer.Argument(metavar="TICKET_ID", help="The ticket, or a lobby.")],
    file: Annotated[
        str | None,
        typer.Option(
            "--file", metavar="FILE", help="Play this file as `match` does, and leave Kafka alone."
        ),
    ] = None,
    at: Annotated[
        float | None,
        typer.Option(
            "--at",
            "--until",
            metavar="SEC",
            min=0,
            help="The moment in FILE to explain. By default that of its last record, "
            "or the ticket's last moment in the pool if that is earlier.",
        ),
    ] = None,
    pool: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Look only in this pool, which is quicker on Kafka."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    config: ConfigOption = None,
    brokers: BrokersOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Say why a ticket has no lobby, or why a lobby has its players, from a file or the live pool.

    It counts the tickets that each clause and queue rule rules out, and says what the next rung
    will change. The live pool is read from Kafka without disturbing the matcher: give the same
    --config that the matcher runs with.
    """
    from evenmatch.cli import explain_sources
    from evenmatch.cli.output import Output
    from evenmatch.formats.files.record_file import RecordFile
    from evenmatch.matcher.explain.wording import lines

    if at is not None and file is None:
        raise typer.BadParameter("it needs --file", param_hint="--at")
    if at is not None and not isfinite(at):
        raise typer.BadParameter("it must be a number of seconds", param_hint="--at")
    settings = load_settings(config, brokers)
    records = None
    if file is None:
        found = explain_sources.from_kafka(ticket_id, pool, settings)
    else:
        with RecordFile(file, settings.limits, encoding=encoding) as records:
            found = explain_sources.from_file(ticket_id, pool, records, at, settings)
    if as_json:
        with Output() as output:
            output.write([found])
    else:
        typer.echo("\n".join(lines(found)))
    if records is not None:
        records.finish()
