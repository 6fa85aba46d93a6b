"""What roles, modes and parties add to the teams of a match, and what its result says of them.

1. A player's lift is their offset in the key that they play, less the mean over their usual mix.
2. The result pushes the offset of that key one way, and those of the usual mix the other way.
   So does the surprise in the player's statistics, as a second kind of evidence.
3. The game changes the mix a little. The rating moves to match, so that no key's strength does.

It ignores how errors in offsets are correlated, as the filters do for players.
"""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evenmatch.schemas.records import Rating
from evenmatch.skill.ratings.adaptive import LEAST_STEP, Match
from evenmatch.skill.ratings.filters import PUBLISHED, WHOLE, Evidence, Floats, ones
from evenmatch.skill.ratings.model import (
    POINTS_PER_LOGIT,
    START,
    Breakdown,
    Fixture,
    Skill,
    Teams,
    bounded,
)
from evenmatch.skill.ratings.offsets import effects, rows, spreads
from evenmatch.skill.ratings.offsets.effects import PARTY_SIZES, STEPS, TRAITS, Effects
from evenmatch.skill.ratings.offsets.keys import KINDS, MODE, ROLE, Key, Keys
from evenmatch.skill.ratings.offsets.rows import GAMES, IMPORTED, INFORMATION, PULLS
from evenmatch.skill.ratings.offsets.spreads import Spreads

MIX_GAMES = 200  # a player's usual mix is that of about this many last games
EVIDENCE_GAMES = 1000  # evidence fades over this many, since offsets drift as skills do
UNSURE_GAMES = 2.0  # a first game in a role does not yet make it the player's own
MOST_LEAD = 4.0  # in log-odds: a rating further from the start counts as this far, in a trait
LEAST_SHOWN = 5.0  # in points: a key that a player has never played is published from this offset
DECIMALS = 3  # stored offsets hold no more

_NO_KEY = -1
_TINY = 1e-30


class StoredOffsets(Struct, array_like=True):
    keys: list[Key]
    numbers: bytes


class Surprises(Struct, frozen=True, gc=False):
    """How much better than usual each player's statistics were, in one game's noise."""

    values: Floats
    leverage: Floats  # the part of a player's own offset that shows: 1/2 against one peer


class Players(Struct, frozen=True, gc=False):
    """Arrays have a row for each player and a column for each key."""

    rows: Floats  # by field first
    played: Floats  # 1 for the keys of this match
    contrast: Floats  # `played`, less the usual mix
    precisions: Floats  # of `offsets`
    offsets: Floats  # by results, then by statistics
    traits: Floats  # as `effects` lists them
    ratings: Floats  # a plain vector


class Lifts(Struct, frozen=True, gc=False):
    """Arrays have a row for each team."""

    strength: Floats  # a column for each way of estimating a team
    variance: Floats
    features: Floats
    players: Players | None  # None if the ladder knows no role or mode


class Offsets:
    def __init__(self, reads: Collection[str]) -> None:
        self._reads_roles, self._reads_modes = "roles" in reads, "modes" in reads
        self._reads_parties = "parties" in reads
        self.is_read = self._reads_roles or self._reads_modes or self._reads_parties
        self.keys, self._effects = Keys(), Effects()
        self._of_results = Spreads(spreads.OF_RESULTS)
        self._of_statistics = Spreads(spreads.OF_STATISTICS)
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
        table = np.zeros((len(fixture.party_sizes), effects.COUNT + 2))
        features, players = table[:, :-2], None
        if has_parties:
            features[:, STEPS] = np.array(fixture.party_sizes)[:, None] >= PARTY_SIZES
        if has_keys:
            players = self._players(teams, fixture, statistics_weight)
            contrast, each_key = players.contrast, ones(len(self.keys.known))
            traits = (players.traits * contrast).dot(self.keys.by_kind)
            features[:, TRAITS] = traits.transpose(1, 0, 2).reshape(len(table), -1)
            own = contrast * players.offsets[0] + players.played * players.rows[IMPORTED]
            table[:, -2] = own.dot(each_key)
            table[:, -1] = (contrast * contrast / players.precisions[0]).dot(each_key)
        means = match.team_means(table)
        strength = means[:, :-2].dot(self._effects.values) + means[:, -2:-1]
        return Lifts(strength, means[:, -1:] / match.layout.sizes[:, None], means[:, :-2], players)

    def _players(self, teams: Teams, fixture: Fixture, statistics_weight: float) -> Players:
        keys, skills = self.keys, [player.skill for team in teams for player in team]
        table = rows.unpack([skill.offsets for skill in skills], len(keys.known))
        played = keys.marks.take(self.role_columns(fixture), axis=0)
        if self._reads_modes:
            played += keys.marks[keys.columns[MODE].get(fixture.mode or "", _NO_KEY)]
        ratings = np.array([skill.rating for skill in skills])
        games = table[GAMES].dot(keys.alike)
        # Before a player's first game, their rating stands for whichever key they play.
        contrast = (played * games - played.dot(keys.alike) * table[GAMES]) / (games + _TINY)
        precisions, offsets, traits = self._beliefs(table, games, ratings, statistics_weight)
        return Players(table, played, contrast, precisions, offsets, traits, ratings)

    def _beliefs(
        self, table: Floats, games: Floats, ratings: Floats, statistics_weight: float
    ) -> tuple[Floats, Floats, Floats]:
        """The `precisions`, `offsets` and `traits` of `Players`."""
        variances = np.array([self._of_results.variances, self._of_statistics.variances])
        precisions = table[INFORMATION] + (1 / variances).take(self.keys.kinds, axis=1)[:, None]
        offsets = table[PULLS] / precisions
        familiarity = table[GAMES] / (games + UNSURE_GAMES)
        leads = np.minimum(np.maximum((ratings - START) / POINTS_PER_LOGIT, -MOST_LEAD), MOST_LEAD)
        traits = [familiarity, familiarity * leads[:, None], statistics_weight * offsets[1]]
        return precisions, offsets, np.array(traits)

    def learn(
        self, lifts: Lifts, match: Match, evidence: Evidence, surprises: Surprises | None
    ) -> None:
        """Changes the players' rows in `lifts`, and their means in `match`."""
        self._effects.learn(lifts.features, evidence.push, evidence.information)
        self._note_party_bonus()
        if (players := lifts.players) is None:
            return
        sizes, table, contrast = match.layout.sizes, players.rows, players.contrast
        push, information = evidence.push[:, WHOLE], evidence.information[:, WHOLE]
        teams = len(sizes)
        differences = self._differences(self._of_results, players, 0)
        apart = np.add.reduceat(differences, match.layout.starts, 1) / sizes[:, None]
        apart -= (ones(teams) @ apart)[:, None] / teams
        self._of_results.learn(apart, push, information * (teams / (teams - 1)))
        _add(players, 0, (push / sizes).repeat(sizes), (information / sizes**2).repeat(sizes))
        if surprises:
            lift = (contrast * players.offsets[1]).dot(ones(contrast.shape[1]))
            push, information = surprises.values - surprises.leverage * lift, surprises.leverage
            differences = self._differences(self._of_statistics, players, 1)
            self._of_statistics.learn(differences, push, information)
            _add(players, 1, push, information)

        is_told = players.played.dot(self.keys.alike)  # 0 for a kind that the result leaves out
        table[PULLS.start :] *= 1 - is_told / EVIDENCE_GAMES
        table[GAMES] += players.played - is_told * table[GAMES] / MIX_GAMES
        change_of_mix = contrast / (table[GAMES].dot(self.keys.alike) + _TINY)
        worths = self._worths(players.offsets, players.traits, WHOLE)
        means = match.means
        means += (change_of_mix * worths).sum(axis=1, keepdims=True)

    def _differences(self, spread: Spreads, players: Players, source: int) -> Floats:
        """What each guess of the spread would add to each player's lift, by kind of key."""
        pulls, information = players.rows[PULLS][source], players.rows[INFORMATION][source]
        offsets = spread.offsets_by_guess(pulls, information) - players.offsets[source]
        differences: Floats = (offsets * players.contrast).dot(self.keys.by_kind)
        return differences

    def _worths(self, offsets: Floats, traits: Floats, column: int) -> Floats:
        """Each player's strength in each key, but for a constant."""
        weights = self._effects.values[TRAITS, column].reshape(-1, 1, len(KINDS))
        worths: Floats = offsets[0] + (traits * weights.take(self.keys.kinds, axis=2)).sum(axis=0)
        return worths

    def published(
        self, players: Players, skills: list[Skill], statistics_weight: float
    ) -> list[Skill]:
        """The skills after a match that was learned from, with their new offsets."""
        table, alike = players.rows, self.keys.alike
        ratings, games = np.array([skill.rating for skill in skills]), table[GAMES].dot(alike)
        _, offsets, traits = self._beliefs(table, games, ratings, statistics_weight)
        worths = self._worths(offsets, traits, PUBLISHED)
        worths -= (worths * table[GAMES]).dot(alike) / (games + _TINY)
        steps = POINTS_PER_LOGIT * (worths + table[IMPORTED]) - table[rows.PUBLISHED]
        # A win gains in the role and mode that were played, as the rating does, and a loss loses.
        changes = (ratings - players.ratings)[:, None] * players.played
        least = (LEAST_STEP - 1) * changes
        table[rows.PUBLISHED] += np.where((steps - least) * changes < 0, least, steps)
        return [replace(skill, offsets=row) for skill, row in zip(skills, rows.pack_each(table))]

    def breakdown(self, skill: Skill) -> Breakdown:
        ratings: tuple[dict[str, float], dict[str, float]] = {}, {}
        numbers, is_read = rows.numbers_in(skill.offsets), (self._reads_roles, self._reads_modes)
        columns = numbers[GAMES :: rows.FIELDS], numbers[rows.PUBLISHED :: rows.FIELDS]
        imports = numbers[IMPORTED :: rows.FIELDS]
        for (kind, name), games, offset, imported in zip(self.keys.known, *columns, imports):
            if is_read[kind] and (games or imported or abs(offset) >= LEAST_SHOWN):
                ratings[kind][name] = round(bounded(skill.rating + offset), DECIMALS)
        return *ratings, self._party_bonus

    def _note_party_bonus(self) -> None:
        self._party_bonus: tuple[float, ...] = ()
        if self._reads_parties:
            bonuses = POINTS_PER_LOGIT * self._effects.values[STEPS, PUBLISHED].cumsum()
            self._party_bonus = tuple([round(bounded(each), 1) for each in bonuses.tolist()])

    def imported(self, rating: Rating) -> bytes:
        """Raises RecordError, having changed nothing, if there is no room for its keys."""
        by_role = rating.by_role if self._reads_roles else {}
        by_mode = rating.by_mode if self._reads_modes else {}
        if not by_role and not by_mode:
            return b""
        self.keys.add(self.keys.new_among(by_role, by_mode, "rating"))
        table = rows.unpack([b""], len(self.keys.known))
        for columns, given in zip(self.keys.columns, (by_role, by_mode)):
            for name, whole in given.items():
                table[rows.PUBLISHED, 0, columns[name]] = whole - rating.rating
                # Never quite 0, so that a key which is worth `rating` is still published.
                table[IMPORTED, 0, columns[name]] = (
                    whole - rating.rating or _TINY
                ) / POINTS_PER_LOGIT
        return rows.pack_each(table)[0]

    def owns(self, packed: bytes) -> bool:
        keys, rest = divmod(len(packed), rows.KEY_BYTES)
        return not rest and keys <= len(self.keys.known)

    def _arrays(self) -> Sequence[Floats]:
        learned = self._effects
        return (
            learned.values,
            learned.precision,
            self._of_results.record,
            self._of_statistics.record,
        )

    def stored(self) -> StoredOffsets:
        numbers = np.concatenate([array.ravel() for array in self._arrays()])
        return StoredOffsets(self.keys.known, numbers.astype("<f8").tobytes())

    def load(self, stored: StoredOffsets) -> None:
        """Raises ValueError."""
        numbers, arrays = np.frombuffer(stored.numbers, "<f8").astype(float), self._arrays()
        if not np.isfinite(numbers).all() or any(
            kind not in (ROLE, MODE) for kind, _ in stored.keys
        ):
            raise ValueError("what was learned of roles, modes and parties is not readable")
        parts = np.split(numbers, np.cumsum([array.size for array in arrays[:-1]]))
        values, precision, *records = (p.reshape(a.shape) for p, a in zip(parts, arrays))
        self.keys, self._effects.values, self._effects.precision = (
            Keys(stored.keys),
            values,
            precision,
        )
        self._of_results.take(records[0])
        self._of_statistics.take(records[1])
        self._note_party_bonus()


def _add(players: Players, source: int, push: Floats, information: Floats) -> None:
    """Evidence about each player's lift, put to each of the offsets that make it up."""
    contrast = players.contrast
    gained = contrast * contrast * information[:, None]
    players.rows[PULLS][source] += contrast * push[:, None] + gained * players.offsets[source]
    players.rows[INFORMATION][source] += gained
