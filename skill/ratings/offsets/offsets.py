"""What roles, modes and parties add to the teams of a match, and what its result says of them.

1. A player's lift is their offset in the key that they play, less the mean over their usual mix.
2. The result moves their offsets (`lineup`). So does the surprise in their statistics.
3. The game changes the mix a little. The rating moves to match, so that no key's strength does.
"""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evenmatch.schemas.records import MAX_RATING, Rating
from evenmatch.skill.ratings.adaptive import LEAST_STEP, Match
from evenmatch.skill.ratings.filters import PRIOR, PUBLISHED, WHOLE, Evidence, Floats, ones
from evenmatch.skill.ratings.model import (
    POINTS_PER_LOGIT,
    Breakdown,
    Fixture,
    Skill,
    Teams,
    bounded,
)
from evenmatch.skill.ratings.offsets import effects, rows, spreads
from evenmatch.skill.ratings.offsets.effects import PARTY_SIZES, STEPS, TRAITS, Effects
from evenmatch.skill.ratings.offsets.keys import KINDS, MODE, ROLE, Key, Keys
from evenmatch.skill.ratings.offsets.lineup import RESULTS, STATISTICS, Lineup
from evenmatch.skill.ratings.offsets.rows import IMPORTED, MIX, SHOWN
from evenmatch.skill.ratings.offsets.spreads import Spreads

# In points. A key that a player has never played is published only from this offset on.
LEAST_SHOWN = 25.0
DECIMALS = 3  # of a published rating in a key: its stored offset holds no more
_NO_KEY = -1
_LEAST_IMPORTED = 1e-9  # so that a key which was imported at `rating` is still published


class StoredOffsets(Struct, array_like=True):
    keys: list[Key]
    numbers: bytes


class Surprises(Struct, frozen=True, gc=False):
    """What a match's statistics say of each player."""

    values: Floats  # how much better than usual they were, in one game's noise
    leverage: Floats  # the part of the player's own offset that shows: a half, against one peer
    unknown: Floats  # the share of a newcomer's variance that their levels had


class Lifts(Struct, frozen=True, gc=False):
    """Arrays have a row for each team."""

    strength: Floats  # a column for each way of estimating a team
    variance: Floats
    features: Floats  # as `effects` lists them
    lineup: Lineup | None  # None if the ladder knows no role or mode


class Offsets:
    def __init__(self, reads: Collection[str]) -> None:
        self._reads_roles, self._reads_modes = "roles" in reads, "modes" in reads
        self._reads_parties = "parties" in reads
        self.is_read = self._reads_roles or self._reads_modes or self._reads_parties
        self.keys, self._effects = Keys(), Effects()
        self._spreads = Spreads(spreads.OF_RESULTS), Spreads(spreads.OF_STATISTICS)
        self._note_party_bonus()

    def new_keys(self, fixture: Fixture) -> list[Key]:
        """Raises RecordError if there is no room for them."""
        roles = filter(None, fixture.roles) if self._reads_roles else ()
        modes = [fixture.mode] if self._reads_modes and fixture.mode else ()
        return self.keys.new_among(roles, modes, "result")

    def role_columns(self, fixture: Fixture) -> list[int]:
        known = self.keys.columns[ROLE] if self._reads_roles else {}
        return [known.get(role or "", _NO_KEY) for role in fixture.roles]

    def lifts(
        self, teams: Teams, match: Match, fixture: Fixture, statistics_weight: float
    ) -> Lifts | None:
        """None where there is nothing to add or to learn."""
        has_keys = bool(self.keys.known) and (self._reads_roles or self._reads_modes)
        has_parties = self._reads_parties and max(fixture.party_sizes) > 1
        if not has_keys and not has_parties:
            return None
        # For each player: the features, then their own lift, and its variance.
        table, lineup = np.zeros((len(fixture.party_sizes), effects.COUNT + 2)), None
        if has_parties:
            table[:, STEPS] = np.array(fixture.party_sizes)[:, None] >= PARTY_SIZES
        if has_keys:
            lineup = self._line_up(teams, fixture, statistics_weight)
            table[:, TRAITS] = lineup.features()
            table[:, -2], table[:, -1] = lineup.own_lifts()
        means = match.team_means(table)
        strength = means[:, :-2].dot(self._effects.values) + means[:, -2:-1]
        return Lifts(strength, means[:, -1:] / match.layout.sizes[:, None], means[:, :-2], lineup)

    def _line_up(self, teams: Teams, fixture: Fixture, statistics_weight: float) -> Lineup:
        keys = self.keys
        played = keys.marks.take(self.role_columns(fixture), axis=0)
        if self._reads_modes:
            played += keys.marks[keys.columns[MODE].get(fixture.mode or "", _NO_KEY)]
        packed = [player.skill.offsets for team in teams for player in team]
        variances = np.array([each.variances for each in self._spreads]).take(keys.kinds, axis=1)
        return Lineup(packed, keys, played, variances, statistics_weight)

    def learn(
        self,
        lifts: Lifts,
        match: Match,
        blend: Floats,
        evidence: Evidence,
        surprises: Surprises | None,
    ) -> None:
        """Changes the lineup in `lifts`, and the players' means in `match`."""
        self._effects.learn(lifts.features, evidence.push, evidence.information)
        self._note_party_bonus()
        if (lineup := lifts.lineup) is None:
            return
        sizes, teams = match.layout.sizes, len(match.layout.sizes)
        push, information = evidence.push[:, WHOLE], evidence.information[:, WHOLE]
        apart = np.add.reduceat(self._by_guess(lineup, RESULTS), match.layout.starts, 1)
        apart /= sizes[:, None]
        apart -= (ones(teams) @ apart)[:, None] / teams
        self._spreads[RESULTS].learn(apart, push, information * (teams / (teams - 1)))

        parts, unknown = (1 / sizes).repeat(sizes), (match.variances / PRIOR).dot(blend)
        push, information = push.repeat(sizes) * parts, information.repeat(sizes) * parts * parts
        lineup.add_evidence(RESULTS, push, information, unknown)
        if surprises:
            information = surprises.leverage
            push = surprises.values - information * lineup.lifts(STATISTICS)
            self._spreads[STATISTICS].learn(self._by_guess(lineup, STATISTICS), push, information)
            lineup.add_evidence(STATISTICS, push, information, surprises.unknown)
        # A newcomer's mix swings by chance, and their rating does not yet stand for it.
        settled = (1 - np.minimum(unknown, 1.0)) ** 2
        shifts = settled * lineup.count_game(parts, self._trait_effects(WHOLE))
        np.add(match.means, shifts[:, None], out=match.means)

    def _by_guess(self, lineup: Lineup, source: int) -> Floats:
        return lineup.differences(source, self._spreads[source].guesses)

    def _trait_effects(self, column: int) -> Floats:
        by_kind = self._effects.values[TRAITS, column].reshape(-1, len(KINDS))
        return by_kind.take(self.keys.kinds, axis=1)

    def published(self, lineup: Lineup, teams: Teams, skills: list[Skill]) -> list[Skill]:
        """The skills after a match that was learned from, with their new offsets."""
        before = [player.skill.rating for team in teams for player in team]
        changes = np.array([[skill.rating - rating] for skill, rating in zip(skills, before)])
        shown = lineup.rows[SHOWN]
        steps = POINTS_PER_LOGIT * lineup.whole_offsets(self._trait_effects(PUBLISHED)) - shown
        # A win gains in the role and the mode that were played, as the rating does; a loss loses.
        least = (LEAST_STEP - 1) * changes * lineup.played
        shown += np.where((steps - least) * least > 0, least, steps)
        packed = rows.pack_each(lineup.rows)
        return [replace(skill, offsets=row) for skill, row in zip(skills, packed)]

    def breakdown(self, skill: Skill) -> Breakdown:
        ratings: tuple[dict[str, float], dict[str, float]] = {}, {}
        numbers, is_read = rows.numbers_in(skill.offsets), (self._reads_roles, self._reads_modes)
        fields = [numbers[field :: rows.FIELDS] for field in (SHOWN, MIX, IMPORTED)]
        for (kind, name), offset, is_played, is_imported in zip(self.keys.known, *fields):
            if is_read[kind] and (is_played or is_imported or abs(offset) >= LEAST_SHOWN):
                ratings[kind][name] = round(bounded(skill.rating + offset), DECIMALS)
        return *ratings, self._party_bonus

    def _note_party_bonus(self) -> None:
        self._party_bonus: tuple[float, ...] = ()
        if self._reads_parties:
            bonuses = POINTS_PER_LOGIT * self._effects.values[STEPS, PUBLISHED].cumsum()
            self._party_bonus = tuple([round(bounded(each), 1) for each in bonuses.tolist()])

    def imported(self, rating: Rating) -> bytes:
        """Raises RecordError, having changed nothing, if there is no room for its keys."""
        by_role = _on_the_scale(rating.by_role) if self._reads_roles else {}
        by_mode = _on_the_scale(rating.by_mode) if self._reads_modes else {}
        if not by_role and not by_mode:
            return b""
        self.keys.add(self.keys.new_among(by_role, by_mode, "rating"))
        table = rows.unpack([b""], len(self.keys.known))
        for columns, given in zip(self.keys.columns, (by_role, by_mode)):
            for name, whole in given.items():
                table[SHOWN, 0, columns[name]] = offset = whole - rating.rating
                table[IMPORTED, 0, columns[name]] = offset / POINTS_PER_LOGIT or _LEAST_IMPORTED
        return rows.pack_each(table)[0]

    def owns(self, packed: bytes) -> bool:
        keys, rest = divmod(len(packed), rows.KEY_BYTES)
        return not rest and keys <= len(self.keys.known)

    def _arrays(self) -> Sequence[Floats]:
        records = [each.record for each in self._spreads]
        return [self._effects.fitted, self._effects.precision, *records]

    def stored(self) -> StoredOffsets | None:
        """None on a ladder that has learned nothing."""
        if not self.keys.known and not self._effects.fitted.any():
            return None
        numbers = np.concatenate([array.ravel() for array in self._arrays()])
        return StoredOffsets(self.keys.known, numbers.astype("<f8").tobytes())

    def load(self, stored: StoredOffsets) -> None:
        """Raises ValueError."""
        numbers, arrays = np.frombuffer(stored.numbers, "<f8").astype(float), self._arrays()
        if not np.isfinite(numbers).all():
            raise ValueError("a figure that was learned of roles, modes or parties is not a number")
        parts = np.split(numbers, np.cumsum([array.size for array in arrays[:-1]]))
        shaped = [part.reshape(array.shape) for part, array in zip(parts, arrays)]
        self.keys = Keys(stored.keys)
        fitted, precision, *records = shaped
        self._effects.take(fitted, precision)
        for each, record in zip(self._spreads, records):
            each.take(record)
        self._note_party_bonus()


def _on_the_scale(ratings: dict[str, float]) -> dict[str, float]:
    """A record that was built in Python may hold a NaN, which would spread to the whole ladder."""
    return {name: rating for name, rating in ratings.items() if abs(rating) <= MAX_RATING}
