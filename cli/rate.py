"""`evenmatch rate`: ratings from a file of results, without Kafka."""

from typing import Annotated

import typer

from evenmatch.cli.options import (
    ConfigOption,
    DateOrderOption,
    DecimalOption,
    FileArgument,
    load_settings,
)
from evenmatch.schemas.ladder_settings import ModelName


def command(
    file: FileArgument,
    model: Annotated[
        ModelName | None, typer.Option(help="Rate every ladder with this model, not its own.")
    ] = None,
    predictions: Annotated[
        bool,
        typer.Option(
            "--predictions",
            help="Print instead, before each update, each team's chance against each other.",
        ),
    ] = False,
    standings: Annotated[
        bool, typer.Option("--standings", help="Print only each player's last rating, best first.")
    ] = False,
    ratings: Annotated[
        str | None, typer.Option(metavar="FILE", help="Ratings to import first: JSON Lines or CSV.")
    ] = None,
    config: ConfigOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Rate the results in a file, and print every change of rating as JSON Lines.

    FILE holds JSON Lines of results, imported ratings and seasons, or CSV with a row per match
    (white,black,result or winner,loser or player1,player2,score1,score2) or a row per player
    (match_id,player,team,rank).
    """
    from evenmatch.cli.files import Output
    from evenmatch.cli.rate_run import RateRun
    from evenmatch.cli.result_tables import COLUMNS, ResultFile
    from evenmatch.skill.ratings.rater import Rater

    if predictions and standings:
        raise typer.BadParameter("choose one of --predictions and --standings")
    settings = load_settings(config)
    rejected = 0
    with Output() as output:
        run = RateRun(Rater(settings, model=model), output, predictions, standings)
        for path in [ratings, file] if ratings else [file]:
            with ResultFile(
                path, settings.limits, columns=COLUMNS, date_order=date_order, decimal=decimal
            ) as source:
                source.rejected += rejected
                run.read(source, "result" if path is file else "rating")
            rejected = source.rejected
        run.finish()
    source.finish()
