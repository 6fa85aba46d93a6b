"""`evenmatch run`"""

import os
import sys
from typing import Annotated, Literal

import typer

from evenmatch.cli.options import BrokersOption, ConfigOption, load_settings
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
        raise typer.BadParameter(f"{text!r:.80} is not a port, from 0 to 65535")
    return int(text)


def command(
    services: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[matcher] [ratings] [form] [allocator] [gateway]",
            help="The services to run; the first three if none.",
        ),
    ] = None,
    config: ConfigOption = None,
    brokers: BrokersOption = None,
    http_port: Annotated[
        int | None,
        typer.Option(
            parser=_port,
            metavar="PORT",
            envvar="EVENMATCH_HTTP_PORT",
            help="Serve /metrics, /healthz and /readyz. Without it no port is opened.",
        ),
    ] = None,
    http_host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            envvar="EVENMATCH_HTTP_HOST",
            help="Where --http-port listens; 0.0.0.0 in a container.",
        ),
    ] = "127.0.0.1",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        typer.Option(envvar="EVENMATCH_LOG_LEVEL", help="The least that is logged."),
    ] = "info",
    log_format: Annotated[
        Literal["json", "text"] | None,
        typer.Option(envvar="EVENMATCH_LOG_FORMAT", help="Text on a terminal, otherwise JSON."),
    ] = None,
    accept_data_loss: Annotated[
        bool,
        typer.Option(
            "--accept-data-loss", help="Go on although Kafka has lost unread input or stored state."
        ),
    ] = False,
    gateway_port: Annotated[
        int | None,
        typer.Option(
            parser=_port,
            metavar="PORT",
            envvar="EVENMATCH_GATEWAY_PORT",
            help="Where the gateway serves its API and console; 0 takes a free port.",
        ),
    ] = GATEWAY_PORT,
    gateway_host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            envvar="EVENMATCH_GATEWAY_HOST",
            help="Where the gateway listens.",
        ),
    ] = "127.0.0.1",
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="EVENMATCH_DATABASE",
            help="The gateway's: postgresql://... or sqlite:///PATH. "
            "By default a file in ~/.local/state/evenmatch.",
        ),
    ] = None,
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
