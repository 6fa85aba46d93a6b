"""The `evenmatch` command. Each subcommand is a module here with a function named `command`."""

import sys
from importlib import import_module
from keyword import iskeyword
from typing import Annotated

import typer

from evenmatch.cli.brief_runs import collect_rarely
from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.text import printable

COMMANDS = (
    "demo", "broker", "run", "send", "tail", "top", "match", "rate", "form", "explain",
    "simulate", "calibrate", "import", "season", "replay", "check", "settings", "experiment",
    "erase", "rehearse", "backup", "restore",
)  # fmt: skip
# These do one job and exit.
_BRIEF_RUNS = {
    "match", "rate", "form", "explain", "import", "send", "simulate", "calibrate", "--help",
    "--version",
}  # fmt: skip


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        from evenmatch.kernel import is_in_use

        print(f"evenmatch {version('evenmatch')}{'' if is_in_use() else ' (without the kernel)'}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Game matchmaking and skill rating on Apache Kafka."""


def main() -> None:
    first = sys.argv[1] if sys.argv[1:] else ""
    if first in _BRIEF_RUNS:
        collect_rarely()
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_options)
    # Loading only the command that was asked for keeps start-up quick.
    needed = [first] if first in COMMANDS else [] if first == "--version" else COMMANDS
    for name in needed:
        command = import_module(f"evenmatch.cli.{name}{'_' * iskeyword(name)}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    try:
        app()
    except EvenmatchError as error:
        print(f"evenmatch: {printable(error, 4000)}", file=sys.stderr)
        sys.exit(2)
