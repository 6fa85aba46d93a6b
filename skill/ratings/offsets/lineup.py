"""The offsets of a match's players, as Kalman filters that ignore how their errors are correlated.

In a key, a player is a base plus an offset, each with a normal prior. Their rating is the base plus
the mean offset over their usual mix, and the bank of filters tracks that. While the rating is
unknown, a result tells of the key that was played. Once it is known, a result tells only how that
key differs from the mix, so a veteran who always plays tank stays where they are.

A cell is one key of one seat. Cells are numbered seat by seat.
"""

from evenmatch.kernel.arrays import Floats, Ints, pack_floats, unpack_floats
from evenmatch.skill.ratings.filters import COLUMNS, PUBLISHED, WHOLE
from evenmatch.skill.ratings.model import POINTS_PER_LOGIT
from evenmatch.skill.ratings.offsets.effects import EFFECTS, FAMILIARITY, SHOWN_BY_STATISTICS
from evenmatch.skill.ratings.offsets.keys import MODE, ROLE, Keys
from evenmatch.skill.ratings.offsets.rows import (
    COMMON_PULL,
    FIELDS,
    IMPORTED,
    INFORMATION,
    MIX,
    PULLS,
    RESULTS,
    SHOWN,
    SOURCES,
    STATISTICS,
)
from evenmatch.skill.ratings.offsets.spreads import GUESSES, JUDGED, KINDS
from evenmatch.skill.ratings.publishing import LEAST_STEP
from evenmatch.skill.ratings.values import Skill
from evenmatch.skill.ratings.vectors import SINGLE

NO_KEY = -1
MIX_GAMES = 200.0  # a player's usual mix is that of about this many last games
EVIDENCE_GAMES = 1000.0  # evidence fades over this many, since offsets drift as skills do
UNSURE_MIX = 0.5  # as `MIX` counts: a first game in a role does not yet make it the player's own
_TINY = 1e-30


class Lineup:
    def __init__(self, seats: int, keys: Keys, priors: Floats, statistics_weight: float) -> None:
        """`priors` has an offset's variance, for each source and each kind of key."""
        self._keys: int = len(keys.known)
        self._kinds: Ints = Ints(self._keys)
        for key in range(self._keys):
            self._kinds.at[key] = keys.known[key][0]
        self._priors: Floats = priors
        self._statistics_weight: float = statistics_weight
        cells: int = seats * self._keys
        # As they are stored. A row from before a key was known has 0 for it.
        self._rows: Floats = Floats(cells * FIELDS)
        # These two are for each seat and kind: the key that was played, and the sum of `MIX`.
        self._played: Ints = Ints(seats * KINDS)
        self._totals: Floats = Floats(seats * KINDS)
        # These two are 0 for a kind of key that the result leaves out.
        self._mix: Floats = Floats(cells)
        self._contrast: Floats = Floats(cells)  # the key that was played, less the mix
        self._variances: Floats = Floats(cells * SOURCES)

    def seat(self, seat: int, skill: Skill, role: int, mode: int) -> None:
        """`role` and `mode` are the keys that were played, or `NO_KEY`."""
        unpack_floats(self._rows, seat * self._keys * FIELDS, skill.offsets, SINGLE)
        self._played.at[seat * KINDS + ROLE] = role
        self._played.at[seat * KINDS + MODE] = mode
        self._estimate(seat)
        for key in range(self._keys):
            if self._is_told(seat, key):
                cell: int = seat * self._keys + key
                played: float = self._part_in(seat, key)
                # Before a player's first game, their rating stands for whichever key they play.
                games: float = self._rows.at[cell * FIELDS + MIX] + _TINY * played
                self._mix.at[cell] = games / (self._total(seat, key) + _TINY)
                self._contrast.at[cell] = played - self._mix.at[cell]

    def _estimate(self, seat: int) -> None:
        for kind in range(KINDS):
            self._totals.at[seat * KINDS + kind] = 0.0
        for key in range(self._keys):
            cell: int = seat * self._keys + key
            self._totals.at[seat * KINDS + self._kinds.at[key]] += self._rows.at[
                cell * FIELDS + MIX
            ]
            for source in range(SOURCES):
                prior: float = self._priors.at[source * KINDS + self._kinds.at[key]]
                self._variances.at[cell * SOURCES + source] = self._variance(cell, source, prior)

    def _variance(self, cell: int, source: int, prior: float) -> float:
        return prior / (1 + prior * self._rows.at[cell * FIELDS + INFORMATION + source])

    def _is_told(self, seat: int, key: int) -> bool:
        """Whether the result names a key of this one's kind."""
        return self._played.at[seat * KINDS + self._kinds.at[key]] != NO_KEY

    def _part_in(self, seat: int, key: int) -> float:
        return 1.0 if self._played.at[seat * KINDS + self._kinds.at[key]] == key else 0.0

    def _total(self, seat: int, key: int) -> float:
        return self._totals.at[seat * KINDS + self._kinds.at[key]]

    def _offset(self, cell: int, source: int) -> float:
        pull: float = self._rows.at[cell * FIELDS + PULLS + source]
        return pull * self._variances.at[cell * SOURCES + source]

    def _familiarity(self, seat: int, key: int) -> float:
        games: float = self._rows.at[(seat * self._keys + key) * FIELDS + MIX]
        return games / (self._total(seat, key) + UNSURE_MIX)

    def _pull_on_lift(self, seat: int, key: int, source: int) -> float:
        cell: int = seat * self._keys + key
        pull: float = self._contrast.at[cell] * self._rows.at[cell * FIELDS + PULLS + source]
        if source == RESULTS and self._is_told(seat, key):
            pull += self._rows.at[cell * FIELDS + COMMON_PULL]
        return pull

    def _worth(self, seat: int, key: int, effects: Floats, column: int) -> float:
        cell: int = seat * self._keys + key
        first: int = self._kinds.at[key] * COLUMNS + column
        shown: float = self._statistics_weight * self._offset(cell, STATISTICS)
        return (
            self._offset(cell, RESULTS)
            + self._familiarity(seat, key) * effects.at[FAMILIARITY * COLUMNS + first]
            + shown * effects.at[SHOWN_BY_STATISTICS * COLUMNS + first]
        )

    def write_traits(self, seat: int, features: Floats) -> None:
        """How each trait in the key that is played differs from the mix, as `effects` lists."""
        for key in range(self._keys):
            cell: int = seat * self._keys + key
            first: int = seat * EFFECTS + self._kinds.at[key]
            contrast: float = self._contrast.at[cell]
            shown: float = self._statistics_weight * self._offset(cell, STATISTICS)
            features.at[first + FAMILIARITY] += contrast * self._familiarity(seat, key)
            features.at[first + SHOWN_BY_STATISTICS] += contrast * shown

    def lift(self, seat: int, source: int) -> float:
        """What one source of evidence adds to a player's rating in this match."""
        lift: float = 0.0
        for key in range(self._keys):
            variance: float = self._variances.at[(seat * self._keys + key) * SOURCES + source]
            lift += self._pull_on_lift(seat, key, source) * variance
        return lift

    def imported_lift(self, seat: int) -> float:
        lift: float = 0.0
        for key in range(self._keys):
            cell: int = seat * self._keys + key
            lift += self._part_in(seat, key) * self._rows.at[cell * FIELDS + IMPORTED]
        return lift

    def variance_of_lift(self, seat: int) -> float:
        variance: float = 0.0
        for cell in range(seat * self._keys, (seat + 1) * self._keys):
            contrast: float = self._contrast.at[cell]
            variance += contrast * contrast * self._variances.at[cell * SOURCES + RESULTS]
        return variance

    def differences(self, seats: int, source: int, guesses: Floats) -> Floats:
        """For each seat, what each of these priors would add to its lift, by kind of key."""
        table: Floats = Floats(seats * JUDGED)
        for seat in range(seats):
            for key in range(self._keys):
                cell: int = seat * self._keys + key
                pull: float = self._pull_on_lift(seat, key, source)
                held: float = self._variances.at[cell * SOURCES + source]
                for guess in range(GUESSES):
                    wider: float = self._variance(cell, source, guesses.at[guess]) - held
                    table.at[seat * JUDGED + guess * KINDS + self._kinds.at[key]] += wider * pull
        return table

    def add_evidence(
        self, seat: int, source: int, push: float, information: float, unknown: float
    ) -> None:
        """Of a player whose rating has the share `unknown` of a newcomer's variance."""
        rows = self._rows
        for cell in range(seat * self._keys, (seat + 1) * self._keys):
            in_rating: float = unknown * self._mix.at[cell]
            lever: float = self._contrast.at[cell] + in_rating
            gained: float = lever * lever * information
            pull: float = lever * push + gained * self._offset(cell, source)
            rows.at[cell * FIELDS + PULLS + source] += pull
            rows.at[cell * FIELDS + INFORMATION + source] += gained
            if source == RESULTS:
                # A game in a usual key says more of the mix than the filters take from it, and one
                # in a rare key less. That is kept out of them, to vanish if keys do not matter.
                rows.at[cell * FIELDS + COMMON_PULL] += self._contrast.at[cell] * in_rating * push

    def count_game(self, seat: int, part: float, effects: Floats) -> float:
        """Adds the game to a player's mix. Returns how far that moves the mean over the mix.

        It counts by the player's `part` of their team, as a duel says more than a 5 v 5.
        """
        rows = self._rows
        for key in range(self._keys):
            if self._is_told(seat, key):
                row: int = (seat * self._keys + key) * FIELDS
                for field in range(COMMON_PULL, FIELDS):
                    rows.at[row + field] *= 1 - 1 / EVIDENCE_GAMES
                rows.at[row + MIX] += (
                    part * self._part_in(seat, key) - rows.at[row + MIX] / MIX_GAMES
                )
        self._estimate(seat)
        shift: float = 0.0
        for key in range(self._keys):
            contrast: float = self._contrast.at[seat * self._keys + key]
            change_of_mix: float = part * contrast / (self._total(seat, key) + _TINY)
            shift += change_of_mix * self._worth(seat, key, effects, WHOLE)
        return shift

    def published(self, seat: int, change: float, effects: Floats) -> bytes:
        """A player's row after a game that moved their rating by `change`."""
        rows = self._rows
        common: Floats = Floats(KINDS)  # to all the keys of a kind
        for key in range(self._keys):
            cell: int = seat * self._keys + key
            share: float = rows.at[cell * FIELDS + MIX] / (self._total(seat, key) + _TINY)
            common.at[self._kinds.at[key]] += (
                rows.at[cell * FIELDS + COMMON_PULL] * self._variances.at[cell * SOURCES + RESULTS]
            ) - share * self._worth(seat, key, effects, PUBLISHED)
        for key in range(self._keys):
            row: int = (seat * self._keys + key) * FIELDS
            offset: float = self._worth(seat, key, effects, PUBLISHED) + rows.at[row + IMPORTED]
            offset += common.at[self._kinds.at[key]]
            step: float = POINTS_PER_LOGIT * offset - rows.at[row + SHOWN]
            # A win gains in the role and the mode that were played, as the rating does.
            least: float = (LEAST_STEP - 1) * change * self._part_in(seat, key)
            rows.at[row + SHOWN] += least if (step - least) * least > 0 else step
        return pack_floats(rows, seat * self._keys * FIELDS, self._keys * FIELDS, SINGLE)
