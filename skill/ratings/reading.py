"""The adaptive model of a ladder that `reads`: `scoreboard` and `offsets` tell what it learns.

The filters go on estimating skill from results, now with sides, margins, roles, modes and parties.
A player's estimate is theirs plus the weighted levels: with weights of 0, the plain model's.
"""

from collections.abc import Collection, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from evenmatch.schemas.records import Rating, Result
from evenmatch.skill.ratings.adaptive import Adaptive
from evenmatch.skill.ratings.beliefs import Match
from evenmatch.skill.ratings.filters import PUBLISHED, Evidence, weigh
from evenmatch.skill.ratings.offsets.keys import StoredOffsets
from evenmatch.skill.ratings.offsets.offsets import Lifts, Offsets
from evenmatch.skill.ratings.publishing import Update
from evenmatch.skill.ratings.scoreboard.board import Board, read_board
from evenmatch.skill.ratings.scoreboard.drift import Drift
from evenmatch.skill.ratings.scoreboard.levels import Levels, Surprises, are_levels
from evenmatch.skill.ratings.scoreboard.margins import Sign
from evenmatch.skill.ratings.scoreboard.modes import Mode, Modes
from evenmatch.skill.ratings.scoreboard.peers import Peers
from evenmatch.skill.ratings.scoreboard.sides import Side, learn_sides
from evenmatch.skill.ratings.scoreboard.signs import weigh_sign, winners_lead
from evenmatch.skill.ratings.scoreboard.weights import Stored, Weights
from evenmatch.skill.ratings.seats import fixture_of, seats_of
from evenmatch.skill.ratings.values import Breakdown, Fixture, Skill, Teams

# Scales, slopes and drift change slowly: after a mode's first matches they learn from a sample.
ALL_SAMPLED, SAMPLED_EVERY = 500, 5


class _Learned(Struct, array_like=True):
    modes: dict[str, Mode]
    weights: Stored
    drift: Drift
    offsets: StoredOffsets | None = None


class Reading(Adaptive):
    def __init__(self, reads: Collection[str]) -> None:
        super().__init__()
        self._reads = frozenset(reads)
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
        match = Match(teams, at, self._lessons)
        if "side" in self._reads and (mode := self._modes.known.get(fixture.mode or "")):
            _lift_sides(match, [mode.sides.get(side) if side else None for side in fixture.sides])
        if levels := self._levels(match):
            for team, worth in enumerate(levels.worths()):
                match.sides.lift(team, worth)
        if lifts := self._lifts(match, fixture):
            lifts.add_to(match.sides, True)
        return match.sides.chances(match.blend, self._lessons.sharpness)

    def rate(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        """Only for what a leaver is given, which teaches nothing."""
        match = Match(teams, at, self._lessons)
        if lifts := self._lifts(match, self._fixture):
            lifts.add_to(match.sides, False)
        evidence, bonus = weigh(match.sides, ranks, match.blend), None
        if levels := self._levels(match):
            bonus = levels.bonus(evidence.blended(match.blend)[0], self._weights.is_settled)
        return Update(match, ranks, evidence, self._lessons, bonus).skills(None)

    def play(self, teams: Teams, ranks: Sequence[int], at: float) -> list[Skill]:
        board, fixture, self._board, self._fixture = self._board, self._fixture, None, None
        assert board, "a result is admitted before it is played"
        match = Match(teams, at, self._lessons)
        levels, lifts = self._levels(match), self._lifts(match, fixture)
        _lift_sides(match, board.sides)
        if levels or lifts:
            match.add_blends(levels.worths() if levels else None)
        if lifts:
            lifts.add_to(match.sides, False)

        evidence = weigh(match.sides, ranks, match.blend)
        upsets = evidence.pushes_in(PUBLISHED)  # by the result alone
        if board.signs and ranks[0] != ranks[1]:
            _take_signs(board.signs, match, evidence, int(ranks[1] < ranks[0]))

        bonus = surprises = None
        if levels:
            self._weights.learn(levels.features, evidence)
            surprises = self._observe(levels, board, fixture)
            bonus = levels.bonus(upsets, self._weights.is_settled)
            self._weights.solve_if_due(self._modes.level_names)
        if lifts:
            self._offsets.learn(lifts, match, evidence, surprises)
        update = Update(match, ranks, evidence, self._lessons, bonus)
        skills = update.skills(self._offsets.published(lifts, match, update) if lifts else None)

        if any(board.sides):
            learn_sides(board.sides, *evidence.blended(match.blend))
        self._lessons.learn(evidence, match.traits, match.gap_sec)
        return skills

    def _lifts(self, match: Match, fixture: Fixture | None) -> Lifts | None:
        if fixture is None or not self._offsets.is_read:
            return None
        return self._offsets.lifts(match, fixture, self._weights.size)

    def _levels(self, match: Match) -> Levels | None:
        if not self._modes.level_names:
            return None
        return Levels(match, self._weights, self._drift.log_rate)

    def _observe(self, levels: Levels, board: Board, fixture: Fixture | None) -> Surprises | None:
        """Moves the levels toward this match's standings."""
        mode, numbers = board.mode, board.numbers
        if numbers is None:
            return None
        roles = None
        if fixture and "roles" in self._reads and any(fixture.roles):
            roles = self._offsets.role_columns(fixture)
        mode.tables += 1
        is_sampled = mode.tables <= ALL_SAMPLED or not mode.tables % SAMPLED_EVERY
        peers = Peers(numbers.seats, roles)
        table = peers.table(numbers, mode, self._modes, is_sampled)
        return levels.observe(table, peers, mode, self._drift if is_sampled else None)

    def imported(self, rating: Rating) -> Skill:
        return replace(super().imported(rating), offsets=self._offsets.imported(rating))

    def breakdown(self, skill: Skill) -> Breakdown:
        return self._offsets.breakdown(skill)

    def owns(self, skill: Skill) -> bool:
        has_levels = are_levels(skill.levels, len(self._modes.level_names))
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


def _lift_sides(match: Match, sides: Sequence[Side | None]) -> None:
    for team, side in enumerate(sides):
        if side:
            match.sides.lift(team, side.worth)


def _take_signs(
    signs: list[tuple[Sign, float]], match: Match, evidence: Evidence, winner: int
) -> None:
    """Each adds to the evidence of a win between two teams, and then learns from it."""
    lead = winners_lead(match, evidence, winner)
    for sign, figure in signs:
        if line := sign.line(figure):
            weigh_sign(match.sides, evidence, winner, *line)
        sign.learn(figure, lead)
