"""`evenmatch explain`: why a ticket has no lobby."""

from math import isfinite
from pathlib import Path

import click

from evenmatch.cli.options import brokers_option, config_option, encoding_option, load_settings
from evenmatch.cli.parameters import Command, Number, argument


@click.command(cls=Command)
@argument("ticket_id", help="The ticket, or a lobby.")
@click.option(
    "--file", metavar="FILE", help="Play this file as `match` does, and leave Kafka alone."
)
@click.option(
    "--at",
    "--until",
    "at",
    type=Number(min=0),
    metavar="SEC",
    help="The moment in FILE to explain. By default that of its last record, "
    "or the ticket's last moment in the pool if that is earlier.",
)
@click.option("--pool", metavar="NAME", help="Look only in this pool, which is quicker on Kafka.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@config_option
@brokers_option
@encoding_option
def command(
    ticket_id: str,
    file: str | None,
    at: float | None,
    pool: str | None,
    as_json: bool,
    config: Path | None,
    brokers: str | None,
    encoding: str | None,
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
        raise click.BadParameter("it needs --file", param_hint="--at")
    if at is not None and not isfinite(at):
        raise click.BadParameter("it must be a number of seconds", param_hint="--at")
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
        click.echo("\n".join(lines(found)))
    if records is not None:
        records.finish()
