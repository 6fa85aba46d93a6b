"""`evenmatch rehearse`"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenmatch.cli.options import BrokersOption, ConfigOption, load_settings
from evenmatch.schemas.errors import EvenmatchError

if TYPE_CHECKING:
    from evenmatch.rehearsal.deployed import Deployed
    from evenmatch.rehearsal.run import GatewayAccess
    from evenmatch.schemas.settings import Settings

MOST_PLAYERS = 1_000_000
DAY_SEC = 86_400


def _is_a_number(value: float | None) -> float | None:
    """NaN passes every bound."""
    if value != value:
        raise typer.BadParameter("it must be a number")
    return value


def command(
    players: Annotated[
        int, typer.Option(min=2, max=MOST_PLAYERS, help="How many simulated players there are.")
    ] = 500,
    seconds: Annotated[
        float,
        typer.Option(
            min=1, max=DAY_SEC, callback=_is_a_number, help="How long they go on queueing."
        ),
    ] = 60,
    gateway: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Play through this gateway, with the key in EVENMATCH_API_KEY, and not through "
            "Kafka. With --config or --brokers too, its account is compared with Kafka's.",
        ),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(
            min=0.01,
            max=MOST_PLAYERS,
            callback=_is_a_number,
            help="Players who join a queue each second. Default: what --players can keep up.",
        ),
    ] = None,
    game_sec: Annotated[
        float | None,
        typer.Option(
            min=1,
            max=DAY_SEC,
            callback=_is_a_number,
            help="The mean length of a game. Default: a sixth of --seconds, from 2 to 30.",
        ),
    ] = None,
    queue: Annotated[
        list[str] | None, typer.Option(help="A queue to play in. Repeatable. Default: all.")
    ] = None,
    pools: Annotated[
        int, typer.Option(min=1, max=1000, help="Share the players among this many pools.")
    ] = 1,
    real_servers: Annotated[
        bool,
        typer.Option(
            "--real-servers",
            help="Let the allocator or your backend take a real game server for each lobby.",
        ),
    ] = False,
    news_sec: Annotated[
        float,
        typer.Option(
            min=1, max=3600, callback=_is_a_number, help="News that takes longer counts as lost."
        ),
    ] = 30,
    population: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Who the players are (TOML), as for `simulate`."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed draws the same players.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    config: ConfigOption = None,
    brokers: BrokersOption = None,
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
        raise typer.Exit(1)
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
