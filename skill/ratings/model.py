"""What every rating model offers, and the values that it works on."""

import math
from collections.abc import Sequence
from datetime import date
from itertools import repeat
from typing import Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from evenmatch.schemas.ladder_settings import START as START
from evenmatch.schemas.records import MAX_RATING, Rating, Result
from evenmatch.skill.ratings.rank.standing import Standing

POINTS_PER_LOGIT = 400 / math.log(10)
YEAR_SEC = 365.25 * 86_400


class Period(Struct, frozen=True, array_like=True, gc=False):
    """A Glicko-2 player as a rating period began, in log-odds, and the sums of its games."""

    mean: float
    variance: float
    volatility: float
    information: float = 0.0
    push: float = 0.0


# These two are stored as arrays, so a new field goes last and has a default.
class Skill(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A model's view of one player. The first two are Elo points; the rest are its own."""

    rating: float
    uncertainty: float
    mu: float | None = None
    sigma: float | None = None
    peak: float = 0.0
    filters: bytes = b""
    experience: int = 0
    period: Period | None = None
    levels: bytes = b""
    offsets: bytes = b""


def adaptive_skills(
    ratings: list[float],
    uncertainties: list[float],
    filters: list[bytes],
    experiences: list[int],
    levels: list[bytes],
) -> list[Skill]:
    """Each list has an item for each player. It is much faster than a loop that names fields."""
    none, zero = repeat(None), repeat(0.0)
    columns = ratings, uncertainties, none, none, zero, filters, experiences, none, levels
    return list(map(Skill, *columns))


class Player(Struct, array_like=True, gc=False):
    skill: Skill
    seasons: int  # how many of the ladder's seasons the skill has been through
    games: int = 0
    played_at: float | None = None
    birth_date: date | None = None
    ledger: bytearray = field(default_factory=bytearray)
    games_out_of_reach: int = 0  # those whose lines have dropped out of the ledger
    standing: Standing | None = None  # on a ladder with `rank`


Teams = Sequence[Sequence[Player]]


class Fixture(Struct, frozen=True, gc=False):
    """All that is known of a match before it is played, but for who plays and when."""

    mode: str | None
    sides: Sequence[str | None]
    roles: Sequence[str | None]  # these two have an item for each seat, team by team
    party_sizes: Sequence[int]


# A player's whole ratings by role and by mode, and the bonus in a party of 2, 3 and so on.
Breakdown = tuple[dict[str, float], dict[str, float], tuple[float, ...]]


class Model(Protocol):
    """A model changes no player, and raises nothing for two or more teams of any skill."""

    newcomer: Skill
    minds_absence: bool = False  # whether the time since a player's last game counts
    has_breakdown: bool = False  # whether `breakdown` can have anything in it

    def imported(self, rating: Rating) -> Skill:
        """Raises RecordError, having changed nothing, to refuse it."""

    def breakdown(self, skill: Skill) -> Breakdown:
        return {}, {}, ()

    def above(self, teams: Teams, at: float) -> list[list[float]]:
        """[i][j] is the chance that team i finishes above team j, given no draw."""

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        """Every player's skill if the match ended so, team by team. It teaches nothing."""

    def forecast(self, teams: Teams, at: float, fixture: Fixture) -> list[list[float]]:
        return self.above(teams, at)

    def admit(self, result: Result) -> None:
        """This result is played next. Raises RecordError, having changed nothing, to refuse it."""
        return

    def play(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        """As `rate`, for the match that did take place. A model may fit itself to it."""
        return self.rate(teams, ranks, at)

    def reset(self, skill: Skill, keep: float) -> Skill:
        """The skill in a new season: it keeps this share of its lead over a newcomer's."""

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
        return

    def scoreboard(self) -> bytes:
        """What `play` has learned from the rest of results."""
        return b""

    def recall_scoreboard(self, stored: bytes) -> None:
        """As `recall`."""
        return


def bounded(points: float) -> float:
    """Within what a rating record may hold."""
    return points if -MAX_RATING <= points <= MAX_RATING else math.copysign(MAX_RATING, points)


def toward(target: float, value: float, keep: float) -> float:
    return value if keep == 1 else target + keep * (value - target)


def loosened(deviation: float, newcomers: float, keep: float) -> float:
    """A deviation after a soft reset: what is not kept is as unknown as a newcomer."""
    return max(deviation, math.sqrt(toward(newcomers**2, deviation**2, keep**2)))


def evidence_games(rating: Rating) -> int:
    """How many games an import with no uncertainty is trusted as: it is another system's word."""
    return min(max(rating.games, 10), 50)
