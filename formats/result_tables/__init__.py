"""CSV as studios and clubs keep it: a row per match, a row per player, or a list of ratings."""

from collections.abc import Iterator

from msgspec.structs import replace

from evenmatch.formats.files.lines import FileError
from evenmatch.formats.notices import warn
from evenmatch.formats.result_tables import cells, layouts, match_rows, outcome_columns, player_rows
from evenmatch.formats.result_tables.cells import Match, Numbered
from evenmatch.formats.result_tables.dates import Dates
from evenmatch.formats.result_tables.result_file import ResultFile
from evenmatch.formats.result_tables.roles import COLUMNS
from evenmatch.schemas.misspellings import meant_field
from evenmatch.schemas.records import DEFAULT, Result

__all__ = ["COLUMNS", "ResultFile", "read_table"]


def read_table(file: ResultFile) -> Iterator[Numbered]:
    """The table's records, results in the order of their dates. Raises FileError."""
    _warn_of_misspelt_columns(file)
    layout = layouts.find(file)
    if layout and file.chosen.isdisjoint(layout.columns) and player_rows.fits(file):
        layout = layout if layout.is_usual and not file.chosen & player_rows.OWN_COLUMNS else None
    if layout:
        dates = Dates(file)
        layout = outcome_columns.checked(file, layouts.with_numbered_players(layout, file))
        matches = match_rows.read(file, layout, dates)
    elif player_rows.fits(file):
        dates = Dates(file)
        matches = list(player_rows.read(file, dates))
    elif cells.holds_ratings(set(file.header or ())):
        return cells.read_ratings(file)
    else:
        raise FileError(
            f"{file.name}: the header {file.quoted_header} does not say who played and who won. "
            + file.advice()
        )
    file.sum_up_notices()
    return iter(dates.in_order(_by_variant(file, matches)))


def _by_variant(file: ResultFile, matches: list[Match]) -> list[Match]:
    """A table of a single variant needs no ladder but the default one."""
    if "variant" not in (file.header or ()) or "ladder" in (file.header or ()):
        return matches
    ladders = sorted({result.ladder for _, result in matches if not result.void})
    if len(ladders) > 1:
        warn(
            f"{file.name}: each variant has a ladder of its own ({', '.join(ladders):.300}); "
            "--column variant= puts them on one"
        )
    elif any(result.ladder != DEFAULT for _, result in matches):
        return [(line, replace(result, ladder=DEFAULT)) for line, result in matches]
    return matches


def _warn_of_misspelt_columns(file: ResultFile) -> None:
    header = file.header or ()
    for column in sorted(name for name in header if name not in COLUMNS):
        meant = meant_field(column, Result)
        if meant in COLUMNS and meant not in (*header, "mode"):
            warn(f"{file.name}: the column {column!r} is ignored; did you mean {meant!r}?")
