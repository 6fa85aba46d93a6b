"""`evenmatch replay`"""

import json
import sys
from typing import Annotated

import typer

from evenmatch.cli.options import BrokersOption, ConfigOption, load_settings
from evenmatch.schemas.errors import EvenmatchError


def command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[tickets] [results] [telemetry]",
            help="Replay only the letters that came from these topics.",
        ),
    ] = None,
    config: ConfigOption = None,
    brokers: BrokersOption = None,
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Also the letters that were replayed before.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the letters and send nothing.")
    ] = False,
) -> None:
    """Send dead letters back to their topics, once the cause is mended.

    Each goes back once, with the key, bytes, headers and timestamp that it came with, and is
    listed on standard output. One that still cannot be read becomes a new dead letter.
    A command among them gets a new outcome, which `evenmatch tail outcomes` shows.
    """
    from evenmatch.streams.cluster.topics import SOURCES
    from evenmatch.streams.operations.replay import replay

    inputs = list(SOURCES.values())
    for source in sources or ():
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
        raise typer.Exit(1)
