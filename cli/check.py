"""`evenmatch check`"""

import sys
from pathlib import Path

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import PATH, Command, argument
from evenmatch.cli.run import USUAL_SERVICES
from evenmatch.schemas.errors import EvenmatchError, RecordError
from evenmatch.schemas.text import printable


@click.command(cls=Command)
@argument(
    "roles",
    nargs=-1,
    metavar="[ROLE]...",
    help="What this login is for; the three services if none.",
)
@config_option
@brokers_option
@click.option(
    "--schema",
    type=PATH,
    metavar="FILE",
    help="Check an Avro schema of your own instead of a cluster.",
)
def command(
    roles: tuple[str, ...], config: Path | None, brokers: str | None, schema: Path | None
) -> None:
    """Name each thing that a Kafka cluster lacks: rights, topics, settings, transactions.

    It creates no topic and writes no record. The exit code is 1 if anything is missing.
    """
    if schema and roles:
        raise EvenmatchError("give roles or --schema, not both")
    if schema:
        faults = _of_schema(schema)
    else:
        from evenmatch.streams.cluster.rights import ROLES
        from evenmatch.streams.operations.check import missing

        for name in roles or ():
            if name not in ROLES:
                raise EvenmatchError(f"no role is named {name!r}; choose from {', '.join(ROLES)}")
        faults = missing(load_settings(config, brokers), roles or USUAL_SERVICES)
    for fault in faults:
        print(printable(fault, 1000))
    print(f"{len(faults)} to mend" if faults else "nothing is missing", file=sys.stderr)
    raise SystemExit(1 if faults else 0)


def _of_schema(file: Path) -> list[str]:
    from evenmatch.schemas.compatibility import incompatibilities
    from evenmatch.schemas.wire_schemas import MAX_SCHEMA_BYTES, WriterSchema

    try:
        with file.open("rb") as stream:
            return incompatibilities(WriterSchema(stream.read(MAX_SCHEMA_BYTES + 1)))
    except OSError as error:
        raise EvenmatchError(f"cannot read {file}: {error.strerror}") from None
    except RecordError as error:
        raise EvenmatchError(f"{file}: {error}") from None
