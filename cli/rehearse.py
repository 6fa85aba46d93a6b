"""`evenmatch rehearse`"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import PATH, Command, Number
from evenmatch.schemas.errors import EvenmatchError

if TYPE_CHECKING:
    from evenmatch.rehearsal.deployed import Deployed
    from evenmatch.rehearsal.run import GatewayAccess
    from evenmatch.schemas.settings import Settings

MOST_PLAYERS = 1_000_000
DAY_SEC = 86_400


@click.command(cls=Command)
@click.option(
    "--players",
    type=click.IntRange(2, MOST_PLAYERS),
    default=500,
    help="How many simulated players there are.",
)
@click.option(
    "--seconds", type=Number(1, DAY_SEC), default=60, help="How long they go on queueing."
)
@click.option(
    "--gateway",
    metavar="URL",
    help="Play through this gateway, with the key in EVENMATCH_API_KEY, and not through "
    "Kafka. With --config or --brokers too, its account is compared with Kafka's.",
)
@click.option(
    "--rate",
    type=Number(0.01, MOST_PLAYERS),
    help="Players who join a queue each second. Default: what --players can keep up.",
)
@click.option(
    "--game-sec",
    type=Number(1, DAY_SEC),
    help="The mean length of a game. Default: a sixth of --seconds, from 2 to 30.",
)
@click.option("--queue", multiple=True, help="A queue to play in. Repeatable. Default: all.")
@click.option(
    "--pools",
    type=click.IntRange(1, 1000),
    default=1,
    help="Share the players among this many pools.",
)
@click.option(
    "--real-servers",
    is_flag=True,
    help="Let the allocator or your backend take a real game server for each lobby.",
)
@click.option(
    "--news-sec", type=Number(1, 3600), default=30, help="News that takes longer counts as lost."
)
@click.option(
    "--population", type=PATH, metavar="FILE", help="Who the players are (TOML), as for `simulate`."
)
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="The same seed draws the same players."
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@config_option
@brokers_option
def command(
    players: int,
    seconds: float,
    gateway: str | None,
    rate: float | None,
    game_sec: float | None,
    queue: tuple[str, ...],
    pools: int,
    real_servers: bool,
    news_sec: float,
    population: Path | None,
    seed: int,
    as_json: bool,
    config: Path | None,
    brokers: str | None,
) -> None:
    """Play a simulated game against a running deployment, and judge it as its players would.

    It keeps to pools of its own, changes no rating and takes no game server. It prints waits,
    delays and each broken promise, and exits with 1 if there is one.
    """
    import asyncio

    import msgspec

    from evenmatch.cli.simulate import read_population
    from evenmatch.rehearsal.plan import Plan
    from evenmatch.rehearsal.report import in_words
    from evenmatch.rehearsal.run import through_gateway, through_kafka

    plan = Plan(
        players=players,
        seconds=seconds,
        rate=rate,
        game_sec=game_sec,
        queues=queue or (),
        pools=pools,
        real_servers=real_servers,
        news_sec=news_sec,
        seed=seed,
        population=read_population(population, []) if population else None,
    )
    own = load_settings(config, brokers)
    if gateway is None:
        report = asyncio.run(through_kafka(plan, own, _in_force(own), _show))
    else:
        kafka = own if config or brokers else None
        report = asyncio.run(through_gateway(plan, _access(gateway), kafka, _show))
    print(msgspec.json.encode(report).decode() if as_json else in_words(report))
    if report.broken and not report.real_server:
        raise SystemExit(1)
    if report.why_inconclusive:
        raise EvenmatchError(report.why_inconclusive)


def _in_force(own: "Settings") -> "Deployed":
    from evenmatch.rehearsal.deployed import Deployed
    from evenmatch.schemas.settings_version import lay_over
    from evenmatch.streams.operations import live_settings

    if (newest := live_settings.show(own)) is None:
        return Deployed(own.queues)
    trial = lay_over(own, newest.experiment.toml).queues if newest.experiment else None
    return Deployed(newest.over(own).queues, newest.version, trial)


def _access(url: str) -> "GatewayAccess":
    from yarl import URL

    from evenmatch.gateway.database.files import KEY_FILE, state_folder
    from evenmatch.rehearsal.run import GatewayAccess

    try:
        address = URL(url)
    except ValueError as error:
        raise EvenmatchError(f"--gateway is not a URL: {error}") from None
    if address.scheme not in ("http", "https") or not address.host or address.user:
        raise EvenmatchError("--gateway must be like http://127.0.0.1:8080")
    key = os.environ.get("EVENMATCH_API_KEY", "").strip()
    # The key that a gateway made on this machine is sent to no other.
    if not key and address.host in ("127.0.0.1", "::1", "localhost"):
        with suppress(OSError):
            key = (state_folder() / KEY_FILE).read_text().strip()
    if not (key.isascii() and key.isprintable()):
        raise EvenmatchError("EVENMATCH_API_KEY must be printable ASCII")
    return GatewayAccess(str(address.with_query(None).with_fragment(None)), key or None)


def _show(line: str) -> None:
    # A terminal that has gone must not stop the cleaning up.
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)
