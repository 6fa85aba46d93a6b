"""The adaptive model of a ladder that `reads`: `scoreboard` and `offsets` tell what it learns.

The filters go on estimating skill from results, now with sides, margins, roles, modes and parties.
A player's estimate is theirs plus the weighted levels: with weights of 0, the plain model's.
"""

import math
from collections.abc import Collection, Sequence

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from evenmatch.schemas.records import Rating, Result
from evenmatch.skill.ratings.adaptive import Adaptive, Bonus, Match, with_offsets_of
from evenmatch.skill.ratings.filters import (
    COLUMNS,
    COUNT,
    PRIOR,
    PROBIT_TO_LOGIT,
    PUBLISHED,
    WHOLE,
    Evidence,
    Floats,
    Sides,
    weigh,
)
from evenmatch.skill.ratings.model import POINTS_PER_LOGIT, Breakdown, Fixture, Skill, Teams
from evenmatch.skill.ratings.offsets.offsets import Lifts, Offsets, StoredOffsets, Surprises
from evenmatch.skill.ratings.scoreboard import levels
from evenmatch.skill.ratings.scoreboard.board import Board, read_board
from evenmatch.skill.ratings.scoreboard.drift import Drift
from evenmatch.skill.ratings.scoreboard.levels import (
    ANCHOR,
    GAMES,
    PLACING_GAMES,
    PRIOR_VARIANCE,
    TREND,
    VARIANCE,
)
from evenmatch.skill.ratings.scoreboard.margins import Sign, weigh_signs
from evenmatch.skill.ratings.scoreboard.modes import Mode, Modes
from evenmatch.skill.ratings.scoreboard.peers import Peers, PeersByRole
from evenmatch.skill.ratings.scoreboard.scale import SMALLEST
from evenmatch.skill.ratings.scoreboard.sides import Side, learn_sides
from evenmatch.skill.ratings.scoreboard.statistics import Numbers
from evenmatch.skill.ratings.scoreboard.weights import Stored, Weights
from evenmatch.skill.ratings.seats import fixture_of, seats_of

# A rating may catch up by this many of the moves that one game's statistics usually make.
MOST_MOVES = 4.0
# After a player's first games, results lead again, so that padding cannot outweigh losing. Their
# worth gains an Elo step, whose K is this for each unit of the statistics' weight.
PACE = 4.0
FULL_GRIP_WEIGHT = 0.3  # statistics that weigh less disturb a rating little, and are held less
# Scales, slopes and drift change slowly: after a mode's first matches they learn from a sample.
ALL_SAMPLED, SAMPLED_EVERY = 500, 5

_LOBBY = Peers()
_TO_TEAMS = np.array([[1.0], [-1.0]]), np.array([[-1.0], [1.0]])  # by which of them won
_BOTH = np.ones((2, 1))


class _Learned(Struct, array_like=True):
    modes: dict[str, Mode]
    weights: Stored
    drift: Drift
    offsets: StoredOffsets | None = None


class Reading(Adaptive):
    def __init__(self, reads: Collection[str]) -> None:
        super().__init__()
        self._reads = reads
        self._modes, self._weights, self._drift = Modes(), Weights(), Drift()
        self._offsets = Offsets(reads)
        self.has_breakdown = self._offsets.is_read
        # Of the result that is played next. There is a fixture only where offsets are read.
        self._board: Board | None = None
        self._fixture: Fixture | None = None

    def admit(self, result: Result) -> None:
        seats = seats_of(result)
        fixture = fixture_of(result, seats) if self._offsets.is_read else None
        new_keys = self._offsets.new_keys(fixture) if fixture else []
        self._board = read_board(result, seats, self._reads, self._modes)
        self._fixture = fixture
        self._offsets.keys.add(new_keys)
        self._weights.widen(len(self._modes.level_names))

    def forecast(self, teams: Teams, at: float, fixture: Fixture) -> list[list[float]]:
        match = self._line_up(teams, at)
        mode = self._modes.known.get(fixture.mode or "") if "side" in self._reads else None
        sides = [mode.sides.get(side) if mode and side else None for side in fixture.sides]
        lift = _worth_of(sides)
        if self._modes.level_names:
            features = self._features(match, self._rows(teams, match))
            lift += features.dot(self._weights.values)[:, None]
        lifted = Sides(match.sides.strength + lift, match.sides.doubt)
        lifts = self._lifts(teams, match, fixture)
        return self._chances(_with_lifts(lifted, lifts, slice(WHOLE, WHOLE + 1)))

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        """Only for what a leaver is given, which teaches nothing."""
        match = self._line_up(teams, at)
        sides = _with_lifts(match.sides, self._lifts(teams, match, self._fixture), slice(COUNT))
        evidence, bonus = weigh(sides, ranks), None
        if self._modes.level_names:
            rows = self._rows(teams, match)
            upsets = evidence.push.dot(self._lessons.weights).tolist()
            bonus = self._bonus(rows, np.zeros(len(rows)), upsets)
        return with_offsets_of(teams, self._update(teams, ranks, match, evidence, bonus))

    def play(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        board, fixture, self._board, self._fixture = self._board, self._fixture, None, None
        assert board, "a result is admitted before it is played"
        match, blend = self._line_up(teams, at), self._lessons.weights
        sides = Sides(match.sides.strength + _worth_of(board.sides), match.sides.doubt)
        has_levels, lifts = bool(self._modes.level_names), self._lifts(teams, match, fixture)
        if has_levels or lifts:
            of_levels: Floats | float = 0.0
            if has_levels:
                rows = self._rows(teams, match)
                features = self._features(match, rows)
                of_levels = features.dot(self._weights.values)
            published = np.subtract(_published(teams), match.team_estimates.dot(blend))
            sides = _with_lifts(
                _with_blends(sides, blend, of_levels, published), lifts, slice(None)
            )

        evidence = of_result = weigh(sides, ranks)
        leads = None
        if board.signs and ranks[0] != ranks[1]:
            evidence, leads = _with_signs(evidence, sides, int(ranks[1] < ranks[0]), board.signs)

        bonus = surprises = None
        if has_levels:
            self._weights.learn(features, evidence.push[:, WHOLE], evidence.information[:, WHOLE])
            gains, surprises = self._observe(rows, board.mode, board.numbers, fixture)
            bonus = self._bonus(rows, gains, of_result.push[:, PUBLISHED].tolist())
            self._weights.solve_if_due(self._modes.level_names)
        if lifts:
            self._offsets.learn(lifts, match, blend, evidence, surprises)
        if has_levels or lifts:
            evidence = _without_blends(evidence)
        skills = self._update(teams, ranks, match, evidence, bonus)

        if any(board.sides):
            push, information = evidence.push.dot(blend), evidence.information.dot(blend)
            learn_sides(board.sides, push.tolist(), information.tolist())
        if leads is not None:
            for sign, figure in board.signs:
                sign.learn(figure, float(leads[:COUNT].dot(blend)))
        self._lessons.learn(evidence, match.traits, match.gaps_sec)
        if lifts and lifts.lineup:
            return self._offsets.published(lifts.lineup, teams, skills)
        return with_offsets_of(teams, skills) if self._offsets.keys.known else skills

    def _lifts(self, teams: Teams, match: Match, fixture: Fixture | None) -> Lifts | None:
        if fixture is None or not self._offsets.is_read:
            return None
        return self._offsets.lifts(teams, match, fixture, self._weights.size)

    def _rows(self, teams: Teams, match: Match) -> Floats:
        """The players' levels, aged to the time of the match."""
        blend = self._lessons.weights
        packed = [player.skill.levels for team in teams for player in team]
        if not all(packed):
            unknown = np.exp(np.log(match.variances / PRIOR).dot(blend))
            firsts = zip(packed, match.means.dot(blend).tolist(), unknown.tolist())
            packed = [row or levels.first_row(anchor, share) for row, anchor, share in firsts]
        rows = levels.unpack(packed, len(self._modes.level_names))
        kept = np.exp(match.usual_gaps * -math.exp(self._drift.log_rate))
        rows[:, VARIANCE] = PRIOR_VARIANCE + kept * (rows[:, VARIANCE] - PRIOR_VARIANCE)
        return rows

    def _features(self, match: Match, rows: Floats) -> Floats:
        """Each team's, as `weights` takes them."""
        features = match.team_means(rows)[:, ANCHOR:]
        features[:, 0] -= match.team_estimates.dot(self._lessons.weights)
        return features

    def _observe(
        self, rows: Floats, mode: Mode, numbers: Numbers | None, fixture: Fixture | None
    ) -> tuple[Floats, Surprises | None]:
        """Moves the rows toward this match's standings. Returns each player's gain first."""
        if not numbers:
            return np.zeros(len(rows)), None
        peers = _LOBBY
        if fixture and "roles" in self._reads and any(fixture.roles):
            peers = PeersByRole(self._offsets.role_columns(fixture), self._modes)
        known = [mode.statistics[name] for name in numbers.names]
        table = peers.table(numbers, known)
        held, columns = rows[:, ANCHOR:], np.array([1 + each.level for each in known])
        surprises = np.zeros(held.shape)
        surprises[:, columns] = table.standings
        surprises -= held
        variances, seen = rows[:, VARIANCE], None
        unknown = variances / PRIOR_VARIANCE
        gains: Floats = variances / (variances + 1)
        if table.given is None and len(known) == len(mode.statistics):
            surprises += peers.means(held)
        else:
            seen = _seen(held.shape, mode, columns, table.given)
            surprises += peers.totals(held * seen) / np.maximum(peers.totals(seen), 1)
            surprises *= seen
            gains *= seen[:, 0]
        mode.tables += 1
        if is_sampled := mode.tables <= ALL_SAMPLED or not mode.tables % SAMPLED_EVERY:
            self._weights.learn_slopes(-surprises[:, 0], surprises)
            for scale, spread in table.spreads:
                if spread > SMALLEST:
                    scale.learn(spread)

        rows[:, GAMES] += gains > 0
        held += gains[:, None] * surprises
        variances -= gains * variances
        if not (size := self._weights.size):
            return gains, None
        surprise, trends = surprises.dot(self._weights.values) / size, rows[:, TREND]
        if is_sampled:
            self._drift.learn(trends, surprise)
        trends += gains * (0.5 * surprise - trends)
        if not fixture:
            return gains, None
        is_seen = np.ones(len(rows)) if seen is None else seen[:, 0]
        leverage = is_seen - is_seen / np.maximum(peers.totals(is_seen), 1)
        return gains, Surprises(surprise, leverage, unknown)

    def _bonus(self, rows: Floats, gains: Floats, upsets: list[float]) -> Bonus:
        """`upsets` is how much better each team did than its published ratings had implied."""
        weights, size = self._weights.values, self._weights.size
        grip = min(size / FULL_GRIP_WEIGHT, 1.0) if self._weights.is_settled else 0.0
        return Bonus(
            kept=1 - weights[0].item(),
            added=rows[:, ANCHOR:].dot(weights),
            unknown=rows[:, VARIANCE] / PRIOR_VARIANCE,
            levels=levels.pack_each(rows),
            reach=(MOST_MOVES * POINTS_PER_LOGIT * size) * gains,
            grip=np.where(rows[:, GAMES] > PLACING_GAMES, grip, 0.0),
            paces=[PACE * size * upset for upset in upsets],
        )

    def imported(self, rating: Rating) -> Skill:
        return replace(super().imported(rating), offsets=self._offsets.imported(rating))

    def breakdown(self, skill: Skill) -> Breakdown:
        return self._offsets.breakdown(skill)

    def owns(self, skill: Skill) -> bool:
        count, rest = divmod(len(skill.levels), levels.ITEM_BYTES)
        most = levels.FIRST_LEVEL + len(self._modes.level_names)
        has_levels = not rest and (not count or levels.FIRST_LEVEL <= count <= most)
        return has_levels and self._offsets.owns(skill.offsets) and super().owns(skill)

    def scoreboard(self) -> bytes:
        stored = self._weights.stored(), self._drift, self._offsets.stored()
        return msgspec.msgpack.encode(_Learned(self._modes.known, *stored))

    def recall_scoreboard(self, stored: bytes) -> None:
        if stored:
            learned = msgspec.msgpack.decode(stored, type=_Learned)
            self._modes, self._drift = Modes(learned.modes), learned.drift
            self._weights.load(learned.weights, len(self._modes.level_names))
            if learned.offsets:
                self._offsets.load(learned.offsets)


def _seen(
    shape: tuple[int, ...], mode: Mode, columns: NDArray[np.intp], given: NDArray[np.bool_] | None
) -> Floats:
    """1 where a match tells of a player's level. What its mode has, but it lacks, is left alone."""
    seen = np.ones(shape)
    seen[:, [1 + each.level for each in mode.statistics.values()]] = 0
    seen[:, columns] = 1 if given is None else given
    return seen if given is None else seen * given.any(axis=1, keepdims=True)


def _worth_of(sides: Sequence[Side | None]) -> Floats:
    return np.array([[side.worth if side else 0.0] for side in sides])


def _with_blends(sides: Sides, blend: Floats, lift: Floats | float, published: Floats) -> Sides:
    """With two more columns, so that one pass weighs the result for them as for the filters."""
    strength, doubt = np.empty((2, len(published), COLUMNS))
    strength[:, :COUNT], blended = sides.strength, sides.strength.dot(blend)
    strength[:, WHOLE], strength[:, PUBLISHED] = blended + lift, blended + published
    doubt[:, :COUNT], doubt[:, COUNT:] = sides.doubt, sides.doubt.dot(blend)[:, None]
    return Sides(strength, doubt)


def _with_lifts(sides: Sides, lifts: Lifts | None, columns: slice) -> Sides:
    if lifts is None:
        return sides
    doubt = sides.doubt + lifts.variance * PROBIT_TO_LOGIT
    return Sides(sides.strength + lifts.strength[:, columns], doubt)


def _published(teams: Teams) -> list[float]:
    """Each team's mean rating, in log-odds."""
    totals = [sum([player.skill.rating for player in team]) for team in teams]
    return [total / len(team) / POINTS_PER_LOGIT for total, team in zip(totals, teams)]


def _without_blends(evidence: Evidence) -> Evidence:
    parts = evidence.push, evidence.information, evidence.winners_odds
    return Evidence(*[part[:, :COUNT].copy() for part in parts])


def _with_signs(
    evidence: Evidence, sides: Sides, winner: int, signs: list[tuple[Sign, float]]
) -> tuple[Evidence, Floats]:
    """For two teams. Also gives the winner's lead by each filter, as the win alone leaves it."""
    lead = sides.strength[winner] - sides.strength[1 - winner]
    doubt = (sides.doubt[0] + sides.doubt[1]) / PROBIT_TO_LOGIT
    of_win = evidence.push[winner]
    push, information = weigh_signs(signs, lead, doubt, of_win, evidence.information[winner])
    pushes, both = _TO_TEAMS[winner].dot(push[None]), _BOTH.dot(information[None])
    return Evidence(pushes, both, evidence.winners_odds), lead + doubt * of_win
