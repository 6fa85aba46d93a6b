"""`evenmatch replay`"""

import json
import sys
from pathlib import Path

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import Command, argument
from evenmatch.schemas.errors import EvenmatchError


@click.command(cls=Command)
@argument(
    "sources",
    nargs=-1,
    metavar="[tickets] [results] [telemetry]",
    help="Replay only the letters that came from these topics.",
)
@config_option
@brokers_option
@click.option("--from-start", is_flag=True, help="Also the letters that were replayed before.")
@click.option("--dry-run", is_flag=True, help="List the letters and send nothing.")
def command(
    sources: tuple[str, ...],
    config: Path | None,
    brokers: str | None,
    from_start: bool,
    dry_run: bool,
) -> None:
    """Send dead letters back to their topics, once the cause is mended.

    Each goes back once, with the key, bytes, headers and timestamp that it came with, and is
    listed on standard output. One that still cannot be read becomes a new dead letter.
    A command among them gets a new outcome, which `evenmatch tail outcomes` shows.
    """
    from evenmatch.streams.cluster.topics import SOURCES
    from evenmatch.streams.operations.replay import replay

    inputs = list(SOURCES.values())
    for source in sources:
        if source not in inputs:
            raise EvenmatchError(f"cannot replay to {source!r}; choose from {', '.join(inputs)}")
    settings = load_settings(config, brokers)
    truncated = 0
    for source in dict.fromkeys(sources or inputs):
        tally = replay(
            settings.kafka, source, from_start, dry_run, lambda facts: print(json.dumps(facts))
        )
        truncated += tally.truncated
        left = f", {tally.truncated} too large to have been kept whole" if tally.truncated else ""
        done = "to replay" if dry_run else "replayed"
        print(f"{source}: {tally.replayed} {done}{left}", file=sys.stderr)
    if truncated:
        raise SystemExit(1)
