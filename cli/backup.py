"""`evenmatch backup`"""

import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import Command, argument
from evenmatch.schemas.errors import EvenmatchError

if TYPE_CHECKING:
    from evenmatch.streams.operations.backup.file import Header


@click.command(cls=Command)
@argument("file", help="The file to write; - is standard output.")
@config_option
@brokers_option
def command(file: str, config: Path | None, brokers: str | None) -> None:
    """Copy ladders, form baselines and live settings into FILE, while the services run.

    Only its owner may read the file. It takes the place of an earlier backup once it is whole.
    """
    from evenmatch.streams.operations.backup.take import back_up

    settings = load_settings(config, brokers)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no half is left behind.
    try:
        with _destination(file) as out:
            header = back_up(settings, out)
            out.flush()
    except OSError as error:
        raise EvenmatchError(f"cannot write {file}: {error.strerror}") from None
    if header.unread_results:
        unread = f"{header.unread_results:,}"
        print(f"records in `results` that were not rated yet: {unread}", file=sys.stderr)
    print(f"backed up {contents(header)} to {file}", file=sys.stderr)


def contents(header: "Header") -> str:
    from evenmatch.streams.operations.backup.file import Section

    counts = header.counts
    return (
        f"{counts[Section.RATINGS]:,} ratings, {counts[Section.BASELINES]:,} form baselines and "
        f"{counts[Section.SETTINGS]:,} changes of settings"
    )


def _destination(file: str) -> AbstractContextManager[BinaryIO]:
    from evenmatch.cli.whole_file import written_whole
    from evenmatch.streams.operations.backup.file import MAGIC

    if file == "-":
        if sys.stdout.isatty():
            raise EvenmatchError("a backup is not text; send it to a file or a pipe")
        return nullcontext(sys.stdout.buffer)
    path = Path(file)
    if path.exists():
        if not path.is_file():
            raise EvenmatchError(f"{file} is not a file; give - to write to a pipe")
        with path.open("rb") as existing:
            if existing.read(len(MAGIC)) not in (MAGIC, b""):
                raise EvenmatchError(f"{file} exists and is not a backup, so it was left alone")
    return written_whole(path)
