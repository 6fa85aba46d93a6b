"""`evenmatch demo`: the whole pipeline on a local Kafka, with simulated players."""

import math
import signal
from contextlib import ExitStack, closing

import click

from evenmatch.cli.parameters import Command, Number

INTERRUPTED = 130


@click.command(cls=Command)
@click.option(
    "--seconds", type=Number(1, 3600), default=30, metavar="N", help="How long the players play."
)
@click.option("--keep", is_flag=True, help="Play on until Ctrl-C, at a pace that can be followed.")
def command(seconds: float, keep: bool) -> None:
    """Watch simulated players being matched and rated, on a real Apache Kafka.

    It starts a local broker and the services, prints the console's address, and removes everything
    when it ends. The first run fetches Kafka's jars into your cache.
    """
    from rich.console import Console

    from evenmatch.cli.demo.display import Display, print_summary
    from evenmatch.cli.demo.play import Play
    from evenmatch.cli.demo.services import Services
    from evenmatch.streams.broker import LocalBroker

    progress = Console(stderr=True, highlight=False)
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in endings:
        signal.signal(number, signal.default_int_handler)
    length_sec = math.inf if keep else seconds
    play, interrupted = None, False
    with ExitStack() as stack:
        try:
            progress.print("Starting Apache Kafka...")
            broker = stack.enter_context(LocalBroker())
            progress.print(
                f"Starting the matcher, ratings, form and gateway on {broker.address}..."
            )
            services = stack.enter_context(closing(Services(broker)))
            services.wait_until_ready()
            hint = "" if keep else " (add --keep to explore it)"
            invitation = f"Console: {services.console_address()}{hint}"
            print(invitation, flush=True)
            play = stack.enter_context(closing(Play(services.settings, explored=keep)))
            with Display(play, broker.address, length_sec, invitation) as display:
                for _ in play.run(length_sec):
                    services.check()
                    display.update()
        except KeyboardInterrupt:
            interrupted = True
        finally:
            # A second Ctrl-C must not cut the clean-up short.
            for number in endings:
                signal.signal(number, signal.SIG_IGN)
    if play:
        print_summary(play)
    if interrupted:
        raise SystemExit(INTERRUPTED)
