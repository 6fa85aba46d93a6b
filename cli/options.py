"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from evenmatch.schemas.records import MAX_NAME_CHARS

if TYPE_CHECKING:
    from evenmatch.schemas.settings import Settings

FileArgument = Annotated[
    str,
    typer.Argument(metavar="FILE", help="The file to read, gzipped or not; - is standard input."),
]
ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config", envvar="EVENMATCH_CONFIG", metavar="FILE", help="The settings file (TOML)."
    ),
]
BrokersOption = Annotated[
    str | None,
    typer.Option(
        "--brokers",
        envvar="EVENMATCH_BROKERS",
        metavar="HOST:PORT",
        help="Kafka's addresses, separated by commas. Overrides kafka.brokers.",
    ),
]
DateOrderOption = Annotated[
    Literal["dmy", "mdy"] | None,
    typer.Option("--date-order", help="How to read 01/02/2024 if the file leaves it open."),
]
DecimalOption = Annotated[
    Literal["point", "comma"] | None,
    typer.Option("--decimal", help="The decimal mark in CSV, if the file leaves it open."),
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=HEADER",
        help="Read a table's column as a known one, such as date=Played. Repeatable.",
    ),
]
EncodingOption = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="The file's encoding, such as windows-1251."),
]


def _checked_name(name: str | None) -> str | None:
    if name is not None and not (0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
        raise typer.BadParameter("it must be a name")
    return name


LadderOption = Annotated[
    str | None,
    typer.Option(
        "--ladder", metavar="NAME", callback=_checked_name, help="The ladder of records with none."
    ),
]


def load_settings(config: Path | None, brokers: str | None = None) -> "Settings":
    """The settings from `--config`, or the defaults, with `--brokers` laid over them."""
    from msgspec.structs import replace

    from evenmatch.schemas.settings import Settings

    settings = Settings.load(config) if config else Settings()
    if brokers:
        return replace(settings, kafka=replace(settings.kafka, brokers=brokers))
    return settings
