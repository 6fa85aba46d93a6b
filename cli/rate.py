"""`evenmatch rate`: ratings from a file of results, without Kafka."""

from contextlib import ExitStack
from functools import partial
from typing import Annotated

import typer

from evenmatch.cli.brief_runs import never_free
from evenmatch.cli.options import (
    ColumnOption,
    ConfigOption,
    DateOrderOption,
    DecimalOption,
    EncodingOption,
    FileArgument,
    LadderOption,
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
    why: Annotated[
        bool,
        typer.Option(
            "--why", help="Print instead each rank in words, and why it changed: needs `rank`."
        ),
    ] = False,
    ratings: Annotated[
        str | None, typer.Option(metavar="FILE", help="Ratings to import first: JSON Lines or CSV.")
    ] = None,
    config: ConfigOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    min_games: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Print only ratings that rest on N games or more."),
    ] = 0,
    columns: ColumnOption = None,
    encoding: EncodingOption = None,
    ladder: LadderOption = None,
    negative_scores: Annotated[
        bool,
        typer.Option("--negative-scores", help="A score below 0 is a score, and not an absence."),
    ] = False,
    mirrored: Annotated[
        bool | None,
        typer.Option(
            help="Whether each match is listed from both sides, if the table leaves it open."
        ),
    ] = None,
) -> None:
    """Rate the results in a file, and print every change of rating as JSON Lines.

    FILE holds JSON Lines of results, imported ratings, seasons and refunds, chess games in PGN, or
    CSV with a row per match (white,black,result or winner,loser or team1,team2,score1,score2) or a
    row per player (match_id,player,team,rank).
    """
    from evenmatch.cli.output import Output
    from evenmatch.cli.rate_run import RateRun
    from evenmatch.formats.result_tables import COLUMNS, ResultFile, roles
    from evenmatch.skill.ratings.rater import Rater

    if predictions and standings:
        raise typer.BadParameter("choose one of --predictions and --standings")
    if predictions and why:
        raise typer.BadParameter("choose one of --predictions and --why")
    if predictions and min_games:
        raise typer.BadParameter("--min-games leaves out ratings, so takes no --predictions")
    settings, chosen = load_settings(config), roles.parse_roles(columns or ())
    open_file = partial(
        ResultFile,
        limits=settings.limits,
        columns=COLUMNS,
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
    )
    with ExitStack() as stack:
        files = {}
        if ratings:
            files["rating"] = stack.enter_context(
                open_file(ratings, roles=roles.of_ratings(chosen))
            )
        files["result"] = stack.enter_context(
            open_file(file, roles=chosen, negative_scores=negative_scores, mirrored=mirrored)
        )
        roles.check_found(chosen, list(files.values()))
        output = stack.enter_context(Output())
        run = RateRun(
            Rater(settings, model=model), output, predictions, standings, min_games, ladder, why
        )
        for default_type, source in files.items():
            run.read(source, default_type, beside_a_table=bool(files["result"].header))
        run.finish()
    never_free(run)
    source.rejected = sum(each.rejected for each in files.values())
    source.finish()
