"""`evenmatch rate`: ratings from a file of results, without Kafka."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from evenmatch.cli.brief_runs import never_free
from evenmatch.cli.options import (
    column_option,
    config_option,
    date_order_option,
    decimal_option,
    encoding_option,
    file_argument,
    ladder_option,
    load_settings,
)
from evenmatch.cli.parameters import Command
from evenmatch.schemas.ladder_settings import ModelName

if TYPE_CHECKING:
    from evenmatch.formats.files.spelling import DateOrder, DecimalMark


@click.command(cls=Command)
@file_argument
@click.option(
    "--model",
    type=click.Choice(get_args(ModelName)),
    help="Rate every ladder with this model, not its own.",
)
@click.option(
    "--predictions",
    is_flag=True,
    help="Print instead, before each update, each team's chance against each other.",
)
@click.option("--standings", is_flag=True, help="Print only each player's last rating, best first.")
@click.option(
    "--why",
    is_flag=True,
    help="Print instead each rank in words, and why it changed: needs `rank`.",
)
@click.option("--ratings", metavar="FILE", help="Ratings to import first: JSON Lines or CSV.")
@config_option
@date_order_option
@decimal_option
@click.option(
    "--min-games",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Print only ratings that rest on N games or more.",
)
@column_option
@encoding_option
@ladder_option
@click.option(
    "--negative-scores", is_flag=True, help="A score below 0 is a score, and not an absence."
)
@click.option(
    "--mirrored/--no-mirrored",
    default=None,
    help="Whether each match is listed from both sides, if the table leaves it open.",
)
def command(
    file: str,
    model: ModelName | None,
    predictions: bool,
    standings: bool,
    why: bool,
    ratings: str | None,
    config: Path | None,
    date_order: "DateOrder | None",
    decimal: "DecimalMark | None",
    min_games: int,
    columns: tuple[str, ...],
    encoding: str | None,
    ladder: str | None,
    negative_scores: bool,
    mirrored: bool | None,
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
        raise click.BadParameter("choose one of --predictions and --standings")
    if predictions and why:
        raise click.BadParameter("choose one of --predictions and --why")
    if predictions and min_games:
        raise click.BadParameter("--min-games leaves out ratings, so takes no --predictions")
    settings, chosen = load_settings(config), roles.parse_roles(columns)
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
