"""Tables with a row for each match between two sides, such as `white,black,result`."""

from collections.abc import Iterator
from itertools import chain, islice

from evenmatch.formats.files.record_file import LOOK_AHEAD_ROWS
from evenmatch.formats.result_tables import cells, outcomes
from evenmatch.formats.result_tables.cells import value
from evenmatch.formats.result_tables.layouts import Layout
from evenmatch.formats.result_tables.result_file import ResultFile, Row
from evenmatch.formats.result_tables.rosters import Rosters
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Result

_MATCH = (*cells.MATCH, "id")
_NEUTRAL = ("neutral", "neutral_site", "neutral_venue", "neutral_ground", "is_neutral")
COLUMNS = {*outcomes.COLUMNS, *_NEUTRAL}


def read(file: ResultFile, layout: Layout) -> Iterator[tuple[int, Result]]:
    match_id, ended, neutral = map(file.column, (_MATCH, cells.ENDED, _NEUTRAL))
    rows = file.rows()
    ahead = list(islice(rows, LOOK_AHEAD_ROWS))
    rosters = Rosters(file, layout.columns, (row for _, row in ahead))
    for count, (line, row) in enumerate(chain(ahead, rows), 1):
        try:
            outcome = outcomes.Outcome(file, layout, line, row)
            teams, left = list[cells.Team](), list[str]()
            if (lead := outcome.lead()) is not None:
                players = _players(rosters, layout, line, row)
                ranks = 1 + (lead < 0), 1 + (lead > 0)
                has_sides = layout.sides[0] != "home" or not _may_be_neutral(row, neutral)
                sides = layout.side_names if has_sides else (None, None)
                teams = list(map(cells.Team, players, ranks, sides, outcome.scores(lead)))
                if text := value(row, "left"):
                    # One player's name may hold a comma.
                    is_one = text in players[0] + players[1]
                    left = [text] if is_one else cells.BETWEEN_PLAYERS.split(text)
            result = cells.result_of(
                row,
                teams,
                match_id=row.get(match_id, f"row-{count}"),
                ended_at=cells.ended_at(row, ended, file.spelling),
                left=left,
                void=lead is None,
            )
            yield line, result
        except RecordError as error:
            file.reject(line, error)


def _players(rosters: Rosters, layout: Layout, line: int, row: Row) -> list[list[str]]:
    """An empty seat is left out, so singles may stand among doubles."""
    filled = [[name for name in side if value(row, name)] or list(side[:1]) for side in layout.who]
    if layout.is_numbered and filled[1][0] not in row and len(filled[0]) == 2:
        filled = [[name] for name in filled[0]]
    return [
        [player for name in side for player in rosters.players(line, row, name)] for side in filled
    ]


def _may_be_neutral(row: Row, neutral: str) -> bool:
    places = (row.get(name, "").lower() for name in ("venue", "location", "site"))
    return (value(row, neutral) or "no").lower() not in cells.NO or "neutral" in places
