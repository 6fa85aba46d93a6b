"""The offsets of a match's players, as Kalman filters that ignore how their errors are correlated.

In a key, a player is a base plus an offset, each with a normal prior. Their rating is the base plus
the mean offset over their usual mix, and the bank of filters tracks that. While the rating is
unknown, a result tells of the key that was played. Once it is known, a result tells only how that
key differs from the mix, so a veteran who always plays tank stays where they are.

Arrays have a row for each player and a column for each key.
"""

from collections.abc import Sequence

import numpy as np

from evenmatch.skill.ratings.filters import Floats, ones
from evenmatch.skill.ratings.offsets import rows
from evenmatch.skill.ratings.offsets.keys import Keys
from evenmatch.skill.ratings.offsets.rows import (
    COMMON_PULL,
    EVIDENCE,
    IMPORTED,
    INFORMATION,
    MIX,
    PULLS,
)

RESULTS, STATISTICS = range(2)  # the sources of evidence, each with offsets of its own
MIX_GAMES = 200  # a player's usual mix is that of about this many last games
EVIDENCE_GAMES = 1000  # evidence fades over this many, since offsets drift as skills do
UNSURE_MIX = 0.5  # as `MIX` counts: a first game in a role does not yet make it the player's own
_TINY = 1e-30


class Lineup:
    def __init__(
        self,
        packed: Sequence[bytes],
        keys: Keys,
        played: Floats,
        variances: Floats,
        statistics_weight: float,
    ) -> None:
        """`played` is 1 for the match's keys. `variances` has the priors', by source and key."""
        self.rows, self.played = rows.unpack(packed, len(keys.known)), played
        self._keys, self._each_key = keys, ones(len(keys.known))
        self._prior_precisions, self._statistics_weight = 1 / variances[:, None], statistics_weight
        self._estimate()
        self._is_told = played.dot(keys.alike)  # 0 for a kind of key that the result leaves out
        # Before a player's first game, their rating stands for whichever key they play.
        self._mix = self._is_told * (self.rows[MIX] + _TINY * played) / (self._totals + _TINY)
        self._contrast = played - self._mix

    def _estimate(self) -> None:
        table = self.rows
        self._totals = table[MIX].dot(self._keys.alike)
        self._variances = 1 / (table[INFORMATION] + self._prior_precisions)
        self._offsets = table[PULLS] * self._variances
        familiarity = table[MIX] / (self._totals + UNSURE_MIX)
        self._traits = np.array([familiarity, self._statistics_weight * self._offsets[STATISTICS]])

    def features(self) -> Floats:
        """How each trait in the key that is played differs from the mix, as `effects` lists."""
        by_kind: Floats = (self._traits * self._contrast).dot(self._keys.by_kind)
        return by_kind.transpose(1, 0, 2).reshape(len(self.played), -1)

    def _pulls_on_lift(self, source: int) -> Floats:
        pulls: Floats = self._contrast * self.rows[PULLS][source]
        return pulls + self._is_told * self.rows[COMMON_PULL] if source == RESULTS else pulls

    def lifts(self, source: int) -> Floats:
        lifts: Floats = (self._pulls_on_lift(source) * self._variances[source]).dot(self._each_key)
        return lifts

    def own_lifts(self) -> tuple[Floats, Floats]:
        """What results and an import add to each player's rating, and its variance."""
        imported = (self.played * self.rows[IMPORTED]).dot(self._each_key)
        variances = (self._contrast * self._contrast * self._variances[RESULTS]).dot(self._each_key)
        return self.lifts(RESULTS) + imported, variances

    def differences(self, source: int, prior_variances: Floats) -> Floats:
        """What each of these priors would add to each player's lift, by kind of key."""
        variances = 1 / (self.rows[INFORMATION][source] + 1 / prior_variances[:, None, None])
        lifts = (variances - self._variances[source]) * self._pulls_on_lift(source)
        by_kind: Floats = lifts.dot(self._keys.by_kind)
        return by_kind

    def add_evidence(self, source: int, push: Floats, information: Floats, unknown: Floats) -> None:
        """Of each player, whose rating has the share `unknown` of a newcomer's variance."""
        in_rating, pushes = unknown[:, None] * self._mix, push[:, None]
        levers = self._contrast + in_rating
        gained = levers * levers * information[:, None]
        self.rows[PULLS][source] += levers * pushes + gained * self._offsets[source]
        self.rows[INFORMATION][source] += gained
        if source == RESULTS:
            # A game in a usual key says more of the mix than the filters take from it, and one in
            # a rare key less. That is kept out of them, to vanish if keys prove not to matter.
            self.rows[COMMON_PULL] += self._contrast * in_rating * pushes

    def count_game(self, parts: Floats, trait_effects: Floats) -> Floats:
        """Adds the game to each mix. Returns how far that moves the mean over the mix.

        It counts by the player's part of their team, as a duel says more than a 5 v 5.
        """
        table, parts = self.rows, parts[:, None]
        table[EVIDENCE] *= 1 - self._is_told / EVIDENCE_GAMES
        table[MIX] += parts * self.played - self._is_told * table[MIX] / MIX_GAMES
        self._estimate()
        change_of_mix = parts * self._contrast / (self._totals + _TINY)
        shifts: Floats = (change_of_mix * self._worths(trait_effects)).dot(self._each_key)
        return shifts

    def whole_offsets(self, trait_effects: Floats) -> Floats:
        """What each key would add to each player's rating, in log-odds."""
        worths = self._worths(trait_effects)
        usual = (worths * self.rows[MIX]).dot(self._keys.alike) / (self._totals + _TINY)
        common = (self.rows[COMMON_PULL] * self._variances[RESULTS]).dot(self._keys.alike)
        offsets: Floats = worths - usual + common + self.rows[IMPORTED]
        return offsets

    def _worths(self, trait_effects: Floats) -> Floats:
        familiar, of_statistics = self._traits * trait_effects[:, None]
        worths: Floats = self._offsets[RESULTS] + familiar + of_statistics
        return worths
