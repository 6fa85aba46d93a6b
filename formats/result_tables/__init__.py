"""CSV as studios and clubs keep it: a row per match, a row per player, or a list of ratings."""

import re
from collections.abc import Iterator

from evenmatch.formats.files.lines import FileError
from evenmatch.formats.files.spelling import AmbiguousError
from evenmatch.formats.notices import warn
from evenmatch.formats.result_tables import cells, layouts, match_rows, player_rows
from evenmatch.formats.result_tables.cells import Numbered
from evenmatch.formats.result_tables.result_file import ResultFile
from evenmatch.formats.result_tables.roles import COLUMNS
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.misspellings import meant_field
from evenmatch.schemas.records import Result

__all__ = ["COLUMNS", "ResultFile", "read_table"]

_DATE_WORD = re.compile(r"(?:.*_)?(?:date|datetime|timestamp)(?:_.*)?|.*ed_(?:at|on)")
_BIRTH = re.compile(r"birth|born|dob")


def read_table(file: ResultFile) -> Iterator[Numbered]:
    """The table's records, results in the order of their dates. Raises FileError."""
    _warn_of_misspelt_columns(file)
    layout = layouts.find(file)
    if layout and file.chosen.isdisjoint(layout.columns) and player_rows.fits(file):
        layout = layout if layout.is_usual and not file.chosen & player_rows.OWN_COLUMNS else None
    if layout:
        found = match_rows.read(file, layouts.with_numbered_players(layout, file))
    elif player_rows.fits(file):
        found = player_rows.read(file)
    elif cells.holds_ratings(set(file.header or ())):
        return cells.read_ratings(file)
    else:
        raise FileError(
            f"{file.name}: the header {file.quoted_header} does not say who played and who won. "
            + file.advice()
        )
    results = list(found)
    file.sum_up_notices()
    if not any(result.ended_at for _, result in results):
        _warn_of_unread_dates(file)
    return iter(_in_date_order(file, results))


def _in_date_order(file: ResultFile, results: list[tuple[int, Result]]) -> list[tuple[int, Result]]:
    dated = [(result.ended_at, i) for i, (_, result) in enumerate(results) if result.ended_at]
    if dated == sorted(dated):
        return results
    if len(dated) < len(results):
        warn(f"{file.name} is not in date order, but has matches with no date: rated as listed")
        return results
    warn(f"{file.name} is not in date order: rating the earliest matches first")
    # A list that is newest first is so within each day too.
    newest_first = all(a[0] >= b[0] for a, b in zip(dated, dated[1:]))
    return [results[i] for _, i in (reversed(dated) if newest_first else sorted(dated))]


def _warn_of_misspelt_columns(file: ResultFile) -> None:
    header = file.header or ()
    for column in sorted(name for name in header if name not in COLUMNS):
        meant = meant_field(column, Result)
        if meant in COLUMNS and meant not in (*header, "mode"):
            warn(f"{file.name}: the column {column!r} is ignored; did you mean {meant!r}?")


def _warn_of_unread_dates(file: ResultFile) -> None:
    """Such a column is not used unasked, since it may be the date of something else."""
    for name in file.header or ():
        if name in COLUMNS or _BIRTH.search(name):
            continue
        if _DATE_WORD.fullmatch(name) or _is_date(file.first_row.get(name, ""), file):
            warn(
                f"{file.name}: the column {name!r} is ignored, so matches are rated as listed; "
                f"--column date={name} puts them in its order"
            )
            return


def _is_date(text: str, file: ResultFile) -> bool:
    try:
        return not text.isdigit() and bool(file.spelling.moment(text))
    except RecordError as error:
        return isinstance(error, AmbiguousError)
