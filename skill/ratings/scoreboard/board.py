"""What is read of one result's scoreboard."""

from collections.abc import Collection
from itertools import repeat

from msgspec import Struct

from evenmatch.schemas.records import Result
from evenmatch.skill.ratings.scoreboard.margins import Sign
from evenmatch.skill.ratings.scoreboard.modes import TEAM_SCORE, Mode, Modes
from evenmatch.skill.ratings.scoreboard.scale import LARGEST
from evenmatch.skill.ratings.scoreboard.sides import Side
from evenmatch.skill.ratings.scoreboard.statistics import (
    Line,
    Numbers,
    alike_numbers,
    any_numbers,
    names_in,
)
from evenmatch.skill.ratings.seats import BOT, Seats

READS = frozenset({"side", "score", "stats"})
_NO_LINE: Line = {}


class Board(Struct, frozen=True, gc=False):
    mode: Mode
    sides: list[Side | None]
    signs: list[tuple[Sign, float]]
    numbers: Numbers | None


def read_board(result: Result, seats: Seats, reads: Collection[str], modes: Modes) -> Board:
    """`modes` gains what is new. Raises RecordError, having changed nothing."""
    teams = result.teams
    if READS.isdisjoint(reads):
        return Board(Mode(), [None] * len(teams), [], None)
    sides = [team.side if "side" in reads else None for team in teams]
    scores = [team.score if "score" in reads else None for team in teams]
    lines = _lines(result, seats, scores, "stats" in reads)
    numbers = alike_numbers(lines)
    statistics = numbers.names if numbers else names_in(lines)
    mode = modes.admit(result.mode or "", filter(None, sides), statistics)
    if statistics and not numbers:  # only now that their count is known to be within limits
        numbers = any_numbers(lines, statistics)
    figures = []
    if "score" in reads and len(teams) == 2:
        if scores[0] is not None and scores[1] is not None:
            figures.append((mode.margin, abs(scores[0] - scores[1])))
        if result.duration_sec:
            figures.append((mode.length, result.duration_sec))
    return Board(
        mode,
        [mode.sides[side] if side else None for side in sides],
        [(sign, figure) for sign, figure in figures if 0 <= figure < LARGEST],
        numbers,
    )


def _lines(
    result: Result, seats: Seats, scores: list[float | None], reads_stats: bool
) -> list[Line]:
    """The numbers of one who left or joined are of part of a game, and would flatter the rest."""
    lines, left = [], set(result.left)
    for team, names, score in zip(result.teams, seats, scores):
        stats = team.stats if reads_stats else {}
        if left or team.joined or team.bots:
            partial = left.union(team.joined, [BOT]) if team.joined or team.bots else left
            stats = {name: line for name, line in stats.items() if name not in partial}
        own = list(map(stats.get, names, repeat(_NO_LINE)))
        if score is not None and len(scores) > 2:
            own = [{**line, TEAM_SCORE: score} for line in own]
        lines += own
    return lines
