"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evenmatch.cli.parameters import PATH, argument
from evenmatch.schemas.records import MAX_NAME_CHARS

if TYPE_CHECKING:
    from evenmatch.schemas.settings import Settings

file_argument = argument("file", help="The file to read, gzipped or not; - is standard input.")
config_option = click.option(
    "--config",
    type=PATH,
    envvar="EVENMATCH_CONFIG",
    metavar="FILE",
    help="The settings file (TOML).",
)
brokers_option = click.option(
    "--brokers",
    envvar="EVENMATCH_BROKERS",
    metavar="HOST:PORT",
    help="Kafka's addresses, separated by commas. Overrides kafka.brokers.",
)
date_order_option = click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy"]),
    help="How to read 01/02/2024 if the file leaves it open.",
)
decimal_option = click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="The decimal mark in CSV, if the file leaves it open.",
)
column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="ROLE=HEADER",
    help="Read a table's column as a known one, such as date=Played. Repeatable.",
)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="The file's encoding, such as windows-1251."
)


def _checked_name(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name is not None and not (0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
        raise click.BadParameter("it must be a name")
    return name


ladder_option = click.option(
    "--ladder", metavar="NAME", callback=_checked_name, help="The ladder of records with none."
)


def load_settings(config: Path | None, brokers: str | None = None) -> "Settings":
    """The settings from `--config`, or the defaults, with `--brokers` laid over them."""
    from msgspec.structs import replace

    from evenmatch.schemas.settings import Settings

    settings = Settings.load(config) if config else Settings()
    if brokers:
        return replace(settings, kafka=replace(settings.kafka, brokers=brokers))
    return settings
