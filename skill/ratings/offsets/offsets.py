"""What roles, modes and parties add to the teams of a match, and what its result says of them.

1. A player's lift is their offset in the key that they play, less the mean over their usual mix.
2. The result moves their offsets (`lineup`). So does the surprise in their statistics.
3. The game changes the mix a little. The rating moves to match, so that no key's strength does.
"""

from collections.abc import Collection

from evenmatch.kernel.arrays import Floats, pack_floats, whole
from evenmatch.schemas.records import MAX_RATING, Rating
from evenmatch.skill.ratings.beliefs import Match
from evenmatch.skill.ratings.filters import (
    COLUMNS,
    PROBIT_TO_LOGIT,
    PUBLISHED,
    WHOLE,
    Evidence,
    Sides,
)
from evenmatch.skill.ratings.model import POINTS_PER_LOGIT, bounded
from evenmatch.skill.ratings.offsets.effects import EFFECTS, PARTY_STEPS, Effects
from evenmatch.skill.ratings.offsets.keys import MODE, ROLE, Key, Keys, StoredOffsets
from evenmatch.skill.ratings.offsets.lineup import NO_KEY, Lineup
from evenmatch.skill.ratings.offsets.rows import (
    FIELDS,
    IMPORTED,
    KEY_BYTES,
    MIX,
    RESULTS,
    SHOWN,
    SOURCES,
    STATISTICS,
    offsets_in,
)
from evenmatch.skill.ratings.offsets.spreads import (
    JUDGED,
    KINDS,
    OF_RESULTS,
    OF_STATISTICS,
    Spreads,
)
from evenmatch.skill.ratings.publishing import Update
from evenmatch.skill.ratings.scoreboard.levels import Surprises
from evenmatch.skill.ratings.values import Breakdown, Fixture, Skill
from evenmatch.skill.ratings.vectors import DOUBLE, SINGLE, centred, stored_floats

# In points. A key that a player has never played is published only from this offset on.
LEAST_SHOWN = 25.0
# A rating in a key is published in thousandths, since its stored offset holds no more.
_PARTS_OF_A_POINT = 1000.0
_PARTS_OF_A_BONUS_POINT = 10.0
_LEAST_IMPORTED = 1e-9  # so that a key which was imported at `rating` is still published


class Lifts:
    """What is added to each team of a match."""

    def __init__(
        self, match: Match, features: Floats, effects: Effects, lineup: Lineup | None
    ) -> None:
        """`features` has a row for each seat. There is no `lineup` while no key is known."""
        self.features: Floats = match.team_means(features, EFFECTS, 0)
        self.lineup: Lineup | None = lineup
        self._effects: Effects = effects
        self._own: Floats = Floats(match.teams)  # from its players' results and imports
        self._variances: Floats = Floats(match.teams)
        if lineup is not None:
            for team in range(match.teams):
                part: float = 1 / match.size_of(team)
                for seat in range(match.starts.at[team], match.starts.at[team + 1]):
                    own: float = lineup.lift(seat, RESULTS) + lineup.imported_lift(seat)
                    self._own.at[team] += part * own
                    self._variances.at[team] += part * part * lineup.variance_of_lift(seat)

    def add_to(self, sides: Sides, is_forecast: bool) -> None:
        """A forecast takes the whole estimate's effects for every filter, and not their own."""
        values = self._effects.values
        for team in range(sides.teams):
            for column in range(sides.columns):
                taken: int = WHOLE if is_forecast else column
                lift: float = self._own.at[team]
                for effect in range(EFFECTS):
                    feature: float = self.features.at[team * EFFECTS + effect]
                    lift += feature * values.at[effect * COLUMNS + taken]
                sides.strength.at[team * COLUMNS + column] += lift
                sides.doubt.at[team * COLUMNS + column] += (
                    self._variances.at[team] * PROBIT_TO_LOGIT
                )


class Offsets:
    def __init__(self, reads: Collection[str]) -> None:
        self._reads_roles: bool = "roles" in reads
        self._reads_modes: bool = "modes" in reads
        self._reads_parties: bool = "parties" in reads
        self.is_read: bool = self._reads_roles or self._reads_modes or self._reads_parties
        self.keys: Keys = Keys()
        self._effects: Effects = Effects()
        self._of_results: Spreads = Spreads(OF_RESULTS)
        self._of_statistics: Spreads = Spreads(OF_STATISTICS)
        self._party_bonus: tuple[float, ...] = self._bonus_by_party_size()

    def new_keys(self, fixture: Fixture) -> list[Key]:
        """Raises RecordError if there is no room for them."""
        roles = filter(None, fixture.roles) if self._reads_roles else ()
        modes = [fixture.mode] if self._reads_modes and fixture.mode else ()
        return self.keys.new_among(roles, modes, "result")

    def role_columns(self, fixture: Fixture) -> list[int]:
        known: dict[str, int] = self.keys.columns[ROLE] if self._reads_roles else {}
        return [known.get(role or "", NO_KEY) for role in fixture.roles]

    def lifts(self, match: Match, fixture: Fixture, statistics_weight: float) -> Lifts | None:
        """None where there is nothing to add or to learn."""
        has_keys: bool = bool(self.keys.known) and (self._reads_roles or self._reads_modes)
        has_parties: bool = self._reads_parties and max(fixture.party_sizes) > 1
        if not has_keys and not has_parties:
            return None
        features: Floats = Floats(match.seats * EFFECTS)
        if has_parties:
            for seat in range(match.seats):
                party_size: int = fixture.party_sizes[seat]
                for step in range(min(party_size - 1, PARTY_STEPS)):
                    features.at[seat * EFFECTS + step] = 1.0
        if not has_keys:
            return Lifts(match, features, self._effects, None)
        priors: Floats = Floats(SOURCES * KINDS)
        for kind in range(KINDS):
            priors.at[RESULTS * KINDS + kind] = self._of_results.variances.at[kind]
            priors.at[STATISTICS * KINDS + kind] = self._of_statistics.variances.at[kind]
        lineup: Lineup = Lineup(match.seats, self.keys, priors, statistics_weight)
        roles: list[int] = self.role_columns(fixture)
        mode: int = NO_KEY
        if self._reads_modes:
            mode = self.keys.columns[MODE].get(fixture.mode or "", NO_KEY)
        for seat in range(match.seats):
            lineup.seat(seat, match.skills[seat], roles[seat], mode)
            lineup.write_traits(seat, features)
        return Lifts(match, features, self._effects, lineup)

    def learn(
        self, lifts: Lifts, match: Match, evidence: Evidence, surprises: Surprises | None
    ) -> None:
        """Changes the lineup in `lifts`, and the players' means in `match`."""
        self._effects.learn(lifts.features, evidence)
        self._party_bonus = self._bonus_by_party_size()
        lineup: Lineup | None = lifts.lineup
        if lineup is None:
            return
        self._judge_spreads(lineup, match, evidence)
        if surprises is not None:
            self._learn_from_statistics(lineup, match.seats, surprises)
        for team in range(match.teams):
            part: float = 1 / match.size_of(team)
            push: float = evidence.push.at[team * COLUMNS + WHOLE] * part
            information: float = evidence.information.at[team * COLUMNS + WHOLE] * part * part
            for seat in range(match.starts.at[team], match.starts.at[team + 1]):
                unknown: float = match.unknown_of(seat)
                lineup.add_evidence(seat, RESULTS, push, information, unknown)
                # A newcomer's mix swings by chance, and their rating does not yet stand for it.
                known: float = 1 - min(unknown, 1.0)
                match.shift(
                    seat, known * known * lineup.count_game(seat, part, self._effects.values)
                )

    def _judge_spreads(self, lineup: Lineup, match: Match, evidence: Evidence) -> None:
        teams: int = match.teams
        by_seat: Floats = lineup.differences(match.seats, RESULTS, self._of_results.guesses)
        apart: Floats = centred(match.team_means(by_seat, JUDGED, 0), teams, JUDGED)
        push: Floats = Floats(teams)
        information: Floats = Floats(teams)
        for team in range(teams):
            push.at[team] = evidence.push.at[team * COLUMNS + WHOLE]
            information.at[team] = evidence.apart_information(team)
        self._of_results.learn(apart, push, information, teams)

    def _learn_from_statistics(self, lineup: Lineup, seats: int, surprises: Surprises) -> None:
        by_seat: Floats = lineup.differences(seats, STATISTICS, self._of_statistics.guesses)
        push: Floats = Floats(seats)
        for seat in range(seats):
            leverage: float = surprises.leverage.at[seat]
            push.at[seat] = surprises.values.at[seat] - leverage * lineup.lift(seat, STATISTICS)
            unknown: float = surprises.unknown.at[seat]
            lineup.add_evidence(seat, STATISTICS, push.at[seat], leverage, unknown)
        self._of_statistics.learn(by_seat, push, surprises.leverage, seats)

    def published(self, lifts: Lifts, match: Match, update: Update) -> list[bytes] | None:
        """The players' rows after a match that was learned from, if it told of any key."""
        lineup: Lineup | None = lifts.lineup
        if lineup is None:
            return None
        rows: list[bytes] = []
        for seat in range(match.seats):
            before: float = match.skills[seat].rating
            rows.append(
                lineup.published(seat, update.ratings.at[seat] - before, self._effects.values)
            )
        return rows

    def breakdown(self, skill: Skill) -> Breakdown:
        by_role: dict[str, float] = {}
        by_mode: dict[str, float] = {}
        row: Floats = offsets_in(skill.offsets)
        rating: float = skill.rating
        known: list[Key] = self.keys.known
        for key in range(len(skill.offsets) // KEY_BYTES):
            offset: float = row.at[key * FIELDS + SHOWN]
            is_held: bool = row.at[key * FIELDS + MIX] != 0 or row.at[key * FIELDS + IMPORTED] != 0
            if is_held or abs(offset) >= LEAST_SHOWN:
                kind, name = known[key]
                if kind == ROLE and self._reads_roles:
                    by_role[name] = _rounded(rating + offset, _PARTS_OF_A_POINT)
                elif kind == MODE and self._reads_modes:
                    by_mode[name] = _rounded(rating + offset, _PARTS_OF_A_POINT)
        return by_role, by_mode, self._party_bonus

    def _bonus_by_party_size(self) -> tuple[float, ...]:
        if not self._reads_parties:
            return ()
        bonuses: list[float] = []
        total: float = 0.0
        for step in range(PARTY_STEPS):
            total += self._effects.values.at[step * COLUMNS + PUBLISHED]
            bonuses.append(_rounded(POINTS_PER_LOGIT * total, _PARTS_OF_A_BONUS_POINT))
        return tuple(bonuses)

    def imported(self, rating: Rating) -> bytes:
        """Raises RecordError, having changed nothing, if there is no room for its keys."""
        by_role = _on_the_scale(rating.by_role) if self._reads_roles else {}
        by_mode = _on_the_scale(rating.by_mode) if self._reads_modes else {}
        if not by_role and not by_mode:
            return b""
        self.keys.add(self.keys.new_among(by_role, by_mode, "rating"))
        row: Floats = Floats(len(self.keys.known) * FIELDS)
        for columns, given in zip(self.keys.columns, (by_role, by_mode)):
            for name, in_key in given.items():
                start: int = columns[name] * FIELDS
                offset: float = in_key - rating.rating
                row.at[start + SHOWN] = offset
                row.at[start + IMPORTED] = offset / POINTS_PER_LOGIT or _LEAST_IMPORTED
        return pack_floats(row, 0, len(self.keys.known) * FIELDS, SINGLE)

    def owns(self, packed: bytes) -> bool:
        keys, rest = divmod(len(packed), KEY_BYTES)
        return not rest and keys <= len(self.keys.known)

    def stored(self) -> StoredOffsets | None:
        """None on a ladder that has learned nothing."""
        numbers = pack_floats(self._effects.fitted, 0, EFFECTS * COLUMNS, DOUBLE)
        if not self.keys.known and not any(numbers):
            return None
        numbers += pack_floats(self._effects.precision, 0, EFFECTS * EFFECTS, DOUBLE)
        numbers += pack_floats(self._of_results.record, 0, JUDGED, DOUBLE)
        numbers += pack_floats(self._of_statistics.record, 0, JUDGED, DOUBLE)
        return StoredOffsets(self.keys.known, numbers)

    def load(self, stored: StoredOffsets) -> None:
        """Raises ValueError."""
        precision: int = EFFECTS * COLUMNS * DOUBLE  # where each part begins
        of_results: int = precision + EFFECTS * EFFECTS * DOUBLE
        of_statistics: int = of_results + JUDGED * DOUBLE
        numbers = stored.numbers
        self.keys = Keys(stored.keys)
        self._effects.take(
            stored_floats(numbers[:precision], EFFECTS * COLUMNS),
            stored_floats(numbers[precision:of_results], EFFECTS * EFFECTS),
        )
        self._of_results.take(stored_floats(numbers[of_results:of_statistics], JUDGED))
        self._of_statistics.take(stored_floats(numbers[of_statistics:], JUDGED))
        self._party_bonus = self._bonus_by_party_size()


def _rounded(points: float, parts: float) -> float:
    """To the nearest of so many parts of a point. It takes a tenth of the time of `round`."""
    return whole(bounded(points) * parts + (0.5 if points > 0 else -0.5)) / parts


def _on_the_scale(ratings: dict[str, float]) -> dict[str, float]:
    """A record that was built in Python may hold a NaN, which would spread to the whole ladder."""
    return {name: rating for name, rating in ratings.items() if abs(rating) <= MAX_RATING}
