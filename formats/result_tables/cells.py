"""The columns and values that every layout shares. Of a column's names, the first found counts."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, Required, TypedDict, cast

from evenmatch.formats.files.spelling import MISSING, Spelling
from evenmatch.formats.result_tables.names import folded
from evenmatch.formats.result_tables.result_file import ResultFile, Row
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import DEFAULT, Rating, Record, Result

Numbered = tuple[int, Record]
Match = tuple[int, Result]

MATCH = ("match_id", "game_id", "matchid", "gameid")
ENDED = (
    "ended_at", "end_time", "played_at", "datetime", "timestamp", "date", "match_date",
    "game_date", "date_time", "finished_at", "completed_at", "time",
)  # fmt: skip
PLAYER = (
    "player_id", "player", "user_id", "player_name", "username", "name", "driver", "playerid",
    "playername",
)  # fmt: skip
RESULT = ("result", "outcome")
RATING = ("rating", "elo", "mmr", "elo_rating", "current_rating", "current_elo", "glicko")
GAMES = ("games", "games_played", "matches")
BORN = ("birth_date", "date_of_birth", "dob", "born", "birth_year")
MODE = ("mode", "game_mode")
UNCERTAINTY = ("uncertainty", "rd", "deviation", "rating_deviation", "glicko_rd")
VOLATILITY = ("volatility", "vol", "rating_volatility")
RATED = ("rated", "is_rated")
RATING_COLUMNS = {
    *PLAYER,
    *RATING,
    *GAMES,
    *BORN,
    *UNCERTAINTY,
    *VOLATILITY,
    "ladder",
    "mu",
    "sigma",
}
COLUMNS = {*RATING_COLUMNS, *MATCH, *ENDED, *RESULT, *MODE, *RATED, "variant", "void", "left"}

BETWEEN_ANY = re.compile(r"\s*[;|+,/&]\s*|\s+and\s+")
YES = frozenset({"true", "yes", "y", "t", "1", "x"})
NO = frozenset({"false", "no", "n", "f", "0"})
SCORES = {
    **dict.fromkeys(("w", "win", "won", "winner", "victory", "1", "1.0", "1,0"), 1.0),
    **dict.fromkeys(("l", "loss", "lost", "lose", "loser", "defeat", "0", "0.0", "0,0"), 0.0),
    **dict.fromkeys(("d", "draw", "drawn", "tie", "tied", "=", "½", "1/2", "0.5", "0,5"), 0.5),
}

_BETWEEN_PLAYERS = re.compile(r"[;|+,]")
# A date as a count. Each group is named for its unit.
_COUNTED_DATE = re.compile(
    r"(?P<seconds>\d{9,10}(?:\.\d+)?|1\.\d+[eE]\+0?9)"
    r"|(?P<milliseconds>1\d{12}(?:\.0)?|1\.\d+[eE]\+12)"
    r"|(?P<days>\d{5}(?:[.,]\d+)?)"
)
_PLAIN_VARIANTS = frozenset({"standard", "normal", "chess", DEFAULT})
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class Team(TypedDict, total=False):
    """The fields of a `ResultTeam`, not yet checked."""

    players: Required[list[str]]
    rank: Required[int]
    side: str | None
    score: float | None
    roles: dict[str, str]
    parties: list[list[str]]
    bots: int
    joined: list[str]


def value(row: Row, name: str) -> str | None:
    """A cell that is not an id: `N/A` is no value, though it may be someone's name."""
    text = row.get(name)
    return None if text is None or text.lower() in MISSING else text


def flag(row: Row, name: str) -> bool:
    text = row.get(name, "no").lower()
    if text in NO or text in MISSING:
        return False
    if text in YES:
        return True
    raise RecordError(f"`{name}` is {row[name]!r:.80}; expected yes or no")


def listed(text: str) -> list[str]:
    """The names in `Ann; Bo`. An empty one stands for a sign with no name beside it."""
    return [*map(str.strip, _BETWEEN_PLAYERS.split(text))]


def named_in(text: str | None, teams: list[Team]) -> list[str]:
    """The names in a cell that lists some of a match's players. One name may hold a comma."""
    if text is None:
        return []
    return [text] if any(text in team["players"] for team in teams) else listed(text)


def checked_rank(name: str, rank: float) -> float:
    if rank < 0:
        raise RecordError(f"`{name}` is {rank:g}, and a rank cannot be below 0")
    return rank


def checked_score(file: ResultFile, name: str, score: float) -> float:
    if score < 0 and not file.negative_scores:
        raise RecordError(
            f"`{name}` is {score:g}, which often means absent; "
            "if scores may be below 0, give --negative-scores"
        )
    return score


def is_casual(row: Row, name: str) -> bool:
    text = (value(row, name) or "yes").lower()
    if text in NO or text in ("casual", "unrated", "unranked"):
        return True
    if text in YES or text in ("rated", "ranked"):
        return False
    raise RecordError(
        f"`{name}` is {row[name]!r:.80}; expected yes or no (--column {name}= leaves it out)"
    )


def note_casual(file: ResultFile, line: int, name: str) -> None:
    text = f"the game is casual, so no one is rated; --column {name}= rates such games too"
    file.notice("casual games were left out", line, text)


def moment(text: str, spelling: Spelling) -> datetime:
    """Any date, Unix time in seconds or milliseconds, or a spreadsheet's count of days."""
    if not (counted := _COUNTED_DATE.fullmatch(text)):
        return spelling.moment(text)
    unit, count = str(counted.lastgroup), float(text.replace(",", "."))
    return (_SPREADSHEET_EPOCH if unit == "days" else _EPOCH) + timedelta(**{unit: count})


def result_of(
    row: Row,
    teams: list[Team],
    match_id: str,
    ended_at: datetime | None,
    left: Sequence[str],
    void: bool,
) -> Result:
    """Raises RecordError, as for a name that is too long."""
    fields = {
        "match_id": match_id,
        "ended_at": ended_at,
        "left": left,
        "void": void,
        "teams": teams,
        "ladder": ladder_of(row),
    }
    for name in MODE:
        if name in row:
            fields.setdefault("mode", row[name])
    return cast(Result, parse_record(fields, "result"))


def ladder_of(row: Row) -> str:
    """Skill at one variant of a game says little of another, so each has a ladder of its own."""
    if "ladder" in row or "variant" not in row:
        return row.get("ladder", DEFAULT)
    variant = folded(value(row, "variant") or DEFAULT)
    return DEFAULT if variant in _PLAIN_VARIANTS else variant


def outcome_of(result: Result) -> list[tuple[frozenset[str], int, float | None]]:
    return [(frozenset(team.players), team.rank, team.score) for team in result.teams]


def holds_ratings(header: set[str]) -> bool:
    return not header.isdisjoint(PLAYER) and not header.isdisjoint(RATING)


def read_ratings(file: ResultFile) -> Iterator[Numbered]:
    player, rating, games, born = map(file.column, (PLAYER, RATING, GAMES, BORN))
    numbers = {"rating": rating, "uncertainty": file.column(UNCERTAINTY), "mu": "mu"}
    # Glicko-2's volatility travels as a `sigma` that has no `mu` beside it.
    numbers["sigma"] = file.column(("sigma", *VOLATILITY))
    if numbers["sigma"] in VOLATILITY:
        del numbers["mu" if numbers["uncertainty"] else "sigma"]
    for line, row in file:
        try:
            fields: dict[str, Any] = {"player": row.get(player, "")}
            for field, name in numbers.items():
                if text := value(row, name):
                    fields[field] = file.spelling.number(text)
            if text := value(row, games):
                fields["games"] = file.spelling.integer(text)
            if text := value(row, born):
                fields["birth_date"] = birth_date(text, file.spelling)
            fields["ladder"] = row.get("ladder", DEFAULT)
            yield line, cast(Rating, parse_record(fields, "rating"))
        except RecordError as error:
            file.reject(line, error)


def birth_date(text: str, spelling: Spelling) -> date:
    born = moment(f"{text}-01-01" if re.fullmatch(r"\d{4}", text) else text, spelling).date()
    if born > date.today():
        raise RecordError(f"the date of birth {text!r} reads as {born}; write the year in full")
    return born
