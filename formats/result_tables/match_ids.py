"""What tells one match from another, where numbers start again each day, season or tournament."""

from evenmatch.formats.result_tables.dates import Dates
from evenmatch.formats.result_tables.result_file import ResultFile, Row

# Columns within which matches are often numbered from 1.
_SCOPES = (
    "season", "year", "tournament", "tourney_id", "tournament_id", "event", "event_id",
    "competition", "league", "division", "stage", "group", "session", "week", "day", "matchday",
    "round", "table", "game", "game_number", "map", "_map", "leg", "variant",
)  # fmt: skip
ADVICE = (
    "--column match_id=HEADER, once for each column that tells matches apart, makes an id of them"
)


class MatchIds:
    def __init__(self, file: ResultFile, names: tuple[str, ...], dates: Dates) -> None:
        self.columns = file.id_columns or [name for name in [file.column(names)] if name]
        scopes = _SCOPES if dates.column else (dates.unread_column(), *_SCOPES)
        self.scopes = [name for name in file.among(scopes) if name not in self.columns]

    def of(self, row: Row) -> str:
        """The id as the row gives it, or ""."""
        if len(self.columns) == 1:
            return row.get(self.columns[0], "")
        parts = [row.get(name, "") for name in self.columns]
        return "/".join(parts) if any(parts) else ""


def told_apart(match_id: str, line: int) -> str:
    """An id for a match whose own is also another's."""
    return f"{match_id} (line {line})"
