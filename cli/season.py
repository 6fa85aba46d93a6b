"""`evenmatch season`"""

import sys
from pathlib import Path

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import Command, Number, argument
from evenmatch.schemas.errors import RecordError

ANSWER_SEC = 15.0


@click.command(cls=Command)
@argument("name", help="The new season, such as 2027-spring.")
@click.option("--ladder", default="default", metavar="NAME", help="The ladder to reset.")
@click.option(
    "--keep",
    type=Number(0, 1),
    default=0.5,
    metavar="SHARE",
    help="How much of its distance from 1500 a rating keeps.",
)
@config_option
@brokers_option
def command(name: str, ladder: str, keep: float, config: Path | None, brokers: str | None) -> None:
    """Start a new season on a ladder, with a soft reset of every rating.

    On a ladder with `rank`, every player's placement starts again.

    The ratings service applies it in order with the results, and publishes the new ratings. This
    waits for its answer, and fails if it refuses. A season starts once: giving the same name
    again changes nothing.
    """
    from evenmatch.streams.client import Client
    from evenmatch.streams.cluster.connection import ClusterError
    from evenmatch.streams.cluster.topics import ensure_topics

    settings = load_settings(config, brokers)
    ensure_topics(settings.kafka, ["results"])
    season = f"season {name!r} for ladder {ladder!r}"
    with Client(settings) as client:
        sent = client.start_season({"season": name, "ladder": ladder, "keep": keep})
        try:
            outcome = sent.outcome(ANSWER_SEC)
        except (TimeoutError, ClusterError) as error:
            print(f"sent {season}, but its outcome is not known: {error}", file=sys.stderr)
            return
    if not outcome.done:
        raise RecordError(f"{season} was refused: {outcome.reason}")
    verb = "had already started" if outcome.repeat else "has started"
    print(f"{season} {verb}, keeping {keep:g}", file=sys.stderr)
