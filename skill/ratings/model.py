"""What every rating model offers, and the arithmetic that they share."""

import math
from collections.abc import Sequence
from math import sqrt

from msgspec.structs import replace

from evenmatch.schemas.ladder_settings import START as START
from evenmatch.schemas.records import MAX_RATING, Rating, Result
from evenmatch.skill.ratings.values import Breakdown, Fixture, Player, Skill, Teams

# These are written out, so that compiled code has them as plain numbers.
POINTS_PER_LOGIT = 173.71779276130073  # 400 / ln 10
YEAR_SEC = 31_557_600.0  # 365.25 days
# Nothing is surer than 3 million to 1, so that one absurd result cannot outweigh a history.
MAX_LOG_ODDS = 15.0


class Model:
    """A model changes no player, and raises nothing for two or more teams of any skill."""

    def __init__(self, newcomer: Skill) -> None:
        self.newcomer: Skill = newcomer
        self.minds_absence: bool = False  # whether the time since a player's last game counts
        self.has_breakdown: bool = False  # whether `breakdown` can have anything in it

    def imported(self, rating: Rating) -> Skill:
        """Raises RecordError, having changed nothing, to refuse it."""
        raise NotImplementedError

    def breakdown(self, skill: Skill) -> Breakdown:
        return {}, {}, ()

    def above(self, teams: Teams, at: float) -> list[list[float]]:
        """[i][j] is the chance that team i finishes above team j, given no draw."""
        raise NotImplementedError

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        """Every player's skill if the match ended so, team by team. It teaches nothing."""
        raise NotImplementedError

    def forecast(self, teams: Teams, at: float, fixture: Fixture) -> list[list[float]]:
        return self.above(teams, at)

    def admit(self, result: Result) -> None:
        """This result is played next. Raises RecordError, having changed nothing, to refuse it."""

    def play(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        """As `rate`, for the match that did take place. A model may fit itself to it."""
        return self.rate(teams, ranks, at)

    def reset(self, skill: Skill, keep: float) -> Skill:
        """The skill in a new season: it keeps this share of its lead over a newcomer's."""
        raise NotImplementedError

    def shifted(self, skill: Skill, points: float) -> Skill:
        """The skill of a player who is this much better, and as well known."""
        return replace(skill, rating=bounded(skill.rating + points))

    def newcomer_at(self, rating: float) -> Skill:
        """A newcomer, where the ladder has learned that they are worth this rating."""
        return self.shifted(self.newcomer, rating - START)

    def owns(self, skill: Skill) -> bool:
        """Whether a stored skill has all that this model reads."""
        return math.isfinite(skill.rating) and 0 <= skill.uncertainty <= MAX_RATING

    def learned(self) -> bytes:
        """What `play` has learned from ranks."""
        return b""

    def recall(self, learned: bytes) -> None:
        """The reverse of `learned`. Raises ValueError if the bytes are damaged."""

    def scoreboard(self) -> bytes:
        """What `play` has learned from the rest of results."""
        return b""

    def recall_scoreboard(self, stored: bytes) -> None:
        """As `recall`."""


def bounded(points: float) -> float:
    """Within what a rating record may hold."""
    most: float = MAX_RATING
    return points if -most <= points <= most else math.copysign(most, points)


def capped(log_odds: float) -> float:
    return min(max(log_odds, -MAX_LOG_ODDS), MAX_LOG_ODDS)


def toward(target: float, value: float, keep: float) -> float:
    return value if keep == 1 else target + keep * (value - target)


def loosened(deviation: float, newcomers: float, keep: float) -> float:
    """A deviation after a soft reset: what is not kept is as unknown as a newcomer."""
    return max(deviation, sqrt(toward(newcomers**2, deviation**2, keep**2)))


def mean_rating(players: Sequence[Player]) -> float:
    total: float = 0.0
    for player in players:
        total += player.skill.rating
    return total / len(players)


def score_against(rank: int, other_rank: int) -> float:
    return 0.5 if rank == other_rank else 1.0 if rank < other_rank else 0.0


def evidence_games(rating: Rating) -> int:
    """How many games an import with no uncertainty is trusted as: it is another system's word."""
    return min(max(rating.games, 10), 50)
