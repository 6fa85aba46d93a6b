"""The values that models and ladders work on."""

from collections.abc import Sequence
from datetime import date

from msgspec import Struct, field

from evenmatch.skill.ratings.rank.standing import Standing


class Period(Struct, frozen=True, array_like=True, gc=False):
    """A Glicko-2 player as a rating period began, in log-odds, and the sums of its games."""

    mean: float
    variance: float
    volatility: float
    information: float = 0.0
    push: float = 0.0


# These three are stored as arrays, so a new field goes last and has a default.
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


class Player(Struct, array_like=True, gc=False):
    skill: Skill
    seasons: int  # how many of the ladder's seasons the skill has been through
    games: int = 0
    played_at: float | None = None
    birth_date: date | None = None
    ledger: bytearray = field(default_factory=bytearray)
    games_out_of_reach: int = 0  # those whose lines have dropped out of the ledger
    standing: Standing | None = None  # on a ladder with `rank`


class Seen(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A match whose id is remembered."""

    number: int  # its place in the order of arrival
    came_at: float
    fingerprint: int
    ended_at: float | None = None  # None if the result had no time
    is_against_bots: bool = False


class Fixture(Struct, frozen=True, gc=False):
    """All that is known of a match before it is played, but for who plays and when."""

    mode: str | None
    sides: Sequence[str | None]
    roles: Sequence[str | None]  # these two have an item for each seat, team by team
    party_sizes: Sequence[int]


Teams = Sequence[Sequence[Player]]
# A player's whole ratings by role and by mode, and the bonus in a party of 2, 3 and so on.
Breakdown = tuple[dict[str, float], dict[str, float], tuple[float, ...]]
