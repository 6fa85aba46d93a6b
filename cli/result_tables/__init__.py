"""CSV as studios and clubs keep it: a row per match, a row per player, or a list of ratings."""

from collections.abc import Iterator

from evenmatch.cli.files import FileError, warn
from evenmatch.cli.result_tables import cells, match_rows, player_rows
from evenmatch.cli.result_tables.cells import Numbered, ResultFile
from evenmatch.schemas.misspellings import meant_field
from evenmatch.schemas.records import Result

MAX_NAME_WARNINGS = 10
COLUMNS = frozenset(cells.COLUMNS | match_rows.COLUMNS | player_rows.COLUMNS)

__all__ = ["COLUMNS", "ResultFile", "read_table"]


def read_table(file: ResultFile) -> Iterator[Numbered]:
    """The table's records, results in the order of their dates. Raises FileError."""
    header = set(file.header or ())
    _warn_of_misspelt_columns(file, header)
    if layout := match_rows.Layout.of(header):
        found = match_rows.read(file, layout)
    elif player_rows.fits(header):
        found = player_rows.read(file)
    elif cells.holds_ratings(header):
        return cells.read_ratings(file)
    else:
        raise FileError(
            f"{file.name}: the columns {', '.join(file.header or ()):.300} do not say who played "
            "and who won. Expected `white,black,result`, `winner,loser`, "
            "`player1,player2,score1,score2`, `match_id,player,team,rank` or `player,rating`"
        )
    results = list(found)
    _warn_of_near_names(file, results)
    dated = [(result.ended_at, i) for i, (_, result) in enumerate(results) if result.ended_at]
    if dated != sorted(dated):
        if len(dated) < len(results):
            warn(f"{file.name} is not in date order, but has matches with no date: rated as listed")
        else:
            warn(f"{file.name} is not in date order: rating the earliest matches first")
            # A list that is newest first is so within each day too.
            newest_first = all(a[0] >= b[0] for a, b in zip(dated, dated[1:]))
            in_order = reversed(dated) if newest_first else sorted(dated)
            results = [results[i] for _, i in in_order]
    return iter(results)


def _warn_of_misspelt_columns(file: ResultFile, header: set[str]) -> None:
    for column in sorted(header - COLUMNS):
        if (meant := meant_field(column, Result)) in COLUMNS - header:
            warn(f"{file.name}: the column {column!r} is ignored; did you mean {meant!r}?")


def _warn_of_near_names(file: ResultFile, results: list[tuple[int, Result]]) -> None:
    """Ids are exact, but a table that is typed by hand may spell one player two ways."""
    names = dict.fromkeys(name for _, r in results for team in r.teams for name in team.players)
    first: dict[str, str] = {}
    pairs = [(first.setdefault(cells.folded(name), name), name) for name in names]
    for one, other in [(a, b) for a, b in pairs if a != b][:MAX_NAME_WARNINGS]:
        warn(f"{file.name}: {one!r} and {other!r} are spelt differently, so they are two players")
