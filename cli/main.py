"""The `evenmatch` command. Each subcommand is a module here that has a `command`."""

import sys
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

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
_INTERRUPTED = 130  # the exit code that a shell gives for Ctrl-C
_WIDEST_HELP = 100


class _Commands(click.Group):
    """Loading only the command that was asked for keeps start-up quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command:
        if name not in COMMANDS:
            from evenmatch.schemas.misspellings import did_you_mean

            ctx.fail(f"no command is called {name!r:.80}{did_you_mean(name, COMMANDS)}")
        module = import_module(f"evenmatch.cli.{name}{'_' * iskeyword(name)}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)
        except EvenmatchError as error:
            print(f"evenmatch: {printable(error, 4000)}", file=sys.stderr)
            sys.exit(2)


def _show_version(ctx: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        from evenmatch.kernel import is_in_use

        print(f"evenmatch {version('evenmatch')}{'' if is_in_use() else ' (without the kernel)'}")
        ctx.exit()


@click.group(cls=_Commands)
@click.option(
    "--version", is_flag=True, expose_value=False, callback=_show_version, help="Print the version."
)
def _evenmatch() -> None:
    """Game matchmaking and skill rating on Apache Kafka."""


def main() -> None:
    if _BRIEF_RUNS.intersection(sys.argv[1:2]):
        collect_rarely()
    _evenmatch(prog_name="evenmatch", max_content_width=_WIDEST_HELP)
