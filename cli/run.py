"""`evenmatch run`"""

import os
import sys
from pathlib import Path
from typing import Literal

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import Command, argument
from evenmatch.schemas.errors import EvenmatchError

USUAL_SERVICES = ("matcher", "ratings", "form")
SERVICES = (*USUAL_SERVICES, "allocator", "gateway")
GATEWAY_PORT = 8080


def _port(text: str | int) -> int | None:
    """None for what Kubernetes puts in NAME_PORT for a Service named `evenmatch-gateway`, say."""
    text = str(text)
    if text.startswith(("tcp://", "udp://", "sctp://")) and text in os.environ.values():
        return None
    if not text.isdecimal() or len(text) > 5 or int(text) > 65535:
        raise click.BadParameter(f"{text!r:.80} is not a port, from 0 to 65535")
    return int(text)


@click.command(cls=Command)
@argument(
    "services",
    nargs=-1,
    metavar="[matcher] [ratings] [form] [allocator] [gateway]",
    help="The services to run; the first three if none.",
)
@config_option
@brokers_option
@click.option(
    "--http-port",
    type=_port,
    metavar="PORT",
    envvar="EVENMATCH_HTTP_PORT",
    help="Serve /metrics, /healthz and /readyz. Without it no port is opened.",
)
@click.option(
    "--http-host",
    default="127.0.0.1",
    metavar="ADDRESS",
    envvar="EVENMATCH_HTTP_HOST",
    help="Where --http-port listens; 0.0.0.0 in a container.",
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"]),
    default="info",
    envvar="EVENMATCH_LOG_LEVEL",
    help="The least that is logged.",
)
@click.option(
    "--log-format",
    type=click.Choice(["json", "text"]),
    envvar="EVENMATCH_LOG_FORMAT",
    help="Text on a terminal, otherwise JSON.",
)
@click.option(
    "--accept-data-loss",
    is_flag=True,
    help="Go on although Kafka has lost unread input or stored state.",
)
@click.option(
    "--gateway-port",
    type=_port,
    default=GATEWAY_PORT,
    metavar="PORT",
    envvar="EVENMATCH_GATEWAY_PORT",
    help="Where the gateway serves its API and console; 0 takes a free port.",
)
@click.option(
    "--gateway-host",
    default="127.0.0.1",
    metavar="ADDRESS",
    envvar="EVENMATCH_GATEWAY_HOST",
    help="Where the gateway listens.",
)
@click.option(
    "--database",
    metavar="URL",
    envvar="EVENMATCH_DATABASE",
    help="The gateway's: postgresql://... or sqlite:///PATH. "
    "By default a file in ~/.local/state/evenmatch.",
)
def command(
    services: tuple[str, ...],
    config: Path | None,
    brokers: str | None,
    http_port: int | None,
    http_host: str,
    log_level: Literal["debug", "info", "warning", "error"],
    log_format: Literal["json", "text"] | None,
    accept_data_loss: bool,
    gateway_port: int | None,
    gateway_host: str,
    database: str | None,
) -> None:
    """Run the services on Kafka until Ctrl-C or SIGTERM.

    Missing topics are created. To scale out, run the same command again, on any machine: pools,
    ladders and players are shared out among the processes.
    """
    names = list(dict.fromkeys(services or USUAL_SERVICES))
    for name in names:
        if name not in SERVICES:
            raise EvenmatchError(f"no service is named {name!r}; choose from {', '.join(SERVICES)}")
    if http_port == 0:
        raise EvenmatchError("--http-port must be from 1 to 65535")
    settings = load_settings(config, brokers)
    if "allocator" in names and settings.allocator is None:
        raise EvenmatchError("the allocator needs an [allocator] table in the file of --config")

    from evenmatch.streams.services.supervisor import supervise
    from evenmatch.streams.services.worker import Options

    json_logs = log_format == "json" if log_format else not sys.stderr.isatty()
    http = None if http_port is None else (http_host, http_port)
    guests = {}
    if "gateway" in names:
        from evenmatch.gateway.service import services as gateway_services

        port = GATEWAY_PORT if gateway_port is None else gateway_port
        guests = gateway_services(settings, database, gateway_host, port)
    options = Options(log_level, json_logs, accept_data_loss, guests)
    supervise(list(dict.fromkeys([*names, *guests])), settings, options, http)
