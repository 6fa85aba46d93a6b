"""`evenmatch import`: another matchmaker's rules as settings."""

import sys
from contextlib import closing

import click

from evenmatch.cli.options import encoding_option, file_argument
from evenmatch.cli.parameters import Command, argument
from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.text import printable

# Four times FlexMatch's own limit, for comments and indentation.
MAX_CHARS = 262_144


@click.command(cls=Command)
@argument(
    "system",
    expose_value=False,
    type=click.Choice(["flexmatch"]),
    metavar="flexmatch",
    help="Whose rules they are.",
)
@file_argument
@click.option("--queue", default="default", metavar="NAME", help="The queue to write.")
@encoding_option
def command(file: str, queue: str, encoding: str | None) -> None:
    """Print the settings for an Amazon GameLift FlexMatch rule set.

    Whatever is not carried over exactly is named, in the settings' comments and on standard error.
    The exit code is 1 if a rule that binds is left out.
    """
    from evenmatch.formats.flexmatch.printing import import_rule_set
    from evenmatch.formats.notices import warn

    if not queue or not queue.isprintable():
        raise click.BadParameter("it must be a name", param_hint="--queue")
    text = _text(file, encoding)
    try:
        settings, notes, lost_rules = import_rule_set(text, queue)
    except EvenmatchError as error:
        raise EvenmatchError(f"{file}: {error}") from None
    sys.stdout.buffer.write(settings.encode())
    for note in notes:
        print(f"note: {printable(note)}", file=sys.stderr)
    if lost_rules:
        warn(f"these settings allow lobbies that break {', '.join(lost_rules)}")
        raise SystemExit(1)


def _text(file: str, encoding: str | None) -> str:
    from evenmatch.formats.files.lines import Lines

    text = ""
    with closing(Lines(file, MAX_CHARS, encoding)) as lines:
        for number, line in lines:
            lines.check_encoding(number, line)
            if len(text := text + line) > MAX_CHARS:
                raise EvenmatchError(
                    f"{lines.name}: a rule set has at most {MAX_CHARS:,} characters"
                )
    if lines.broke_off:
        raise EvenmatchError(f"{lines.name}: {lines.broke_off}")
    return text
