"""What an adaptive ladder has learned about its game. All of it comes from past results."""

from math import exp, inf, log

import msgspec

from evenmatch.kernel.arrays import Floats, pack_floats
from evenmatch.skill.ratings.filters import COLUMNS, FILTERS, SPREADS, Evidence
from evenmatch.skill.ratings.vectors import DOUBLE, column_mean, floats_of, stored_floats

# Before any result, the likeliest game is one whose skills spread about as they do in chess.
_USUAL_SPREAD = 1.4
_LOG_SPREAD_DOUBT = 0.9
_LOG_CHANCE = floats_of([-0.5 * (log(s / _USUAL_SPREAD) / _LOG_SPREAD_DOUBT) ** 2 for s in SPREADS])
# No filter is the truth, so a result counts for less than Bayes' rule says, and the blend is wider.
TEMPERING = 0.25
# A filter's record fades over this many matches, plus this share of the ladder's history.
MEMORY_MATCHES = 3000
MEMORY_SHARE = 0.2

# A team's traits: the log of its size, and how new its players are, over two numbers of games.
TEAM_TRAITS = 3
LOG_SIZE = 0
BRIEF = 1
LONG = 2
BRIEF_GAMES = 2.0
LONG_GAMES = 20.0
_EFFECT_DOUBTS = [2.0**2] * FILTERS + [(0.4 * spread) ** 2 for spread in SPREADS] * 2
_EFFECT_DOUBT = floats_of(_EFFECT_DOUBTS)
_SIZE_EFFECT = 1.0  # until results say otherwise, a team twice the size has twice the odds
_SHARPNESS_DOUBT = 0.02
_LEAST_SHARPNESS = 0.3
_MOST_SHARPNESS = 3.0
# The share of its first doubt that returns to a learned figure with each match.
RELEARNING = 1e-5

AVERAGED_MATCHES = 2000
# One wrong date moves the usual gap no more than a gap of this many would.
MAX_GAPS = 100.0
MIN_GAP_SEC = 1e-3  # a usual gap of no more shows that results carry no times

_StoredLessons = tuple[tuple[int, int, float, float, float, tuple[float, float]], bytes]


class Lessons:
    def __init__(self) -> None:
        self._matches: int = 0
        self._gaps: int = 0
        self.usual_gap_sec: float = 0.0  # between two games of one player
        # Multiplies predicted log-odds: above 1 where draws are common, as predictions omit them.
        self.sharpness: float = 1.0
        self._sharpness_doubt: float = _SHARPNESS_DOUBT
        self.usual_brief: float = 0.0  # the usual team's traits
        self.usual_long: float = 0.0
        self._record: Floats = Floats(FILTERS)  # each filter's faded log likelihood
        # Of each trait on strength: a row of the filters for each.
        self.effects: Floats = floats_of([_SIZE_EFFECT] * FILTERS + [0.0] * (2 * FILTERS))
        self.effect_doubt: Floats = floats_of(_EFFECT_DOUBTS)
        self.weights: Floats = Floats(FILTERS)  # the blend of the filters
        self._reweigh()

    def learn(self, evidence: Evidence, traits: Floats, gap_sec: float | None) -> None:
        """`traits` has a row for each team. `gap_sec` is the players' mean, if any has played."""
        self._matches += 1
        if evidence.pairs:
            self._judge(evidence)
        if gap_sec is not None:
            self._time(gap_sec)
        step: float = 1 / min(self._matches, AVERAGED_MATCHES)
        for trait in range(TEAM_TRAITS):
            usual: float = column_mean(traits, trait, evidence.teams, TEAM_TRAITS)
            self._fit_effect(trait, usual, traits, evidence)
            if trait == BRIEF:
                self.usual_brief += step * (usual - self.usual_brief)
            elif trait == LONG:
                self.usual_long += step * (usual - self.usual_long)

    def _fit_effect(self, trait: int, usual: float, traits: Floats, evidence: Evidence) -> None:
        first_doubt: Floats = _EFFECT_DOUBT
        for column in range(FILTERS):
            slope: float = 0.0
            curvature: float = 0.0
            for team in range(evidence.teams):
                apart: float = traits.at[team * TEAM_TRAITS + trait] - usual
                slope += apart * evidence.push.at[team * COLUMNS + column]
                curvature += 2 * apart * apart * evidence.information.at[team * COLUMNS + column]
            cell: int = trait * FILTERS + column
            doubt: float = self.effect_doubt.at[cell] / (1 + self.effect_doubt.at[cell] * curvature)
            self.effects.at[cell] += doubt * slope
            most: float = first_doubt.at[cell]
            self.effect_doubt.at[cell] = min(doubt + RELEARNING * most, most)

    def _judge(self, evidence: Evidence) -> None:
        """Scores the forecasts. A match is worth an independent pair for every two teams."""
        share: float = evidence.teams / 2 / evidence.pairs
        slope: float = 0.0
        curvature: float = 0.0
        for pair in range(evidence.pairs):
            lead: float = evidence.leads.at[pair]
            miss: float = 1 / (1 + exp(self.sharpness * lead))
            slope += miss * lead
            curvature += miss * (1 - miss) * lead * lead
        doubt: float = 1 / (1 / self._sharpness_doubt + share * curvature)
        sharpness: float = self.sharpness + doubt * share * slope
        self.sharpness = min(max(sharpness, _LEAST_SHARPNESS), _MOST_SHARPNESS)
        self._sharpness_doubt = min(doubt + RELEARNING * _SHARPNESS_DOUBT, _SHARPNESS_DOUBT)

        kept: float = 1 - 1 / (MEMORY_MATCHES + MEMORY_SHARE * self._matches)
        for column in range(FILTERS):
            loss: float = TEMPERING * share * evidence.losses.at[column]
            self._record.at[column] = kept * self._record.at[column] - loss
        self._reweigh()

    def _reweigh(self) -> None:
        log_chance: Floats = _LOG_CHANCE
        weights = self.weights
        best: float = -inf
        for column in range(FILTERS):
            weights.at[column] = self._record.at[column] + log_chance.at[column]
            best = max(best, weights.at[column])
        total: float = 0.0
        for column in range(FILTERS):
            weights.at[column] = exp(weights.at[column] - best)
            total += weights.at[column]
        for column in range(FILTERS):
            weights.at[column] /= total

    def _time(self, gap_sec: float) -> None:
        self._gaps += 1
        if self.usual_gap_sec > MIN_GAP_SEC:
            gap_sec = min(gap_sec, MAX_GAPS * self.usual_gap_sec)
        step: float = 1 / min(self._gaps, AVERAGED_MATCHES)
        self.usual_gap_sec += step * (gap_sec - self.usual_gap_sec)

    def handicaps(self, games: int) -> list[float]:
        """By each filter, what having played this many games adds to a player's strength."""
        brief: float = newness(BRIEF_GAMES, games) - self.usual_brief
        long: float = newness(LONG_GAMES, games) - self.usual_long
        effects = self.effects
        return [
            brief * effects.at[BRIEF * FILTERS + n] + long * effects.at[LONG * FILTERS + n]
            for n in range(FILTERS)
        ]

    def to_bytes(self) -> bytes:
        figures = (
            self._matches, self._gaps, self.usual_gap_sec, self.sharpness, self._sharpness_doubt,
            (self.usual_brief, self.usual_long),
        )  # fmt: skip
        rows = pack_floats(self._record, 0, FILTERS, DOUBLE)
        rows += pack_floats(self.effects, 0, TEAM_TRAITS * FILTERS, DOUBLE)
        rows += pack_floats(self.effect_doubt, 0, TEAM_TRAITS * FILTERS, DOUBLE)
        return msgspec.msgpack.encode((figures, rows))

    def load(self, stored: bytes) -> None:
        """Raises ValueError."""
        figures, rows = msgspec.msgpack.decode(stored, type=_StoredLessons)
        self._matches, self._gaps, self.usual_gap_sec = figures[:3]
        self.sharpness, self._sharpness_doubt, (self.usual_brief, self.usual_long) = figures[3:]
        effects: int = FILTERS * DOUBLE
        doubts: int = (1 + TEAM_TRAITS) * FILTERS * DOUBLE
        self._record = stored_floats(rows[:effects], FILTERS)
        self.effects = stored_floats(rows[effects:doubts], TEAM_TRAITS * FILTERS)
        self.effect_doubt = stored_floats(rows[doubts:], TEAM_TRAITS * FILTERS)
        self._reweigh()


def newness(over_games: float, games: int) -> float:
    """1 before a player's first game, and a half after `over_games`."""
    return over_games / (over_games + games)
