"""`evenmatch form`: live form without Kafka."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evenmatch.cli.options import (
    config_option,
    date_order_option,
    decimal_option,
    encoding_option,
    file_argument,
    load_settings,
)
from evenmatch.cli.parameters import Command

if TYPE_CHECKING:
    from evenmatch.formats.files.spelling import DateOrder, DecimalMark

_SAMPLES_AT_ONCE = 200


@click.command(cls=Command)
@file_argument
@click.option(
    "--published", is_flag=True, help="Print only the forms that the service would publish."
)
@config_option
@date_order_option
@decimal_option
@encoding_option
def command(
    file: str,
    published: bool,
    config: Path | None,
    date_order: "DateOrder | None",
    decimal: "DecimalMark | None",
    encoding: str | None,
) -> None:
    """Read telemetry samples from FILE and print each player's form every few seconds of play.

    FILE is JSON Lines, or CSV with the columns player, at and one for each signal. Each player's
    samples should be in order of time, give or take the window (90 seconds).
    """
    from evenmatch.cli.output import Output
    from evenmatch.formats.files.record_file import RecordFile
    from evenmatch.formats.notices import warn
    from evenmatch.formats.sample_rows import read_samples, sample_columns
    from evenmatch.schemas.records import Form
    from evenmatch.skill.form.strangers import StrangeSignals
    from evenmatch.skill.form.tracker import FormTracker

    settings = load_settings(config)
    signals = settings.form.signals
    tracker = FormTracker(settings.form, every_reading=not published)
    strangers = StrangeSignals(settings.form, warn)
    records = RecordFile(
        file,
        settings.limits,
        columns=sample_columns(signals),
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
    )
    is_pipe = records.size is None
    with records, Output(live=is_pipe) as output:
        samples = read_samples(records, signals)
        # A pipe's next sample may be long in coming, so there none waits for others.
        while batch := list(islice(samples, 1 if is_pipe else _SAMPLES_AT_ONCE)):
            strangers.check(batch)
            forms: list[Form] = []
            tracker.add_many(batch, None, forms)
            output.write(forms)
        output.write(tracker.finish())
    if tracker.ignored:
        warn(
            f"samples left out as repeated, or as over {settings.form.window_sec:g} seconds out "
            f"of order: {tracker.ignored:,}"
        )
    records.finish()
