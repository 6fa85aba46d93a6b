"""The filters' beliefs about the players of one match: as it begins, and after its result."""

from collections.abc import Sequence
from math import exp, log

from evenmatch.kernel.arrays import Floats, Ints, pack_floats, unpack_floats
from evenmatch.skill.ratings.filters import (
    COLUMNS,
    DRIFT,
    DRIFTS,
    FILTERS,
    PRIOR,
    PROBIT_TO_LOGIT,
    PUBLISHED,
    WHOLE,
    Sides,
)
from evenmatch.skill.ratings.lessons import (
    BRIEF,
    BRIEF_GAMES,
    LOG_SIZE,
    LONG,
    LONG_GAMES,
    MIN_GAP_SEC,
    TEAM_TRAITS,
    Lessons,
    newness,
)
from evenmatch.skill.ratings.model import POINTS_PER_LOGIT, YEAR_SEC, mean_rating
from evenmatch.skill.ratings.values import Player, Skill, Teams
from evenmatch.skill.ratings.vectors import SINGLE, weighted

# Drift comes mostly with time and partly with play, so that no run of games freezes a rating.
DRIFT_BY_PLAY = 0.15
# Even where skills have looked fixed, this share of a newcomer's variance returns in a year.
DRIFT_PER_YEAR = 0.03
BELIEFS = 72  # of one player, as they are stored: each filter's mean, then each one's variance


class Match:
    """Seats are numbered team by team."""

    def __init__(self, teams: Teams, at: float, lessons: Lessons) -> None:
        self.teams: int = len(teams)
        self.players: list[Player] = []
        self.starts: Ints = Ints(self.teams + 1)  # each team's first seat
        for team in range(self.teams):
            self.players.extend(teams[team])
            self.starts.at[team + 1] = len(self.players)
        self.seats: int = len(self.players)
        self.skills: list[Skill] = [player.skill for player in self.players]
        # The filters' weights, which hold until the lessons learn from this match.
        self.blend: Floats = lessons.weights
        self.beliefs: Floats = Floats(self.seats * BELIEFS)
        self.usual_gaps: Floats = Floats(self.seats)  # how far each player has aged
        self.gap_sec: float | None = self._age_to(at, lessons.usual_gap_sec)
        self.traits: Floats = Floats(self.teams * TEAM_TRAITS)
        self.estimates: Floats = Floats(self.teams)  # each team's mean, by the blend
        self.sides: Sides = Sides(self.teams)
        for team in range(self.teams):
            self._add_up(team, lessons.effects)

    def _age_to(self, at: float, usual_gap_sec: float) -> float | None:
        """Reads the stored beliefs. Returns the mean time since those who have played last did."""
        prior: Floats = PRIOR
        drift: Floats = DRIFT
        beliefs = self.beliefs
        gaps: int = 0
        total_sec: float = 0.0
        for seat in range(self.seats):
            unpack_floats(beliefs, seat * BELIEFS, self.skills[seat].filters, SINGLE)
            if (played_at := self.players[seat].played_at) is None:
                continue
            last: float = played_at
            gap_sec: float = max(at - last, 0.0)
            gaps += 1
            total_sec += gap_sec
            aged: float = 1.0
            if usual_gap_sec > MIN_GAP_SEC:
                aged = DRIFT_BY_PLAY + (1 - DRIFT_BY_PLAY) * gap_sec / usual_gap_sec
            self.usual_gaps.at[seat] = aged
            for first in range(DRIFTS):
                kept: float = exp(-aged * drift.at[first] - gap_sec * (DRIFT_PER_YEAR / YEAR_SEC))
                for column in range(first, FILTERS, DRIFTS):
                    cell: int = seat * BELIEFS + FILTERS + column
                    newcomers: float = prior.at[column]
                    beliefs.at[cell] = newcomers + kept * (beliefs.at[cell] - newcomers)
        if not gaps:
            return None
        return total_sec / gaps

    def _add_up(self, team: int, effects: Floats) -> None:
        beliefs, strength, doubt = self.beliefs, self.sides.strength, self.sides.doubt
        row: int = team * COLUMNS
        share: float = 1 / self.size_of(team)
        brief: float = 0.0
        long: float = 0.0
        for seat in range(self.starts.at[team], self.starts.at[team + 1]):
            games: int = self.skills[seat].experience
            brief += newness(BRIEF_GAMES, games)
            long += newness(LONG_GAMES, games)
            for column in range(FILTERS):
                strength.at[row + column] += beliefs.at[seat * BELIEFS + column]
                doubt.at[row + column] += beliefs.at[seat * BELIEFS + FILTERS + column]
        log_size: float = log(self.size_of(team))
        brief, long = brief * share, long * share
        self.traits.at[team * TEAM_TRAITS + LOG_SIZE] = log_size
        self.traits.at[team * TEAM_TRAITS + BRIEF] = brief
        self.traits.at[team * TEAM_TRAITS + LONG] = long
        self.estimates.at[team] = weighted(strength, row, self.blend, FILTERS) * share
        for column in range(FILTERS):
            strength.at[row + column] = strength.at[row + column] * share + (
                log_size * effects.at[LOG_SIZE * FILTERS + column]
                + brief * effects.at[BRIEF * FILTERS + column]
                + long * effects.at[LONG * FILTERS + column]
            )
            doubt.at[row + column] *= share * share * PROBIT_TO_LOGIT

    def size_of(self, team: int) -> int:
        return self.starts.at[team + 1] - self.starts.at[team]

    def team_means(self, table: Floats, width: int, first: int) -> Floats:
        """From a row for each seat, one for each team: of the columns from `first` on."""
        kept: int = width - first
        means: Floats = Floats(self.teams * kept)
        for team in range(self.teams):
            for column in range(kept):
                total: float = 0.0
                for seat in range(self.starts.at[team], self.starts.at[team + 1]):
                    total += table.at[seat * width + first + column]
                means.at[team * kept + column] = total / self.size_of(team)
        return means

    def add_blends(self, of_levels: Sequence[float] | None) -> None:
        """Gives the sides two more columns, so that one pass weighs the result for those too.

        `of_levels` is what statistics add to each team's whole estimate.
        """
        strength, doubt = self.sides.strength, self.sides.doubt
        self.sides.columns = COLUMNS
        for team in range(self.teams):
            row: int = team * COLUMNS
            blended: float = weighted(strength, row, self.blend, FILTERS)
            players = self.players[self.starts.at[team] : self.starts.at[team + 1]]
            published: float = mean_rating(players) / POINTS_PER_LOGIT
            strength.at[row + WHOLE] = blended + (of_levels[team] if of_levels else 0.0)
            strength.at[row + PUBLISHED] = blended + (published - self.estimates.at[team])
            doubt.at[row + WHOLE] = weighted(doubt, row, self.blend, FILTERS)
            doubt.at[row + PUBLISHED] = doubt.at[row + WHOLE]

    def shift(self, seat: int, log_odds: float) -> None:
        for column in range(FILTERS):
            self.beliefs.at[seat * BELIEFS + column] += log_odds

    def take_result(self, seat: int, push: Floats, information: Floats, team: int) -> None:
        """The tables are those of `Evidence`."""
        beliefs = self.beliefs
        share: float = 1 / self.size_of(team)
        for column in range(FILTERS):
            mean: int = seat * BELIEFS + column
            own: float = beliefs.at[mean + FILTERS] * share
            beliefs.at[mean] += own * push.at[team * COLUMNS + column]
            beliefs.at[mean + FILTERS] -= own * own * information.at[team * COLUMNS + column]

    def mean_of(self, seat: int) -> float:
        return weighted(self.beliefs, seat * BELIEFS, self.blend, FILTERS)

    def log_variance_of(self, seat: int) -> float:
        return blended_log(self.beliefs, seat * BELIEFS + FILTERS, self.blend)

    def unknown_of(self, seat: int) -> float:
        """The share of a newcomer's variance that the player has."""
        prior: Floats = PRIOR
        share: float = 0.0
        for column in range(FILTERS):
            variance: float = self.beliefs.at[seat * BELIEFS + FILTERS + column]
            share += variance / prior.at[column] * self.blend.at[column]
        return share

    def packed(self, seat: int) -> bytes:
        return pack_floats(self.beliefs, seat * BELIEFS, BELIEFS, SINGLE)


def blended_log(variances: Floats, start: int, blend: Floats) -> float:
    """The weighted mean of the filters' logs."""
    total: float = 0.0
    for column in range(FILTERS):
        total += log(variances.at[start + column]) * blend.at[column]
    return total
