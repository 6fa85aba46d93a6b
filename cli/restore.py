"""`evenmatch restore`"""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from evenmatch.cli.backup import contents
from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import Command, argument
from evenmatch.schemas.errors import EvenmatchError, RecordError

if TYPE_CHECKING:
    from evenmatch.schemas.limits import Limits
    from evenmatch.schemas.records import Erase


@click.command(cls=Command)
@argument("file", help="The backup; - is standard input.")
@click.option(
    "--erased",
    metavar="FILE",
    help="Erasures that Kafka no longer holds, as `evenmatch tail erasures` prints them.",
)
@config_option
@brokers_option
def command(file: str, erased: str | None, config: Path | None, brokers: str | None) -> None:
    """Fill an empty deployment from a backup, with any prefix or number of partitions.

    Start the services afterwards. If it is interrupted, run it again. Players who were erased
    after the backup stay erased, unless you send their results again without their erasures.
    """
    from evenmatch.formats.notices import warn
    from evenmatch.streams.operations.backup.file import BackupFile
    from evenmatch.streams.operations.backup.restore import restore

    settings = load_settings(config, brokers)
    if file == erased == "-":
        raise EvenmatchError("only one of the two files can come from standard input")
    erasures = [] if erased is None else _read_erasures(erased, settings.limits)
    try:
        with ExitStack() as stack:
            backup = BackupFile(_seekable(file, stack), "the input" if file == "-" else file)
            restored = restore(settings, backup, erasures)
    except OSError as error:
        raise EvenmatchError(f"cannot read {file}: {error.strerror}") from None
    taken_at = f"{datetime.fromtimestamp(backup.header.taken_at, UTC):%Y-%m-%d %H:%M:%S} UTC"
    print(f"restored {contents(backup.header)}, as of {taken_at}")
    if restored.erased:
        print(f"players who stay erased: {restored.erased:,}")
        print("if you send later results again, send the erasures in their turn too")
    if not restored.knows_every_erasure and erased is None:
        warn(
            f"this cluster does not have all of {backup.header.prefix}erasures since {taken_at}; "
            "run `evenmatch erase` for anyone whom you have erased since then"
        )


def _seekable(file: str, stack: ExitStack) -> BinaryIO:
    """A backup is checked whole before any of it is used, so a pipe's is kept on disk."""
    source = sys.stdin.buffer if file == "-" else stack.enter_context(open(file, "rb"))  # noqa: SIM115
    if source.seekable():
        return source
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    return copy


def _read_erasures(file: str, limits: "Limits") -> "list[Erase]":
    from evenmatch.formats.files.record_file import RecordFile
    from evenmatch.schemas.parsing import parse_record
    from evenmatch.schemas.records import Erase

    erasures = []
    with RecordFile(file, limits) as records:
        for line, fields in records:
            try:
                record = parse_record(fields, "erase")
                if not isinstance(record, Erase):
                    raise RecordError("it is not an erasure")
                erasures.append(record)
            except RecordError as error:
                records.reject(line, error)
    if records.rejected:
        raise EvenmatchError(f"nothing was restored, since {records.name} may name more players")
    return erasures
