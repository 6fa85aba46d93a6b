"""`evenmatch calibrate`: what form_delta should be, from recorded results and form."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evenmatch.cli.options import config_option, encoding_option, load_settings
from evenmatch.cli.parameters import Command, Number, argument

if TYPE_CHECKING:
    from evenmatch.sim.calibration import Calibration


@click.command(cls=Command)
@argument(
    "files",
    nargs=-1,
    required=True,
    metavar="FILE...",
    help="JSON Lines of results, form and lobbies, and ratings if you have them, "
    "in any order; - is standard input.",
)
@config_option
@click.option("--ladder", help="Use only this ladder's results.")
@click.option(
    "--match-sec",
    type=Number(0, 1e9),
    help="For results whose lobby was not recorded: the longest that a match lasts.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@encoding_option
def command(
    files: tuple[str, ...],
    config: Path | None,
    ladder: str | None,
    match_sec: float | None,
    as_json: bool,
    encoding: str | None,
) -> None:
    """Estimate form_delta from how form predicted the outcomes of recorded matches.

    Form is read as it stood when each match began, which its lobby record gives.
    """
    from evenmatch.cli.output import Output
    from evenmatch.formats.notices import warn
    from evenmatch.formats.recordings import Recording
    from evenmatch.schemas.errors import EvenmatchError, RecordError
    from evenmatch.schemas.records import Form, Lobby, Rating, Result
    from evenmatch.sim.calibration import calibrate
    from evenmatch.skill.ratings.rater import Rater
    from evenmatch.skill.ratings.results import checked_players, ended_at

    settings = load_settings(config)
    recording, checker = Recording(files, settings.limits, "result", encoding), Rater(settings)
    results: dict[tuple[str, str], Result] = {}
    forms, ratings, began = [], [], {}
    for record in recording:
        try:
            if isinstance(record, Form):
                forms.append(record)
            elif isinstance(record, Lobby):
                began[record.lobby_id] = record.at
            elif isinstance(record, Rating) and ladder in (None, record.ladder):
                checker.apply(record, 0.0)
                ratings.append(record)
            elif isinstance(record, Result) and ladder in (None, record.ladder):
                checked_players(record, settings.limits.result_players)
                if record.ended_at is None and record.at is None:
                    raise RecordError("invalid result: it needs `ended_at`, to be set beside form")
                results.setdefault((record.ladder, record.match_id), record)
        except RecordError as error:
            recording.reject(error)

    timed, starts = [], []
    for result in results.values():
        if result.lobby_id in began or match_sec is not None:
            timed.append(result)
            starts.append(began.get(result.lobby_id or "", ended_at(result, 0) - (match_sec or 0)))
    if not results:
        raise EvenmatchError("no results were found" + (f" for {ladder!r}" if ladder else ""))
    if not timed:
        raise EvenmatchError(
            "form during a match would give its outcome away, so each match's start is needed: "
            "add the recorded lobbies that the results' lobby_id names, or give --match-sec"
        )
    if len(timed) < len(results):
        warn(f"{len(results) - len(timed):,} results have no recorded lobby, and were left out")

    calibration = calibrate(settings, timed, starts, forms, ratings)
    if as_json:
        with Output() as output:
            output.write([calibration])
    else:
        _show(calibration)
    recording.finish()


def _show(calibration: "Calibration") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    title = f"Rating points that full form is worth, from {calibration.matches:,} matches"
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for heading in ("", "points", "95% interval", "matches", ""):
        table.add_column(heading, justify="right" if heading else "left")
    for effect in (calibration.overall, *calibration.tails):
        known = effect.points is not None
        table.add_row(
            effect.name,
            f"{effect.points:z.0f}" if known else "-",
            f"{effect.low:z.0f} to {effect.high:z.0f}" if known else "-",
            f"{effect.matches:,}",
            "too thin" if effect.thin else "",
        )
    console = Console(highlight=False)
    console.print(table)
    console.print(calibration.verdict, soft_wrap=True)
