"""`evenmatch form`: live form without Kafka."""

from typing import Annotated

import typer

from evenmatch.cli.options import (
    ConfigOption,
    DateOrderOption,
    DecimalOption,
    EncodingOption,
    FileArgument,
    load_settings,
)


def command(
    file: FileArgument,
    published: Annotated[
        bool,
        typer.Option("--published", help="Print only the forms that the service would publish."),
    ] = False,
    config: ConfigOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Read telemetry samples from FILE and print each player's form every few seconds of play.

    FILE is JSON Lines, or CSV with the columns player, at and one for each signal. Each player's
    samples should be in order of time, give or take the window (90 seconds).
    """
    from evenmatch.cli.output import Output
    from evenmatch.formats.files.record_file import RecordFile
    from evenmatch.formats.notices import warn
    from evenmatch.formats.sample_rows import read_samples, sample_columns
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
    with records, Output(live=records.size is None) as output:
        for sample in read_samples(records, signals):
            strangers.check(sample)
            if forms := tracker.add(sample):
                output.write(forms)
        output.write(tracker.finish())
    if tracker.ignored:
        warn(
            f"samples left out as repeated, or as over {settings.form.window_sec:g} seconds out "
            f"of order: {tracker.ignored:,}"
        )
    records.finish()
