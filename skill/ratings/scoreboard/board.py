"""What is read of one result's scoreboard."""

from evenmatch.schemas.records import Result
from evenmatch.skill.ratings.scoreboard.margins import Sign
from evenmatch.skill.ratings.scoreboard.modes import TEAM_SCORE, Mode, Modes
from evenmatch.skill.ratings.scoreboard.scale import LARGEST
from evenmatch.skill.ratings.scoreboard.sides import Side
from evenmatch.skill.ratings.scoreboard.statistics import Numbers, StatisticsLine, numbers_in
from evenmatch.skill.ratings.seats import BOT, Seats

READS = frozenset({"side", "score", "stats"})
_NO_STATISTICS: StatisticsLine = {}


class Board:
    def __init__(self, mode: Mode, sides: list[Side | None]) -> None:
        self.mode: Mode = mode
        self.sides: list[Side | None] = sides  # each team's
        self.signs: list[tuple[Sign, float]] = []  # each with the match's figure
        self.numbers: Numbers | None = None


def read_board(result: Result, seats: Seats, reads: frozenset[str], modes: Modes) -> Board:
    """`modes` gains what is new. Raises RecordError, having changed nothing."""
    teams = result.teams
    if READS.isdisjoint(reads):
        return Board(Mode(), [None] * len(teams))
    sides = [team.side if "side" in reads else None for team in teams]
    scores = [team.score if "score" in reads else None for team in teams]
    lines = _statistics_by_seat(result, seats, scores, "stats" in reads)
    statistics: set[str] = set()
    statistics.update(*lines)
    mode = modes.admit(result.mode or "", {side for side in sides if side}, statistics)
    board: Board = Board(mode, [mode.sides[side] if side else None for side in sides])
    if statistics:  # only now that their count is known to be within limits
        board.numbers = numbers_in(lines, sorted(statistics))
    if "score" in reads and len(teams) == 2:
        figures = []
        if scores[0] is not None and scores[1] is not None:
            figures.append((mode.margin, abs(scores[0] - scores[1])))
        if result.duration_sec:
            figures.append((mode.length, result.duration_sec))
        board.signs = [(sign, figure) for sign, figure in figures if 0 <= figure < LARGEST]
    return board


def _statistics_by_seat(
    result: Result, seats: Seats, scores: list[float | None], reads_stats: bool
) -> list[StatisticsLine]:
    """The numbers of one who left or joined are of part of a game, and would flatter the rest."""
    lines, left = [], set(result.left)
    for team, names, score in zip(result.teams, seats, scores):
        stats = team.stats if reads_stats else {}
        partial = left.union(team.joined, [BOT]) if team.joined or team.bots else left
        for name in names:
            line = _NO_STATISTICS if name in partial else stats.get(name, _NO_STATISTICS)
            if score is not None and len(scores) > 2:
                line = {**line, TEAM_SCORE: score}
            lines.append(line)
    return lines
